//! What a journal records beside the steps' ends, and what becomes of a damaged or a killed run.

use md2_actions::policy::ApprovalRequest;
use md2_actions::{Project, Request, executor_fn};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, column, until};

fn journal_of(report: &Value) -> String {
    format!(".md2-actions/runs/{}.jsonl", report["runId"].as_str().unwrap())
}

#[test]
fn a_start_is_recorded_with_its_place_in_the_tree() {
    let sandbox = Sandbox::new();
    sandbox.yaml("inner", "steps: [{ id: leaf, command: 'true' }]");
    sandbox.yaml("f", "steps: [{ id: all, each: [a], use: inner }]");
    let journal = sandbox.read(&journal_of(&sandbox.json(&["run", "f"], 0)));
    let lines: Vec<Value> = journal.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[0]["version"], 3);
    let path = &lines.iter().find_map(|line| line.get("started")).unwrap()["path"];
    assert_eq!(
        (column(path, "name"), column(path, "item")),
        (json!(["f#all", "inner#leaf"]), json!([0, null]))
    );
}

#[test]
fn warnings_outlive_a_wait_and_include_those_of_check() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [ask: 'Go, {{card-titel}}?']");
    sandbox.yaml("other", "prompt: '{{card-tilte}}'");
    let warnings = sandbox.json(&["run", "f", "--prompt", "unread"], 4)["warnings"].clone();
    assert_eq!(column(&warnings, "code"), json!(["invalid-value", "unknown-placeholder"]));
    assert_eq!(sandbox.json(&["history", "last"], 0)["warnings"], warnings);
    assert_eq!(sandbox.json(&["answer", "last", "--yes"], 0)["warnings"], warnings);
}

#[tokio::test]
async fn an_approval_that_nobody_could_give_is_recorded_and_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "prompt: Check it.");
    let asker = executor_fn(|_, step| async move {
        step.request_approval(ApprovalRequest::new("Bash", json!({ "command": "make check" })))
            .await;
        Ok("".into())
    });
    let project = Project::builder(&sandbox.root).executor(|_| asker).open().unwrap();
    let report = project.run(Request::new("f")).await.unwrap();
    assert_eq!(report.warnings[0].message, "nobody was there to let `f` use Bash: make check");
    assert_eq!(
        column(&sandbox.json(&["history", "last"], 0)["approvals"], "outcome"),
        json!(["unanswered"])
    );
}

#[test]
fn a_damaged_journal_is_listed_and_named_and_can_be_cancelled_and_pruned() {
    for line in [0, 2, usize::MAX] {
        for ending in [&["cancel", "last"][..], &["history", "--prune", "0s"]] {
            let sandbox = Sandbox::new();
            sandbox.yaml("f", "steps: [command: 'true', ask: Go?]");
            let file = journal_of(&sandbox.json(&["run", "f"], 4));
            let mut lines = Vec::from_iter(sandbox.read(&file).lines().map(String::from));
            let line = line.min(lines.len() - 1);
            lines[line] = "\0".repeat(lines[line].len());
            sandbox.write(&file, lines.join("\n") + "\n");
            let statuses = || column(&sandbox.json(&["history"], 0)["runs"], "status");
            assert_eq!(statuses(), json!(["damaged"]));
            let refusal = sandbox.run(&["answer", "last", "--yes"], 2).stderr;
            assert!(
                refusal.contains(&format!("line {}", line + 1)) && refusal.contains(&file),
                "{refusal}"
            );
            let is_cancel = ending[0] == "cancel";
            sandbox.run(ending, if is_cancel { 130 } else { 0 });
            assert_eq!(statuses(), if is_cancel { json!(["cancelled"]) } else { json!([]) });
        }
    }
}

#[test]
fn pruning_needs_no_room_on_the_disk_and_takes_the_outputs_too() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "seq 30000");
    sandbox.run(&["run", "a"], 0);
    let left = sandbox
        .shell("trap '' XFSZ; ulimit -f 0; \"$0\" history --prune 0s && find .md2-actions/runs/ -name '2*'", 0);
    assert_eq!(left.stdout, "Deleted 1 run.\n");
}

#[test]
fn the_finally_of_a_killed_run_is_owed_until_it_has_run() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [{ id: work, command: 'echo >begun; exec sleep 20' }]\nfinally: [command: echo >tidied]");
    let run = sandbox.start(&["run", "f"]);
    until(|| !sandbox.read("begun").is_empty());
    drop(run);
    let record = sandbox.json(&["history", "last"], 0);
    assert_eq!(column(&record["running"], "action"), json!(["f#work"]));
    assert_eq!(sandbox.json(&["history", "--prune", "0s"], 0)["pruned"], 0);
    let _watch = sandbox.watch("", "log");
    until(|| sandbox.read("log").contains(record["runId"].as_str().unwrap()));
    sandbox.run(&["cancel", "last"], 130);
    assert_eq!(sandbox.read("tidied"), "\n");
    assert_eq!(sandbox.json(&["history", "--prune", "0s"], 0)["pruned"], 1);
}

#[tokio::test]
async fn only_a_second_interrupt_stops_a_finally() {
    // Under `nohup` the program would inherit that a hang-up is ignored. A handler is not inherited.
    let _hangup = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).unwrap();
    for (signals, is_stopped) in
        [(["TERM", "TERM"], false), (["HUP", "INT"], false), (["INT", "INT"], true)]
    {
        let sandbox = Sandbox::new();
        let tidy = "echo >tidying; until test -e go; do sleep 0.02; done; echo >tidied";
        sandbox.yaml(
            "f",
            &format!("steps: [command: 'echo >begun; sleep 20']\nfinally: [command: '{tidy}']"),
        );
        let mut run = sandbox.start(&["run", "f"]);
        for (file, signal) in ["begun", "tidying"].into_iter().zip(signals) {
            until(|| !sandbox.read(file).is_empty());
            run.signal(signal);
        }
        if !is_stopped {
            // A signal that wrongly stops it needs a moment to do so.
            std::thread::sleep(std::time::Duration::from_millis(200));
            sandbox.write("go", "");
        }
        assert_eq!(run.exit_code(), Some(130));
        assert_eq!(sandbox.read("tidied").is_empty(), is_stopped);
        assert_eq!(sandbox.json(&["history", "last"], 0)["warnings"].is_array(), is_stopped);
    }
}

#[test]
fn a_project_takes_its_history_along_and_a_copy_does_not_share_it() {
    let sandbox = Sandbox::new();
    sandbox.write("app/actions/f.action.yaml", "steps: [ask: Go?]");
    sandbox.commit_all();
    sandbox.run(&["-C", "app", "run", "f"], 4);
    sandbox.shell("cp -RP app copy && mkdir tools", 0);
    let statuses = |root| column(&sandbox.json(&["-C", root, "history"], 0)["runs"], "status");
    assert_eq!(statuses("copy"), json!([]));
    sandbox.shell("git mv app tools/app", 0);
    assert_eq!(statuses("tools/app"), json!(["waiting"]));
}
