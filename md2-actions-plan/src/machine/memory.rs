//! What a resumed run knows of the steps that were recorded before the resume.

use std::sync::Arc;

use foldhash::HashMap;
use md2_actions_plugin::journal::{Decision, Key, Name, StepEntry, StepId};

/// The latest fact about each place. It is filled in the journal's order.
#[derive(Debug, Clone, Default)]
pub struct Memory {
    slots: HashMap<Key, Slot>,
    count: usize,
}

#[derive(Debug, Clone, Default)]
struct Slot {
    generation: u32,
    was_taken: bool,
    record: Option<(Recorded, Stamp)>,
    /// The attempt that was last forgotten here. The attempt that repeats it can read its output.
    forgotten: Option<Arc<StepEntry>>,
}

#[derive(Debug, Clone)]
pub(crate) enum Recorded {
    Ended(Arc<StepEntry>),
    Decided(Decision),
    Expired,
}

/// When a record was made, and under which definition.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) position: usize,
    /// Journals before version 3 have none.
    pub(crate) digest: Option<Name>,
    /// Whether a person has said to keep it, wherever its step stands now.
    pub(crate) is_kept: bool,
}

impl Memory {
    pub(crate) fn remember(&mut self, id: StepId, record: Recorded, digest: Option<Name>) {
        let slot = self.slots.entry(id.key).or_default();
        if id.generation >= slot.generation {
            self.count += 1;
            slot.generation = id.generation;
            slot.record = Some((record, Stamp { position: self.count, digest, is_kept: false }));
        }
    }

    /// Discards a record, so that its step runs again under a new id.
    pub(crate) fn forget(&mut self, id: StepId) {
        let slot = self.slots.entry(id.key).or_default();
        if id.generation >= slot.generation {
            slot.generation = id.generation.saturating_add(1);
            if let Some((Recorded::Ended(attempt), _)) = slot.record.take() {
                slot.forgotten = Some(attempt);
            }
        }
    }

    /// Takes a record as that of the step with this digest.
    pub(crate) fn keep(&mut self, id: StepId, digest: Option<Name>) {
        if let Some((_, stamp)) = self.slots.get_mut(&id.key).and_then(|slot| slot.record.as_mut())
        {
            *stamp = Stamp { digest: digest.or(stamp.digest), is_kept: true, ..*stamp };
        }
    }

    /// The id that the next fact about this place will have.
    pub(crate) fn id_of(&self, key: Key) -> StepId {
        StepId { key, generation: self.slots.get(&key).map_or(0, |slot| slot.generation) }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = (Key, &Recorded, Stamp)> {
        self.slots.iter().filter_map(|(key, slot)| {
            let (record, stamp) = slot.record.as_ref()?;
            Some((*key, record, *stamp))
        })
    }

    /// Whether the record at `first` has counted, and the run had gone on from there to `next`.
    pub(super) fn has_led_to(&self, first: Key, next: Key) -> bool {
        self.slots.get(&first).is_some_and(|slot| slot.was_taken) && self.slots.contains_key(&next)
    }

    /// Removes and returns a record. A run reaches each key only once, so it needs no copy.
    pub(super) fn take(&mut self, key: Key) -> Option<(Recorded, Stamp)> {
        let slot = self.slots.get_mut(&key)?;
        slot.was_taken = slot.record.is_some();
        slot.record.take()
    }

    pub(super) fn take_forgotten(&mut self, key: Key) -> Option<Arc<StepEntry>> {
        self.slots.get_mut(&key)?.forgotten.take()
    }
}
