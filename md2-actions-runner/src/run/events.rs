//! A run's events as they happen.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use foldhash::HashSet;
use futures::future::BoxFuture;
use futures::{FutureExt, Stream};

use super::mailbox::{EventSender, Mailbox};
use crate::{Control, Event, Report};

/// After this many batches of events, the stream yields, so that it cannot starve other futures.
const BATCHES_PER_TURN: u32 = 16;

/// The events of all of a run's branches, as they happen. Reading them drives the run, and the last is
/// [`Event::RunEnded`].
#[must_use = "a run does nothing until its events are read"]
pub struct Events {
    pub(super) id: String,
    pub(super) control: Control,
    driver: Option<BoxFuture<'static, Report>>,
    mailbox: Mailbox,
    ready: VecDeque<Event>,
    /// The steps that have started and not ended.
    running: HashSet<String>,
    batches: u32,
}

impl Events {
    pub(super) fn new(
        id: String,
        control: Control,
        drive: impl FnOnce(EventSender) -> BoxFuture<'static, Report>,
    ) -> Self {
        let mailbox = Mailbox::default();
        let driver = Some(drive(mailbox.sender()));
        Self {
            id,
            control,
            driver,
            mailbox,
            ready: VecDeque::new(),
            running: HashSet::default(),
            batches: 0,
        }
    }

    /// Drives the run while the caller cannot read events, so that timeouts and cancels still work.
    ///
    /// A step that prints waits meanwhile, and no event is lost. The future never completes: drop
    /// it to read events again.
    pub async fn keep_running(&mut self) -> Infallible {
        poll_fn(|cx| {
            self.mailbox.keep_running();
            if let Some(Poll::Ready(report)) =
                self.driver.as_mut().map(|driver| driver.poll_unpin(cx))
            {
                self.take_mail(cx);
                self.end(report);
            }
            Poll::Pending
        })
        .await
    }

    /// Moves the mailbox's events to `ready`. Returns whether there were any.
    fn take_mail(&mut self, cx: &Context) -> bool {
        let batch = self.mailbox.take(cx);
        let has_any = !batch.is_empty();
        batch.into_iter().for_each(|event| self.accept(event));
        has_any
    }

    fn end(&mut self, report: Report) {
        self.driver = None;
        self.mailbox.close();
        self.ready.push_back(Event::run_ended(report));
    }

    /// Keeps an event, unless a task that outlived its step sent it.
    fn accept(&mut self, event: Event) {
        let is_timely = match (event.step_id(), &event) {
            (None, _) | (_, Event::QuestionAsked { .. }) => true,
            (Some(step), Event::StepStarted { .. }) => self.running.insert(step.into()),
            (Some(step), Event::StepEnded { .. }) => self.running.remove(step),
            (Some(step), _) => self.running.contains(step),
        };
        if is_timely {
            self.ready.push_back(event);
        }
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
            let is_quiet = !self.take_mail(cx);
            match ended {
                Poll::Ready(report) => self.end(report),
                Poll::Pending if is_quiet => return Poll::Pending,
                Poll::Pending => {}
            }
        }
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("id", &self.id).finish_non_exhaustive()
    }
}
