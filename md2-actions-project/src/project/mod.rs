//! A project on disk, wired to the stock backends.

mod builder;
mod contexts;
mod finding;
mod history;
mod saving;
mod starting;
mod steering;
#[cfg(feature = "testing")]
mod tests;
mod warnings;
mod worktrees;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::{Catalog, Context, Host, Refusal};
use md2_actions_runner::{Folders, MenuEntry, Popup, Request, Runner};
use parking_lot::Mutex;

pub use builder::ProjectBuilder;
pub use worktrees::WorktreeSummary;

pub(crate) use warnings::unreadable_card;

use crate::cards::Cards;
use crate::settings::Board;
use crate::state::{Records, StateFolder};
use crate::timetable::{RecurringRun, Schedule, Schedules};

/// A project on disk: its settings, actions, cards, history and schedules. Clones share everything.
///
/// The settings are read once, when it is opened. Runs need a tokio runtime.
#[derive(Debug, Clone)]
pub struct Project(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    folders: Folders,
    board: Board,
    cards: Cards,
    host: Host,
    catalog: Mutex<Catalog>,
    definitions: Vec<Definitions>,
    runner: Runner,
    state: StateFolder,
    journal: Records,
    schedules: Schedules,
}

/// Gives the definitions that a host has beside the files.
struct Definitions(Box<dyn Fn() -> Vec<serde_json::Value> + Send + Sync>);

impl std::fmt::Debug for Definitions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Definitions")
    }
}

fn load(host: &Host, root: &Path, board: &Board, definitions: &[Definitions]) -> Catalog {
    let files = Catalog::load(host.clone(), root, &board.actions_folder());
    match definitions {
        [] => files,
        _ => files.with_values(definitions.iter().flat_map(|Definitions(get)| get())),
    }
}

impl Project {
    /// Opens the project at `root` with the stock executors and tools. Nothing is started or written.
    ///
    /// # Errors
    /// If the folder is not there, or its settings are not valid. Faulty actions are no error:
    /// they are in the [`catalog`](Self::catalog)'s diagnostics.
    pub fn open(root: impl Into<PathBuf>) -> Result<Self, Refusal> {
        Self::builder(root).open()
    }

    /// Starts opening a project with a host's own context kinds, tools or executor.
    pub fn builder(root: impl Into<PathBuf>) -> ProjectBuilder {
        ProjectBuilder::new(root.into())
    }

    /// The repository's root, as an absolute path.
    pub fn root(&self) -> &Path {
        &self.0.folders.repository
    }

    /// The project's other folders.
    pub fn folders(&self) -> &Folders {
        &self.0.folders
    }

    /// The folder of the definitions, from the root and with forward slashes.
    pub fn actions_folder(&self) -> String {
        self.0.board.actions_folder()
    }

    /// The actions as they were last read.
    pub fn catalog(&self) -> Catalog {
        self.0.catalog.lock().clone()
    }

    /// Reads the definitions again. Runs under way keep those that they started with.
    pub fn reload(&self) -> Catalog {
        let mut catalog = self.0.catalog.lock();
        *catalog = load(&self.0.host, self.root(), &self.0.board, &self.0.definitions);
        catalog.clone()
    }

    /// The runner, for use with another catalog, such as one with an unsaved buffer.
    pub fn runner(&self) -> &Runner {
        &self.0.runner
    }

    /// The project's schedules. A [`Watcher`](crate::Watcher) fires them.
    pub fn schedules(&self) -> &Schedules {
        &self.0.schedules
    }

    /// Checks a request as a run would, and adds it to the schedules for an ISO 8601 time.
    ///
    /// # Errors
    /// If the time is not one, the run would be refused, or the file cannot be updated.
    pub async fn schedule(
        &self,
        request: impl Into<Request>,
        at: &str,
    ) -> Result<Schedule, Refusal> {
        let catalog = self.catalog();
        let mut request = request.into().interactive(false);
        self.0.runner.check(&catalog, request.clone()).await?;
        request.action = catalog.find(&request.action)?.id.clone();
        self.0.schedules.add(&request, at)
    }

    pub(crate) fn journal(&self) -> &Records {
        &self.0.journal
    }

    pub(crate) fn state(&self) -> &StateFolder {
        &self.0.state
    }

    /// The menu for a context. This blocks while executors and tools are asked what they can run:
    /// [`Runner::menu`] gives the same without blocking.
    pub fn menu(&self, context: &Context) -> Vec<MenuEntry> {
        // The caller may be on a runtime's only thread, so the checks get a runtime of their own.
        let find = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.expect("the system has room for a runtime");
            runtime.block_on(self.0.runner.menu(&self.catalog(), context))
        };
        std::thread::scope(|scope| scope.spawn(find).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// The menu, and every action that it leaves out, with the reason.
    pub async fn full_menu(&self, context: &Context) -> Vec<MenuEntry> {
        self.0.runner.full_menu(&self.catalog(), context).await
    }

    /// Whether a run, in any process, holds this card or other queue, or waits for it.
    pub fn is_busy(&self, context: &Context) -> bool {
        let is_busy = self.0.runner.is_busy(&self.catalog(), context).now_or_never();
        is_busy.expect("a project reads its cards without waiting")
    }

    /// Everything that an editor needs to draw an action's popup.
    ///
    /// # Errors
    /// If there is no such action, or it is disabled.
    pub async fn popup(&self, action: &str, context: &Context) -> Result<Popup, Refusal> {
        self.0.runner.popup(&self.catalog(), action, context).await
    }

    /// The actions that have a `schedule`, which a [watcher](Self::watch) starts.
    pub fn recurring(&self) -> Vec<RecurringRun> {
        RecurringRun::all(&self.catalog(), std::time::SystemTime::now())
    }
}
