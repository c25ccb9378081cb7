use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, io};

use md2_actions_core::{Catalog, Code, Context, Diagnostic, Refusal};

use crate::journal::Past;
use crate::policy::Policy;
use crate::prepare::Checks;
use crate::queue::{Queue, Room, Ticket};
use crate::run::Driver;
use crate::watched::Watched;
use crate::{
    Clock, Control, Executor, Folders, Journal, Locks, PlannedStep, Report, Request, Run, RunStart,
    SystemClock, Timestamp, Tools, Workspace,
};

/// Starts runs. Clones share their queues and tools.
///
/// It holds no catalog: each run keeps the one that it was started with, so reloading definitions
/// loses no queue or live session.
#[derive(Clone)]
pub struct Runner(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) executor: Option<Box<dyn Executor>>,
    pub(crate) tools: Tools,
    pub(crate) policies: Vec<Box<dyn Policy>>,
    pub(crate) workspace: Box<dyn Workspace>,
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) room: Arc<Room>,
    pub(crate) changes: Watched<ReportedChanges>,
    pub(crate) journal: Option<Box<dyn Journal>>,
    fixed_id: Option<String>,
}

/// The changes to cards and diagrams that the host has reported. `autoFinish` watches these.
#[derive(Default)]
pub(crate) struct ReportedChanges {
    /// The number of the last report.
    pub(crate) last: u64,
    /// For each card and state, the number of the last report that had the card in that state.
    states: HashMap<(String, String), u64>,
}

impl ReportedChanges {
    pub(crate) fn entered(&self, card: &str, state: &str, since: u64) -> bool {
        self.states.get(&(card.into(), state.into())).is_some_and(|&report| report > since)
    }
}

/// Puts a [`Runner`] together. Every part is optional.
#[derive(Default)]
#[must_use]
pub struct RunnerBuilder {
    executor: Option<Box<dyn Executor>>,
    tools: Tools,
    policies: Vec<Box<dyn Policy>>,
    workspace: Option<Box<dyn Workspace>>,
    clock: Option<Box<dyn Clock>>,
    journal: Option<Box<dyn Journal>>,
    locks: Option<Box<dyn Locks>>,
    most_programs: Option<usize>,
    /// In a test, the id of the one run.
    pub(crate) fixed_id: Option<String>,
}

impl RunnerBuilder {
    /// Sets the executor for commands and prompts. Without one, menus show such actions as
    /// unavailable.
    pub fn executor(self, executor: impl Executor + 'static) -> Self {
        Self { executor: Some(Box::new(executor)), ..self }
    }

    /// Adds tools.
    pub fn tools(self, tools: Tools) -> Self {
        Self { tools: self.tools.merge(tools), ..self }
    }

    /// Adds a policy. Policies are asked in the order in which they were added, and all must allow.
    pub fn policy(mut self, policy: impl Policy + 'static) -> Self {
        self.policies.push(Box::new(policy));
        self
    }

    /// Sets how the runner reaches the project's files. The default is [`Folders`] at the current
    /// directory.
    pub fn workspace(self, workspace: impl Workspace + 'static) -> Self {
        Self { workspace: Some(Box::new(workspace)), ..self }
    }

    /// Sets the source of time. The default is [`SystemClock`].
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Some(Box::new(clock)), ..self }
    }

    /// Sets where runs are recorded. Without a journal they cannot be resumed.
    pub fn journal(self, journal: impl Journal + 'static) -> Self {
        Self { journal: Some(Box::new(journal)), ..self }
    }

    /// Sets the locks shared with other processes. Without them, only this runner's runs take turns.
    pub fn locks(self, locks: impl Locks + 'static) -> Self {
        Self { locks: Some(Box::new(locks)), ..self }
    }

    /// Limits how many programs all runs may have at once. A run that could exceed the limit queues.
    #[doc(hidden)]
    pub fn most_programs(self, most_programs: Option<usize>) -> Self {
        Self { most_programs, ..self }
    }

    /// Makes the runner.
    pub fn build(self) -> Runner {
        Runner(Arc::new(Parts {
            executor: self.executor,
            tools: self.tools,
            policies: self.policies,
            workspace: self.workspace.unwrap_or_else(|| {
                Box::new(Folders::new(std::env::current_dir().unwrap_or_default()))
            }),
            clock: self.clock.unwrap_or_else(|| Box::new(SystemClock)),
            queue: Arc::new(Queue::new(self.locks)),
            room: Arc::new(Room::new(self.most_programs)),
            changes: Watched::default(),
            journal: self.journal,
            fixed_id: self.fixed_id,
        }))
    }
}

impl Runner {
    /// Starts putting a runner together.
    pub fn builder() -> RunnerBuilder {
        RunnerBuilder::default()
    }

    /// Runs an action and its chain to the end. A failed run is a [`Report`] too.
    ///
    /// # Errors
    /// If the run is refused, in which case nothing has run.
    pub async fn run(
        &self,
        catalog: &Catalog,
        request: impl Into<Request>,
    ) -> Result<Report, Refusal> {
        Ok(self.start(catalog, request).await?.await)
    }

    /// Checks every step that could run, joins the card's queue, and returns the run. Nothing runs
    /// until that is awaited, or its events are read.
    ///
    /// # Errors
    /// If the run is refused, in which case nothing has run.
    pub async fn start(
        &self,
        catalog: &Catalog,
        request: impl Into<Request>,
    ) -> Result<Run, Refusal> {
        self.launch(catalog, request.into(), Checks::RUN, Control::default()).await
    }

    /// Makes the checks of [`start`](Self::start) without starting a run. Returns the warnings.
    ///
    /// # Errors
    /// If the run would be refused.
    pub async fn check(
        &self,
        catalog: &Catalog,
        request: impl Into<Request>,
    ) -> Result<Vec<Diagnostic>, Refusal> {
        Ok(self.prepare(catalog, request.into(), Checks::RUN).await?.warnings)
    }

    /// The steps that a run could take. It needs no executor or tool, and starts and writes nothing.
    ///
    /// # Errors
    /// If the request itself is at fault.
    pub async fn dry_run(
        &self,
        catalog: &Catalog,
        request: impl Into<Request>,
    ) -> Result<Vec<PlannedStep>, Refusal> {
        Ok(self.preview(&self.prepare(catalog, request.into(), Checks::DRY_RUN).await?))
    }

    /// As [`start`](Self::start), for a run that another process has given its id.
    #[doc(hidden)]
    pub async fn start_as(
        &self,
        catalog: &Catalog,
        request: Request,
        run_id: &str,
    ) -> Result<Run, Refusal> {
        self.launch_as(catalog, request, Checks::RUN, Control::default(), run_id.into()).await
    }

    pub(crate) async fn launch(
        &self,
        catalog: &Catalog,
        request: Request,
        checks: Checks,
        control: Control,
    ) -> Result<Run, Refusal> {
        self.launch_as(catalog, request, checks, control, self.new_id()).await
    }

    async fn launch_as(
        &self,
        catalog: &Catalog,
        mut request: Request,
        checks: Checks,
        control: Control,
        run_id: String,
    ) -> Result<Run, Refusal> {
        let own_keys = self.complete_card(&mut request.context).await;
        // Join the queue before the checks, so that a request with slow checks keeps its position.
        let mut ticket = self.join_queue(catalog, &request.context, &run_id);
        let prepared = self.prepare_completed(catalog, request, own_keys, checks).await?;
        check_free(&mut ticket, &prepared.plan.request)?;
        let start = RunStart {
            run_id,
            started_at: self.0.clock.now().into(),
            request: prepared.plan.recorded_request(),
            own_keys: prepared.own_keys.clone(),
            is_extended: prepared.plan.program.is_extended,
        };
        let mut driver =
            Driver::new(self.clone(), prepared, start.run_id.clone(), control, Past::default());
        driver.ticket = ticket;
        if let Some(journal) = &self.0.journal {
            driver.journal = Some(journal.create(&start).await.map_err(unwritable)?);
        }
        Ok(Run::new(driver))
    }

    /// Whether a run, in any process, holds the card or waits for it.
    pub fn is_busy(&self, context: &Context) -> bool {
        let is_held = |context| lock_name(context).is_some_and(|name| self.0.queue.is_held(&name));
        match context.get("cardInternalId") {
            Some(_) => is_held(context),
            None => is_held(&self.completed_at_once(context)),
        }
    }

    /// Reports that a card or a diagram file has changed, so that live sessions check their `autoFinish`.
    pub fn changed(&self, context: &Context) {
        self.0.changes.update(|changes| {
            changes.last += 1;
            if let Some((card, state)) = context.card_id().zip(context.get("state")) {
                changes.states.insert((card.into(), state.into()), changes.last);
            }
        });
    }

    /// Ends the tool servers that runs have started.
    pub async fn shutdown(&self) {
        self.0.tools.shutdown().await;
    }

    /// Like `is_busy`, for a context whose card has been read. It also covers the queues that the
    /// host defines for other kinds of context.
    pub(crate) fn has_queue(&self, catalog: &Catalog, context: &Context) -> bool {
        queue_name(catalog, context).is_some_and(|name| self.0.queue.is_held(&name))
    }

    pub(crate) fn join_queue(
        &self,
        catalog: &Catalog,
        context: &Context,
        run_id: &str,
    ) -> Option<Ticket> {
        queue_name(catalog, context).map(|name| self.0.queue.join(name, Some(run_id)))
    }

    /// An id that sorts by time, such as `20261002-130728823-k3v9qz`.
    #[doc(hidden)]
    pub fn new_id(&self) -> String {
        let now = Timestamp::from(self.0.clock.now())
            .to_string()
            .replace(['-', ':', '.', 'Z'], "")
            .replace('T', "-");
        self.0.fixed_id.clone().unwrap_or_else(|| format!("{now}-{}", random_suffix(6)))
    }
}

pub(crate) fn random_suffix(length: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(length).collect()
}

/// Takes the card if it is free, and refuses a request that will not wait for it.
pub(crate) fn check_free(ticket: &mut Option<Ticket>, request: &Request) -> Result<(), Refusal> {
    match ticket.as_mut().map(Ticket::try_acquire) {
        Some(Ok(false)) if !request.wait => Err(Refusal::new(
            Code::Busy,
            format!("the {} is busy with another run", request.context.kind()),
        )),
        Some(Err(error)) => {
            Err(Refusal::new(Code::Io, format!("the card cannot be locked: {error}")))
        }
        _ => Ok(()),
    }
}

/// The name of the queue that runs on this context share, or `None` if they need not take turns.
pub fn queue_name(catalog: &Catalog, context: &Context) -> Option<String> {
    let own = catalog.host().queue_value(context);
    own.map(|value| format!("queue:{}:{value}", context.kind())).or_else(|| lock_name(context))
}

fn lock_name(context: &Context) -> Option<String> {
    context.card_id().map(|card| format!("card:{card}"))
}

pub(crate) fn unwritable(error: io::Error) -> Refusal {
    Refusal::new(Code::Io, format!("the journal cannot be written: {error}"))
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("tools", &self.0.tools).finish_non_exhaustive()
    }
}

impl fmt::Debug for RunnerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunnerBuilder").field("tools", &self.tools).finish_non_exhaustive()
    }
}
