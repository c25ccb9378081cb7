//! The commands that run nothing.

use serde_json::json;

use crate::sandbox::{Sandbox, column};

#[test]
fn check_shows_the_source_and_a_fix() {
    let sandbox = Sandbox::new();
    sandbox.command("good", "true");
    sandbox.action("bad", json!({ "command": "true", "needsWorktree": true }));
    let text = sandbox.run(&["check"], 1).stdout;
    for expected in [
        "error[unknown-field]",
        "actions/bad.json:",
        "\"needsWorktree\": true",
        "^^^",
        "did you mean `needsWorkTree`?",
        "1 usable action, 1 error",
    ] {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
    assert_eq!(sandbox.json(&["check"], 1)["actions"], 1);
}

#[test]
fn check_can_insist_on_portable_files() {
    let sandbox = Sandbox::new();
    sandbox.action("slow", json!({ "command": "true", "timeout": "5s" }));
    sandbox.run(&["check"], 0);
    assert_eq!(
        column(&sandbox.json(&["check", "--portable"], 1)["diagnostics"], "field"),
        json!(["timeout"])
    );
}

#[test]
fn a_problem_far_along_one_line_has_its_column() {
    let sandbox = Sandbox::new();
    let text = format!(
        r#"{{"id":"a","label":"A","description":"{}","type":"command","command":"true","nope":1}}"#,
        "é".repeat(500)
    );
    sandbox.write("actions/a.json", &text);
    let column = text.chars().count() - r#""nope":1}"#.len() + 1;
    assert!(sandbox.run(&["check"], 1).stdout.contains(&format!("actions/a.json:1:{column}")));
}

#[test]
fn text_from_files_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let evil = "\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
    let action = json!({ "id": "a", "label": evil, "description": evil, "type": "command", "command": format!(": '{evil}'") });
    sandbox.write("actions/a.json", action.to_string());
    sandbox.write("actions/b.json", json!({ "id": "b", evil: 1 }).to_string());
    for (command, exit) in [
        ("check", 1),
        ("list --all", 0),
        ("show a", 0),
        ("show a --mermaid", 0),
        ("run a --dry-run", 0),
        ("run a", 0),
    ] {
        let ran = sandbox.shell(&format!("CLICOLOR_FORCE=1 \"$0\" {command}"), exit);
        let all = ran.stdout + &ran.stderr;
        assert!(
            !all.contains("\u{1b}]") && !all.contains(['\u{7}', '\u{9b}', '\u{202e}']),
            "{command}: {all:?}"
        );
    }
}

#[test]
fn list_says_why_an_action_is_absent() {
    let sandbox = Sandbox::new();
    sandbox.action("bugs", json!({ "command": "true", "appliesTo": { "type": "bug" } }));
    let (bug, feature) = (sandbox.card("B_1", ""), sandbox.card("F_2", ""));
    assert_eq!(
        column(&sandbox.json(&["list", "--card", &bug], 0)["actions"], "id"),
        json!(["bugs", "md2.custom-prompt"])
    );
    let absent = &sandbox.json(&["list", "--all", "--card", &feature], 0)["actions"][0];
    assert_eq!(absent["available"], false);
    assert_eq!(absent["reason"], "does not apply: it needs type `bug`, and this is `feature`");
}

#[test]
fn show_lists_each_link_once() {
    let sandbox = Sandbox::new();
    sandbox.action("a", json!({ "command": "true", "onBefore": ["b", "b"] }));
    sandbox.action(
        "b",
        json!({ "command": "true", "on": [{ "condition": "x\"|>", "actionId": "c" }] }),
    );
    sandbox.command("c", "true");
    assert_eq!(
        column(&sandbox.json(&["show", "Do a"], 0)["links"], "action"),
        json!(["b", "c", "b"])
    );
    assert!(sandbox.run(&["show", "a"], 0).stdout.contains("Do b (b, as above)"));
    assert!(
        sandbox
            .run(&["show", "a", "--mermaid"], 0)
            .stdout
            .contains("n1 -->|\"on #47;x#34;#124;#62;#47;\"| n2")
    );
}

#[test]
fn init_makes_a_project_that_works_and_replaces_nothing() {
    let sandbox = Sandbox::new();
    let printed = sandbox.run(&["-C", "new", "init"], 0).stdout;
    assert_eq!(
        sandbox.json(&["-C", "new", "check"], 0),
        json!({ "actions": 3, "diagnostics": [] })
    );
    let next = printed.lines().last().unwrap().replace("md2-actions", "\"$0\"");
    assert_eq!(sandbox.shell(&next, 0).stdout, "Hello, world\n");
    sandbox.run(&["-C", "new", "test"], 0);
    sandbox.run(&["-C", "new", "run", "plan", "--card", "active/F_1.md", "--dry-run"], 0);
    assert!(
        sandbox.read("new/actions/hello.json").contains("\"../.schemas/md2-actions-action.json\"")
    );
    assert!(sandbox.read("new/.schemas/md2-actions-action.json").contains("needsWorkTree"));

    sandbox.write("new/md2-actions.json", "{}");
    sandbox.run(&["-C", "new", "init"], 0);
    assert_eq!(sandbox.read("new/md2-actions.json"), "{}");
}

#[test]
fn bindings_replace_only_their_own_files() {
    let sandbox = Sandbox::new();
    sandbox.command("keep", "true");
    sandbox.command("gone", "true");
    sandbox.write("api/mine.ts", "export {};\n");
    let generate = ["bindings", "typescript", "--out-dir", "api"];
    let check = [&generate[..], &["--check"]].concat();
    sandbox.run(&check, 1);
    sandbox.run(&generate, 0);
    sandbox.run(&check, 0);

    std::fs::remove_file(sandbox.root.join("actions/gone.json")).unwrap();
    sandbox.run(&check, 1);
    sandbox.run(&generate, 0);
    assert_eq!(
        ["gone", "keep", "mine"].map(|name| sandbox.root.join(format!("api/{name}.ts")).exists()),
        [false, true, true]
    );
}

#[test]
fn schemas_and_completions_are_printed() {
    let sandbox = Sandbox::new();
    for name in ["action", "markdown", "manifest", "config", "protocol"] {
        md2_actions::schema::Checker::new(&sandbox.json(&["schema", name], 0)).unwrap();
    }
    assert!(sandbox.run(&["completions", "bash"], 0).stdout.contains("--dry-run"));
}

#[test]
fn the_project_is_found_from_a_subfolder_and_paths_start_there() {
    let sandbox = Sandbox::new();
    sandbox.write("md2.config.json", "{}");
    let action = json!({ "id": "a", "label": "A", "description": "d", "type": "command", "command": "echo {{card-file}}" });
    sandbox.write("design/actions/a.json", action.to_string());
    sandbox.write("src/deep/x.rs", "");
    for (folder, file) in
        [("src/deep", "x.rs"), ("src", "src/deep/x.rs"), ("design", "../src/deep/x.rs")]
    {
        let ran = sandbox.shell(&format!("cd {folder} && \"$0\" run a --file {file}"), 0);
        assert_eq!(ran.stdout, "src/deep/x.rs\n");
    }
    sandbox.shell("cd src && \"$0\" bindings python --out calls.py && test -f calls.py", 0);
}

#[test]
fn a_folder_in_no_project_says_so() {
    let sandbox = Sandbox::new();
    sandbox.shell("git init -q other", 0);
    assert!(sandbox.shell("cd other && \"$0\" check --json", 0).stdout.contains("no project"));
    assert!(sandbox.shell("cd other && \"$0\" list", 0).stderr.contains("no project"));
}

#[test]
fn a_refusal_names_the_flag_that_would_mend_it() {
    let sandbox = Sandbox::new();
    sandbox.command("title", "echo {{card-title}}");
    sandbox.action("cards", json!({ "command": "true", "appliesTo": { "kind": "card" } }));
    for action in ["title", "cards"] {
        assert!(sandbox.run(&["run", action], 2).stderr.contains("with --card"));
    }
    let elsewhere = sandbox.run(&["run", "cards", "--folder", "actions"], 2);
    assert!(!elsewhere.stderr.contains("--card"));

    let flow = "args: [{ name: tags, type: array }]\nsteps: [{ command: 'true' }]\n";
    sandbox.write("actions/tag.action.yaml", flow);
    let listed = sandbox.run(&["run", "tag", "--arg", "tags=a,b"], 2);
    assert!(listed.stderr.contains("--arg 'tags=[…, …]'"));
}
