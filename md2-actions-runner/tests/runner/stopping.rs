//! Timeouts, cancelling, dropping and panics.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::{join, pending};
use md2_actions_core::Context;
use md2_actions_runner::testing::Reply;
use md2_actions_runner::{Clock, ErrorKind, Output, Progress, Request, Status, StepStatus};
use serde_json::json;

use crate::support::*;

#[test]
fn a_timeout_fails_one_attempt() {
    let kit = kit([command("a", json!({ "timeout": "30s", "retry": { "attempts": 2 } }))]);
    let run = kit.script("a", [Reply::hang(), Reply::ok("").after(29 * SECOND)]).run("a");
    run.assert_status(Status::Completed);
    let [first, second] = &run.report().steps[..] else { panic!("{run}") };
    assert_eq!((first.status, first.error_kind), (StepStatus::Failed, Some(ErrorKind::Timeout)));
    assert_eq!(first.error.as_deref(), Some("timed out after 30s"));
    assert_eq!((first.duration_ms, second.duration_ms), (30_000, 29_000));
}

#[test]
fn a_timeout_stops_a_tool_and_skips_the_other_files() {
    let kit = kit([tool("t", json!({ "timeout": "5s" }))]);
    let files = Context::files(["a", "b"]);
    let run = kit.script("t", [Reply::hang()]).run(Request::new("t").context(files));
    assert_eq!(run.report().steps[0].error_kind, Some(ErrorKind::Timeout));
    assert_eq!((run.tool_calls("t").len(), kit.clock().elapsed()), (1, 5 * SECOND));
}

#[test]
fn a_cancel_stops_the_step_and_everything_after_it() {
    let kit =
        kit([command("a", json!({ "retry": { "attempts": 3 }, "onAfter": ["b"] })), leaf("b")]);
    let run = kit.always("a", Reply::hang()).run_with("a", cancelling("a"));
    run.assert_status(Status::Cancelled).assert_steps(["a"]);
    assert_eq!((run.report().steps[0].status, &run.report().error), (StepStatus::Cancelled, &None));
}

#[test]
fn a_run_that_is_cancelled_before_it_moves_runs_nothing() {
    let kit = kit([leaf("a")]);
    let run = kit.start("a");
    run.control().cancel();
    kit.drive(run, unattended).assert_status(Status::Cancelled).assert_steps([]);
}

#[test]
fn stopped_work_may_clean_up_and_its_last_words_are_kept() {
    let kit = kit([leaf("a")]);
    let clock = kit.clock().clone();
    let kit = executing(kit, move |step| {
        let clock = clock.clone();
        async move {
            step.cancelled().await;
            clock.sleep(3 * SECOND).await;
            step.report(Progress::Stderr("cleaned up".into())).await;
            Ok(Output::Streamed)
        }
    });
    kit.run_with("a", cancelling("a")).assert_status(Status::Cancelled).assert_output("cleaned up");
}

#[test]
fn work_that_ignores_a_cancel_is_dropped_after_the_grace_period() {
    let kit = executing(kit([leaf("a")]), |_| pending());
    kit.run_with("a", cancelling("a")).assert_status(Status::Cancelled);
    assert_eq!(kit.clock().elapsed(), 4 * SECOND);
}

#[test]
fn a_cancel_while_a_timed_out_step_ends_cancels_the_run() {
    let kit = executing(kit([command("a", json!({ "timeout": "1s" }))]), |_| pending());
    let run = kit.start("a");
    let control = run.control();
    let cancel = kit.clock().sleep(2 * SECOND).map(|()| control.cancel());
    assert_eq!(kit.block_on(join(run, cancel)).0.status, Status::Cancelled);
}

#[test]
fn a_flood_of_output_does_not_hold_up_a_cancel() {
    let kit = executing(kit([leaf("a")]), |step| async move {
        while !step.is_cancelled() {
            step.report(Progress::Stdout("y\n".into())).await;
        }
        Ok(Output::Streamed)
    });
    kit.run_with("a", cancelling("a")).assert_status(Status::Cancelled);
    // Nor does it starve a future that shares its task.
    let run = kit.start("a");
    let control = run.control();
    assert_eq!(kit.block_on(join(run, async { control.cancel() })).0.status, Status::Cancelled);
}

#[test]
fn dropping_a_run_tells_the_tasks_that_hold_its_step() {
    let kept = Arc::new(Mutex::new(None));
    let slot = kept.clone();
    let kit = kit([leaf("a")]);
    let kit = executing(kit, move |step| {
        *slot.lock().unwrap() = Some(step);
        pending()
    });
    assert!(kit.start("a").now_or_never().is_none());
    assert!(kept.lock().unwrap().take().unwrap().is_cancelled());
    assert_eq!(kit.journal().runs()[0].status, Status::Interrupted);
}

#[test]
fn a_panic_fails_the_step_and_not_the_host() {
    let run = executing(kit([leaf("a")]), |_| async { panic!("on purpose") }).run("a");
    assert_mentions(run.assert_status(Status::Failed), "the executor or tool panicked");
}
