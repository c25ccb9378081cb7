//! The runner's view of the disk.

use std::io;
use std::path::{Path, PathBuf};

use md2_actions_core::internal::read_text;

use crate::git::{Reflog, Snapshot, Worktrees};
use crate::project::{card_files, read_card};
use crate::{Changes, Context, Folders, Limits, Observation, Workspace, async_trait};

pub(crate) struct Disk(Folders);

impl Disk {
    pub(crate) fn new(folders: Folders) -> Self {
        Self(folders)
    }
}

/// Runs git without holding up the other runs on this thread.
async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

#[async_trait]
impl Workspace for Disk {
    fn folders(&self) -> &Folders {
        &self.0
    }

    async fn worktree(&self, branch: &str) -> io::Result<PathBuf> {
        let (root, branch) = (self.0.repository.clone(), branch.to_owned());
        unblock(move || Worktrees::list(&root).on_branch(&branch)).await
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn read(&self, path: &Path) -> Option<String> {
        read_text(path, Limits::default().output_bytes).ok()
    }

    fn card_state(&self, context: &Context, folder: &Path) -> Option<String> {
        let id = context.get("cardInternalId");
        let read = |path: PathBuf| {
            read_card(&path).ok().filter(|card| id.is_none() || card.internal_id.as_deref() == id)
        };
        // A new title renames the file.
        let renamed = || {
            let cards = folder.join(self.0.active_cards.strip_prefix(&self.0.repository).ok()?);
            id.and_then(|_| card_files(&cards).into_iter().find_map(read))
        };
        read(folder.join(context.get("file")?)).or_else(renamed)?.status
    }

    async fn observe(&self, folder: &Path, track_files: bool) -> io::Result<Option<Observation>> {
        let (reflog, folder) = (Reflog::mark(folder), folder.to_owned());
        let snapshot =
            if track_files { Some(unblock(move || Snapshot::take(folder)).await?) } else { None };
        Ok(Some(Box::pin(async move {
            let mut changes = Changes::default();
            changes.commits = reflog.map(|reflog| reflog.new_commits()).unwrap_or_default();
            if let Some(snapshot) = snapshot {
                changes.files = Some(unblock(move || snapshot.changed_files()).await?);
            }
            Ok(changes)
        })))
    }
}
