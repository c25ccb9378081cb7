//! What the machine asks for, and what it is told.

use md2_actions_core::Phase;
use md2_actions_core::flow::Budget;

use super::Visible;
use crate::journal::{Key, Name, StepId};
use crate::program::NodeId;
use crate::{StepPath, Usage};

/// A node for the driver to carry out, with all that its templates may read.
#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) id: StepId,
    pub(crate) node: NodeId,
    pub(crate) phase: Phase,
    pub(crate) attempt: u32,
    pub(crate) depth: usize,
    /// Whether a failure would be followed by another attempt.
    pub(crate) can_retry: bool,
    /// The flow whose `onFailure` or `finally` it lies under.
    pub(crate) ending_of: Option<Key>,
    /// A hash of what it does, as it is written, with all that it inherits.
    pub(crate) digest: Name,
    /// The steps and links that lead to it.
    pub(crate) path: StepPath,
    /// The secrets that it names or inherits.
    pub(crate) secrets: Vec<String>,
    /// The budgets that it counts toward.
    pub(crate) budgets: Vec<BudgetRef>,
    /// The timeouts around it.
    pub(crate) timers: Vec<StepId>,
    /// For an `each`, how many items the limit of steps leaves room for.
    pub(crate) max_items: u64,
    pub(crate) visible: Visible,
}

/// A budget, and the key under which its usage is counted.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BudgetRef {
    pub(crate) key: Key,
    pub(crate) budget: Budget,
}

impl BudgetRef {
    /// Describes how `spent` exceeds the budget, or returns `None` if it is within it.
    pub(crate) fn excess(&self, spent: &Usage) -> Option<String> {
        let tokens = spent.input_tokens.saturating_add(spent.output_tokens);
        if let Some(limit) = self.budget.tokens.filter(|&limit| tokens > limit) {
            return Some(format!("{tokens} tokens were used, and the budget is {limit}"));
        }
        let (cost, limit) = spent.cost_usd.zip(self.budget.usd)?;
        // The tolerance keeps rounding errors in a sum of prices from exceeding a budget.
        (cost - limit > 1e-9).then(|| format!("${cost:.4} was spent, and the budget is ${limit}"))
    }
}
