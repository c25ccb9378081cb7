//! How a worktree is set up, listed, removed and pruned.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, column};

pub(crate) fn worktrees(sandbox: &Sandbox) -> Value {
    sandbox.json(&["worktrees"], 0)["worktrees"].take()
}

#[test]
fn the_worktree_of_a_failed_run_is_kept_for_its_resume() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "createWorkTree: true\nsteps: [command: 'true', command: test -e ../ok]");
    sandbox.commit_all();
    sandbox.run(&["run", "f"], 1);
    assert_eq!(sandbox.json(&["worktrees", "--prune"], 0)["pruned"], json!([]));
    sandbox.write("../my project.worktrees/ok", "");
    sandbox.run(&["resume"], 0);
    sandbox.run(&["worktrees", "--prune"], 0);
    assert_eq!(worktrees(&sandbox), json!([]));
}

#[test]
fn each_checkout_prunes_only_the_worktrees_that_it_has_made() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "{ createWorkTree: true, steps: [ask: Go on?] }");
    let card = sandbox.card("F_1", "");
    sandbox.commit_all();
    sandbox.run(&["run", "f", "--card", &card], 4);
    sandbox.run(&["run", "f"], 4);
    sandbox.shell("git worktree add -q ../own && \"$0\" -C ../own run f", 4);
    for checkout in [".", "../own"] {
        assert_eq!(sandbox.json(&["-C", checkout, "worktrees", "--prune"], 0)["pruned"], json!([]));
    }
}

#[test]
fn a_worktree_that_another_checkout_has_a_run_in_is_not_removed() {
    let sandbox = Sandbox::new();
    for (id, step) in
        [("make", "value: 1"), ("wait", "ask: Go on?"), ("remove", "removeWorkTree: true")]
    {
        sandbox.yaml(id, &format!("createWorkTree: {{ branch: shared }}\nsteps:\n- {step}"));
    }
    sandbox.commit_all();
    sandbox.run(&["run", "make"], 0);
    sandbox.shell("git worktree add -q ../own && \"$0\" -C ../own run wait", 4);
    assert_eq!(sandbox.json(&["worktrees", "--prune"], 0)["pruned"], json!([]));
    assert!(sandbox.run(&["run", "remove"], 1).stderr.contains("another checkout"));
    sandbox.run(&["-C", "../own", "answer", "last", "--yes"], 0);
}

#[test]
fn a_worktree_that_is_gone_or_off_its_branch_is_listed_and_not_pruned() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "{ createWorkTree: true, command: 'true' }");
    let cards = ["F_1", "F_2"].map(|id| sandbox.card(id, ""));
    sandbox.commit_all();
    cards.iter().for_each(|card| _ = sandbox.run(&["run", "f", "--card", card], 0));
    sandbox.shell("cd ../*.worktrees && rm -r F_2 && git -C F_1 checkout -q --detach", 0);
    assert_eq!(sandbox.json(&["worktrees", "--prune"], 0)["pruned"], json!([]));
    let listed = worktrees(&sandbox);
    assert_eq!(column(&listed, "problem"), json!(["it is on no branch", "its folder is gone"]));
    assert_eq!(column(&column(&listed, "card"), "cardId"), json!(["F_1", "F_2"]));
}

#[test]
fn a_worktree_stays_while_another_run_waits_there() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "{ createWorkTree: true, steps: [ask: Ship?, removeWorkTree: true] }");
    let card = sandbox.card("F_1", "");
    sandbox.commit_all();
    let [first, _] = [(); 2].map(|()| sandbox.json(&["run", "f", "--card", &card], 4));
    let first = first["runId"].as_str().unwrap();
    assert!(sandbox.run(&["answer", "F_1", "--yes"], 1).stderr.contains(first));
    assert!(sandbox.run(&["answer", "F_1", "--yes"], 2).stderr.contains(first));
    sandbox.run(&["answer", first, "--yes"], 0);
    assert_eq!(worktrees(&sandbox), json!([]));
}

#[test]
fn a_resume_is_in_the_worktree_again_only_if_a_clean_up_has_removed_it() {
    let failing = "{ command: 'test -e {{repository-folder}}/ok && git branch --show-current' }";
    for (flow, is_inside) in [
        (format!("steps: [{failing}]\nfinally: [removeWorkTree: true]"), true),
        (format!("steps: [removeWorkTree: true, {failing}]"), false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.yaml("f", &format!("createWorkTree: {{ branch: own }}\n{flow}"));
        sandbox.commit_all();
        sandbox.run(&["run", "f"], 1);
        sandbox.write("ok", "");
        assert_eq!(
            (sandbox.json(&["resume"], 0)["output"] == "own\n", worktrees(&sandbox)),
            (is_inside, json!([])),
            "{flow}"
        );
    }
}

#[test]
fn a_worktree_that_a_person_has_made_or_that_is_off_its_branch_is_not_removed() {
    for (before, step, why) in [
        ("git worktree add -q ../own -b own", "true", "not made by a run"),
        ("true", "git checkout -q --detach", "no worktree is on the branch"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.yaml("f", &format!("createWorkTree: {{ branch: own }}\nsteps: [command: '{step}', removeWorkTree: true]"));
        sandbox.commit_all();
        sandbox.shell(before, 0);
        assert!(sandbox.json(&["run", "f"], 1)["error"].to_string().contains(why), "{why}");
        assert_eq!(sandbox.shell("git worktree list", 0).stdout.lines().count(), 2);
    }
}

#[test]
fn a_worktrees_setup_runs_until_it_has_succeeded_once() {
    let sandbox = Sandbox::new();
    sandbox.yaml("install", "command: echo . >>../tries && test -e ../ok");
    sandbox.yaml("f", "{ createWorkTree: { setup: install }, command: cat ../tries }");
    let card = sandbox.card("F_1", "");
    sandbox.commit_all();
    sandbox.run(&["run", "f", "--card", &card], 1);
    sandbox.write("../my project.worktrees/ok", "");
    for _ in 0..2 {
        assert_eq!(sandbox.json(&["run", "f", "--card", &card], 0)["output"], ".\n.\n");
    }
}

#[test]
fn a_worktree_gets_the_ignored_files_and_folders_that_it_lacks() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", ".env\ncache\n");
    sandbox.write(".env", "one ");
    sandbox.write("cache/deep/file", "two ");
    let command = "cat .env cache/deep/file; printf 'own ' >.env";
    sandbox.yaml("f", &format!("createWorkTree: {{ copy: [.env, cache] }}\ncommand: {command}"));
    let card = sandbox.card("F_1", "");
    sandbox.commit_all();
    for output in ["one two ", "own two "] {
        assert_eq!(sandbox.json(&["run", "f", "--card", &card], 0)["output"], output);
    }
    assert_eq!(sandbox.read(".env"), "one ");
}

#[test]
fn a_worktree_that_a_resume_makes_anew_is_set_up_again() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "installed\n");
    sandbox.yaml("install", "command: touch installed");
    let steps = "[command: echo . >>../first, command: test -e ../ok && test -e installed]";
    let flow = format!("steps: {steps}\nfinally: [removeWorkTree: true]");
    sandbox.yaml("f", &format!("createWorkTree: {{ setup: install }}\n{flow}"));
    let card = sandbox.card("F_1", "");
    sandbox.commit_all();
    sandbox.run(&["run", "f", "--card", &card], 1);
    sandbox.write("../my project.worktrees/ok", "");
    sandbox.run(&["resume", "--keep"], 0);
    assert_eq!(sandbox.read("../my project.worktrees/first"), ".\n");
}
