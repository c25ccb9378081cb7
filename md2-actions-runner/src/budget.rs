//! What has been used of each budget.

use std::collections::BTreeSet;

use foldhash::HashMap;
use md2_actions_plan::BudgetRef;

use crate::journal::Key;
use crate::watched::Watched;
use crate::{ErrorKind, StepError, Usage};

/// The usage of one run, in total and for each budget. Steps add to it as they report usage.
pub(crate) struct UsageTracker(Watched<State>);

struct State {
    spent: HashMap<Key, Usage>,
    /// The usage of the whole run.
    total: Usage,
    /// The budgets whose figures the journal does not have yet.
    unrecorded: BTreeSet<Key>,
}

/// The figure that one of these budgets limits, and that an agent has not reported.
pub(crate) fn missing_figure(budgets: &[BudgetRef], usage: Option<Usage>) -> Option<&'static str> {
    budgets.iter().find_map(|BudgetRef { budget, .. }| match usage {
        None if budget.tokens.is_some() => Some("tokens"),
        _ => (budget.usd.is_some() && usage.and_then(|usage| usage.cost_usd).is_none())
            .then_some("cost"),
    })
}

impl UsageTracker {
    pub(crate) fn new(spent: HashMap<Key, Usage>, total: Usage) -> Self {
        Self(Watched::new(State { spent, total, unrecorded: BTreeSet::new() }))
    }

    pub(crate) fn total(&self) -> Usage {
        self.0.read(|state| state.total)
    }

    pub(crate) fn count(&self, budgets: &[BudgetRef], usage: Usage) {
        self.0.update(|state| {
            state.total += usage;
            for account in budgets {
                *state.spent.entry(account.key).or_default() += usage;
                state.unrecorded.insert(account.key);
            }
        });
    }

    /// The error for a step under these budgets, if one of them is exceeded.
    pub(crate) fn exceeded(&self, budgets: &[BudgetRef]) -> Option<StepError> {
        self.0.read(|state| state.exceeded(budgets))
    }

    /// The least that any of these budgets has left in dollars.
    pub(crate) fn usd_left(&self, budgets: &[BudgetRef]) -> Option<f64> {
        let left = |account: &BudgetRef| {
            let spent = self.0.read(|state| state.spent.get(&account.key)?.cost_usd);
            Some(account.budget.usd? - spent.unwrap_or(0.0))
        };
        budgets.iter().filter_map(left).reduce(f64::min)
    }

    pub(crate) async fn until_exceeded(&self, budgets: &[BudgetRef]) -> StepError {
        self.0.wait(|state| state.exceeded(budgets)).await
    }

    pub(crate) async fn until_unrecorded(&self) {
        self.0.wait(|state| state.unrecorded.first().map(drop)).await;
    }

    /// Takes the usage of one budget that has changed since the journal last recorded it.
    pub(crate) fn take_unrecorded(&self) -> Option<(Key, Usage)> {
        self.0.take(|state| state.unrecorded.pop_first().map(|key| (key, state.spent[&key])))
    }
}

impl State {
    fn exceeded(&self, budgets: &[BudgetRef]) -> Option<StepError> {
        let why =
            budgets.iter().find_map(|account| account.excess(self.spent.get(&account.key)?))?;
        Some(StepError::new(ErrorKind::Limit, why))
    }
}
