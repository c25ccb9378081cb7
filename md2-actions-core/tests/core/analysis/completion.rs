use md2_actions_core::Host;
use md2_actions_core::format::ExtraField;
use serde_json::json;

use super::*;

const YAML: &str = "a.action.yaml";

fn labels_of(analysis: &Analysis, path: &str, offset: usize) -> Vec<String> {
    let items = analysis.complete(path, offset).map(|found| found.items).unwrap_or_default();
    items.into_iter().map(|item| item.label).collect()
}

/// Each word of `wanted` must be offered, and none that starts with `!`.
#[track_caller]
fn assert_offers(path: &str, text: &str, wanted: &str) {
    let (analysis, offset) = typed(path, text);
    let labels = labels_of(&analysis, path, offset);
    for word in wanted.split(' ') {
        let is_offered = labels.iter().any(|label| label == word.trim_start_matches('!'));
        assert_eq!(is_offered, !word.starts_with('!'), "{word} in {text:?}: {labels:?}");
    }
}

#[track_caller]
fn completed(path: &str, text: &str, label: &str) -> String {
    let ((analysis, offset), mut text) = (typed(path, text), text.replace('|', ""));
    let found = analysis.complete(path, offset).unwrap();
    let item = found.items.iter().find(|item| item.label == label).expect(label);
    text.replace_range(found.span, &item.text);
    text
}

#[test]
fn keys_fit_the_format_and_the_kind() {
    assert_offers(
        "a.json",
        r#"{"id": "a", "type": "command", "nee|"#,
        "needsWorkTree command !prompt !id !name",
    );
    assert_offers("a.json", r#"{ | "id": "a" }"#, "label prompt command");
    assert_offers("a.md", "---\nname: a\n|\n---\nGo.", "toolScope apply !command !name");
    assert_offers("a.md", "---\nname: a\non|", "onAfter");
    assert_offers(YAML, "|", "command steps");
    assert_offers(YAML, "command: x\r\nla|\r\nhidden: true\r\n", "label !steps !hidden");
    assert_offers(YAML, "appliesTo:\n  ki|\ncommand: x", "kind language !label");
    assert_offers(YAML, "appliesTo: { kind: card, st|", "state !kind");
    assert_offers(YAML, "steps:\n  - use: lint\n    |", "with retry !command agent !system");
    assert_offers(YAML, "steps:\n  - parallel:\n      - { prompt: p, | }", "agent !with");
    assert_offers("filer-plugin.json", r#"{"contributes": {"actions": [{"|"#, "title toolId");
    assert_offers("a.test.yaml", "tests:\n  - name: n\n    |", "run expect !name");
}

#[test]
fn values_come_from_the_tables_and_the_host() {
    assert_offers(YAML, "apply: |", "show replace insert");
    assert_offers(YAML, "hidden: t|\ncommand: x", "true false");
    assert_offers(YAML, "appliesTo: { kind: | }", "selection card");
    assert_offers(YAML, "agent: claude\nmodel: |", "opus !gpt-5.5");
    assert_offers(YAML, "prompt: p\ncustomTools: [|", "mail");
    assert_offers(YAML, "prompt: p\nmcpTools:\n  - |", "Db");
    assert_offers("a.json", r#"{"scope": ["folder", "|"]}"#, "single-file");
    assert_offers(YAML, "prompt: Say ty|", "!type");
    assert_offers("a.md", "---\nname: a\n---\nla|", "!label");
}

#[test]
fn ids_and_args_are_those_of_other_actions() {
    assert_offers(YAML, "steps:\n  - use: re|", "review lint !a");
    assert_offers(YAML, "steps:\n  - re|", "review retry");
    assert_offers(YAML, "command: x\nonAfter:\n  - |", "review !label");
    assert_offers(YAML, "command: x\nonBefore: [lint, |", "review");
    assert_offers("a.json", r#"{"on": [{"actionId": |}]}"#, "review");
    assert_offers(YAML, "steps:\n  - use: review\n    with: { | }", "depth");
    assert_offers(YAML, "steps:\n  - use: review\n    with:\n      |", "depth");
    assert_offers("a.test.yaml", "tests:\n  - run: { action: | }", "review");
    assert_offers("a.test.yaml", "tests:\n  - run: { action: review, args: { |", "depth");
    assert_offers("a.test.yaml", "replies:\n  |", "review lint");
    assert_offers("a.test.yaml", "replies:\n  lint: { | }", "ok fail");
    assert_offers("a.test.yaml", "tests:\n  - expect: { notRun: [|] }", "review");
}

#[test]
fn placeholders_are_those_that_have_a_value_there() {
    assert_offers("a.md", "---\nname: a\n---\nSay {{|", "card-title selection steps !args !item");
    assert_offers("a.md", "---\nname: a\n---\n{{steps.review.output.|}}", "verdict notes");
    assert_offers("a.md", "---\nname: a\n---\n{{ steps.review.output.notes.0.|", "line");
    assert_offers("a.md", "---\nname: a\n---\n{{steps.md2.|", "custom-prompt");
    assert_offers(
        "a.json",
        r#"{"args": [{"name": "n", "type": "string"}], "command": "{{args.|"#,
        "n",
    );
    assert_offers(YAML, "prompt: >\n  One\n  {{steps.lint.|\n", "output stdout exitCode");
    assert_offers(YAML, "label: '{{|'", "!card-title");

    let flow =
        |line: &str| format!("steps:\n  - {{ id: first, use: review }}\n  - {line}\n  - lint\n");
    assert_offers(YAML, &flow("command: echo {{steps.|"), "first !lint !review");
    assert_offers(YAML, &flow("if: \"{{steps.first.output.|\n    command: x"), "verdict");
    assert_offers(
        YAML,
        &flow("{ each: '{{steps.first.output.notes}}', command: 'x {{item.|' }"),
        "line",
    );
    assert_offers(YAML, &flow("{ each: '{{|', command: x }"), "steps !item");
    assert_offers(
        YAML,
        &flow("parallel: [{ id: p, ask: Go }, { command: 'x {{steps.|' }]"),
        "first !p",
    );
}

#[test]
fn what_is_written_has_the_quotes_and_the_colon_that_it_needs() {
    let long = "ready for implementation";
    for (path, text, label, wanted) in [
        ("a.json", "{ la| }", "label", r#"{ "label":  }"#),
        ("a.json", r#"{ "la|b": "A" }"#, "label", r#"{ "label": "A" }"#),
        ("a.json", r#"{ "type": | }"#, "tool", r#"{ "type": "tool" }"#),
        ("a.json", r#"{ "hidden": | }"#, "true", r#"{ "hidden": true }"#),
        (YAML, "label: 😀\nhi|\n", "hidden", "label: 😀\nhidden: \n"),
        (YAML, "onState: ready f|\n", long, "onState: ready for implementation\n"),
        (YAML, "command: x {{steps.re|v.output}}", "review", "command: x {{steps.review.output}}"),
        (YAML, "command: x {{card-t|}}", "card-title", "command: x {{card-title}}"),
    ] {
        assert_eq!(completed(path, text, label), wanted);
    }
}

#[test]
fn a_hosts_field_and_settings_go_by_their_schemas() {
    let schema = json!({
        "description": "Where it shows.",
        "properties": { "group": { "$ref": "#/$defs/group" }, "again": { "$ref": "#" } },
        "$defs": { "group": { "enum": ["edit", "view"] } },
    });
    let field = ExtraField::new("menu", schema.clone(), |_| Vec::new()).unwrap();
    let text = "menu: { again: { group:  } }";
    let analysis = analysis_on(Host::new().field(field), &[(YAML, text)]);
    assert_eq!(labels_of(&analysis, YAML, text.len() - 4), ["edit", "view"]);
    assert_eq!(analysis.hover(YAML, 1).unwrap().1, "Where it shows.");

    let settings = analysis
        .with_settings("settings", schema.into())
        .with_texts([("settings", "{\"again\": 1, ")]);
    assert_eq!(labels_of(&settings, "settings", 13), ["group"]);
}

#[test]
fn a_long_list_is_narrowed_to_what_is_typed() {
    let files: Vec<_> =
        (0..300).map(|number| (format!("n{number}.action.yaml"), "command: x")).collect();
    let analysis =
        Analysis::new(Catalog::from_texts(Host::new(), files)).with_texts([(YAML, "steps: [N29]")]);
    let found = analysis.complete(YAML, 11).unwrap();
    assert_eq!((found.is_partial, found.items.len(), &*found.items[0].label), (true, 11, "n29"));
}

#[test]
fn filters_are_offered_after_a_bar() {
    let text = "steps: [value: '{{ run-id | le }}']";
    let analysis = analysis_on(host(), &[("f.action.yaml", text)]);
    let items = analysis.complete("f.action.yaml", text.find(" }}").unwrap()).unwrap().items;
    let offers = |name| items.iter().any(|item| item.label == name);
    assert!(offers("length") && !offers("run-id"));
}
