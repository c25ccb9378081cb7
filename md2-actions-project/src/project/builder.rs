use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use md2_actions_core::{Code, ContextKind, Host, Refusal};
use md2_actions_runner::journal::Journal;
use md2_actions_runner::policy::Policy;
use md2_actions_runner::{
    Executor, Plugin, Registry, Router, Runner, RunnerBuilder, SystemClock, Tools,
};
use serde_json::Value;

use super::{Definitions, Inner, Project, load};
use crate::cards::Cards;
use crate::settings::{Board, ManifestPlugin, Settings, installed_agent};
use crate::state::{Records, StateFolder};
use crate::timetable::Schedules;
use crate::workspace::{Disk, max_programs};

/// Makes the project's executor, if it has one, from the stock one.
type Wiring = Box<dyn FnOnce(Router) -> Option<Router> + Send + Sync>;

/// Opens a [`Project`] with a host's own parts.
#[must_use]
pub struct ProjectBuilder {
    root: PathBuf,
    host: Host,
    registry: Registry,
    tools: Tools,
    wire_executor: Wiring,
    runner: RunnerBuilder,
    definitions: Vec<Definitions>,
    journal: Option<Arc<dyn Journal>>,
    reads_settings: bool,
}

impl ProjectBuilder {
    pub(super) fn new(root: PathBuf) -> Self {
        Self {
            root,
            host: Host::new().knows_all_tools(true),
            registry: Registry::new(),
            tools: Tools::new(),
            wire_executor: Box::new(Some),
            runner: Runner::builder(),
            definitions: Vec::new(),
            journal: None,
            reads_settings: true,
        }
    }

    /// Adds a plugin. If two take one name, the project does not open.
    pub fn plugin(mut self, plugin: impl Plugin) -> Self {
        self.registry.plugin(plugin);
        self
    }

    /// The project's folder, as it was given.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Changes the `Host` that definitions are checked against. The project's settings are added
    /// afterwards.
    pub fn host(self, change: impl FnOnce(Host) -> Host) -> Self {
        Self { host: change(self.host), ..self }
    }

    /// Adds a kind of context.
    pub fn context_kind(self, kind: ContextKind) -> Self {
        self.host(|host| host.context_kind(kind))
    }

    /// Adds tools. They take the place of any in the settings that have their names.
    pub fn tools(self, tools: Tools) -> Self {
        Self { tools: self.tools.merge(tools), ..self }
    }

    /// Adds a policy. They are asked in this order, and all must allow.
    pub fn policy(self, policy: impl Policy + 'static) -> Self {
        Self { runner: self.runner.policy(policy), ..self }
    }

    /// Adds definitions that are [values](md2_actions_core::Catalog::with_values). `get` is called again at each reload.
    pub fn definitions(mut self, get: impl Fn() -> Vec<Value> + Send + Sync + 'static) -> Self {
        self.definitions.push(Definitions(Box::new(get)));
        self
    }

    /// Extends, wraps or replaces the stock executor, which `make` is given. A later call is given
    /// what the earlier one has made.
    pub fn executor<E: Executor + 'static>(
        self,
        make: impl FnOnce(Router) -> E + Send + Sync + 'static,
    ) -> Self {
        let earlier = self.wire_executor;
        let wire = |stock: Router| {
            let made = Arc::new(make(earlier(stock.clone()).unwrap_or(stock)));
            Some(Router::new().commands(made.clone()).other_agents(made))
        };
        Self { wire_executor: Box::new(wire), ..self }
    }

    /// Leaves the executor out. Menus and editing still work, and commands and prompts are refused.
    pub fn without_executor(self) -> Self {
        Self { wire_executor: Box::new(|_| None), ..self }
    }

    /// Leaves out the settings, the plugins' manifests and the executor. While one of those files is broken,
    /// that still serves to read the history, and to reach the runs of other processes.
    pub fn without_settings(self) -> Self {
        Self { reads_settings: false, ..self.without_executor() }
    }

    /// Records runs in `journal`, and not in the project's files. [`Project::history`] and
    /// [`Project::record`] do not know these runs. A plugin's [`Store`](md2_actions_runner::Store) has no such limit.
    pub fn journal(self, journal: impl Journal + 'static) -> Self {
        Self { journal: Some(Arc::new(journal)), ..self }
    }

    /// The problems that one of the [settings files](crate::settings_files) would have if it held `text`.
    pub fn check_settings(mut self, file: &str, text: &str) -> Vec<md2_actions_core::Diagnostic> {
        let root = self.root.clone();
        let checked = match file {
            crate::settings::FILE => Settings::parse(text)
                .and_then(|settings| {
                    self.host_with(
                        &root,
                        &ManifestPlugin::read_all(&root).unwrap_or_default(),
                        &settings,
                    )
                })
                .map(|_| Vec::new()),
            crate::settings::BOARD_FILE => Board::parse(text).map(|board| board.warnings),
            _ => ManifestPlugin::parse(&root, file, text).map(|_| Vec::new()),
        };
        checked.unwrap_or_else(|refusal| refusal.diagnostics)
    }

    /// Registers the project's own plugins, and returns the host that knows them all.
    fn host_with(
        &mut self,
        root: &Path,
        manifests: &[ManifestPlugin],
        settings: &Settings,
    ) -> Result<Host, Refusal> {
        for manifest in manifests {
            self.registry.plugin(manifest);
        }
        settings.register(&mut self.registry, root)?;
        settings.configure(self.tools.declare_in(self.registry.declare_in(self.host.clone())))
    }

    /// Reads the settings and the definitions. Nothing is started or written.
    ///
    /// # Errors
    /// If the folder is not there, its settings are not valid, or its plugins do not go together.
    pub fn open(mut self) -> Result<Project, Refusal> {
        let root = dunce::canonicalize(&self.root).ok().filter(|root| root.is_dir());
        let root = root.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("there is no folder {}", self.root.display()))
        })?;
        let (board, settings, manifests) =
            match (Board::read(&root), Settings::read(&root), ManifestPlugin::read_all(&root)) {
                _ if !self.reads_settings => (Board::parse("")?, Settings::parse("")?, Vec::new()),
                (Ok(board), Ok(settings), Ok(manifests)) => (board, settings, manifests),
                (board, settings, manifests) => {
                    let refusals =
                        [board.err(), settings.err(), manifests.err()].into_iter().flatten();
                    return Err(refusals
                        .flat_map(|refusal| refusal.diagnostics)
                        .collect::<Vec<_>>()
                        .into());
                }
            };

        self.host = board.configure(self.host);
        let mut host = self.host_with(&root, &manifests, &settings)?;
        if host.default_agent().is_none()
            && let Some(name) = installed_agent(&host)
        {
            host = host.with_default_agent(name);
        }
        let mut parts = self.registry.take_parts();
        let router = std::mem::take(&mut parts.router);
        let (folders, state) =
            (board.folders(&root), StateFolder::new(&root).with_store(parts.store.take()));
        let journal = Records::new(state.clone());
        let cards = Cards::new(&folders, &board, &host, state.clone());
        let live = journal.live.clone();
        let runner = (self.runner)
            .parts(|own| own.extend(parts))
            .tools(self.tools)
            .journal(self.journal.unwrap_or_else(|| Arc::new(journal.clone())))
            .workspace(Disk::new(folders.clone(), cards.clone(), state.clone(), journal.clone()))
            .locks(state.clone())
            .observer(move |run_id, control| live.add(run_id, control))
            .max_programs(max_programs());
        let runner = match (self.wire_executor)(router) {
            Some(executor) => runner.executor(executor).build(),
            None => runner.build(),
        };
        let schedules = Schedules::new(&root, &board.actions_folder(), state.clone(), SystemClock);
        let catalog = load(&host, &root, &board, &self.definitions).into();
        Ok(Project(Arc::new(Inner {
            folders,
            board,
            cards,
            host,
            catalog,
            definitions: self.definitions,
            runner,
            state,
            journal,
            schedules,
        })))
    }
}

impl fmt::Debug for ProjectBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProjectBuilder").field("root", &self.root).finish_non_exhaustive()
    }
}
