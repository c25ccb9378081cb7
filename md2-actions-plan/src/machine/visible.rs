//! What a step can see of those before it.

use std::collections::BTreeMap;
use std::iter::successors;
use std::sync::Arc;

use foldhash::HashMap;
use md2_actions_plugin::StepStatus;
use md2_actions_plugin::journal::{Environment, UseInputs};
use serde_json::Value;

use super::StepResult;
use super::frame::{Frame, FrameId, Inherited, State};
use super::sessions::Session;
use super::transition::Transition;
use crate::program::{Inheritance, Node, Read};

pub(super) type ScopeId = usize;

/// The results of the steps that have ended in one scope: the run, a flow, a branch or an item.
///
/// A scope does not change while its children run, so sibling branches cannot see each other.
#[derive(Debug, Default)]
pub(super) struct Scope {
    pub(super) parent: Option<ScopeId>,
    /// If it is an item's, how many items may run at once.
    pub(super) item_jobs: Option<usize>,
    /// The sessions that belong to it, by name. Unlike the rest, they grow while its children run.
    pub(super) sessions: HashMap<String, Session>,
    /// Whether this scope starts a flow, so that its ancestors' step numbers are another flow's.
    is_flow: bool,
    /// The latest attempt of each action, by id.
    actions: HashMap<String, StepResult>,
    /// The flow's steps, by number.
    steps: BTreeMap<usize, StepResult>,
}

/// All that a job's templates can read of the run.
#[derive(Debug, Clone, Default)]
pub struct Visible {
    /// The steps and actions that the templates name, as far as those have ended.
    pub(crate) steps: HashMap<String, StepResult>,
    /// The same for the round before.
    pub(crate) last: HashMap<String, StepResult>,
    /// The round of the nearest `repeat`.
    pub(crate) round: Option<u32>,
    /// The earlier attempts of its prompt's session.
    pub(crate) session: Option<Session>,
    pub(crate) inheritance: Arc<Inheritance>,
    /// The index and the value of the nearest item.
    pub item: Option<(usize, Arc<Value>)>,
    /// The inputs from the nearest `use` step. Without one, the request's inputs apply.
    pub(crate) given: Option<Arc<UseInputs>>,
    /// Whether the typed text is for this action, and not for one that links to it.
    pub(crate) has_text: bool,
    /// The `env` and `cwd` of the flows around it.
    pub environment: Arc<Environment>,
    /// For the decision on a flow's output, how its steps ended.
    pub(crate) body: Option<StepResult>,
    /// Whether a `stop` has ended those, so that `returns` does not count.
    pub(crate) is_stopped: bool,
}

impl Scope {
    pub(super) fn under(parent: ScopeId) -> Self {
        Self { parent: Some(parent), ..Self::default() }
    }

    pub(super) fn of_item(parent: ScopeId, jobs: usize) -> Self {
        Self { item_jobs: Some(jobs), ..Self::under(parent) }
    }

    pub(super) fn of_flow(parent: ScopeId) -> Self {
        Self { is_flow: true, ..Self::under(parent) }
    }
}

impl Transition<'_> {
    pub(super) fn note_action(&mut self, scope: ScopeId, id: &str, result: StepResult) {
        if self.program.read_ids.contains(id) {
            self.machine.scopes[scope].actions.insert(id.into(), result);
        }
    }

    /// Records how a frame's step ended, for later steps and for the actions that they use.
    pub(super) fn note_step(&mut self, frame: FrameId, result: StepResult) {
        let Frame { node, inherited, .. } = self.machine.frames[frame];
        let Some((step, Some(id))) = self.program.step_of(node).map(|step| (step, &step.id)) else {
            return;
        };
        if !self.program.read_ids.contains(id) {
            return;
        }
        if result.status != StepStatus::Skipped {
            self.note_action(inherited.scope, id, result.clone());
        }
        self.machine.scopes[inherited.scope].steps.insert(step.number, result);
    }

    /// Drops the step results of the previous attempt, or of its `between`, so that they are not
    /// read as results of the next one.
    pub(super) fn forget_attempt(&mut self, frame: FrameId, is_between: bool) {
        let Frame { node, inherited, .. } = self.machine.frames[frame];
        let Some(step) = self.program.step_of(node) else { return };
        let last = step.inner().last().map_or(step.number, |inner| inner.last_number);
        let numbers =
            if is_between { last + 1..step.last_number + 1 } else { step.number..last + 1 };
        self.take_steps(inherited.scope, numbers);
    }

    pub(super) fn take_steps(
        &mut self,
        scope: ScopeId,
        numbers: std::ops::Range<usize>,
    ) -> BTreeMap<usize, StepResult> {
        self.machine.scopes[scope].steps.extract_if(numbers, |_, _| true).collect()
    }

    /// Adds what has ended in a branch to the scope that it came from.
    pub(super) fn merge(&mut self, branch: ScopeId) {
        let Scope { parent, actions, steps, .. } = self.machine.scopes.remove(branch);
        if let Some(parent) = parent.map(|parent| &mut self.machine.scopes[parent]) {
            parent.actions.extend(actions);
            parent.steps.extend(steps);
        }
    }

    /// Has a branch that `need` did without give no output by its id either.
    pub(super) fn leave_out(&mut self, fork: FrameId, index: usize) {
        let scope = self.inherited(fork).scope;
        if let Node::Parallel(branches) = self.node(fork)
            && let Some(step) = self.program.step_of(branches[index].node)
            && let Some(result) = self.machine.scopes[scope].steps.get_mut(&step.number)
        {
            result.is_left_out = true;
        }
    }

    pub(super) fn environment(&self, inherited: Inherited) -> Arc<Environment> {
        match inherited.environment.map(|frame| &self.machine.frames[frame].state) {
            Some(State::Environment(environment)) => environment.clone(),
            _ => Arc::default(),
        }
    }

    pub(super) fn visible(&self, frame: FrameId) -> Visible {
        let frames = &self.machine.frames;
        let Frame { node, inherited, ref state, .. } = frames[frame];
        let reads = self.program.info[node].reads.iter();
        let round = [Some(frame), inherited.round].into_iter().flatten().find_map(|frame| {
            match &frames[frame].state {
                State::Round(round) => Some(round),
                _ => None,
            }
        });
        let in_last = |read: &Read| {
            Some((read.id.clone(), latest(read, |number| round?.last.get(number))?.clone()))
        };
        Visible {
            last: reads.clone().filter(|read| read.is_last).filter_map(in_last).collect(),
            round: round.map(|round| round.number),
            session: self.session(frame),
            inheritance: frames[frame].inheritance.clone(),
            is_stopped: matches!(state, State::Output(body) if body.stops),
            steps: reads
                .filter(|read| !read.is_last)
                .filter_map(|read| {
                    Some((read.id.clone(), self.look_up(inherited.scope, read)?.clone()))
                })
                .collect(),
            item: match inherited.item.map(|item| &frames[item]) {
                Some(Frame { index, state: State::Item(item), .. }) => {
                    Some((*index, item.value.clone()))
                }
                _ => None,
            },
            given: match inherited.given.map(|used| &frames[used].state) {
                Some(State::UseInputs(given)) => Some(given.clone()),
                _ => None,
            },
            has_text: inherited.has_text,
            environment: self.environment(inherited),
            body: match state {
                State::Output(body) => Some(body.result()),
                _ => None,
            },
        }
    }

    fn look_up(&self, from: ScopeId, read: &Read) -> Option<&StepResult> {
        let scopes = &self.machine.scopes;
        if read.numbers.is_empty() {
            let mut outwards = successors(scopes.get(from), |scope| scopes.get(scope.parent?));
            return outwards.find_map(|scope| scope.actions.get(&read.id));
        }
        let in_flow = successors(scopes.get(from), |scope| {
            scopes.get(scope.parent.filter(|_| !scope.is_flow)?)
        });
        latest(read, |number| in_flow.clone().find_map(|scope| scope.steps.get(number)))
    }
}

/// Several steps may use one action. The last that has run counts, or else a skipped one.
fn latest<'a>(
    read: &Read,
    step: impl Fn(&usize) -> Option<&'a StepResult>,
) -> Option<&'a StepResult> {
    let ended = || read.numbers.iter().rev().filter_map(&step);
    ended().find(|result| result.status != StepStatus::Skipped).or_else(|| ended().next())
}
