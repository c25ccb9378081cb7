//! A node under way.

use md2_actions_core::Phase;
use serde::{Deserialize, Serialize};

use crate::Status;
use crate::program::{Child, Key, NodeId};

pub(super) type FrameId = usize;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Frame {
    pub(super) node: NodeId,
    pub(super) parent: Option<FrameId>,
    pub(super) place: Place,
    pub(super) state: State,
}

/// What a frame inherits from those around it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) key: Key,
    pub(super) phase: Phase,
    pub(super) attempt: u32,
    pub(super) depth: usize,
    pub(super) can_retry: bool,
}

/// What a frame waits for.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum State {
    /// Its only child, or its job.
    Single,
    Before,
    Main,
    /// A rule, with those that matched and are still to run, the next one last.
    Rule(Vec<usize>),
    After,
    /// The child at this place of its list.
    Child(usize),
    Attempt(u32),
    /// What runs after this attempt.
    Between(u32),
}

/// How a frame ended: with the places of the rules that matched, or with the run's status.
pub(super) type Outcome = Result<Vec<usize>, Status>;

impl Place {
    pub(super) const ROOT: Self =
        Self { key: Key::ROOT, phase: Phase::Main, attempt: 1, depth: 0, can_retry: false };

    pub(super) fn of(self, child: Child) -> Self {
        Self { key: self.key.child(child.name), ..self }
    }
}
