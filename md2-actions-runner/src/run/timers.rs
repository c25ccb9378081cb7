//! The timeouts of flows and of steps that hold others.

use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use futures::future::{AbortHandle, Abortable, BoxFuture, abortable, pending};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use crate::Clock;
use crate::machine::StepId;

#[derive(Default)]
pub(super) struct Timers {
    sleeps: FuturesUnordered<Abortable<BoxFuture<'static, StepId>>>,
    running: HashMap<StepId, (AbortHandle, SystemTime)>,
    /// What each had used when the run began to wait for a person.
    used_before: HashMap<StepId, Duration>,
}

impl Timers {
    pub(super) fn new(used_before: HashMap<StepId, Duration>) -> Self {
        Self { used_before, ..Self::default() }
    }

    fn used_before(&self, id: StepId) -> Duration {
        self.used_before.get(&id).copied().unwrap_or_default()
    }

    pub(super) fn set(&mut self, id: StepId, limit: Duration, clock: &dyn Clock) {
        let sleep = clock.sleep(limit.saturating_sub(self.used_before(id)));
        let (sleep, handle) = abortable(sleep.map(move |()| id).boxed());
        self.sleeps.push(sleep);
        self.running.insert(id, (handle, clock.now()));
    }

    pub(super) fn clear(&mut self, id: StepId) {
        if let Some((handle, _)) = self.running.remove(&id) {
            handle.abort();
        }
    }

    /// The next one to run out.
    pub(super) async fn expired(&mut self) -> StepId {
        while let Some(ended) = self.sleeps.next().await {
            if let Ok(id) = ended {
                self.running.remove(&id);
                return id;
            }
        }
        pending().await
    }

    /// How much of each has been used by now.
    pub(super) fn used(&self, now: SystemTime) -> Vec<(StepId, Duration)> {
        let used = |(&id, (_, since)): (&StepId, &(_, SystemTime))| {
            (id, self.used_before(id) + now.duration_since(*since).unwrap_or_default())
        };
        self.running.iter().map(used).collect()
    }
}
