use serde_json::json;

use crate::sandbox::{Sandbox, column};

const INIT: &str = "git config --global user.name Test && git config --global user.email test@example.com \
    && git init -q -b main && git add -A && git commit -qm start";

#[test]
fn a_card_with_a_branch_runs_in_its_worktree() {
    let sandbox = Sandbox::new();
    sandbox.action("a", json!({ "command": "pwd -P; git commit -q --allow-empty -m 'Fix: it'", "needsWorkTree": true }));
    sandbox.shell(&format!("{INIT} && git worktree add -q -b topic '../other tree'"), 0);

    let report = sandbox
        .json(&["run", "a", "--card", &sandbox.card("F_1", "worktree: 1\nbranch: topic")], 0);
    assert_eq!(
        report["output"],
        format!("{}\n", sandbox.root.with_file_name("other tree").display())
    );
    let head = sandbox.shell("git rev-parse topic", 0).stdout;
    assert_eq!(report["steps"][0]["commits"], json!([{ "id": head.trim(), "subject": "Fix: it" }]));

    for header in ["worktree: 1\nbranch: gone", "branch: topic"] {
        assert_eq!(
            sandbox.refused(&["run", "a", "--card", &sandbox.card("F_1", header)]),
            "worktree"
        );
    }
}

#[test]
fn moving_head_is_no_commit() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "git checkout -q -b x; git commit -q --allow-empty -m one; git reset -q HEAD~; git checkout -q main");
    sandbox.shell(INIT, 0);
    assert_eq!(
        column(&sandbox.json(&["run", "a"], 0)["steps"][0]["commits"], "subject"),
        json!(["one"])
    );
}

#[test]
fn tracked_changes_are_the_steps_own_with_or_without_a_repository() {
    for setup in [INIT, "true"] {
        let sandbox = Sandbox::new();
        sandbox.agent_program(
            "echo 2 >same-size; echo >'new é'; rm removed; echo >ignored; touch touched",
        );
        sandbox.action("a", json!({ "prompt": "Go", "trackFileChanges": true }));
        sandbox.write(".gitignore", "ignored\n");
        sandbox.shell(
            &format!(
                "echo 1 | tee same-size removed touched dirty && {setup} && echo more >>dirty"
            ),
            0,
        );
        let repository = "git ls-files --stage; git count-objects; true";
        let before = sandbox.shell(repository, 0).stdout;
        assert_eq!(
            sandbox.json(&["run", "a"], 0)["steps"][0]["changedFiles"],
            json!(["new é", "removed", "same-size"])
        );
        assert_eq!(sandbox.shell(repository, 0).stdout, before);
    }
}

#[test]
fn the_state_folder_ignores_itself() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    sandbox.shell(INIT, 0);
    assert_eq!(sandbox.shell("\"$0\" run a && git status --porcelain", 0).stdout, "");
}

#[test]
fn changes_in_a_subfolder_are_tracked_despite_a_conflict_outside_and_line_ending_checks() {
    let sandbox = Sandbox::new();
    sandbox.agent_program("echo x >made");
    sandbox.action("a", json!({ "prompt": "Go", "trackFileChanges": true }));
    let conflict = "git checkout -qb other && echo 2 >f && git commit -qam two && git checkout -q main \
        && echo 3 >f && git commit -qam three && ! git merge other";
    let checks = "git config core.autocrlf true && git config core.safecrlf true";
    sandbox.shell(&format!("cd .. && echo 1 >f && {INIT} && {conflict} && {checks}"), 0);
    assert_eq!(sandbox.json(&["run", "a"], 0)["steps"][0]["changedFiles"], json!(["made"]));
}
