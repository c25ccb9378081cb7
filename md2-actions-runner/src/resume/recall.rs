//! From a run's record to all that it goes on with, or to the reason why it cannot.

use md2_actions_core::{Catalog, Code, Context, Diagnostic, Refusal};
use md2_actions_plan::{OutputLoader, Resume, ResumeState, card};

use super::definitions::{Basis, basis_of};
use crate::journal::{JournalEntry, RunRecord, StepEntry};
use crate::prepare::{Checks, Known, Prepared, follow_card, prepare_completed};
use crate::services::Services;
use crate::{Status, StepStatus};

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

pub(super) async fn recall(
    services: &Services,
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
        basis_of(services, &record, today, how.as_recorded)?;
    let (run_id, limits) = (start.run_id.clone(), catalog.host().limits());
    let mut request = start.whole_request().interactive(how.interactive);
    request.context = follow_card(services, &request.context, &start.own_keys).await;
    // What a clean-up has removed, or what is to run again, needs the worktree back.
    let removal = removal_in(&record);
    let stays_out = removal.is_some_and(|step| !step.is_in_ending) && how.from.is_none();
    let comes_back = removal.is_some() && !stays_out;
    let left_branch = record.worktree_branch().filter(|_| stays_out).map(String::from);
    let mut has_worktree = false;
    if stays_out {
        request.context = card::without_worktree(request.context);
    } else {
        has_worktree = return_to_worktree(
            services,
            &record,
            &mut request.context,
            comes_back || how.is_decided(),
        )
        .await?;
    }
    let known = Known {
        own_keys: start.own_keys,
        secrets,
        run_id: run_id.clone(),
        has_worktree,
        left_branch,
    };
    let prepared = prepare_completed(services, &catalog, request, known, Checks::RESUME).await?;

    let load = |stored| services.load_output(&run_id, stored);
    record.load_outputs(limits.report_bytes as u64, load);
    let loader = OutputLoader { load: &load, secrets: &prepared.secrets.hidden, limit: 0 };
    let mut past =
        ResumeState::of(&record, &prepared.plan.program, limits, &loader, !how.as_recorded).await?;
    past.checkout.take_if(|_| comes_back);
    past.has_new_worktree = prepared.ensures_worktree;
    let is_stored = has_changed.is_some_and(|has_changed| how.as_recorded || !has_changed);
    let definitions = prepared.definitions().filter(|_| !is_stored);
    Ok(Recalled {
        run_id,
        status: record.status,
        prepared,
        past,
        entries: Vec::from_iter(definitions.map(JournalEntry::Definitions)),
        has_changed: has_changed == Some(true),
    })
}

/// The step by which the run has left its worktree, if it is out of that.
fn removal_in(record: &RunRecord) -> Option<&StepEntry> {
    let is_inside = |entry: &JournalEntry| matches!(entry, JournalEntry::Located(checkout) if checkout.is_worktree);
    let since = &record.entries()[record.entries().iter().rposition(is_inside)? + 1..];
    let mut outside = since.iter().skip_while(|entry| !matches!(entry, JournalEntry::Located(_)));
    outside.find_map(|entry| match entry {
        JournalEntry::Step(step) => Some(&**step),
        _ => None,
    })
}

/// Puts a context back into the worktree that its run was in, whatever its card says by now.
/// Returns whether there is one, and it is whole.
async fn return_to_worktree(
    services: &Services,
    record: &RunRecord,
    context: &mut Context,
    may_be_gone: bool,
) -> Result<bool, Refusal> {
    let started_in = &record.start.request.context;
    let branch =
        match record.entries().iter().any(|entry| matches!(entry, JournalEntry::Located(_))) {
            true => record.worktree_branch(),
            // A journal before version 3 has only the request.
            false => started_in.get("worktreeBranch").filter(|_| !record.steps.is_empty()),
        };
    let Some(branch) = branch.filter(|branch| !branch.is_empty()) else { return Ok(false) };
    *context = card::in_worktree(context.clone(), branch, started_in);
    let has_finished = record.steps.iter().any(|step| step.status == StepStatus::Completed);
    match services.workspace.worktree(branch).await {
        Err(error) if has_finished && !may_be_gone => {
            let message = format!("the run's finished steps worked in a worktree, and {error}");
            let help = "bring it back; with `createWorkTree`, `resume --from STEP` or `resume --keep` makes a new one";
            Err(Diagnostic::error(Code::Worktree, message).with_help(help).into())
        }
        found => Ok(found.is_ok()),
    }
}

/// Refuses a run whose checkout has been switched to another branch.
pub(super) fn check_branch(services: &Services, run: &Recalled) -> Result<(), Refusal> {
    let location = &run.prepared.location;
    let branch = location.worktree.clone().or_else(|| services.workspace.branch(&location.folder));
    match run.past.checkout.as_ref().and_then(|left| left.change_to(branch.as_deref())) {
        Some(change) => Err(Diagnostic::error(Code::Conflict, change)
            .with_help("switch back, or go on here with `resume --keep`")
            .into()),
        None => Ok(()),
    }
}

impl Recalled {
    /// Forgets the records that no longer count. Returns the questions that can be answered.
    pub(super) fn reconcile(&mut self, how: &Resume) -> Result<Vec<crate::Question>, Refusal> {
        let plan = &self.prepared.plan;
        let limits = plan.catalog.host().limits();
        let reconciled = self.past.reconcile(&plan.program, limits, how, self.has_changed)?;
        // These go before new definitions, or a kill in between would leave an old question open.
        self.entries.splice(..0, reconciled.entries);
        Ok(reconciled.questions)
    }
}
