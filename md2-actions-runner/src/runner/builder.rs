use std::fmt;
use std::sync::Arc;

use super::Runner;
use crate::policy::Policy;
use crate::queue::{Queue, RunLimiter};
use crate::registry::Parts;
use crate::services::{NewId, NewObserver, Services};
use crate::watched::Watched;
use crate::{
    Clock, Control, Executor, Folders, Journal, LocalLocks, Locks, Observer, Plugin, Registry,
    StoreJournal, SystemClock, Tools, Workspace,
};

/// Puts a [`Runner`] together. Every part is optional.
#[derive(Default)]
#[must_use]
pub struct RunnerBuilder {
    executor: Option<Box<dyn Executor>>,
    registry: Registry,
    /// What does not come through `registry`.
    parts: Parts,
    workspace: Option<Box<dyn Workspace>>,
    clock: Option<Box<dyn Clock>>,
    journal: Option<Box<dyn Journal>>,
    locks: Option<Box<dyn Locks>>,
    max_programs: Option<usize>,
    observers: Vec<NewObserver>,
    run_ids: Option<NewId>,
}

impl RunnerBuilder {
    /// Sets the executor for commands and prompts. Without one, menus show such actions as
    /// unavailable.
    pub fn executor(self, executor: impl Executor + 'static) -> Self {
        Self { executor: Some(Box::new(executor)), ..self }
    }

    /// Adds a plugin. Load catalogs with the host that [`Runner::declare_in`] gives.
    ///
    /// If two plugins take one name, every run is refused.
    pub fn plugin(mut self, plugin: impl Plugin) -> Self {
        self.registry.plugin(plugin);
        self
    }

    /// Changes the tools, layers and other parts that have been added, plugins' included.
    pub fn parts(mut self, change: impl FnOnce(&mut Parts)) -> Self {
        self.parts.extend(self.registry.take_parts());
        change(&mut self.parts);
        self
    }

    /// Adds tools.
    pub fn tools(self, tools: Tools) -> Self {
        self.parts(|parts| parts.tools = std::mem::take(&mut parts.tools).merge(tools))
    }

    /// Adds a policy. Policies are asked in the order in which they were added, and all must allow.
    pub fn policy(self, policy: impl Policy + 'static) -> Self {
        self.parts(|parts| parts.policies.push(Arc::new(policy)))
    }

    /// Adds an observer of every run. `observe` gets the id and the control of each that is started
    /// or taken up again.
    pub fn observer(
        mut self,
        observe: impl Fn(&str, &Control) -> Observer + Send + Sync + 'static,
    ) -> Self {
        self.observers.push(Box::new(observe));
        self
    }

    /// Sets what gives new runs their ids. By default they sort by time, and end in random letters.
    pub fn run_ids(self, new_id: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { run_ids: Some(Box::new(new_id)), ..self }
    }

    /// Sets how the runner reaches the project's files. The default is [`Folders`] at the current
    /// directory.
    pub fn workspace(self, workspace: impl Workspace + 'static) -> Self {
        Self { workspace: Some(Box::new(workspace)), ..self }
    }

    /// Sets the source of time. The default is [`SystemClock`].
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Some(Box::new(clock)), ..self }
    }

    /// Sets where runs are recorded. Without a journal they cannot be resumed.
    pub fn journal(self, journal: impl Journal + 'static) -> Self {
        Self { journal: Some(Box::new(journal)), ..self }
    }

    /// Sets the locks shared with other processes. Without them, only this runner's runs take turns.
    pub fn locks(self, locks: impl Locks + 'static) -> Self {
        Self { locks: Some(Box::new(locks)), ..self }
    }

    /// Limits how many programs all runs may have at once. A run that could exceed the limit queues.
    pub fn max_programs(self, max_programs: Option<usize>) -> Self {
        Self { max_programs, ..self }
    }

    /// Makes the runner.
    pub fn build(mut self) -> Runner {
        self.parts.extend(self.registry.take_parts());
        let Parts { router, tools, placeholders, layers, policies, observers, store, .. } =
            self.parts;
        for observe in observers {
            self.observers.push(Box::new(move |run_id, _| observe(run_id)));
        }
        let of_store = store
            .map(|store| Box::new(StoreJournal::new(store, Arc::new(LocalLocks::default()))) as _);
        Runner(Arc::new(Services {
            executor: match self.executor {
                own if router.is_empty() => own,
                Some(own) => Some(Box::new(router.or(own))),
                None => Some(Box::new(router)),
            },
            tools,
            placeholders,
            layers,
            policies,
            registry: self.registry,
            workspace: self.workspace.unwrap_or_else(|| {
                Box::new(Folders::new(std::env::current_dir().unwrap_or_default()))
            }),
            clock: self.clock.unwrap_or_else(|| Box::new(SystemClock)),
            queue: Arc::new(Queue::new(self.locks)),
            limiter: Arc::new(RunLimiter::new(self.max_programs)),
            changes: Watched::default(),
            journal: self.journal.or(of_store),
            observers: self.observers,
            run_ids: self.run_ids,
        }))
    }
}

impl fmt::Debug for RunnerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunnerBuilder").field("parts", &self.parts).finish_non_exhaustive()
    }
}
