//! One attempt at a command, a prompt or a tool call.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::pending;
use md2_actions_core::{Body, Code, Diagnostic, Kind};
use md2_actions_plan::{Halt, rounding_in, verdict};

use super::outcome::{FinishedOutput, WorkResult, finish_output};
use super::step::LiveStep;
use super::work::work;
use super::{EventSender, JobContext};
use crate::journal::StepEntry;
use crate::watched::race;
use crate::{Changes, ErrorKind, Event, GRACE, Output, Progress, StepError};

/// Why an attempt was stopped.
enum Stop {
    /// The machine has stopped it, for a cancel or an enclosing timeout.
    Halt(Halt),
    /// The action's own timeout.
    Timeout(Duration),
    /// Its `idleTimeout`.
    Idle(Duration),
    /// A budget was exceeded, or the host has denied a tool call.
    Final(StepError),
}

/// Stops the step when the run is dropped, so that tasks with a clone of it can call no more tools.
struct StopOnDrop<'a>(&'a LiveStep);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

pub(super) async fn run_attempt(job_context: Arc<JobContext>, events: EventSender) -> StepEntry {
    let (run, action) = (&job_context.run, job_context.action());
    let step = LiveStep::open(job_context.clone(), events);
    let _stop = StopOnDrop(&step);
    let tracks_files = matches!(&action.body, Body::Agent(agent) if agent.track_file_changes);
    let untracked =
        |error| StepError::new(ErrorKind::Other, format!("changes cannot be tracked: {error}"));

    let (observation, (mut work_result, stop)) =
        match run.services.workspace.observe(&job_context.location.folder, tracks_files).await {
            Ok(observation) => (observation, supervise(&job_context, &step).await),
            Err(error) => (None, (WorkResult::failure(untracked(error)), None)),
        };
    step.release_held_text().await;
    let record = step.close();
    // Work may exceed a budget with its last usage report, and end before it can be stopped.
    let stop = stop.or(step.denial().or(record.exceeded).map(Stop::Final));
    let (is_final, mut was_halted) =
        (matches!(stop, Some(Stop::Final(_))), matches!(stop, Some(Stop::Halt(Halt::Timeout(_)))));
    work_result.error = stop.map(StepError::from).or(work_result.error);
    if record.is_live && !record.was_finished {
        let message = "the agent ended its session before it was finished";
        work_result.error.get_or_insert_with(|| StepError::new(ErrorKind::Agent, message));
    }
    let mut changes = Changes::default();
    changes.files = record.changed_files.filter(|_| tracks_files);
    if let Some(observation) = observation {
        match observation.await {
            Ok(observed) => changes = observed,
            Err(unobserved) => drop(work_result.error.get_or_insert(untracked(unobserved))),
        }
    }
    announce(&mut changes, &job_context, &step).await;
    if let Some(doubt) = &changes.doubt {
        run.warn(Diagnostic::warning(Code::Io, doubt).at("trackFileChanges"));
    }

    let exit_code = work_result
        .error
        .as_ref()
        .map_or((action.kind() == Kind::Command).then_some(0), |error| error.exit_code);
    let session = job_context.values.session.as_ref();
    let conversation = record.conversation.map(|mut conversation| {
        // Otherwise the journal would grow by the square of a session's length.
        conversation.turns.drain(
            ..session.map_or(0, |(earlier, _)| earlier.turns.len().min(conversation.turns.len())),
        );
        // An executor that never calls `end_turn` gives its answer as its return value.
        if let (Some(turn), Output::Text(answer)) =
            (conversation.turns.last_mut(), &work_result.output)
        {
            turn.answer.get_or_insert_with(|| record.capture.cap(step.hidden(answer)).0);
        }
        conversation
    });
    let FinishedOutput { output, truncated, stdout, stderr, losses, error } =
        finish_output(&job_context, work_result, record.capture);
    if let Some(why) = rounding_in(&output) {
        run.warn(Diagnostic::warning(
            Code::InvalidValue,
            format!("the output of `{}` {why}", action.id),
        ));
    }
    let (matched, error) = match error {
        Some(error) => (Vec::new(), Some(error)),
        None => match race(verdict(action, &output).map(Ok), overdue(&job_context, &step).map(Err))
            .await
        {
            Ok(Ok(matched))
                if truncated && (action.fail_when.is_some() || matched.len() < action.on.len()) =>
            {
                let message = "the output was cut at the limit `outputBytes`, and `failWhen` or an `on` rule may match what is missing";
                (Vec::new(), Some(StepError::new(ErrorKind::Limit, message)))
            }
            Ok(Ok(matched)) => (matched, None),
            Ok(Err(error)) => (Vec::new(), Some(error)),
            Err(stop) => {
                was_halted = matches!(stop, Stop::Halt(Halt::Timeout(_)));
                (Vec::new(), Some(stop.into()))
            }
        },
    };
    let mut report = job_context.report(error);
    report.output = output;
    report.truncated = truncated;
    report.stdout = stdout;
    report.stderr = stderr;
    report.matched = matched;
    report.exit_code = exit_code;
    report.is_final |= is_final;
    report.was_halted = was_halted;
    report.changed_files = changes.files;
    report.commits = changes.commits;
    report.choice = job_context.eval().choice().unwrap_or_default();
    report.conversation = conversation;
    report.usage = record.usage;
    StepEntry {
        losses,
        cleans_up: job_context.job.ending_of,
        continues: session.and_then(|(_, id)| id.clone()),
        has_masked_input: record.has_masked_input,
        ..report.into()
    }
}

async fn announce(changes: &mut Changes, job_context: &JobContext, step: &LiveStep) {
    if let Some(files) = changes.files.as_ref().filter(|files| !files.is_empty()) {
        let files = files.iter().map(|file| step.hidden(file)).collect();
        step.pass_on(Progress::FilesChanged(files)).await;
    }
    for commit in &mut changes.commits {
        job_context.run.secrets().hide(&mut commit.subject);
        step.emit(Event::commit_made(step.id(), commit.clone())).await;
    }
}

/// Waits until the machine or the action's own timeout stops an attempt.
async fn overdue(job_context: &JobContext, step: &LiveStep) -> Stop {
    let timeout = async {
        let Some(limit) = job_context.action().timeout else { return pending().await };
        step.stopwatch().expired(limit, &*job_context.run.services.clock).await;
        Stop::Timeout(limit)
    };
    race(job_context.halt.wait(|halt| halt.map(Stop::Halt)), timeout).await
}

/// Does the work, and stops it if need be: first by asking, then by dropping it.
async fn supervise(job_context: &JobContext, step: &LiveStep) -> (WorkResult, Option<Stop>) {
    let (run, action, budgets) = (&job_context.run, job_context.action(), &job_context.job.budgets);
    let halted = || job_context.halt.read(|halt| halt.map(Stop::Halt));
    if let Some(stop) = halted() {
        return (WorkResult::default(), Some(stop));
    }
    let panicked =
        |_| WorkResult::failure(StepError::new(ErrorKind::Other, "the executor or tool panicked"));
    let work = AssertUnwindSafe(work(job_context, step)).catch_unwind();
    let mut work = pin!(work.map(|result| result.unwrap_or_else(panicked)));
    step.stopwatch().restart(run.services.clock.now());
    let exceeded = async {
        if budgets.is_empty() || action.kind() != Kind::Agent {
            return pending().await;
        }
        Stop::Final(run.usage_tracker.until_exceeded(budgets).await)
    };
    let late = race(overdue(job_context, step), step.fell_silent().map(Stop::Idle));
    let stop = race(race(step.denied().map(Stop::Final), exceeded), late);
    let stop = match race(work.as_mut().map(Ok), stop.map(Err)).await {
        Ok(work_result) => return (work_result, None),
        Err(stop) => stop,
    };
    step.stop();
    let work_result =
        race(work, run.services.clock.sleep(GRACE).map(|()| WorkResult::default())).await;
    (work_result, halted().or(Some(stop)))
}

impl From<Stop> for StepError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Halt(halt) => halt.into(),
            Stop::Timeout(limit) => Halt::Timeout(limit).into(),
            Stop::Idle(limit) => Self::new(
                ErrorKind::Timeout,
                format!(
                    "timed out after {} with no output or progress",
                    humantime::format_duration(limit)
                ),
            ),
            Stop::Final(error) => error,
        }
    }
}
