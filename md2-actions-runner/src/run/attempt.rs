//! One attempt at one action.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::pending;
use md2_actions_core::{Body, Kind};
use serde_json::Value;

use super::outcome::{Outcome, judge};
use super::{Assignment, EventSender};
use crate::machine::Outputs;
use crate::prepare::Equipment;
use crate::watched::race;
use crate::{
    Call, Changes, Control, ErrorKind, Event, Output, Runner, Step, StepError, StepReport,
    StepStatus,
};

/// How long a stopped step may take to end its work before it is dropped.
pub(crate) const GRACE: Duration = Duration::from_secs(4);

/// What the work produced, and whether it failed all the same.
type Worked = (Output, Option<StepError>);

/// When the run is dropped, tells the tasks that hold its step, and closes their gate.
struct StopOnDrop<'a>(&'a Step);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Runs an attempt. Returns its report, and the places of the `on` rules that it matched.
pub(super) async fn run_attempt(
    runner: &Runner,
    assignment: Arc<Assignment>,
    outputs: &Outputs,
    control: &Control,
    events: EventSender,
) -> (StepReport, Vec<usize>) {
    let (clock, job, action) = (&runner.0.clock, assignment.job, assignment.action());
    let started_at = clock.now();
    let call = assignment.scene(outputs).call();
    let step = Step::open(runner, assignment.clone(), control, events.clone());
    let _stop = StopOnDrop(&step);
    let tracks_files = matches!(&action.body, Body::Agent(agent) if agent.track_file_changes);
    let untracked =
        |error| StepError::new(ErrorKind::Other, format!("changes cannot be tracked: {error}"));

    let (observation, (output, mut error)) =
        match runner.0.workspace.observe(&assignment.site.folder, tracks_files).await {
            Ok(observation) => {
                (observation, supervise(runner, &assignment, call, &step, control).await)
            }
            Err(error) => (None, (Output::Streamed, Some(untracked(error)))),
        };
    let record = step.close();
    if record.is_live && !record.was_finished {
        let message = "the agent ended its session before it was finished";
        error = error.or_else(|| Some(StepError::new(ErrorKind::Agent, message)));
    }
    let mut changes = Changes::default();
    if let Some(observation) = observation {
        match observation.await {
            Ok(observed) => changes = observed,
            Err(unobserved) => error = error.or(Some(untracked(unobserved))),
        }
    }
    if let Some(files) = changes.files.as_ref().filter(|files| !files.is_empty()) {
        events.send(Event::FilesChanged { files: files.clone() }).await;
    }
    for commit in &changes.commits {
        events.send(Event::CommitMade { commit: commit.clone() }).await;
    }

    let exit_code =
        error.as_ref().map_or((action.kind() == Kind::Command).then_some(0), |it| it.exit_code);
    let conversation = record.conversation.map(|mut conversation| {
        // An executor that takes no turns has answered by returning.
        if let (Some(turn), Output::Text(answer)) = (conversation.turns.last_mut(), &output) {
            turn.answer.get_or_insert_with(|| record.capture.cap(answer.clone()).0);
        }
        conversation
    });
    let Outcome { output, truncated, error, matched } =
        judge(&assignment, output, error, record.capture);
    let report = StepReport {
        action: action.id.clone(),
        phase: job.phase,
        attempt: job.attempt,
        status: match &error {
            None => StepStatus::Completed,
            Some(error) if error.kind == ErrorKind::Cancelled => StepStatus::Cancelled,
            Some(_) => StepStatus::Failed,
        },
        output,
        truncated,
        exit_code,
        error_kind: error.as_ref().map(|error| error.kind),
        error: error.map(|error| error.message),
        changed_files: changes.files,
        commits: changes.commits,
        choice: assignment.prepared.plan.shares[job.unit].choice.clone(),
        conversation,
        usage: record.usage,
        started_at: started_at.into(),
        duration_ms: clock.now().duration_since(started_at).unwrap_or_default().as_millis() as u64,
    };
    (report, matched)
}

/// Does the work, and stops it on a cancel or a timeout: first by asking, then by dropping it.
async fn supervise(
    runner: &Runner,
    assignment: &Assignment,
    call: Option<Call>,
    step: &Step,
    control: &Control,
) -> Worked {
    let clock = &runner.0.clock;
    let panicked = |_| {
        (Output::Streamed, Some(StepError::new(ErrorKind::Other, "the executor or tool panicked")))
    };
    let work = AssertUnwindSafe(work(runner, assignment, call, step)).catch_unwind();
    let mut work = pin!(work.map(|result| result.unwrap_or_else(panicked)));
    let timeout = async {
        let Some(limit) = assignment.action().timeout else { return pending().await };
        clock.sleep(limit).await;
        StepError::new(
            ErrorKind::Timeout,
            format!("timed out after {}", humantime::format_duration(limit)),
        )
    };
    let stop = race(control.cancelled().map(|()| StepError::cancelled()), timeout);
    let reason = match race(work.as_mut().map(Ok), stop.map(Err)).await {
        Ok(worked) => return worked,
        Err(reason) => reason,
    };
    step.stop();
    let (output, _) = race(work, clock.sleep(GRACE).map(|()| (Output::Streamed, None))).await;
    (output, Some(if control.is_cancelled() { StepError::cancelled() } else { reason }))
}

async fn work(runner: &Runner, assignment: &Assignment, call: Option<Call>, step: &Step) -> Worked {
    let Some(call) = call else { return call_tools(assignment, step).await };
    if call.command().is_some_and(|line| line.values().any(|value| value.contains('\0'))) {
        let error = StepError::new(
            ErrorKind::Start,
            "a value holds a NUL character, which no command can receive",
        );
        return (Output::Streamed, Some(error));
    }
    if let Some(prompt) = call.prompt() {
        step.begin_conversation(prompt).await;
    }
    let result = match &runner.0.executor {
        Some(executor) => executor.execute(call, step.clone()).await,
        None => Err(StepError::new(ErrorKind::Start, "this host has no executor")),
    };
    result.map_or_else(|error| (Output::Streamed, Some(error)), |output| (output, None))
}

/// Makes each call of a tool action, and goes on past a failure.
async fn call_tools(assignment: &Assignment, step: &Step) -> Worked {
    let Equipment { tools, calls } = assignment.equipment();
    let (mut results, mut failures) = (Vec::new(), Vec::new());
    for (tool, input) in
        tools.iter().cycle().zip(&calls.inputs).take_while(|_| !step.is_cancelled())
    {
        let result = step.call_tool(&tool.info.name, input.clone()).await;
        let result = result.unwrap_or_else(
            |error| serde_json::json!({ "error": error.to_string(), "success": false }),
        );
        if result["success"] == false {
            let why = ["error", "message"].into_iter().find_map(|key| result[key].as_str());
            failures.push(why.unwrap_or("the tool reported no success").to_owned());
        }
        results.push(result);
    }
    let error = failures.first().map(|first| match results.len() {
        1 => first.clone(),
        calls => format!("{} of {calls} calls failed, the first with: {first}", failures.len()),
    });
    let output =
        if calls.lists_results { results.into() } else { results.pop().unwrap_or(Value::Null) };
    (Output::Value(output), error.map(|message| StepError::new(ErrorKind::Tool, message)))
}
