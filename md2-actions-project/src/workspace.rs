//! The runner's view of the disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use md2_actions_core::text::read_text;
use md2_actions_core::{Context, Limits};
use md2_actions_runner::flow::{Worktree, WorktreeRequest};
use md2_actions_runner::{Changes, Folders, Observation, Status, Workspace, async_trait};
use tokio::sync::Semaphore;

use crate::HistoryQuery;
use crate::cards::{Cards, with_number};
use crate::git::{
    Checkout, KnownWorktrees, Reflog, Snapshot, Worktrees, base_of, protect_from_clean,
};
use crate::state::{Records, StateFolder};

const MAX_GITS: usize = 6;

pub(crate) struct Disk {
    folders: Folders,
    cards: Cards,
    state: StateFolder,
    records: Records,
    worktrees: Arc<KnownWorktrees>,
}

impl Disk {
    pub(crate) fn new(
        folders: Folders,
        cards: Cards,
        state: StateFolder,
        records: Records,
    ) -> Self {
        Self { folders, cards, state, records, worktrees: Arc::default() }
    }

    /// Ends what killed runs have left running on a card that the caller now holds.
    async fn stop_orphans_on(&self, context: &Context) {
        if let Some(card_id) = context.card_id() {
            self.state.stop_orphans_on(card_id).await;
        }
    }

    /// An assigned card with its worktree's present number.
    fn numbered(&self, card: Context, known: &Context) -> Context {
        let Some(branch) = card.get("worktreeBranch") else { return card };
        // A run reads its card before each step, and need not start git each time.
        if known.get("worktreeBranch") == Some(branch)
            && let Some(number) = known.get("worktree")
        {
            return card.with("worktree", number);
        }
        match Worktrees::list(&self.folders.repository) {
            Ok(worktrees) => with_number(card, &worktrees),
            // Looking for the worktree's folder reports this.
            Err(_) => card,
        }
    }

    /// One of the project's folders, in another checkout.
    fn within(&self, checkout: &Path, folder: &Path) -> Option<PathBuf> {
        Some(checkout.join(folder.strip_prefix(&self.folders.repository).ok()?))
    }
}

/// How many programs runs can have at once, with the files that this process may keep open.
#[cfg(unix)]
pub(crate) fn max_programs() -> Option<usize> {
    use rustix::process::{Resource, getrlimit};

    /// Open files kept for this process and the git commands that it runs.
    const SPARE_FILES: usize = 32 + 4 * MAX_GITS;
    /// The open files that one program needs: its pipes and handle, its run's journal, and an
    /// agent's connections.
    const FILES_OF_A_PROGRAM: usize = 8;
    let files = usize::try_from(getrlimit(Resource::Nofile).current?).ok()?;
    Some(files.saturating_sub(SPARE_FILES) / FILES_OF_A_PROGRAM)
}

#[cfg(not(unix))]
pub(crate) fn max_programs() -> Option<usize> {
    None
}

/// Runs git without holding up the other runs on this thread.
async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    // In a burst, a git for each run would use up the open files.
    static TURNS: Semaphore = Semaphore::const_new(MAX_GITS);
    let _turn = TURNS.acquire().await;
    tokio::task::spawn_blocking(work).await?
}

#[async_trait]
impl Workspace for Disk {
    fn folders(&self) -> &Folders {
        &self.folders
    }

    async fn worktree(&self, branch: &str) -> io::Result<PathBuf> {
        if let Some(folder) = self.worktrees.get(branch) {
            return Ok(folder);
        }
        let root = self.folders.repository.clone();
        let (known, branch) = (self.worktrees.clone(), branch.to_owned());
        unblock(move || {
            let worktrees = Worktrees::list(&root).map_err(|error| {
                io::Error::other(format!("no worktree is on the branch `{branch}`: {error}"))
            })?;
            known.learn(&worktrees, &branch)
        })
        .await
    }

    async fn planned_worktree(&self, wanted: &WorktreeRequest) -> io::Result<Worktree> {
        let (cards, wanted) = (self.cards.clone(), wanted.clone());
        unblock(move || cards.planned_worktree(&wanted)).await
    }

    async fn create_worktree(&self, wanted: &WorktreeRequest) -> io::Result<Worktree> {
        self.stop_orphans_on(&wanted.context).await;
        let (cards, wanted, root) =
            (self.cards.clone(), wanted.clone(), self.folders.repository.clone());
        unblock(move || {
            let worktree = cards.ensure_worktree(&wanted)?;
            for path in &wanted.copy {
                crate::copying::copy_if_missing(&root.join(path), &worktree.folder.join(path))?;
            }
            Ok(worktree)
        })
        .await
    }

    async fn remove_worktree(&self, context: &Context, branch: &str) -> io::Result<()> {
        let (cards, card, branch) =
            (self.cards.clone(), context.is_card().then(|| context.clone()), branch.to_owned());
        let records = self.records.clone();
        unblock(move || {
            for run in records.list(&HistoryQuery::new().status(Status::Waiting))? {
                if records.record(&run.run_id)?.worktree_branch() == Some(&branch) {
                    let why = format!("the run {} waits there for an answer", run.run_id);
                    return Err(io::Error::other(why));
                }
            }
            cards.remove_worktree(card.as_ref(), &branch)
        })
        .await
    }

    fn make_run_folder(&self, run_id: &str) -> io::Result<()> {
        self.folders.make_run_folder(run_id)?;
        // This fails if another run is doing it just now, or if git's folder is read-only.
        let _ = protect_from_clean(&self.folders.run_folders);
        Ok(())
    }

    async fn base_of(&self, branch: &str) -> Option<String> {
        let (root, branch) = (self.folders.repository.clone(), branch.to_owned());
        unblock(move || base_of(&root, &branch)).await.ok()?
    }

    fn is_set_up(&self, folder: &Path) -> bool {
        Checkout::around(folder).is_some_and(|checkout| checkout.setup_mark().exists())
    }

    fn mark_set_up(&self, folder: &Path) -> io::Result<()> {
        Checkout::around(folder).map_or(Ok(()), |checkout| fs::write(checkout.setup_mark(), ""))
    }

    async fn move_card(&self, card: &Context, state: &str) -> io::Result<()> {
        let card = self.cards.original(card)?;
        self.cards.set_state(&card, state).map(drop).map_err(io::Error::other)
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn read(&self, path: &Path) -> Option<String> {
        read_text(path, Limits::default().output_bytes).ok()
    }

    fn branch(&self, folder: &Path) -> Option<String> {
        Some(Checkout::around(folder)?.branch_of(folder).unwrap_or_else(|| "HEAD".into()))
    }

    async fn card(&self, known: &Context, folder: &Path) -> Option<Context> {
        // A card without an internal id is locked by its path, so the path must be canonical.
        let known = &known.clone().with("file", self.cards.name_of(Path::new(known.get("file")?)));
        Some(self.numbered(self.cards.find(folder, known)?, known))
    }

    async fn begin(&self, context: &Context, folder: &Path) {
        self.stop_orphans_on(context).await;
        if let Some(diagrams) = self.within(folder, &self.folders.diagrams)
            && context
                .get("diagram-file")
                .is_some_and(|diagram| folder.join(diagram).starts_with(&diagrams))
        {
            // If this fails, so will the step that writes there, and it can say why.
            let _ = fs::create_dir_all(diagrams);
        }
    }

    async fn stop_orphans(&self, run_id: &str, ended: Vec<String>) {
        md2_actions_backends::processes::stop_orphans(run_id, ended).await;
    }

    async fn observe(&self, folder: &Path, track_files: bool) -> io::Result<Option<Observation>> {
        let (reflog, folder) = (Reflog::mark(folder), folder.to_owned());
        let snapshot =
            if track_files { Some(unblock(move || Snapshot::take(folder)).await?) } else { None };
        Ok(Some(Box::pin(async move {
            let mut changes = match snapshot {
                Some(snapshot) => unblock(move || snapshot.changes()).await?,
                None => Changes::default(),
            };
            if let Some(reflog) = reflog.filter(Reflog::has_grown) {
                // Git cannot list a branch that has no commit, and that must not fail the step.
                changes.commits = unblock(move || reflog.new_commits()).await.unwrap_or_default();
            }
            Ok(changes)
        })))
    }
}
