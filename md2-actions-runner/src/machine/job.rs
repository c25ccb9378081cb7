//! What the machine asks for, and what it is told.

use std::collections::BTreeMap;
use std::fmt;

use md2_actions_core::Phase;
use md2_actions_core::flow::Budget;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Visible;
use crate::journal::{Segment, Stored};
use crate::program::{Key, Name, NodeId};
use crate::secrets::{Maskable, Masks, Part};

/// Identifies one attempt, decision or timeout, uniquely across all runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StepId {
    pub(crate) key: Key,
    /// How often a resume has forgotten the record at this key, to run it again.
    pub(crate) generation: u32,
}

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
    /// The steps and links that lead to it. A decision has none.
    pub(crate) path: Vec<Segment>,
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

/// The result of filling in a node's templates. Journals store these.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Decision {
    /// The step's `if` and `unless` let it run.
    Passed,
    Items(Vec<Value>),
    #[serde(rename = "setting")]
    Environment(Environment),
    Use(UseInputs),
    /// A flow's output, and the actions of the rules that it matched.
    Output {
        value: Value,
        matched: Vec<String>,
    },
    /// Like `Output`, for a value that is too large to hold.
    StoredOutput {
        stored: Stored,
        masks: Masks,
        matched: Vec<String>,
    },
    /// The actions of the matched rules, for a flow that passes on its last step's output unchanged.
    Matched(Vec<String>),
}

/// An `env` and a `cwd`, filled in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Environment {
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<String>,
}

/// The args and the typed text that a `use` step passes to its action.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UseInputs {
    pub(crate) args: Map<String, Value>,
    pub(crate) text: String,
}

impl Maskable for Decision {
    fn each_part(&mut self, visit: &mut dyn FnMut(&str, Part)) {
        match self {
            Self::Items(items) => {
                items.iter_mut().for_each(|item| visit("items", Part::Value(item)))
            }
            Self::Environment(Environment { env, cwd }) => {
                env.values_mut().for_each(|value| visit("env", Part::Text(value)));
                cwd.iter_mut().for_each(|cwd| visit("cwd", Part::Text(cwd)));
            }
            Self::Use(UseInputs { args, text }) => {
                args.iter_mut()
                    .for_each(|(name, arg)| visit(&format!("args.{name}"), Part::Value(arg)));
                visit("text", Part::Text(text));
            }
            Self::Output { value, .. } => visit("value", Part::Value(value)),
            Self::Passed | Self::StoredOutput { .. } | Self::Matched(_) => {}
        }
    }
}

impl Environment {
    /// Adds the variables and the `cwd` of `inner`, which override these.
    pub(crate) fn with(mut self, inner: Self) -> Self {
        self.env.extend(inner.env);
        Self { env: self.env, cwd: inner.cwd.or(self.cwd) }
    }
}

impl StepId {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (key, generation) = text.split_once('-').unwrap_or((text, "0"));
        Some(Self { key: Key::parse(key)?, generation: generation.parse().ok()? })
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.generation {
            0 => self.key.fmt(f),
            generation => write!(f, "{}-{generation}", self.key),
        }
    }
}

impl From<StepId> for String {
    fn from(id: StepId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for StepId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("this is no step id")
    }
}
