//! Compares a run's records with the definitions that it is to go on with.

use foldhash::HashSet;
use md2_actions_core::{Code, Diagnostic, Limits, Refusal};
use md2_actions_plugin::journal::{JournalEntry, Kept, StepId};
use md2_actions_plugin::{Question, Status};

use super::review::{Review, Terms, review};
use super::{Obstacle, Resume, ResumeState};
use crate::machine::{Machine, Replay};
use crate::program::{NodeId, Program};

/// What a comparison has come to.
#[derive(Debug)]
pub struct Reconciled {
    /// What to add to the journal.
    pub entries: Vec<JournalEntry>,
    /// The questions that can be answered.
    pub questions: Vec<Question>,
}

impl ResumeState {
    /// Why a plain resume on this program would be refused, if `--from` or `--keep` mends that.
    pub fn obstacle(&self, program: &Program, limits: Limits) -> Option<Obstacle> {
        let (_, review) = self.review(program, limits, HashSet::default(), false);
        self.obstacle_in(&review, program, limits)
    }

    /// Forgets the records that no longer count. `has_changed` says whether today's definitions
    /// differ from those that the run has stored.
    pub fn reconcile(
        &mut self,
        program: &Program,
        limits: Limits,
        how: &Resume,
        has_changed: bool,
    ) -> Result<Reconciled, Refusal> {
        let restart = how.from.as_deref().map(|name| program.nodes_called(name));
        let is_known = restart.as_ref().is_none_or(|nodes| !nodes.is_empty());
        let (replay, review) = self.review(program, limits, restart.unwrap_or_default(), how.keep);
        if let Some(name) = how.from.as_ref().filter(|_| !replay.has_restarted) {
            let problem = match is_known {
                true => format!("the run did not get as far as `{name}`"),
                false => format!("`{}` has no step `{name}`", program.root().action.id),
            };
            let help = "`history RUN` lists the steps that ran, and `show ACTION` has their names";
            return Err(Diagnostic::error(Code::NotFound, problem).with_help(help).into());
        }
        // A waiting run goes on even over its budget, because otherwise it could never end.
        if self.status != Some(Status::Waiting) && !how.as_recorded {
            self.check_budgets(program, &replay)?;
        }
        if let Some(obstacle) = self.obstacle_in(&review, program, limits) {
            return Err(obstacle.into());
        }

        let Review { mut forget, keep, .. } = review;
        forget.extend(&self.lost);
        // A yes to what was shown then must not count for what runs now.
        if (has_changed && !how.as_recorded) || how.is_decided() {
            let answered: HashSet<_> = self.memory.records().map(|(key, ..)| key).collect();
            let is_open =
                |id: &&StepId| self.memory.id_of(id.key) == **id && !answered.contains(&id.key);
            forget.extend(self.asked.keys().filter(is_open).map(|id| id.key));
        }
        let open = replay.questions.iter().filter(|id| !forget.contains(&id.key));
        let questions = open.filter_map(|id| self.asked.get(id).cloned()).collect();

        let mut forgotten: Vec<_> = forget.into_iter().map(|key| self.memory.id_of(key)).collect();
        forgotten.sort_unstable_by_key(|id| id.key);
        let kept =
            keep.into_iter().map(|(key, digest)| Kept { id: self.memory.id_of(key), digest });
        let kept: Vec<_> = kept.collect();
        let mut entries = Vec::new();
        if !forgotten.is_empty() {
            entries.push(JournalEntry::Forgotten(forgotten));
        }
        if !kept.is_empty() {
            entries.push(JournalEntry::Kept(kept));
        }
        entries.iter().for_each(|entry| self.add(entry));
        Ok(Reconciled { entries, questions })
    }

    fn review(
        &self,
        program: &Program,
        limits: Limits,
        restart: HashSet<NodeId>,
        keeps: bool,
    ) -> (Replay, Review) {
        let has_ended = self.was_cancelled || self.status.is_some_and(|it| !it.is_unfinished());
        let has_new_worktree = self.has_new_worktree;
        let terms = Terms { has_ended, restarts: !restart.is_empty(), keeps, has_new_worktree };
        let machine = Machine::new(program, &self.run_id, limits, self.memory.clone());
        let replay = machine.imported(self.is_imported).replay(program, restart);
        let review = review(program, &replay, terms);
        (replay, review)
    }

    fn obstacle_in(&self, review: &Review, program: &Program, limits: Limits) -> Option<Obstacle> {
        let mismatch = review.mismatch.as_ref()?;
        let works = |name: &String| {
            let (replay, review) = self.review(program, limits, program.nodes_called(name), false);
            replay.has_restarted && review.mismatch.is_none()
        };
        let from = mismatch.restarts.iter().map(|&node| program.name_for(node)).find(works);
        Some(Obstacle { reason: mismatch.reason.clone(), from })
    }

    fn check_budgets(&self, program: &Program, replay: &Replay) -> Result<(), Refusal> {
        for (node, budget) in &replay.budgets {
            if let Some(why) = self.spent.get(&budget.key).and_then(|spent| budget.excess(spent)) {
                let message = format!("`{}` cannot go on: {why}", program.subject(*node).name);
                let problem = Diagnostic::error(Code::Limit, message).at("budget");
                return Err(problem.with_help("raise it first").into());
            }
        }
        Ok(())
    }
}
