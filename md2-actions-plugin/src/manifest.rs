//! What `md2-actions-plugin.json` declares. The host reads the file, and supplies the programs.

use std::collections::BTreeMap;

use md2_actions_core::{Code, ContextKind, Diagnostic, Refusal};
use md2_actions_schema::Checker;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::registry::Compute;
use crate::{Registry, Tool, ToolBackend, ToolInfo};

/// A plugin of md2-actions. Its actions and tests are in the folder `actions` beside this file.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    /// The JSON Schema that an editor checks this file with.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// What the ids of its tools and actions start with.
    name: String,
    /// What it is for.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Its tools, by name.
    #[serde(default)]
    tools: BTreeMap<String, ManifestTool>,
    /// Its computed placeholders, by name.
    #[serde(default)]
    placeholders: BTreeMap<String, ManifestPlaceholder>,
    /// The JSON Schema of each field that it adds to actions and steps.
    #[serde(default)]
    fields: BTreeMap<String, Map<String, Value>>,
    /// The kinds of context that it adds, or adds to.
    #[serde(default)]
    context_kinds: Vec<ContextKind>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ManifestTool {
    /// A program and its arguments. `${PLUGIN_FOLDER}` stands for the folder of this file.
    command: Vec<String>,
    /// What people and models are told about it.
    #[serde(default)]
    description: String,
    /// The key of a flow's step that calls it.
    step: Option<String>,
    /// The JSON Schema of what the program gets on stdin.
    input_schema: Option<Map<String, Value>>,
    /// The JSON Schema of what the program prints.
    output_schema: Option<Map<String, Value>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ManifestPlaceholder {
    /// A program that prints the value, and its arguments. `${PLUGIN_FOLDER}` stands for the folder of this file.
    command: Vec<String>,
    /// What an editor shows about it.
    #[serde(default)]
    description: String,
}

impl Manifest {
    /// The name of its file, in a folder under `plugins`.
    pub const FILE: &str = "md2-actions-plugin.json";

    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Checks what its shape alone does not rule out.
    ///
    /// # Errors
    /// With each fault, as one of `file`.
    pub fn check(&self, file: &str) -> Result<(), Refusal> {
        let problem = |(field, message): (String, String)| {
            Diagnostic::error(Code::InvalidSettings, message).in_file(file).at(field)
        };
        let problems: Vec<_> = self.faults().into_iter().map(problem).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems.into()) }
    }

    /// Registers all that it declares, and the actions in `folder`, which is its own from the project's root.
    ///
    /// `serve` and `compute` make what runs the command of a tool and of a placeholder.
    pub fn register<B: ToolBackend + 'static>(
        &self,
        registry: &mut Registry,
        folder: &str,
        serve: impl Fn(ToolInfo, &[String]) -> B,
        compute: impl Fn(&str, &[String]) -> Compute,
    ) {
        for (name, declared) in &self.tools {
            let mut info = ToolInfo::new(name, &declared.description);
            if let Some(schema) = &declared.input_schema {
                info = info.with_schema(schema.clone().into());
            }
            let mut tool = Tool::served_by(info.clone(), serve(info, &declared.command));
            if let Some(schema) = &declared.output_schema {
                tool = tool.output_schema(&schema.clone().into());
            }
            registry.tool(declared.step.iter().fold(tool, Tool::step));
        }
        for (name, declared) in &self.placeholders {
            let compute = compute(name, &declared.command);
            registry.placeholder(name, &declared.description, move |call| compute(call));
        }
        for (name, schema) in &self.fields {
            registry.field(name, schema.clone().into());
        }
        for kind in &self.context_kinds {
            registry.context_kind(kind.clone());
        }
        registry.actions_folder(&format!("{folder}/actions"));
    }

    fn faults(&self) -> Vec<(String, String)> {
        let mut faults = Vec::new();
        if self.name.trim().is_empty() {
            faults.push(("name".into(), "a plugin needs a name".into()));
        }
        let tools = self.tools.iter().map(|(name, tool)| (format!("tools.{name}"), &tool.command));
        let placeholders = self
            .placeholders
            .iter()
            .map(|(name, own)| (format!("placeholders.{name}"), &own.command));
        for (field, _) in tools.chain(placeholders).filter(|(_, command)| command.is_empty()) {
            faults.push((field + ".command", "needs a program".into()));
        }
        for (name, tool) in &self.tools {
            for (key, schema) in
                [("inputSchema", &tool.input_schema), ("outputSchema", &tool.output_schema)]
            {
                if let Some(Err(error)) = schema.clone().map(|schema| Checker::new(&schema.into()))
                {
                    faults.push((format!("tools.{name}.{key}"), error.to_string()));
                }
            }
        }
        faults
    }
}
