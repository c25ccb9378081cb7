//! Runs the items of an `each`, at most `jobs` of them at a time.
//!
//! An `each` has `jobs` slots. An item holds one while any of its steps works.
//! An item that only waits for a person gives its slot up, and needs one again before it goes on.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use md2_actions_plugin::journal::{Key, Name};
use serde_json::Value;

use super::Outcome;
use super::frame::{Frame, FrameId, Inherited, State};
use super::transition::{Move, Transition};
use super::visible::Scope;
use crate::program::{Node, NodeId, Siblings, counted_items};

/// An `each` under way.
#[derive(Debug)]
pub(super) struct EachState {
    items: Vec<Value>,
    names: Siblings,
    outcomes: Vec<Option<Outcome>>,
    /// The index of the first item that has not begun.
    next: usize,
    unfinished: usize,
    free_slots: usize,
    /// The items that have given up their slot and want one again, by index.
    waiting: BTreeMap<usize, FrameId>,
    /// Whether a [`Move::Fill`] for it is on the stack.
    is_filling: bool,
}

#[derive(Debug)]
pub(super) struct Item {
    pub(super) value: Arc<Value>,
    /// How many of the item's jobs are running or queued.
    working: usize,
    has_slot: bool,
    /// The jobs that are blocked until the item gets a slot.
    blocked: Vec<Key>,
}

fn item_identity(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    format!("item {sorted}")
}

impl Transition<'_> {
    fn each_state(&mut self, each: FrameId) -> &mut EachState {
        match self.state(each) {
            State::Each(state) => state,
            _ => unreachable!("an `each` has this state for as long as it has items"),
        }
    }

    fn item_of(&mut self, frame: FrameId) -> Option<&mut Item> {
        match &mut self.machine.frames.get_mut(frame)?.state {
            State::Item(item) => Some(item),
            _ => None,
        }
    }

    /// The `each` of an item, and the item's index there.
    fn each_of(&self, item: FrameId) -> (FrameId, usize) {
        let Frame { parent, index, .. } = self.machine.frames[item];
        (parent.expect("an item has an `each`"), index)
    }

    /// The items around a place, the outermost first.
    fn items_around(&self, inherited: Inherited) -> Vec<FrameId> {
        let mut items: Vec<_> =
            std::iter::successors(inherited.item, |&inner| self.inherited(inner).item).collect();
        items.reverse();
        items
    }

    pub(super) fn start_items(&mut self, each: FrameId, items: Vec<Value>) {
        let &Node::Each { jobs, item } = self.node(each) else { return };
        let counted = self.program.step_of(self.machine.frames[each].node).map_or(1, counted_items);
        let uncounted = (items.len() as u64).saturating_sub(counted);
        let steps = uncounted.saturating_mul(self.program.info[item].max_steps.max(1));
        self.machine.spare_steps = self.machine.spare_steps.saturating_sub(steps);
        *self.state(each) = State::Each(Box::new(EachState {
            outcomes: items.iter().map(|_| None).collect(),
            items,
            names: Siblings::default(),
            next: 0,
            unfinished: 0,
            free_slots: jobs,
            waiting: BTreeMap::new(),
            is_filling: false,
        }));
        self.ask_to_fill(each);
    }

    fn ask_to_fill(&mut self, each: FrameId) {
        if !std::mem::replace(&mut self.each_state(each).is_filling, true) {
            self.moves.push(Move::Fill(each));
        }
    }

    /// Gives away one free slot, or ends an `each` that has no item left.
    pub(super) fn fill(&mut self, each: FrameId) {
        let state = self.each_state(each);
        state.is_filling = false;
        let has_new = state.next < state.items.len();
        if state.unfinished == 0 && !has_new {
            let outcomes = take(&mut state.outcomes);
            return self.end_fork(each, outcomes);
        }
        if state.free_slots == 0 || (state.waiting.is_empty() && !has_new) {
            return;
        }
        state.free_slots -= 1;
        let waiting = state.waiting.pop_first();
        self.ask_to_fill(each);
        match waiting.and_then(|(_, frame)| self.item_of(frame).map(|item| (frame, item))) {
            Some((frame, item)) => {
                item.has_slot = true;
                take(&mut item.blocked).into_iter().for_each(|key| self.admit(key));
                self.maybe_idle.push(frame);
            }
            None => self.launch_item(each),
        }
    }

    fn launch_item(&mut self, each: FrameId) {
        let (&Node::Each { item: node, jobs }, inherited) =
            (self.node(each), self.inside_fork(each))
        else {
            return;
        };
        let state = self.each_state(each);
        let index = state.next;
        let value = Arc::new(state.items[index].take());
        // An item is known by its value, so that it keeps its record when the list is edited.
        let name = match inherited.is_imported {
            true => Name::of("item").numbered(index),
            false => state.names.name(&item_identity(&value)),
        };
        state.next += 1;
        state.unfinished += 1;
        let state =
            State::Item(Box::new(Item { value, working: 0, has_slot: true, blocked: Vec::new() }));
        let key = inherited.key.child(name);
        let scope = self.machine.scopes.insert(Scope::of_item(inherited.scope, jobs));
        let inherited = Inherited { key, scope, digest: self.digest_of(each), ..inherited };
        let frame = self.push(node, Some(each), index, inherited);
        *self.state(frame) = state;
        self.change_segment(frame, |segment| segment.item = Some(index));
    }

    pub(super) fn begin_item(&mut self, frame: FrameId, body: NodeId) {
        let (state, inherited) = (take(self.state(frame)), self.inherited(frame));
        self.maybe_idle.push(frame);
        self.descend(frame, state, body, Inherited { item: Some(frame), ..inherited });
    }

    pub(super) fn end_item(&mut self, frame: FrameId, outcome: Outcome) {
        let had_slot = self.item_of(frame).is_some_and(|item| item.has_slot);
        let (each, index) = self.each_of(frame);
        let state = self.each_state(each);
        state.free_slots += usize::from(had_slot);
        state.waiting.remove(&index);
        let scope = self.inherited(frame).scope;
        self.machine.scopes.remove(scope);
        self.end(frame, outcome);
    }

    pub(super) fn item_ended(&mut self, each: FrameId, index: usize, outcome: Outcome) {
        self.part_ended(each, &outcome);
        // After a final failure no more items start. A replay goes on, to reach those that had begun.
        let starts_no_more = outcome.is_final() && self.replay.is_none();
        let state = self.each_state(each);
        if starts_no_more {
            state.next = state.items.len();
        }
        state.outcomes[index] = Some(outcome);
        state.unfinished -= 1;
        self.ask_to_fill(each);
    }

    /// Adds a job at `inherited` to the `working` count of each item around it, or takes it off.
    pub(super) fn count_as_working(&mut self, inherited: Inherited, is_working: bool) {
        for frame in self.items_around(inherited) {
            if let Some(item) = self.item_of(frame) {
                item.working = if is_working { item.working + 1 } else { item.working - 1 };
                self.maybe_idle.push(frame);
            }
        }
    }

    /// Queues a job, or has it wait for the outermost item around it that lacks a slot.
    pub(super) fn admit(&mut self, key: Key) {
        let Some(&open) = self.machine.open.get(&key) else { return };
        for frame in self.items_around(self.inherited(open.frame)) {
            if let Some(item) = self.item_of(frame).filter(|item| !item.has_slot) {
                item.blocked.push(key);
                let (each, index) = self.each_of(frame);
                self.each_state(each).waiting.insert(index, frame);
                return self.ask_to_fill(each);
            }
        }
        self.enqueue(key, open.need);
    }

    pub(super) fn release_if_idle(&mut self, frame: FrameId) {
        if let Some(item) = self.item_of(frame).filter(|item| item.has_slot && item.working == 0) {
            item.has_slot = false;
            let (each, _) = self.each_of(frame);
            self.each_state(each).free_slots += 1;
            self.ask_to_fill(each);
        }
    }
}
