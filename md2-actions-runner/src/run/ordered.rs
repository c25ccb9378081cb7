//! A run's events, one step at a time.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use foldhash::HashMap;
use futures::{Stream, StreamExt};

use super::{LiveEvent, LiveEvents};
use crate::{Channel, Event};

/// The most text that is buffered for other branches. More is cut, because making a branch wait
/// could deadlock the run.
const MAX_HELD_BYTES: usize = 16 << 20;
/// About what an event costs beside its text.
const EVENT_BYTES: usize = 128;

/// The events of a run. Reading them drives the run, and the last is [`Event::RunEnded`].
///
/// The events between a step's start and its end belong to that step. Meanwhile, steps in other
/// branches go on, and their events are buffered, except for approvals and questions. Past 16 MiB,
/// their further output is cut from the events, but is still in their reports.
#[must_use = "a run does nothing until its events are read"]
pub struct Events {
    live: LiveEvents,
    ready: VecDeque<Event>,
    /// The steps that are not shown to their end yet, in order. The first is being shown.
    order: VecDeque<Arc<str>>,
    held: HashMap<Arc<str>, Held>,
    held_bytes: usize,
}

#[derive(Default)]
struct Held {
    events: Vec<Event>,
    bytes: usize,
    cut_bytes: usize,
    end: Option<Event>,
}

impl Events {
    pub(super) fn new(live: LiveEvents) -> Self {
        Self {
            live,
            ready: VecDeque::new(),
            order: VecDeque::new(),
            held: HashMap::default(),
            held_bytes: 0,
        }
    }

    fn sort(&mut self, LiveEvent { step, event }: LiveEvent) {
        let needs_a_person =
            matches!(event, Event::ApprovalAsked { .. } | Event::ApprovalWithdrawn { .. });
        let Some(step) = step.filter(|_| !needs_a_person) else {
            return self.ready.push_back(event);
        };
        if let Event::StepStarted { .. } = event {
            self.order.push_back(step.clone());
        }
        if self.order.front() != Some(&step) {
            return self.hold(step, event);
        }
        let has_ended = matches!(event, Event::StepEnded { .. });
        self.ready.push_back(event);
        if has_ended {
            self.show_next();
        }
    }

    fn hold(&mut self, step: Arc<str>, event: Event) {
        let held = self.held.entry(step).or_default();
        let bytes = match &event {
            Event::StepEnded { .. } => {
                held.end = Some(event);
                return;
            }
            Event::Output { text, .. } | Event::Reasoning { text } => text.len(),
            _ => return held.events.push(event),
        };
        if held.cut_bytes > 0 || self.held_bytes > MAX_HELD_BYTES {
            held.cut_bytes += bytes;
        } else {
            held.bytes += bytes + EVENT_BYTES;
            self.held_bytes += bytes + EVENT_BYTES;
            held.events.push(event);
        }
    }

    /// Moves on from a step that has ended, to the first that has not.
    fn show_next(&mut self) {
        while self.order.pop_front().is_some()
            && let Some(held) = self.order.front().and_then(|step| self.held.remove(step))
        {
            self.held_bytes -= held.bytes;
            self.ready.extend(held.events);
            if held.cut_bytes > 0 {
                let text = format!("\n[… {} bytes cut …]\n", held.cut_bytes);
                self.ready.push_back(Event::Output { channel: Channel::Stderr, text });
            }
            let Some(end) = held.end else { break };
            self.ready.push_back(end);
        }
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        while self.ready.is_empty()
            && let Some(live) = ready!(self.live.poll_next_unpin(cx))
        {
            self.sort(live);
        }
        Poll::Ready(self.ready.pop_front())
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("id", &self.live.id).finish_non_exhaustive()
    }
}
