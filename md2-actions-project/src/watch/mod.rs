//! Runs that start themselves.

mod cards;
mod entries;
mod files;
mod runs;
mod session;
mod triggers;

use std::fmt;
use std::path::PathBuf;
use std::pin::Pin;

use std::task::Poll;

use futures::channel::mpsc;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use md2_actions_core::{Catalog, Context, Refusal};
use md2_actions_runner::{Control, Event};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Project;

/// Watches a project: reloads its definitions, and fires its state triggers and schedules.
///
/// Reading the stream drives the watcher, and dropping it cancels the runs that it has started.
#[must_use = "a watcher does nothing until its events are read"]
pub struct Watcher {
    control: WatchControl,
    events: BoxStream<'static, WatchEvent>,
}

/// Something that a [`Watcher`] saw or did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum WatchEvent {
    /// The definitions changed, and this is the new catalog.
    Reloaded(Catalog),
    /// Cards were added, changed or removed, and these are all of them now.
    Cards(Vec<Context>),
    /// A card became busy or free, in this process or another.
    #[non_exhaustive]
    Busy {
        /// The card.
        card: Context,
        /// Whether a run holds it.
        busy: bool,
    },
    /// A run was started.
    #[non_exhaustive]
    Started {
        /// The run's id.
        run_id: String,
        /// The id of its action.
        action: String,
        /// The context that the run was started on.
        context: Context,
        /// Whether a trigger or a schedule started the run.
        cause: Cause,
        /// A handle to cancel the run.
        control: Control,
    },
    /// Something happened in a run that the watcher started.
    #[non_exhaustive]
    Run {
        /// The run's id.
        run_id: String,

        /// What happened.
        event: Event,
    },
    /// A run was refused, a loop was stopped, or a file or folder is at fault or has warnings.
    /// Watching goes on.
    Problem(Refusal),
}

/// What started a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cause {
    /// A card entered a state.
    Trigger,
    /// A schedule fell due.
    Schedule,
}

/// Controls a [`Watcher`] from any task. Calls made before the watcher's stream is first read apply
/// from the start.
#[derive(Debug, Clone)]
pub struct WatchControl(mpsc::UnboundedSender<Notice>);

#[derive(Debug)]
enum Notice {
    Triggers(bool),
    Schedules(bool),

    Card(Context),
    CheckBusy(Context),
    Files(Vec<PathBuf>),
    /// Files that have changed, and are complete.
    Written(Vec<PathBuf>),
    Problem(Refusal),
    Stop,
    ForceStop,
}

impl WatchControl {
    fn send(&self, notice: Notice) {
        // A watcher that has ended needs no news.
        let _ = self.0.unbounded_send(notice);
    }

    /// Turns state triggers on or off. They start on.
    pub fn triggers(&self, on: bool) {
        self.send(Notice::Triggers(on));
    }

    /// Turns schedules on or off. They start on.
    pub fn schedules(&self, on: bool) {
        self.send(Notice::Schedules(on));
    }

    /// Reports a card as the host has it, without waiting for its file to change.
    pub fn card_changed(&self, card: Context) {
        self.send(Notice::Card(card));
    }

    /// Asks for a [`WatchEvent::Busy`] now if the card's state has changed, not at the next poll.
    pub fn check_busy(&self, card: Context) {
        self.send(Notice::CheckBusy(card));
    }

    /// Cancels the runs that the watcher started. Its stream ends when they have.
    pub fn stop(&self) {
        self.send(Notice::Stop);
    }

    /// Like `stop`, and stops their `finally` too.
    pub fn force_stop(&self) {
        self.stop();
        self.send(Notice::ForceStop);
    }
}

impl Project {
    /// Starts watching. Triggers fire only for later moves, not for the states that cards are in
    /// now.
    ///
    /// # Errors
    /// If the system refuses to watch files.
    pub fn watch(&self) -> Result<Watcher, Refusal> {
        let ((notices, inbox), (events, outbox)) = (mpsc::unbounded(), async_channel::bounded(32));
        let control = WatchControl(notices);
        let session = session::Session::new(self.clone(), control.clone(), events)?;
        let driver = session.run(inbox).into_stream().filter_map(async |()| None);
        Ok(Watcher { control, events: stream::select(outbox, driver).boxed() })
    }

    /// The catalog after each change to the definitions. No trigger or schedule fires.
    ///
    /// # Errors
    /// If the files cannot be watched.
    pub fn reloads(&self) -> Result<BoxStream<'static, Catalog>, Refusal> {
        let watcher = self.watch()?;
        watcher.control.triggers(false);
        watcher.control.schedules(false);
        let reloads = watcher.filter_map(async |event| match event {
            WatchEvent::Reloaded(catalog) => Some(catalog),
            _ => None,
        });
        Ok(reloads.boxed())
    }
}

impl Watcher {
    /// A handle to control or stop this watcher.
    pub fn control(&self) -> WatchControl {
        self.control.clone()
    }
}

impl Stream for Watcher {
    type Item = WatchEvent;

    fn poll_next(
        mut self: Pin<&mut Self>,
        cx: &mut std::task::Context<'_>,
    ) -> Poll<Option<WatchEvent>> {
        self.events.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watcher").finish_non_exhaustive()
    }
}
