//! A run under way.

mod asking;
mod attempt;
mod checkout;
mod driver;
mod effects;
mod ending;
mod events;
mod instant;
mod job_context;
mod kept;
mod label;
mod mailbox;

mod outcome;
mod questions;
mod recorder;
mod spans;
mod step;
mod stopwatch;
mod timers;
mod work;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::{FutureExt, StreamExt};

pub(crate) use driver::Driver;
pub(crate) use ending::stopped_finally;
pub use events::Events;
pub(crate) use job_context::{JobContext, Shared};
pub(crate) use mailbox::EventSender;

pub(crate) use stopwatch::{Stopwatch, TimeoutGuard};

use crate::{Control, Event, Report};

/// A run that has passed its checks. Await it for the [`Report`], or read its [`events`](Self::events).
///
/// It moves only while it is polled: until then its timeouts stall, and it keeps its place in the
/// card's queue. Dropping it stops the current steps at once, and leaves the run interrupted.
#[must_use = "a run does nothing until it is awaited, or its events are read"]
pub struct Run(Events);

impl Run {
    pub(crate) fn new(driver: Driver) -> Self {
        let (id, control) = (driver.run.run_id.clone(), driver.run.control.clone());
        Self(Events::new(id, control, |events| driver.drive(events).boxed()))
    }

    /// A run that has nothing left to do. Its only event is [`Event::RunEnded`].
    pub fn ended(report: Report) -> Self {
        let id = report.run_id.clone();
        Self(Events::new(id, Control::default(), |_| async { report }.boxed()))
    }

    /// The run's id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// A handle to cancel the run, or to talk to it.
    pub fn control(&self) -> Control {
        self.0.control.clone()
    }

    /// Turns the run into a stream of its events as they happen, in all branches at once.
    /// [`Event::step_id`] tells the branches apart.
    pub fn events(self) -> Events {
        self.0
    }
}

impl Future for Run {
    type Output = Report;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Report> {
        loop {
            match std::task::ready!(self.0.poll_next_unpin(cx)) {
                Some(Event::RunEnded { report, .. }) => return Poll::Ready(*report),
                Some(_) => {}
                None => panic!("a run was polled after it ended"),
            }
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("id", &self.0.id).finish_non_exhaustive()
    }
}
