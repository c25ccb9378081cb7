//! What would run differently from how it reads is refused at load, or keeps its meaning.

use md2_actions_core::flow::{Input, Task};
use md2_actions_core::format::Import;
use md2_actions_core::{Catalog, Code, ContextKind, Host};
use serde_json::json;

use crate::support::*;

const TYPED: &str = "
args:
  - { name: to, type: string, enum: [test, live], default: test }
  - { name: level, type: string, enum: [low, high] }
  - { name: dry, type: boolean }
  - { name: count, type: number }
params: [{ id: size, label: S, type: select, options: [{ value: big }, { value: small }] }]
steps:
  - id: a
    prompt: Rate.
    output: { type: object, items: [{ name: verdict, type: string, enum: [good, bad] }] }
  - command: x
";

fn guarded(guard: &str) -> Catalog {
    load([yaml("f", &format!("{TYPED}    if: {guard}\n"))])
}

#[test]
fn a_guard_that_always_or_never_holds_is_an_error_with_help() {
    for (guard, help) in [
        ("\"{{args.to}} == live\"", "in the braces"),
        ("\"not {{args.dry}}\"", "unless"),
        ("\"${{ args.dry }}\"", "`$`"),
        ("failure()", "onFailure"),
        ("always()", "finally"),
        ("args.dry", "placeholder"),
        ("\"false\"", "placeholder"),
        ("\"{{args.dry}} {{args.count}}\"", "group"),
        ("\"{{args.to}}\"", "equals: test"),
        ("\"{{steps.a.status}}\"", "equals: completed"),
        ("\"{{steps.a.output.verdict}}\"", "equals: good"),
        ("\"{{steps.a.output}}\"", "fields"),
        ("\"{{card-id}}\"", "compare"),
        ("{ value: args.to, equals: live }", "placeholder"),
        ("{ value: args.to, condition: live }", "placeholder"),
        ("{ value: \"{{args.to}}\", equals: \"{{args.to}}\" }", "compared"),
        ("{ value: \"{{steps.a.status}}\", equals: failure }", "`failed`"),
        ("{ value: \"{{steps.a.status}}\", condition: ^success$ }", "`completed`"),
        ("{ value: \"{{steps.a.output.verdict}}\", equals: Good }", "`good`"),
        ("{ value: \"{{steps.a.exitCode}}\", equals: failed }", "number"),
        ("{ value: \"{{args.to}}\", equals: [test, live] }", "`live`"),
        ("{ value: \"{{args.dry}}\", equals: yes }", "`true`"),
        ("{ value: \"{{args.count}}\", equals: 1.50 }", "`1.5`"),
        ("{ value: \"{{params.size}}\", equals: huge }", "`big`"),
    ] {
        let catalog = guarded(guard);
        let [problem] = catalog.diagnostics() else { panic!("{guard}: {}", problems(&catalog)) };
        assert!(problem.is_error() && problem.line == Some(13), "{guard}: {problem}");
        assert!(problem.help.as_ref().unwrap().contains(help), "{guard}: {problem}");
    }
}

#[test]
fn a_guard_that_can_go_either_way_loads() {
    for guard in [
        "\"{{args.dry}}\"",
        "\"{{args.level}}\"",
        "\"{{steps.a.error}}{{steps.a.stderr}}\"",
        "{ value: \"{{args.level}}\", equals: \"\" }",
        "{ value: \"{{args.dry}}\", equals: false }",
        "{ value: live, equals: \"{{args.to}}\" }",
        "{ value: \"{{steps.a.status}}\", condition: \"failed|skipped\" }",
        "{ value: \"{{steps.a.exitCode}}\", equals: \"2\" }",
        "{ value: \"{{args.to}}/{{args.level}}\", equals: live/low }",
    ] {
        assert_eq!(problems(&guarded(guard)), "", "{guard}");
    }
    clean(yaml(
        "f",
        "steps: [{ id: a, command: x }]\nfinally: [{ command: y, if: '{{steps.a.status}}' }]",
    ));
}

#[test]
fn a_variable_in_env_is_an_error_and_another_dollar_is_text() {
    let with = |value: &str| load([yaml("a", &format!("command: x\nenv:\n  own: '{value}'"))]);
    for (value, column) in [("bin:$PATH", 13), ("${home}/x", 9), ("a,$own", 11)] {
        let catalog = with(value);
        assert_eq!(problems(&catalog), "invalid-value env.own", "{value}");
        assert_eq!(catalog.diagnostics()[0].column, Some(column), "{value}");
    }
    for value in ["$5", "^a$", "pa$word", "$(a)", "${{card-id}}"] {
        assert_eq!(problems(&with(value)), "", "{value}");
    }
}

#[test]
fn text_that_a_comment_cuts_is_an_error_whose_fix_keeps_all_of_it() {
    for text in [
        "prompt: Fix bug #12 and \"no\" more\r\n",
        "command: notify #general",
        "steps:\n  - ask: Close #{{card-id}}?\n",
        "steps:\n  - use: md2.custom-prompt\n    text: Fix\n      bug #12\n",
        "command: x\nenv:\n  NOTE: Fixes\t#12",
    ] {
        let catalog = load([yaml("a", text)]);
        let [problem] = catalog.diagnostics() else { panic!("{text}: {}", problems(&catalog)) };
        assert_eq!(problem.span.as_ref().unwrap().start, text.find('#').unwrap(), "{text}");
        let fix = problem.fix().unwrap();
        let mut mended = text.to_owned();
        mended.replace_range(fix.span.clone(), &fix.text);
        assert!(format!("{:?}", clean(yaml("a", &mended))).contains('#'), "{mended}");
        assert!(mended.trim_end().ends_with('"'), "{mended}");
    }
    for text in ["prompt: Go # now", "prompt: 'Go' #now", "prompt: |\n  Fix #12", "prompt: a#1 ##"]
    {
        clean(yaml("a", text));
    }
}

#[test]
fn a_number_keeps_its_text_or_is_an_error() {
    let flow = r#"{ "id": "f", "label": "F", "description": "d", "type": "flow",
        "steps": [{ "command": "x", "each": [3.9, 3.10, 1e3, 7] }] }"#;
    for (file, items) in [
        (
            yaml("f", "steps: [{ command: x, each: [3.10, 010, 0x1F, 0b11] }]"),
            "[3.10, 010, 0x1F, 0b11]",
        ),
        (("f.json".into(), flow.into()), "[3.9, 3.10, 1e3, 7]"),
    ] {
        let action = clean(file);
        assert_eq!(action.flow().unwrap().steps[0].each.as_ref().unwrap().items.to_string(), items);
    }

    let catalog = load([
        yaml("f", "steps: [{ use: g, with: { python: 3.10, share: 0.50 } }]"),
        yaml(
            "g",
            "command: x\nargs: [{ name: python, type: string }, { name: share, type: number }]",
        ),
    ]);
    assert_eq!(problems(&catalog), "");
    let Task::Use { with, .. } = &catalog.get("f").unwrap().flow().unwrap().steps[0].task else {
        panic!("it is a `use`")
    };
    assert!(matches!(&with[0].1, Input::Text(text) if text.as_str() == "3.10"));

    for text in [
        "toolId: mail\ninput: { version: 3.10 }",
        "steps: [command: x]\nreturns: [3.10]",
        "command: x\nenv: { PYTHON: 3.10 }",
    ] {
        let catalog = load([yaml("a", text)]);
        let problem = catalog.diagnostics()[0].to_string();
        assert!(problem.contains("error") && problem.contains("3.10"), "{problem}");
    }
}

#[test]
fn plain_scalars_follow_the_core_schema() {
    let text = "command: x\nx-all: [010, 08, 0o17, 0x1f, 0b11, 1_000, -.5, +1, ~, True, no, !!str 1, 1.2.3, .]";
    let expected =
        json!([10, 8, 15, 31, "0b11", "1_000", -0.5, 1, null, true, "no", "1", "1.2.3", "."]);
    assert_eq!(clean(yaml("a", text)).extra["x-all"], expected);
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let text = "command: x\nx-a: &a { p: 1, q: 1 }\nx-b: &b { <<: *a, q: 2, r: 2 }\n\
                x-c: { s: 3, <<: [{ r: 4, s: 4 }, *b], '<<': 5 }";
    let expected = json!({ "p": 1, "q": 2, "r": 4, "s": 3, "<<": 5 });
    assert_eq!(clean(yaml("a", text)).extra["x-c"], expected);
    assert_eq!(problems(&load([yaml("a", "command: x\n<<: 1")])), "syntax");
    assert_eq!(problems(&load([yaml("a", "command: x\nx-a: &a { <<: *a }")])), "limit");
}

#[test]
fn a_fault_in_a_merged_or_aliased_value_is_shown_where_it_is_written() {
    let shared = "x-first: &first { label: A }\nx-usual: &usual\n  timeout: soon\n";
    for steps in [
        "[{ <<: *usual, command: x }]",
        "[{ <<: [*first, *usual], command: x }]",
        "[{ <<: { <<: *usual }, command: x }]",
    ] {
        let catalog = load([yaml("a", &format!("{shared}steps: {steps}"))]);
        assert_eq!(problems(&catalog), "invalid-value steps[0].timeout");
        let problem = &catalog.diagnostics()[0];
        assert_eq!((problem.line, problem.column), (Some(3), Some(12)), "{steps}");
    }
    let catalog = load([yaml("a", "x-env: &env\n  A: 1\ncommand: x\nenv: *env")]);
    assert_eq!(catalog.diagnostics()[0].line, Some(2));
}

#[test]
fn a_closing_line_of_dashes_is_read_and_kept_by_an_edit() {
    let catalog = load([yaml("a", "---\r\ncommand: make\r\n--- # End.\r\n\r\n")]);
    let mut draft = catalog.edit("a").unwrap();
    draft.set("label", "A").unwrap();
    assert_eq!(draft.text(), Some("---\r\ncommand: make\r\nlabel: A\r\n--- # End.\r\n\r\n"));
    let second = load([yaml("a", "command: a\n---\ncommand: b\n")]);
    assert_eq!(second.diagnostics()[0].line, Some(2));
}

#[test]
fn only_md2s_commands_go_on_after_a_failing_line() {
    let lines = "false\necho on";
    let flow = json!({ "type": "flow", "command": "-", "steps": [{ "command": lines }] });
    for (file, stops) in [
        (yaml("a", "command: |\n  false\n  echo on"), true),
        (yaml("a", "command: |\n  false; echo on\n"), false),
        (command("a", flow), true),
        (command("a", json!({ "command": lines })), false),
    ] {
        let mut action = clean(file);
        if let Some(Task::InPlace(step)) = action.flow().map(|flow| flow.steps[0].task.clone()) {
            action = step;
        }
        let line = action.template().unwrap().command_line(|_| Vec::new());
        assert!(line.to_string().starts_with("false"));
        assert_eq!(line.stops_at_failure(), stops);
        #[cfg(unix)]
        {
            let run = std::process::Command::new("sh").arg("-c").arg(line.posix().code).output();
            assert_eq!(run.unwrap().stdout.is_empty(), stops);
        }
    }
}

#[test]
fn an_id_collides_with_an_imported_one() {
    for id in ["command/tidy", "Command/Tidy"] {
        let files = [
            yaml("a", &format!("{{ id: {id}, command: x }}")),
            (".claude/commands/tidy.md".into(), "Go.".into()),
        ];
        let catalog = Catalog::from_texts(Host::new().format(Import::ClaudeCommands), files);
        assert_eq!((&*problems(&catalog), usable(&catalog)), ("duplicate-id id", vec![]));
    }
}

#[test]
fn a_host_cannot_take_a_built_in_placeholder() {
    for name in ["card-id", "run-id", "item", "steps.mine"] {
        let host = Host::new().context_kind(ContextKind::new("ticket").placeholder(name));
        assert!(host.check().unwrap_err().has(Code::Conflict));
        assert_eq!(problems(&Catalog::from_values(host, [])), "conflict");
    }
    assert!(
        Host::new().context_kind(ContextKind::new("cell").placeholder("language")).check().is_ok()
    );
}

#[test]
fn sent_exactly_can_pin_more_than_the_text() {
    let catalog = load([
        yaml("ask", "prompt: Go."),
        yaml("make", "command: x"),
        yaml("send", "toolId: mail"),
    ]);
    for (sent, field) in [
        ("ask: { text: Go., model: m, system: '', env: { A: b }, cwd: app }", None),
        ("make: [x, { cwd: app }]", None),
        ("send: { anything: 1 }", None),
        ("make: { model: m }", Some("make.model")),
        ("ask: [{ modle: m }]", Some("ask[0].modle")),
        ("ask: {}", Some("ask")),
        ("make: 3.10", Some("make")),
    ] {
        let text = format!(
            "tests: [{{ name: t, run: {{ action: ask }}, expect: {{ sentExactly: {{ {sent} }} }} }}]"
        );
        let file = catalog.test_file(&text);
        let found: Vec<_> = file.diagnostics().iter().filter_map(|it| it.field.clone()).collect();
        let expected = field.map(|field| format!("tests[0].expect.sentExactly.{field}"));
        assert_eq!(found, Vec::from_iter(expected), "{sent}");
    }
}
