//! Takes a run from the queue to its end: it carries out the machine's effects, and records each
//! fact before the machine hears of it.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use futures::future::{BoxFuture, pending};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use md2_actions_core::Kind;
use serde_json::Value;

use super::effects::Done;
use super::kept::KeptSteps;
use super::questions::Questions;
use super::timers::Timers;
use super::{Assignment, EventSender, Shared};
use crate::budget::Ledger;
use crate::control::Signal;
use crate::edit::{Proposal, propose};
use crate::flow::{Answer, Question};
use crate::journal::{self, Note, Past};
use crate::machine::{Effect, Fact, Halt, Machine, StepId};
use crate::plan::Site;
use crate::prepare::{Prepared, lacks_worktree};
use crate::queue::{Need, Seat, Ticket};
use crate::watched::{Watched, pause, race};
use crate::{Control, Event, JournalEntry, JournalWriter, Report, RunEnd, Runner, Status, Usage};

pub(crate) struct Driver {
    /// This field comes first, so that a dropped run stops its work before it releases its locks.
    pub(super) attempts: FuturesUnordered<BoxFuture<'static, (Arc<Assignment>, Done)>>,
    pub(crate) run: Arc<Shared>,
    pub(crate) journal: Option<Box<dyn JournalWriter>>,
    pub(crate) ticket: Option<Ticket>,
    seat: Option<Seat>,
    /// Whether a resumed run may still have a `finally` to run. If so, it waits for the card even
    /// after a cancel.
    pub(crate) has_unfinished_past: bool,
    is_extended: bool,
    pub(super) machine: Machine,
    effects: VecDeque<Effect>,
    pub(super) site: Site,
    pub(super) halts: HashMap<StepId, Arc<Watched<Option<Halt>>>>,
    pub(super) timers: Timers,
    pub(super) questions: Questions,
    /// How many cancels the machine has heard of.
    cancels: u32,
    /// Why the journal cannot be written. The run then ends as a cancelled one does, and fails.
    fault: Option<String>,
    pub(super) steps: KeptSteps,
}

#[derive(Default)]
struct Ending {
    error: Option<String>,
    /// The run's output, if the started action is a flow.
    output: Option<Value>,
    questions: Vec<Question>,
    proposal: Option<Box<Proposal>>,
}

enum News {
    Signal(Signal),
    Ended(Box<(Arc<Assignment>, Done)>),
    Expired(StepId),
    Usage,
}

impl Driver {
    pub(crate) fn new(
        runner: Runner,
        prepared: Prepared,
        run_id: String,
        control: Control,
        past: Past,
    ) -> Self {
        let (plan, site, warnings) =
            (&prepared.plan, prepared.site.clone(), prepared.warnings.clone());
        let mut usage = Usage::default();
        past.steps.iter().filter_map(|step| step.usage).for_each(|step| usage += step);
        Self {
            attempts: FuturesUnordered::new(),
            journal: None,
            ticket: None,
            seat: None,
            has_unfinished_past: false,
            is_extended: past.is_extended || plan.program.is_extended,
            machine: Machine::new(
                &plan.program,
                &run_id,
                plan.catalog.host().limits(),
                past.memory,
            ),
            effects: VecDeque::new(),
            site,
            halts: HashMap::default(),
            timers: Timers::new(past.time_used),
            questions: Questions::new(control.clone(), past.asked),
            cancels: 0,
            fault: None,
            steps: KeptSteps::new(plan.catalog.host().limits().report_bytes, past.steps),
            run: Arc::new(Shared {
                runner,
                prepared,
                run_id,
                control,
                ledger: Ledger::new(past.spent, usage),
                session: Default::default(),
                output_paths: Default::default(),
                warnings: warnings.into(),
            }),
        }
    }

    /// Has the run answer this question as soon as it comes to it.
    pub(crate) fn answer(&mut self, question: StepId, answer: Answer) {
        self.questions.given = Some((question, answer));
    }

    pub(super) async fn drive(mut self, events: EventSender) -> Report {
        let (mut status, mut ending) = match self.begin(&events).await {
            Ok(true) => self.go(&events).await,
            Ok(false) => (Status::Cancelled, Ending::default()),
            Err(error) => (Status::Failed, Ending { error: Some(error), ..Ending::default() }),
        };
        if let Some(fault) = self.fault.take() {
            status = Status::Failed;
            ending = Ending { error: Some(fault), output: ending.output, ..Ending::default() };
        }
        let Ending { mut error, output, questions, mut proposal } = ending;
        let ended_at = self.run.runner.0.clock.now().into();
        let end = RunEnd {
            status,
            ended_at,
            error: error.clone(),
            output: output.clone(),
            questions: questions.clone(),
            proposal: proposal.clone(),
        };
        self.record(JournalEntry::Ended(end)).await;
        if let Some(fault) = self.fault.take() {
            (status, error, proposal) = (Status::Failed, error.or(Some(fault)), None);
        }
        let (steps, main_output) = self.steps.into_parts();
        Report {
            run_id: self.run.run_id.clone(),
            action: self.run.prepared.plan.request.action.clone(),
            status,
            output: output.unwrap_or(main_output),
            steps,
            error,
            warnings: self.run.warnings.lock().clone(),
            questions,
            proposal,
        }
    }

    /// Waits for the run's turn, and finds the run's site. Returns whether there is anything to do.
    async fn begin(&mut self, events: &EventSender) -> Result<bool, String> {
        let (run, cancels_needed) = (self.run.clone(), 1 + u32::from(self.has_unfinished_past));
        let waited = self.wait_for_turn(cancels_needed, events).await;
        waited.map_err(|error| format!("the card cannot be locked: {error}"))?;
        if run.control.cancels() >= cancels_needed {
            return Ok(false);
        }
        let (runner, prepared, workspace) = (&run.runner, &run.prepared, &run.runner.0.workspace);
        let mut context = prepared.plan.request.context.clone();
        // The plan counted on a worktree, which a run ahead in the queue may have made by now.
        if lacks_worktree(&context) && !lacks_worktree(&self.site.context) {
            context = runner
                .follow_card(&context, &prepared.plan.folders.repository, &prepared.own_keys)
                .await;
            if lacks_worktree(&context) && !run.control.is_cancelled() {
                let made = workspace.create_worktree(&context).await;
                let worktree = made.map_err(|error| format!("no worktree can be made: {error}"))?;
                context = context.with("worktreeBranch", worktree.branch);
                self.site.folder = worktree.folder;
            } else {
                self.site.folder = runner.folder_of(&context).await?;
            }
        }
        self.site.context = context.into();
        self.site = runner.look_again(&self.site, prepared).await?;
        let context = workspace.begin((*self.site.context).clone(), &self.site.folder).await;
        self.site.context = context.into();
        let warnings = run.warnings.lock().clone();
        events.announce(Event::Started { warnings }).await;
        // Yield, so that the host gets `Started` before any step starts.
        pause().await;
        Ok(true)
    }

    /// Waits for the card, and then for room among the other runs.
    async fn wait_for_turn(&mut self, cancels_needed: u32, events: &EventSender) -> io::Result<()> {
        let Self { run, ticket, seat, .. } = self;
        let (runner, plan) = (&run.runner.0, &run.prepared.plan);
        let turn = async {
            let has_card = ticket.as_mut().map_or(Ok(true), Ticket::try_acquire)?;
            if let Some(ticket) = ticket.as_mut().filter(|_| !has_card) {
                events.announce(Event::Queued).await;
                ticket.acquire(&*runner.clock).await?;
            }
            let limits = plan.catalog.host().limits();
            let programs = plan.program.about[plan.program.root().node].width.min(limits.jobs);
            let seat = seat.insert(runner.room.enter(Need { programs, most_runs: limits.runs }));
            if has_card && !seat.is_inside() {
                events.announce(Event::Queued).await;
            }
            seat.until_inside().await;
            Ok(())
        };
        race(run.control.cancelled(cancels_needed).map(Ok), turn).await
    }

    async fn go(&mut self, events: &EventSender) -> (Status, Ending) {
        let run = self.run.clone();
        let is_flow = run.prepared.plan.program.root().action.kind() == Kind::Flow;
        if !self.has_unfinished_past {
            self.heed_cancels().await;
        }
        self.apply(Fact::Began);
        loop {
            self.heed_cancels().await;
            if let Some(effect) = self.effects.pop_front() {
                if let Some(outcome) = self.carry_out(effect, events).await {
                    let mut proposal = None;
                    if outcome.status() == Status::Completed {
                        self.check_diagram();
                        proposal = propose(&run.prepared, &outcome.produced, self.steps.all());
                    }
                    let output = is_flow.then(|| outcome.produced.to_value());
                    return (
                        outcome.status(),
                        Ending {
                            error: outcome.error(),
                            output,
                            proposal: proposal.map(Box::new),
                            questions: Vec::new(),
                        },
                    );
                }
                continue;
            }
            let is_attended =
                run.prepared.plan.request.interactive && !run.control.are_questions_postponed();
            if self.attempts.is_empty()
                && !is_attended
                && let Some(questions) = self.questions.leave()
            {
                for (id, used) in self.timers.used(run.runner.0.clock.now()) {
                    self.note(Note::Paused { id, millis: used.as_millis() as u64 }).await;
                }
                return (Status::Waiting, Ending { questions, ..Ending::default() });
            }
            match self.news(is_attended).await {
                News::Ended(ended) => self.job_done(&ended.0, ended.1, events).await,
                News::Signal(Signal::Reply(id, answer)) => {
                    if let Some(assignment) = self.questions.close(&id) {
                        self.end_at_once(&assignment, assignment.answered(answer), events).await;
                    }
                }
                News::Expired(id) => {
                    self.note(Note::Expired { id }).await;
                    self.tell(Fact::Expired(id)).await;
                }
                News::Usage => self.record_usage().await,
                News::Signal(Signal::Cancel | Signal::Postponed) => {}
            }
        }
    }

    async fn news(&mut self, is_attended: bool) -> News {
        let Self { attempts, run, timers, questions, cancels, .. } = self;
        let signal = run.control.signal(*cancels, is_attended, |id| questions.is_open(id));
        let ended = async {
            let Some(ended) = attempts.next().await else { return pending().await };
            News::Ended(ended.into())
        };
        let usage = run.ledger.until_unrecorded().map(|()| News::Usage);
        race(
            race(signal.map(News::Signal), ended),
            race(timers.expired().map(News::Expired), usage),
        )
        .await
    }

    /// Tells the machine a recorded fact. A cancel goes first, so that nothing starts after one.
    pub(super) async fn tell(&mut self, fact: Fact) {
        self.heed_cancels().await;
        self.apply(fact);
    }

    fn apply(&mut self, fact: Fact) {
        for effect in self.machine.apply(&self.run.prepared.plan.program, fact) {
            // Flag the job at once: its `Start` may still be queued, and must not begin then.
            if let Effect::Stop(id, halt) = effect {
                self.halts.entry(id).or_default().update(|wanted| *wanted = Some(halt));
            }
            self.effects.push_back(effect);
        }
    }

    async fn heed_cancels(&mut self) {
        // A fault of the journal stops the run as one cancel does.
        while self.cancels < self.run.control.cancels()
            || (self.cancels == 0 && self.fault.is_some())
        {
            self.cancels += 1;
            // Cancels after the second change nothing.
            if self.cancels <= 2 {
                self.note(Note::Cancelled).await;
                self.apply(Fact::Cancelled);
            }
        }
    }

    pub(super) async fn record_usage(&mut self) {
        while let Some((key, usage)) = self.run.ledger.take_unrecorded() {
            self.note(Note::Spent { id: StepId { key, generation: 0 }, usage }).await;
        }
    }

    /// Records a fact that only version 2 of the journal has.
    pub(super) async fn note(&mut self, note: Note) {
        if self.is_extended {
            self.record(JournalEntry::Fact(journal::Fact(note))).await;
        }
    }

    pub(super) async fn record(&mut self, entry: JournalEntry) {
        if let (Some(journal), None) = (&mut self.journal, &self.fault)
            && let Err(error) = journal.append(&entry).await
        {
            self.fault = Some(format!("the journal cannot be written: {error}"));
        }
    }
}
