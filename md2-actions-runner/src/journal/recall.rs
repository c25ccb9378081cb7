//! Rebuilds from a run's record the state that a resume starts with.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use md2_actions_core::{Code, Diagnostic, Refusal};

use super::{Note, RunRecord, linear};
use crate::budget::passed_budget;
use crate::machine::{Machine, Memory, Record, StepId, Survey};
use crate::plan::Plan;
use crate::program::Key;
use crate::{Status, StepReport, StepStatus, Usage};

/// What a run had done before it was resumed. A new run has the default.
#[derive(Default)]
pub(crate) struct Past {
    pub(crate) steps: Vec<Arc<StepReport>>,
    pub(crate) memory: Memory,
    /// Whether its journal holds facts beside the attempts.
    pub(crate) is_extended: bool,
    /// The text of each question that it has ever put.
    pub(crate) asked: HashMap<StepId, String>,
    /// The questions that wait for an answer.
    pub(crate) open_questions: Vec<StepId>,
    pub(crate) time_used: HashMap<StepId, Duration>,
    pub(crate) spent: HashMap<Key, Usage>,
    /// The notes to add to the journal when the run is resumed.
    pub(crate) notes: Vec<Note>,
    /// Set if the definitions no longer lead to a finished step. The run can then only be cancelled.
    pub(crate) divergence: Option<Refusal>,
    pub(crate) passed_budget: Option<Refusal>,
}

impl Past {
    /// # Errors
    /// If the definitions no longer lead to the attempts of a journal in version 1.
    pub(crate) async fn of(plan: &Plan, record: RunRecord) -> Result<Self, Refusal> {
        let RunRecord { start, status, steps, facts, .. } = record;
        let upgraded = facts.iter().find_map(|fact| match fact.0 {
            Note::Upgraded { steps } => Some(steps),
            _ => None,
        });
        let was_extended = start.is_extended || upgraded.is_some();
        let linear =
            if start.is_extended { 0 } else { upgraded.unwrap_or(usize::MAX).min(steps.len()) };
        let memory = linear::memory_of(plan, &start.run_id, &steps[..linear]).await?;
        let is_extended = was_extended || plan.program.is_extended;
        let mut past = Self { memory, is_extended, ..Self::default() };
        if is_extended && !was_extended {
            past.notes.push(Note::Upgraded { steps: linear });
        }
        for step in &steps[linear..] {
            let id = step.id.as_deref().and_then(StepId::parse).ok_or_else(|| diverged(step))?;
            past.memory.remember(id, Record::Ended(step.clone()));
        }
        let mut was_cancelled = false;
        for fact in facts {
            past.take_in(fact.0, &mut was_cancelled);
        }
        if is_extended {
            let limits = plan.catalog.host().limits();
            let survey = Machine::new(&plan.program, &start.run_id, limits, past.memory.clone())
                .survey(&plan.program);
            let has_ended =
                matches!(status, Status::Failed | Status::OkButNotAfter | Status::Cancelled);
            past.weigh(plan, survey, has_ended || was_cancelled);
        }
        Ok(Self { steps, ..past })
    }

    fn take_in(&mut self, note: Note, was_cancelled: &mut bool) {
        match note {
            Note::Decided { id, decision } => self.memory.remember(id, Record::Decided(decision)),
            Note::Asked { id, text } => drop(self.asked.insert(id, text)),
            Note::Expired { id } => self.memory.remember(id, Record::Expired),
            Note::Paused { id, millis } => {
                self.time_used.insert(id, Duration::from_millis(millis));
            }
            Note::Spent { id, usage } => _ = self.spent.insert(id.key, usage),
            Note::Cancelled => *was_cancelled = true,
            Note::Forgotten { ids } => {
                ids.into_iter().for_each(|id| self.memory.forget(id));
                *was_cancelled = false;
            }
            Note::Upgraded { .. } => {}
        }
    }

    /// Finds what keeps the run from going on. If the run `has_ended`, this also forgets the steps
    /// that ended it, so that they run again.
    fn weigh(&mut self, plan: &Plan, survey: Survey, has_ended: bool) {
        let finished = survey.unreached.records().filter_map(|(_, record)| match record {
            // `onFailure` and `finally` run again anyway, so an edit may safely drop their steps.
            Record::Ended(step) if step.status == StepStatus::Completed && !step.is_in_ending => {
                Some(step)
            }
            _ => None,
        });
        self.divergence =
            finished.min_by_key(|step| (step.started_at, &step.id)).map(|step| diverged(step));
        self.passed_budget = survey.accounts.iter().find_map(|(node, account)| {
            let why = passed_budget(&account.budget, self.spent.get(&account.key)?)?;
            let message = format!("`{}` cannot go on: {why}", plan.program.subject(*node).name);
            Some(
                Diagnostic::error(Code::Limit, message)
                    .at("budget")
                    .with_help("raise it first")
                    .into(),
            )
        });
        if has_ended {
            let mut keys: Vec<_> =
                survey.unreached.records().map(|(key, _)| key).chain(survey.redo).collect();
            keys.sort_unstable();
            keys.dedup();
            let ids: Vec<_> = keys.into_iter().map(|key| self.memory.id_of(key)).collect();
            ids.iter().for_each(|&id| self.memory.forget(id));
            self.notes.push(Note::Forgotten { ids });
        } else {
            self.open_questions = survey.questions;
            self.open_questions.retain(|id| self.asked.contains_key(id));
        }
    }
}

pub(super) fn diverged(step: &StepReport) -> Refusal {
    let message = format!("the definitions no longer lead to the recorded step `{}`", step.action);
    Diagnostic::error(Code::CannotResume, message).with_help("start a new run").into()
}
