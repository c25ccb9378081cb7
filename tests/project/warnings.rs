//! What could go wrong in silence.

use serde_json::{Value, json};

use crate::sandbox::{SCHEDULES, Sandbox, column};

#[track_caller]
fn assert_warns(report: &Value, part: &str) {
    let warnings = column(&report["warnings"], "message");
    assert!(warnings.to_string().contains(part), "{warnings}");
}

#[test]
fn inputs_that_nothing_uses() {
    let sandbox = Sandbox::new();
    sandbox.action("think", json!({ "prompt": "Think. {{card-prompt}}" }));
    sandbox.action("chain", json!({ "command": "true", "onBefore": ["think"] }));
    for (flag, value, field) in [
        ("--agent", "fake", "agent"),
        ("--model", "m", "model"),
        ("--prompt", "Be brief.", "prompt"),
    ] {
        assert_eq!(
            column(&sandbox.json(&["run", "chain", flag, value], 0)["warnings"], "field"),
            json!([field])
        );
        assert_eq!(sandbox.json(&["run", "think", flag, value], 0)["warnings"][0], Value::Null);
    }
}

#[test]
fn a_step_that_is_not_in_the_chain() {
    let sandbox = Sandbox::new();
    sandbox.command("review", "echo fine");
    sandbox.command("commit", "echo {{steps.review.output}}");
    sandbox.action("both", json!({ "command": "true", "onAfter": ["review", "commit"] }));
    assert_warns(&sandbox.json(&["run", "commit"], 0), "`review` is not in this chain");
    assert_eq!(sandbox.json(&["run", "both"], 0)["warnings"][0], Value::Null);
}

#[test]
fn a_diagram_that_was_not_written() {
    let sandbox = Sandbox::new();
    let diagram = json!({ "kind": "diagram" });
    sandbox.action("draw", json!({ "prompt": "Draw.", "appliesTo": diagram, "output": diagram }));
    assert_warns(
        &sandbox.json(&["run", "draw", "--context", "kind=diagram"], 0),
        "no diagram was written",
    );
}

#[test]
fn changes_that_git_could_not_read() {
    let sandbox = Sandbox::new();
    sandbox.agent_program("touch made.txt made.bin");
    sandbox.action("a", json!({ "prompt": "Go.", "trackFileChanges": true }));
    sandbox.write(".gitattributes", "*.bin filter=absent\n");
    sandbox.commit_all();
    sandbox
        .shell("git config filter.absent.clean false && git config filter.absent.required true", 0);
    let report = sandbox.json(&["run", "a"], 0);
    assert_warns(&report, "made.bin");
    assert_eq!(report["steps"][0]["changedFiles"], Value::Null);
}

#[test]
fn slips_in_settings_cards_and_schedules() {
    let sandbox = Sandbox::new();
    let config = json!({ "projectFolder": "", "diagramsFolder": null, "cardTypes": null,
                         "workingFolders": "cards", "theme": "dark" });
    sandbox.write("md2.config.json", config.to_string());
    sandbox.write("active/F_1.md", b"---\ntitle: Caf\xe9\n---\n");
    sandbox.card("F_2", "status: redy");
    sandbox.card("F_3", "status: new\ninternalId: inner-F_2");
    sandbox.write("active/F_4.md", "---\nstatus: new\n");
    sandbox.command("a", "true");
    sandbox.due_schedules(["a"]);
    let entry = sandbox.read(SCHEDULES).parse::<Value>().unwrap()["schedules"][0].to_string();
    let entries = [
        ("pending", "Pending"),
        ("actionId", "actionID"),
        ("\"at\"", "\"At\""),
        ("\"id\"", "\"kind\": \"Action\", \"id\""),
        ("\"id\"", "\"contxt\": {}, \"id\""),
        ("\"at\"", "\"at\", \"timezone\": \"Asia/Tokyo\""),
        ("2020-01-01T", "tomorrow "),
        (":\"a\"", ":\"gone\""),
        // These two are another program's.
        ("\"timestamp\":\"2020-01-01T00:00:00Z\",\"type\":\"at\"", "\"type\": \"card-state\""),
        ("\"id\"", "\"kind\": \"sequence\", \"id\""),
    ];
    let entries = entries.map(|(right, wrong)| entry.replace(right, wrong)).join(",");
    sandbox.write(SCHEDULES, format!("{{ \"schedules\": [{entries}] }}"));

    let found = sandbox.json(&["check"], 0)["diagnostics"].take();
    let cards = ["active/F_1.md", "active/F_2.md", "active/F_3.md", "active/F_4.md"];
    assert_eq!(
        column(&found, "file"),
        json!([&["md2.config.json"][..], &cards, &[SCHEDULES; 8]].concat())
    );
    assert_eq!(found[0]["help"], "did you mean `workingFolder`?");
    assert!(found[6]["message"].as_str().unwrap().contains("`actionId` may be meant"));
    assert_eq!(sandbox.run(&["schedule", "list"], 0).stderr.matches("never fires").count(), 4);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_no_success() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "echo out");
    for command in ["bindings typescript", "list", "check --json", "run a"] {
        let said = sandbox.shell(&format!("\"$0\" {command} >/dev/full"), 1).stderr;
        assert!(said.contains("stdout cannot be written"), "{said}");
    }
    sandbox.shell("echo '{\"id\": 1, \"method\": \"initialize\"}' | \"$0\" serve >/dev/full", 2);
}

#[test]
fn a_command_that_exited_in_time_has_not_timed_out() {
    let sandbox = Sandbox::new();
    sandbox.action("a", json!({ "command": "sleep 5 & echo ok", "timeout": "1400ms" }));
    sandbox.agent_program("sleep 5 & echo ok");
    sandbox.yaml("f", "timeout: 1400ms\nsteps: [a, { prompt: Go. }]");
    assert_eq!(sandbox.json(&["run", "f"], 0)["output"], "ok\n");
}

#[test]
fn a_session_finishes_when_another_program_moves_its_card() {
    let sandbox = Sandbox::new();
    let card = sandbox.card("F_1", "status: design");
    sandbox.action(
        "a",
        json!({ "prompt": "Work.", "streaming": true, "autoFinish": { "state": "ready" } }),
    );
    let mut run = sandbox.start(&["run", "a", "--card", &card]);
    let _open_stdin = run.0.stdin.take();
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(run.0.stderr.take().unwrap()));
    assert!(said.any(|line| line.unwrap().starts_with("Your turn")));
    sandbox.card("F_1", "status: ready");
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn a_menu_does_not_offer_what_would_be_refused() {
    let sandbox = Sandbox::new();
    sandbox.action("a", json!({ "command": "true", "needsWorkTree": true }));
    sandbox.command("b", "echo {{card-title}}");
    sandbox.action("c", json!({ "command": "true", "onAfter": ["b"] }));
    sandbox.yaml("d", "command: 'true'\nsecrets: [NOT_SET]");
    sandbox.yaml("e", "steps: [{ prompt: Go., agent: absent }]");
    sandbox.yaml("f", "steps: [{ moveTo: ready }]");
    sandbox.yaml("g", "command: cat {{diagram-file}}");
    sandbox.yaml("h", "command: 'true'\ncreateWorkTree: true");
    let absent = json!({ "name": "absent", "command": ["no-such-program"] });
    sandbox.write("md2-actions.json", json!({ "agents": [absent] }).to_string());
    let card = sandbox.card("F_1", "status: new");
    for context in [&[][..], &["--card", &card]] {
        let menu = sandbox.json(&[&["list"], context].concat(), 0)["actions"].take();
        for id in ["a", "b", "c", "d", "e", "f", "g", "h"] {
            let entry = menu.as_array().unwrap().iter().find(|entry| entry["id"] == id).unwrap();
            let exit = if entry["available"] == true { 0 } else { 2 };
            sandbox.run(&[&["run", id], context].concat(), exit);
        }
    }
}

#[test]
fn a_menu_offers_a_tool_that_the_settings_leave_to_the_embedding_program() {
    let sandbox = Sandbox::new();
    sandbox.write("md2-actions.json", json!({ "tools": { "custom": { "t": {} } } }).to_string());
    sandbox.yaml("a", "toolId: t");
    assert_eq!(sandbox.json(&["list"], 0)["actions"][0]["available"], true);
}
