//! Flows on real files, from the command line.

use serde_json::{Value, json};

use crate::git::INIT;
use crate::sandbox::{Sandbox, column, until};

const ASKS: &str =
    "steps: [{ ask: Go? }, { command: 'echo went' }]\nfinally: [{ command: echo tidy >>log }]";

fn id(report: &Value) -> &str {
    report["runId"].as_str().unwrap()
}

#[test]
fn a_card_gets_a_worktree_once_and_is_moved_in_the_opened_repository() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "{ createWorkTree: true, steps: [{ command: pwd -P; git branch --show-current }, { moveTo: ready }] }");
    let card = sandbox.card("F_1", "status: new");
    sandbox.shell(INIT, 0);
    let tree = sandbox.root.with_file_name("my project.worktrees").join("F_1");
    sandbox.run(&["run", "f", "--card", &card, "--dry-run"], 0);
    assert!(!tree.exists());
    for _ in 0..2 {
        let report = sandbox.json(&["run", "f", "--card", &card], 0);
        assert_eq!(report["steps"][0]["output"], format!("{}\ncard/F_1\n", tree.display()));
    }
    for line in ["status: ready", "branch: card/F_1", "worktree: 1"] {
        assert!(sandbox.read(&card).lines().any(|it| it == line), "{}", sandbox.read(&card));
    }
    assert!(std::fs::read_to_string(tree.join(&card)).unwrap().contains("status: new"));
}

#[test]
fn a_worktree_that_cannot_be_made_refuses_the_run_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "{ createWorkTree: true, command: 'echo {{card-branch}}' }");
    let (good, bad) = (sandbox.card("F_1", ""), sandbox.card("F 2", ""));
    assert_eq!(sandbox.refused(&["run", "f", "--card", &good]), "worktree");
    assert_eq!(sandbox.refused(&["run", "f"]), "worktree");
    sandbox.shell(INIT, 0);
    assert_eq!(
        column(&sandbox.json(&["run", "f", "--card", &bad], 2)["diagnostics"], "code"),
        json!(["worktree"])
    );
    assert_eq!(sandbox.shell("ls ..; git status --short", 0).stdout, "my project\n");
}

#[test]
fn a_waiting_run_holds_no_lock_and_is_answered_once() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", ASKS);
    let card = sandbox.card("F_1", "");
    let [first, second] =
        [(); 2].map(|()| sandbox.json(&["run", "f", "--card", &card, "--no-wait"], 4));
    assert_eq!(column(&first["questions"], "text"), json!(["Go?"]));
    sandbox.run(&["history", "--prune", "0"], 0);
    assert_eq!(sandbox.read("log"), "");

    assert_eq!(sandbox.json(&["answer", id(&first), "--yes"], 0)["output"], "went\n");
    assert_eq!(sandbox.refused(&["answer", id(&first), "--no"]), "cannot-resume");
    assert_eq!(sandbox.json(&["cancel", id(&second)], 130)["status"], "cancelled");
    assert_eq!(sandbox.read("log"), "tidy\ntidy\n");
}

#[test]
fn a_second_signal_stops_finally() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [{ command: echo a >log; sleep 600 }]\nfinally: [{ command: echo b >log; sleep 600 }]");
    let mut process = sandbox.start(&["run", "f"]);
    for step in ["a\n", "b\n"] {
        until(|| sandbox.read("log") == step);
        process.signal("INT");
    }
    assert_eq!(process.exit_code(), Some(130));
    assert_eq!(sandbox.json(&["history"], 0)["runs"][0]["status"], "cancelled");
}

#[test]
fn a_secret_of_several_lines_is_hidden_line_by_line_and_must_be_set() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "secrets: [KEY]\nsteps: [{ command: 'echo $KEY' }, { ask: Go? }]");
    assert_eq!(sandbox.refused(&["run", "f"]), "missing-value");
    let printed = sandbox.shell("KEY='first-line\nsecond-line' \"$0\" run f", 4).stdout;
    assert_eq!(printed, "[hidden] [hidden]\n");
    assert_eq!(
        sandbox.refused(&["cancel", id(&sandbox.json(&["history"], 0)["runs"][0])]),
        "missing-value"
    );
}

#[test]
fn a_warning_beside_an_unset_secret_does_not_let_a_cancel_skip_finally() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "secrets: [KEY, OTHER]\nsteps: [{ ask: Go? }]\nfinally: [{ command: ':' }]");
    sandbox.shell("KEY=first-key OTHER=other-key \"$0\" run f --prompt 'a later-key'", 4);
    // The prompt now holds a secret, which is worth a warning.
    let refusal = sandbox.shell("KEY=later-key \"$0\" cancel last", 2).stderr;
    assert!(refusal.contains("OTHER is unset"), "{refusal}");
    assert_eq!(sandbox.json(&["history"], 0)["runs"][0]["status"], "waiting");
}

#[test]
fn show_draws_every_step() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [{ id: both, parallel: [{ id: a, command: x }, { id: b, ask: y }] }, { id: c, command: z }]");
    assert!(
        sandbox
            .run(&["show", "f"], 0)
            .stdout
            .contains("├ both (f#both, parallel)\n│ ├ a (f#a)\n│ └ b (f#b)\n└ c")
    );
    let chart = sandbox.run(&["show", "f", "--mermaid"], 0).stdout;
    for line in ["subgraph n1 [\"both\"]", "n3{{\"b\"}}", "n1 --> n4"] {
        assert!(chart.contains(line), "{chart}");
    }
}

#[test]
fn a_scheduled_flow_waits_and_is_answered_later() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", ASKS);
    sandbox.run(&["schedule", "add", "f", "--at", "2999-01-01 09:00"], 0);
    sandbox.shell(
        "cd actions; sed s/2999/2001/ .md2-schedules.json >due; mv due .md2-schedules.json",
        0,
    );
    let _watcher = sandbox.start(&["watch"]);
    until(|| sandbox.json(&["history"], 0)["runs"][0]["status"] == "waiting");
    sandbox.run(&["answer", id(&sandbox.json(&["history"], 0)["runs"][0]), "--yes"], 0);
    assert_eq!(column(&sandbox.json(&["history"], 0)["runs"], "status"), json!(["completed"]));
}
