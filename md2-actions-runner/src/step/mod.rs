//! An executor's link to the run.

mod capture;
mod gate;
mod turns;

use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::Limits;
use parking_lot::Mutex;
use serde_json::Value;

pub(crate) use capture::Capture;
pub use turns::Next;

use crate::run::{Assignment, EventSender};
use crate::watched::{Watched, race};
use crate::{Channel, Control, Conversation, Event, Progress, Runner, Usage};

/// An executor's link to the run, for one attempt: progress, cancellation, tools, approvals, turns.
///
/// Clones are cheap, and can go to other tasks. Once the attempt has ended they report nothing,
/// and deny everything.
#[derive(Clone)]
pub struct Step(Arc<Inner>);

struct Inner {
    runner: Runner,
    assignment: Arc<Assignment>,
    limits: Limits,
    control: Control,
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
    was_repaired: bool,
    /// The number of the last change that the host had reported when the conversation began.
    first_change: u64,
    tool_calls: u64,
}

impl Step {
    pub(crate) fn open(
        runner: &Runner,
        assignment: Arc<Assignment>,
        control: &Control,
        events: EventSender,
    ) -> Self {
        let limits = assignment.prepared.plan.catalog.host().limits();
        Self(Arc::new(Inner {
            runner: runner.clone(),
            assignment,
            limits,
            control: control.clone(),
            events,
            stopped: Watched::default(),
            record: Mutex::new(Record {
                capture: Capture::new(limits.output_bytes),
                ..Record::default()
            }),
        }))
    }

    pub(crate) fn stop(&self) {
        self.0.stopped.update(|stopped| *stopped = true);
    }

    pub(crate) fn close(&self) -> Record {
        self.stop();
        let record = std::mem::take(&mut *self.0.record.lock());
        if record.is_live {
            self.0.control.discard_inputs();
        }
        record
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

    /// Reports progress. It waits while the host is behind with reading events.
    pub async fn report(&self, progress: Progress) {
        let event = {
            let mut record = self.0.record.lock();
            match progress {
                Progress::Stdout(text) => {
                    record.capture.stdout.push(&text);
                    Event::Output { channel: Channel::Stdout, text }
                }
                Progress::Stderr(text) => {
                    record.capture.stderr.push(&text);
                    Event::Output { channel: Channel::Stderr, text }
                }
                Progress::Answer(text) => Event::Output { channel: Channel::Answer, text },
                Progress::Reasoning(text) => Event::Reasoning { text },
                Progress::ToolCall { id, name, input } => Event::ToolCall { id, name, input },
                Progress::ToolResult { id, outcome, output } => {
                    Event::ToolResult { id, outcome, output }
                }
                Progress::Usage(usage) => {
                    *record.usage.get_or_insert_default() += usage;
                    Event::Usage { usage }
                }
                Progress::Session(id) => {
                    record.conversation.get_or_insert_default().session = Some(id);
                    return;
                }
            }
        };
        self.0.events.send(event).await;
    }

    /// Asks the host whether the agent may use one of its own tools. With nobody to ask, it may not.
    ///
    /// Dropping the future withdraws the request.
    pub async fn approve(&self, tool: impl Into<String>, input: Value) -> bool {
        if !self.0.assignment.prepared.plan.request.interactive || self.is_cancelled() {
            return false;
        }
        let approval = self.0.control.open_approval();
        self.0
            .events
            .send(Event::ApprovalAsked { id: approval.id, tool: tool.into(), input })
            .await;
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
