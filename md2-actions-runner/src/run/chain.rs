//! The order of steps, as a state machine with no I/O and no recursion.

use std::sync::Arc;

use md2_actions_core::Phase;

use crate::Status;
use crate::plan::{Bound, Plan};

/// The attempt that a chain waits for.
pub(super) struct Attempt {
    pub(super) bound: Arc<Bound>,
    pub(super) phase: Phase,
    pub(super) number: u32,
    pub(super) depth: usize,
}

pub(super) struct Chain {
    /// The actions that have started and not ended, the root first.
    frames: Vec<Frame>,
    failure: Option<Status>,
    follows_links: bool,
}

struct Frame {
    bound: Arc<Bound>,
    phase: Phase,
    attempt: u32,
    stage: Stage,
}

/// What an action does next. The numbers are places in its lists of links.
enum Stage {
    Before(usize),
    Main,
    Between(usize),
    On(std::vec::IntoIter<usize>),
    After(usize),
}

impl Frame {
    fn new(bound: &Arc<Bound>, phase: Phase) -> Self {
        Self { bound: bound.clone(), phase, attempt: 1, stage: Stage::Before(0) }
    }
}

impl Chain {
    pub(super) fn new(plan: &Plan) -> Self {
        let root = Frame::new(&plan.actions[&plan.root.id], Phase::Main);
        Self { frames: vec![root], failure: None, follows_links: !plan.request.follow_up }
    }

    /// The next attempt. It stays the same until the chain is told how it went.
    pub(super) fn next(&mut self, plan: &Plan) -> Option<Attempt> {
        while self.failure.is_none() {
            let depth = self.frames.len().checked_sub(1)?;
            let Frame { bound, phase, attempt, stage } = &mut self.frames[depth];
            let action = &bound.action;
            let (link, link_phase) = match stage {
                Stage::Main => {
                    return Some(Attempt {
                        bound: bound.clone(),
                        phase: *phase,
                        number: *attempt,
                        depth,
                    });
                }
                Stage::Before(index) => (take(&action.on_before, index), Phase::Before),
                Stage::Between(index) => (take(&action.retry.between, index), Phase::Retry),
                Stage::On(matched) => {
                    (matched.next().map(|rule| &action.on[rule].action), Phase::On)
                }
                Stage::After(index) => (take(&action.on_after, index), Phase::After),
            };
            match (link.filter(|_| self.follows_links), link_phase) {
                (Some(id), _) => {
                    let frame = Frame::new(&plan.actions[id], link_phase);
                    self.frames.push(frame);
                }
                (None, Phase::On) => *stage = Stage::After(0),
                (None, Phase::After) => drop(self.frames.pop()),
                (None, _) => *stage = Stage::Main,
            }
        }
        None
    }

    /// The attempt succeeded, and matched the `on` rules at these places.
    pub(super) fn succeed(&mut self, matched: Vec<usize>) {
        if let Some(frame) = self.frames.last_mut() {
            frame.stage = Stage::On(matched.into_iter());
        }
    }

    /// Whether a failure of the attempt would be followed by another.
    pub(super) fn can_retry(&self) -> bool {
        self.follows_links
            && self.frames.last().is_some_and(|it| it.attempt < it.bound.action.retry.attempts)
    }

    pub(super) fn fail(&mut self) {
        let can_retry = self.can_retry();
        match &mut self.frames[..] {
            [.., frame] if can_retry => {
                (frame.attempt, frame.stage) = (frame.attempt + 1, Stage::Between(0))
            }
            [Frame { stage: Stage::After(_), .. }, ..] => {
                self.failure = Some(Status::OkButNotAfter)
            }
            _ => self.failure = Some(Status::Failed),
        }
    }

    /// How the run ended, once there is no next attempt.
    pub(super) fn status(&self) -> Status {
        self.failure.unwrap_or(Status::Completed)
    }
}

fn take<'a>(ids: &'a [String], index: &mut usize) -> Option<&'a String> {
    *index += 1;
    ids.get(*index - 1)
}
