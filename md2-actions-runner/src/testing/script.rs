//! A kit's replies, and which call gets which.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use md2_actions_core::test_file::KnownNames;
use md2_actions_core::{Code, Diagnostic, Kind};
use parking_lot::Mutex;

use super::FakeClock;
use super::log::{Log, Position};
use super::queue::CallQueue;
use super::reply::{Ending, Reply};
use super::suite::{Asker, Playback};
use super::world::World;
use crate::{Attempt, Call, Control, ErrorKind, Event, Observer, StepError, StepStatus};

/// Who gives a reply.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    /// An action, or a step of a flow.
    Step(String),
    Tool(String),
}

#[derive(Debug, Default)]
pub(super) struct ReplyList {
    /// One for each call.
    pub(super) listed: Vec<Reply>,
    pub(super) fallback: Option<Reply>,
    /// How many of the listed ones have been given.
    used: usize,
    /// If the listed replies are given in written order: the sorted positions where calls are expected.
    pub(super) expected: Option<Vec<Position>>,
    /// The position of each call, and the index of the reply that it got.
    pub(super) given: BTreeMap<Position, usize>,
}

#[derive(Debug, Default)]
pub(super) struct Script {
    pub(super) world: World,
    pub(super) clock: FakeClock,
    pub(super) known_names: Arc<KnownNames>,
    pub(super) parts: Mutex<BTreeMap<Target, ReplyList>>,
    /// A recorded run, which then gives all the replies.
    pub(super) replay: Mutex<Option<Playback>>,
    /// With a seed, gives each call a tiny random delay.
    pub(super) dice: Mutex<Option<fastrand::Rng>>,
    /// Set for a run that only finds out where the calls come.
    pub(super) queue: OnceLock<CallQueue>,
    /// Where the calls of branches wait that take listed replies, if no run has found their positions.
    pub(super) listed_queue: CallQueue,
    /// The commands and prompts of all runs so far.
    pub(super) calls: Mutex<Vec<Call>>,
    /// How many ids have been given out.
    pub(super) runs: std::sync::atomic::AtomicU64,
    /// The control of each run, by its id.
    pub(super) controls: Mutex<BTreeMap<String, Control>>,
    /// This and the fields below are about the run being driven.
    pub(super) log: Mutex<Log>,
    /// The first thing that happened off script. A panic would only fail the step.
    pub(super) mistake: Mutex<Option<Diagnostic>>,
    /// The later turns of replies whose sessions ended before them.
    pub(super) unused_turns: Mutex<Vec<Diagnostic>>,
}

impl Target {
    pub(super) fn name(&self) -> &str {
        let (Self::Step(name) | Self::Tool(name)) = self;
        name
    }
}

/// A failure that has to do with the replies for `name`, at the field that a test file has them in.
pub(super) fn about_replies(name: &str, message: String) -> Diagnostic {
    Diagnostic::error(Code::TestFailed, message).at(format_args!("replies.{name}"))
}

impl ReplyList {
    fn reply_at(&mut self, position: Position) -> Option<Reply> {
        let index = match &mut self.expected {
            None => {
                self.given.insert(position, self.used);
                self.used
            }
            Some(positions) => {
                let index = positions.binary_search(&position).unwrap_or_else(|index| {
                    positions.insert(index, position.clone());
                    index
                });
                self.given.insert(position, index);
                index
            }
        };
        let listed = self.listed.get(index);
        self.used += usize::from(listed.is_some());
        listed.or(self.fallback.as_ref()).cloned()
    }
}

impl Script {
    /// The reply to the call that an attempt makes at `position`.
    pub(super) fn reply(
        &self,
        target: &Target,
        asker: Asker,
        attempt: &str,
        position: Position,
    ) -> Option<Reply> {
        match &mut *self.replay.lock() {
            Some(replay) => replay.reply(target, asker, attempt, position),
            None => self.parts.lock().get_mut(target)?.reply_at(position),
        }
    }

    /// Records a mistake. The error has the kind `Cancelled`, so that no retry follows.
    pub(super) fn off_script(&self, target: &Target, mistake: String) -> StepError {
        self.mistake.lock().get_or_insert(about_replies(target.name(), mistake));
        StepError::new(ErrorKind::Cancelled, "off script")
    }

    pub(super) fn control_of(&self, attempt: Option<&Attempt>) -> Control {
        attempt.and_then(|it| self.controls.lock().get(&it.run_id).cloned()).unwrap_or_default()
    }

    /// Logs a run's steps, and answers its questions.
    pub(super) fn observer(self: Arc<Self>, run_id: &str, control: &Control) -> Observer {
        self.controls.lock().insert(run_id.into(), control.clone());
        let control = control.clone();
        Box::new(move |event| match event {
            Event::StepStarted { id, path, .. } => self.log.lock().place(id, path),
            Event::QuestionAsked { id, action, text, path, .. } => {
                self.log.lock().place(id, path);
                self.log.lock().enter(id, action, &self.known_names);
                self.log.lock().send(id, Some(action), None, text.as_str().into());
                self.answer(id, action, &control);
            }
            Event::StepEnded { step, .. } if step.status != StepStatus::Skipped => {
                let id = step.id.as_deref().unwrap_or_default();
                let mut log = self.log.lock();
                log.enter(id, &step.action, &self.known_names);
                if self.known_names.kind_of(&step.action) == Some(Kind::Move) {
                    log.send(id, Some(&step.action), None, step.output.clone());
                }
            }
            _ => {}
        })
    }

    /// Answers a question that has just been put, if it has an answer.
    fn answer(&self, id: &str, step: &str, control: &Control) {
        let position = self.log.lock().position_of(id);
        let reply = self.reply(&Target::Step(step.into()), Asker::Question(step), id, position);
        match reply.and_then(|Reply(turns)| turns.into_iter().next()).map(|turn| turn.ending) {
            Some(Ending::Answer(answer)) => drop(control.reply(id, answer)),
            Some(Ending::Cancel) => control.cancel(),
            _ => {}
        }
    }

    /// A failure for each listed reply, and each turn, that no call has taken.
    pub(super) fn unused(&self) -> Vec<Diagnostic> {
        let mut unused = std::mem::take(&mut *self.unused_turns.lock());
        for (target, part) in &*self.parts.lock() {
            let Some(Reply(turns)) = part.listed.get(part.used) else { continue };
            let (name, number, listed) = (target.name(), part.used + 1, part.listed.len());
            let quoted = turns.first().map(|turn| turn.ending.to_string()).unwrap_or_default();
            let message = format!("reply {number} of {listed} for `{name}` was not used: {quoted}");
            unused.push(about_replies(&format!("{name}[{}]", part.used), message));
        }
        unused
    }

    /// For each target, the positions of the calls that took its listed replies in written order.
    pub(super) fn positions(&self) -> BTreeMap<Target, Vec<Position>> {
        let positions = |part: &ReplyList| part.given.keys().cloned().collect();
        self.parts.lock().iter().map(|(target, part)| (target.clone(), positions(part))).collect()
    }

    /// Whether the next reply of a target depends on which call comes first.
    pub(super) fn takes_turns(&self, target: &Target) -> bool {
        let parts = self.parts.lock();
        parts
            .get(target)
            .is_some_and(|part| part.expected.is_none() && part.used < part.listed.len())
    }

    /// A failure if calls took the listed replies of a [`Kit`](super::Kit) in another order than the
    /// written one.
    pub(super) fn out_of_order(&self) -> Option<Diagnostic> {
        let parts = self.parts.lock();
        let (target, _) = parts.iter().find(|(_, part)| !part.given.values().is_sorted())?;
        let name = target.name();
        let message = format!(
            "a later branch called `{name}` before an earlier one, and took its reply; use `Reply::from_call`"
        );
        Some(about_replies(name, message))
    }

    /// Whether a call got a reply meant for another. That can happen because a call cannot know how
    /// many calls the branches before it are yet to make.
    pub(super) fn is_out_of_order(&self) -> bool {
        let is_in_order = |part: &ReplyList| part.given.values().copied().eq(0..part.given.len());
        !self.parts.lock().values().all(|part| part.listed.is_empty() || is_in_order(part))
    }
}
