//! The runner, and how it starts a run. Its other methods live with their topics.

mod builder;
mod busy;
mod changes;

use std::sync::Arc;
use std::{fmt, io};

use md2_actions_core::{Catalog, Code, Diagnostic, Refusal};

pub use builder::RunnerBuilder;
pub(crate) use busy::check_free;
pub use busy::queue_name;

use crate::journal::JournalEntry;
use crate::policy::Policy;
use crate::prepare::Checks;
use crate::queue::{Queue, RunLimiter};
use crate::resume::{ResumeState, definitions_of};
use crate::run::Driver;
use crate::watched::Watched;
use crate::{
    Clock, Control, Executor, Journal, PlannedStep, Report, Request, Run, RunStart, Timestamp,
    Tools, Workspace,
};
use changes::ReportedChanges;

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
    pub(crate) limiter: Arc<RunLimiter>,
    pub(crate) changes: Watched<ReportedChanges>,
    pub(crate) journal: Option<Box<dyn Journal>>,
    fixed_id: Option<String>,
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
    ///
    /// # Errors
    /// If the run is refused, in which case nothing has run.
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
        let known = self.complete(catalog, &mut request).await;
        // Join the queue before the checks, so that a request with slow checks keeps its position.
        let mut ticket = self.join_queue(catalog, &request.context, &run_id);
        let prepared = self.prepare_completed(catalog, request, known, checks).await?;
        check_free(&mut ticket, &prepared.plan.request)?;
        let mut start =
            RunStart::new(&run_id, self.0.clock.now().into(), prepared.plan.recorded_request());
        start.own_keys.clone_from(&prepared.own_keys);
        let mut journal = None;
        if let Some(store) = &self.0.journal {
            if let Some((hidden, masks)) = prepared.secrets.hidden.masked(&mut start) {
                start = RunStart { masks, ..hidden };
            }
            journal = Some(store.create(&start).await.map_err(unwritable)?);
        }
        let definitions = journal.as_ref().and_then(|_| definitions_of(&prepared));
        let mut driver =
            Driver::new(self.clone(), prepared, run_id, control, journal, ResumeState::default());
        driver.ticket = ticket;
        if let Some(definitions) = definitions {
            driver.run.post(JournalEntry::Definitions(definitions));
        }
        Ok(Run::new(driver))
    }

    /// Ends the tool servers that runs have started.
    pub async fn shutdown(&self) {
        self.0.tools.shutdown().await;
    }

    /// An id that sorts by time, such as `20261002-130728823-k3v9qz`.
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

pub(crate) fn unwritable(error: io::Error) -> Refusal {
    Refusal::new(Code::Io, format!("the journal cannot be written: {error}"))
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("tools", &self.0.tools).finish_non_exhaustive()
    }
}
