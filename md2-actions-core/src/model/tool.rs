use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Type;

/// A call to a tool, with an input built from the selection, the params and the args.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolBody {
    /// A custom tool's name, `<plugin>/<tool>` or `<server>/<tool>`.
    pub tool: String,
    /// Whether one call gets all the selected files, in place of one call for each.
    pub batch: bool,
    /// The properties of the input that the definition gives.
    pub input: Vec<(String, crate::flow::Input)>,
}

/// The tools that an agent may use.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ToolLimit {
    /// The agent's own defaults, and the tools of the action's plugin.
    Default,
    /// Tools that only read the run's folder.
    ReadOnly,
    /// Exactly these tools. The list is never empty.
    Only(Vec<ToolName>),
    /// No tools.
    None,
}

/// A tool in an allowlist.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolName {
    /// Its server. A custom tool has none.
    pub server: Option<String>,
    /// Its own name.
    pub name: String,
}

impl fmt::Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.server {
            Some(server) => write!(f, "{server}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A tool that a plugin declares and the host supplies.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PluginTool {
    /// The name of the plugin.
    pub plugin: String,
    /// Its id within the plugin.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input.
    pub schema: Value,
}

impl PluginTool {
    /// Its id in the whole project: `<plugin>/<name>`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.plugin, self.name)
    }
}

/// What definitions are checked against for one custom tool.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// What a `toolId` or `customTools` calls it.
    pub id: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input. A property with `"x-code": true` takes no placeholder.
    pub input_schema: Value,
    /// The type of its result, which is then the `output` of a call that declares none.
    pub output: Option<Type>,
    /// The key of a flow's step that calls it, as `sql` is in `- sql: select 1`.
    pub step: Option<String>,
}

impl ToolSpec {
    /// A tool with no known output, and no kind of step.
    pub fn new(id: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        Self {
            id: id.into(),
            description: description.into(),
            input_schema,
            output: None,
            step: None,
        }
    }

    pub(crate) fn required(&self) -> impl Iterator<Item = &str> {
        self.input_schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// The property that gets the value of its step, if that is no map: the only required one.
    pub fn main_property(&self) -> Option<&str> {
        self.required().next().filter(|_| self.required().count() == 1)
    }
}
