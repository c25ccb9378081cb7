//! The channel that carries events from a run's steps to its stream.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Context;

use futures::task::AtomicWaker;
use parking_lot::Mutex;

use crate::watched::Watched;
use crate::{Event, Observer, Report};

/// A step that reports faster than the host reads waits once this many events are unread.
const BACKLOG: usize = 32;

/// The channel's reading end. Once it is closed or dropped, events are discarded and no sender waits.
#[derive(Default)]
pub(super) struct Mailbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Watched<State>,
    reader: AtomicWaker,
}

#[derive(Default)]
struct State {
    unread: VecDeque<Event>,
    is_closed: bool,
    /// Whether the host drives the run while it cannot take events.
    is_kept_running: bool,
}

#[derive(Clone)]
pub(crate) struct EventSender {
    shared: Arc<Shared>,
    observers: Arc<Mutex<Vec<Observer>>>,
}

/// A run's observers. Dropping this drops them, even if a task that outlived its step has a sender.
pub(super) struct Observers(Arc<Mutex<Vec<Observer>>>);

impl FromIterator<Observer> for Observers {
    fn from_iter<I: IntoIterator<Item = Observer>>(observers: I) -> Self {
        Self(Arc::new(Vec::from_iter(observers).into()))
    }
}

impl Observers {
    /// Tells them of the run's end, and gives the report back.
    pub(super) fn end(&self, report: Report) -> Report {
        let event = Event::run_ended(report);
        self.0.lock().iter_mut().for_each(|observe| observe(&event));
        let Event::RunEnded { report, .. } = event else { unreachable!() };
        *report
    }
}

impl Drop for Observers {
    fn drop(&mut self) {
        self.0.lock().clear();
    }
}

impl State {
    fn has_room(&self) -> bool {
        self.is_closed || self.unread.len() < BACKLOG
    }
}

impl Mailbox {
    pub(super) fn sender(&self) -> EventSender {
        EventSender { shared: self.0.clone(), observers: Arc::default() }
    }

    /// Takes all unread events. The task is woken when more arrive.
    pub(super) fn take(&self, cx: &Context) -> VecDeque<Event> {
        self.0.reader.register(cx.waker());
        if self.0.state.read(|state| state.unread.is_empty()) {
            return VecDeque::new();
        }
        self.0.state.update(|state| {
            state.is_kept_running = false;
            std::mem::take(&mut state.unread)
        })
    }

    pub(super) fn keep_running(&self) {
        if !self.0.state.read(|state| state.is_kept_running) {
            self.0.state.update(|state| state.is_kept_running = true);
        }
    }

    pub(super) fn close(&self) {
        self.0.state.update(|state| state.is_closed = true);
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.close();
    }
}

impl EventSender {
    pub(super) fn observed_by(self, observers: &Observers) -> Self {
        Self { observers: observers.0.clone(), ..self }
    }

    /// Sends an event, and then waits while the host is behind with reading.
    pub(crate) async fn send(&self, event: Event) {
        self.send_now(event);
        self.shared.state.wait(|state| state.has_room().then_some(())).await;
    }

    /// Like `send`, but does not wait while the host calls `keep_running`: the driver must still handle
    /// timeouts.
    pub(super) async fn announce(&self, event: Event) {
        self.send_now(event);
        self.shared
            .state
            .wait(|state| (state.has_room() || state.is_kept_running).then_some(()))
            .await;
    }

    /// Sends an event without waiting for room in the backlog.
    pub(crate) fn send_now(&self, event: Event) {
        for observe in self.observers.lock().iter_mut() {
            observe(&event);
        }
        self.shared.state.update(|state| {
            if !state.is_closed {
                state.unread.push_back(event);
            }
        });
        self.shared.reader.wake();
    }
}
