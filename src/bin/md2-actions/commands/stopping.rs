//! Signals, and keeping an ear open for them.

use std::time::Duration;

use async_channel::Sender;
use futures::future::select;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use md2_actions::Refusal;

use super::io_refusal;

/// How many events may wait to be shown before the run waits too.
pub(super) const BACKLOG: usize = 32;
/// Output that nobody has read for this long counts as stuck.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// One item for each request to stop. It never ends.
pub(super) type Signals = BoxStream<'static, ()>;

/// Listens from now on for requests to stop. Steps run in groups of their own, and so miss Ctrl-C.
#[cfg(unix)]
pub(super) fn signals() -> Result<Signals, Refusal> {
    use tokio::signal::unix::{SignalKind, signal};

    let hangup = (!ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    let signals =
        kinds.map(signal).collect::<Result<Vec<_>, _>>().map_err(io_refusal("signals"))?;
    let streams = signals.into_iter().map(|mut it| stream::poll_fn(move |cx| it.poll_recv(cx)));
    Ok(stream::select_all(streams).boxed())
}

#[cfg(windows)]
pub(super) fn signals() -> Result<Signals, Refusal> {
    let mut signal = tokio::signal::windows::ctrl_c().map_err(io_refusal("signals"))?;
    Ok(stream::poll_fn(move |cx| signal.poll_recv(cx)).boxed())
}

/// Whether this was started by `nohup`, which a handler would undo.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    use std::io::IsTerminal;

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
        Some(mask) => mask & 1 == 1,
        // Only Linux tells. But `nohup` never leaves the output on a terminal.
        None => !std::io::stdout().is_terminal() && !std::io::stderr().is_terminal(),
    }
}

/// Has `feed` send events to their end, and calls `cancel` for each signal.
///
/// `show` gets them on a thread of its own, so that a full pipe does not keep a signal waiting.
/// Sending waits while `backlog` events are not shown yet.
pub(super) async fn drive<T: Send + 'static>(
    backlog: Option<usize>,
    feed: impl AsyncFnOnce(&Sender<T>),
    mut signals: Signals,
    cancel: impl Fn(),
    show: impl FnOnce(&mut dyn Iterator<Item = T>) + Send + 'static,
) {
    let (sender, receiver) = backlog.map_or_else(async_channel::unbounded, async_channel::bounded);
    let shown = tokio::task::spawn_blocking(move || {
        show(&mut std::iter::from_fn(|| receiver.recv_blocking().ok()))
    });
    let passed_on = async {
        feed(&sender).await;
        sender.close();
    };
    let given_up = async {
        signals.next().await;
        cancel();
        let (is_stuck, mut was_stuck) = (|| sender.is_full() || sender.is_closed(), false);
        while !(was_stuck && is_stuck()) {
            was_stuck = is_stuck();
            let again = signals.by_ref().for_each(async |()| cancel());
            let _ = tokio::time::timeout(PATIENCE, again).await;
        }
        sender.close();
    };
    futures::join!(select(shown, Box::pin(given_up)).map(drop), passed_on);
}
