//! Lets the calls of all branches through one at a time, in written order.

use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::Mutex;

use super::FakeClock;
use super::log::Position;
use crate::Clock;

#[derive(Debug, Default)]
pub(super) struct CallQueue {
    waiting: Mutex<BTreeSet<Position>>,
    last_passed: Mutex<Duration>,
}

/// Removes a call from the queue when dropped, so also when its step is stopped.
struct Waiting<'a>(&'a CallQueue, &'a Position);

impl CallQueue {
    /// Waits until `position` is the first in the queue. Fake time moves only while the run is idle, so
    /// by each tick every branch has made its next call.
    pub(super) async fn pass(&self, position: &Position, clock: &FakeClock, tick: Duration) {
        self.waiting.lock().insert(position.clone());
        let _waiting = Waiting(self, position);
        loop {
            clock.sleep(tick).await;
            let mut last_passed = self.last_passed.lock();
            if *last_passed < clock.elapsed() && self.waiting.lock().first() == Some(position) {
                *last_passed = clock.elapsed();
                return;
            }
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().remove(self.1);
    }
}
