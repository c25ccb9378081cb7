//! From a run's record to all that it goes on with, or to the reason why it cannot.

use foldhash::HashSet;
use md2_actions_core::{Catalog, Code, Context, Diagnostic, Limits, Refusal};

use super::definitions::{Basis, definitions_of};
use super::review::{Review, Terms, review};
use super::{Obstacle, Resume, ResumeState};
use crate::budget::excess;
use crate::journal::{JournalEntry, Kept, RunRecord};
use crate::machine::{Machine, Replay, StepId};
use crate::plan::{program_of, started_action};
use crate::prepare::{Checks, Known, Prepared};
use crate::program::{NodeId, Program};
use crate::{Runner, Status, StepStatus, card};

/// A run that is ready to go on. Nothing has been added to its journal yet.
pub(super) struct Recalled {
    pub(super) run_id: String,
    pub(super) status: Status,
    pub(super) prepared: Prepared,
    pub(super) past: ResumeState,
    /// What to add to the journal first.
    pub(super) entries: Vec<JournalEntry>,
    /// Whether today's definitions differ from those that it has stored.
    pub(super) has_changed: bool,
}

/// A run's records, and the program to go on with.
struct Comparison<'a> {
    program: &'a Program,
    run_id: &'a str,
    limits: Limits,
    past: &'a ResumeState,
    has_ended: bool,
}

impl Runner {
    pub(super) async fn recall(
        &self,
        today: &Catalog,
        mut record: RunRecord,
        how: &Resume,
    ) -> Result<Recalled, Refusal> {
        if let Some(damage) = &record.damage {
            let run_id = &record.start.run_id;
            let problem = format!("the run {run_id} cannot go on: {damage}");
            let help = "mend that line, or cancel the run and start a new one";
            return Err(Diagnostic::error(Code::CannotResume, problem).with_help(help).into());
        }
        let Basis { catalog, secrets, start, has_changed } =
            self.basis_of(&record, today, how.as_recorded)?;
        let (run_id, limits) = (start.run_id.clone(), catalog.host().limits());
        let mut request = start.whole_request().interactive(how.interactive);
        request.context = self.follow_card(&request.context, &start.own_keys).await;
        let has_worktree = self.return_to_worktree(&record, &mut request.context, how).await?;
        let known = Known { own_keys: start.own_keys, secrets, has_worktree };
        let prepared = self.prepare_completed(&catalog, request, known, Checks::RESUME).await?;

        record.load_outputs(limits.report_bytes as u64, |stored| self.load_output(&run_id, stored));
        let (program, secrets) = (&prepared.plan.program, &prepared.secrets.hidden);
        let past = self.past_of(&record, program, limits, secrets, !how.as_recorded).await?;
        let is_stored = has_changed.is_some_and(|has_changed| how.as_recorded || !has_changed);
        let definitions = definitions_of(&prepared).filter(|_| !is_stored);
        Ok(Recalled {
            run_id,
            status: record.status,
            prepared,
            past,
            entries: Vec::from_iter(definitions.map(JournalEntry::Definitions)),
            has_changed: has_changed == Some(true),
        })
    }

    /// Puts a context back into the worktree that its run was in, whatever its card says by now.
    /// Returns whether there is one, and it is whole.
    async fn return_to_worktree(
        &self,
        record: &RunRecord,
        context: &mut Context,
        how: &Resume,
    ) -> Result<bool, Refusal> {
        let started_in = &record.start.request.context;
        let located = record.entries().iter().rev().find_map(|entry| match entry {
            JournalEntry::Located(checkout) => Some(checkout),
            _ => None,
        });
        let branch = match located {
            Some(checkout) => checkout.branch.as_deref().filter(|_| checkout.is_worktree),
            // A journal before version 3 has only the request.
            None => started_in.get("worktreeBranch").filter(|_| !record.steps.is_empty()),
        };
        let Some(branch) = branch.filter(|branch| !branch.is_empty()) else { return Ok(false) };
        *context = card::in_worktree(context.clone(), branch, started_in);
        let has_finished = record.steps.iter().any(|step| step.status == StepStatus::Completed);
        match self.0.workspace.worktree(branch).await {
            Err(error) if has_finished && !how.is_decided() => {
                let message = format!("the run's finished steps worked in a worktree, and {error}");
                let help = "bring it back; with `createWorkTree`, `resume --from STEP` or `resume --keep` makes a new one";
                Err(Diagnostic::error(Code::Worktree, message).with_help(help).into())
            }
            found => Ok(found.is_ok()),
        }
    }

    /// Refuses a run whose checkout has been switched to another branch.
    pub(super) fn check_branch(&self, run: &Recalled) -> Result<(), Refusal> {
        let location = &run.prepared.location;
        let branch =
            location.worktree.clone().or_else(|| self.0.workspace.branch(&location.folder));
        match run.past.checkout.as_ref().and_then(|left| left.change_to(branch.as_deref())) {
            Some(change) => Err(Diagnostic::error(Code::Conflict, change)
                .with_help("switch back, or go on here with `resume --keep`")
                .into()),
            None => Ok(()),
        }
    }

    /// What a plain resume of this run would be refused for, that [`Resume::from_step`] or
    /// [`Resume::keep`] mends. It starts and writes nothing.
    ///
    /// A resume may be refused for other reasons too, which this does not look for.
    pub async fn resume_obstacle(&self, catalog: &Catalog, run_id: &str) -> Option<Obstacle> {
        let record = self.0.journal.as_ref()?.read(run_id).await.ok()?;
        if record.damage.is_some() || record.status == Status::Completed {
            return None;
        }
        let Basis { secrets, start, .. } = self.basis_of(&record, catalog, false).ok()?;
        let (request, limits) = (start.whole_request(), catalog.host().limits());
        let program =
            program_of(catalog, &started_action(catalog, &request).ok()?, &request).ok()?;
        let past = self.past_of(&record, &program, limits, &secrets.hidden, true).await.ok()?;
        let has_ended = has_ended(record.status, &past);
        let comparison = Comparison { program: &program, run_id, limits, past: &past, has_ended };
        comparison.obstacle(&comparison.review(HashSet::default(), false).1)
    }
}

fn has_ended(status: Status, past: &ResumeState) -> bool {
    past.was_cancelled || !status.is_unfinished()
}

impl Comparison<'_> {
    fn review(&self, restart: HashSet<NodeId>, keeps: bool) -> (Replay, Review) {
        let terms = Terms { has_ended: self.has_ended, restarts: !restart.is_empty(), keeps };
        let machine =
            Machine::new(self.program, self.run_id, self.limits, self.past.memory.clone());
        let replay = machine.imported(self.past.is_imported).replay(self.program, restart);
        let review = review(self.program, &replay, terms);
        (replay, review)
    }

    fn obstacle(&self, review: &Review) -> Option<Obstacle> {
        let mismatch = review.mismatch.as_ref()?;
        let works = |name: &String| {
            let (replay, review) = self.review(self.program.nodes_called(name), false);
            replay.has_restarted && review.mismatch.is_none()
        };
        let from = mismatch.restarts.iter().map(|&node| self.program.name_for(node)).find(works);
        Some(Obstacle { reason: mismatch.reason.clone(), from })
    }
}

impl Recalled {
    /// Compares the records with the definitions, and forgets those that no longer count. Returns
    /// the questions that can be answered.
    pub(super) fn reconcile(&mut self, how: &Resume) -> Result<Vec<StepId>, Refusal> {
        let (plan, past) = (&self.prepared.plan, &self.past);
        let program = &plan.program;
        let comparison = Comparison {
            program,
            run_id: &self.run_id,
            limits: plan.catalog.host().limits(),
            past,
            has_ended: has_ended(self.status, past),
        };
        let restart = how.from.as_deref().map(|name| program.nodes_called(name));
        let is_known = restart.as_ref().is_none_or(|nodes| !nodes.is_empty());
        let (replay, review) = comparison.review(restart.unwrap_or_default(), how.keep);
        if let Some(name) = how.from.as_ref().filter(|_| !replay.has_restarted) {
            let problem = match is_known {
                true => format!("the run did not get as far as `{name}`"),
                false => format!("`{}` has no step `{name}`", plan.request.action),
            };
            let help = "`history RUN` lists the steps that ran, and `show ACTION` has their names";
            return Err(Diagnostic::error(Code::NotFound, problem).with_help(help).into());
        }
        // A waiting run goes on even over its budget, because otherwise it could never end.
        if self.status != Status::Waiting && !how.as_recorded {
            check_budgets(program, &replay, past)?;
        }
        if let Some(obstacle) = comparison.obstacle(&review) {
            return Err(obstacle.into());
        }

        let Review { mut forget, keep, .. } = review;
        forget.extend(&past.lost);
        // A yes to what was shown then must not count for what runs now.
        if (self.has_changed && !how.as_recorded) || how.is_decided() {
            let answered: HashSet<_> = past.memory.records().map(|(key, ..)| key).collect();
            let is_open =
                |id: &&StepId| past.memory.id_of(id.key) == **id && !answered.contains(&id.key);
            forget.extend(past.asked.keys().filter(is_open).map(|id| id.key));
        }
        let mut questions = replay.questions;
        questions.retain(|id| past.asked.contains_key(id) && !forget.contains(&id.key));

        let mut forgotten: Vec<_> = forget.into_iter().map(|key| past.memory.id_of(key)).collect();
        forgotten.sort_unstable_by_key(|id| id.key);
        let kept =
            keep.into_iter().map(|(key, digest)| Kept { id: past.memory.id_of(key), digest });
        let kept: Vec<_> = kept.collect();
        let entries = [
            (!kept.is_empty()).then_some(JournalEntry::Kept(kept)),
            (!forgotten.is_empty()).then_some(JournalEntry::Forgotten(forgotten)),
        ];
        // These go before new definitions, or a kill in between would leave an old question open.
        for entry in entries.into_iter().flatten() {
            self.past.add(&entry);
            self.entries.insert(0, entry);
        }
        Ok(questions)
    }
}

fn check_budgets(program: &Program, replay: &Replay, past: &ResumeState) -> Result<(), Refusal> {
    for (node, account) in &replay.budgets {
        let spent = past.spent.get(&account.key);
        if let Some(why) = spent.and_then(|spent| excess(&account.budget, spent)) {
            let message = format!("`{}` cannot go on: {why}", program.subject(*node).name);
            let problem = Diagnostic::error(Code::Limit, message).at("budget");
            return Err(problem.with_help("raise it first").into());
        }
    }
    Ok(())
}
