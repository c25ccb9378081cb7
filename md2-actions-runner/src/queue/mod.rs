//! Who may work when: one run at a time for each card, and only so many at once.

mod limiter;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use limiter::{Need, Permit, RunLimiter};

use crate::watched::Watched;
use crate::{Clock, LockGuard, Locks};

const POLL: Duration = Duration::from_millis(25);

/// A flag that is set when a waiter's turn has come. Each waiter has its own, so no other wakes.
type Call = Arc<Watched<bool>>;

/// Named locks that are granted in order within this process, and in any order across processes.
pub(crate) struct Queue {
    lines: Mutex<Lines>,
    locks: Option<Box<dyn Locks>>,
}

#[derive(Default)]
struct Lines {
    by_name: HashMap<String, BTreeMap<u64, Call>>,
    last_number: u64,
}

/// A position in the queue for a named lock. It holds the lock once it is first, and also has the
/// lock that is shared with other processes.
pub(crate) struct Ticket {
    queue: Arc<Queue>,
    name: String,
    run_id: Option<String>,
    number: u64,
    is_first: Call,
    guard: Option<LockGuard>,
}

impl Queue {
    pub(crate) fn new(locks: Option<Box<dyn Locks>>) -> Self {
        Self { lines: Mutex::default(), locks }
    }

    pub(crate) fn join(self: &Arc<Self>, name: String, run_id: Option<&str>) -> Ticket {
        let Lines { by_name, last_number } = &mut *self.lines.lock();
        *last_number += 1;
        let line = by_name.entry(name.clone()).or_default();
        let is_first = Arc::new(Watched::new(line.is_empty()));
        line.insert(*last_number, is_first.clone());
        let run_id = run_id.map(String::from);
        Ticket { queue: self.clone(), name, run_id, number: *last_number, is_first, guard: None }
    }

    pub(crate) fn is_held(&self, name: &str) -> bool {
        let has_line = self.lines.lock().by_name.contains_key(name);
        has_line || self.locks.as_ref().is_some_and(|locks| locks.is_locked(name))
    }
}

impl Ticket {
    pub(crate) fn try_acquire(&mut self) -> io::Result<bool> {
        if !self.is_first.read(|&is_first| is_first) {
            return Ok(false);
        }
        let Some(locks) = &self.queue.locks else { return Ok(true) };
        if self.guard.is_none() {
            self.guard = locks.try_lock(&self.name, self.run_id.as_deref())?;
        }
        Ok(self.guard.is_some())
    }

    pub(crate) fn holder(&self) -> Option<String> {
        self.queue.locks.as_ref()?.holder(&self.name)
    }

    pub(crate) async fn acquire(&mut self, clock: &dyn Clock) -> io::Result<()> {
        self.is_first.wait(|is_first| is_first.then_some(())).await;
        while !self.try_acquire()? {
            clock.sleep(POLL).await;
        }
        Ok(())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.guard = None;
        let by_name = &mut self.queue.lines.lock().by_name;
        let Some(line) = by_name.get_mut(&self.name) else { return };
        line.remove(&self.number);
        match line.first_key_value() {
            Some((_, next)) => next.update(|is_first| *is_first = true),
            None => drop(by_name.remove(&self.name)),
        }
    }
}
