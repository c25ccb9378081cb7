//! Signals, and keeping an ear open for them.

use std::time::Duration;

use futures::future::select;
use futures::{FutureExt, Stream, StreamExt};
use md2_actions::Refusal;

use super::io_refusal;

/// How many events may wait to be shown before the run waits too.
const BACKLOG: usize = 32;
/// After a signal, output that nobody has read for this long is given up.
const PATIENCE: Duration = Duration::from_secs(1);

/// Listens from now on for a request to stop. Steps run in groups of their own, and so miss Ctrl-C.
#[cfg(unix)]
pub(super) fn interrupted() -> Result<impl Future<Output = ()>, Refusal> {
    use tokio::signal::unix::{SignalKind, signal};

    let hangup = (!ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    let mut signals =
        kinds.map(signal).collect::<Result<Vec<_>, _>>().map_err(io_refusal("signals"))?;
    Ok(async move {
        futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

#[cfg(windows)]
pub(super) fn interrupted() -> Result<impl Future<Output = ()>, Refusal> {
    let mut signal = tokio::signal::windows::ctrl_c().map_err(io_refusal("signals"))?;
    Ok(async move { signal.recv().await.unwrap_or_default() })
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

/// Reads `events` to their end, and calls `cancel` when `stop` is ready.
///
/// `show` gets them on a thread of its own, so that a full pipe does not keep a signal waiting.
pub(super) async fn drive<T: Send + 'static>(
    events: impl Stream<Item = T>,
    stop: impl Future<Output = ()>,
    cancel: impl FnOnce(),
    show: impl FnOnce(&mut dyn Iterator<Item = T>) + Send + 'static,
) {
    let (sender, receiver) = async_channel::bounded(BACKLOG);
    let shown = tokio::task::spawn_blocking(move || {
        show(&mut std::iter::from_fn(|| receiver.recv_blocking().ok()))
    });
    let passed_on = async {
        events.for_each(async |event| drop(sender.send(event).await)).await;
        sender.close();
    };
    let given_up = async {
        stop.await;
        cancel();
        let (is_stuck, mut was_stuck) = (|| sender.is_full() || sender.is_closed(), false);
        while !(was_stuck && is_stuck()) {
            was_stuck = is_stuck();
            tokio::time::sleep(PATIENCE).await;
        }
        sender.close();
    };
    futures::join!(select(shown, Box::pin(given_up)).map(drop), passed_on);
}
