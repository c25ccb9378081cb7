//! What plugins add to runs.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;

use crate::policy::Policy;
use crate::{Event, Layer, Router, Store, ToolCall, ToolError, Tools};

/// Is given one run's events as they happen, with their secrets hidden. It must not block. It is
/// dropped when the run stops, before the run's journal is closed.
pub type Observer = Box<dyn FnMut(&Event) + Send>;

/// Makes the observer of the run with this id.
pub type NewObserver = Arc<dyn Fn(&str) -> Observer + Send + Sync>;

/// Computes the text of a placeholder.
pub type Compute =
    Arc<dyn Fn(ToolCall) -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync>;

/// All that the plugins of a [`Registry`](super::Registry) add to a runner.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Parts {
    /// What runs commands, and each agent's prompts.
    pub router: Router,
    /// The tools.
    pub tools: Tools,
    /// The computed placeholders, by name.
    pub placeholders: BTreeMap<String, Compute>,
    /// The layers, the outermost first.
    pub layers: Vec<Arc<dyn Layer>>,
    /// The policies, in the order in which they are asked.
    pub policies: Vec<Arc<dyn Policy>>,
    /// The observers.
    pub observers: Vec<NewObserver>,
    /// Where runs are recorded.
    pub store: Option<Arc<dyn Store>>,
}

impl Parts {
    /// Adds the parts of later plugins.
    pub fn extend(&mut self, later: Self) {
        self.router = std::mem::take(&mut self.router).merge(later.router);
        self.tools = std::mem::take(&mut self.tools).merge(later.tools);
        self.placeholders.extend(later.placeholders);
        self.layers.extend(later.layers);
        self.policies.extend(later.policies);
        self.observers.extend(later.observers);
        self.store = later.store.or(self.store.take());
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parts").field("tools", &self.tools).finish_non_exhaustive()
    }
}
