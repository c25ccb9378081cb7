//! Gives each card, or a run with no card, a branch and a worktree of its own.

use std::io;
use std::path::Path;

use md2_actions_core::Context;
use md2_actions_runner::flow::{Worktree, WorktreeRequest};

use super::{Cards, relative};
use crate::git::{
    BranchOwner, WorktreeMaker, WorktreePlan, Worktrees, is_branch_name, is_maker_of,
};

/// A card's worktree, and what is left to do for it.
struct Plan {
    worktree: WorktreePlan,
    /// The card in the opened repository, if the run is on one.
    card: Option<Context>,
    /// The card as its branch's owner, if git's settings do not say so yet.
    new_owner: Option<BranchOwner>,
}

impl Cards {
    /// The worktree that `ensure_worktree` would give a card. This changes nothing.
    pub(crate) fn planned_worktree(&self, wanted: &WorktreeRequest) -> io::Result<Worktree> {
        // Without the lock, another run may begin the worktree between git's list and the look at
        // its folder, which then seems to be in the way. A second list has it.
        let plan = self.plan(wanted).or_else(|_| self.plan(wanted))?;
        Ok(Worktree::new(plan.worktree.branch, plan.worktree.project))
    }

    /// Sees to it that a card has a whole worktree, and is assigned to it.
    pub(crate) fn ensure_worktree(&self, wanted: &WorktreeRequest) -> io::Result<Worktree> {
        let root = &self.folders.repository;
        // A card that has its worktree need not wait while that of another is checked out.
        let done = self.plan(wanted).ok().filter(|plan| {
            plan.worktree.is_done()
                && plan.new_owner.is_none()
                && is_maker_of(root, &plan.worktree.branch)
                && plan.card.as_ref().is_none_or(|card| named_branch(card).is_some())
        });
        if let Some(plan) = done {
            return Ok(Worktree::new(plan.worktree.branch, plan.worktree.project));
        }
        let maker = WorktreeMaker::wait(root, wanted.withheld_env.clone())?;
        let Plan { worktree, card, new_owner } = self.plan(wanted)?;
        maker.make(&worktree)?;
        let branch = worktree.branch;
        if let Some(owner) = new_owner {
            owner.record(root, &branch)?;
        }
        let worktrees = Worktrees::list(root)?;
        let project = worktrees.on_branch(&branch)?;
        // If the host gave another branch than the card names, the card keeps its own.
        if let Some(card) = card
            && named_branch(&card).is_none_or(|own| own == branch)
            && let Some(number) = worktrees.number_of(&branch)
        {
            // The card may have been renamed during a long checkout.
            self.assign(&self.original(&card)?, &branch, number).map_err(io::Error::other)?;
        }
        Ok(Worktree::new(branch, project))
    }

    /// Removes the worktree on `branch` unless it has uncommitted files, and frees its card.
    pub(crate) fn remove_worktree(&self, card: Option<&Context>, branch: &str) -> io::Result<()> {
        let root = &self.folders.repository;
        let maker = WorktreeMaker::wait(root, Vec::new())?;
        maker.remove_clean(&Worktrees::list(root)?, branch)?;
        match card
            .and_then(|card| self.find(root, card))
            .filter(|card| named_branch(card) == Some(branch))
        {
            Some(card) => self.unassign(&card).map_err(io::Error::other),
            None => Ok(()),
        }
    }

    /// A card in the opened repository, where its file may have another name by now.
    pub(crate) fn original(&self, card: &Context) -> io::Result<Context> {
        let found = self.find(&self.folders.repository, card);
        found.ok_or_else(|| io::Error::other("the card is not in the repository"))
    }

    fn plan_without_card(&self, wanted: &WorktreeRequest) -> io::Result<Plan> {
        let worktrees = Worktrees::list(&self.folders.repository)?;
        let branch = named_branch(&wanted.context).or(wanted.branch.as_deref()).unwrap_or_default();
        if !is_branch_name(worktrees.opened_top(), branch)? {
            return Err(io::Error::other(format!("`{branch}` cannot name a branch")));
        }
        if let Some(owner) = BranchOwner::of(worktrees.opened_top(), branch)? {
            return Err(io::Error::other(format!(
                "the branch `{branch}` is that of the card {}",
                owner.file
            )));
        }
        let worktree = WorktreePlan::new(
            &worktrees,
            branch,
            &folder_name(branch, None),
            wanted.from.as_deref(),
        )?;
        Ok(Plan { worktree, card: None, new_owner: None })
    }

    fn plan(&self, wanted: &WorktreeRequest) -> io::Result<Plan> {
        let (root, context) = (&self.folders.repository, &wanted.context);
        if !context.is_card() {
            return self.plan_without_card(wanted);
        }
        let card = self.original(context)?;
        let named = named_branch(context).or(named_branch(&card));
        if let (None, Some(error)) = (named, card.get("worktreeError")) {
            return Err(io::Error::other(error));
        }
        let worktrees = Worktrees::list(root)?;
        let top = worktrees.opened_top();
        let id = context.get("cardId").or(card.get("cardId"));
        let (branch, owner) = match named.or(wanted.branch.as_deref()) {
            Some(branch) => self.check_named_branch(top, &card, branch)?,
            None => self.free_branch(top, &card, id)?,
        };
        // A run that is under way may have begun a rebase itself. A new request comes with the
        // error that `with_worktree` found.
        if context.get("worktreeError").is_some() {
            worktrees.check_no_operation(&branch)?;
        }
        let worktree = WorktreePlan::new(
            &worktrees,
            &branch,
            &folder_name(&branch, id),
            wanted.from.as_deref(),
        )?;
        let new_owner = Some(self.as_owner(top, &card)).filter(|own| owner.as_ref() != Some(own));
        Ok(Plan { worktree, card: Some(card), new_owner })
    }

    /// The branch that a card names, and its recorded owner. Fails if it is another card's.
    fn check_named_branch(
        &self,
        top: &Path,
        card: &Context,
        branch: &str,
    ) -> io::Result<(String, Option<BranchOwner>)> {
        if !is_branch_name(top, branch)? {
            return Err(io::Error::other(format!("`{branch}` cannot name a branch")));
        }
        let owner = BranchOwner::of(top, branch)?;
        if let Some(other) = self.other_card_on(top, card, branch, owner.as_ref()) {
            return Err(io::Error::other(format!(
                "the branch `{branch}` is that of the card {other}; for a worktree of its own, take the lines `worktree` and `branch` out of this card"
            )));
        }
        Ok((branch.into(), owner))
    }

    /// The first of `card/ID`, `card/ID-2` and so on that is no other card's, and its recorded
    /// owner.
    fn free_branch(
        &self,
        top: &Path,
        card: &Context,
        id: Option<&str>,
    ) -> io::Result<(String, Option<BranchOwner>)> {
        let id = id.ok_or_else(|| io::Error::other("the card has no `id` to name it by"))?;
        let mut branch = format!("card/{id}");
        if !is_file_name(id) || !is_branch_name(top, &branch)? {
            return Err(io::Error::other(format!(
                "the card's id `{id}` cannot name a branch and a folder"
            )));
        }
        let own = self.as_owner(top, card);
        // The owner's branch holds its work even if the card has lost its lines, or is gone.
        let is_another = |owner: &BranchOwner| match (&owner.internal_id, &own.internal_id) {
            (Some(theirs), Some(ours)) if theirs != ours => true,
            (Some(_), None) => owner.file != own.file,
            _ => owner.file != own.file && top.join(&owner.file).exists(),
        };
        let mut number = 1;
        loop {
            let owner = BranchOwner::of(top, &branch)?;
            if !owner.as_ref().is_some_and(is_another)
                && self.other_card_on(top, card, &branch, owner.as_ref()).is_none()
            {
                return Ok((branch, owner));
            }
            number += 1;
            branch = format!("card/{id}-{number}");
        }
    }

    /// The file of another card that is assigned to `branch`, unless `card` is its recorded owner.
    fn other_card_on(
        &self,
        top: &Path,
        card: &Context,
        branch: &str,
        owner: Option<&BranchOwner>,
    ) -> Option<String> {
        let own = self.as_owner(top, card);
        let is_assigned = |folder, file: &str| {
            self.read(folder, file).is_ok_and(|other| named_branch(&other) == Some(branch))
        };
        if let Some(owner) = owner {
            if owner.file == own.file {
                return None;
            }
            // The owner may be a card of another project in this repository.
            if is_assigned(top, &owner.file) {
                return Some(owner.file.clone());
            }
            if own.internal_id.is_some() && owner.internal_id == own.internal_id {
                return None;
            }
        }
        let root = &self.folders.repository;
        let mut files = self.files(root).into_iter();
        files.find(|file| card.get("file") != Some(file) && is_assigned(root, file))
    }

    fn as_owner(&self, top: &Path, card: &Context) -> BranchOwner {
        let path = self.folders.repository.join(card.get("file").unwrap_or_default());
        BranchOwner {
            file: relative(top, &path),
            internal_id: card.internal_id().map(String::from),
        }
    }
}

/// An assigned card with its worktree's present number, or with why no run can start there.
pub(crate) fn with_worktree(card: Context, worktrees: &io::Result<Worktrees>) -> Context {
    let Some(branch) = named_branch(&card).map(String::from) else { return card };
    let worktrees = match worktrees {
        Ok(worktrees) => worktrees,
        Err(error) => {
            let error = format!("no worktree is on the branch `{branch}`: {error}");
            return card.with("worktreeError", error);
        }
    };
    let card = with_number(card, worktrees);
    match worktrees.on_branch(&branch).and_then(|_| worktrees.check_no_operation(&branch)) {
        Ok(()) => card,
        Err(error) => card.with("worktreeError", error.to_string()),
    }
}

/// A card with its worktree's present number. Git sorts worktrees by path, so the number in the
/// card's file goes stale when others come and go.
pub(crate) fn with_number(card: Context, worktrees: &Worktrees) -> Context {
    match named_branch(&card).and_then(|branch| worktrees.number_of(branch)) {
        Some(number) => card.with("worktree", number.to_string()),
        None => card,
    }
}

fn named_branch(card: &Context) -> Option<&str> {
    card.worktree_branch()
}

/// The name of a new worktree's folder, which is the card's id wherever that will do.
fn folder_name(branch: &str, id: Option<&str>) -> String {
    let names = [branch.strip_prefix("card/"), id];
    match names.into_iter().flatten().find(|name| is_file_name(name)) {
        Some(name) => name.into(),
        None => branch.replace(NOT_IN_FILE_NAMES, "-"),
    }
}

const NOT_IN_FILE_NAMES: [char; 9] = ['/', '\\', '<', '>', '"', '|', ':', '*', '?'];

fn is_file_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(NOT_IN_FILE_NAMES)
}
