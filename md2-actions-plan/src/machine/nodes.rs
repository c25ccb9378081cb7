//! What each kind of node does.

use std::mem::take;
use std::sync::Arc;

use md2_actions_core::flow::Task;
use md2_actions_plugin::journal::{Decision, Name};

use super::frame::{Frame, FrameId, Inherited, State};
use super::needs::Need;
use super::outcome::{Cause, Failure, FirstError};
use super::transition::Transition;
use super::visible::Scope;
use super::{Effect, Outcome, Produced, Recorded};
use crate::program::{Child, Node};

impl Transition<'_> {
    pub(super) fn begin(&mut self, frame: FrameId) {
        let Frame { node, mut inherited, .. } = self.machine.frames[frame];
        if !self.program.secrets_of(node).is_empty() {
            inherited.secrets = Some(frame);
        }
        match *self.node(frame) {
            Node::Work => self.need(frame, Need::Work),
            Node::Ask => self.need(frame, Need::Answer),
            Node::Use(_) if !has_inputs(self.program.step_of(node).map(|step| &step.task)) => {
                self.decided(frame, Decision::Use(Default::default()));
            }
            Node::Instant
            | Node::Use(_)
            | Node::Each { .. }
            | Node::Guard(_)
            | Node::IfNotSetUp(_)
            | Node::MarkSetUp
            | Node::Environment(_) => {
                self.need(frame, Need::Decision);
            }
            Node::Chain { before, .. } => self.descend(frame, State::Before, before, inherited),
            Node::Link { unit, phase, .. } => {
                self.enter_segment(frame, &self.program.units[unit].action.id, phase);
                let depth = inherited.depth + 1;
                let inherited = Inherited {
                    phase,
                    attempt: 1,
                    depth,
                    can_retry: false,
                    has_text: false,
                    ..inherited
                };
                self.descend(frame, State::Single, self.program.units[unit].node, inherited);
            }
            Node::Sequence(_) => self.next_in_sequence(frame, 0, Produced::Nothing),
            Node::Parallel(ref branches) => self.fork(frame, branches),
            Node::Retry { .. } => self.attempt(frame, 1),
            Node::Repeat(_) => self.begin_round(frame, 1),
            Node::Flow(body) => {
                let scope = self.machine.scopes.insert(Scope::of_flow(inherited.scope));
                self.descend(frame, State::Flow(scope), body, Inherited { scope, ..inherited });
            }
            Node::Endings { body, .. } => {
                let inherited = Inherited { endings: Some(frame), ..inherited };
                self.descend(frame, State::Body { has_begun: false }, body, inherited);
            }
            Node::Output(body) => self.descend(frame, State::Single, body, inherited),
            Node::Step { phase, body } => {
                self.enter_segment(frame, self.program.subject(node).name, phase);
                self.descend(
                    frame,
                    State::Single,
                    body,
                    Inherited { phase, depth: inherited.depth + 1, ..inherited },
                );
            }
            Node::Attempt(body) => {
                self.forget_attempt(frame, false);
                self.descend(frame, State::Single, body, inherited);
            }
            Node::Item(body) => self.begin_item(frame, body),
            Node::Timeout { limit, body } => {
                let key = self.key_of(frame);
                let is_expired = matches!(self.recall(frame), Some(Recorded::Expired));
                if !is_expired {
                    self.machine.timers.insert(key, frame);
                    self.effects.push(Effect::SetTimer(self.machine.memory.id_of(key), limit));
                }
                self.descend(
                    frame,
                    State::Timing { is_expired },
                    body,
                    Inherited { timeout: Some(frame), ..inherited },
                );
            }
            Node::Budget { body, .. } => {
                self.descend(
                    frame,
                    State::Single,
                    body,
                    Inherited { budget: Some(frame), ..inherited },
                );
            }
        }
    }

    /// Goes on with a frame whose templates have been filled in.
    pub(super) fn decided(&mut self, frame: FrameId, decision: Decision) {
        let inherited = self.inherited(frame);
        match (self.node(frame), decision, take(self.state(frame))) {
            (
                Node::Repeat(_),
                decision @ (Decision::Passed | Decision::Unmet),
                State::Round(round),
            ) => {
                self.round_tested(frame, *round, decision == Decision::Passed);
            }
            (Node::IfNotSetUp(_), Decision::Unmet, _) | (Node::MarkSetUp, Decision::Passed, _) => {
                self.end(frame, Outcome::default())
            }
            (&Node::Guard(body) | &Node::IfNotSetUp(body), Decision::Passed, _) => {
                self.descend(frame, State::Single, body, inherited)
            }
            (Node::Each { .. }, Decision::Items(items), _) => self.start_items(frame, items),
            (&Node::Environment(body), Decision::Environment(own), _) => {
                let all = Arc::unwrap_or_clone(self.environment(inherited)).with(own);
                self.descend(
                    frame,
                    State::Environment(all.into()),
                    body,
                    Inherited {
                        environment: Some(frame),
                        digest: self.digest_of(frame),
                        ..inherited
                    },
                );
            }
            (&Node::Use(unit), Decision::Use(given), _) => {
                let inherited = Inherited {
                    key: inherited.key.part("used"),
                    given: Some(frame),
                    has_text: true,
                    digest: self.digest_of(frame),
                    ..inherited
                };
                self.descend(
                    frame,
                    State::UseInputs(given.into()),
                    self.program.units[unit].node,
                    inherited,
                );
            }
            (_, Decision::Output { value, matched }, State::Output(body)) => {
                let outcome = Outcome { produced: Produced::Value(value.into()), matched, ..*body };
                self.end_redoing(frame, outcome);
            }
            (_, Decision::StoredOutput { stored, masks, matched }, State::Output(body)) => {
                let produced = Produced::Stored(stored, masks.into());
                self.end_redoing(frame, Outcome { produced, matched, ..*body });
            }
            (_, Decision::Matched(matched), State::Output(body)) => {
                self.end_redoing(frame, Outcome { matched, ..*body });
            }
            // Only a damaged journal has a decision of another kind. Then it is made anew.
            (_, _, state) => {
                *self.state(frame) = state;
                self.begin_anew(frame);
            }
        }
    }

    /// Ends a frame with what became of its job.
    pub(super) fn job_ended(&mut self, frame: FrameId, outcome: Outcome) {
        let mut outcome = match take(self.state(frame)) {
            State::Output(mut body) => {
                // A failed step's text must not pass for what `returns` could not give.
                if body.failure.is_some() {
                    body.produced = Produced::Value(Arc::default());
                }
                body.add_failure(outcome.failure);
                *body
            }
            _ => outcome,
        };
        if let (Node::Work, Produced::Step(report)) = (self.node(frame), &outcome.produced) {
            self.note_action(self.inherited(frame).scope, &report.action, outcome.result());
            self.add_to_session(frame, report);
        }
        let task = self.program.step_of(self.machine.frames[frame].node).map(|step| &step.task);
        outcome.stops |= outcome.failure.is_none()
            && matches!((self.node(frame), task), (Node::Instant, Some(Task::Stop(_))));
        self.end(frame, outcome);
    }

    /// Goes on with a frame whose child has ended.
    pub(super) fn resume(&mut self, frame: FrameId, index: usize, mut outcome: Outcome) {
        let Frame { node, inherited, .. } = self.machine.frames[frame];
        match *self.node(frame) {
            Node::Chain { .. } => self.next_in_chain(frame, outcome),
            Node::Sequence(_) => self.step_ended(frame, outcome),
            Node::Parallel(_) => self.branch_ended(frame, index, outcome),
            Node::Retry { .. } => self.next_in_retry(frame, outcome),
            Node::Repeat(_) => self.round_ended(frame, outcome),
            Node::Flow(_) => {
                outcome.stops = false;
                if let State::Flow(scope) = take(self.state(frame)) {
                    self.machine.scopes.remove(scope);
                }
                self.note_action(
                    inherited.scope,
                    &self.program.action_of(node).id,
                    outcome.result(),
                );
                self.end(frame, outcome);
            }
            Node::Endings { .. } => self.next_ending(frame, outcome),
            Node::Output(_) => {
                let returns =
                    self.program.action_of(node).flow().is_some_and(|flow| flow.returns.is_some());
                if outcome.cause().is_some_and(|cause| cause != Cause::Failed || !returns) {
                    return self.end(frame, outcome);
                }
                *self.state(frame) = State::Output(outcome.into());
                self.need(frame, Need::Decision);
            }
            Node::Step { .. } => {
                self.note_step(frame, outcome.result());
                if outcome.can_be_mended()
                    && self.program.step_of(node).is_some_and(|step| step.continue_on_error)
                {
                    outcome.failure = None;
                }
                self.end(frame, outcome);
            }
            Node::Attempt(_) => {
                self.note_step(frame, outcome.result());
                self.end(frame, outcome);
            }
            Node::Each { .. } => self.item_ended(frame, index, outcome),
            Node::Item(_) => self.end_item(frame, outcome),
            Node::Timeout { limit, .. } => {
                let key = self.key_of(frame);
                if self.machine.timers.remove(&key).is_some() {
                    self.effects.push(Effect::ClearTimer(self.machine.memory.id_of(key)));
                } else if outcome.cause() != Some(Cause::Cancelled) {
                    let why = format!("timed out after {}", humantime::format_duration(limit));
                    let failure = outcome.failure.get_or_insert_default();
                    failure.cause = Cause::Failed;
                    let step = self.program.subject(node).name.into();
                    failure.error.get_or_insert(FirstError { step, attempt: None, why });
                }
                self.end_redoing(frame, outcome);
            }
            // A resume fills in these templates again, with the card as it is by then.
            Node::Use(_) | Node::Environment(_) => self.end_redoing(frame, outcome),
            Node::Link { .. }
            | Node::Guard(_)
            | Node::IfNotSetUp(_)
            | Node::MarkSetUp
            | Node::Budget { .. }
            | Node::Work
            | Node::Ask
            | Node::Instant => self.end(frame, outcome),
        }
    }

    /// Ends a frame. If that is a failure, a resume forgets the frame's own fact too.
    fn end_redoing(&mut self, frame: FrameId, mut outcome: Outcome) {
        outcome.redo([self.key_of(frame)]);
        self.end(frame, outcome);
    }

    fn next_in_chain(&mut self, frame: FrameId, mut outcome: Outcome) {
        let (inherited, state) = (self.inherited(frame), take(self.state(frame)));
        let Node::Chain { main, rules, after, .. } = self.node(frame) else { return };
        let (produced, mut rest) = match state {
            State::Before if outcome.failure.is_none() => {
                return self.descend(frame, State::Main, *main, inherited);
            }
            State::Main => {
                (take(&mut outcome.produced), self.matched_rules(rules, take(&mut outcome.matched)))
            }
            State::Rule { main, rest } => (main, rest),
            State::After(produced) => {
                let failure = outcome
                    .failure
                    .map(|failure| Failure { is_after: inherited.depth == 0, ..failure });
                return self.end(frame, Outcome { failure, ..Outcome::of(produced) });
            }
            _ => (Produced::Nothing, Vec::new()),
        };
        match (outcome.failure, rest.pop().map(|index| rules[index])) {
            (failure @ Some(_), _) => self.end(frame, Outcome { failure, ..Outcome::of(produced) }),
            (None, Some(rule)) => self.descend(
                frame,
                State::Rule { main: produced, rest },
                rule.node,
                inherited.of(rule),
            ),
            (None, None) => self.descend(frame, State::After(produced), *after, inherited),
        }
    }

    /// The indexes of the rules that run these actions, in reverse order.
    fn matched_rules(&self, rules: &[Child], actions: Vec<String>) -> Vec<usize> {
        let runs = |rule: &Child, id: &str| matches!(self.program.nodes[rule.node], Node::Link { unit, .. } if self.program.units[unit].action.id == id);
        let mut rules = rules.iter().enumerate();
        let found = actions.iter().map_while(|id| rules.find(|(_, rule)| runs(rule, id)));
        let mut places: Vec<_> = found.map(|(inherited, _)| inherited).collect();
        places.reverse();
        places
    }

    fn step_ended(&mut self, frame: FrameId, outcome: Outcome) {
        let Node::Sequence(children) = self.node(frame) else { return };
        let (index, failed) = match take(self.state(frame)) {
            State::Next { index, last } => match outcome.or_produced(last) {
                stopped @ Outcome { failure: None, stops: true, .. } => {
                    return self.end(frame, stopped);
                }
                Outcome { failure: None, produced, .. } => {
                    return self.next_in_sequence(frame, index + 1, produced);
                }
                failed => (index, Box::new(failed)),
            },
            State::PastFailure { index, mut failed } => {
                failed.redo(outcome.failure.into_iter().flat_map(|failure| failure.redo));
                (index, failed)
            }
            _ => unreachable!("a sequence has one of these states while a child runs"),
        };
        match children.get(index + 1).filter(|_| self.replay.is_some()) {
            Some(&next) => {
                let state = State::PastFailure { index: index + 1, failed };
                self.descend(frame, state, next.node, self.inherited(frame).of(next));
            }
            None => self.end(frame, *failed),
        }
    }

    fn next_in_sequence(&mut self, frame: FrameId, index: usize, last: Produced) {
        let Node::Sequence(children) = self.node(frame) else { return };
        match children.get(index) {
            Some(&child) => self.descend(
                frame,
                State::Next { index, last },
                child.node,
                self.inherited(frame).of(child),
            ),
            None => self.end(frame, Outcome::of(last)),
        }
    }

    fn fork(&mut self, frame: FrameId, branches: &[Child]) {
        let inherited = self.inside_fork(frame);
        let scopes: Vec<_> = branches
            .iter()
            .map(|_| self.machine.scopes.insert(Scope::under(inherited.scope)))
            .collect();
        // The last to be pushed is the first to begin.
        for (index, (&branch, &scope)) in branches.iter().zip(&scopes).enumerate().rev() {
            let inherited = Inherited { scope, ..inherited.of(branch) };
            self.push(branch.node, Some(frame), index, inherited);
        }
        let outcomes = branches.iter().map(|_| None).collect();
        *self.state(frame) = State::Branches { outcomes, scopes, unfinished: branches.len() };
    }

    fn branch_ended(&mut self, frame: FrameId, index: usize, outcome: Outcome) {
        self.part_ended(frame, &outcome);
        let State::Branches { outcomes, scopes, unfinished } = self.state(frame) else { return };
        outcomes[index] = Some(outcome);
        *unfinished -= 1;
        if *unfinished == 0 {
            let (outcomes, scopes) = (take(outcomes), take(scopes));
            scopes.into_iter().for_each(|scope| self.merge(scope));
            self.end_fork(frame, outcomes);
        }
    }

    fn attempt(&mut self, frame: FrameId, number: u32) {
        let (&Node::Retry { attempts, body, .. }, mut inherited) =
            (self.node(frame), self.inherited(frame))
        else {
            return;
        };
        // The first attempt has the key that it would have with no `retry`, so one can be added later.
        if number > 1 {
            self.change_segment(frame, |segment| segment.attempt = number);
            inherited.key = inherited.key.child(Name::of("attempt").numbered(number as usize));
        }
        let inherited = Inherited { attempt: number, can_retry: number < attempts, ..inherited };
        self.descend(frame, State::Attempt(number), body, inherited);
    }

    fn next_in_retry(&mut self, frame: FrameId, outcome: Outcome) {
        let (&Node::Retry { attempts, between, .. }, inherited) =
            (self.node(frame), self.inherited(frame))
        else {
            return;
        };
        match take(self.state(frame)) {
            State::Attempt(number) if number < attempts && outcome.can_be_mended() => {
                self.forget_attempt(frame, true);
                let key = inherited.key.child(Name::of("between").numbered(number as usize));
                self.descend(
                    frame,
                    State::Between(number, outcome.produced),
                    between,
                    Inherited { key, ..inherited },
                );
            }
            State::Between(number, _) if outcome.failure.is_none() && !outcome.stops => {
                self.attempt(frame, number + 1)
            }
            State::Between(_, produced) if !outcome.stops => {
                self.end(frame, Outcome { produced, ..outcome })
            }
            _ => self.end(frame, outcome),
        }
    }

    fn next_ending(&mut self, frame: FrameId, outcome: Outcome) {
        let (&Node::Endings { on_failure, finally, .. }, inherited) =
            (self.node(frame), self.inherited(frame))
        else {
            return;
        };
        let body = match take(self.state(frame)) {
            State::Body { has_begun: false } if outcome.cause() > Some(Cause::Failed) => {
                return self.end(frame, outcome);
            }
            State::Body { .. }
                if matches!(outcome.cause(), Some(Cause::Failed | Cause::Halted)) =>
            {
                let state = State::OnFailure(outcome.into());
                return self.descend(frame, state, on_failure, inherited.of_ending("onFailure"));
            }
            State::OnFailure(mut body) => {
                body.add_failure(outcome.failure);
                body
            }
            State::Finally(mut body) => {
                body.add_failure(outcome.failure);
                return self.end(frame, *body);
            }
            _ => outcome.into(),
        };
        let inherited = Inherited { cancels_needed: 2, ..inherited.of_ending("finally") };
        self.descend(frame, State::Finally(body), finally, inherited);
    }
}

/// Whether a `use` has templates to fill in.
fn has_inputs(task: Option<&Task>) -> bool {
    matches!(task, Some(Task::Use { with, text, .. }) if !with.is_empty() || text.is_some())
}
