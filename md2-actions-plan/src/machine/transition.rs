//! The machine's work on one fact.

use md2_actions_core::Phase;
use md2_actions_plugin::Segment;

use super::frame::{Frame, FrameId, Inherited, State};
use super::visible::Scope;
use super::{Effect, Machine, Outcome, Replay};
use crate::program::{Node, NodeId, Program};

/// The state for processing one fact. It uses `moves` in place of recursion, so a chain may be of
/// any depth.
pub(super) struct Transition<'a> {
    pub(super) machine: &'a mut Machine,
    pub(super) program: &'a Program,
    pub(super) replay: Option<&'a mut Replay>,
    pub(super) moves: Vec<Move>,
    /// Items that may have nothing left to do but wait for a person.
    pub(super) maybe_idle: Vec<FrameId>,
    pub(super) effects: Vec<Effect>,
}

pub(super) enum Move {
    Begin(FrameId),
    /// The child at `index` of this frame has ended.
    Resume {
        frame: FrameId,
        index: usize,
        outcome: Outcome,
    },
    /// An `each` may have a free place.
    Fill(FrameId),
}

impl<'a> Transition<'a> {
    pub(super) fn new(
        machine: &'a mut Machine,
        program: &'a Program,
        replay: Option<&'a mut Replay>,
    ) -> Self {
        Self {
            machine,
            program,
            replay,
            moves: Vec::new(),
            maybe_idle: Vec::new(),
            effects: Vec::new(),
        }
    }

    pub(super) fn begin_run(&mut self) {
        let scope = self.machine.scopes.insert(Scope::default());
        let inherited = Inherited::root(self.machine.root, scope, self.machine.is_imported);
        self.push(self.program.root().node, None, 0, inherited);
    }

    /// Goes on until every frame waits for a fact.
    pub(super) fn settle(mut self) -> Vec<Effect> {
        loop {
            match self.moves.pop() {
                Some(Move::Begin(frame)) => {
                    self.replay_enter(frame);
                    self.begin(frame);
                }
                Some(Move::Resume { frame, index, outcome }) => self.resume(frame, index, outcome),
                Some(Move::Fill(frame)) => self.fill(frame),
                None => match self.maybe_idle.pop() {
                    Some(item) => self.release_if_idle(item),
                    None => break,
                },
            }
        }
        self.dispatch();
        self.effects
    }

    pub(super) fn node(&self, frame: FrameId) -> &'a Node {
        &self.program.nodes[self.machine.frames[frame].node]
    }

    pub(super) fn inherited(&self, frame: FrameId) -> Inherited {
        self.machine.frames[frame].inherited
    }

    pub(super) fn state(&mut self, frame: FrameId) -> &mut State {
        &mut self.machine.frames[frame].state
    }

    /// Enters a node, as the child at `index` of `parent`.
    pub(super) fn push(
        &mut self,
        node: NodeId,
        parent: Option<FrameId>,
        index: usize,
        inherited: Inherited,
    ) -> FrameId {
        let outer = parent.map(|parent| &self.machine.frames[parent]);
        let (path, outer) =
            outer.map(|outer| (outer.path.clone(), outer.inheritance.clone())).unwrap_or_default();
        let inheritance = self.program.inherit(node, &outer).unwrap_or(outer);
        let id = self.machine.frames.insert(Frame {
            node,
            parent,
            index,
            inherited,
            path,
            inheritance,
            has_failed_fast: false,
            state: State::Single,
        });
        self.moves.push(Move::Begin(id));
        id
    }

    /// Has a frame wait, in this state, for one child.
    pub(super) fn descend(
        &mut self,
        frame: FrameId,
        state: State,
        node: NodeId,
        inherited: Inherited,
    ) {
        *self.state(frame) = state;
        self.push(node, Some(frame), 0, inherited);
    }

    /// Adds a step or a link to the path of its frame, and so of all under it.
    pub(super) fn enter_segment(&mut self, frame: FrameId, name: &str, phase: Phase) {
        let Frame { parent, index, inherited, .. } = self.machine.frames[frame];
        let is_branch = parent.is_some_and(|parent| matches!(self.node(parent), Node::Parallel(_)));
        let mut segment = Segment::new(inherited.key.to_string(), name, phase);
        segment.branch = is_branch.then_some(index);
        let path = &mut self.machine.frames[frame].path;
        *path = path.join(segment);
    }

    /// Changes the last segment of a frame's path, for an item, a round or a further attempt.
    pub(super) fn change_segment(&mut self, frame: FrameId, change: impl FnOnce(&mut Segment)) {
        let path = &mut self.machine.frames[frame].path;
        if let Some((last, parent)) = path.split_last() {
            let mut segment = last.clone();
            change(&mut segment);
            *path = parent.join(segment);
        }
    }

    pub(super) fn end(&mut self, frame: FrameId, mut outcome: Outcome) {
        if self.replay.is_some() {
            self.replay_leave(frame, &mut outcome);
        }
        let Frame { parent, index, .. } = self.machine.frames.remove(frame);
        match parent {
            Some(frame) => self.moves.push(Move::Resume { frame, index, outcome }),
            None => self.effects.push(Effect::Finish(outcome)),
        }
    }
}
