//! Plays a run's records through today's program, to see what a resume would keep and what it would do.
//!
//! Nothing is started. A step without a record passes as if it had succeeded, and a sequence goes on
//! past a failure, so that every record is found which the program still leads to. Nothing ever
//! waits either, so nodes are entered and left depth first.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use md2_actions_core::Phase;
use md2_actions_plugin::StepStatus;
use md2_actions_plugin::journal::{Decision, Key, Name, StepEntry, StepId};

use super::frame::FrameId;
use super::memory::Stamp;
use super::transition::Transition;
use super::{BudgetRef, Memory, Outcome, Recorded};
use crate::program::{Node, NodeId};

/// What a replay has found.
#[derive(Default)]
pub(crate) struct Replay {
    /// Each place that has a record or needs one, in written order.
    pub(crate) visits: Vec<Visit>,
    pub(crate) flows: Vec<FlowVisit>,
    /// The visits that set the worktree up.
    pub(crate) worktree_setups: Vec<Range<usize>>,
    /// What must be forgotten for a run that has failed or was cancelled to go on.
    pub(crate) redo: Vec<Key>,
    /// The records that the program does not lead to.
    pub(crate) unreached: Memory,
    /// The questions that are next, and have no answer.
    pub(crate) questions: Vec<StepId>,
    /// The budgets around what is not finished.
    pub(crate) budgets: Vec<(NodeId, BudgetRef)>,
    /// Whether the step to run again from was reached.
    pub(crate) has_restarted: bool,
    restart: HashSet<NodeId>,
    entered: Vec<Entered>,
    after: After,
    /// The last visit at which work is left to do.
    last_open: Option<usize>,
}

pub(crate) struct Visit {
    pub(crate) key: Key,
    pub(crate) node: NodeId,
    /// The innermost and the outermost step or link around it, or else its own node.
    pub(crate) steps: [NodeId; 2],
    /// The digest of today's definition.
    pub(crate) digest: Name,
    pub(crate) after: After,
    pub(crate) found: Option<Stamp>,
    /// The attempt that was recorded, unless the record is a decision.
    pub(crate) attempt: Option<Arc<StepEntry>>,
    /// Whether it completed, or failed under `continueOnError`.
    pub(crate) is_finished: bool,
    /// Whether it is a decision on `until` that the next round has acted on.
    pub(crate) is_settled: bool,
}

/// The latest thing that stands before a place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum After {
    #[default]
    Nothing,
    /// The attempt at this position in the journal.
    Attempt(usize),
    /// The visit with this index, which is yet to run.
    Open(usize),
    /// The step to run again from.
    Restart,
}

/// One attempt at a flow. The ranges are of visits.
pub(crate) struct FlowVisit {
    pub(crate) key: Key,
    pub(crate) node: NodeId,
    pub(crate) setup: Range<usize>,
    pub(crate) endings: Range<usize>,
}

/// A node that has been entered and not left.
#[derive(Clone, Default)]
struct Entered {
    first_visit: usize,
    after: After,
    /// For a `parallel` or an `each`, the latest thing in the branches so far.
    joined: Option<After>,
    /// Whether a real run would not come here, since a step before has failed.
    is_past_failure: bool,
    steps: Option<[NodeId; 2]>,
    /// The index of the flow that it is part of.
    flow: Option<usize>,
}

impl Visit {
    /// Whether it was recorded under another definition.
    pub(crate) fn has_changed(&self) -> bool {
        self.found.and_then(|stamp| stamp.digest).is_some_and(|then| then != self.digest)
    }

    /// Whether its record is a decision. A step that was skipped has one too.
    pub(crate) fn is_decision(&self) -> bool {
        let is_skip = |attempt: &Arc<StepEntry>| attempt.status == StepStatus::Skipped;
        self.found.is_some() && self.attempt.as_ref().is_none_or(is_skip)
    }
}

impl Replay {
    pub(super) fn restarting_at(restart: HashSet<NodeId>) -> Self {
        Self { restart, ..Self::default() }
    }

    /// A changed `until` cannot undo a round, but it may ask for more.
    fn review_rounds(&mut self, repeat: NodeId, visits: Range<usize>) {
        let Some(last) = visits.clone().rfind(|&it| self.visits[it].found.is_some()) else {
            return;
        };
        for earlier in &mut self.visits[visits.start..last] {
            earlier.is_settled |= earlier.node == repeat;
        }
        if self.visits[last].node == repeat && self.visits[last].has_changed() {
            self.open(last);
        }
    }

    fn open(&mut self, visit: usize) {
        // The first open step is the one to name.
        if self.after < After::Open(0) {
            self.after = After::Open(visit);
        }
        self.last_open = Some(visit);
    }
}

impl Transition<'_> {
    pub(super) fn replay_enter(&mut self, frame: FrameId) {
        let (id, node, key) =
            (self.machine.frames[frame].node, self.node(frame), self.inherited(frame).key);
        let Some(replay) = &mut self.replay else { return };
        let mut entered = replay.entered.last().cloned().unwrap_or_default();
        if entered.joined.is_some() {
            replay.after = entered.after;
        }
        if replay.restart.contains(&id) && !entered.is_past_failure {
            replay.after = After::Restart;
            replay.has_restarted = true;
        }
        entered.first_visit = replay.visits.len();
        entered.after = replay.after;
        entered.joined =
            matches!(node, Node::Parallel(_) | Node::Each { .. }).then_some(replay.after);
        match node {
            Node::Step { .. } | Node::Link { .. } => {
                entered.steps = Some([id, entered.steps.map_or(id, |[_, outermost]| outermost)]);
            }
            Node::Flow(_) => {
                let empty = entered.first_visit..entered.first_visit;
                entered.flow = Some(replay.flows.len());
                replay.flows.push(FlowVisit {
                    key,
                    node: id,
                    setup: empty.clone(),
                    endings: empty,
                });
            }
            _ => {}
        }
        replay.entered.push(entered);
    }

    pub(super) fn replay_leave(&mut self, frame: FrameId, outcome: &mut Outcome) {
        let (id, node, key) =
            (self.machine.frames[frame].node, self.node(frame), self.key_of(frame));
        let is_in_sequence = self.machine.frames[frame]
            .parent
            .is_some_and(|parent| matches!(self.node(parent), Node::Sequence(_)));
        let Some(replay) = &mut self.replay else { return };
        let entered = replay.entered.pop().expect("each node that is left was entered");
        let visits = entered.first_visit..replay.visits.len();
        replay.after = replay.after.max(entered.joined.unwrap_or_default());
        match (node, entered.flow) {
            (&Node::Step { phase, .. }, Some(flow)) => {
                if self
                    .program
                    .step_of(id)
                    .is_some_and(|step| step.continue_on_error || step.need.is_some())
                    && outcome.cause().is_none()
                {
                    for visit in &mut replay.visits[visits.clone()] {
                        visit.is_finished |= visit.attempt.is_some() && !visit.is_decision();
                    }
                }
                let flow = &mut replay.flows[flow];
                if phase == Phase::Setup {
                    flow.setup.end = visits.end;
                    // `setup` may run again, long after the steps that follow it.
                    if replay.after != After::Restart {
                        replay.after = entered.after;
                    }
                }
                if matches!(phase, Phase::Failure | Phase::Finally) {
                    let start =
                        if flow.endings.is_empty() { visits.start } else { flow.endings.start };
                    flow.endings = start.min(visits.start)..visits.end;
                }
            }
            (Node::IfNotSetUp(_), _) => {
                replay.worktree_setups.push(visits.clone());
                // Like a flow's `setup`, it may run again.
                if replay.after != After::Restart {
                    replay.after = entered.after;
                }
            }
            (Node::Flow(_), Some(flow)) => {
                let flow = &mut replay.flows[flow];
                if flow.endings.is_empty() {
                    flow.endings = visits.end..visits.end;
                }
                // After a resume, `onFailure` and `finally` must run again when the flow ends.
                outcome.redo(replay.visits[flow.endings.clone()].iter().map(|visit| visit.key));
            }
            (Node::Each { .. }, _)
                if replay.visits.get(visits.start).is_some_and(Visit::has_changed) =>
            {
                // The list may have new items.
                replay.open(visits.start);
            }
            (Node::Repeat(_), _) => replay.review_rounds(id, visits),
            (&Node::Budget { budget, .. }, _)
                if outcome.cause().is_some() || replay.last_open >= Some(visits.start) =>
            {
                replay.budgets.push((id, BudgetRef { key, budget }));
            }
            _ => {}
        }
        if let Some(parent) = replay.entered.last_mut() {
            parent.joined = parent.joined.map(|joined| joined.max(replay.after));
            parent.is_past_failure |= is_in_sequence && outcome.cause().is_some();
        }
    }

    /// Notes the record that a frame has, and returns whether it still counts.
    pub(super) fn replay_record(
        &mut self,
        frame: FrameId,
        record: &Recorded,
        stamp: Stamp,
    ) -> bool {
        let attempt = match record {
            Recorded::Ended(attempt) => Some(attempt.clone()),
            _ => None,
        };
        let Some((replay, visit)) = self.visit(frame) else { return true };
        let is_finished = attempt.as_ref().is_some_and(|it| it.status == StepStatus::Completed);
        let visit = Visit { found: Some(stamp), attempt, is_finished, ..visit };
        // A step that was skipped may have to run under its new guard.
        let counts = !(visit.has_changed() && visit.is_decision() && visit.attempt.is_some());
        if !visit.is_decision() {
            replay.after = replay.after.max(After::Attempt(stamp.position));
        }
        if replay.after == After::Restart {
            replay.last_open = Some(replay.visits.len());
        }
        replay.visits.push(visit);
        counts
    }

    /// Goes on with a frame that has no record, as if all had gone well.
    pub(super) fn pass_over(&mut self, frame: FrameId) {
        let node = self.node(frame);
        let id = self.machine.memory.id_of(self.key_of(frame));
        let Some((replay, visit)) = self.visit(frame) else { return };
        let is_work = matches!(node, Node::Work | Node::Ask | Node::Instant | Node::Each { .. });
        if is_work && replay.entered.last().is_some_and(|entered| !entered.is_past_failure) {
            if matches!(node, Node::Ask) && replay.after < After::Open(0) {
                replay.questions.push(id);
            }
            replay.open(replay.visits.len());
            replay.visits.push(visit);
        }
        let decision = match node {
            Node::Guard(_) | Node::Repeat(_) | Node::IfNotSetUp(_) => Decision::Passed,
            Node::Environment(_) => Decision::Environment(Default::default()),
            Node::Use(_) => Decision::Use(Default::default()),
            Node::Output(_) => Decision::Matched(Vec::new()),
            _ => return self.end(frame, Outcome::default()),
        };
        self.decided(frame, decision);
    }

    /// The replay, if this is one, and a visit to a frame with nothing found yet.
    fn visit(&mut self, frame: FrameId) -> Option<(&mut Replay, Visit)> {
        self.replay.as_ref()?;
        let (key, node, digest) =
            (self.key_of(frame), self.machine.frames[frame].node, self.digest_of(frame));
        let replay = self.replay.as_deref_mut()?;
        let steps = replay.entered.last()?.steps.unwrap_or([node; 2]);
        let after = replay.after;
        Some((
            replay,
            Visit {
                key,
                node,
                steps,
                digest,
                after,
                found: None,
                attempt: None,
                is_finished: false,
                is_settled: false,
            },
        ))
    }
}
