//! Decides what a run does next.
//!
//! The machine is plain data, with no I/O, clock, random number or regular expression. A driver
//! tells it [`MachineInput`]s, and carries out the [`Effect`]s that it returns.
//!
//! A resumed run starts from the top again, with a [`Memory`] of the recorded facts. A step with a
//! record ends at once, so the machine reaches its old state whatever order the steps had ended in.

mod forks;
mod frame;
mod items;
mod job;
mod memory;
mod needs;
mod nodes;
mod outcome;
mod replay;
mod rounds;
mod sessions;
mod transition;
mod visible;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use md2_actions_core::Limits;
use md2_actions_plugin::journal::{Decision, Key, StepEntry, StepId};
use md2_actions_plugin::{ErrorKind, StepError};
use slab::Slab;

pub use job::{BudgetRef, Job};
pub(crate) use memory::{Memory, Recorded};
pub(crate) use outcome::StepResult;
pub use outcome::{Outcome, Produced};
pub(crate) use replay::{After, FlowVisit, Replay, Visit};
pub(crate) use visible::Visible;

use crate::program::{NodeId, Program};
use frame::{Frame, FrameId};
use needs::Open;
use transition::Transition;
use visible::Scope;

/// The state of one run. It is told what has happened, and says what is to be done next.
#[derive(Debug)]
pub struct Machine {
    root: Key,
    /// Whether the run began with a journal before version 3.
    is_imported: bool,
    memory: Memory,
    /// The nodes that have been entered and have not ended.
    frames: Slab<Frame>,
    scopes: Slab<Scope>,
    /// The frames that wait for a fact.
    open: BTreeMap<Key, Open>,
    /// The timeouts that are running.
    timers: BTreeMap<Key, FrameId>,
    /// Work that waits because the run is at its `jobs` limit, and how many more jobs may start.
    work_queue: VecDeque<Key>,
    free_slots: usize,
    /// Decisions go out one at a time, so that each knows how many steps are left.
    decision_queue: VecDeque<Key>,
    is_deciding: bool,
    /// The steps that the limit allows beyond those that are counted already.
    spare_steps: u64,
    cancels: u8,
    has_stopped_finally: bool,
}

/// Something that has happened.
#[derive(Debug, Clone)]
pub enum MachineInput {
    /// The run may take its first step.
    Began,
    /// A job has ended. A decision that fails or skips its step is reported this way too.
    Ended(StepId, Arc<StepEntry>),
    /// A node's templates were filled in.
    Decided(StepId, Decision),
    /// A timer has run out.
    Expired(StepId),
    /// Someone has asked the run to stop. The second time, that goes for its `finally` too.
    Cancelled,
}

/// Something that is to be done.
#[derive(Debug)]
pub enum Effect {
    /// Run a command, a prompt or a tool call, or take a step that needs no executor.
    Start(Job),
    /// Fill in a node's templates, and report the resulting decision.
    Decide(Job),
    /// Put a question to a person.
    Ask(Job),
    /// End a job early. It must still be reported as ended.
    Stop(StepId, Halt),
    /// Report this timer as expired after that long.
    SetTimer(StepId, Duration),
    /// Stop a timer.
    ClearTimer(StepId),
    /// The run has ended.
    Finish(Outcome),
}

/// Why work must stop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Halt {
    /// The run was cancelled, or another branch or item has failed under `failFast`.
    Cancel,
    /// The timeout of a flow or a step around it, which was this long.
    Timeout(Duration),
}

impl From<Halt> for StepError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Cancel => Self::cancelled(),
            Halt::Timeout(limit) => Self::new(
                ErrorKind::Timeout,
                format!("timed out after {}", humantime::format_duration(limit)),
            ),
        }
    }
}

impl Machine {
    /// A machine that has not begun. A new run has the default `memory`.
    pub fn new(program: &Program, run_id: &str, limits: Limits, memory: Memory) -> Self {
        Self {
            root: Key::of_run(run_id),
            is_imported: false,
            memory,
            frames: Slab::new(),
            scopes: Slab::new(),
            open: BTreeMap::new(),
            timers: BTreeMap::new(),
            work_queue: VecDeque::new(),
            free_slots: limits.jobs.max(1),
            decision_queue: VecDeque::new(),
            is_deciding: false,
            spare_steps: limits.steps.saturating_sub(program.info[program.root().node].max_steps),
            cancels: 0,
            has_stopped_finally: false,
        }
    }

    /// Has the machine go by the keys of journals before version 3.
    pub fn imported(self, is_imported: bool) -> Self {
        Self { is_imported, ..self }
    }

    /// Gives a job that is under way a new id.
    pub fn renew(&mut self, id: StepId) -> StepId {
        self.memory.forget(id);
        self.memory.id_of(id.key)
    }

    /// Whether a cancel has kept a step of a `finally` from running to its end.
    pub fn has_stopped_finally(&self) -> bool {
        self.has_stopped_finally
    }

    /// Takes in what has happened, and returns what follows from it.
    pub fn apply(&mut self, program: &Program, fact: MachineInput) -> Vec<Effect> {
        let mut transition = Transition::new(self, program, None);
        match fact {
            MachineInput::Began => transition.begin_run(),
            MachineInput::Ended(id, report) => transition.learn(id.key, Recorded::Ended(report)),
            MachineInput::Decided(id, decision) => {
                transition.learn(id.key, Recorded::Decided(decision))
            }
            MachineInput::Expired(id) => transition.expire(id.key),
            MachineInput::Cancelled => transition.cancel(),
        }
        transition.settle()
    }

    /// Plays the memory through the program, as for a resume that runs the `restart` nodes again.
    pub(crate) fn replay(
        mut self,
        program: &Program,
        restart: foldhash::HashSet<NodeId>,
    ) -> Replay {
        let mut replay = Replay::restarting_at(restart);
        let mut transition = Transition::new(&mut self, program, Some(&mut replay));
        transition.begin_run();
        if let Some(Effect::Finish(Outcome { failure: Some(failure), .. })) =
            transition.settle().pop()
        {
            replay.redo = failure.redo;
        }
        replay.unreached = self.memory;
        replay
    }
}

#[cfg(test)]
mod tests;
