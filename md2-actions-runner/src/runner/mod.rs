//! The runner, and how it starts a run. Menus, resumes, batches and typed calls are built on it.

mod builder;

use std::sync::Arc;
use std::{fmt, io};

use md2_actions_core::{Catalog, Code, Context, Diagnostic, Host, Refusal};
use md2_actions_plan::ResumeState;

pub use builder::RunnerBuilder;

use crate::journal::JournalEntry;
use crate::prepare::{self, Checks};
use crate::queue::Ticket;
use crate::run::Driver;
use crate::services::Services;
use crate::{Control, PlannedStep, Report, Request, Run, RunStart};

/// Starts runs. Clones share their queues and tools.
///
/// It holds no catalog: each run keeps the one that it was started with, so reloading definitions
/// loses no queue or live session.
#[derive(Clone)]
pub struct Runner(pub(crate) Arc<Services>);

impl Runner {
    /// Starts putting a runner together.
    pub fn builder() -> RunnerBuilder {
        RunnerBuilder::default()
    }

    /// Tells `host` what the runner's plugins and tools add, so that a catalog can use it.
    pub fn declare_in(&self, host: Host) -> Host {
        self.0.tools.declare_in(self.0.registry.declare_in(host))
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
        Ok(prepare::prepare(&self.0, catalog, request.into(), Checks::RUN).await?.warnings)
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
        Ok(prepare::preview(
            &self.0,
            &prepare::prepare(&self.0, catalog, request.into(), Checks::DRY_RUN).await?,
        ))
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
        self.launch_as(catalog, request, checks, control, self.0.new_id()).await
    }

    async fn launch_as(
        &self,
        catalog: &Catalog,
        mut request: Request,
        checks: Checks,
        control: Control,
        run_id: String,
    ) -> Result<Run, Refusal> {
        let known = prepare::complete(&self.0, catalog, &mut request, &run_id).await;
        // Join the queue before the checks, so that a request with slow checks keeps its position.
        let mut ticket = self.0.join_queue(catalog, &request.context, &run_id);
        let prepared = prepare::prepare_completed(&self.0, catalog, request, known, checks).await?;
        check_free(&mut ticket, &prepared.plan.request)?;
        let mut start =
            RunStart::new(&run_id, self.0.clock.now().into(), prepared.plan.recorded_request());
        start.own_keys.clone_from(&prepared.own_keys);
        let mut journal = None;
        if let Some(store) = &self.0.journal {
            if let Some((hidden, masks)) = prepared.secrets.hidden.masked(&mut start) {
                start = hidden;
                start.masks = masks;
            }
            journal = Some(store.create(&start).await.map_err(unwritable)?);
        }
        let definitions = journal.as_ref().and_then(|_| prepared.definitions());
        let mut driver =
            Driver::new(self.0.clone(), prepared, run_id, control, journal, ResumeState::default());
        driver.ticket = ticket;
        if let Some(definitions) = definitions {
            driver.run.post(JournalEntry::Definitions(definitions));
        }
        Ok(Run::new(driver))
    }

    /// Whether a run, in any process, holds this card or other queue, or waits for it.
    pub async fn is_busy(&self, catalog: &Catalog, context: &Context) -> bool {
        let mut context = context.clone();
        if context.internal_id().is_none() {
            prepare::complete_card(&self.0, &mut context).await;
        }
        self.0.has_queue(catalog, &context)
    }

    /// Reports that a card or a diagram file has changed, so that live sessions check their `autoFinish`.
    pub fn changed(&self, context: &Context) {
        self.0.changed(context);
    }

    /// Ends the tool servers that runs have started.
    pub async fn shutdown(&self) {
        self.0.tools.shutdown().await;
    }

    /// An id that sorts by time, such as `20261002-130728823-k3v9qz`.
    pub fn new_id(&self) -> String {
        self.0.new_id()
    }
}

/// Takes the card if it is free, and refuses a request that will not wait for it.
pub(crate) fn check_free(ticket: &mut Option<Ticket>, request: &Request) -> Result<(), Refusal> {
    let Some(ticket) = ticket else { return Ok(()) };
    match ticket.try_acquire() {
        Ok(false) if !request.wait => {
            let other = ticket.holder().map_or("another run".into(), |id| format!("the run {id}"));
            let message = format!("the {} is busy with {other}", request.context.kind());
            Err(Refusal::new(Code::Busy, message))
        }
        Ok(_) => Ok(()),
        Err(error) => Err(Refusal::new(Code::Io, format!("the card cannot be locked: {error}"))),
    }
}

pub(crate) fn unwritable(error: io::Error) -> Refusal {
    Refusal::new(Code::Io, format!("the journal cannot be written: {error}"))
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("tools", &self.0.tools).finish_non_exhaustive()
    }
}
