//! Everything that can be known before the first step.

mod inputs;
mod preflight;
mod preview;
mod reach;
mod render;
mod tool_input;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use md2_actions_core::{Action, AgentChoice, Catalog, Context, Diagnostic};
use serde_json::{Map, Value};

pub(crate) use inputs::choose_agent;
pub(crate) use preflight::Purpose;
pub use preview::PlannedStep;
pub(crate) use reach::reachable;
pub(crate) use render::Outputs;
#[cfg(feature = "testing")]
pub(crate) use render::text_of;

use crate::{Folders, OfferedTool, ParamValue, Request};

/// A checked request.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) catalog: Catalog,
    /// The request, with the action's exact id and the values that were chosen for it.
    pub(crate) request: Request,
    purpose: Purpose,
    /// The values of the context that are the host's own, and so do not follow the card.
    pub(crate) own_keys: Vec<String>,
    pub(crate) context: Arc<Context>,
    pub(crate) root: Arc<Action>,
    pub(crate) folders: Folders,
    /// Where the steps run.
    pub(crate) folder: PathBuf,
    /// Each action that could run, by id.
    pub(crate) actions: HashMap<String, Arc<Bound>>,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// An action with its share of the request.
pub(crate) struct Bound {
    pub(crate) action: Arc<Action>,
    pub(crate) args: Map<String, Value>,
    pub(crate) params: BTreeMap<String, ParamValue>,
    pub(crate) choice: AgentChoice,
    /// What its agent may use, or the one tool that it calls.
    pub(crate) tools: Vec<OfferedTool>,
    /// For a tool action, the input of each call.
    pub(crate) inputs: Vec<Value>,
    /// Whether the output is a list with the result of each call.
    pub(crate) lists_results: bool,
}

impl Plan {
    pub(crate) fn is_root(&self, action: &Action) -> bool {
        action.id == self.root.id
    }

    /// The selection, as absolute paths.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let context = &self.context;
        let implied = ["file", "folder"]
            .into_iter()
            .find_map(|key| context.get(key))
            .filter(|_| context.paths().is_empty());
        let paths = context.paths().iter().map(String::as_str).chain(implied);
        paths.map(|path| self.folders.repository.join(path).components().collect()).collect()
    }
}
