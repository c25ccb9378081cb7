//! The worktrees that runs have made.

use std::io;
use std::path::PathBuf;

use md2_actions_core::{Context, Refusal};
use md2_actions_runner::Status;
use serde::Serialize;

use super::Project;
use crate::git::{BranchOwner, Worktrees, base_of, is_merged};
use crate::{HistoryQuery, io_refusal};

/// A worktree that was made for a card or a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorktreeSummary {
    /// The branch that it is on. That is empty if it is on none.
    pub branch: String,
    /// Its top folder.
    pub folder: PathBuf,
    /// The card that is assigned to it.
    pub card: Option<Context>,
    /// The ids of the runs there that have not completed, and so may still go on.
    pub runs: Vec<String>,
    /// Whether it has no uncommitted file.
    pub is_clean: bool,
    /// Whether what it was made from has all its commits.
    pub is_merged: bool,
    /// Why no run can take place there. Then it counts as neither clean nor merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Project {
    /// The worktrees of this project's cards and runs. Those that a person has made are left out, and so are those of the repository's other checkouts.
    ///
    /// # Errors
    /// If git or the history cannot be read.
    pub fn worktrees(&self) -> Result<Vec<WorktreeSummary>, Refusal> {
        let unlisted = |error: io::Error| io_refusal("the worktrees cannot be listed", &error);
        let (root, cards, all_runs) =
            (self.root(), self.cards(), self.list_runs(&HistoryQuery::new())?);
        let open = all_runs.iter().filter(|run| run.status != Status::Completed);
        let records: Vec<_> = open.filter_map(|run| self.bare_record(&run.run_id).ok()).collect();
        let mut all = Vec::new();
        let worktrees = Worktrees::list(root).map_err(unlisted)?;
        for (branch, checkout) in worktrees.linked() {
            let card = cards.iter().find(|card| card.worktree_branch() == Some(branch));
            let (base, owner) = (
                base_of(root, branch).map_err(unlisted)?,
                BranchOwner::of(root, branch).map_err(unlisted)?,
            );
            let run_id = branch.strip_prefix("run/");
            // Another project of this repository may have a run there.
            let is_foreign = match (&owner, run_id) {
                (Some(owner), _) => {
                    card.is_none()
                        && !worktrees
                            .opened_top()
                            .join(&owner.file)
                            .starts_with(&self.folders().active_cards)
                }
                (None, Some(id)) => {
                    base.is_none()
                        || (all_runs.iter().all(|run| run.run_id != id)
                            && root != worktrees.opened_top())
                }
                (None, None) => base.is_none(),
            };
            if is_foreign
                || !worktrees.is_ours(&checkout.top)
                || !worktrees.is_used_only_here(branch).map_err(unlisted)?
            {
                continue;
            }
            let there = records.iter().filter(|record| {
                let is_on_card = card
                    .is_some_and(|card| card.card_id() == record.start.request.context.card_id());
                // A run that is still in the queue has no worktree yet.
                (is_on_card && record.status.is_unfinished())
                    || record.worktree_branch() == Some(branch)
                    || run_id == Some(&record.start.run_id)
            });
            all.push(WorktreeSummary {
                branch: branch.into(),
                folder: checkout.top.clone(),
                card: card.cloned(),
                runs: there.map(|record| record.start.run_id.clone()).collect(),
                is_clean: checkout.uncommitted_files().is_ok_and(|files| files.is_empty()),
                is_merged: is_merged(root, branch, base.as_deref().unwrap_or("HEAD")),
                problem: None,
            });
        }
        for (top, branch, problem) in worktrees.unusable().filter(|it| worktrees.is_ours(it.0)) {
            // A card's worktree is named by its id.
            let is_its = |card: &&Context| match (card.worktree_branch(), branch) {
                (Some(_), None) => card.get("cardId").is_some_and(|id| top.ends_with(id)),
                (own, branch) => own.is_some() && own == branch,
            };
            all.push(WorktreeSummary {
                branch: branch.unwrap_or_default().into(),
                folder: top.into(),
                card: cards.iter().find(is_its).cloned(),
                runs: Vec::new(),
                is_clean: false,
                is_merged: false,
                problem: Some(problem.into()),
            });
        }
        Ok(all)
    }

    /// Removes the worktrees that are clean, merged and have no run, and returns them. Their branches stay.
    ///
    /// # Errors
    /// If one of those cannot be removed.
    pub fn prune_worktrees(&self) -> Result<Vec<WorktreeSummary>, Refusal> {
        let mut pruned = self.worktrees()?;
        pruned
            .retain(|worktree| worktree.is_clean && worktree.is_merged && worktree.runs.is_empty());
        for WorktreeSummary { branch, card, .. } in &pruned {
            let removed = self.0.cards.remove_worktree(card.as_ref(), branch);
            removed.map_err(|error| {
                io_refusal(format_args!("the worktree of `{branch}` stays"), &error)
            })?;
        }
        Ok(pruned)
    }
}
