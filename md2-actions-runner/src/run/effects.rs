//! How the driver carries out each of the machine's effects.

use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::{Code, Diagnostic, Kind};
use md2_actions_plan::{DecisionFailure, Effect, Halt, Job, MachineInput, Outcome, StepValues};

use tracing::Instrument;

use super::attempt::run_attempt;
use super::instant::take_step;
use super::{Driver, EventSender, JobContext};
use crate::budget::missing_figure;
use crate::journal::{Decision, StepEntry};
use crate::watched::race;
use crate::{ErrorKind, Event, StepError, StepReport, StepStatus};

/// A step that took longer is worth the wait for the disk.
const SYNC_AFTER_MS: u64 = 1000;

/// What has come of a job that took a while.
pub(super) enum Done {
    Attempt(Box<StepEntry>),
    Decision(Result<Decision, DecisionFailure>),
    /// A decision was stopped.
    Halted(Halt),
    /// The placeholders of a question have been computed.
    Computed(Result<(), StepError>),
}

/// Why a job may not be done as it is written.
pub(super) struct Faults {
    /// Its worktree is gone, or off its branch.
    worktree: Option<String>,
    /// It reads an output that is not exact.
    pub(super) value: Option<String>,
}

impl Driver {
    /// Returns the run's outcome, if this was its end.
    pub(super) async fn carry_out(
        &mut self,
        effect: Effect,
        events: &EventSender,
    ) -> Option<Outcome> {
        match effect {
            Effect::Start(job) => self.start(job, events).await,
            Effect::Decide(job) => self.decide(job, events).await,
            Effect::Ask(job) => self.ask(job, events).await,
            // A running attempt has seen its halt flag, and ends by itself. Only a question is
            // ended here.
            Effect::Stop(id, halt) => {
                if let Some(job_context) = self.questions.close(&id.to_string()) {
                    // The `finally` that follows must not record the person's switch as the run's.
                    self.branch_change();
                    self.end_at_once(&job_context, job_context.halted(halt), events).await;
                }
            }
            Effect::SetTimer(id, limit) => self.timers.set(id, limit, self.run.services.clone()),
            Effect::ClearTimer(id) => self.timers.clear(id),
            Effect::Finish(outcome) => return Some(outcome),
        }
        None
    }

    /// Makes a job's context, with its card read again and the outputs that it reads loaded.
    pub(super) async fn assign(&mut self, job: Job) -> (JobContext, Faults) {
        let worktree = self.refresh_location().await;
        let run = self.run.clone();
        let (values, value) =
            match run.with_loader(|loader| loader.values_for(&run.prepared.plan.program, &job)) {
                Ok(values) => (values, None),
                Err(why) => (StepValues::default(), Some(why)),
            };
        let job_context = JobContext {
            location: self.location.clone(),
            halt: self.halts.entry(job.id).or_default().clone(),
            started_at: run.services.clock.now(),
            stopwatches: self.timers.stopwatches(&job.timers),
            run,
            job,
            values,
        };

        self.run.spans.begin(&job_context);
        if job_context.program().is_attempt(job_context.job.node) {
            self.record(job_context.start_entry()).await;
        }
        (job_context, Faults { worktree, value })
    }

    async fn start(&mut self, job: Job, events: &EventSender) {
        let (job_context, faults) = self.assign(job).await;
        // Nothing may start that the journal does not know of.
        self.apply_cancels().await;
        let is_instant = !job_context.program().is_work(job_context.job.node);
        // A worktree that is gone needs no removal, but one that is off its branch must not pass for that.
        let is_removal = job_context.subject().kind == Kind::RemoveWorktree;
        let needs_worktree = !is_instant
            || (is_removal && self.run.services.workspace.exists(&self.location.folder));
        let fault = faults.worktree.filter(|_| needs_worktree).or(faults.value);
        if let Some(report) = blocker(&job_context, fault) {
            return self.end_at_once(&job_context, report, events).await;
        }
        let (own_events, job_context) = (events.clone(), Arc::new(job_context));
        events.announce(job_context.start_event()).await;
        let span = self.run.spans.of(&job_context);
        let mut attempt = Box::pin(async move {
            let entry = match is_instant {
                true => take_step(&job_context, own_events).await.into(),
                false => run_attempt(job_context.clone(), own_events).instrument(span).await,
            };
            (job_context, Done::Attempt(entry.into()))
        });
        // Such a step ends at once, unless a policy or git makes it wait.
        if is_instant && let Some((job_context, done)) = (&mut attempt).now_or_never() {
            self.job_done(job_context, done, events).await;
        } else {
            self.attempts.push(attempt);
        }
    }

    async fn decide(&mut self, job: Job, events: &EventSender) {
        let (job_context, faults) = self.assign(job).await;
        if let Some(why) = faults.value {
            let report = job_context.report(Some(StepError::new(ErrorKind::Start, why)));
            return self.end_at_once(&job_context, report, events).await;
        }
        let job_context = Arc::new(job_context);
        let mut deciding = Box::pin(async move {
            let decided = async {
                if let Some(is_after) = job_context.program().is_after_setup(job_context.job.node) {
                    return Done::Decision(job_context.decide_setup(is_after));
                }
                if let Err(error) = job_context.compute_placeholders().await {
                    return Done::Decision(Err(DecisionFailure::Fail(error)));
                }
                Done::Decision(
                    job_context.eval().decide(&job_context.job, &job_context.values).await,
                )
            };
            let done = race(decided, job_context.halt.wait(|halt| halt.map(Done::Halted))).await;
            (job_context, done)
        });
        // A decision usually ends at once. One with a costly condition runs beside the other
        // branches.
        match (&mut deciding).now_or_never() {
            Some((job_context, done)) => self.job_done(job_context, done, events).await,
            None => self.attempts.push(deciding),
        }
    }

    pub(super) async fn job_done(
        &mut self,
        job_context: Arc<JobContext>,
        done: Done,
        events: &EventSender,
    ) {
        match done {
            Done::Attempt(entry) => self.attempt_ended(&job_context, *entry, events).await,
            Done::Decision(decided) => self.decided(&job_context, decided, events).await,
            Done::Halted(halt) => {
                self.end_at_once(&job_context, job_context.halted(halt), events).await
            }
            Done::Computed(Err(error)) => {
                self.end_at_once(&job_context, job_context.report(Some(error)), events).await
            }
            Done::Computed(Ok(())) => {
                let job_context = Arc::into_inner(job_context).expect("only its own future had it");
                self.first_put(job_context, events).await;
            }
        }
    }

    async fn decided(
        &mut self,
        job_context: &JobContext,
        decided: Result<Decision, DecisionFailure>,
        events: &EventSender,
    ) {
        let job = &job_context.job;
        let report = match decided {
            Ok(decision) => {
                self.halts.remove(&job.id);
                self.run.spans.end(job_context);
                let decision = self.recorder.decision(job, decision).await;
                return self.tell(MachineInput::Decided(job.id, decision)).await;
            }
            Err(DecisionFailure::Skip) => job_context.skipped(),
            Err(DecisionFailure::Fail(error)) => job_context.report(Some(error)),
            Err(DecisionFailure::Final(error)) => job_context.final_failure(error),
        };
        self.end_at_once(job_context, report, events).await;
    }

    /// Reports a step that has no events between its start and its end.
    pub(super) async fn end_at_once(
        &mut self,
        job_context: &JobContext,
        report: StepReport,
        events: &EventSender,
    ) {
        events.announce(job_context.start_event()).await;
        self.end_step(job_context, report.into(), events).await;
    }

    async fn attempt_ended(
        &mut self,
        job_context: &JobContext,
        entry: StepEntry,
        events: &EventSender,
    ) {
        if job_context.action().kind() == Kind::Agent
            && entry.status == StepStatus::Completed
            && let Some(figure) = missing_figure(&job_context.job.budgets, entry.usage)
        {
            let name = entry.choice.agent.as_ref();
            let agent = name.map_or("the agent".into(), |name| format!("the agent `{name}`"));
            let message = format!("{agent} reports no {figure}, so the budget does not limit it");
            self.run.warn(Diagnostic::warning(Code::Unsupported, message).at("budget"));
        }
        if job_context.subject().kind == Kind::RemoveWorktree
            && entry.status == StepStatus::Completed
        {
            self.leave_worktree();
        }
        self.has_masked_input |= entry.has_masked_input;
        self.note_checkout().await;
        self.end_step(job_context, entry, events).await;
    }

    async fn end_step(&mut self, job_context: &JobContext, entry: StepEntry, events: &EventSender) {
        let job = &job_context.job;
        let is_costly = entry.duration_ms > SYNC_AFTER_MS
            || (matches!(job_context.subject().kind, Kind::Agent | Kind::Ask)
                && job_context.program().is_attempt(job.node));
        self.record_posted().await;
        let (entry, report) = self.recorder.step(job, entry).await;
        if is_costly {
            self.recorder.sync().await;
        }
        self.steps.push(report.clone());
        events.announce(Event::step_ended(report)).await;
        self.tell(MachineInput::Ended(job.id, entry)).await;
        self.halts.remove(&job.id);
    }
}

/// If a job may not begin, the report that says why.
fn blocker(job_context: &JobContext, fault: Option<String>) -> Option<StepReport> {
    if let Some(halt) = job_context.halt.read(|halt| *halt) {
        return Some(job_context.halted(halt));
    }
    if let Some(fault) = fault {
        return Some(job_context.report(Some(StepError::new(ErrorKind::Start, fault))));
    }
    let (action, job) = (job_context.action(), &job_context.job);
    let exceeded = job_context
        .run
        .usage_tracker
        .exceeded(&job.budgets)
        .filter(|_| action.kind() == Kind::Agent)?;
    if job.ending_of.is_none() {
        return Some(job_context.final_failure(exceeded));
    }
    // In `onFailure` or `finally` the step is only skipped, so that the rest of the clean-up runs.
    let mut report = job_context.skipped();
    report.error = Some(exceeded.message);
    Some(report)
}
