//! Which actions a card starts by entering a state.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use md2_actions_core::{Absence, Catalog, Code, Context, Diagnostic, Refusal};
use md2_actions_runner::Request;

const MAX_RUNS: usize = 20;
const WINDOW: Duration = Duration::from_secs(60);

/// Turns changes of cards into the requests that their `onState` actions make. It starts nothing.
#[derive(Debug, Clone, Default)]
pub(super) struct Triggers {
    cards: HashMap<String, Known>,
}

#[derive(Debug, Clone, Default)]
struct Known {
    state: String,
    /// When each recent run was triggered.
    runs: Vec<SystemTime>,
}

impl Triggers {
    /// Records a card's current state without triggering anything, as at start-up.
    pub(super) fn seed(&mut self, card: &Context) {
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
    pub(super) fn report(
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
            // One that has an error is refused, which tells the person that it did not run.
            .filter(|entry| !matches!(catalog.absence(entry, card), Some(Absence::DoesNotApply(_))))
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

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use md2_actions_core::Host;
    use serde_json::{Value, json};

    use super::*;

    fn command(id: &str, mut action: Value) -> Value {
        action["id"] = id.into();
        action["command"] = id.into();
        action
    }

    fn card(state: &str) -> Context {
        Context::card("active/F_1.md").with("state", state)
    }

    struct Board(Triggers, Catalog);

    impl Board {
        fn with(card: &Context) -> Self {
            let actions = [
                command("check", json!({ "onState": "ready" })),
                command("quiet", json!({ "onState": "ready", "hidden": true })),
                command("bugs", json!({ "onState": "ready", "appliesTo": { "type": "bug" } })),
                command("broken", json!({ "onState": "design", "onAfter": ["missing"] })),
            ];
            let mut triggers = Triggers::default();
            triggers.seed(card);
            Self(triggers, Catalog::from_values(Host::new(), actions))
        }

        fn report_at(&mut self, card: &Context, second: u32) -> Result<Vec<String>, Refusal> {
            let requests =
                self.0.report(&self.1, card, UNIX_EPOCH + Duration::from_secs(second.into()))?;
            assert!(requests.iter().all(|it| it.context == *card && !it.interactive));
            Ok(requests.into_iter().map(|request| request.action).collect())
        }

        fn report(&mut self, card: &Context) -> Vec<String> {
            self.report_at(card, 0).unwrap()
        }
    }

    #[test]
    fn entering_a_state_requests_the_actions_that_apply() {
        assert_eq!(Board::with(&card("new")).report(&card("design")), ["broken"]);
        assert_eq!(Board::with(&card("new")).report(&card("ready")), ["check", "quiet"]);
        let new_bug = Context::card("B_1.md").with("type", "bug").with("state", "ready");
        assert_eq!(Board::with(&card("new")).report(&new_bug), ["check", "quiet", "bugs"]);
    }

    #[test]
    fn saving_renaming_or_half_writing_a_card_starts_nothing() {
        let named = |file| Context::card(file).with("cardInternalId", "7");
        let mut board = Board::with(&named("old.md").with("state", "ready"));
        assert!(board.report(&named("old.md")).is_empty());
        assert!(board.report(&named("old.md").with("state", "ready")).is_empty());
        assert!(board.report(&named("new.md").with("state", "ready")).is_empty());
    }

    #[test]
    fn more_than_twenty_runs_in_a_minute_is_a_loop() {
        let mut board = Board::with(&card("new"));
        let mut bounce = |second| {
            board.report_at(&card("new"), second)?;
            board.report_at(&card("ready"), second)
        };
        assert_eq!((0..10).map(|second| bounce(second).unwrap().len()).sum::<usize>(), 20);
        assert!(bounce(59).unwrap_err().has(Code::TriggerLoop));
        assert_eq!(bounce(60).unwrap().len(), 2);
    }
}
