//! One run at a time for each card.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::Clock;
use crate::watched::Watched;

const POLL: Duration = Duration::from_millis(25);

/// Holds a lock until it is dropped.
pub type LockGuard = Box<dyn Send + Sync>;

/// Locks that are shared with other processes. One must not outlive the process that holds it.
pub trait Locks: Send + Sync {
    /// Takes the lock with this name, unless it is held.
    ///
    /// # Errors
    /// If the lock's state cannot be found out.
    fn try_lock(&self, name: &str) -> io::Result<Option<LockGuard>>;

    /// Whether the lock with this name is held.
    fn is_locked(&self, name: &str) -> bool {
        matches!(self.try_lock(name), Ok(None))
    }
}

/// Named locks that are granted in order within this process, and in any order across processes.
pub(crate) struct Queue {
    lines: Watched<Lines>,
    locks: Option<Box<dyn Locks>>,
}

#[derive(Default)]
struct Lines {
    by_name: HashMap<String, VecDeque<u64>>,
    last_number: u64,
}

/// A place in a line. At the front, and with the shared lock, it holds the name.
pub(crate) struct Ticket {
    queue: Arc<Queue>,
    name: String,
    number: u64,
    guard: Option<LockGuard>,
}

impl Queue {
    pub(crate) fn new(locks: Option<Box<dyn Locks>>) -> Self {
        Self { lines: Watched::default(), locks }
    }

    pub(crate) fn join(self: &Arc<Self>, name: String) -> Ticket {
        let number = self.lines.update(|lines| {
            lines.last_number += 1;
            lines.by_name.entry(name.clone()).or_default().push_back(lines.last_number);
            lines.last_number
        });
        Ticket { queue: self.clone(), name, number, guard: None }
    }

    pub(crate) fn is_held(&self, name: &str) -> bool {
        self.lines.read(|lines| lines.by_name.contains_key(name))
            || self.locks.as_ref().is_some_and(|locks| locks.is_locked(name))
    }
}

impl Ticket {
    fn is_first(&self, lines: &Lines) -> bool {
        lines.by_name.get(&self.name).and_then(VecDeque::front) == Some(&self.number)
    }

    pub(crate) fn try_acquire(&mut self) -> io::Result<bool> {
        if !self.queue.lines.read(|lines| self.is_first(lines)) {
            return Ok(false);
        }
        let Some(locks) = &self.queue.locks else { return Ok(true) };
        if self.guard.is_none() {
            self.guard = locks.try_lock(&self.name)?;
        }
        Ok(self.guard.is_some())
    }

    pub(crate) async fn acquire(&mut self, clock: &dyn Clock) -> io::Result<()> {
        self.queue.lines.wait(|lines| self.is_first(lines).then_some(())).await;
        while !self.try_acquire()? {
            clock.sleep(POLL).await;
        }
        Ok(())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.guard = None;
        self.queue.lines.update(|lines| {
            let line = lines.by_name.entry(self.name.clone()).or_default();
            line.retain(|&number| number != self.number);
            if line.is_empty() {
                lines.by_name.remove(&self.name);
            }
        });
    }
}
