//! Expressions and sections.

use md2_actions_core::Host;
use md2_actions_runner::{Request, Status};
use serde_json::{Value, json};

use super::{catalog_on, flow};

const FIRST: &str =
    "{ id: v, value: { n: 7, word: ' Café ', tags: [ui, db], none: [], code: '{{card-prompt}}' } }";

fn with(step: Value) -> String {
    format!("steps: [{FIRST}, {step}]")
}

#[test]
fn each_operator_and_filter_gives_its_value() {
    for (expression, expected) in [
        ("V.n + 1 * 2", json!(9)),
        ("(V.n - 1) / 4", json!(1.5)),
        ("V.n >= 7 and not V.n > 7", json!(true)),
        ("V.n == '7'", json!(true)),
        ("'ui' in V.tags and 'x' not in V.tags", json!(true)),
        ("V.none or V.n", json!(7)),
        ("V.word | trim | length", json!(4)),
        ("V.none | default('-')", json!("-")),
        ("V.tags | join('\\n') | lines | last", json!("db")),
        ("V.tags | first | json", json!("\"ui\"")),
        ("V.word | matches('C\\w')", json!(true)),
        ("V.code | trim", json!("{{ run-id }}")),
        ("V.n + 2 == '09'", json!(true)),
        ("0 if V.tags else 1 / 0", json!(0)),
        ("V.word if V.none else V.n if V.tags else 2", json!(7)),
        ("[V.none, null, V.n, ''] | select", json!([7])),
    ] {
        let value = format!("{{{{ {} }}}}", expression.replace("V.", "steps.v.output."));
        let run =
            flow(&with(json!({ "value": value }))).run(Request::new("f").prompt("{{ run-id }}"));
        assert_eq!(
            (run.report().status, &run.report().output),
            (Status::Completed, &expected),
            "{expression}"
        );
    }
}

#[test]
fn an_expression_with_no_value_fails_a_step_of_any_kind() {
    let broken = "{{ 1 / (steps.v.output.n - 7) }}";
    for step in [
        json!({ "command": format!("say {broken}") }),
        json!({ "ask": broken }),
        json!({ "value": broken }),
        json!({ "command": "say", "unless": broken }),
        json!({ "value": 1, "repeat": { "until": broken, "max": 2, "atMax": "continue" } }),
    ] {
        let run = flow(&with(step.clone())).run("f");
        assert!(
            run.report().error.as_ref().is_some_and(|why| why.contains("divides by zero")),
            "{step}"
        );
    }
}

#[test]
fn a_tag_on_a_line_of_its_own_leaves_no_line_however_the_file_ends_its_lines() {
    let text = "A\n{% for tag in steps.v.output.tags %}\n{% if loop.first %}\n{{tag}}!\n{% else %}\n{{tag}}\n{% endif %}\n{% endfor %}\n{% raw %}{{run-id}}{% endraw %}";
    for ending in ["\n", "\r\n"] {
        let run = flow(&with(json!({ "ask": text.replace('\n', ending) }))).lenient().run("f");
        assert_eq!(run.report().questions[0].text, "A\nui!\ndb\n{{run-id}}".replace('\n', ending));
    }
}

#[test]
fn text_of_other_template_languages_stays() {
    for text in
        ["{{.Names}}", "{{ a | b }}", "${{ env.HOME }}", "{{ json .State }}", "{{else if run-id}}"]
    {
        flow(&with(json!({ "value": text }))).run("f").assert_output(text);
    }
}

#[test]
fn check_names_the_place_of_a_mistake() {
    let steps = "steps:\n  - { id: q, ask: Where?, options: [test, live] }\n  - ";
    for (step, message) in [
        ("value: \"{{ steps.q.output.choice == 'lvie' }}\"", "never `lvie`"),
        ("value: \"{{ steps.q.output.approved + 1 }}\"", "must be a number"),
        ("value: \"{{ steps.q.output.text | lenght }}\"", "no filter `lenght`"),
        ("prompt: \"{% if steps.q.output.approved %}\"", "has no `{% endif %}`"),
        (
            "{ value: \"{{last.q.output}}\", repeat: { until: \"{{ round > 1 }}\", max: 2 } }",
            "nearest `repeat`",
        ),
        (
            "command: \"sync {% if steps.q.output.approved %} --delete {% endif %}\"",
            "only in a prompt",
        ),
        ("parallel: [stop: early]", "cannot end the flow"),
        ("ask: \"{% for x in [1] if run-id %}{% endfor %}\"", "needs an `else`"),
        ("value: \"{{ steps.q.output is defined }}\"", "no tests with `is`"),
        ("{ ask: Which?, options: [a, '{{run-id}}'] }", "`options` is no template"),
        ("{ prompt: Go., session: 's-{{run-id}}' }", "`session` is no template"),
        ("{ prompt: Go., deny: [Task, Wirte] }", "no tool `Wirte`"),
        ("{ steps: [prompt: Go.], deny: ['bash(rm *)'] }", "no tool `bash`"),
        ("{ prompt: Go., toolScope: none, allow: [Read] }", "beside a tool limit"),
    ] {
        let catalog = catalog_on(Host::new(), &format!("{steps}{step}"));
        let [problem] = catalog.diagnostics() else {
            panic!("{step}: {:?}", catalog.diagnostics())
        };
        assert!(problem.message.contains(message) && problem.line == Some(3), "{problem:?}");
    }
}

#[test]
fn the_outputs_of_items_compare_and_join_without_their_line_ends() {
    let steps = r#"steps:
  - { id: e, parallel: [value: "a\n", value: "b\n"] }
  - value: "{{ 'a' in steps.e.output }} {{ steps.e.output | join(',') }} {{ steps.e.output.1 == 'b' }} {{ steps.e.output | join }}""#;
    flow(steps).run("f").assert_output("true a,b true a\nb\n");
}

#[test]
fn a_failed_flow_whose_returns_has_no_value_has_no_output() {
    let run = flow("steps: [{ id: n, command: oops fail }]\nreturns: '{{ 3 - steps.n.output }}'")
        .run("f");
    assert_eq!((run.report().status, &run.report().output), (Status::Failed, &Value::Null));
}
