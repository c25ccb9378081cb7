//! Decides what a run does next.
//!
//! The machine is plain data, with no I/O, clock, random number or regular expression. A driver
//! tells it [`Fact`]s, and carries out the [`Effect`]s that it returns.

mod frame;
mod nodes;

use std::collections::BTreeMap;
use std::sync::Arc;

use md2_actions_core::Phase;
use serde::{Deserialize, Serialize};
use slab::Slab;

use crate::program::{Key, Program, UnitId};
use crate::{Status, StepReport};
use frame::{Frame, FrameId, Place};
use nodes::Turn;

/// The latest attempt of each action so far, by id.
pub(crate) type Outputs = foldhash::HashMap<String, Arc<StepReport>>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Machine {
    /// The nodes that have been entered and have not ended.
    frames: Slab<Frame>,
    /// The frames that wait for a fact.
    open: BTreeMap<Key, FrameId>,
    pub(crate) outputs: Outputs,
}

/// Something that has happened.
pub(crate) enum Fact {
    /// The run may take its first step.
    Began,
    /// A job has ended, and its output matched the rules at these places.
    Ended { key: Key, report: Arc<StepReport>, matched: Vec<usize> },
}

/// Something that is to be done.
pub(crate) enum Effect {
    Start(Job),
    Finish(Status),
}

/// One attempt.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Job {
    pub(crate) key: Key,
    pub(crate) unit: UnitId,
    pub(crate) phase: Phase,
    pub(crate) attempt: u32,
    pub(crate) depth: usize,
    /// Whether a failure would be followed by another attempt.
    pub(crate) can_retry: bool,
}

impl Machine {
    pub(crate) fn apply(&mut self, program: &Program, fact: Fact) -> Vec<Effect> {
        let mut turn = Turn::new(self, program);
        match fact {
            Fact::Began => turn.enter(program.root().node, None, Place::ROOT),
            Fact::Ended { key, report, matched } => turn.work_ended(key, report, matched),
        }
        turn.settle()
    }
}

#[cfg(test)]
mod tests;
