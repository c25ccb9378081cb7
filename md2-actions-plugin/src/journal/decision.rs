//! What the templates of a step came to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Stored;
use crate::secrets::{Maskable, Masks, Part};

/// The result of filling in a node's templates. Journals store these.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Decision {
    /// The step's `if` and `unless` let it run, its `until` holds, or a worktree needs its `setup`.
    Passed,
    /// The step's `until` does not hold yet, or a worktree needs no `setup`.
    Unmet,
    /// The items of an `each`.
    Items(Vec<Value>),
    /// The `env` and `cwd` of a step or a flow.
    #[serde(rename = "setting")]
    Environment(Environment),
    /// What a `use` passes on.
    Use(UseInputs),
    /// A flow's output, and the actions of the rules that it matched.
    Output {
        /// The output.
        value: Value,
        /// The ids of those actions.
        matched: Vec<String>,
    },
    /// Like `Output`, for a value that is too large to hold.
    StoredOutput {
        /// Where the output is.
        stored: Stored,
        /// Where secrets were hidden in it.
        masks: Masks,
        /// The actions of the rules that it matched.
        matched: Vec<String>,
    },
    /// The actions of the matched rules, for a flow that passes on its last step's output unchanged.
    Matched(Vec<String>),
}

/// An `env` and a `cwd`, filled in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// The variables to add.
    pub env: BTreeMap<String, String>,
    /// The folder, from the run's.
    pub cwd: Option<String>,
}

/// The args and the typed text that a `use` step passes to its action.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UseInputs {
    /// The args, by name.
    pub args: Map<String, Value>,
    /// The typed text.
    pub text: String,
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
            Self::Passed | Self::Unmet | Self::StoredOutput { .. } | Self::Matched(_) => {}
        }
    }
}

impl Environment {
    /// Adds the variables and the `cwd` of `inner`, which override these.
    pub fn with(mut self, inner: Self) -> Self {
        self.env.extend(inner.env);
        Self { env: self.env, cwd: inner.cwd.or(self.cwd) }
    }
}
