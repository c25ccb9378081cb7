//! What a resumed run knows of the steps that were recorded before the resume.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Decision, StepId};
use crate::StepReport;
use crate::program::Key;

/// The latest fact about each place. The order in which it is filled makes no difference.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Memory(HashMap<Key, Slot>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Slot {
    generation: u32,
    record: Option<Record>,
    /// The attempt that was last forgotten here. The attempt that repeats it can read its output.
    forgotten: Option<Arc<StepReport>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Record {
    Ended(Arc<StepReport>),
    Decided(Decision),
    Expired,
}

impl Memory {
    pub(crate) fn remember(&mut self, id: StepId, record: Record) {
        let slot = self.0.entry(id.key).or_default();
        if id.generation >= slot.generation {
            (slot.generation, slot.record) = (id.generation, Some(record));
        }
    }

    /// Discards a record, so that its step runs again under a new id.
    pub(crate) fn forget(&mut self, id: StepId) {
        let slot = self.0.entry(id.key).or_default();
        if id.generation >= slot.generation {
            slot.generation = id.generation.saturating_add(1);
            if let Some(Record::Ended(report)) = slot.record.take() {
                slot.forgotten = Some(report);
            }
        }
    }

    /// The id that the next fact about this place will have.
    pub(crate) fn id_of(&self, key: Key) -> StepId {
        StepId { key, generation: self.0.get(&key).map_or(0, |slot| slot.generation) }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = (Key, &Record)> {
        self.0.iter().filter_map(|(key, slot)| Some((*key, slot.record.as_ref()?)))
    }

    /// Removes and returns a record. A run reaches each key only once, so it needs no copy.
    pub(super) fn take(&mut self, key: Key) -> Option<Record> {
        self.0.get_mut(&key)?.record.take()
    }

    pub(super) fn take_forgotten(&mut self, key: Key) -> Option<Arc<StepReport>> {
        self.0.get_mut(&key)?.forgotten.take()
    }
}
