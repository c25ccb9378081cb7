use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use md2_actions_core::{Action, Catalog, Phase};

/// The actions that a run could reach.
pub(crate) struct Reach {
    /// Each once, the root first.
    pub(crate) actions: Vec<Arc<Action>>,
    /// The steps that the run takes if every rule matches and every retry is needed.
    pub(crate) most_steps: u64,
}

/// Visits each action once, without recursion, so a chain may double or be of any depth.
pub(crate) fn reachable(catalog: &Catalog, root: &Arc<Action>) -> Reach {
    let mut actions = vec![root.clone()];
    let mut steps: HashMap<&str, u64> = HashMap::new();
    let mut path = vec![(root, root.links())];
    while let Some((action, links)) = path.last_mut() {
        if let Some((_, id)) = links.next() {
            if let Some(next) = catalog.get(id).filter(|_| !steps.contains_key(id)) {
                actions.push(next.clone());
                path.push((next, next.links()));
            }
            continue;
        }
        let attempts = u64::from(action.retry.attempts);
        let count = action.links().fold(attempts, |count, (phase, id)| {
            let times = if phase == Phase::Retry { attempts - 1 } else { 1 };
            count.saturating_add(steps.get(id).map_or(0, |steps| steps.saturating_mul(times)))
        });
        steps.insert(&action.id, count);
        path.pop();
    }
    Reach { most_steps: steps[&*root.id], actions }
}
