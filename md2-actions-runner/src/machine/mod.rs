//! Decides what a run does next.
//!
//! The machine is plain data, with no I/O, clock, random number or regular expression. A driver
//! tells it [`Fact`]s, and carries out the [`Effect`]s that it returns.
//!
//! A resumed run starts from the top again, with a [`Memory`] of the recorded facts. A step with a
//! record ends at once, so the machine reaches its old state whatever order the steps had ended in.

mod frame;
mod items;
mod job;
mod memory;
mod needs;
mod nodes;
mod outcome;
mod sight;
mod turn;
#[cfg(feature = "testing")]
mod way;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use md2_actions_core::Limits;
use serde::{Deserialize, Serialize};
use slab::Slab;

pub(crate) use job::{Account, Decision, Given, Job, StepId, Surroundings};
pub(crate) use memory::{Memory, Record};
pub(crate) use outcome::{Outcome, Produced, Seen};
pub(crate) use sight::Sight;

use crate::StepReport;
use crate::program::{Key, NodeId, Program};
use frame::{Frame, FrameId};
use needs::Open;
use sight::Strand;
use turn::Turn;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Machine {
    root: Key,
    memory: Memory,
    /// The nodes that have been entered and have not ended.
    frames: Slab<Frame>,
    strands: Slab<Strand>,
    /// The frames that wait for a fact.
    open: BTreeMap<Key, Open>,
    /// The timeouts that are running.
    timers: BTreeMap<Key, FrameId>,
    /// Work that waits because the run is at its `jobs` limit, and how many more jobs may start.
    work_queue: VecDeque<Key>,
    free_places: usize,
    /// Decisions go out one at a time, so that each knows how many steps are left.
    decision_queue: VecDeque<Key>,
    is_deciding: bool,
    /// The steps that the limit allows beyond those that are counted already.
    spare_steps: u64,
    cancels: u8,
}

/// Something that has happened.
#[derive(Debug, Clone)]
pub(crate) enum Fact {
    /// The run may take its first step.
    Began,
    /// A job has ended. A decision that fails or skips its step is reported this way too.
    Ended(StepId, Arc<StepReport>),
    Decided(StepId, Decision),
    Expired(StepId),
    /// Someone has asked the run to stop, or asked once more.
    Cancelled,
}

/// Something that is to be done.
#[derive(Debug)]
pub(crate) enum Effect {
    /// Run a command, a prompt or a tool call, or move the card.
    Start(Job),
    /// Fill in a node's templates, and report the resulting decision.
    Decide(Job),
    /// Put a question to a person.
    Ask(Job),
    /// End a job early. It must still be reported as ended.
    Stop(StepId, Halt),
    SetTimer(StepId, Duration),
    ClearTimer(StepId),
    Finish(Outcome),
}

/// Why work must stop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Halt {
    Cancel,
    /// The timeout of a flow or a step around it, which was this long.
    Timeout(Duration),
}

/// The result of replaying a memory through the program without starting anything.
#[derive(Default)]
pub(crate) struct Survey {
    /// What must be forgotten for a run that has failed or was cancelled to go on.
    pub(crate) redo: Vec<Key>,
    /// The records that the replay did not reach.
    pub(crate) unreached: Memory,
    /// The questions that are reached, and have no answer.
    pub(crate) questions: Vec<StepId>,
    /// The budgets around what is not finished.
    pub(crate) accounts: Vec<(NodeId, Account)>,
    /// The key of each record that was reached, in order.
    recalled: Vec<Key>,
}

impl Machine {
    pub(crate) fn new(program: &Program, run_id: &str, limits: Limits, memory: Memory) -> Self {
        Self {
            root: Key::of_run(run_id),
            memory,
            frames: Slab::new(),
            strands: Slab::new(),
            open: BTreeMap::new(),
            timers: BTreeMap::new(),
            work_queue: VecDeque::new(),
            free_places: limits.jobs.max(1),
            decision_queue: VecDeque::new(),
            is_deciding: false,
            spare_steps: limits.steps.saturating_sub(program.about[program.root().node].most_steps),
            cancels: 0,
        }
    }

    pub(crate) fn apply(&mut self, program: &Program, fact: Fact) -> Vec<Effect> {
        let mut turn = Turn::new(self, program, None);
        match fact {
            Fact::Began => turn.begin_run(),
            Fact::Ended(id, report) => turn.learn(id.key, Record::Ended(report)),
            Fact::Decided(id, decision) => turn.learn(id.key, Record::Decided(decision)),
            Fact::Expired(id) => turn.expire(id.key),
            Fact::Cancelled => turn.cancel(),
        }
        turn.settle()
    }

    /// Replays the memory through the program. Each branch stops at its first step without a record.
    pub(crate) fn survey(mut self, program: &Program) -> Survey {
        let mut survey = Survey::default();
        let mut turn = Turn::new(&mut self, program, Some(&mut survey));
        turn.begin_run();
        if let Some(Effect::Finish(Outcome { failure: Some(failure), .. })) = turn.settle().pop() {
            survey.redo = failure.redo;
        }
        Survey { unreached: self.memory, ..survey }
    }
}

#[cfg(test)]
mod tests;
