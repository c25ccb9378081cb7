//! The fields that a flow or a group passes down to the steps that are written in it.

use std::time::Duration;

use super::Reader;
use super::node::Node;
use crate::flow::Bounds;
use crate::template::Vocabulary;
use crate::{AgentChoice, Code, Diagnostic, Template};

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
        let env_files = Vec::from_iter(self.inside_repository(&node.get("envFile")));
        Bounds { denied_tools: node.get("deny").strings(), env_files }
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
