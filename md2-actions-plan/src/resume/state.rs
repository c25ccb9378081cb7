//! Rebuilds from a run's record the state that a resume starts with.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use md2_actions_core::{Diagnostic, Limits, Refusal};
use md2_actions_plugin::journal::{
    Checkout, Decided, JournalEntry, Key, RunRecord, StepEntry, StepId,
};
use md2_actions_plugin::secrets::Secrets;
use md2_actions_plugin::{Question, Status, StepReport, StepStatus, Usage};

use super::linear;
use crate::machine::{Memory, Recorded};
use crate::output::matching_rules;
use crate::plan::OutputLoader;
use crate::program::Program;

/// What a run had done before it was resumed. A new run has the default.
#[derive(Debug, Default)]
pub struct ResumeState {
    pub(super) run_id: String,
    /// How it had stopped.
    pub(super) status: Option<Status>,
    /// The attempts that have ended.
    pub steps: Vec<Arc<StepReport>>,
    /// What the machine starts with.
    pub memory: Memory,
    /// Whether the run began with a journal before version 3.
    pub is_imported: bool,
    /// Each question that it has ever put.
    pub asked: HashMap<StepId, Question>,
    /// How much of each timeout is used.
    pub time_used: HashMap<StepId, Duration>,
    /// How much of each budget is used.
    pub spent: HashMap<Key, Usage>,
    /// The run's warnings.
    pub warnings: Vec<Diagnostic>,
    /// The checkout that it was last in.
    pub checkout: Option<Checkout>,
    /// Whether its worktree is gone, and is made anew.
    pub has_new_worktree: bool,
    /// Whether an agent was given `[hidden]` in place of a secret.
    pub has_masked_input: bool,
    /// The size of the outputs that the journal's entries hold themselves.
    pub inline_bytes: usize,
    /// Whether it was cancelled since it was last resumed.
    pub(super) was_cancelled: bool,
    /// The decisions whose secrets cannot be put back, and that must be made again.
    pub(super) lost: Vec<Key>,
}

impl ResumeState {
    /// The past of a run, with its secrets put back.
    ///
    /// With `rematch`, finished steps are matched against today's `on` rules.
    pub async fn of(
        record: &RunRecord,
        program: &Program,
        limits: Limits,
        loader: &OutputLoader<'_>,
        rematch: bool,
    ) -> Result<Self, Refusal> {
        let run_id = &record.start.run_id;
        let secrets = loader.secrets;
        let mut steps = Vec::new();
        for entry in record.entries() {
            if let JournalEntry::Step(step) = entry {
                let step = step.unmasked(secrets);
                steps.push(match rematch || step.is_linear {
                    true => Self::rematched(step, program, loader).await,
                    false => step,
                });
            }
        }
        let linear = &steps[..steps.partition_point(|step| step.is_linear)];
        let mut past = Self {
            run_id: run_id.clone(),
            status: Some(record.status),
            steps: record.steps.clone(),
            memory: linear::memory_of(program, run_id, limits, linear)?,
            is_imported: record.start.imported_from.is_some(),
            warnings: record.warnings.clone(),
            ..Self::default()
        };
        let mut steps = steps.into_iter();
        for entry in record.entries() {
            match entry {
                JournalEntry::Step(_) => past.add_step(steps.next().expect("one for each entry")),
                JournalEntry::Decided(decided) => past.add_decision(decided.clone(), secrets),
                entry => past.add(entry),
            }
        }
        Ok(past)
    }

    async fn rematched(
        mut step: Arc<StepEntry>,
        program: &Program,
        loader: &OutputLoader<'_>,
    ) -> Arc<StepEntry> {
        let action = program.by_id.get(&step.action).map(|&unit| &program.units[unit].action);
        let Some(action) = action.filter(|it| !it.on.is_empty() && it.flow().is_none()) else {
            return step;
        };
        let whole = loader.whole_step(&step);
        if let Some(whole) = whole.ok().filter(|whole| whole.status == StepStatus::Completed)
            && let Ok(matched) = matching_rules(action, &whole.output).await
            && matched != step.matched
        {
            Arc::make_mut(&mut Arc::make_mut(&mut step).report).matched = matched;
        }
        step
    }

    /// Forgets the decisions whose secrets cannot be put back. Returns the entry that records that.
    pub fn forget_lost_decisions(&mut self) -> Option<JournalEntry> {
        if self.lost.is_empty() {
            return None;
        }
        let ids = self.lost.iter().map(|&key| self.memory.id_of(key));
        let entry = JournalEntry::Forgotten(ids.collect());
        self.add(&entry);
        Some(entry)
    }

    fn add_step(&mut self, step: Arc<StepEntry>) {
        self.has_masked_input |= step.has_masked_input;
        self.inline_bytes += step.bytes();
        if let Some(id) = step.id.as_deref().and_then(StepId::parse).filter(|_| !step.is_linear) {
            let digest = step.digest;
            self.memory.remember(id, Recorded::Ended(step), digest);
        }
    }

    fn add_decision(&mut self, decided: Decided, secrets: &Secrets) {
        let Decided { id, mut decision, digest, masks } = decided;
        if secrets.unmask(&mut decision, &masks).is_err() {
            self.lost.push(id.key);
        }
        self.memory.remember(id, Recorded::Decided(decision), digest);
    }

    /// Takes in an entry that is neither an attempt nor a decision.
    pub(super) fn add(&mut self, entry: &JournalEntry) {
        match *entry {
            JournalEntry::Asked { id, ref text, ref options } => {
                self.asked
                    .insert(id, Question::of_step(id.to_string(), text.clone(), options.clone()));
            }
            JournalEntry::Expired(id) => self.memory.remember(id, Recorded::Expired, None),
            JournalEntry::Paused { id, millis } => {
                self.time_used.insert(id, Duration::from_millis(millis));
            }
            JournalEntry::Spent { id, usage } => {
                self.spent.insert(id.key, usage);
            }
            JournalEntry::Cancelled { .. } => self.was_cancelled = true,
            JournalEntry::Resumed(_) => self.was_cancelled = false,
            JournalEntry::Forgotten(ref ids) => {
                ids.iter().for_each(|&id| self.memory.forget(id));
                self.lost.retain(|key| ids.iter().all(|id| id.key != *key));
            }
            JournalEntry::Kept(ref all) => {
                all.iter().for_each(|kept| self.memory.keep(kept.id, kept.digest));
            }
            JournalEntry::Located(ref checkout) => self.checkout = Some(checkout.clone()),
            _ => {}
        }
    }
}
