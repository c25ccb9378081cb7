//! The fields that a flow or a group passes down to the steps that are written in it.

use std::time::Duration;

use serde_json::{Map, Value};

use super::Reader;
use super::node::Node;
use crate::flow::Bounds;
use crate::template::Vocabulary;
use crate::text::nearest;
use crate::{AgentChoice, Code, Diagnostic, Template};

/// The keys that take names. A placeholder there would stay as it is written.
const PLAIN_KEYS: [&str; 7] = ["allow", "deny", "envFile", "model", "options", "session", "shell"];

/// Those of Claude Code. It ignores a name that it does not know, and so would deny nothing.
const AGENT_TOOLS: [&str; 14] = [
    "Agent",
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "Monitor",
    "NotebookEdit",
    "PowerShell",
    "Read",
    "Skill",
    "Task",
    "WebFetch",
    "WebSearch",
    "Write",
];

#[derive(Clone, Default)]
pub(super) struct Defaults {
    /// That of the groups. The flow's own is added when a run is planned, since a `use` may change it.
    pub(super) agent: AgentChoice,
    pub(super) shell: Option<String>,
    pub(super) idle_timeout: Option<Duration>,
    pub(super) system: Option<Template>,
    pub(super) max_turns: Option<u32>,
    pub(super) allowed_tools: Vec<String>,
    pub(super) servers: Vec<String>,
}

impl Reader<'_> {
    /// The fields at `node`, over those that it inherits. Its choice of agent is left out.
    pub(super) fn defaults_at(&mut self, node: &Node, names: &Vocabulary) -> Defaults {
        let (outer, system) = (self.defaults.clone(), node.get("system"));
        let list =
            |key, outer| if node.get(key).exists() { node.get(key).strings() } else { outer };
        for server in node.get("mcpServers").items() {
            if let Some(name) =
                server.text().filter(|name| self.host.tool_servers().all(|known| known != *name))
            {
                let problem = Diagnostic::error(
                    Code::UnknownTool,
                    format!("there is no MCP server `{name}`"),
                );
                self.report.add(problem.at(server).offering(name, self.host.tool_servers()));
            }
        }
        Defaults {
            agent: outer.agent,
            shell: node.get("shell").string().or(outer.shell),
            idle_timeout: self.timeout(&node.get("idleTimeout")).or(outer.idle_timeout),
            system: system
                .text()
                .map(|text| self.template(&system, text, names, Template::prompt))
                .or(outer.system),
            max_turns: node
                .get("maxTurns")
                .parse::<f64>()
                .map(|turns| turns as u32)
                .or(outer.max_turns),
            allowed_tools: list("allow", outer.allowed_tools),
            servers: list("mcpServers", outer.servers),
        }
    }

    pub(super) fn bounds(&mut self, node: &Node) -> Bounds {
        for rule in node.get("deny").items() {
            let tool = rule.text().and_then(|rule| rule.split('(').next()).unwrap_or_default();
            if let Some(meant) = nearest(tool, AGENT_TOOLS).filter(|meant| *meant != tool) {
                let problem =
                    Diagnostic::error(Code::UnknownTool, format!("the agent has no tool `{tool}`"));
                self.report.add(problem.at(rule).meaning(tool, meant));
            }
        }
        let env_files = Vec::from_iter(self.inside_repository(&node.get("envFile")));
        Bounds { denied_tools: node.get("deny").strings(), env_files }
    }

    /// The host's own fields at `node`.
    pub(super) fn extra(&self, node: &Node) -> Map<String, Value> {
        let own = node.entries().filter(|(key, _)| self.host.takes_extra(key));
        own.filter_map(|(key, field)| Some((key.to_owned(), field.value?.clone()))).collect()
    }

    pub(super) fn check_plain_keys(&mut self, node: &Node, names: &Vocabulary) {
        for key in PLAIN_KEYS {
            let field = node.get(key);
            for name in field.items().chain([field]) {
                let text = name.text().filter(|text| text.contains("{{"));
                let template = text.map(|text| Template::text(text, names, &mut Vec::new()));
                if template.is_some_and(|template| template.placeholders().next().is_some()) {
                    let message = format!("`{key}` is no template, so it takes no placeholder");
                    self.report.error(Code::InvalidValue, &name, message);
                }
            }
        }
    }

    /// A path from the repository's root, which it may not leave.
    pub(super) fn inside_repository(&mut self, node: &Node) -> Option<String> {
        let path = super::Files::join_inside("", node.text()?).ok().filter(|path| !path.is_empty());
        if path.is_none() {
            self.report.error(
                Code::PathEscape,
                node,
                "must be a path inside the repository, from its root",
            );
        }
        path
    }
}
