//! Measures the time that counts toward a timeout. The time stops while every job under the timeout
//! waits for a person.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use parking_lot::Mutex;

use crate::Clock;
use crate::services::Services;
use crate::watched::{Watched, race};

pub(crate) struct Stopwatch(Watched<State>);

struct State {
    /// What was used before it last began to run.
    used: Duration,
    running_since: Option<SystemTime>,
    /// The attempts and questions under it, and how many of those wait for a person.
    jobs: usize,
    waiting: usize,
}

/// Counts one attempt or question as working or waiting, in the stopwatches around it.
pub(crate) struct TimeoutGuard {
    services: Arc<Services>,
    stopwatches: Vec<Arc<Stopwatch>>,
    /// How many waits the job has open, or `None` once it has ended.
    waits: Mutex<Option<usize>>,
}

/// Marks a job as waiting for a person, until this is dropped.
pub(crate) struct Wait(Arc<TimeoutGuard>);

impl State {
    fn used(&self, now: SystemTime) -> Duration {
        self.used
            + self
                .running_since
                .and_then(|since| now.duration_since(since).ok())
                .unwrap_or_default()
    }
}

impl Stopwatch {
    pub(crate) fn start(used: Duration, now: SystemTime) -> Arc<Self> {
        Arc::new(Self(Watched::new(State { used, running_since: Some(now), jobs: 0, waiting: 0 })))
    }

    pub(crate) fn restart(&self, now: SystemTime) {
        self.0.update(|state| (state.used, state.running_since) = (Duration::ZERO, Some(now)));
    }

    /// Like `restart`, but one that is paused stays so.
    pub(crate) fn reset(&self, now: SystemTime) {
        self.0.update(|state| {
            (state.used, state.running_since) = (Duration::ZERO, state.running_since.map(|_| now))
        });
    }

    pub(crate) fn used(&self, now: SystemTime) -> Duration {
        self.0.read(|state| state.used(now))
    }

    /// Waits until `limit` has been used.
    pub(crate) async fn expired(&self, limit: Duration, clock: &dyn Clock) {
        loop {
            let (used, since) = self.0.wait(|state| Some((state.used, state.running_since?))).await;
            let paused = self.0.wait(|state| {
                let is_same_lap = state.used == used && state.running_since == Some(since);
                if is_same_lap { None } else { Some(false) }
            });
            let time_is_up =
                clock.sleep(limit.saturating_sub(self.used(clock.now()))).map(|()| true);
            let has_expired = race(paused, time_is_up).await;
            if has_expired {
                return;
            }
        }
    }

    fn count(&self, jobs: isize, waiting: isize, clock: &dyn Clock) {
        self.0.update(|state| {
            state.jobs = state.jobs.saturating_add_signed(jobs);
            state.waiting = state.waiting.saturating_add_signed(waiting);
            let should_run = state.waiting == 0 || state.waiting < state.jobs;
            if should_run != state.running_since.is_some() {
                let now = clock.now();
                (state.used, state.running_since) = (state.used(now), should_run.then_some(now));
            }
        });
    }
}

impl TimeoutGuard {
    pub(crate) fn working(services: Arc<Services>, stopwatches: Vec<Arc<Stopwatch>>) -> Self {
        let timeout_guard = Self { services, stopwatches, waits: Mutex::new(Some(0)) };
        timeout_guard.count(1, 0);
        timeout_guard
    }

    /// The guard of a question, which waits for a person from the start.
    pub(super) fn waiting(services: Arc<Services>, stopwatches: Vec<Arc<Stopwatch>>) -> Self {
        let timeout_guard = Self { services, stopwatches, waits: Mutex::new(Some(1)) };
        timeout_guard.count(1, 1);
        timeout_guard
    }

    pub(crate) fn wait(self: Arc<Self>) -> Wait {
        self.change_waits(|waits| Some(waits + 1));
        Wait(self)
    }

    pub(crate) fn leave(&self) {
        self.change_waits(|_| None);
    }

    fn change_waits(&self, change: impl FnOnce(usize) -> Option<usize>) {
        let mut waits = self.waits.lock();
        let Some(before) = *waits else { return };
        *waits = change(before);
        let jobs = if waits.is_none() { -1 } else { 0 };
        let waiting = match (before, waits.unwrap_or(0)) {
            (0, 1..) => 1,
            (1.., 0) => -1,
            _ => 0,
        };
        self.count(jobs, waiting);
    }

    fn count(&self, jobs: isize, waiting: isize) {
        self.stopwatches
            .iter()
            .for_each(|stopwatch| stopwatch.count(jobs, waiting, &*self.services.clock));
    }
}

impl Drop for TimeoutGuard {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.0.change_waits(|waits| Some(waits - 1));
    }
}
