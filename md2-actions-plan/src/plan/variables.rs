//! The variables that a run inherits, and those of its `.env` files.

use std::collections::BTreeMap;

use super::{EnvFile, EvalContext};
use crate::program::Node;

/// What `{{env.NAME}}` and `envFile` draw on.
#[derive(Clone, Default)]
pub struct Variables {
    /// Those of the process, if any template reads one.
    pub inherited: BTreeMap<String, String>,
    /// Those of each `.env` file by its path.
    pub files: BTreeMap<String, EnvFile>,
}

impl std::fmt::Debug for Variables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}

impl EvalContext<'_> {
    /// The variables of the node's `.env` files, secrets included. The innermost file wins.
    pub fn file_variables(&self) -> BTreeMap<String, String> {
        let files = self
            .inheritance
            .env_files
            .iter()
            .filter_map(|path| self.plan.variables.files.get(path));
        files.flat_map(|file| file.variables.clone()).collect()
    }

    /// Why one of the node's `.env` files cannot be read.
    pub fn env_file_fault(&self) -> Option<&str> {
        self.inheritance
            .env_files
            .iter()
            .find_map(|path| self.plan.variables.files.get(path)?.fault.as_deref())
    }

    pub(super) fn is_secret(&self, name: &str) -> bool {
        self.plan.catalog.secret_names().contains(name)
    }

    /// The value of `{{env.NAME}}`. A context can give it, as a test does.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let program = &self.plan.program;
        let around =
            self.mode.visible().and_then(|visible| visible.environment.env.get(name).cloned());
        // Before the run, what the flows around it will set is not known.
        let may_be_set = || {
            let mut nodes = (0..program.nodes.len()).filter(|&node| {
                node != self.node && matches!(program.nodes[node], Node::Environment(_))
            });
            nodes.any(|node| program.environment_of(node).env.iter().any(|(own, _)| own == name))
        };
        around
            .or_else(|| self.location.context.get(&format!("env.{name}")).map(String::from))
            .or_else(|| self.file_variables().remove(name))
            .or_else(|| self.plan.variables.inherited.get(name).cloned())
            .or_else(|| may_be_set().then(String::new))
            .filter(|_| !self.is_secret(name))
    }
}
