//! Requests to stop.

use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::io_refusal;
use crate::Refusal;

/// One item for each request to stop. It never ends.
pub type Signals = BoxStream<'static, ()>;

/// Listens from now on for requests to stop. Steps run in process groups of their own and miss
/// Ctrl-C, so the caller must cancel them.
#[cfg(unix)]
pub fn signals() -> Result<Signals, Refusal> {
    use tokio::signal::unix::{SignalKind, signal};

    let hangup = (!ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    let signals =
        kinds.map(signal).collect::<Result<Vec<_>, _>>().map_err(io_refusal("signals"))?;
    let streams =
        signals.into_iter().map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx)));
    Ok(stream::select_all(streams).boxed())
}

#[cfg(windows)]
pub fn signals() -> Result<Signals, Refusal> {
    let mut signal = tokio::signal::windows::ctrl_c().map_err(io_refusal("signals"))?;
    Ok(stream::poll_fn(move |cx| signal.poll_recv(cx)).boxed())
}

/// Whether `SIGHUP` is ignored, as under `nohup`. Installing a handler would undo that.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    use std::io::IsTerminal;

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
        Some(mask) => mask & 1 == 1,
        // Only Linux shows the ignored signals. Elsewhere, guess: `nohup` never leaves the output
        // on a terminal.
        None => !std::io::stdout().is_terminal() && !std::io::stderr().is_terminal(),
    }
}
