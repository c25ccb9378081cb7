//! Takes a run from the queue to its end.

use std::io;
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::{Code, Diagnostic, Refusal};

use super::EventSender;
use super::attempt::run_attempt;
use super::chain::Chain;
use super::outcome::matching_rules;
use crate::plan::{Outputs, Plan};
use crate::queue::Ticket;
use crate::report::root_output;
use crate::watched::race;
use crate::{
    Control, Event, JournalEntry, JournalWriter, Report, RunEnd, Runner, Status, StepReport,
    StepStatus,
};

pub(crate) struct Driver {
    pub(super) runner: Runner,
    pub(super) plan: Arc<Plan>,
    pub(crate) run_id: String,
    pub(crate) control: Control,
    pub(crate) journal: Option<Box<dyn JournalWriter>>,
    pub(crate) ticket: Option<Ticket>,
    chain: Chain,
    steps: Vec<Arc<StepReport>>,
    outputs: Outputs,
}

impl Driver {
    pub(crate) fn new(runner: Runner, plan: Plan, run_id: String, control: Control) -> Self {
        let chain = Chain::new(&plan);
        Self {
            runner,
            plan: Arc::new(plan),
            run_id,
            control,
            journal: None,
            ticket: None,
            chain,
            steps: Vec::new(),
            outputs: Outputs::default(),
        }
    }

    /// Moves the chain past recorded steps.
    ///
    /// One that ended the run moves nothing, so it is tried again, or whatever has taken its place.
    pub(crate) fn replay(&mut self, steps: Vec<Arc<StepReport>>) -> Result<(), Refusal> {
        for step in steps {
            let diverged = || {
                let message = format!(
                    "the definitions no longer lead to the recorded step `{}`",
                    step.action
                );
                Diagnostic::error(Code::CannotResume, message).with_help("start a new run")
            };
            let next = self.chain.next(&self.plan);
            let is_same = next.as_ref().is_some_and(|it| {
                (&it.bound.action.id, it.phase, it.number)
                    == (&step.action, step.phase, step.attempt)
            });
            match (step.status, next.filter(|_| is_same)) {
                (StepStatus::Completed, Some(attempt)) => {
                    self.chain.succeed(
                        matching_rules(&attempt.bound.action, &step.output)
                            .map_err(|_| diverged())?,
                    );
                }
                (StepStatus::Completed, None) => return Err(diverged().into()),
                (StepStatus::Failed, Some(_)) if self.chain.can_retry() => self.chain.fail(),
                _ => {}
            }
            self.remember(step);
        }
        Ok(())
    }

    fn remember(&mut self, step: Arc<StepReport>) {
        self.outputs.insert(step.action.clone(), step.clone());
        self.steps.push(step);
    }

    pub(super) async fn drive(mut self, events: EventSender) -> Report {
        let (mut status, mut error) = match self.run(&events).await {
            Ok(status @ (Status::Completed | Status::Cancelled)) => (status, None),
            Ok(status) => {
                let failure = |step: &Arc<StepReport>| {
                    Some(format!("`{}` failed: {}", step.action, step.error.as_ref()?))
                };
                (status, self.steps.last().and_then(failure))
            }
            Err(error) => (Status::Failed, Some(error)),
        };
        let end =
            RunEnd { status, ended_at: self.runner.0.clock.now().into(), error: error.clone() };
        if let Err(unwritten) = self.record(JournalEntry::Ended(end)).await {
            (status, error) = (Status::Failed, error.or(Some(unwritten)));
        }
        Report {
            output: root_output(&self.steps),
            run_id: self.run_id,
            action: self.plan.request.action.clone(),
            status,
            steps: self.steps,
            error,
            warnings: self.plan.warnings.clone(),
        }
    }

    async fn run(&mut self, events: &EventSender) -> Result<Status, String> {
        self.wait_for_card(events)
            .await
            .map_err(|error| format!("the card cannot be locked: {error}"))?;
        if !self.control.is_cancelled() {
            let (workspace, context) =
                (&self.runner.0.workspace, self.plan.request.context.clone());
            let context = self.runner.follow_card(&context, &self.plan).await;
            let context = workspace.begin(context, &self.plan.folder).await;
            Arc::make_mut(&mut self.plan).context = Arc::new(context);
            events.send(Event::Started { warnings: self.plan.warnings.clone() }).await;
        }
        let mut started = 0;
        while let Some(attempt) = self.chain.next(&self.plan) {
            if self.control.is_cancelled() {
                return Ok(Status::Cancelled);
            }
            let action = &attempt.bound.action;
            events
                .send(Event::StepStarted {
                    action: action.id.clone(),
                    label: action.label.clone(),
                    kind: action.kind(),
                    phase: attempt.phase,
                    attempt: attempt.number,
                    depth: attempt.depth,
                })
                .await;
            started += 1;
            let (step, matched) = run_attempt(
                &self.runner,
                &self.plan,
                &self.outputs,
                &attempt,
                &self.control,
                events.for_step(started),
            )
            .await;
            let (status, step) = (step.status, Arc::new(step));
            let recorded = self.record(JournalEntry::Step(step.clone())).await;
            self.remember(step.clone());
            events.send(Event::StepEnded { step }).await;
            recorded?;
            match status {
                StepStatus::Completed => self.chain.succeed(matched),
                StepStatus::Failed => self.chain.fail(),
                StepStatus::Cancelled => return Ok(Status::Cancelled),
            }
        }
        Ok(self.chain.status())
    }

    async fn wait_for_card(&mut self, events: &EventSender) -> io::Result<()> {
        let Some(ticket) = &mut self.ticket else { return Ok(()) };
        if ticket.try_acquire()? {
            return Ok(());
        }
        events.send(Event::Queued).await;
        race(self.control.cancelled().map(Ok), ticket.acquire(&*self.runner.0.clock)).await
    }

    async fn record(&mut self, entry: JournalEntry) -> Result<(), String> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal
            .append(&entry)
            .await
            .map_err(|error| format!("the journal cannot be written: {error}"))
    }
}
