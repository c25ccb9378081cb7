//! What a card starts by entering a state.

use std::time::UNIX_EPOCH;

use md2_actions_core::{Catalog, Code, Context, Host, Refusal};
use md2_actions_runner::Triggers;
use serde_json::json;

use crate::support::*;

struct Board(Triggers, Catalog);

impl Board {
    fn with(card: &Context) -> Self {
        let actions = [
            command("check", json!({ "onState": "ready" })),
            command("quiet", json!({ "onState": "ready", "hidden": true })),
            command("bugs", json!({ "onState": "ready", "appliesTo": { "type": "bug" } })),
            command("broken", json!({ "onState": "ready", "onAfter": ["missing"] })),
        ];
        let mut triggers = Triggers::new();
        triggers.seed(card);
        Self(triggers, catalog(Host::new(), actions))
    }

    fn report_at(&mut self, card: &Context, second: u32) -> Result<Vec<String>, Refusal> {
        let requests = self.0.report(&self.1, card, UNIX_EPOCH + second * SECOND)?;
        assert!(requests.iter().all(|it| it.context == *card && !it.interactive));
        Ok(requests.into_iter().map(|request| request.action).collect())
    }

    fn report(&mut self, card: &Context) -> Vec<String> {
        self.report_at(card, 0).unwrap()
    }
}

#[test]
fn entering_a_state_starts_the_usable_actions_that_apply() {
    assert_eq!(Board::with(&card("new")).report(&card("ready")), ["check", "quiet"]);
    let new_bug = Context::card("B_1.md").with("type", "bug").with("state", "ready");
    assert_eq!(Board::with(&card("new")).report(&new_bug), ["bugs", "check", "quiet"]);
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
