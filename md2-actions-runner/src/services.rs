//! The parts that all of a runner's runs share.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;

use md2_actions_core::{Catalog, Context};

use crate::journal::Stored;
use crate::policy::Policy;
use crate::queue::{Queue, RunLimiter, Ticket};
use crate::registry::Compute;
use crate::watched::Watched;
use crate::{
    Clock, Control, Executor, Journal, Layer, Observer, Registry, Timestamp, Tools, Workspace,
};

pub(crate) type NewObserver = Box<dyn Fn(&str, &Control) -> Observer + Send + Sync>;
pub(crate) type NewId = Box<dyn Fn() -> String + Send + Sync>;

pub(crate) struct Services {
    pub(crate) executor: Option<Box<dyn Executor>>,
    pub(crate) tools: Tools,
    pub(crate) placeholders: BTreeMap<String, Compute>,
    pub(crate) layers: Vec<Arc<dyn Layer>>,
    pub(crate) policies: Vec<Arc<dyn Policy>>,
    /// The plugins that were added to the builder.
    pub(crate) registry: Registry,
    pub(crate) observers: Vec<NewObserver>,
    pub(crate) workspace: Box<dyn Workspace>,
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) journal: Option<Box<dyn Journal>>,
    pub(crate) run_ids: Option<NewId>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) limiter: Arc<RunLimiter>,
    pub(crate) changes: Watched<ReportedChanges>,
}

/// The changes to cards and diagrams that the host has reported. `autoFinish` watches these.
#[derive(Default)]
pub(crate) struct ReportedChanges {
    /// The number of the last report.
    pub(crate) last: u64,
    /// For each card and state, the number of the last report that had the card in that state.
    states: HashMap<(String, String), u64>,
}

impl ReportedChanges {
    pub(crate) fn entered(&self, card: &str, state: &str, since: u64) -> bool {
        self.states.get(&(card.into(), state.into())).is_some_and(|&report| report > since)
    }
}

impl Services {
    pub(crate) fn changed(&self, context: &Context) {
        self.changes.update(|changes| {
            changes.last += 1;
            if let Some((card, state)) = context.card_id().zip(context.get("state")) {
                changes.states.insert((card.into(), state.into()), changes.last);
            }
        });
    }

    pub(crate) fn new_id(&self) -> String {
        if let Some(new_id) = &self.run_ids {
            return new_id();
        }
        let now = Timestamp::from(self.clock.now()).to_string();
        let suffix: String = std::iter::repeat_with(|| fastrand::digit(36)).take(6).collect();
        format!("{}-{suffix}", now.replace(['-', ':', '.', 'Z'], "").replace('T', "-"))
    }

    pub(crate) fn load_output(&self, run_id: &str, stored: Stored) -> io::Result<Vec<u8>> {
        self.journal.as_ref().ok_or(io::ErrorKind::Unsupported)?.load(run_id, stored)
    }

    /// Whether a run holds the queue of a context whose card has been read, or waits in it.
    pub(crate) fn has_queue(&self, catalog: &Catalog, context: &Context) -> bool {
        queue_name(catalog, context).is_some_and(|name| self.queue.is_held(&name))
    }

    pub(crate) fn join_queue(
        &self,
        catalog: &Catalog,
        context: &Context,
        run_id: &str,
    ) -> Option<Ticket> {
        queue_name(catalog, context).map(|name| self.queue.join(name, Some(run_id)))
    }
}

/// The name of the queue that runs on this context share, or `None` if they need not take turns.
pub fn queue_name(catalog: &Catalog, context: &Context) -> Option<String> {
    match catalog.host().queue_value(context) {
        Some(value) => Some(format!("queue:{}:{value}", context.kind())),
        None => context.card_id().map(|card| format!("card:{card}")),
    }
}
