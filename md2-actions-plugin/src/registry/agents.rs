//! Agent protocols, and the agents that settings configure with them.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::Registry;
use crate::{Executor, Router};

pub(super) type NewAgent = Arc<dyn Fn(&AgentEntry) -> Arc<dyn Executor> + Send + Sync>;

/// One entry of `agents` in the settings.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentEntry {
    /// The name that definitions know it by.
    pub name: String,
    /// The name of its protocol.
    pub protocol: String,
    /// The whole entry. What is particular to a plugin's protocol is under `options`.
    pub settings: Value,
    /// The project's root, from which a relative program is found.
    pub root: PathBuf,
}

impl AgentEntry {
    /// An entry with these settings.
    pub fn new(
        name: impl Into<String>,
        protocol: impl Into<String>,
        settings: Value,
        root: impl Into<PathBuf>,
    ) -> Self {
        Self { name: name.into(), protocol: protocol.into(), settings, root: root.into() }
    }
}

impl Registry {
    /// Adds a protocol that the settings can name. `make` is called for each agent that has it, and
    /// must start nothing. The executor's `check` should refuse settings that it cannot work with.
    pub fn protocol<E: Executor + 'static>(
        &mut self,
        name: &str,
        make: impl Fn(&AgentEntry) -> E + Send + Sync + 'static,
    ) -> &mut Self {
        self.claim("protocol", name);
        self.protocols.insert(name.into(), Arc::new(move |entry| Arc::new(make(entry))));
        self
    }

    /// Has a [protocol](Self::protocol) of any plugin run an agent's prompts. The
    /// [host](Self::host) must have a profile with its name.
    pub fn agent_entry(&mut self, entry: AgentEntry) -> &mut Self {
        self.claim("agent", &entry.name);
        self.agent_entries.push(entry);
        self
    }

    /// The names of the protocols.
    pub fn protocols(&self) -> impl Iterator<Item = &str> {
        self.protocols.keys().map(String::as_str)
    }

    /// Routes each entry whose protocol is there. The others wait for it.
    pub(super) fn with_entries(&mut self, mut router: Router) -> Router {
        for entry in std::mem::take(&mut self.agent_entries) {
            match self.protocols.get(&entry.protocol) {
                Some(make) => router = router.agent(&entry.name, make(&entry)),
                None => self.agent_entries.push(entry),
            }
        }
        router
    }
}
