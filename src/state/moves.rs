//! What watchers must know about cards, and cannot see in their files.

use std::io;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::StateFolder;

/// More than that between two looks of a watcher would be stopped as a loop.
const KEPT_MOVES: usize = 64;

/// A state that this library has set, which the next move may have replaced before anyone saw it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Move {
    pub(crate) state: String,
    pub(crate) at: SystemTime,
}

impl StateFolder {
    /// A card's last moves, oldest first.
    pub(crate) fn moves(&self, card_id: &str) -> Vec<Move> {
        let mut moves: Vec<Move> = self.note(&format!("moves:{card_id}")).unwrap_or_default();
        // The clock may have been set back.
        moves.retain(|moved| moved.at <= SystemTime::now());
        moves
    }

    /// The caller has just written the card, and still holds the lock for that.
    pub(crate) fn add_move(&self, card_id: &str, state: &str) -> io::Result<()> {
        let mut moves = self.moves(card_id);
        moves.push(Move { state: state.into(), at: SystemTime::now() });
        moves.drain(..moves.len().saturating_sub(KEPT_MOVES));
        self.write_note(&format!("moves:{card_id}"), &moves)
    }

    /// Whether this is the first watcher to fire for a card that was in another state at `before`,
    /// and in this one at `seen`.
    pub(crate) fn claim_entry(
        &self,
        card_id: &str,
        state: &str,
        before: SystemTime,
        seen: SystemTime,
    ) -> io::Result<bool> {
        let (_turn, name) = (self.lock("triggers")?, format!("fired:{card_id}\n{state}"));
        let is_this_entry = |fired: SystemTime| before < fired && fired <= SystemTime::now();
        if self.note(&name).is_some_and(is_this_entry) {
            return Ok(false);
        }
        self.write_note(&name, &seen).map(|()| true)
    }
}
