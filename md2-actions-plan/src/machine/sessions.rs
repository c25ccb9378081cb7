//! The conversations that prompts share by their `session`.
//!
//! One belongs to the item that it was begun in, or else to the run.

use std::sync::Arc;

use md2_actions_plugin::journal::StepEntry;

use super::frame::{Frame, FrameId};
use super::transition::Transition;
use super::visible::ScopeId;

/// The attempts of a session so far, in order.
pub(crate) type Session = Arc<Vec<Arc<StepEntry>>>;

impl Transition<'_> {
    /// The scope that has the session with this name, or that is to get it.
    fn home_of(&self, name: &str, from: ScopeId) -> ScopeId {
        let (scopes, mut nearest) = (&self.machine.scopes, None);
        for id in std::iter::successors(Some(from), |&id| scopes[id].parent) {
            let scope = &scopes[id];
            if scope.sessions.contains_key(name) {
                return id;
            }
            if scope.item_jobs.is_some() || scope.parent.is_none() {
                nearest.get_or_insert(id);
            }
            // Items that run at once must not talk into one conversation.
            if scope.item_jobs > Some(1) {
                break;
            }
        }
        nearest.unwrap_or(from)
    }

    pub(super) fn session(&self, frame: FrameId) -> Option<Session> {
        let Frame { node, inherited, .. } = self.machine.frames[frame];
        let name = self.program.session_of(node)?;
        self.machine.scopes[self.home_of(name, inherited.scope)].sessions.get(name).cloned()
    }

    /// An attempt that got no answer is left out, since the agent may never have begun its session.
    pub(super) fn add_to_session(&mut self, frame: FrameId, attempt: &Arc<StepEntry>) {
        let Frame { node, inherited, .. } = self.machine.frames[frame];
        let mut turns = attempt.conversation.iter().flat_map(|conversation| &conversation.turns);
        if let Some(name) = self.program.session_of(node)
            && (attempt.error.is_none() || turns.any(|turn| turn.answer.is_some()))
        {
            let home = self.home_of(name, inherited.scope);
            Arc::make_mut(self.machine.scopes[home].sessions.entry(name.into()).or_default())
                .push(attempt.clone());
        }
    }
}
