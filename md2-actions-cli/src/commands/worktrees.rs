//! `worktrees`.

use md2_actions_project::{Project, WorktreeSummary};
use serde_json::json;

use super::CommandResult;
use crate::{Exit, view};

pub(super) fn worktrees(project: &Project, prune: bool, json: bool) -> CommandResult {
    let worktrees = if prune { project.prune_worktrees()? } else { project.worktrees()? };
    if json {
        view::json(&json!({ (if prune { "pruned" } else { "worktrees" }): worktrees }));
    } else {
        view::table(worktrees.iter().map(row));
        let count = view::count(worktrees.len(), "worktree");
        view::note(&if prune {
            format!("Removed {count}. The branches stay.")
        } else {
            format!("In all: {count}")
        });
    }
    Ok(Exit::Success)
}

fn row(worktree: &WorktreeSummary) -> [String; 4] {
    let card = worktree.card.as_ref().and_then(|card| card.get("cardId").or(card.get("file")));
    let mut state = vec![
        if worktree.is_clean { "clean" } else { "uncommitted files" }.to_owned(),
        if worktree.is_merged { "merged" } else { "not merged" }.to_owned(),
    ];
    state.extend(worktree.runs.iter().map(|id| format!("run {id}")));
    [
        worktree.branch.clone(),
        card.unwrap_or_default().into(),
        worktree.problem.clone().unwrap_or_else(|| state.join(", ")),
        worktree.folder.display().to_string(),
    ]
}
