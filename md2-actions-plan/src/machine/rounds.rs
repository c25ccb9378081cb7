//! Runs a step with `repeat` in rounds. After each, its frame waits for the decision on `until`.

use std::collections::BTreeMap;

use md2_actions_plugin::journal::{Key, Name};

use super::frame::{Frame, FrameId, Inherited, State};
use super::needs::Need;
use super::transition::Transition;
use super::{Outcome, Produced, StepResult};
use crate::program::Node;

#[derive(Debug)]
pub(super) struct Round {
    /// From 1.
    pub(super) number: u32,
    /// The steps of the round before, by number.
    pub(super) last: BTreeMap<usize, StepResult>,
    /// Its output, once it has ended.
    produced: Produced,
}

impl Round {
    pub(super) fn key(&self, step: Key) -> Key {
        Self::key_of(self.number, step)
    }

    /// The first round has the key that the step would have with no `repeat`, so one can be added later.
    fn key_of(number: u32, step: Key) -> Key {
        if number == 1 { step } else { step.child(Name::of("round").numbered(number as usize)) }
    }
}

impl Transition<'_> {
    pub(super) fn begin_round(&mut self, frame: FrameId, number: u32) {
        let Frame { node, inherited, .. } = self.machine.frames[frame];
        let (&Node::Repeat(body), Some(step)) = (self.node(frame), self.program.step_of(node))
        else {
            return;
        };
        let last = self.take_steps(inherited.scope, step.number..step.last_number + 1);
        let round = Round {
            number,
            last: if number == 1 { BTreeMap::new() } else { last },
            produced: Produced::Nothing,
        };
        self.change_segment(frame, |segment| segment.round = Some(number));
        let inherited =
            Inherited { key: round.key(inherited.key), round: Some(frame), ..inherited };
        self.descend(frame, State::Round(round.into()), body, inherited);
    }

    pub(super) fn round_ended(&mut self, frame: FrameId, outcome: Outcome) {
        if outcome.failure.is_some() || outcome.stops {
            return self.end(frame, outcome);
        }
        self.note_step(frame, outcome.result());
        if let State::Round(round) = self.state(frame) {
            round.produced = outcome.produced;
        }
        self.need(frame, Need::Decision);
    }

    /// Goes on after the decision on `until`. `max` is no part of that, so a resume may raise it.
    pub(super) fn round_tested(&mut self, frame: FrameId, round: Round, holds: bool) {
        let node = self.machine.frames[frame].node;
        let Some(repeat) = self.program.step_of(node).and_then(|step| step.repeat.as_ref()) else {
            return;
        };
        // A round that has ended counts, even if `max` has been lowered since.
        let until = |number| Round::key_of(number, self.inherited(frame).key).part("until");
        let has_next = self.machine.memory.has_led_to(until(round.number), until(round.number + 1));
        if !holds && (round.number < repeat.max || has_next) {
            return self.begin_round(frame, round.number + 1);
        }
        let mut outcome = Outcome::of(round.produced);
        if !holds && !repeat.continues {
            let why =
                format!("`until` does not hold after round {}, which is its `max`", round.number);
            outcome.fail(self.program.subject(node).name, why);
        }
        self.end(frame, outcome);
    }
}
