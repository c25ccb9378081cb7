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

    /// The worktree that [`create_worktree`](Self::create_worktree) would give a card. It changes nothing.
    async fn planned_worktree(&self, card: &Context) -> io::Result<Worktree> {
        let _ = card;
        Err(io::Error::other("this host makes no worktrees"))
    }

    /// Makes or finds a worktree for a card that has none, and assigns the card to it.
    async fn create_worktree(&self, card: &Context) -> io::Result<Worktree> {
        let _ = card;
        Err(io::Error::other("this host makes no worktrees"))
    }

    /// Sets a card's state, in the opened repository.
    async fn move_card(&self, card: &Context, state: &str) -> io::Result<()> {
        let _ = (card, state);
        Err(io::Error::other("this host moves no cards"))
    }

    /// The value of an environment variable that an action names in `secrets`.
    #[doc(hidden)]
    fn secret(&self, name: &str) -> Option<String> {
        std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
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

    /// The state that a card is in now, in the checkout at `folder`.
    fn card_state(&self, card: &Context, folder: &Path) -> Option<String> {
        let _ = (card, folder);
        None
    }

    /// The context of a card as it is now, under whichever name its file has by now.
    ///
    /// `folder` is where the run has taken place so far. Values that the host has overridden in the
    /// context are kept. If this returns `None`, the whole context stays as it is.
    async fn card(&self, card: &Context, folder: &Path) -> Option<Context> {
        let _ = (card, folder);
        None
    }

    /// Called when a run in `folder` leaves the queue and begins, which may be long after its
    /// request.
    ///
    /// Returns the context for the run's commands and prompts. A card's file may have been renamed
    /// meanwhile.
    async fn begin(&self, context: Context, folder: &Path) -> Context {
        let _ = folder;
        context
    }

    /// Stops the programs that a killed process left running for this run, except those of the
    /// attempts in `ended`.
    #[doc(hidden)]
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

/// A card's own checkout.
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
    #[doc(hidden)]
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
            repository,
        }
    }
}

impl Workspace for Folders {
    fn folders(&self) -> &Folders {
        self
    }
}
