//! What a caller says about its project, in place of the settings files.

use std::collections::BTreeMap;
use std::path::Path;

use md2_actions_core::format::Import;
use md2_actions_core::{AgentProfile, ContextKind, Host, Limits};
use md2_actions_runner::Folders;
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
    custom: BTreeMap<String, IgnoredAny>,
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
            host = host.agent(default_model.iter().fold(profile, AgentProfile::with_default_model));
        }
        host = self.context_kinds.iter().cloned().fold(host, Host::context_kind);
        host = self.states.iter().fold(host, Host::with_states);
        host = tools.mcp_servers.keys().fold(host, Host::tool_server);
        host = tools.custom.keys().fold(host, Host::custom_tool);
        host = import.iter().copied().fold(host, Host::format);
        host = limits.iter().copied().fold(host, Host::with_limits);
        Ok(default_agent.iter().fold(host, Host::with_default_agent))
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
