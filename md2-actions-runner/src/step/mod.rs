//! An executor's link to the run.

mod capture;
mod gate;
mod reporting;
mod turns;

use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::Limits;
use parking_lot::Mutex;
use serde_json::Value;

pub(crate) use capture::{Capture, is_cut_mark};
pub use turns::Next;

use crate::run::{Assignment, EventSender, Shared};
use crate::watched::{Watched, race};
use crate::{Conversation, Event, StepError, Usage};

/// An executor's link to the run, for one attempt: progress, cancellation, tools, approvals, turns.
///
/// Clones are cheap, and can go to other tasks. Once the attempt has ended they report nothing,
/// and deny everything.
#[derive(Clone)]
pub struct Step(Arc<Inner>);

struct Inner {
    assignment: Arc<Assignment>,
    limits: Limits,
    events: EventSender,
    stopped: Watched<bool>,
    record: Mutex<Record>,
}

/// What a step has reported so far.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) capture: Capture,
    pub(crate) usage: Option<Usage>,
    pub(crate) conversation: Option<Conversation>,
    pub(crate) is_live: bool,
    /// Whether the executor has been told to finish.
    pub(crate) was_finished: bool,
    /// Set if what it used has passed a budget.
    pub(crate) overdraft: Option<StepError>,
    held: reporting::Held,
    has_timed_out: bool,
    was_in_time: bool,
    was_repaired: bool,
    /// The number of the last change that the host had reported when the conversation began.
    first_change: u64,
    tool_calls: u64,
}

impl Step {
    pub(crate) fn open(assignment: Arc<Assignment>, events: EventSender) -> Self {
        let limits = assignment.run.prepared.plan.catalog.host().limits();
        Self(Arc::new(Inner {
            assignment,
            limits,
            events,
            stopped: Watched::default(),
            record: Mutex::new(Record {
                capture: Capture::new(limits.output_bytes),
                ..Record::default()
            }),
        }))
    }

    fn run(&self) -> &Shared {
        &self.0.assignment.run
    }

    pub(crate) fn stop(&self) {
        self.0.stopped.update(|stopped| *stopped = true);
    }

    pub(crate) fn close(&self) -> Record {
        self.stop();
        let record = std::mem::take(&mut *self.0.record.lock());
        if record.is_live {
            self.run().control.discard_inputs();
        }
        record
    }

    pub(crate) fn note_timeout(&self) {
        self.0.record.lock().has_timed_out = true;
    }

    pub(crate) fn was_in_time(&self) -> bool {
        self.0.record.lock().was_in_time
    }

    /// Says that the program had exited when the step was stopped, and only its output was awaited.
    ///
    /// Returns whether its result still counts, as it does after a timeout.
    #[doc(hidden)]
    pub fn had_exited(&self) -> bool {
        let mut record = self.0.record.lock();
        record.was_in_time = record.has_timed_out;
        record.was_in_time
    }

    /// `RUN/ATTEMPT`, by which the processes that it starts are known.
    #[doc(hidden)]
    pub fn mark(&self) -> String {
        self.0.assignment.mark()
    }

    /// The host's limits.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// Whether the work should stop: the run was cancelled, the attempt timed out, or it is over.
    pub fn is_cancelled(&self) -> bool {
        self.0.stopped.read(|&stopped| stopped)
    }

    /// Waits until the work should stop.
    pub async fn cancelled(&self) {
        self.0.stopped.wait(|stopped| stopped.then_some(())).await;
    }

    /// Asks the host whether the agent may use one of its own tools. With nobody to ask, it may not.
    ///
    /// Dropping the future withdraws the request.
    pub async fn approve(&self, tool: impl Into<String>, input: Value) -> bool {
        if !self.run().prepared.plan.request.interactive || self.is_cancelled() {
            return false;
        }
        let approval = self.run().control.open_approval();
        self.emit(Event::ApprovalAsked { id: approval.id, tool: tool.into(), input }).await;
        let mut asked = Asked { step: self, open: Some(approval.id) };
        let allowed = race(self.cancelled().map(|()| false), approval.answer()).await;
        asked.open = None;
        allowed
    }
}

/// Tells the host if a request for approval is dropped before its answer.
struct Asked<'a> {
    step: &'a Step,
    open: Option<u64>,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.open.filter(|_| !self.step.is_cancelled()) {
            self.step.0.events.send_now(Event::ApprovalWithdrawn { id });
        }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step")
            .field("action", &self.0.assignment.action().id)
            .finish_non_exhaustive()
    }
}
