use md2_actions_core::Code;
use md2_actions_runner::Status;
use serde_json::json;

use super::*;

#[test]
fn only_the_failure_that_ended_the_run_is_tried_again_and_the_endings_follow() {
    let text = |command| {
        format!(
            "steps:
  - {{ id: passed, command: fail, continueOnError: true }}
  - parallel: [{{ id: a, command: x }}, {{ id: b, command: sleep=1 {command} }}]
onFailure: [{{ id: oops, command: x }}]
finally: [{{ id: tidy, command: x }}]"
        )
    };
    let kit = flow(&text("fail"));
    let first = trail(&kit.run("f"));
    assert_eq!(first, "passed:failed a b:failed oops tidy");
    assert!(resume_as(&kit, &text("fail")).unwrap_err().has(Code::CannotResume));
    let second = trail(&keep_as(&kit, &text("fail")).unwrap());
    assert_eq!(second, first + " b:failed oops tidy");
    assert_eq!(trail(&keep_as(&kit, &text("x")).unwrap()), second + " b tidy");
}

#[test]
fn an_edited_guard_or_list_is_decided_again_and_only_if_the_finished_steps_are_kept() {
    let text = |guard: &str, items: &str, command: &str| {
        format!(
            "steps:
              - {{ id: z, command: x }}
              - {{ id: a, {guard}: '{{{{steps.z.output}}}}', command: x }}
              - {{ id: b, each: {items}, command: '{command}{{{{item}}}}' }}"
        )
    };
    let kit = flow(&text("unless", "[one, fail]", ""));
    kit.run("f").assert_status(Status::Failed);
    let edited = text("if", "[other]", "new");
    assert!(resume_as(&kit, &edited).unwrap_err().has(Code::CannotResume));
    let run = keep_as(&kit, &edited).unwrap();
    assert_eq!(trail(run.assert_output(json!(["newother"]))), "z a:skipped b b:failed a b");
}

#[test]
fn a_new_step_never_passes_for_a_finished_one() {
    let kit = flow("steps: [{ command: a }, { command: fail }]");
    kit.run("f").assert_status(Status::Failed);
    assert!(
        resume_as(&kit, "steps: [{ command: other }, { command: b }]")
            .unwrap_err()
            .has(Code::CannotResume)
    );
    assert!(
        resume_as(&kit, "steps: [{ command: new }, { command: a }]")
            .unwrap_err()
            .has(Code::CannotResume)
    );
    let run = resume_as(&kit, "steps: [{ command: a }, { command: new }, { command: b }]").unwrap();
    let outputs: Vec<_> = run
        .assert_status(Status::Completed)
        .report()
        .steps
        .iter()
        .map(|step| &step.output)
        .collect();
    assert_eq!(outputs, ["a", "", "new", "b"]);
}

#[test]
fn a_chain_may_gain_a_flow_before_it_is_resumed() {
    let kit = flow("{ command: a, onAfter: [b] }\n# b\ncommand: fail");
    kit.run("f").assert_status(Status::OkButNotAfter);
    let edited = |command| {
        format!(
            "{{ command: a, onAfter: [b] }}\n# b\nsteps: [{{ id: x, command: x }}, {{ id: y, command: {command} }}]"
        )
    };
    resume_as(&kit, &edited("fail")).unwrap();
    assert_eq!(trail(&resume_as(&kit, &edited("y")).unwrap()), "f b:failed b#x b#y:failed b#y");
}

#[test]
fn endings_that_have_run_are_not_taken_for_the_steps_of_an_edited_flow() {
    let endings =
        "onFailure: [undo], finally: [{ command: tidy }] }\n# undo\nsteps: [{ command: x }]";
    for (edited, expected) in [
        (format!("{{ steps: [{{ command: mended }}], {endings}"), "1 3"),
        (
            format!(
                "{{ steps: [{{ command: fail, continueOnError: true }}, {{ command: b }}], {endings}"
            ),
            "2 4",
        ),
        ("steps: [{ command: fail }]".into(), "1:failed"),
    ] {
        let kit = flow(&format!("{{ steps: [{{ command: fail }}], {endings}"));
        let first = trail(&kit.run("f"));
        assert_eq!(trail(&keep_as(&kit, &edited).unwrap()), format!("{first} {expected}"));
    }
}
