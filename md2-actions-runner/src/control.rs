use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::Next;
use crate::watched::Watched;

/// Steers a run from anywhere. No method waits, and after the run's end none does anything.
#[derive(Debug, Clone, Default)]
pub struct Control(Arc<Watched<State>>);

#[derive(Debug, Default)]
struct State {
    cancelled: bool,
    inputs: VecDeque<Next>,
    /// The approvals that were asked for, with their answers.
    approvals: HashMap<u64, Option<bool>>,
    last_approval: u64,
}

impl Control {
    /// Stops the current step, and runs no further ones. A queued run leaves the queue.
    pub fn cancel(&self) {
        self.0.update(|state| state.cancelled = true);
    }

    /// Sends a message to the live session, as soon as it waits for one.
    pub fn send(&self, text: impl Into<String>) {
        self.0.update(|state| state.inputs.push_back(Next::Message(text.into())));
    }

    /// Ends the live session once it has answered what was sent, and lets the chain go on.
    pub fn finish(&self) {
        self.0.update(|state| state.inputs.push_back(Next::Finish));
    }

    /// Answers an [`Event::ApprovalAsked`](crate::Event::ApprovalAsked). Returns whether it was open.
    pub fn answer(&self, id: u64, allow: bool) -> bool {
        self.0.update(|state| {
            let open = state.approvals.get_mut(&id).filter(|answer| answer.is_none());
            open.map(|answer| *answer = Some(allow)).is_some()
        })
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.read(|state| state.cancelled)
    }

    pub(crate) async fn cancelled(&self) {
        self.0.wait(|state| state.cancelled.then_some(())).await;
    }

    pub(crate) async fn next_input(&self) -> Next {
        self.0.wait(|state| state.inputs.pop_front()).await
    }

    /// Drops what was meant for a session that has ended, so that it does not reach the next.
    pub(crate) fn discard_inputs(&self) {
        self.0.update(|state| state.inputs.clear());
    }

    pub(crate) fn open_approval(&self) -> Approval<'_> {
        let id = self.0.update(|state| {
            state.last_approval += 1;
            state.approvals.insert(state.last_approval, None);
            state.last_approval
        });
        Approval { control: self, id }
    }
}

/// A question that is open for as long as this lives.
pub(crate) struct Approval<'a> {
    control: &'a Control,
    pub(crate) id: u64,
}

impl Approval<'_> {
    pub(crate) async fn answer(&self) -> bool {
        self.control.0.wait(|state| *state.approvals.get(&self.id)?).await
    }
}

impl Drop for Approval<'_> {
    fn drop(&mut self) {
        self.control.0.update(|state| state.approvals.remove(&self.id));
    }
}
