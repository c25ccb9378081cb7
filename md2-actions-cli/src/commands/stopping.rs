//! Shows events while it listens for signals.

use std::sync::mpsc;
use std::time::Duration;

use async_channel::{Receiver, Sender};
use futures::future::select;
use futures::{FutureExt, StreamExt};
pub(super) use md2_actions_terminal::{Signals, Stop, signals};

/// How many events may wait to be shown before the run waits too.
pub(super) const BACKLOG: usize = 32;
/// Output that nobody has read for this long counts as stuck.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// The events, with a pause of one frame whenever a few have been shown. To be woken for each of them
/// would cost a quick step more than all the rest of the runner does.
///
/// There is no pause in a flood, nor once `feeding` is closed.
fn in_frames<T>(events: Receiver<T>, feeding: mpsc::Receiver<()>) -> impl Iterator<Item = T> {
    const FRAME: Duration = Duration::from_millis(5);
    let mut shown = 0;
    std::iter::from_fn(move || {
        if events.is_empty() && std::mem::take(&mut shown) < BACKLOG {
            let _ = feeding.recv_timeout(FRAME);
        }
        shown += 1;
        events.recv_blocking().ok()
    })
}

/// Has `feed` send events to their end, and calls `cancel` for each request to stop.
///
/// `show` gets them on a thread of its own, so that a full pipe does not keep a signal waiting.
/// Sending waits while `backlog` events are not shown yet.
pub(super) async fn drive<T: Send + 'static>(
    backlog: Option<usize>,
    feed: impl AsyncFnOnce(&Sender<T>),
    mut signals: Signals,
    cancel: impl Fn(Stop),
    show: impl FnOnce(&mut dyn Iterator<Item = T>) + Send + 'static,
) {
    let (sender, receiver) = backlog.map_or_else(async_channel::unbounded, async_channel::bounded);
    let (is_feeding, feeding) = mpsc::channel();
    let shown = tokio::task::spawn_blocking(move || show(&mut in_frames(receiver, feeding)));
    let passed_on = async {
        feed(&sender).await;
        sender.close();
        drop(is_feeding);
    };
    let given_up = async {
        cancel(signals.next().await.unwrap_or(Stop::Cancel));
        let (is_stuck, mut was_stuck) = (|| sender.is_full() || sender.is_closed(), false);
        while !(was_stuck && is_stuck()) {
            was_stuck = is_stuck();
            let again = signals.by_ref().for_each(async |stop| cancel(stop));
            let _ = tokio::time::timeout(PATIENCE, again).await;
        }
        sender.close();
    };
    futures::join!(select(shown, Box::pin(given_up)).map(drop), passed_on);
}
