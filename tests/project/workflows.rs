//! The ready workflows on a stand-in agent, and what they need of the disk.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, as_saved, column};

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

fn worktrees(sandbox: &Sandbox) -> Value {
    sandbox.json(&["worktrees"], 0)["worktrees"].take()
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
fn a_run_keeps_to_its_card_when_another_takes_its_file() {
    for (edit, moved) in [
        ("mv a.md b.md; sed s/F_1/F_9/ b.md >a.md", "active/b.md\n"),
        ("sed s/One/Twin/ a.md >b.md; sed s/F_1/F_9/ a.md >b; mv b a.md", "active/a.md\n"),
        ("sed 's/F_1/F_9/; s/One/Nine/' a.md >b; mv b a.md", ""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("active/a.md", "---\nid: F_1\ntitle: One\nstatus: new\n---\n");
        sandbox.yaml("f", &format!("steps: [command: \"cd active; {edit}\", moveTo: ready]"));
        sandbox.run(&["run", "f", "--card", "active/a.md"], moved.is_empty().into());
        assert_eq!(sandbox.shell("grep -l ready active/* || true", 0).stdout, moved, "{edit}");
    }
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
fn a_run_with_answers_given_beforehand_can_be_made_a_test() {
    let sandbox = Sandbox::new();
    sandbox.yaml(
        "f",
        "steps: [{ id: q, ask: Go? }, { id: to, ask: Where?, options: [a, b] }, command: echo hi]",
    );
    sandbox.run(&["run", "f", "--answer", "q=yes", "--answer", "to=b"], 0);
    sandbox.write("actions/f.test.yaml", sandbox.run(&["test", "--from", "last"], 0).stdout);
    sandbox.run(&["test"], 0);
}

#[test]
fn a_recorded_test_pins_what_goes_with_a_command_and_a_dry_run_shows_its_stdin() {
    let (sandbox, flow) =
        (Sandbox::new(), "{ command: cat, stdin: plan, env: { TO: test }, cwd: actions }");
    sandbox.yaml("f", flow);
    assert!(sandbox.run(&["run", "f", "--dry-run"], 0).stdout.contains("stdin: plan"));
    sandbox.run(&["run", "f"], 0);
    sandbox.write("actions/f.test.yaml", sandbox.run(&["test", "--from", "last"], 0).stdout);
    for (old, exit) in [("nothing", 0), ("plan", 1), ("test", 1), ("actions", 1)] {
        sandbox.yaml("f", &flow.replace(old, "other"));
        sandbox.run(&["test"], exit);
    }
}

#[test]
fn a_test_fails_if_a_guard_tests_a_value_that_it_has_not_given() {
    let sandbox = Sandbox::new();
    for name in ["base-branch", "env.STAGE"] {
        let step = format!("{{ id: deploy, command: go, if: \"{{{{ {name} == 'main' }}}}\" }}");
        sandbox.yaml("f", &format!("{{ createWorkTree: true, steps: [{step}] }}"));
        for (key, exit) in [("other", 1), (name, 0)] {
            let run = format!("{{ action: f, context: {{ kind: project, {key}: topic }} }}");
            sandbox.write(
                "actions/f.test.yaml",
                format!("tests: [{{ name: a, run: {run}, expect: {{ notRun: [f#deploy] }} }}]"),
            );
            let ran = sandbox.run(&["test"], exit);
            assert_eq!((ran.stdout + &ran.stderr).contains("has no value here"), exit == 1);
        }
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
