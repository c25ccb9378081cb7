//! Calls and what comes of them as plain data, for an executor in another process.

use std::collections::BTreeMap;
use std::path::PathBuf;

use md2_actions_core::Context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Attempt, Call, Output, Progress, Prompt, StepError};

/// A [`Call`] that can be serialized.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Order {
    /// The run, step and attempt that the call belongs to. It is `None` during the checks before a
    /// run.
    pub attempt: Option<Attempt>,
    /// The action's own [`extra`](md2_actions_core::Action::extra) fields.
    pub extra: Map<String, Value>,
    /// What the run was started on.
    pub context: Context,
    /// Where to run.
    pub folder: PathBuf,
    /// The environment variables to add. For a command, they hold its values too.
    pub env: BTreeMap<String, String>,
    /// The environment variables to remove: the project's secrets that this step does not name.
    #[serde(default, rename = "withheldEnv", skip_serializing_if = "Vec::is_empty")]
    pub withheld_env: Vec<String>,
    /// If it is a command: code for a POSIX shell, which reads its values from `env`.
    pub command: Option<String>,
    /// If the call is a prompt: its text and the agent's settings.
    pub prompt: Option<Prompt>,
}

/// A message from the other process, which sends any number of `Progress`, and then `Done` or
/// `Failed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Update {
    /// Something for [`Step::report`](crate::Step::report).
    Progress(Progress),
    /// The work has succeeded.
    Done(Output),
    /// The work has failed.
    Failed(StepError),
}

impl From<&Call> for Order {
    fn from(call: &Call) -> Self {
        let script = call.command().map(|line| line.posix());
        let (command, values) = script.map(|script| (script.code, script.variables)).unzip();
        Self {
            attempt: call.attempt.clone(),
            extra: call.action.extra.clone(),
            context: Context::clone(&call.context),
            folder: call.folder.clone(),
            env: call.env.clone().into_iter().chain(values.into_iter().flatten()).collect(),
            withheld_env: call.withheld_env.clone(),
            command,
            prompt: call.prompt().cloned(),
        }
    }
}

/// Writes the call as its [`Order`].
impl Serialize for Call {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Order::from(self).serialize(serializer)
    }
}
