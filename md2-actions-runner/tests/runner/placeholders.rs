//! What prompts and commands are filled in with.

use md2_actions_core::{Code, Context, ContextKind, Host};
use md2_actions_runner::testing::{Kit, Reply};
use md2_actions_runner::{ErrorKind, Request, Status};
use serde_json::json;

use crate::support::*;

fn rendered(prompt: &str, request: Request) -> String {
    kit([agent("a", json!({ "prompt": prompt }))]).run(request).calls()[0].text()
}

fn on(context: Context) -> Request {
    Request::new("a").context(context)
}

#[test]
fn cards_and_folders_have_their_placeholders() {
    let in_worktree = card("new").with("worktreeBranch", "dark");
    for (name, value) in [
        ("card-file", "active/F_1.md"),
        ("this-card", "active/F_1.md"),
        (" card-title ", "Dark mode"),
        ("repository-folder", "/project"),
        ("project-folder", "/project"),
        ("active-cards-folder", "/project/active"),
        ("releases-folder", "/project/history"),
        ("worktree-folder", "/worktrees/dark"),
        (".Names", "{{.Names}}"),
    ] {
        assert_eq!(rendered(&format!("{{{{{name}}}}}"), on(in_worktree.clone())), value);
    }
}

#[test]
fn the_selection_is_absolute() {
    let request = on(Context::files(["a b.md", "/elsewhere/c.md"]));
    let text = rendered("{{pathCount}} {{paths[1]}}\n{{paths}}", request);
    assert_eq!(text, "2 /elsewhere/c.md\n/project/a b.md\n/elsewhere/c.md");
}

#[test]
fn a_value_is_not_scanned_again() {
    let request = on(card("new").with("title", "<{{card-file}}>"));
    assert_eq!(rendered("{{card-title}}", request), "<{{card-file}}>");
}

#[test]
fn a_host_adds_placeholders_of_its_own() {
    let host = Host::new().context_kind(ContextKind::new("symbol").placeholder("symbol-name"));
    let kit = kit_on(host, [agent("a", json!({ "prompt": "Explain {{symbol-name}}" }))]);
    kit.run(on(Context::new("symbol").with("symbol-name", "main")))
        .assert_sent("a", "Explain main");
}

#[test]
fn a_name_with_no_value_refuses_the_run() {
    for name in ["card-title", "paths", "paths[0]", "data", "parent-node"] {
        let kit = kit([agent("a", json!({ "prompt": format!("{{{{{name}}}}}") }))]);
        let refusal = kit.refusal("a");
        assert!(refusal.has(Code::MissingValue), "{refusal}");
        assert_mentions(refusal, name);
    }
}

#[test]
fn typed_text_goes_to_the_started_action_only() {
    let typed = || Request::new("a").prompt("be brief");
    assert_eq!(rendered("Say ({{card-prompt}})", typed()), "Say (be brief)");
    assert_eq!(rendered("Say ({{card-prompt}})", Request::new("a")), "Say ()");
    assert_eq!(rendered("Say it.", typed()), "Say it.\n\nbe brief");
    let linked = agent("b", json!({ "prompt": "({{card-prompt}})" }));
    let run = kit([agent("a", json!({ "onAfter": ["b"] })), linked]).run(typed());
    assert_eq!(run.calls()[1].text(), "()");
}

#[test]
fn a_steps_output_is_that_of_its_latest_attempt_or_empty() {
    let test = json!({ "retry": { "attempts": 3, "between": ["fix"] } });
    let fix = agent("fix", json!({ "prompt": "[{{steps.test.output}}]" }));
    let kit = kit([command("test", test), fix]);
    kit.script("test", [Reply::fail("one\r\n\n"), Reply::fail("two")]);
    kit.run("test").assert_sent("fix", "[one]").assert_sent("fix", "[two]");
    kit.run("fix").assert_sent("fix", "[]");
}

#[test]
fn a_dotted_path_reads_typed_output_and_records() {
    let tags = json!([{ "name": "tags", "type": "array", "items": "string" }]);
    let source = command("b", json!({ "output": { "type": "object", "items": tags } }));
    let prompt = "{{steps.b.output.tags.1}} {{steps.b.output}} {{data n.0}} {{data}}";
    let kit = kit([agent("a", json!({ "prompt": prompt, "onBefore": ["b"] })), source]);
    kit.always("b", Reply::ok(json!({ "tags": ["x", "y"] })));
    kit.run(Request::new("a").data(json!({ "n": [7] })))
        .assert_sent("a", r#"y {"tags":["x","y"]} 7 {"n":[7]}"#);
}

#[test]
fn a_commands_values_stay_apart_from_its_code() {
    let title = r#"a"; echo $HOME; ""#;
    let kit = kit([command("a", json!({ "command": "echo \"{{card-title}}\"" }))]);
    let run = kit.run(on(card("new").with("title", title)));
    let script = run.calls()[0].command().unwrap().posix();
    assert!(!script.code.contains("HOME"), "{}", script.code);
    assert_eq!(script.variables[0].1, title);
}

#[test]
fn a_nul_in_a_value_fails_the_command_before_it_starts() {
    let kit = kit([command("a", json!({ "command": "echo {{card-prompt}}" }))]);
    let run = kit.run(Request::new("a").prompt("a\0b"));
    assert!(run.assert_status(Status::Failed).calls().is_empty());
    assert_eq!(run.report().steps[0].error_kind, Some(ErrorKind::Start));
}

#[test]
fn a_diagram_action_gets_a_fresh_file_unless_one_is_given() {
    let diagram = json!({ "output": { "kind": "diagram" }, "appliesTo": { "kind": "diagram" } });
    let kit = kit([agent("a", diagram)]);
    let fresh = || kit.run(on(Context::new("diagram"))).calls()[0].text();
    assert_mentions(fresh(), "/project/diagrams/diagram-");
    assert_ne!(fresh(), fresh());
    let given = Context::new("diagram").with("diagram-file", "mine.json");
    kit.run(on(given)).assert_sent("a", "to mine.json");
}

#[test]
fn only_markdown_actions_get_the_shared_system_prompt() {
    let kit = Kit::from_texts([
        ("MDLANG.md", "Be kind."),
        ("a.md", "---\nname: a\nonAfter: [b]\n---\nHello."),
        ("b.json", &agent("b", json!({})).to_string()),
    ]);
    let run = kit.always("a", Reply::ok("")).always("b", Reply::ok("")).run("a");
    let system = |place: usize| run.calls()[place].prompt().unwrap().instructions();
    assert_eq!((system(0), system(1)), (Some("Be kind.".into()), None));
}
