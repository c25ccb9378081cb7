//! A run under way.

mod assignment;
mod attempt;
mod driver;
mod mailbox;
mod outcome;
mod typed_output;

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};

pub(crate) use assignment::Assignment;
#[cfg(feature = "testing")]
pub(crate) use attempt::GRACE;
pub(crate) use driver::Driver;
pub(crate) use mailbox::EventSender;
pub(crate) use outcome::matching_rules;
pub(crate) use typed_output::typed_answer;

use crate::{Control, Event, Report};
use mailbox::{Envelope, Mailbox};

/// A run that is always ready lets other futures have a turn after this many batches of events.
const BATCHES_PER_TURN: u32 = 16;

/// A run that has passed its checks. Await it for the [`Report`], or read its [`events`](Self::events).
///
/// It moves only while it is polled: until then its timeouts stall, and it keeps its place in the
/// card's queue. Dropping it stops the current step at once, and leaves the run interrupted.
#[must_use = "a run does nothing until it is awaited, or its events are read"]
pub struct Run(Events);

/// The events of a run. Reading them drives the run, and the last is [`Event::RunEnded`].
#[must_use = "a run does nothing until its events are read"]
pub struct Events {
    id: String,
    control: Control,
    driver: Option<BoxFuture<'static, Report>>,
    mailbox: Mailbox,
    ready: VecDeque<Event>,
    steps_started: usize,
    in_step: bool,
    batches: u32,
}

impl Run {
    pub(crate) fn new(driver: Driver) -> Self {
        let mailbox = Mailbox::default();
        Self(Events {
            id: driver.run_id.clone(),
            control: driver.control.clone(),
            driver: Some(Box::pin(driver.drive(mailbox.sender()))),
            mailbox,
            ready: VecDeque::new(),
            steps_started: 0,
            in_step: false,
            batches: 0,
        })
    }

    /// The run's id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// A handle to cancel the run, or to talk to it.
    pub fn control(&self) -> Control {
        self.0.control.clone()
    }

    /// Turns the run into its events.
    pub fn events(self) -> Events {
        self.0
    }
}

impl Future for Run {
    type Output = Report;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Report> {
        loop {
            match std::task::ready!(self.0.poll_next_unpin(cx)) {
                Some(Event::RunEnded { report }) => return Poll::Ready(*report),
                Some(_) => {}
                None => panic!("a run was polled after it ended"),
            }
        }
    }
}

impl Events {
    /// Keeps an event, unless a task that outlived its step sent it.
    fn accept(&mut self, (step, event): Envelope) {
        match event {
            Event::StepStarted { .. } => {
                (self.steps_started, self.in_step) = (self.steps_started + 1, true)
            }
            Event::StepEnded { .. } => self.in_step = false,
            _ if step.is_some_and(|step| !self.in_step || step != self.steps_started) => return,
            _ => {}
        }
        self.ready.push_back(event);
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Poll::Ready(Some(event));
            }
            self.batches = (self.batches + 1) % BATCHES_PER_TURN;
            if self.batches == 0 && self.driver.is_some() {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            let Some(driver) = &mut self.driver else { return Poll::Ready(None) };
            // The driver gets a turn before each batch, so a flood of output cannot delay a cancel.
            let ended = driver.poll_unpin(cx);
            let batch = self.mailbox.take(cx);
            let received = batch.len();
            batch.into_iter().for_each(|envelope| self.accept(envelope));
            match ended {
                Poll::Ready(report) => {
                    self.driver = None;
                    self.mailbox.close();
                    self.ready.push_back(Event::RunEnded { report: Box::new(report) });
                }
                Poll::Pending if received == 0 => return Poll::Pending,
                Poll::Pending => {}
            }
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("id", &self.0.id).finish_non_exhaustive()
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("id", &self.id).finish_non_exhaustive()
    }
}
