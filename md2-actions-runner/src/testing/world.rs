//! What a kit has in place of a project on disk.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use futures::FutureExt;
use md2_actions_core::{Catalog, Context};

use super::{MemoryJournal, Script};
use crate::{
    Folders, Router, Runner, RunnerBuilder, ToolCall, Workspace, Worktree, WorktreeRequest,
};

pub(super) const ROOT: &str = "/project";

#[derive(Debug, Clone)]
pub(super) struct World {
    pub(super) folders: Folders,

    pub(super) run_id: Option<String>,
}

impl Default for World {
    fn default() -> Self {
        Self { folders: Folders::new(ROOT), run_id: None }
    }
}

impl World {
    /// The folder that a run on this context takes place in.
    pub(super) fn folder_of(&self, context: &Context) -> PathBuf {
        match context.worktree_branch() {
            Some(branch) => worktree_on(branch),
            None => self.folders.repository.clone(),
        }
    }
}

impl Script {
    /// A runner on the script, with the real parts that `change` adds.
    pub(super) fn runner(
        self: &Arc<Self>,
        catalog: &Catalog,
        journal: &MemoryJournal,
        change: impl FnOnce(RunnerBuilder) -> RunnerBuilder,
    ) -> Runner {
        let World { folders, run_id } = self.world.clone();
        let (observed, counted) = (self.clone(), self.clone());
        let next_id = move || {
            format!("20300101-000000000-{:06}", counted.runs.fetch_add(1, Ordering::Relaxed) + 1)
        };
        let builder = Runner::builder()
            .executor(self.clone())
            .observer(move |run_id, control| observed.clone().observer(run_id, control))
            .workspace(FakeWorkspace { folders, catalog: catalog.clone() })
            .clock(self.clock.clone())
            .journal(journal.clone())
            .run_ids(move || run_id.clone().unwrap_or_else(&next_id));
        let builder = change(builder).parts(|parts| {
            // A plugin's agents and shell would start programs, so the script answers for them.
            parts.router = Router::new();
            parts.tools = self.tools(catalog.host(), std::mem::take(&mut parts.tools));
            for (name, _) in catalog.host().computed_placeholders() {
                let as_written = |call: ToolCall| {
                    std::future::ready(Ok(format!("{{{{{}}}}}", call.name))).boxed()
                };
                parts.placeholders.entry(name.into()).or_insert(Arc::new(as_written));
            }
        });
        builder.build()
    }
}

/// The same layout under another root.
pub(super) fn moved_to(root: &str, folders: &Folders) -> Folders {
    let moved = |folder: &PathBuf| {
        let inner = folder.strip_prefix(&folders.repository).unwrap_or(folder);
        PathBuf::from(root).join(inner).components().collect()
    };
    let mut all = Folders::new(root);
    all.project = moved(&folders.project);
    all.active_cards = moved(&folders.active_cards);
    all.releases = moved(&folders.releases);
    all.diagrams = moved(&folders.diagrams);
    all.actions = moved(&folders.actions);
    all.run_folders = moved(&folders.run_folders);
    all
}

/// The branch that a card gets its worktree on.
pub(super) fn branch_for(card: &Context) -> String {
    format!("card/{}", card.get("cardId").unwrap_or("unnamed"))
}

pub(super) fn worktree_on(branch: &str) -> PathBuf {
    PathBuf::from("/worktrees").join(branch)
}

/// A workspace in which all that a run asks for is there.
struct FakeWorkspace {
    folders: Folders,
    catalog: Catalog,
}

#[async_trait]
impl Workspace for FakeWorkspace {
    fn folders(&self) -> &Folders {
        &self.folders
    }

    async fn worktree(&self, branch: &str) -> io::Result<PathBuf> {
        Ok(worktree_on(branch))
    }

    async fn planned_worktree(&self, wanted: &WorktreeRequest) -> io::Result<Worktree> {
        let named = wanted.context.worktree_branch().or(wanted.branch.as_deref());
        let branch = named.map_or_else(|| branch_for(&wanted.context), String::from);
        Ok(Worktree::new(&branch, self.worktree(&branch).await?))
    }

    async fn remove_worktree(&self, _: &Context, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn make_run_folder(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn read(&self, path: &std::path::Path) -> Option<String> {
        self.catalog
            .env_files()
            .iter()
            .any(|file| path == self.folders.repository.join(file))
            .then(String::new)
    }

    async fn move_card(&self, _: &Context, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let needed = self
            .catalog
            .needed_variables()
            .into_iter()
            .map(|name| (name.clone(), format!("{{{{env.{name}}}}}")));
        needed
            .chain(
                self.catalog
                    .secret_names()
                    .iter()
                    .map(|name| (name.clone(), format!("the value of {name}"))),
            )
            .collect()
    }
}
