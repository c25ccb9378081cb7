//! Takes a run from the queue to its end: it carries out the machine's effects, and records each
//! fact before the machine hears of it.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use futures::future::{BoxFuture, pending};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use md2_actions_plan::{Effect, Halt, Location, Machine, MachineInput, ResumeState};

use super::effects::Done;
use super::ending::{Ending, stopped_finally};
use super::kept::KeptSteps;
use super::mailbox::Observers;
use super::questions::Questions;
use super::recorder::Recorder;
use super::spans::Spans;
use super::timers::Timers;
use super::{EventSender, JobContext, Shared};
use crate::budget::UsageTracker;
use crate::control::{FORCED, Signal};
use crate::journal::{Checkout, StepId};
use crate::prepare::Prepared;
use crate::queue::{Need, Permit, Ticket};
use crate::services::Services;
use crate::watched::{Watched, pause, race};
use crate::{Answer, Control, Event, JournalEntry, JournalWriter, Report, Status};

pub(crate) struct Driver {
    /// This field comes first, so that a dropped run stops its work before it releases its locks.
    pub(super) attempts: FuturesUnordered<BoxFuture<'static, (Arc<JobContext>, Done)>>,
    pub(crate) run: Arc<Shared>,
    /// This comes before the journal, so that a follower has all events by the time the run stops.
    pub(super) observers: Observers,
    pub(super) recorder: Recorder,
    pub(crate) ticket: Option<Ticket>,
    /// The turn in a worktree that is no card's.
    pub(super) worktree_ticket: Option<Ticket>,
    permit: Option<Permit>,
    /// Whether a resumed run may still have a `finally` to run. If so, it waits for the card even
    /// after a cancel.
    pub(crate) has_unfinished_past: bool,

    pub(super) machine: Machine,
    effects: VecDeque<Effect>,
    pub(super) location: Location,
    /// Where the journal says that the run is.
    pub(super) checkout: Option<Checkout>,
    /// Whether someone has switched the branch while a question was open. That is not the run's doing.
    pub(super) was_switched: bool,
    /// Whether an agent was given `[hidden]` in place of a secret.
    pub(super) has_masked_input: bool,
    pub(super) halts: HashMap<StepId, Arc<Watched<Option<Halt>>>>,
    pub(super) timers: Timers,
    pub(super) questions: Questions,
    /// How many cancels the machine has heard of.
    cancels: u32,
    pub(super) steps: KeptSteps,
}

enum News {
    Signal(Signal),
    Ended(Box<(Arc<JobContext>, Done)>),
    Expired(StepId),
    /// A step has something for the journal.
    Unrecorded,
}

impl Driver {
    pub(crate) fn new(
        services: Arc<Services>,
        prepared: Prepared,
        run_id: String,
        control: Control,
        journal: Option<Box<dyn JournalWriter>>,
        past: ResumeState,
    ) -> Self {
        let spans = Spans::new(&run_id, &prepared.plan.request.action);
        let observers = services.observers.iter().map(|new| new(&run_id, &control));
        let observers = observers.chain(spans.observer()).collect();
        let (plan, secrets) = (&prepared.plan, prepared.secrets.hidden.clone());
        let limits = plan.catalog.host().limits();
        let usage = past.steps.iter().filter_map(|step| step.usage).sum();
        let driver = Self {
            attempts: FuturesUnordered::new(),
            recorder: Recorder::new(journal, secrets, past.inline_bytes, limits.report_bytes),
            observers,
            ticket: None,
            worktree_ticket: None,
            permit: None,
            has_unfinished_past: false,
            machine: Machine::new(&plan.program, &run_id, limits, past.memory)
                .imported(past.is_imported),
            effects: VecDeque::new(),
            location: prepared.location.clone(),
            checkout: past.checkout,
            was_switched: false,
            has_masked_input: past.has_masked_input,
            halts: HashMap::default(),
            timers: Timers::new(past.time_used),
            questions: Questions::new(control.clone(), past.asked),
            cancels: 0,
            steps: KeptSteps::new(limits.report_bytes, past.steps),
            run: Arc::new(Shared {
                services,
                prepared,
                run_id,
                control,
                usage_tracker: UsageTracker::new(past.spent, usage),
                spans,
                session: Default::default(),
                output_paths: Default::default(),
                warnings: past.warnings.into(),
                outbox: Watched::default(),
            }),
        };
        driver.run.prepared.warnings.iter().for_each(|warning| driver.run.warn(warning.clone()));
        driver
    }

    /// Has the run answer this question as soon as it comes to it.
    pub(crate) fn answer(&mut self, question: String, answer: Answer) {
        self.questions.given = Some((question, answer));
    }

    pub(super) async fn drive(mut self, events: EventSender) -> Report {
        let events = events.observed_by(&self.observers);
        let ending = match self.begin(&events).await {
            Ok(true) => self.go(&events).await,
            Ok(false) => Ending::new(Status::Cancelled),
            Err(error) => Ending { error: Some(error), ..Ending::new(Status::Failed) },
        };
        self.conclude(ending).await
    }

    /// Waits for the run's turn, and finds the run's location. Returns whether there is anything to do.
    async fn begin(&mut self, events: &EventSender) -> Result<bool, String> {
        let (run, cancels_needed) =
            (self.run.clone(), if self.has_unfinished_past { FORCED } else { 1 });
        let waited = self.wait_for_turn(cancels_needed, events).await;
        waited.map_err(|error| format!("the card cannot be locked: {error}"))?;
        if run.control.cancels() >= cancels_needed {
            if self.has_unfinished_past && run.prepared.plan.program.has_finally() {
                run.warn(stopped_finally());
            }
            return Ok(false);
        }
        self.record_posted().await;
        self.settle_in().await?;
        let warnings = run.warnings.lock().clone();
        events.announce(Event::started(warnings)).await;
        // Yield, so that the host gets `Started` before any step starts.
        pause().await;
        Ok(true)
    }

    /// Waits for the card, and then for room among the other runs.
    async fn wait_for_turn(&mut self, cancels_needed: u32, events: &EventSender) -> io::Result<()> {
        let Self { run, ticket, permit, .. } = self;
        let (services, plan) = (&run.services, &run.prepared.plan);
        let turn = async {
            let has_card = ticket.as_mut().map_or(Ok(true), Ticket::try_acquire)?;
            if let Some(ticket) = ticket.as_mut().filter(|_| !has_card) {
                events.announce(Event::Queued).await;
                ticket.acquire(&*services.clock).await?;
            }
            let limits = plan.catalog.host().limits();
            let programs = plan.program.info[plan.program.root().node].width.min(limits.jobs);
            let permit =
                permit.insert(services.limiter.enter(Need { programs, max_runs: limits.runs }));
            if has_card && !permit.is_inside() {
                events.announce(Event::Queued).await;
            }
            permit.until_inside().await;
            Ok(())
        };
        race(run.control.cancelled(cancels_needed).map(Ok), turn).await
    }

    async fn go(&mut self, events: &EventSender) -> Ending {
        let run = self.run.clone();
        if !self.has_unfinished_past {
            self.apply_cancels().await;
        }
        self.apply(MachineInput::Began);
        loop {
            self.apply_cancels().await;
            if let Some(effect) = self.effects.pop_front() {
                if let Some(outcome) = self.carry_out(effect, events).await {
                    // The last step may have assigned a worktree, which a resume must know of.
                    if outcome.status() != Status::Completed {
                        self.refresh_location().await;
                    }
                    return self.ending_of(&outcome);
                }
                continue;
            }
            run.spans.end_idle_groups();
            let is_attended =
                run.prepared.plan.request.interactive && !run.control.are_questions_postponed();
            if self.attempts.is_empty()
                && !is_attended
                && let Some(questions) = self.questions.leave()
            {
                for (id, used) in self.timers.used(run.services.clock.now()) {
                    self.record(JournalEntry::Paused { id, millis: used.as_millis() as u64 }).await;
                }
                return Ending { questions, ..Ending::new(Status::Waiting) };
            }
            match self.news(is_attended).await {
                News::Ended(ended) => self.job_done(ended.0, ended.1, events).await,
                News::Signal(Signal::Reply(id, answer)) => {
                    if let Some(job_context) = self.questions.close(&id) {
                        self.replied(job_context, answer, events).await;
                    }
                }
                News::Expired(id) => {
                    self.record(JournalEntry::Expired(id)).await;
                    self.tell(MachineInput::Expired(id)).await;
                }
                News::Unrecorded => self.record_posted().await,
                News::Signal(Signal::Cancel | Signal::Postponed) => {}
            }
        }
    }

    async fn news(&mut self, is_attended: bool) -> News {
        let Self { attempts, run, timers, cancels, .. } = self;
        let signal = run.control.signal(*cancels, is_attended);
        let ended = async {
            let Some(ended) = attempts.next().await else { return pending().await };
            News::Ended(ended.into())
        };
        let posted = run.outbox.wait(|entries| entries.front().map(drop));
        let unrecorded =
            race(run.usage_tracker.until_unrecorded(), posted).map(|()| News::Unrecorded);
        race(
            race(signal.map(News::Signal), ended),
            race(timers.expired().map(News::Expired), unrecorded),
        )
        .await
    }

    /// Tells the machine a recorded fact. A cancel goes first, so that nothing starts after one.
    pub(super) async fn tell(&mut self, fact: MachineInput) {
        self.apply_cancels().await;
        self.apply(fact);
    }

    fn apply(&mut self, fact: MachineInput) {
        for effect in self.machine.apply(&self.run.prepared.plan.program, fact) {
            // Flag the job at once: its `Start` may still be queued, and must not begin then.
            if let Effect::Stop(id, halt) = effect {
                self.halts.entry(id).or_default().update(|wanted| *wanted = Some(halt));
            }
            self.effects.push_back(effect);
        }
    }

    pub(super) async fn apply_cancels(&mut self) {
        // A fault of the journal stops the run as one cancel does.
        while self.cancels < self.run.control.cancels()
            || (self.cancels == 0 && self.recorder.fault.is_some())
        {
            self.cancels += 1;
            self.record(JournalEntry::Cancelled { force: self.cancels == FORCED }).await;
            self.apply(MachineInput::Cancelled);
        }
    }

    /// Records the warnings, approvals and usage that steps have reported since the last call.
    pub(super) async fn record_posted(&mut self) {
        while let Some(entry) = self.run.outbox.take(VecDeque::pop_front) {
            self.record(entry).await;
        }
        while let Some((key, usage)) = self.run.usage_tracker.take_unrecorded() {
            self.record(JournalEntry::Spent { id: StepId { key, generation: 0 }, usage }).await;
        }
    }

    pub(super) async fn record(&mut self, entry: JournalEntry) {
        self.recorder.append(&entry).await;
    }
}
