//! What the machine asks for, and what it is told.

use md2_actions_core::Phase;
use md2_actions_core::flow::Budget;
use md2_actions_plugin::journal::{Key, Name, StepId};
use md2_actions_plugin::{StepPath, Usage};

use super::Visible;
use crate::program::NodeId;

/// A node for the driver to carry out, with all that its templates may read.
#[derive(Debug)]
pub struct Job {
    /// The id to report its end with.
    pub id: StepId,
    /// Its node in the program.
    pub node: NodeId,
    /// The kind of link or step that led to it.
    pub phase: Phase,
    /// Which attempt it is, from 1.
    pub attempt: u32,
    /// How many links and steps lie between it and the started action.
    pub depth: usize,
    /// Whether a failure would be followed by another attempt.
    pub(crate) can_retry: bool,
    /// The flow whose `onFailure` or `finally` it lies under.
    pub ending_of: Option<Key>,
    /// A hash of what it does, as it is written, with all that it inherits.
    pub digest: Name,
    /// The steps and links that lead to it.
    pub path: StepPath,
    /// The secrets that it names or inherits.
    pub secrets: Vec<String>,
    /// The budgets that it counts toward.
    pub budgets: Vec<BudgetRef>,
    /// The timeouts around it.
    pub timers: Vec<StepId>,
    /// For an `each`, how many items the limit of steps leaves room for.
    pub(crate) max_items: u64,
    /// What its templates can read.
    pub visible: Visible,
}

/// A budget, and the key under which its usage is counted.
#[derive(Debug, Clone, Copy)]
pub struct BudgetRef {
    /// The key.
    pub key: Key,
    /// The limits.
    pub budget: Budget,
}

impl BudgetRef {
    /// Describes how `spent` exceeds the budget, or returns `None` if it is within it.
    pub fn excess(&self, spent: &Usage) -> Option<String> {
        let tokens = spent.input_tokens.saturating_add(spent.output_tokens);
        if let Some(limit) = self.budget.tokens.filter(|&limit| tokens > limit) {
            return Some(format!("{tokens} tokens were used, and the budget is {limit}"));
        }
        let (cost, limit) = spent.cost_usd.zip(self.budget.usd)?;
        // The tolerance keeps rounding errors in a sum of prices from exceeding a budget.
        (cost - limit > 1e-9).then(|| format!("${cost:.4} was spent, and the budget is ${limit}"))
    }
}
