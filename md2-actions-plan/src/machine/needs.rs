//! Gets frames the facts that they wait for: from the memory, or else by an effect for the driver.

use md2_actions_plugin::journal::{Key, Name};

use super::frame::{Frame, FrameId, Inherited, State};
use super::transition::Transition;
use super::{BudgetRef, Effect, Halt, Job, Outcome, Recorded};
use crate::program::{Node, counted_items};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// A command, a prompt or a tool call, which counts toward the run's `jobs` limit.
    Work,
    /// Something that the driver does at once.
    Decision,
    /// A person's answer, which does not count toward any `jobs` limit.
    Answer,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Open {
    pub(super) frame: FrameId,
    pub(super) need: Need,
    /// Whether its effect has gone out. Until then it waits in a queue.
    is_sent: bool,
}

impl Transition<'_> {
    /// The key of a frame's own fact. Nodes that wrap a step share its key, so each adds a suffix.
    pub(super) fn key_of(&self, frame: FrameId) -> Key {
        let key = self.inherited(frame).key;
        match self.node(frame) {
            Node::Use(_) => key.part("with"),
            Node::Each { .. } => key.part("each"),
            Node::Guard(_) | Node::IfNotSetUp(_) => key.part("guard"),
            Node::Repeat(_) if let State::Round(round) = &self.machine.frames[frame].state => {
                round.key(key).part("until")
            }
            Node::Environment(_) => key.part("setting"),
            Node::Output(_) => key.part("output"),
            Node::Timeout { .. } => key.part("timeout"),
            Node::Budget { .. } => key.part("budget"),
            Node::Ask => key.part("ask"),
            _ => key,
        }
    }

    /// A hash of what a frame does, with all that it inherits.
    pub(super) fn digest_of(&self, frame: FrameId) -> Name {
        let Frame { node, inherited, ref inheritance, .. } = self.machine.frames[frame];
        let fields = self.program.is_work(node).then(|| self.program.digest_of_fields(inheritance));
        let own = self.program.info[node].digest.into_iter().chain(fields.flatten());
        own.fold(inherited.digest, Name::and)
    }

    pub(super) fn recall(&mut self, frame: FrameId) -> Option<Recorded> {
        let (record, stamp) = self.machine.memory.take(self.key_of(frame))?;
        self.replay_record(frame, &record, stamp).then_some(record)
    }

    pub(super) fn need(&mut self, frame: FrameId, need: Need) {
        let (key, inherited) = (self.key_of(frame), self.inherited(frame));
        if let Some(record) = self.recall(frame) {
            return self.deliver(frame, record);
        }
        if let Some(halt) = self.halt_at(inherited) {
            self.note_halt(inherited, halt);
            return self.job_ended(frame, Outcome::stopped(halt));
        }
        if self.replay.is_some() {
            return self.pass_over(frame);
        }
        if let Some(report) = self.machine.memory.take_forgotten(key).filter(|_| need == Need::Work)
        {
            let result = Outcome::of_report(key, report.clone()).result();
            self.note_action(inherited.scope, &report.action, result);
        }
        self.machine.open.insert(key, Open { frame, need, is_sent: false });
        if need == Need::Answer {
            self.send(key);
        } else {
            self.count_as_working(inherited, true);
            self.admit(key);
        }
    }

    /// Asks the driver for a frame's fact, because the memory's record was of the wrong kind.
    pub(super) fn begin_anew(&mut self, frame: FrameId) {
        match self.node(frame) {
            Node::Work | Node::Ask => self.begin(frame),
            _ => self.need(frame, Need::Decision),
        }
    }

    /// Queues a job for the driver, once every item around it has a place in its `each`.
    pub(super) fn enqueue(&mut self, key: Key, need: Need) {
        match need {
            Need::Work => self.machine.work_queue.push_back(key),
            Need::Decision | Need::Answer => self.machine.decision_queue.push_back(key),
        }
    }

    /// Sends out what is queued, as far as there is room.
    pub(super) fn dispatch(&mut self) {
        while self.machine.free_slots > 0
            && let Some(key) = self.machine.work_queue.pop_front()
        {
            self.machine.free_slots -= usize::from(self.send(key));
        }
        while !self.machine.is_deciding
            && let Some(key) = self.machine.decision_queue.pop_front()
        {
            self.machine.is_deciding = self.send(key);
        }
    }

    /// Emits a job's effect. Returns false for a job that was stopped while its key was queued.
    fn send(&mut self, key: Key) -> bool {
        let Some(open) = self.machine.open.get_mut(&key) else { return false };
        open.is_sent = true;
        let frame = open.frame;
        self.note_begun(self.inherited(frame));
        let job = self.job(key, frame);
        self.effects.push(match self.node(frame) {
            Node::Work | Node::Instant => Effect::Start(job),
            Node::Ask => Effect::Ask(job),
            _ => Effect::Decide(job),
        });
        true
    }

    fn job(&self, key: Key, frame: FrameId) -> Job {
        let Frame { node, inherited, .. } = self.machine.frames[frame];
        let budgets =
            std::iter::successors(inherited.budget, |&inner| self.inherited(inner).budget);
        let account = |frame| match *self.node(frame) {
            Node::Budget { budget, .. } => Some(BudgetRef { key: self.key_of(frame), budget }),
            _ => None,
        };
        let timeouts =
            std::iter::successors(inherited.timeout, |&inner| self.inherited(inner).timeout);
        let max_items = match (self.node(frame), self.program.step_of(node)) {
            (&Node::Each { item, .. }, Some(step)) => {
                let more = self.machine.spare_steps / self.program.info[item].max_steps.max(1);
                more.saturating_add(counted_items(step))
            }
            _ => 0,
        };
        Job {
            id: self.machine.memory.id_of(key),
            node,
            phase: inherited.phase,
            attempt: inherited.attempt,
            depth: inherited.depth,
            can_retry: inherited.can_retry,
            ending_of: inherited.ending_of,
            digest: self.digest_of(frame),
            path: self.machine.frames[frame].path.clone(),
            secrets: self.secrets_of(frame),
            budgets: budgets.filter_map(account).collect(),
            timers: timeouts.map(|frame| self.machine.memory.id_of(self.key_of(frame))).collect(),
            max_items,
            visible: self.visible(frame),
        }
    }

    fn secrets_of(&self, frame: FrameId) -> Vec<String> {
        let naming = std::iter::successors(Some(frame), |&inner| self.inherited(inner).secrets);
        naming
            .flat_map(|frame| self.program.secrets_of(self.machine.frames[frame].node))
            .cloned()
            .collect()
    }

    /// Passes a fact from the driver to the frame that waits for it. If none does, it is ignored.
    pub(super) fn learn(&mut self, key: Key, record: Recorded) {
        if let Some(frame) = self.close(key) {
            self.deliver(frame, record);
        }
    }

    fn close(&mut self, key: Key) -> Option<FrameId> {
        let Open { frame, need, is_sent } = self.machine.open.remove(&key)?;
        match need {
            Need::Work => self.machine.free_slots += usize::from(is_sent),
            Need::Decision => self.machine.is_deciding &= !is_sent,
            Need::Answer => return Some(frame),
        }
        self.count_as_working(self.inherited(frame), false);
        Some(frame)
    }

    fn deliver(&mut self, frame: FrameId, record: Recorded) {
        self.note_begun(self.inherited(frame));
        match record {
            Recorded::Ended(report) => {
                self.job_ended(frame, Outcome::of_report(self.key_of(frame), report))
            }
            Recorded::Decided(decision) => self.decided(frame, decision),
            Recorded::Expired => self.begin_anew(frame),
        }
    }

    /// Tells the flows around a place that something has begun in them.
    fn note_begun(&mut self, mut inherited: Inherited) {
        while let Some(frame) = inherited.endings
            && let State::Body { has_begun: has_begun @ false } = self.state(frame)
        {
            *has_begun = true;
            inherited = self.inherited(frame);
        }
    }

    /// Why nothing may start at a place any more.
    pub(super) fn halt_at(&self, inherited: Inherited) -> Option<Halt> {
        let mut forks =
            std::iter::successors(inherited.fail_fast, |&inner| self.inherited(inner).fail_fast);
        if self.machine.cancels >= inherited.cancels_needed
            || forks.any(|fork| self.machine.frames[fork].has_failed_fast)
        {
            return Some(Halt::Cancel);
        }
        let mut timeouts =
            std::iter::successors(inherited.timeout, |&inner| self.inherited(inner).timeout);
        timeouts.find_map(|frame| match (self.node(frame), &self.machine.frames[frame].state) {
            (&Node::Timeout { limit, .. }, State::Timing { is_expired: true }) => {
                Some(Halt::Timeout(limit))
            }
            _ => None,
        })
    }

    fn note_halt(&mut self, inherited: Inherited, halt: Halt) {
        self.machine.has_stopped_finally |=
            halt == Halt::Cancel && (2..=self.machine.cancels).contains(&inherited.cancels_needed);
    }

    pub(super) fn expire(&mut self, key: Key) {
        if let Some(frame) = self.machine.timers.remove(&key) {
            *self.state(frame) = State::Timing { is_expired: true };
            self.stop_what_must_stop();
        }
    }

    pub(super) fn cancel(&mut self) {
        self.machine.cancels = self.machine.cancels.saturating_add(1);
        self.stop_what_must_stop();
    }

    pub(super) fn stop_what_must_stop(&mut self) {
        let halted = |(&key, open): (&Key, &Open)| {
            Some((key, open.is_sent, self.halt_at(self.inherited(open.frame))?))
        };
        let halted: Vec<_> = self.machine.open.iter().filter_map(halted).collect();
        for (key, is_sent, halt) in halted {
            if let Some(open) = self.machine.open.get(&key) {
                self.note_halt(self.inherited(open.frame), halt);
            }
            if is_sent {
                self.effects.push(Effect::Stop(self.machine.memory.id_of(key), halt));
            } else if let Some(frame) = self.close(key) {
                self.job_ended(frame, Outcome::stopped(halt));
            }
        }
    }
}
