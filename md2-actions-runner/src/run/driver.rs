//! Takes a run from the queue to its end.

use std::io;
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::Refusal;

use super::attempt::run_attempt;
use super::{Assignment, EventSender};
use crate::journal::replay;
use crate::machine::{Effect, Fact, Machine};
use crate::prepare::Prepared;
use crate::queue::Ticket;
use crate::report::root_output;
use crate::watched::race;
use crate::{
    Control, Event, JournalEntry, JournalWriter, Report, RunEnd, Runner, Status, StepReport,
};

pub(crate) struct Driver {
    runner: Runner,
    prepared: Arc<Prepared>,
    pub(crate) run_id: String,
    pub(crate) control: Control,
    pub(crate) journal: Option<Box<dyn JournalWriter>>,
    pub(crate) ticket: Option<Ticket>,
    machine: Machine,
    /// What the machine wants done next.
    effects: Vec<Effect>,
    steps: Vec<Arc<StepReport>>,
}

impl Driver {
    pub(crate) fn new(
        runner: Runner,
        prepared: Prepared,
        run_id: String,
        control: Control,
    ) -> Self {
        let mut machine = Machine::default();
        let effects = machine.apply(&prepared.plan.program, Fact::Began);
        let prepared = Arc::new(prepared);
        Self {
            runner,
            prepared,
            run_id,
            control,
            journal: None,
            ticket: None,
            machine,
            effects,
            steps: Vec::new(),
        }
    }

    /// Moves the machine past recorded steps.
    pub(crate) fn replay(&mut self, steps: Vec<Arc<StepReport>>) -> Result<(), Refusal> {
        (self.machine, self.effects) = replay(&self.prepared.plan.program, &steps)?;
        self.steps = steps;
        Ok(())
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
            action: self.prepared.plan.request.action.clone(),
            status,
            steps: self.steps,
            error,
            warnings: self.prepared.warnings.clone(),
        }
    }

    async fn run(&mut self, events: &EventSender) -> Result<Status, String> {
        self.wait_for_card(events)
            .await
            .map_err(|error| format!("the card cannot be locked: {error}"))?;
        let (prepared, mut site) = (self.prepared.clone(), self.prepared.site.clone());
        if !self.control.is_cancelled() {
            let context =
                self.runner.follow_card(&site.context, &site.folder, &prepared.own_keys).await;
            site.context = Arc::new(self.runner.0.workspace.begin(context, &site.folder).await);
            events.send(Event::Started { warnings: prepared.warnings.clone() }).await;
        }
        for started in 1.. {
            let job = match self.effects.pop() {
                Some(Effect::Finish(status)) => return Ok(status),
                Some(Effect::Start(job)) if !self.control.is_cancelled() => job,
                _ => break,
            };
            let assignment =
                Arc::new(Assignment { prepared: prepared.clone(), site: site.clone(), job });
            let action = assignment.action();
            events
                .send(Event::StepStarted {
                    action: action.id.clone(),
                    label: action.label.clone(),
                    kind: action.kind(),
                    phase: job.phase,
                    attempt: job.attempt,
                    depth: job.depth,
                })
                .await;
            let (outputs, events_of_step) = (&self.machine.outputs, events.for_step(started));
            let (step, matched) =
                run_attempt(&self.runner, assignment, outputs, &self.control, events_of_step).await;
            let report = Arc::new(step);
            let recorded = self.record(JournalEntry::Step(report.clone())).await;
            self.steps.push(report.clone());
            events.send(Event::StepEnded { step: report.clone() }).await;
            recorded?;
            let fact = Fact::Ended { key: job.key, report, matched };
            self.effects = self.machine.apply(&prepared.plan.program, fact);
        }
        Ok(Status::Cancelled)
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
