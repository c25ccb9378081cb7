//! Counts the work of a match, to limit it and to pause it.

use std::future::poll_fn;
use std::task::Poll;

const BASE_WORK: usize = 10_000_000;
const WORK_PER_BYTE: usize = 256;
/// The work between two pauses, which takes about a millisecond.
const WORK_PER_PAUSE: usize = 200_000;

pub(super) struct OutOfWork;

pub(super) type Result<T> = std::result::Result<T, OutOfWork>;

pub(super) struct Work {
    left: usize,
    since_pause: usize,
}

impl Work {
    pub(super) fn allowed_for(text: &str) -> Self {
        let left = text.len().saturating_mul(WORK_PER_BYTE).saturating_add(BASE_WORK);
        Self { left, since_pause: 0 }
    }

    pub(super) fn spend(&mut self, work: usize) -> Result<()> {
        self.left = self.left.checked_sub(work).ok_or(OutOfWork)?;
        self.since_pause += work;
        Ok(())
    }

    pub(super) fn needs_pause(&self) -> bool {
        self.since_pause > WORK_PER_PAUSE
    }

    /// Yields once, so that other futures can run and the caller can abandon the match.
    pub(super) async fn pause(&mut self) {
        poll_fn(|cx| {
            if std::mem::take(&mut self.since_pause) == 0 {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}
