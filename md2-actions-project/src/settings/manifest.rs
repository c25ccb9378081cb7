//! `plugins/NAME/md2-actions-plugin.json`: a plugin without Rust.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use md2_actions_backends::ProgramTool;
use md2_actions_core::{Code, ContextKind, Diagnostic, Refusal};
use md2_actions_runner::{Plugin, Registry, Tool, ToolInfo};
use md2_actions_schema::Checker;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{parse_settings, read_settings};

const FILE: &str = "md2-actions-plugin.json";

/// A plugin of md2-actions. Its actions and tests are in the folder `actions` beside this file.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Manifest {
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

/// A manifest, and where it lies.
#[derive(Debug)]
pub(crate) struct ManifestPlugin {
    manifest: Manifest,
    root: PathBuf,
    /// From the root.
    folder: String,
}

/// The JSON Schema of `md2-actions-plugin.json`.
pub fn plugin_schema() -> Value {
    let mut schema = schemars::schema_for!(Manifest).to_value();
    schema.sort_all_objects();
    schema
}

/// The path from `root` of each plugin's manifest, sorted.
pub(crate) fn manifest_files(root: &Path) -> Vec<String> {
    let names = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.'))
    };
    let mut files = Vec::new();
    for folder in names(&root.join("plugins")).map(|name| format!("plugins/{name}")) {
        let manifests = names(&root.join(&folder)).filter(|name| name.eq_ignore_ascii_case(FILE));
        files.extend(manifests.map(|name| format!("{folder}/{name}")));
    }
    files.sort();
    files
}

impl ManifestPlugin {
    pub(crate) fn read_all(root: &Path) -> Result<Vec<Self>, Refusal> {
        let (mut plugins, mut problems) = (Vec::new(), Vec::new());
        for file in manifest_files(root) {
            match read_settings(root, &file).and_then(|text| Self::parse(root, &file, &text)) {
                Ok(plugin) => plugins.push(plugin),
                Err(refusal) => problems.extend(refusal.diagnostics),
            }
        }
        if problems.is_empty() { Ok(plugins) } else { Err(problems.into()) }
    }

    pub(crate) fn parse(root: &Path, file: &str, text: &str) -> Result<Self, Refusal> {
        let manifest: Manifest = parse_settings(text, file)?;
        let problem = |(field, message): (String, String)| {
            Diagnostic::error(Code::InvalidSettings, message).in_file(file).at(field)
        };
        let problems: Vec<_> = manifest.faults().into_iter().map(problem).collect();
        let folder = file.rsplit_once('/').unwrap_or_default().0.into();
        if problems.is_empty() {
            Ok(Self { manifest, root: root.into(), folder })
        } else {
            Err(problems.into())
        }
    }

    fn program(&self, info: ToolInfo, command: &[String]) -> ProgramTool {
        let folder = self.root.join(&self.folder);
        let words =
            command.iter().map(|word| word.replace("${PLUGIN_FOLDER}", &folder.to_string_lossy()));
        ProgramTool::new(info, words, &self.root)
    }
}

impl Manifest {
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

impl Plugin for ManifestPlugin {
    fn name(&self) -> &str {
        &self.manifest.name
    }

    fn register(&self, registry: &mut Registry) {
        for (name, declared) in &self.manifest.tools {
            let mut info = ToolInfo::new(name, &declared.description);
            if let Some(schema) = &declared.input_schema {
                info = info.with_schema(schema.clone().into());
            }
            let mut tool = Tool::served_by(info.clone(), self.program(info, &declared.command));
            if let Some(schema) = &declared.output_schema {
                tool = tool.output_schema(&schema.clone().into());
            }
            registry.tool(declared.step.iter().fold(tool, Tool::step));
        }
        for (name, declared) in &self.manifest.placeholders {
            let program = self.program(ToolInfo::new(name, ""), &declared.command);
            registry.placeholder(name, &declared.description, move |call| {
                let program = program.clone();
                async move { program.text(call).await }
            });
        }
        for (name, schema) in &self.manifest.fields {
            registry.field(name, schema.clone().into());
        }
        for kind in &self.manifest.context_kinds {
            registry.context_kind(kind.clone());
        }
        registry.actions_folder(&format!("{}/actions", self.folder));
    }
}
