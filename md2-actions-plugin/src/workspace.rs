use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use futures::future::BoxFuture;
use md2_actions_core::Context;

use crate::Commit;

/// What the runner needs to know about the project's files.
///
/// The default methods describe a project with no worktrees and no files. [`Folders`] implements
/// the trait with just those.
#[async_trait]
pub trait Workspace: Send + Sync {
    /// The project's folders.
    fn folders(&self) -> &Folders;

    /// The folder of the worktree that is on `branch`.
    async fn worktree(&self, branch: &str) -> io::Result<PathBuf> {
        Err(io::Error::other(format!("no worktree is on the branch `{branch}`")))
    }

    /// The worktree that [`create_worktree`](Self::create_worktree) would give. It changes nothing.
    async fn planned_worktree(&self, wanted: &WorktreeRequest) -> io::Result<Worktree> {
        match wanted.context.worktree_branch() {
            Some(branch) => Ok(Worktree::new(branch, self.worktree(branch).await?)),
            None => Err(io::Error::other("this host makes no worktrees")),
        }
    }

    /// Sees to it that there is a whole worktree, and that a card is assigned to it. It may exist already.
    async fn create_worktree(&self, wanted: &WorktreeRequest) -> io::Result<Worktree> {
        self.planned_worktree(wanted).await
    }

    /// Removes the worktree on `branch` and a card's assignment to it, and keeps the branch. It must
    /// fail if that would lose uncommitted work.
    async fn remove_worktree(&self, context: &Context, branch: &str) -> io::Result<()> {
        let _ = (context, branch);
        Err(io::Error::other("this host removes no worktrees"))
    }

    /// What a worktree's branch was made from, if that is known.
    async fn base_of(&self, branch: &str) -> Option<String> {
        let _ = branch;
        None
    }

    /// Whether [`mark_set_up`](Self::mark_set_up) was called for the worktree at `folder`.
    fn is_set_up(&self, folder: &Path) -> bool {
        let _ = folder;
        false
    }

    /// Notes that the `setup` of the worktree at `folder` has succeeded.
    ///
    /// # Errors
    /// If that cannot be stored.
    fn mark_set_up(&self, folder: &Path) -> io::Result<()> {
        let _ = folder;
        Ok(())
    }

    /// Makes the folder that `{{run-folder}}` names, if it is missing. The default does so on disk.
    ///
    /// # Errors
    /// If it cannot be made.
    fn make_run_folder(&self, run_id: &str) -> io::Result<()> {
        let (all, mut builder) = (&self.folders().run_folders, std::fs::DirBuilder::new());
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(all.join(run_id))?;
        std::fs::write(all.join(".gitignore"), "*\n")
    }

    /// The branch of the checkout at `folder`, or `HEAD` if it is detached. `None` outside git.
    fn branch(&self, folder: &Path) -> Option<String> {
        let _ = folder;
        None
    }

    /// Sets a card's state, in the opened repository.
    async fn move_card(&self, card: &Context, state: &str) -> io::Result<()> {
        let _ = (card, state);
        Err(io::Error::other("this host moves no cards"))
    }

    /// The environment that programs inherit. Its secrets are hidden, and kept from the steps that
    /// do not name them.
    fn variables(&self) -> BTreeMap<String, String> {
        // In a browser, asking for it would panic.
        if cfg!(target_family = "wasm") {
            return BTreeMap::new();
        }
        let text = |text: OsString| text.to_string_lossy().into_owned();
        std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
    }

    /// Whether something is at this absolute path.
    fn exists(&self, path: &Path) -> bool {
        let _ = path;
        false
    }

    /// The text of the file at this absolute path.
    fn read(&self, path: &Path) -> Option<String> {
        let _ = path;
        None
    }

    /// The context of a card as it is now in the checkout at `folder`, under whichever name its
    /// file has by now. With `None`, a run keeps the context that it has.
    async fn card(&self, card: &Context, folder: &Path) -> Option<Context> {
        let _ = (card, folder);
        None
    }

    /// Called when a run in `folder` leaves the queue, before its first step.
    async fn begin(&self, context: &Context, folder: &Path) {
        let _ = (context, folder);
    }

    /// Stops the programs that a killed process left running for this run, except those of the
    /// attempts in `ended`. A host whose executor starts programs that outlive it needs this.
    async fn stop_orphans(&self, run_id: &str, ended: Vec<String>) {
        let _ = (run_id, ended);
    }

    /// Called before each step. The runner awaits the returned future after the step, to learn what
    /// the step changed.
    async fn observe(&self, folder: &Path, track_files: bool) -> io::Result<Option<Observation>> {
        let _ = (folder, track_files);
        Ok(None)
    }
}

/// The worktree that a run asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorktreeRequest {
    /// What the run is on. If that has a `worktreeBranch`, it keeps it.
    pub context: Context,
    /// The name of a new branch. It is absent only for a card, which has a name of its own.
    pub branch: Option<String>,
    /// What a new branch starts from. The default is the opened checkout's commit.
    pub from: Option<String>,
    /// The paths to copy from the opened repository, as far as the worktree lacks them.
    pub copy: Vec<String>,
    /// The secrets that a program started for this, such as a git hook, must not inherit.
    pub withheld_env: Vec<String>,
}

impl WorktreeRequest {
    /// The default for a run: a card's own branch, or else `run/ID`.
    pub fn new(context: Context, run_id: &str) -> Self {
        Self {
            branch: (!context.is_card()).then(|| format!("run/{run_id}")),
            context,
            ..Self::default()
        }
    }
}

/// The checkout of a card or a run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Worktree {
    /// The branch that it is on.
    pub branch: String,
    /// Where runs take place in it.
    pub folder: PathBuf,
}

impl Worktree {
    /// The worktree on this branch, at this absolute path.
    pub fn new(branch: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        Self { branch: branch.into(), folder: folder.into() }
    }
}

/// A future that, when awaited, compares a folder with its state when the future was created.
pub type Observation = BoxFuture<'static, io::Result<Changes>>;

/// What a step did to its folder.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The files that were added, changed or removed, if they were tracked.
    pub files: Option<Vec<String>>,
    /// The commits that were made, oldest first.
    pub commits: Vec<Commit>,
    /// Why `files` is absent or may lack some, which becomes a warning of the run.
    pub doubt: Option<String>,
}

/// The absolute folders that placeholders name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Folders {
    /// The repository's root.
    pub repository: PathBuf,
    /// The folder that holds the four below.
    pub project: PathBuf,
    /// The folder of the cards.
    pub active_cards: PathBuf,
    /// The folder of past releases.
    pub releases: PathBuf,
    /// The folder of diagrams.
    pub diagrams: PathBuf,
    /// The folder of the action definitions.
    pub actions: PathBuf,
    /// The folder that holds each run's own, by the run's id.
    pub run_folders: PathBuf,
}

impl Folders {
    /// The stock layout, with `active`, `history`, `diagrams` and `actions` right under the root.
    pub fn new(repository: impl Into<PathBuf>) -> Self {
        let repository = repository.into();
        Self {
            project: repository.clone(),
            active_cards: repository.join("active"),
            releases: repository.join("history"),
            diagrams: repository.join("diagrams"),
            actions: repository.join("actions"),
            // Agents refuse to write under `.git`, where journals may be.
            run_folders: repository.join(".md2-actions").join("run-folders"),
            repository,
        }
    }
}

impl Workspace for Folders {
    fn folders(&self) -> &Folders {
        self
    }
}
