//! `repeat`, `need`, `failFast`, `stop`, choices and `idleTimeout`.

use md2_actions_runner::{Answer, ErrorKind, Request, Resume, Status};
use serde_json::json;

use super::{flow, keep_as, resume_as, resume_with, trail};

#[test]
fn a_round_sees_only_the_one_before_and_later_steps_see_the_last() {
    let run = flow(
        "steps:
  - repeat: { until: '{{ round == 3 }}', max: 5 }
    steps:
      - { id: once, value: first, if: '{{ round == 1 }}' }
      - { id: all, value: '{{last.all.output}}[{{last.once.output}}/{{steps.once.output}}]' }
returns: '{{steps.all.output}}'",
    )
    .run("f");
    run.assert_output("[/first][first/][/]");
    assert_eq!(run.report().steps.last().unwrap().round, Some(3));
}

#[test]
fn a_resume_may_raise_the_cap_and_repeats_no_round() {
    let text = |max| {
        format!(
            "steps: [{{ id: n, command: '{{{{round}}}}', repeat: {{ until: '{{{{ round == 3 }}}}', max: {max} }} }}]"
        )
    };
    let kit = flow(&text(2));
    assert!(kit.run("f").report().error.as_ref().unwrap().contains("after round 2"));
    let resumed = resume_as(&kit, &text(5)).unwrap();
    assert_eq!(
        (trail(resumed.assert_output("3")), resumed.report().status),
        ("n n n".into(), Status::Completed)
    );
}

#[test]
fn no_edit_undoes_a_round_that_has_ended() {
    let text = |until, max, last| {
        let repeat = format!("{{ until: '{{{{ round {until} }}}}', max: {max} }}");
        format!(
            "steps: [{{ id: n, command: '{{{{round}}}}', repeat: {repeat} }}, {{ id: z, command: '{last}' }}]"
        )
    };
    for (until, max, output) in
        [(">= 1", 5, "3"), ("== 3", 2, "3"), (">= 2", 2, "3"), ("== 4", 5, "4")]
    {
        let kit = flow(&text("== 3", 5, "fail"));
        kit.run("f").assert_status(Status::Failed);
        resume_as(&kit, &text(until, max, "{{steps.n.output}}")).unwrap().assert_output(output);
    }
    let kit = flow(&text("== 3", 5, "fail"));
    kit.run("f").assert_status(Status::Failed);
    let again = resume_with(&kit, &text("== 3", 2, "ok"), Resume::new().from_step("n")).unwrap();
    assert!(again.report().error.as_ref().unwrap().contains("after round 2"));
}

#[test]
fn a_new_until_needs_a_choice_once_a_later_step_has_finished() {
    let text = |rounds, last| {
        let repeat = format!("{{ until: '{{{{ round == {rounds} }}}}', max: 5 }}");
        format!(
            "steps: [{{ id: n, command: a, repeat: {repeat} }}, {{ id: y, command: b }}, {{ id: z, command: {last} }}]"
        )
    };
    let kit = flow(&text(1, "fail"));
    kit.run("f").assert_status(Status::Failed);
    let refusal = resume_as(&kit, &text(2, "ok")).unwrap_err().to_string();
    assert!(refusal.contains("`f#n` now stands before the finished step `f#y`"), "{refusal}");
    assert_eq!(trail(&keep_as(&kit, &text(2, "ok")).unwrap()), "n y z:failed n z");
}

#[test]
fn what_need_does_without_has_no_output_and_leaves_its_error() {
    let run = flow(
        "steps:
  - { id: all, parallel: [{ id: a, command: ok }, { id: b, command: boom fail }], need: 1 }
  - { id: none, each: [], command: fail, need: 0 }
  - value: '[{{steps.b.output}}] {{steps.b.stdout}} {{ steps.all.output | select | length }} {{steps.all.error}}'",
    );
    run.run("f").assert_output("[] boom 1 exited with code 7");

    let run = flow("steps: [{ id: e, each: [ok, fail, skip], command: '{{item}}', unless: \"{{ item == 'skip' }}\", need: 2 }]").run("f");
    let why = "`f#e` failed: exited with code 7 (1 succeeded, 1 did not run, and `f#e` needs 2)";
    assert_eq!(run.report().error.as_deref(), Some(why));
}

#[test]
fn the_first_failure_cancels_the_rest_but_not_their_clean_up_or_the_run() {
    let run = flow(
        "steps:
  - { id: all, parallel: [slow, { id: bad, command: sleep=1 fail }], failFast: true, continueOnError: true }
  - value: '{{steps.all.status}}'
# slow
{ steps: [{ id: work, command: hang }], finally: [{ id: tidy, command: ok }] }",
    )
    .run("f");
    run.assert_status(Status::Completed).assert_output("failed");
    assert_eq!(trail(&run), "bad:failed slow#work:cancelled slow#tidy 4");

    let run = flow("steps: [{ id: e, each: [ok, fail, ok], command: '{{item}}', failFast: true }]")
        .run("f");
    assert_eq!(trail(run.assert_status(Status::Failed)), "e e:failed");
}

#[test]
fn a_failure_that_need_has_allowed_is_not_tried_again() {
    let text = |last| {
        format!(
            "steps: [{{ id: e, each: [fail, b], command: '{{{{item}}}}', need: 1 }}, {{ id: z, command: {last} }}]\nreturns: '{{{{steps.e.output}}}}'"
        )
    };
    let kit = flow(&text("fail"));
    kit.run("f").assert_status(Status::Failed);
    let resumed = resume_as(&kit, &text("ok")).unwrap();
    assert_eq!(trail(resumed.assert_output(json!([null, "b"]))), "e:failed e z:failed z");
}

#[test]
fn a_stop_ends_only_its_own_flow_and_goes_before_returns() {
    let run = flow(
        "steps: [inner, value: 'got {{steps.inner.output}}']
# inner
steps:
  - { steps: [{ stop: early, if: '{{ round == 2 }}' }], repeat: { until: '{{ round == 9 }}', max: 9 } }
  - { id: never, value: 1 }
returns: '{{ steps.never.output + 1 }}'",
    )
    .run("f");
    run.assert_status(Status::Completed).assert_output("got early");
}

#[test]
fn a_yes_to_options_must_name_one() {
    let kit = flow(
        "steps: [{ id: to, ask: Where?, options: [Test, Live] }]\nreturns: '{{steps.to.output.choice}}'",
    );
    kit.run(Request::new("f").answer("to", "live")).assert_output("Live");
    kit.run(Request::new("f").answer("to", "no")).assert_status(Status::Failed);
    for (step, answer) in [("to", "yes"), ("to", "moon"), ("too", "live")] {
        let refusal = kit.refusal(Request::new("f").answer(step, answer));
        assert_eq!(refusal.diagnostics[0].field, Some(format!("answers.{step}")));
    }
    kit.answer("f#to", [Answer::choose("Test")]).run("f").assert_output("Test");
}

#[test]
fn only_silence_counts_toward_an_idle_timeout() {
    let run = flow("idleTimeout: 3s\nsteps: [command: sleep=2 a sleep=2 b sleep=2, command: a sleep=2 sleep=2]").run("f");
    assert_eq!(
        Vec::from_iter(run.report().steps.iter().map(|step| step.error_kind)),
        [None, Some(ErrorKind::Timeout)]
    );
}
