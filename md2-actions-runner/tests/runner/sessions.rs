//! Live sessions, `autoFinish` and approvals.

use md2_actions_core::Context;
use md2_actions_runner::testing::{Kit, Reply, Transcript};
use md2_actions_runner::{
    Call, Control, Event, Executor, Output, Request, Status, Step, StepError, Support, ToolOutcome,
    Unsupported, async_trait,
};
use serde_json::{Value, json};

use crate::support::*;

/// The live action `chat`, which gives these answers and is followed by `after`.
fn live<const N: usize>(mut more: Value, answers: [&str; N]) -> Kit {
    (more["streaming"], more["onAfter"]) = (true.into(), json!(["after"]));
    let kit = kit([agent("chat", more), leaf("after")]);
    kit.always("chat", answers.map(Reply::ok).into_iter().reduce(Reply::then).unwrap());
    kit
}

/// A person who acts each time the session waits, and is told how often it has waited before.
fn when_waiting(mut act: impl FnMut(usize, &Control)) -> impl FnMut(&Event, &Control) {
    let mut waits = 0..;
    move |event, control| {
        if *event == Event::WaitingForInput {
            act(waits.next().unwrap(), control);
        }
    }
}

fn turns(run: &Transcript) -> Value {
    json!(run.report().steps[0].conversation)["turns"].take()
}

#[test]
fn a_session_takes_turns_until_it_is_finished_and_then_the_chain_goes_on() {
    let person =
        when_waiting(|n, control| if n == 0 { control.send("more") } else { control.finish() });
    let run = live(json!({}), ["one", "two"]).run_with("chat", person);
    run.assert_steps(["chat", "after"]).assert_output("two");
    let wanted = json!([{ "user": "chat", "answer": "one" }, { "user": "more", "answer": "two" }]);
    assert_eq!(turns(&run), wanted);
}

#[test]
fn a_waiting_session_can_be_cancelled_or_time_out() {
    let kit = live(json!({ "timeout": "1m" }), ["one"]);
    let run = kit.run_with("chat", when_waiting(|_, control| control.cancel()));
    run.assert_status(Status::Cancelled).assert_steps(["chat"]);
    kit.run_with("chat", unattended).assert_status(Status::Failed).assert_steps(["chat"]);
}

#[test]
fn with_nobody_to_type_a_session_finishes_after_its_first_turn() {
    let run = live(json!({}), ["one"]).run("chat");
    assert!(!run.assert_steps(["chat", "after"]).events().contains(&Event::WaitingForInput));
}

#[test]
fn what_was_sent_after_a_finish_does_not_reach_the_next_session() {
    let session = |id, after: &[&str]| agent(id, json!({ "streaming": true, "onAfter": after }));
    let person = when_waiting(|_, control| {
        control.finish();
        control.send("too late");
    });
    let run = kit([session("a", &["b"]), session("b", &[])]).run_with("a", person);
    run.assert_status(Status::Completed).assert_steps(["a", "b"]);
}

#[test]
fn typed_output_is_repaired_only_once_the_session_is_finished() {
    let kit = live(json!({ "output": { "type": "number" } }), ["hm", "four", "4"]);
    let person =
        when_waiting(|n, control| if n == 0 { control.send("so?") } else { control.finish() });
    assert_eq!(turns(kit.run_with("chat", person).assert_output(4))[1]["user"], "so?");
}

#[test]
fn an_agent_that_leaves_before_the_finish_fails_the_step() {
    struct Leaves;

    #[async_trait]
    impl Executor for Leaves {
        async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
            Ok(call.needs().into_iter().collect())
        }

        async fn execute(&self, _: Call, _: Step) -> Result<Output, StepError> {
            Ok("bye".into())
        }
    }

    let kit = live(json!({}), [""]).with_runner(|runner| runner.executor(Leaves));
    kit.run_with("chat", unattended).assert_status(Status::Failed).assert_output("bye");
}

fn until_ready() -> Kit {
    live(json!({ "autoFinish": { "state": "ready" } }), ["one", "two"])
}

#[test]
fn a_session_finishes_when_the_host_reports_its_card_in_the_state() {
    let kit = until_ready();
    kit.runner().changed(&card("ready"));
    let person = when_waiting(|n, control| match n {
        0 => {
            kit.runner().changed(&card("design"));
            kit.runner().changed(&Context::card("other.md").with("state", "ready"));
            control.send("go on");
        }
        _ => kit.runner().changed(&card("ready")),
    });
    let run = kit.run_with(Request::new("chat").context(card("new")), person);
    run.assert_output("two").assert_steps(["chat", "after"]);
}

#[test]
fn a_session_finishes_when_a_turn_has_moved_its_card() {
    let files = Files::new();
    let kit = until_ready().with_runner(|runner| runner.workspace(files.clone()));
    let person = when_waiting(|_, control| {
        files.write("active/F_1.md", "ready");
        control.send("move it");
    });
    kit.run_with(Request::new("chat").context(card("new")), person).assert_output("two");
}

#[test]
fn a_session_finishes_when_its_diagram_is_whole() {
    let more = json!({
        "autoFinish": { "when": "diagram-created" },
        "output": { "kind": "diagram" },
        "appliesTo": { "kind": "diagram" },
    });
    let (files, context) = (Files::new(), Context::new("diagram").with("diagram-file", "d.json"));
    files.write("d.json", "{ \"half\":");
    let kit = live(more, ["one"]).with_runner(|runner| runner.workspace(files.clone()));
    let person = when_waiting(|_, _| {
        files.write("d.json", "{}");
        kit.runner().changed(&context);
    });
    let run = kit.run_with(Request::new("chat").context(context.clone()), person);
    assert!(run.assert_status(Status::Completed).events().contains(&Event::WaitingForInput));
}

fn asks() -> Kit {
    let kit = kit([agent("a", json!({}))]);
    kit.always("a", Reply::ok("").asking("Write", json!({})).asking("Bash", json!({})));
    kit
}

fn outcomes(run: &Transcript) -> [ToolOutcome; 2] {
    ["Write", "Bash"].map(|tool| run.tool_calls(tool)[0].1)
}

#[test]
fn the_host_answers_each_approval_once() {
    let run = asks().run_with("a", |event, control| {
        if let Event::ApprovalAsked { id, tool, .. } = event {
            assert!(!control.answer(id + 1, true));
            assert!(control.answer(*id, tool == "Write"));
            assert!(!control.answer(*id, true));
        }
    });
    assert_eq!(outcomes(&run), [ToolOutcome::Completed, ToolOutcome::Denied]);
}

#[test]
fn approvals_are_denied_with_nobody_to_ask_and_on_a_cancel() {
    assert_eq!(outcomes(&asks().run("a")), [ToolOutcome::Denied; 2]);
    let cancelled = asks().run_with("a", cancelling("a"));
    assert_eq!(outcomes(cancelled.assert_status(Status::Cancelled)), [ToolOutcome::Denied; 2]);
}
