//! The timeouts of flows and of steps that hold others.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use futures::future::{AbortHandle, Abortable, BoxFuture, abortable, pending};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::Stopwatch;
use crate::journal::StepId;
use crate::services::Services;

#[derive(Default)]
pub(super) struct Timers {
    sleeps: FuturesUnordered<Abortable<BoxFuture<'static, StepId>>>,
    running: HashMap<StepId, (AbortHandle, Arc<Stopwatch>)>,
    /// How much of each timeout was used before the run stopped to wait for a person.
    used_before: HashMap<StepId, Duration>,
}

impl Timers {
    pub(super) fn new(used_before: HashMap<StepId, Duration>) -> Self {
        Self { used_before, ..Self::default() }
    }

    pub(super) fn set(&mut self, id: StepId, limit: Duration, services: Arc<Services>) {
        let used = self.used_before.get(&id).copied().unwrap_or_default();
        let stopwatch = Stopwatch::start(used, services.clock.now());
        let watched = stopwatch.clone();
        let sleep = async move { watched.expired(limit, &*services.clock).map(|()| id).await };
        let (sleep, handle) = abortable(sleep.boxed());
        self.sleeps.push(sleep);
        self.running.insert(id, (handle, stopwatch));
    }

    /// The stopwatches of these timeouts, leaving out any that has run out.
    pub(super) fn stopwatches(&self, ids: &[StepId]) -> Vec<Arc<Stopwatch>> {
        ids.iter().filter_map(|id| Some(self.running.get(id)?.1.clone())).collect()
    }

    pub(super) fn clear(&mut self, id: StepId) {
        if let Some((handle, _)) = self.running.remove(&id) {
            handle.abort();
        }
    }

    /// Waits for the next timeout to run out.
    pub(super) async fn expired(&mut self) -> StepId {
        while let Some(ended) = self.sleeps.next().await {
            if let Ok(id) = ended {
                self.running.remove(&id);
                return id;
            }
        }
        pending().await
    }

    /// How much of each running timeout has been used by `now`.
    pub(super) fn used(&self, now: SystemTime) -> Vec<(StepId, Duration)> {
        self.running.iter().map(|(&id, (_, stopwatch))| (id, stopwatch.used(now))).collect()
    }
}
