//! What version 2 of the journal records beside attempts.

use serde::{Deserialize, Serialize};

use crate::Usage;
use crate::machine::{Decision, StepId};

/// Something that a run has decided or learned, and that a resume must not work out again.
///
/// It is opaque: a [`Journal`](crate::Journal) stores its serialized form, and only the runner
/// reads it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fact(pub(crate) Note);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(crate) enum Note {
    Decided {
        id: StepId,
        decision: Decision,
    },
    /// A question was put. Its answer is an attempt with the same id.
    Asked {
        id: StepId,
        text: String,
    },
    /// A timeout of a flow or a step ran out.
    Expired {
        id: StepId,
    },
    /// The run began to wait for a person, with this much of a timeout used.
    Paused {
        id: StepId,
        millis: u64,
    },
    /// All that has been used of a budget so far.
    Spent {
        id: StepId,
        usage: Usage,
    },
    Cancelled,
    /// A resume has discarded these records, so that their steps run again.
    Forgotten {
        ids: Vec<StepId>,
    },
    /// The run began in version 1, with this many attempts, and goes on in version 2.
    Upgraded {
        steps: usize,
    },
}
