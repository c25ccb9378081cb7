//! The changes to cards and diagrams that a host reports.

use std::collections::HashMap;

use md2_actions_core::Context;

use super::Runner;

/// The changes to cards and diagrams that the host has reported. `autoFinish` watches these.
#[derive(Default)]
pub(crate) struct ReportedChanges {
    /// The number of the last report.
    pub(crate) last: u64,
    /// For each card and state, the number of the last report that had the card in that state.
    states: HashMap<(String, String), u64>,
}

impl ReportedChanges {
    pub(crate) fn entered(&self, card: &str, state: &str, since: u64) -> bool {
        self.states.get(&(card.into(), state.into())).is_some_and(|&report| report > since)
    }
}

impl Runner {
    /// Reports that a card or a diagram file has changed, so that live sessions check their `autoFinish`.
    pub fn changed(&self, context: &Context) {
        self.0.changes.update(|changes| {
            changes.last += 1;
            if let Some((card, state)) = context.card_id().zip(context.get("state")) {
                changes.states.insert((card.into(), state.into()), changes.last);
            }
        });
    }
}
