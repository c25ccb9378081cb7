//! `run`.

use serde_json::json;

use crate::sandbox::{Sandbox, column, until};

#[test]
fn the_exit_code_says_how_a_run_ended() {
    let sandbox = Sandbox::new();
    sandbox.command("ok", "echo out; echo err >&2");
    sandbox.command("bad", "exit 7");
    sandbox.action("late", json!({ "command": "true", "onAfter": ["bad"] }));
    assert_eq!(sandbox.json(&["run", "ok"], 0)["output"], "out\nerr\n");
    assert_eq!(sandbox.json(&["run", "bad"], 1)["steps"][0]["exitCode"], 7);
    assert_eq!(sandbox.json(&["run", "late"], 3)["status"], "okButNotAfter");
    assert_eq!(sandbox.refused(&["run", "ok", "--no-such-flag"]), "invalid-value");
    assert_eq!(sandbox.refused(&["run", "nobody"]), "unknown-action");
    assert_eq!(sandbox.refused(&["run", "ok", "--card", "active/none.md"]), "not-found");
}

#[test]
fn piped_stdout_holds_only_the_output() {
    let sandbox = Sandbox::new();
    sandbox.command("a", r"printf 'no newline \033[1m'");
    let ran = sandbox.run(&["run", "a"], 0);
    assert_eq!(ran.stdout, "no newline \u{1b}[1m");
    assert!(
        ran.stderr.contains("✓ Do a (main, ") && !ran.stderr.contains('\u{1b}'),
        "{}",
        ran.stderr
    );
}

#[test]
fn args_and_params_are_converted_and_checked() {
    let sandbox = Sandbox::new();
    sandbox.action(
        "a",
        json!({
            "command": "printf '%s|' {{args.count}} {{args.name}} {{params.notes}}",
            "args": [{ "name": "count", "type": "number" }, { "name": "name", "type": "string" }],
            "params": [{ "id": "notes", "type": "per-file-text" }],
        }),
    );
    let files = ["run", "a", "--file", "md2-actions.json", "--file", "actions/a.json"];
    let inputs = [
        "--args",
        r#"{"count": 1, "name": "x"}"#,
        "--arg",
        "name=007",
        "--param",
        "notes=a=b",
        "--param",
        "notes=c d",
    ];
    assert_eq!(sandbox.json(&[&files[..], &inputs].concat(), 0)["output"], "1|007|a=b|c d|");
    assert_eq!(sandbox.refused(&["run", "a", "--arg", "count=many"]), "invalid-argument");
    assert_eq!(sandbox.refused(&["run", "a", "--args", "[]"]), "invalid-argument");
}

#[test]
fn a_dry_run_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "touch {{card-title}}");
    let card = sandbox.card("F_1", "");
    assert_eq!(
        column(&sandbox.json(&["run", "a", "--card", &card, "--dry-run"], 0)["steps"], "command"),
        json!(["touch 'About F_1'"])
    );
    assert!(
        !sandbox.root.join(".md2-actions").exists() && !sandbox.root.join("About F_1").exists()
    );
}

#[test]
fn a_signal_cancels_the_run_and_a_closed_stdout_does_not() {
    let sandbox = Sandbox::new();
    sandbox
        .command("slow", "trap 'echo polite >stopped; exit' TERM; echo >started; sleep 600 & wait");
    for signal in ["INT", "TERM"] {
        sandbox.shell("rm -f started stopped", 0);
        let mut run = sandbox.start(&["run", "slow"]);
        until(|| !sandbox.read("started").is_empty());
        run.signal(signal);
        assert_eq!((run.exit_code(), &*sandbox.read("stopped")), (Some(130), "polite\n"));
    }

    sandbox.command("loud", "seq 100000; echo done >finished");
    let mut run = sandbox.start(&["run", "loud"]);
    drop((run.0.stdout.take(), run.0.stderr.take()));
    assert_eq!((run.exit_code(), &*sandbox.read("finished")), (Some(0), "done\n"));
}

#[test]
fn a_card_is_busy_across_processes_until_its_holder_dies() {
    let sandbox = Sandbox::new();
    sandbox.command("hold", "echo >started; while [ -e started ]; do sleep 0.05; done");
    sandbox.command("quick", "true");
    let card = sandbox.card("F_1", "");
    let holder = sandbox.start(&["run", "hold", "--card", &card]);
    until(|| !sandbox.read("started").is_empty());
    assert_eq!(sandbox.refused(&["run", "quick", "--card", &card, "--no-wait"]), "busy");
    assert_eq!(sandbox.json(&["list", "--card", &card], 0)["actions"][0]["blocker"], "busy");
    let mut queued = sandbox.start(&["run", "quick", "--card", &card]);
    drop(holder);
    assert_eq!(queued.exit_code(), Some(0));
}

#[test]
fn a_live_session_takes_a_turn_a_line_and_can_be_continued() {
    let sandbox = Sandbox::new();
    sandbox.agent_program("grep . | tail -n 1");
    sandbox.action("talk", json!({ "prompt": "one", "streaming": true, "onAfter": ["mark"] }));
    sandbox.command("mark", "echo >>marks");
    let ran = sandbox.run_with_input(&["run", "talk", "--json"], "two\r\n\nthree", 0);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        column(&report["steps"][0]["conversation"]["turns"], "user"),
        json!(["one", "two", "three"])
    );

    let run_id = report["runId"].as_str().unwrap();
    let continued = sandbox.json(&["run", "talk", "--continue", run_id, "--prompt", "four"], 0);
    assert_eq!(
        column(&continued["steps"][0]["conversation"]["turns"], "user"),
        json!(["one", "two", "three", "four"])
    );
    assert_eq!(sandbox.read("marks"), "\n");
    assert_eq!(
        sandbox.refused(&["run", "mark", "--continue", run_id, "--prompt", "five"]),
        "cannot-resume"
    );
}

#[test]
fn a_live_session_finishes_when_its_renamed_card_enters_the_state() {
    let sandbox = Sandbox::new();
    let card = sandbox.card("F_1", "status: new");
    sandbox.agent_program("sed 's/status: new/status: ready/' active/F_1.md >active/renamed.md; rm active/F_1.md; echo moved");
    sandbox.action(
        "work",
        json!({ "prompt": "Go", "streaming": true, "autoFinish": { "state": "ready" } }),
    );
    // Its stdin stays open, so only `autoFinish` can end it.
    let mut run = sandbox.start(&["run", "work", "--card", &card]);
    let _stdin = run.0.stdin.take();
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn for_each_reads_its_file_however_it_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "printf %s {{data 0}}");
    let each = ["run", "a", "--for-each", "data.json"];
    for saved in crate::sandbox::as_saved("[\n[\"café\"]]\n") {
        sandbox.write("data.json", saved);
        assert_eq!(sandbox.run(&each, 0).stdout, "café\n");
    }
    sandbox.write("data.json", b"[[\"caf\xe9\"]]");
    assert_eq!(sandbox.refused(&each), "encoding");
}

#[test]
fn for_each_reports_every_record_in_order() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "data.json",
        json!({ "rows": [{ "n": 0 }, { "n": 1 }, {}, { "n": 3 }] }).to_string(),
    );
    sandbox.command("a", "printf %s {{data n}}");
    let each = ["run", "a", "--for-each", "data.json", "--list-path", "rows", "--start", "1"];
    let statuses =
        |more: &[&str]| column(&sandbox.json(&[&each[..], more].concat(), 1)["runs"], "status");
    assert_eq!(statuses(&["--jobs", "3"]), json!(["completed", "refused", "completed"]));
    assert_eq!(statuses(&["--stop-on-failure"]), json!(["completed", "refused"]));
    assert_eq!(sandbox.run(&each, 1).stdout, "1\n3\n");
    assert_eq!(sandbox.refused(&[&each[..5], &["rows.0.n"]].concat()), "invalid-value");
}

#[test]
fn a_signal_cancels_the_run_while_nobody_reads_its_output() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "head -c 200000 /dev/zero; echo >started; exec yes");
    let mut run = sandbox.start(&["run", "a"]);
    until(|| !sandbox.read("started").is_empty());
    run.signal("TERM");
    until(|| run.0.try_wait().unwrap().is_some());
    assert_eq!(sandbox.json(&["history"], 0)["runs"][0]["status"], "cancelled");
}

#[test]
fn a_hangup_is_ignored_under_nohup() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "kill -HUP $PPID");
    sandbox.action("b", json!({ "command": "true", "onBefore": ["a"] }));
    sandbox.shell("nohup \"$0\" run b", 0);
}

#[test]
fn a_fresh_diagram_file_can_be_written_before_there_are_diagrams() {
    let sandbox = Sandbox::new();
    let diagram = json!({ "kind": "diagram" });
    sandbox.action(
        "a",
        json!({ "command": "echo {} >{{diagram-file}}", "output": diagram, "appliesTo": diagram }),
    );
    sandbox.run(&["run", "a", "--context", "kind=diagram"], 0);
}

#[test]
fn a_dry_run_shows_each_record() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "echo {{data}}");
    sandbox.write("list.json", "[1, 2, 3]");
    let planned =
        sandbox.json(&["run", "a", "--for-each", "list.json", "--start", "1", "--dry-run"], 0);
    assert_eq!(column(&planned["steps"], "command"), json!(["echo 2", "echo 3"]));
}

#[tokio::test]
async fn asking_whether_a_card_is_busy_does_not_make_it_so() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    let (project, asker) = (sandbox.open(), sandbox.open());
    let card = project.card(sandbox.card("F_1", "")).unwrap();
    let (asked, (done, is_done)) = (card.clone(), std::sync::mpsc::channel::<()>());
    std::thread::spawn(move || {
        while is_done.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            asker.is_busy(&asked);
            std::thread::yield_now();
        }
    });
    for _ in 0..100 {
        let request = md2_actions::Request::new("a").context(card.clone()).wait(false);
        drop(project.start(request).await.unwrap());
    }
    drop(done);
}
