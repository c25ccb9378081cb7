use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::future::BoxFuture;
use parking_lot::Mutex;

use crate::Clock;

/// 2030-01-01T00:00:00Z.
const START: Duration = Duration::from_secs(1_893_456_000);

/// Bounds `block_on`: a future that polls for something that never comes would set timers for ever.
const MAX_JUMPS: usize = 100_000;

/// A clock that moves only when it is told to. Clones share their time.
///
/// It starts at midnight UTC on 1 January 2030.
///
/// ```
/// use std::time::Duration;
/// use md2_actions_runner::{Clock, testing::FakeClock};
///
/// let clock = FakeClock::new();
/// clock.block_on(clock.sleep(Duration::from_secs(3600)));
/// assert_eq!(clock.elapsed(), Duration::from_secs(3600));
/// ```
#[derive(Debug, Clone)]
pub struct FakeClock(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    wall: SystemTime,
    elapsed: Duration,
    timers: BTreeMap<TimerKey, Waker>,
    timers_made: u64,
}

/// When a timer is due, and a number that tells it from others that are due then.
type TimerKey = (Duration, u64);

impl FakeClock {
    /// A clock at its start.
    pub fn new() -> Self {
        let (wall, elapsed) = (UNIX_EPOCH + START, Duration::ZERO);
        Self(Arc::new(Mutex::new(State { wall, elapsed, timers: BTreeMap::new(), timers_made: 0 })))
    }

    /// The time that has passed for timers.
    pub fn elapsed(&self) -> Duration {
        self.0.lock().elapsed
    }

    /// Lets time pass, and wakes the timers that fall due.
    pub fn advance(&self, duration: Duration) {
        let due: Vec<_> = {
            let mut state = self.0.lock();
            state.wall = state.wall.checked_add(duration).unwrap_or(state.wall);
            state.elapsed = state.elapsed.saturating_add(duration);
            let now = state.elapsed;
            state.timers.extract_if(..=(now, u64::MAX), |_, _| true).collect()
        };
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }

    /// Sets the wall clock and leaves the timers alone, as a laptop's sleep does.
    pub fn set(&self, now: SystemTime) {
        self.0.lock().wall = now;
    }

    /// Runs a future on this thread, and jumps to the next timer whenever it is idle.
    ///
    /// # Panics
    /// If the future can never finish. Waiting for another thread counts as that, and so does
    /// still waiting after 100,000 jumps.
    #[track_caller]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.try_block_on(future)
            .expect("the future can never finish: nothing will end what it waits for")
    }

    pub(super) fn try_block_on<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let woken = Arc::new(Woken::default());
        let waker = Waker::from(woken.clone());
        let mut future = pin!(future);
        let mut jumps = 0..MAX_JUMPS;
        loop {
            if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Some(value);
            }
            while !woken.0.swap(false, Ordering::Relaxed) {
                jumps.next()?;
                self.advance(self.until_next_timer()?);
            }
        }
    }

    fn until_next_timer(&self) -> Option<Duration> {
        let state = self.0.lock();
        state.timers.keys().next().map(|&(due, _)| due - state.elapsed)
    }
}

impl Default for FakeClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for FakeClock {
    fn now(&self) -> SystemTime {
        self.0.lock().wall
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let mut state = self.0.lock();
        state.timers_made += 1;
        let key = (state.elapsed.saturating_add(duration), state.timers_made);
        Box::pin(Timer { clock: self.clone(), key })
    }
}

struct Timer {
    clock: FakeClock,
    key: TimerKey,
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.clock.0.lock();
        if state.elapsed >= self.key.0 {
            return Poll::Ready(());
        }
        state.timers.insert(self.key, cx.waker().clone());
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.clock.0.lock().timers.remove(&self.key);
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
