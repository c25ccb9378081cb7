//! A process that takes runs.

use std::sync::Arc;
use std::time::Duration;

use md2_actions::{Code, Project, ProjectBuilder, Refusal};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::Semaphore;

use crate::Client;
use crate::journal::ClaimedJournal;
use crate::leg::{HEARTBEAT, Legs};
use crate::server::Server;
use crate::workflow::RunWorkflow;

/// How many workflow tasks a worker holds at once, and how many legs from its own task queue.
const SLOTS: usize = 100;

/// Runs actions in one checkout.
#[derive(Debug)]
#[must_use]
pub struct Worker {
    server: Server,
    project: Project,
    jobs: usize,
}

impl Worker {
    /// A worker that takes one run at a time from the client's queue.
    ///
    /// # Errors
    /// If the project cannot be opened.
    pub fn new(client: &Client, project: ProjectBuilder) -> Result<Self, Refusal> {
        let project = project.journal(ClaimedJournal).open()?;
        Ok(Self { server: client.server.clone(), project, jobs: 1 })
    }

    /// Lets the worker take up to this many runs at once.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: jobs.clamp(1, Semaphore::MAX_PERMITS), ..self }
    }

    /// Works until `stop` is ready. Other workers then go on with its runs.
    ///
    /// # Errors
    /// If Temporal turns the worker away.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Refusal> {
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(failed)?;
        let host = gethostname::gethostname();
        let home =
            format!("{}@{}:{}", self.server.queue, host.display(), self.project.root().display());
        let jobs = Arc::new(Semaphore::new(self.jobs));
        let options = |queue: &str, activity_slots| {
            let legs = Legs {
                server: self.server.clone(),
                project: self.project.clone(),
                home: home.clone(),
                jobs: jobs.clone(),
            };
            WorkerOptions::new(queue)
                .register_activities(legs)
                .tuner(tuner(activity_slots))
                // Replaying is cheap, and a workflow that is cached on a lost worker would stall.
                .max_cached_workflows(0)
                .max_heartbeat_throttle_interval(HEARTBEAT)
                .graceful_shutdown_period(Duration::ZERO)
        };
        let shared = options(&self.server.queue, self.jobs)
            .register_workflow::<RunWorkflow>()
            .map_err(failed)?;
        // A run that goes on after a wait is accepted even if all jobs are busy. Otherwise it would
        // move to another worker, which lacks the files that it has changed.
        let own = options(&home, SLOTS);
        let start = |options| {
            temporalio_sdk::Worker::new(&runtime, self.server.client.clone(), options)
                .map_err(failed)
        };
        let (mut shared, mut own) = (start(shared.build())?, start(own.build())?);

        let (stop_shared, stop_own) = (shared.shutdown_handle(), own.shutdown_handle());
        let stopping = async {
            stop.await;
            stop_shared();
            stop_own();
            std::future::pending().await
        };
        let worked = tokio::select! {
            worked = futures::future::try_join(shared.run(), own.run()) => worked,
            never = stopping => never,
        };
        // Each leg holds a job until its thread has stopped its steps.
        let _ = jobs.acquire_many(u32::try_from(self.jobs).unwrap_or(u32::MAX)).await;
        self.project.shutdown().await;
        worked.map(drop).map_err(failed)
    }
}

fn tuner(activity_slots: usize) -> TunerHolder {
    TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(activity_slots))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(SLOTS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build()
}

fn failed(error: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Io, format!("the worker cannot go on: {error:#}"))
}
