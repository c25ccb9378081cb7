use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use md2_actions_core::{Absence, Catalog, Code, Context, Diagnostic, Refusal};

use crate::Request;

const MAX_RUNS: usize = 20;
const WINDOW: Duration = Duration::from_secs(60);

/// Turns changes of cards into the requests that their `onState` actions make. It starts nothing.
#[derive(Debug, Clone, Default)]
pub struct Triggers {
    cards: HashMap<String, Known>,
}

#[derive(Debug, Clone, Default)]
struct Known {
    state: String,
    /// When each recent run was triggered.
    runs: Vec<SystemTime>,
}

impl Triggers {
    /// Triggers that know no card yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records a card's current state without triggering anything, as at start-up.
    pub fn seed(&mut self, card: &Context) {
        if let Some((id, state)) = card.card_id().zip(card.get("state")) {
            self.cards.entry(id.into()).or_default().state = state.into();
        }
    }

    /// Notes a card as it is at `now`, and returns the requests to start if it has entered a state.
    ///
    /// A card without a state, such as a half-written one, keeps its last known state.
    ///
    /// # Errors
    /// If that would make more than 20 triggered runs for this card in a minute, which is a loop.
    pub fn report(
        &mut self,
        catalog: &Catalog,
        card: &Context,
        now: SystemTime,
    ) -> Result<Vec<Request>, Refusal> {
        let Some((id, state)) = card.card_id().zip(card.get("state")) else {
            return Ok(Vec::new());
        };
        let known = self.cards.entry(id.into()).or_default();
        if known.state == state {
            return Ok(Vec::new());
        }
        known.state = state.into();
        let requests: Vec<_> = (catalog.entries())
            .filter(|entry| entry.action.on_state.as_deref() == Some(state))
            .filter(|entry| matches!(catalog.absence(entry, card), None | Some(Absence::Hidden)))
            .map(|entry| Request::new(&entry.action.id).context(card.clone()))
            .collect();
        known.runs.retain(|&run| now.duration_since(run).is_ok_and(|age| age < WINDOW));
        if known.runs.len() + requests.len() > MAX_RUNS {
            let message = format!(
                "more than {MAX_RUNS} runs were triggered for this card in a minute, so the loop was stopped"
            );
            let problem = Diagnostic::error(Code::TriggerLoop, message)
                .in_file(card.get("file").unwrap_or(id));
            return Err(problem
                .with_help("look for `onState` actions that move the card back and forth")
                .into());
        }
        known.runs.extend(requests.iter().map(|_| now));
        Ok(requests)
    }
}
