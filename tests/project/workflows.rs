//! The ready workflows on a stand-in agent, and what they need of the disk.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, as_saved, column};
use crate::worktree_life::worktrees;

/// A repository with a ready workflow that passes its tests. `cases` are the agent's, on its prompt.
fn with_workflow(name: &str, cases: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.agent_program(&format!("said=$(cat); case $said in {cases} esac"));
    sandbox.run(&["init", name], 0);
    assert!(sandbox.read(&format!("actions/{name}.action.yaml")).lines().count() < 60);
    assert_eq!(sandbox.json(&["check"], 0)["diagnostics"], json!([]));
    sandbox.run(&["test"], 0);
    sandbox.write("PLAN.md", "- [x] Buy\n- [ ] Paint\n- [ ] Dry\n");
    sandbox.commit_all();
    sandbox
}

fn stub(sandbox: &Sandbox, program: &str, script: &str) {
    sandbox.write(&format!("../bin/{program}"), format!("#!/bin/sh\n{script}"));
    sandbox.shell(&format!("chmod +x ../bin/{program}"), 0);
}

fn with_stubs(sandbox: &Sandbox, arguments: &str, exit: i32) -> Value {
    serde_json::from_str(
        &sandbox
            .shell(&format!("PATH=\"$PWD/../bin:$PATH\" \"$0\" --json {arguments}"), exit)
            .stdout,
    )
    .unwrap()
}

#[test]
fn an_issue_becomes_a_pull_request() {
    let sandbox = with_workflow(
        "issue-to-pr",
        r#"*'List what is wrong'*tested*) echo '{"problems": []}';;
           *'List what is wrong'*) echo '{"problems": ["No test."]}';;
           *'- No test.'*) echo tested >>page;;
           *'Carry out'*) echo black >page;;
           *) echo '{"title": "Add a dark mode", "plan": "Paint it."}';;"#,
    );
    stub(&sandbox, "gh", "echo \"$4: $6: $(cat)\"");
    sandbox.shell("git init -q --bare ../origin && git remote add origin \"$PWD/../origin\" && git branch -m trunk", 0);
    let waiting = with_stubs(&sandbox, "run issue-to-pr --prompt 'Too bright.'", 4);
    assert_eq!(waiting["questions"][0]["options"], json!(["open", "keep"]));
    assert_eq!(
        with_stubs(&sandbox, "answer last --choice open", 0)["output"],
        "trunk: Add a dark mode: Paint it."
    );
    let pushed = format!("git -C ../origin show run/{}:page", waiting["runId"].as_str().unwrap());
    assert_eq!(
        (&*sandbox.shell(&pushed, 0).stdout, worktrees(&sandbox)),
        ("black\ntested\n", json!([]))
    );
    sandbox.write("actions/again.test.yaml", sandbox.run(&["test", "--from", "last"], 0).stdout);
    sandbox.run(&["test", "again"], 0);
}

#[test]
fn a_panel_sums_up_what_two_of_three_reviewers_say() {
    let sandbox = with_workflow(
        "panel-review",
        r#"Merge*) echo "$said";; *security*) exit 1;; *) echo Fine.;;"#,
    );
    assert_eq!(sandbox.json(&["run", "panel-review"], 0)["output"], "There is nothing to review.");
    sandbox.write("PLAN.md", "changed");
    let summary = sandbox.json(&["run", "panel-review"], 0)["output"].to_string();
    assert!(
        summary.contains("Review 2: This reviewer failed.") && summary.contains("Review 3: Fine."),
        "{summary}"
    );
}

#[test]
fn a_plan_is_worked_through_and_its_worktree_is_pruned_once_merged() {
    let tick = r#"*) awk '!done && sub(/\[ \]/, "[x]") { done = 1 } 1' PLAN.md >new; mv new PLAN.md; echo '{"commitMessage": "Task"}';;"#;
    let sandbox = with_workflow("work-through", tick);
    let branch =
        format!("run/{}", sandbox.json(&["run", "work-through"], 0)["runId"].as_str().unwrap());
    assert_eq!(sandbox.shell(&format!("git rev-list --count HEAD..{branch}"), 0).stdout, "2\n");
    assert_eq!(sandbox.json(&["worktrees", "--prune"], 0)["pruned"], json!([]));
    sandbox.shell(&format!("git merge -q {branch} && git worktree add -q -b own ../own"), 0);
    assert_eq!(
        column(&sandbox.json(&["worktrees", "--prune"], 0)["pruned"], "branch"),
        json!([branch])
    );
    assert!(sandbox.root.join("../own").exists());
}

#[test]
fn the_folder_of_a_run_outlasts_git_clean_and_git_stash() {
    let sandbox = Sandbox::new();
    let tidy = "git stash -q --all; git clean -fdxq; git add --all; git status --porcelain";
    let plan = "{{run-folder}}/plan";
    sandbox.yaml("f", &format!("command: 'echo kept >{plan}; {tidy}; cat {plan}'"));
    sandbox.commit_all();
    sandbox.shell("git config user.name A; git config user.email a@example.com", 0);
    for _ in 0..2 {
        assert_eq!(sandbox.run(&["run", "f"], 0).stdout, "kept\n");
    }
}

#[test]
fn the_terminal_shows_what_a_used_flow_returns_and_no_resume_that_must_fail() {
    let sandbox = Sandbox::new();
    sandbox.yaml("inner", "{ steps: [command: echo step], returns: result }");
    sandbox.yaml("outer", "steps: [inner]");
    assert_eq!(sandbox.run(&["run", "outer"], 0).stdout, "step\nresult\n");
    sandbox.yaml("f", "steps: [fail: 'Not {{ run-id | length }}.']");
    let shown = sandbox.run(&["run", "f"], 1).stderr;
    assert!(shown.contains("--from STEP") && !shown.contains("{{"), "{shown}");
}

#[test]
fn a_nightly_fix_leaves_the_checkout_alone() {
    let sandbox = with_workflow("nightly-fix", "*) touch mended;;");
    stub(&sandbox, "make", "test -e mended");
    let report = with_stubs(&sandbox, "run nightly-fix", 0);
    sandbox.shell(
        &format!(
            "git show nightly/{}:mended && test ! -e mended",
            report["runId"].as_str().unwrap()
        ),
        0,
    );
    assert_eq!(worktrees(&sandbox), json!([]));
}

#[test]
fn a_script_goes_to_its_own_program_and_a_value_to_its_stdin() {
    let sandbox = Sandbox::new();
    sandbox.yaml("named", "{ shell: cat, command: 'echo $HOME' }");
    assert_eq!(sandbox.json(&["run", "named"], 0)["output"], "echo $HOME");
    let script = r##"{ command: "#!/usr/bin/env sh\ncat", stdin: "{{card-prompt}}" }"##;
    sandbox.yaml("script", script);
    assert_eq!(sandbox.json(&["run", "script", "--prompt", "$(a)"], 0)["output"], "$(a)");

    sandbox.yaml("unsafe", "{ shell: python3, command: 'print({{card-prompt}})' }");
    assert_eq!(sandbox.json(&["check"], 1)["diagnostics"][0]["field"], "command");
}

#[test]
fn each_use_gets_its_own_env_file_and_a_secret_in_it_only_if_it_names_that() {
    let text = "# Ours\nSHOP=café\nPASS=\"plum tree 4711\"\n";
    for saved in as_saved(text).into_iter().chain([text.replace('\n', "\r").into()]) {
        let sandbox = Sandbox::new();
        sandbox.write("a.env", saved);
        sandbox.write("b.env", "SHOP=bar\nPASS=fig-tree-0815");
        sandbox.yaml("say", r#"steps: [{ command: 'echo "{{env.SHOP}} $PASS" >>seen; echo "$PASS"', secrets: [PASS] }, command: 'echo "-$PASS" >>seen']"#);
        sandbox.yaml("f", "steps: [{ use: say, envFile: a.env }, { use: say, envFile: b.env }]");
        assert!(!sandbox.json(&["run", "f"], 0).to_string().contains("tree"));
        assert_eq!(sandbox.read("seen"), "café plum tree 4711\n-\nbar fig-tree-0815\n-\n");
    }
}

#[test]
fn a_journal_grows_no_faster_than_the_rounds_of_a_session() {
    let bytes = |rounds: u32| {
        let sandbox = Sandbox::new();
        sandbox.agent_program("cat >/dev/null; echo ok");
        sandbox.yaml("f", &format!("steps: [{{ prompt: Go., session: s, repeat: {{ until: '{{{{ round == {rounds} }}}}', max: 100 }} }}]"));
        sandbox.run(&["run", "f"], 0);
        sandbox.shell("cat .md2-actions/runs/*.jsonl", 0).stdout.len()
    };
    assert!(bytes(50) < bytes(5) * 11);
}

#[test]
fn the_guide_quotes_a_ready_workflow() {
    assert!(
        include_str!("../../docs/flows.md")
            .contains(include_str!("../../md2-actions-cli/workflows/issue-to-pr.action.yaml"))
    );
}
