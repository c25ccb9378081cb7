//! From the names in a definition to the tools behind them.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use md2_actions_core::text::did_you_mean;
use md2_actions_core::{Action, Body, Catalog, Code, Diagnostic, PluginTool, ToolLimit, ToolName};
use md2_actions_schema::{Checker, InvalidSchema, Violation};
use serde_json::Value;

use super::names::{model_name, unique_model_name};
use super::{ToolBackend, ToolCall, ToolError, ToolInfo, Tools};
use crate::media::ToolReply;

/// A tool that a step may call through [`Step::call_tool`](crate::Step::call_tool).
#[derive(Clone)]
#[non_exhaustive]
pub struct OfferedTool {
    /// What to tell the model. The name is unique in this step, and fits every model's rules.
    pub info: ToolInfo,
    /// Whether this is one of the read-only tools. An agent with such tools built in may leave it
    /// out.
    pub read_only: bool,
    /// The name that its backend knows it by.
    own_name: String,
    /// Its server or plugin.
    owner: Option<String>,
    /// The backend that runs the tool. It may be absent if the tool is not called, as in a dry run.
    backend: Option<Arc<dyn ToolBackend>>,
    checker: Arc<OnceLock<Result<Checker, InvalidSchema>>>,
}

impl OfferedTool {
    fn new(info: ToolInfo, owner: Option<&str>, backend: Option<&Arc<dyn ToolBackend>>) -> Self {
        Self {
            own_name: info.name.clone(),
            info,
            read_only: false,
            owner: owner.map(String::from),
            backend: backend.cloned(),
            checker: Arc::default(),
        }
    }

    /// Checks an input against the tool's schema.
    ///
    /// # Errors
    /// If that schema is not valid.
    pub fn check(&self, input: &Value) -> Result<Vec<Violation>, &InvalidSchema> {
        let checker = self.checker.get_or_init(|| Checker::new(&self.info.input_schema));
        checker.as_ref().map(|checker| checker.check(input))
    }

    /// Checks the input, and calls the backend. An executor uses [`Step::call_tool`](crate::Step::call_tool),
    /// so that policies are asked and the call is reported.
    ///
    /// # Errors
    /// If the input does not fit, or the tool fails.
    pub async fn call(&self, call: ToolCall, with_images: bool) -> Result<ToolReply, ToolError> {
        // A schema that does not compile here leaves the checking to the tool itself.
        let violations = self.check(&call.input).unwrap_or_default();
        if !violations.is_empty() {
            let lines: Vec<_> = violations
                .iter()
                .map(|violation| format!("{} {}", violation.path_in("input"), violation.message))
                .collect();
            return Err(ToolError::new(lines.join("; ")));
        }
        let backend =
            self.backend.as_ref().ok_or_else(|| ToolError::new("nothing supplies this tool"))?;
        let call = ToolCall { name: self.own_name.clone(), ..call };
        if with_images {
            return backend.call_with_images(call).await;
        }
        Ok(ToolReply::new(backend.call(call).await?, Vec::new()))
    }
}

impl fmt::Debug for OfferedTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OfferedTool").field("name", &self.info.name).finish_non_exhaustive()
    }
}

/// Finds the tools of one run, and asks each backend at most once.
#[derive(Debug)]
pub struct ToolResolver<'a> {
    tools: &'a Tools,
    catalog: &'a Catalog,
    /// Whether a missing tool is a problem.
    pub needs_backends: bool,
    /// Whether servers may be started to list their tools.
    pub asks_servers: bool,
    listed: HashMap<Group, Result<Vec<OfferedTool>, ToolError>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Group {
    Custom,
    ReadOnly,
    Server(String),
}

impl<'a> ToolResolver<'a> {
    /// A resolver for a run, which needs every backend.
    pub fn new(tools: &'a Tools, catalog: &'a Catalog) -> Self {
        Self { tools, catalog, needs_backends: true, asks_servers: true, listed: HashMap::new() }
    }

    async fn list(&mut self, group: &Group) -> Result<&[OfferedTool], String> {
        let (backends, owner) = match group {
            Group::Custom => (&self.tools.custom[..], None),
            Group::ReadOnly => (&self.tools.read_only[..], None),
            Group::Server(name) => {
                (self.tools.servers.get(name).map_or(&[][..], std::slice::from_ref), Some(&**name))
            }
        };
        if !self.listed.contains_key(group) {
            let list = async {
                let mut tools = Vec::new();
                for backend in backends.iter().rev() {
                    let offer = |info| OfferedTool {
                        read_only: *group == Group::ReadOnly,
                        ..OfferedTool::new(info, owner, Some(backend))
                    };
                    backend.withhold(self.catalog.secret_names());
                    tools.extend(backend.list().await?.into_iter().map(offer));
                }
                Ok(tools)
            };
            self.listed.insert(group.clone(), list.await);
        }
        self.listed[group].as_deref().map_err(|error| match owner {
            Some(server) => format!("the server `{server}` cannot list its tools: {error}"),
            None => format!("the tools cannot be listed: {error}"),
        })
    }

    async fn named(&mut self, server: Option<&str>, name: &str) -> Result<OfferedTool, String> {
        let unchecked = || OfferedTool::new(ToolInfo::new(name, ""), server, None);
        if server.is_some() && !self.asks_servers {
            return Ok(unchecked());
        }
        let needs_backends = self.needs_backends;
        let tools = self
            .list(&server.map_or(Group::Custom, |server_name| Group::Server(server_name.into())))
            .await?;
        match tools.iter().find(|tool| tool.own_name == name) {
            Some(tool) => Ok(tool.clone()),
            None if !needs_backends => Ok(unchecked()),
            None => {
                let near = did_you_mean(name, tools.iter().map(|tool| &*tool.own_name));
                let near = near.map(|near| format!("; {near}")).unwrap_or_default();
                Err(match server {
                    Some(server) => format!("the server `{server}` has no tool `{name}`{near}"),
                    None => format!("nothing supplies the tool `{name}`{near}"),
                })
            }
        }
    }

    /// A plugin describes its tool, and the host supplies it under the full or the bare id.
    async fn supplied(&mut self, declared: &PluginTool) -> Result<OfferedTool, String> {
        let (id, needs_backends) = (declared.id(), self.needs_backends);
        let tools = self.list(&Group::Custom).await?;
        let supplier = [&id, &declared.name]
            .into_iter()
            .find_map(|name| tools.iter().find(|tool| tool.own_name == *name));
        if supplier.is_none() && needs_backends {
            return Err(format!("nothing supplies the tool `{id}`"));
        }
        let info = ToolInfo::new(&declared.name, &declared.description)
            .with_schema(declared.schema.clone());
        let tool = OfferedTool::new(
            info,
            Some(&declared.plugin),
            supplier.and_then(|tool| tool.backend.as_ref()),
        );
        Ok(OfferedTool { own_name: supplier.map_or(id, |tool| tool.own_name.clone()), ..tool })
    }

    /// The tool that a tool action calls.
    pub async fn for_tool_action(&mut self, id: &str) -> Result<OfferedTool, String> {
        let catalog = self.catalog;
        if let Some(declared) = catalog.plugin_tools().find(|tool| tool.id() == id) {
            return self.supplied(declared).await;
        }
        match id.split_once('/').filter(|(server, _)| self.tools.servers.contains_key(*server)) {
            Some((server, name)) => self.named(Some(server), name).await,
            None => self.named(None, id).await,
        }
    }

    /// The tools that an agent gets under `limit`.
    pub async fn for_agent(
        &mut self,
        action: &Action,
        limit: &ToolLimit,
        problems: &mut Vec<Diagnostic>,
    ) -> Vec<OfferedTool> {
        let mut offered = Vec::new();
        if let ToolLimit::Only(names) = limit {
            for ToolName { server, name, .. } in names {
                let field = if server.is_some() { "mcpTools" } else { "customTools" };
                match self.named(server.as_deref(), name).await {
                    Ok(tool) => offered.push(tool),
                    Err(why) => problems.push(Diagnostic::error(Code::UnknownTool, why).at(field)),
                }
            }
        }
        if *limit == ToolLimit::Default
            && let Some(plugin) = &action.origin.plugin
        {
            let catalog = self.catalog;
            for declared in catalog.plugin_tools().filter(|tool| tool.plugin == *plugin) {
                match self.supplied(declared).await {
                    Ok(tool) => offered.push(tool),
                    Err(why) => problems.push(Diagnostic::warning(
                        Code::UnknownTool,
                        why + ", so the agent goes without it",
                    )),
                }
            }
        }
        if let Body::Agent(agent) = &action.body
            && self.asks_servers
        {
            for server in &agent.servers {
                match self.list(&Group::Server(server.clone())).await {
                    Ok(tools) => offered.extend_from_slice(tools),
                    Err(why) => {
                        problems.push(Diagnostic::error(Code::UnknownTool, why).at("mcpServers"))
                    }
                }
            }
        }
        if matches!(limit, ToolLimit::Default | ToolLimit::ReadOnly) {
            match self.list(&Group::ReadOnly).await {
                Ok(tools) => offered.extend_from_slice(tools),
                Err(why) => problems.push(Diagnostic::error(Code::UnknownTool, why)),
            }
        }
        let mut seen = HashSet::new();
        offered.retain(|tool| seen.insert((tool.owner.clone(), tool.own_name.clone())));
        name_for_models(&mut offered);
        offered
    }
}

/// Gives each tool its own name if that is unique, and else puts its owner and a number before it.
fn name_for_models(tools: &mut [OfferedTool]) {
    let plain: Vec<_> = tools.iter().map(|tool| model_name(&tool.info.name)).collect();
    let mut taken = HashSet::new();
    for (tool, name) in tools.iter_mut().zip(&plain) {
        let is_shared = plain.iter().filter(|other| *other == name).count() > 1;
        let owner = tool.owner.as_ref().filter(|_| is_shared);
        let wanted = owner.map_or_else(|| name.clone(), |owner| format!("{owner}_{name}"));
        tool.info.name = unique_model_name(&wanted, &mut taken);
    }
}
