//! The runner's view of the disk.

use std::path::{Path, PathBuf};
use std::{fs, io};

use md2_actions_core::internal::read_text;

use crate::git::{Reflog, Snapshot, Worktrees};
use crate::project::{card_files, read_card, relative};
use crate::{Card, Changes, Context, Folders, Limits, Observation, Workspace, async_trait};

pub(crate) struct Disk(Folders);

impl Disk {
    pub(crate) fn new(folders: Folders) -> Self {
        Self(folders)
    }

    /// One of the project's folders, in another checkout.
    fn within(&self, checkout: &Path, folder: &Path) -> Option<PathBuf> {
        Some(checkout.join(folder.strip_prefix(&self.0.repository).ok()?))
    }

    /// A card in a checkout, whatever its file is called there: a new title renames it.
    fn find_card(&self, context: &Context, checkout: &Path) -> Option<(PathBuf, Card)> {
        let id = context.get("cardInternalId");
        let read = |path: PathBuf| {
            let card = read_card(&path).ok()?;
            (id.is_none() || card.internal_id.as_deref() == id).then_some((path, card))
        };
        let renamed = || {
            let cards = id.and(self.within(checkout, &self.0.active_cards))?;
            card_files(&cards).into_iter().find_map(read)
        };
        read(checkout.join(context.get("file")?)).or_else(renamed)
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
        self.find_card(context, folder)?.1.status
    }

    async fn begin(&self, context: Context, folder: &Path) -> Context {
        if let Some(diagrams) = self.within(folder, &self.0.diagrams)
            && context.get("diagram-file").is_some_and(|it| folder.join(it).starts_with(&diagrams))
        {
            // If this fails, so will the step that writes there, and it can say why.
            let _ = fs::create_dir_all(diagrams);
        }
        let is_lost = context.kind() == "card"
            && context.get("file").is_some_and(|file| !self.exists(&folder.join(file)));
        match is_lost.then(|| self.find_card(&context, &self.0.repository)).flatten() {
            Some((path, _)) => {
                let file = relative(&self.0.repository, &path);
                context.with("file", &file).select([file])
            }
            None => context,
        }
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
