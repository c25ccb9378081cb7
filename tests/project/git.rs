use serde_json::{Value, json};

use crate::sandbox::{BINARY, Sandbox, column};

pub(crate) const INIT: &str = "git config --global user.name Test && git config --global user.email test@example.com \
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
fn commits_are_those_that_the_step_made_and_the_branch_still_has() {
    let make = r#"make() { echo "$1" >"$1" && git add "$1" && git commit -qm "$1"; }"#;
    let cases: [(&str, &[&str]); 10] = [
        ("make one; make two", &["one", "two"]),
        ("make draft; git commit -q --amend -m final", &["final"]),
        ("make one; make two; git reset -q --hard HEAD~", &["one"]),
        ("git checkout -qb aside; make one; git checkout -q main", &[]),
        ("git merge -q theirs", &[]),
        ("git cherry-pick --ff theirs", &[]),
        ("make one; git merge -q theirs -m joined", &["one", "joined"]),
        ("make one; git pull -q --rebase . theirs", &["one"]),
        ("make one; git rebase -q --apply theirs", &["one"]),
        ("make one; git checkout -q --orphan empty", &[]),
    ];
    for (script, subjects) in cases {
        let sandbox = Sandbox::new();
        sandbox.command("a", &format!("set -e; {make}; {script}"));
        let theirs = "git checkout -qb theirs && make other && git checkout -q main";
        sandbox.shell(&format!("{make}; {INIT} && {theirs}"), 0);

        let commits = sandbox.json(&["run", "a"], 0)["steps"][0]["commits"].take();
        let commits = if commits.is_null() { json!([]) } else { commits };
        assert_eq!(column(&commits, "subject"), json!(subjects), "{script}");
        for id in column(&commits, "id").as_array().unwrap() {
            sandbox.shell(&format!("git merge-base --is-ancestor {id} HEAD"), 0);
        }
    }
}

#[test]
fn a_first_commit_is_listed() {
    let sandbox = Sandbox::new();
    sandbox.command("a", INIT);
    sandbox.shell("git init -q -b main", 0);
    let report = sandbox.json(&["run", "a"], 0);
    assert_eq!(column(&report["steps"][0]["commits"], "subject"), json!(["start"]));
}

#[test]
fn a_rebase_or_a_bisect_is_named_when_it_has_taken_the_branch() {
    let cases = [
        ("! git rebase --merge main", "a rebase of it"),
        ("! git rebase --apply main", "a rebase of it"),
        ("git bisect start topic topic~2", "a bisect of it"),
    ];
    for (operation, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.command("a", "true");
        let diverge = "git worktree add -qb topic ../tree && echo 2 >f && git commit -qam two \
            && cd ../tree && echo 3 >f && git commit -qam three && echo 4 >f && git commit -qam four";
        sandbox.shell(&format!("echo 1 >f && {INIT} && {diverge} && {operation}"), 0);

        for (branch, is_taken) in [("topic", true), ("top", false)] {
            let card = sandbox.card("F_1", &format!("worktree: 1\nbranch: {branch}"));
            let refusal = sandbox.json(&["run", "a", "--card", &card], 2).to_string();
            assert_eq!(refusal.contains(cause), is_taken, "{refusal}");
        }
    }
}

#[test]
fn a_run_from_a_hook_works_in_the_cards_worktree() {
    let work = "git branch --show-current >made && git add made && git commit -qm \"$(git config kept.word)\"";
    for action in [json!({ "command": work }), json!({ "prompt": "Go", "trackFileChanges": true })]
    {
        let sandbox = Sandbox::new();
        sandbox.agent_program(work);
        sandbox.action("a", action);
        let card = sandbox.card("F_1", "worktree: 1\nbranch: topic");
        let trees = "git worktree add -qb topic ../topic && git worktree add -qb other ../other";
        sandbox.shell(&format!("{INIT} && {trees}"), 0);
        let hook = format!(
            "#!/bin/sh\n'{BINARY}' -C \"$HOME\" run a --card {card} --json >\"$HOME/report\"\n"
        );
        sandbox.write(".git/hooks/post-merge", hook);
        sandbox.shell(
            "chmod +x .git/hooks/post-merge && git commit -q --allow-empty -m next && cd ../other \
                && git --work-tree=. -c kept.word=setting merge -q main",
            0,
        );

        let report: Value = serde_json::from_str(&sandbox.read("report")).unwrap();
        assert_eq!(column(&report["steps"][0]["commits"], "subject"), json!(["setting"]));
        assert_eq!(sandbox.shell("git show topic:made", 0).stdout, "topic\n");
    }
}

/// The `changedFiles` of an agent that runs `script`, in a project where `setup` has run.
fn changed_files(setup: &str, script: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.agent_program(script);
    sandbox.action("a", json!({ "prompt": "Go", "trackFileChanges": true }));
    sandbox.shell(setup, 0);
    sandbox.json(&["run", "a"], 0)["steps"][0]["changedFiles"].take()
}

#[test]
fn changes_are_tracked_inside_other_repositories() {
    let files = "mkdir lib && cd lib && echo 1 | tee edited same && echo ignored >.gitignore";
    let submodule = format!(
        "{INIT} && (cd .. && {files} && {INIT}) \
            && git -c protocol.file.allow=always submodule add -q \"$PWD/../lib\" lib"
    );
    let setups = [
        submodule.clone(),
        format!(
            "{submodule} && git commit -qm add && git submodule deinit -f lib && rmdir lib && {files}"
        ),
        format!("{INIT} && {files} && {INIT}"),
        format!("{INIT} && {files} && git init -q"),
        format!("{files} && {INIT}"),
    ];
    for setup in setups {
        let script = "echo 2 | tee lib/edited lib/new lib/ignored outside";
        let expected = json!(["lib/edited", "lib/new", "outside"]);
        assert_eq!(changed_files(&setup, script), expected, "{setup}");
    }
}

#[test]
fn a_repository_that_comes_or_goes_changes_only_its_files() {
    let setup = format!("{INIT} && mkdir lib && cd lib && echo 1 >f && {INIT}");
    let cases = [
        ("git clone -q lib lib/copy", json!(["lib/copy/f"])),
        ("rm -rf lib", json!(["lib/f"])),
        ("rm -rf lib/.git; echo >lib/new", json!(["lib/new"])),
        ("cd lib && echo >new && git add new && git commit -qm more", json!(["lib/new"])),
    ];
    for (script, expected) in cases {
        assert_eq!(changed_files(&setup, script), expected, "{script}");
    }
}

#[test]
fn changes_are_tracked_in_a_project_that_its_repository_ignores() {
    for (rule, then) in [("*", "true"), ("my*/*", "true"), ("my*/", "git add -f my*/actions")] {
        let setup = format!(
            "echo ignored >.gitignore && cd .. && echo '{rule}' >.gitignore && git init -q && {then}"
        );
        assert_eq!(changed_files(&setup, "echo | tee new ignored"), json!(["new"]), "{rule}");
    }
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
