//! A project on disk, wired to the stock backends.

mod builder;
mod contexts;
mod finding;
mod following;
mod runs;
mod saving;
#[cfg(feature = "testing")]
mod tests;
mod warnings;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use md2_actions_core::{Catalog, Code, Context, Host, Refusal};
use md2_actions_runner::journal::{Journal, RunRecord};
use md2_actions_runner::{Folders, MenuEntry, Popup, Report, Request, Run, Runner, Schedules};
use parking_lot::Mutex;

pub use builder::ProjectBuilder;
pub use following::{Followed, Follower};
pub(crate) use warnings::unreadable_card;

use crate::cards::Cards;
use crate::settings::Board;
use crate::state::{FileJournal, RecurringRun, StateFolder};
use crate::{HistoryQuery, RunSummary, io_refusal};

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
    definitions: Option<Definitions>,
    runner: Runner,
    state: StateFolder,
    journal: FileJournal,
    schedules: Schedules,
    /// The tools that the settings define as programs. Tests give their stand-ins the same names
    /// and schemas.
    #[cfg(feature = "testing")]
    custom_tools: Vec<md2_actions_runner::ToolInfo>,
}

/// Gives the definitions that a host has beside the files.
struct Definitions(Box<dyn Fn() -> Vec<serde_json::Value> + Send + Sync>);

impl std::fmt::Debug for Definitions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Definitions")
    }
}

fn load(host: &Host, root: &Path, board: &Board, definitions: Option<&Definitions>) -> Catalog {
    let files = Catalog::load(host.clone(), root, &board.actions_folder());
    match definitions {
        Some(Definitions(get)) => files.with_values(get()),
        None => files,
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
        *catalog = load(&self.0.host, self.root(), &self.0.board, self.0.definitions.as_ref());
        catalog.clone()
    }

    /// The runner, for what goes beyond the methods here: dry runs, for-each and more.
    pub fn runner(&self) -> &Runner {
        &self.0.runner
    }

    /// The project's schedules. A [`Watcher`](crate::Watcher) fires them.
    pub fn schedules(&self) -> &Schedules {
        &self.0.schedules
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

    /// Checks a request, and returns the run to await or to read events from.
    ///
    /// # Errors
    /// If the run is refused, in which case nothing has run.
    pub async fn start(&self, request: impl Into<Request>) -> Result<Run, Refusal> {
        self.0.runner.start(&self.catalog(), request).await
    }

    /// Runs an action and its chain to the end. A failed run is a [`Report`] too.
    ///
    /// # Errors
    /// If the run is refused, in which case nothing has run.
    pub async fn run(&self, request: impl Into<Request>) -> Result<Report, Refusal> {
        Ok(self.start(request).await?.await)
    }

    /// The actions that have a `schedule`, which a [watcher](Self::watch) starts.
    pub fn recurring(&self) -> Vec<RecurringRun> {
        RecurringRun::all(&self.catalog(), std::time::SystemTime::now())
    }

    /// Past and current runs, newest first. No output is read.
    ///
    /// # Errors
    /// If the history cannot be listed.
    pub fn history(&self, query: &HistoryQuery) -> Result<Vec<RunSummary>, Refusal> {
        // An action or card that has been deleted still has a history.
        let (mut query, catalog) = (query.clone(), self.catalog());
        query.action = query
            .action
            .map(|name| catalog.entry(&name).map_or(name, |entry| entry.action.id.clone()));
        query.context =
            query.context.map(|context| self.complete(context.clone()).unwrap_or(context));
        let mut runs = self.list_runs(&query)?;
        runs.iter_mut().for_each(|run| self.0.journal.complete(run));
        Ok(runs)
    }

    /// Like `history`, but a run's usage may be missing.
    fn list_runs(&self, query: &HistoryQuery) -> Result<Vec<RunSummary>, Refusal> {
        self.0.journal.list(query).map_err(|error| io_refusal("the history cannot be read", &error))
    }

    /// All that is recorded of one run. As in a report, the outputs past
    /// [`report_bytes`](md2_actions_core::Limits::report_bytes) have only their ends.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub fn record(&self, run_id: &str) -> Result<RunRecord, Refusal> {
        self.record_within(run_id, self.0.host.limits().report_bytes as u64)
    }

    /// Like `record`, with at most this many bytes of large outputs beside the started action's.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub fn record_within(&self, run_id: &str, bytes: u64) -> Result<RunRecord, Refusal> {
        let mut record = self.bare_record(run_id)?;
        record.load_outputs(bytes, |stored| self.0.journal.load(run_id, stored));
        Ok(record)
    }

    /// The runs that were killed with a `finally` yet to run.
    pub(crate) fn runs_owing_finally(&self) -> Vec<RunSummary> {
        self.0.journal.owing_finally().unwrap_or_default()
    }

    fn bare_record(&self, run_id: &str) -> Result<RunRecord, Refusal> {
        self.0.journal.record(run_id).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Refusal::new(Code::NotFound, format!("there is no run {run_id}"))
            }
            _ => io_refusal(format_args!("the run {run_id} cannot be read"), &error),
        })
    }

    /// Deletes the journals of runs that started before `before`, but for those that are live, wait for
    /// an answer, or were killed before their `finally`. Returns how many.
    ///
    /// # Errors
    /// If a journal cannot be deleted.
    pub fn prune_history(&self, before: SystemTime) -> Result<usize, Refusal> {
        self.0
            .journal
            .prune(before.into())
            .map_err(|error| io_refusal("the history cannot be pruned", &error))
    }
}
