//! What a session of Claude Code has used.
//!
//! Each request to the model is counted as soon as it leads to another, so that a budget can stop
//! a turn. The turn's result then adds whatever that has missed.

use std::collections::HashMap;

use md2_actions_plugin::Usage;

use super::messages::{Tokens, TurnResult};

pub(super) struct Meter {
    /// The tokens of this turn's requests, by the id of the reply. A reply is printed several times.
    requests: HashMap<String, Usage>,
    /// The sum of `requests`.
    seen: Usage,
    /// How much of this turn has been handed out.
    counted: Usage,
    /// The reply that the main agent is streaming.
    streaming: String,
    /// The session's totals at the last result. They are unknown in a session that was resumed.
    tokens_so_far: Option<Usage>,
    cost_so_far: Option<f64>,
}

impl Meter {
    pub(super) fn new(is_new_session: bool) -> Self {
        Self {
            requests: HashMap::new(),
            seen: Usage::default(),
            counted: Usage::default(),
            streaming: String::new(),
            tokens_so_far: is_new_session.then(Usage::default),
            cost_so_far: is_new_session.then_some(0.0),
        }
    }

    pub(super) fn see(&mut self, reply: String, tokens: &Tokens) {
        let known = self.requests.entry(reply).or_default();
        let more = excess(tokens.total(), *known);
        *known += more;
        self.seen += more;
    }

    pub(super) fn begin_stream(&mut self, reply: String, tokens: &Tokens) {
        self.streaming.clone_from(&reply);
        self.see(reply, tokens);
    }

    pub(super) fn see_in_stream(&mut self, tokens: &Tokens) {
        self.see(self.streaming.clone(), tokens);
    }

    /// What was seen since this was last called.
    pub(super) fn take(&mut self) -> Option<Usage> {
        let more = excess(self.seen, std::mem::replace(&mut self.counted, self.seen));
        Some(more).filter(|more| *more != Usage::default())
    }

    /// The rest of the turn's usage.
    pub(super) fn end_turn(&mut self, result: &TurnResult) -> Usage {
        // `usage` is the main agent's alone. `modelUsage` has the subagents too, since the session began.
        let mut total = Usage::default();
        result.model_usage.values().for_each(|tokens| total += tokens.total());
        let of_models = self.tokens_so_far.replace(total).map(|before| excess(total, before));
        let mut turn = std::mem::take(&mut self.seen);
        for figure in of_models.into_iter().chain([result.usage.total()]) {
            turn += excess(figure, turn);
        }
        self.requests.clear();

        let mut rest = excess(turn, std::mem::take(&mut self.counted));
        let before = std::mem::replace(&mut self.cost_so_far, result.total_cost_usd);
        rest.cost_usd =
            result.total_cost_usd.zip(before).map(|(now, before)| (now - before).max(0.0));
        rest
    }
}

/// The tokens that `more` has beyond `less`.
fn excess(more: Usage, less: Usage) -> Usage {
    Usage::new(
        more.input_tokens.saturating_sub(less.input_tokens),
        more.output_tokens.saturating_sub(less.output_tokens),
    )
}
