//! `test`, and tests that are made from runs.

use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, as_saved, column, until};

const PASSING: &str = "tests:
  - name: café opens
    run: { action: a }
    replies: { a: { ok: open } }
    expect:
      output: open
";

fn with_action() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.command("a", "touch ran");
    sandbox
}

#[test]
fn a_test_file_reads_the_same_however_it_is_saved_and_nothing_is_written() {
    let sandbox = with_action();
    sandbox.command("spare", "true");
    for saved in as_saved(PASSING) {
        sandbox.write("actions/deep/A.Test.YML", saved);
        let test = json!({ "file": "actions/deep/A.Test.YML", "name": "café opens", "status": "passed", "message": null });
        assert_eq!(sandbox.json(&["test"], 0), json!({ "tests": [test], "unreached": ["spare"] }));
    }
    assert_eq!(sandbox.shell("ls -A", 0).stdout, "actions\nmd2-actions.json\n");
}

#[test]
fn a_failure_shows_its_line_and_the_chain_and_junit_keeps_it_as_text() {
    let sandbox = with_action();
    let failing =
        PASSING.replace("ok: open", r#"ok: "<shut> \e[2J\0""#).replace("café", "a & \"b\"");
    sandbox.write("actions/a.test.yaml", failing);
    let printed = sandbox.run(&["test", "--junit", "out/report.xml"], 1).stdout;
    for part in [
        "--> actions/a.test.yaml:6:7",
        "6 |       output: open",
        "$ touch ran",
        "0 passed, 1 failed",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
    let xml = sandbox.read("out/report.xml");
    for part in
        [r#"<testcase name="a &amp; &quot;b&quot; opens""#, r#"failures="1""#, "&lt;shut&gt;"]
    {
        assert!(xml.contains(part), "{xml}");
    }
    assert!(!(printed + &xml).contains(['\x1b', '\0']));
}

#[test]
fn no_test_is_a_refusal_and_check_reads_tests() {
    let sandbox = with_action();
    assert_eq!(sandbox.refused(&["test"]), "not-found");
    sandbox.write("actions/a.test.yaml", PASSING);
    assert_eq!(sandbox.refused(&["test", "no such name"]), "not-found");
    sandbox.run(&["test", "CAFÉ"], 0);
    sandbox.write("actions/a.test.yaml", PASSING.replace("{ a:", "{ b:"));
    assert_eq!(column(&sandbox.json(&["check"], 1)["diagnostics"], "line"), json!([4]));
    assert!(sandbox.run(&["check"], 1).stdout.contains("4 |     replies: { b:"));
}

#[test]
fn the_schema_accepts_a_test_and_refuses_a_slip() {
    let checker =
        md2_actions::schema::Checker::new(&Sandbox::new().json(&["schema", "test"], 0)).unwrap();
    let file = |replies| json!({ "tests": [{ "name": "t", "run": { "action": "a" }, "replies": replies }] });
    assert_eq!(
        checker.check(&file(json!({ "a": [{ "ok": 1, "then": { "ok": 2 } }], "b": {} }))),
        []
    );
    assert_ne!(checker.check(&file(json!({ "a": [{ "then": { "okay": 2 } }] }))), []);
}

#[test]
fn the_demo_and_a_new_project_pass_their_tests() {
    let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo");
    md2_actions::Project::open(demo).unwrap().tests().run().assert_passed();
    let sandbox = Sandbox::new();
    sandbox.run(&["init"], 0);
    assert_eq!(sandbox.json(&["test"], 0)["unreached"], json!([]));
}

/// Saves the test of a run, and returns its text. It must pass, and name neither the root nor the run.
#[track_caller]
fn record(sandbox: &Sandbox, run: &Value) -> String {
    let run = run["runId"].as_str().unwrap();
    let text = sandbox.run(&["test", "--from", run], 0).stdout;
    assert!(!text.contains(run) && !text.contains(sandbox.root.to_str().unwrap()), "{text}");
    sandbox.write("actions/recorded.test.yaml", &text);
    sandbox.run(&["test", "recorded"], 0);
    text
}

#[test]
fn a_recorded_run_fails_once_what_is_sent_changes() {
    let sandbox = Sandbox::new();
    let flow = "steps:
  - { id: where, command: 'echo {{repository-folder}} {{run-id}}; echo odd >&2' }
  - { id: say, prompt: '{{steps.where.stdout}} {{steps.where.stderr}} {{card-body}}' }";
    sandbox.yaml("f", flow);
    let text =
        record(&sandbox, &sandbox.json(&["run", "f", "--card", &sandbox.card("F_1", "")], 0));
    assert!(text.contains("{{repository-folder}} {{run-id}} odd Text."), "{text}");
    for changed in
        [flow.replace("{{card-body}}", "{{card-title}}"), format!("{flow}\n  - command: more")]
    {
        sandbox.yaml("f", &changed);
        sandbox.run(&["test"], 1);
    }
}

#[test]
fn each_kind_of_ending_can_be_recorded() {
    let sandbox = Sandbox::new();
    let tool = json!({ "command": ["sh", "-c", "if grep -q bad; then echo no >&2; exit 1; fi; echo '[1]'"],
        "inputSchema": { "type": "object", "properties": { "path": { "type": "string" } } } });
    let mut settings: Value = sandbox.read("md2-actions.json").parse().unwrap();
    settings["tools"] = json!({ "custom": { "t": tool } });
    sandbox.write("md2-actions.json", settings.to_string());
    ["good.txt", "bad.txt"].iter().for_each(|file| sandbox.write(file, ""));
    for (action, exit, shows) in [
        ("command: 'printf \"a\\000b\\033\"; exit 7'", 1, "exitCode: 7"),
        ("command: echo begun; sleep 60\ntimeout: 500ms", 1, "hang: "),
        ("command: kill -9 $$", 1, "ended by signal"),
        ("command: seq 1 50000", 0, "50000"),
        ("command: echo reject\nfailWhen: { condition: reject }", 1, "ok: "),
        ("command: echo '\"\\\"quoted\\\"\"'\noutput: { type: string }", 0, "quoted"),
        ("command: echo 12\noutput: { type: number }", 0, "output: 12"),
        ("prompt: no number\noutput: { type: number }", 1, "then:"),
        ("prompt: '{{card-titel}}'", 0, "unknown-placeholder"),
        ("toolId: t", 1, "fail: "),
        ("steps: [{ ask: Sure? }]", 4, "status: waiting"),
        (
            "steps: [{ command: 'sleep 0.{{item}}; test -e {{item}} || ! touch {{item}}', \
                       each: [2, 0, 1], jobs: 3, retry: { attempts: 2 } }]",
            0,
            "status: completed",
        ),
    ] {
        sandbox.yaml("a", action);
        let run = sandbox.json(&["run", "a", "--file", "good.txt", "--file", "bad.txt"], exit);
        let text = record(&sandbox, &run);
        assert!(text.contains(shows), "{action}\n{text}");
    }
}

#[test]
fn an_answered_a_resumed_and_a_cancelled_run_can_be_recorded() {
    let sandbox = Sandbox::new();
    sandbox.yaml(
        "f",
        "steps: [{ id: q, ask: Sure? }, { id: once, command: 'test -e a || ! touch a' }]",
    );
    let run = sandbox.json(&["run", "f"], 4);
    let id = run["runId"].as_str().unwrap();
    sandbox.run(&["answer", id, "--yes", "--text", "go on"], 1);
    assert!(record(&sandbox, &run).contains("text: go on"));
    sandbox.run(&["resume", id], 0);
    assert!(!record(&sandbox, &run).contains("fail"));
    let run = sandbox.json(&["run", "f"], 4);
    let id = run["runId"].as_str().unwrap();
    sandbox.run(&["answer", id, "--no"], 1);
    sandbox.run(&["resume", id], 4);
    assert!(record(&sandbox, &run).contains("status: waiting"));

    sandbox.yaml("chain", "command: test -e b || ! touch b");
    let run = sandbox.json(&["run", "chain"], 1);
    sandbox.run(&["resume", run["runId"].as_str().unwrap()], 0);
    assert!(!record(&sandbox, &run).contains("fail"));

    let waits = "{ command: 'touch {{item}}; sleep 60', each: [x, y], jobs: 2 }";
    sandbox.yaml("f", &format!("steps: [{waits}]\nfinally: [{{ id: tidy, command: 'true' }}]"));
    let mut running = sandbox.start(&["run", "f"]);
    until(|| sandbox.root.join("x").exists() && sandbox.root.join("y").exists());
    let run = sandbox.json(&["history"], 0)["runs"][0].take();
    assert_eq!(sandbox.refused(&["test", "--from", run["runId"].as_str().unwrap()]), "conflict");
    running.signal("INT");
    assert_eq!(running.exit_code(), Some(130));
    assert!(record(&sandbox, &run).contains("f#tidy: "));
}

#[test]
fn a_run_is_recorded_with_todays_texts_unless_they_lead_to_another_end() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [{ command: echo old }]");
    let run = sandbox.json(&["run", "f"], 0);
    sandbox.yaml("f", "steps: [{ command: echo new }]");
    assert!(record(&sandbox, &run).contains("f#1: echo new"));
    for changed in
        ["{ command: a }, { command: b }", "{ command: a, failWhen: { condition: old } }"]
    {
        sandbox.yaml("f", &format!("steps: [{changed}]"));
        assert_eq!(
            sandbox.refused(&["test", "--from", run["runId"].as_str().unwrap()]),
            "conflict"
        );
    }
    assert_eq!(sandbox.refused(&["test", "--from", "no-such-run"]), "not-found");
}

#[test]
fn a_step_that_ran_is_in_the_test_or_there_is_no_test() {
    let sandbox = Sandbox::new();
    let flow = "createWorkTree: true
steps:
  - { id: a, command: pwd }
  - { id: b, command: echo, if: { value: '{{steps.a.stdout}}', equals: '{{worktree-folder}}' } }";
    sandbox.yaml("f", flow);
    let card = sandbox.card("F_1", "");
    sandbox.commit_all();
    let run = sandbox.json(&["run", "f", "--card", &card], 0);
    assert!(record(&sandbox, &run).contains("- f#b"));
    sandbox.yaml("f", &flow.replace("equals: '", "equals: 'not "));
    let refusal = sandbox.run(&["test", "--from", run["runId"].as_str().unwrap()], 2).stderr;
    assert!(refusal.contains("`f#b` ran, and does not"), "{refusal}");
}

#[test]
fn a_run_that_passed_its_flows_timeout_keeps_the_times_of_its_steps() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "timeout: 3s\nsteps: [{ command: sleep 0.01 }, { command: sleep 60 }]");
    assert!(record(&sandbox, &sandbox.json(&["run", "f"], 1)).contains("after: "));
}

#[test]
fn a_folder_whose_name_only_starts_like_the_root_stays_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "echo \"$PWD/inside\" \"${PWD}s\"");
    let run = sandbox.json(&["run", "a"], 0);
    let text = sandbox.run(&["test", "--from", run["runId"].as_str().unwrap()], 0).stdout;
    let printed = format!("{{{{repository-folder}}}}/inside {}s", sandbox.root.display());
    assert!(text.contains(&printed), "{text}");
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
