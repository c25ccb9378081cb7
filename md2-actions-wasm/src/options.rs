//! What a caller says about its project, in place of the settings files.

use std::collections::BTreeMap;
use std::path::Path;

use md2_actions_core::format::Import;
use md2_actions_core::{AgentProfile, ContextKind, Host, Limits, ToolSpec};
use md2_actions_runner::{Folders, ToolInfo};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::boundary::{Outcome, invalid};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Options {
    settings: Settings,
    states: Option<Vec<String>>,
    context_kinds: Vec<ContextKind>,
    fields: BTreeMap<String, Value>,
    bare: bool,
    portable: bool,
    root: Option<String>,
    folders: Layout,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Layout {
    project: Option<String>,
    actions: Option<String>,
    active_cards: Option<String>,
    releases: Option<String>,
    diagrams: Option<String>,
}

/// The part of `md2-actions.json` that definitions are checked against.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    default_agent: Option<String>,
    agents: Vec<Agent>,
    tools: ToolNames,
    import: Vec<Import>,
    limits: Option<Limits>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Agent {
    name: String,
    #[serde(default)]
    models: Vec<String>,
    default_model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolNames {
    mcp_servers: BTreeMap<String, IgnoredAny>,
    custom: BTreeMap<String, CustomTool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CustomTool {
    description: String,
    input_schema: Option<Value>,
}

impl Options {
    pub(crate) fn host(&self) -> Outcome<Host> {
        let Settings { default_agent, agents, tools, import, limits } = &self.settings;
        let mut host = if self.bare { Host::bare() } else { Host::new() }.portable(self.portable);
        for (name, schema) in &self.fields {
            let field = md2_actions_schema::field(name, schema.clone());
            host = host.field(field.map_err(|error| invalid(&format!("fields.{name}"), error))?);
        }
        for Agent { name, models, default_model } in agents {
            let profile = AgentProfile::new(name, models);
            host = host.agent(match default_model {
                Some(model) => profile.with_default_model(model),
                None => profile,
            });
        }
        for kind in &self.context_kinds {
            host = host.context_kind(kind.clone());
        }
        for name in tools.mcp_servers.keys() {
            host = host.tool_server(name);
        }
        for (name, tool) in &tools.custom {
            let info = tool
                .input_schema
                .iter()
                .cloned()
                .fold(ToolInfo::new(name, &tool.description), ToolInfo::with_schema);
            host = host.tool(ToolSpec::new(info.name, info.description, info.input_schema));
        }
        for &format in import {
            host = host.format(format);
        }
        if let Some(states) = &self.states {
            host = host.with_states(states);
        }
        if let Some(limits) = *limits {
            host = host.with_limits(limits);
        }
        if let Some(name) = default_agent {
            host = host.with_default_agent(name);
        }
        Ok(host)
    }

    pub(crate) fn actions_folder(&self) -> &str {
        self.folders.actions.as_deref().unwrap_or("actions")
    }

    pub(crate) fn folders(&self) -> Folders {
        let root = Path::new(self.root.as_deref().unwrap_or("/"));
        let mut folders = Folders::new(root);
        for (folder, given) in [
            (&mut folders.project, &self.folders.project),
            (&mut folders.actions, &self.folders.actions),
            (&mut folders.active_cards, &self.folders.active_cards),
            (&mut folders.releases, &self.folders.releases),
            (&mut folders.diagrams, &self.folders.diagrams),
        ] {
            if let Some(given) = given {
                *folder = root.join(given);
            }
        }
        folders
    }
}
