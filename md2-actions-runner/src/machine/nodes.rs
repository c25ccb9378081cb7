//! What each kind of node does.

use std::sync::Arc;

use super::frame::{Frame, FrameId, Outcome, Place, State};
use super::{Effect, Job, Machine};
use crate::program::{Key, Name, Node, NodeId, Program};
use crate::{Status, StepReport, StepStatus};

/// The machine's work on one fact. It keeps a stack of its own, so a chain may be of any depth.
pub(super) struct Turn<'a> {
    machine: &'a mut Machine,
    program: &'a Program,
    moves: Vec<Move>,
    effects: Vec<Effect>,
}

enum Move {
    Enter(FrameId),
    /// A child of this frame has ended.
    Resume(FrameId, Outcome),
}

impl<'a> Turn<'a> {
    pub(super) fn new(machine: &'a mut Machine, program: &'a Program) -> Self {
        Self { machine, program, moves: Vec::new(), effects: Vec::new() }
    }

    pub(super) fn settle(mut self) -> Vec<Effect> {
        while let Some(next) = self.moves.pop() {
            match next {
                Move::Enter(frame) => self.begin(frame),
                Move::Resume(frame, outcome) => self.resume(frame, outcome),
            }
        }
        self.effects
    }

    pub(super) fn enter(&mut self, node: NodeId, parent: Option<FrameId>, place: Place) {
        let frame = self.machine.frames.insert(Frame { node, parent, place, state: State::Single });
        self.moves.push(Move::Enter(frame));
    }

    fn descend(&mut self, frame: FrameId, state: State, node: NodeId, place: Place) {
        self.machine.frames[frame].state = state;
        self.enter(node, Some(frame), place);
    }

    fn end(&mut self, frame: FrameId, outcome: Outcome) {
        match self.machine.frames.remove(frame).parent {
            Some(parent) => self.moves.push(Move::Resume(parent, outcome)),
            None => self.effects.push(Effect::Finish(outcome.err().unwrap_or(Status::Completed))),
        }
    }

    pub(super) fn work_ended(&mut self, key: Key, report: Arc<StepReport>, matched: Vec<usize>) {
        let Some(frame) = self.machine.open.remove(&key) else { return };
        let outcome = match report.status {
            StepStatus::Completed => Ok(matched),
            StepStatus::Failed => Err(Status::Failed),
            StepStatus::Cancelled => Err(Status::Cancelled),
        };
        self.machine.outputs.insert(report.action.clone(), report);
        self.end(frame, outcome);
    }

    fn begin(&mut self, frame: FrameId) {
        let Frame { node, place, .. } = self.machine.frames[frame];
        match self.program.nodes[node] {
            Node::Work(unit) => {
                let Place { key, phase, attempt, depth, can_retry } = place;
                self.machine.open.insert(key, frame);
                self.effects.push(Effect::Start(Job {
                    key,
                    unit,
                    phase,
                    attempt,
                    depth,
                    can_retry,
                }));
            }
            Node::Chain { before, .. } => self.descend(frame, State::Before, before, place),
            Node::Link { unit, phase, .. } => {
                let place =
                    Place { phase, attempt: 1, depth: place.depth + 1, can_retry: false, ..place };
                self.descend(frame, State::Single, self.program.units[unit].node, place);
            }
            Node::Sequence(_) => self.next_child(frame, 0),
            Node::Retry { .. } => self.attempt(frame, 1),
        }
    }

    fn resume(&mut self, frame: FrameId, outcome: Outcome) {
        let state = std::mem::replace(&mut self.machine.frames[frame].state, State::Single);
        let Frame { node, place, .. } = self.machine.frames[frame];
        match (&self.program.nodes[node], state, outcome) {
            (&Node::Chain { main, .. }, State::Before, Ok(_)) => {
                self.descend(frame, State::Main, main, place);
            }
            (_, State::Main, Ok(matched)) => {
                self.next_rule(frame, matched.into_iter().rev().collect())
            }
            (_, State::Rule(matched), Ok(_)) => self.next_rule(frame, matched),
            (_, State::After, Err(Status::Failed)) if place.depth == 0 => {
                self.end(frame, Err(Status::OkButNotAfter));
            }
            (_, State::Child(index), Ok(_)) => self.next_child(frame, index + 1),
            (
                &Node::Retry { attempts, between, .. },
                State::Attempt(number),
                Err(Status::Failed),
            ) if number < attempts => {
                let key = place.key.child(Name::of("between").numbered(number as usize));
                self.descend(frame, State::Between(number), between, Place { key, ..place });
            }
            (_, State::Between(number), Ok(_)) => self.attempt(frame, number + 1),
            (_, _, outcome) => self.end(frame, outcome),
        }
    }

    fn next_child(&mut self, frame: FrameId, index: usize) {
        let Frame { node, place, .. } = self.machine.frames[frame];
        let Node::Sequence(children) = &self.program.nodes[node] else { return };
        match children.get(index) {
            Some(&child) => self.descend(frame, State::Child(index), child.node, place.of(child)),
            None => self.end(frame, Ok(Vec::new())),
        }
    }

    fn next_rule(&mut self, frame: FrameId, mut matched: Vec<usize>) {
        let Frame { node, place, .. } = self.machine.frames[frame];
        let Node::Chain { rules, after, .. } = &self.program.nodes[node] else { return };
        match matched.pop().map(|index| rules[index]) {
            Some(rule) => self.descend(frame, State::Rule(matched), rule.node, place.of(rule)),
            None => self.descend(frame, State::After, *after, place),
        }
    }

    fn attempt(&mut self, frame: FrameId, number: u32) {
        let Frame { node, mut place, .. } = self.machine.frames[frame];
        let Node::Retry { attempts, body, .. } = self.program.nodes[node] else { return };
        if number > 1 {
            place.key = place.key.child(Name::of("attempt").numbered(number as usize));
        }
        let place = Place { attempt: number, can_retry: number < attempts, ..place };
        self.descend(frame, State::Attempt(number), body, place);
    }
}
