//! Fires each entry of a card into a state once, however many watchers see it.

use std::collections::HashMap;
use std::time::SystemTime;

use md2_actions_core::{Context, Refusal};
use md2_actions_runner::Request;

use super::cards::Sighting;
use super::triggers::Triggers;
use crate::{Project, io_refusal};

pub(super) struct Entries {
    pub(super) is_firing: bool,
    triggers: Triggers,
    started_at: SystemTime,
    /// When each card was last known to be in the state that `triggers` has for it.
    seen_at: HashMap<String, SystemTime>,
}

impl Entries {
    pub(super) fn new() -> Self {
        let (triggers, started_at) = (Triggers::default(), SystemTime::now());
        Self { is_firing: true, triggers, started_at, seen_at: HashMap::new() }
    }

    /// Records a card's current state without firing its triggers.
    pub(super) fn seed(&mut self, Sighting { card, began, .. }: &Sighting) {
        self.triggers.seed(card);
        self.seen_at.extend(card.card_id().map(|id| (id.to_owned(), *began)));
    }

    /// For each state that a card has entered since it was last seen, the runs that its triggers
    /// ask for.
    pub(super) fn report(
        &mut self,
        project: &Project,
        sighting: &Sighting,
    ) -> Vec<Result<Vec<Request>, Refusal>> {
        if sighting.has_new_identity {
            self.seed(sighting);
        }
        if let Some(own_past) = &sighting.own_past {
            self.triggers.seed(own_past);
        }
        let Sighting { card, began, ended, moves, .. } = sighting;
        let Some(id) = card.card_id() else { return Vec::new() };
        let last_seen = *self.seen_at.get(id).unwrap_or(&self.started_at);
        let unseen = moves.iter().filter(|moved| moved.at > last_seen);
        let unseen =
            unseen.map(|moved| (card.clone().with("state", &moved.state), moved.at, moved.at));
        let states = unseen.chain([(card.clone(), *began, *ended)]);
        states.map(|(card, began, ended)| self.see(project, &card, began, ended)).collect()
    }

    fn see(
        &mut self,
        project: &Project,
        card: &Context,
        began: SystemTime,
        ended: SystemTime,
    ) -> Result<Vec<Request>, Refusal> {
        project.runner().changed(card);
        let Some((id, state)) = card.card_id().zip(card.get("state")) else {
            return Ok(Vec::new());
        };
        let before = self.seen_at.insert(id.into(), began).unwrap_or(self.started_at);
        if !self.is_firing {
            self.triggers.seed(card);
            return Ok(Vec::new());
        }
        let requests = self.triggers.report(&project.catalog(), card, SystemTime::now())?;
        let claim = || project.state().claim_entry(id, state, before, ended);
        let unnoted = |error| io_refusal(format_args!("the triggers of {id} cannot fire"), &error);
        Ok(if !requests.is_empty() && claim().map_err(unnoted)? { requests } else { Vec::new() })
    }
}
