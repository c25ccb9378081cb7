//! `md2-actions.json`: agents, tools and limits.

mod board;
mod manifest;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use md2_actions_backends::{AgentSettings, FileTools, McpSettings, ProgramTool, Protocols, Shell};
use md2_actions_core::format::Import;
use md2_actions_core::text::{did_you_mean, read_text};
use md2_actions_core::{Code, Diagnostic, Host, Limits, Refusal, ToolSpec};
use md2_actions_runner::{Plugin, Registry, Tool, ToolInfo, Tools};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use board::Board;
pub use manifest::plugin_schema;
pub(crate) use manifest::{ManifestPlugin, manifest_files};

pub(crate) const FILE: &str = "md2-actions.json";
pub(crate) const BOARD_FILE: &str = board::FILE;
const STOCK_AGENTS: [&str; 2] = ["claude", "codex"];

/// The settings of md2-actions.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    /// The JSON Schema that an editor checks this file with.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The agent for actions that name none. The default is the first of `claude` and `codex` on the PATH.
    default_agent: Option<String>,
    /// Agent profiles. One called `claude` or `codex` replaces the built-in one.
    agents: Vec<AgentSettings>,
    /// The tools that actions may name.
    tools: ToolSettings,
    /// Other products' prompt files to read as actions.
    import: Vec<Import>,
    /// A program to start commands and agents under, such as a sandbox.
    command_prefix: Vec<String>,
    /// The sizes past which input is refused.
    limits: Option<Limits>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ToolSettings {
    /// MCP servers, by the name that `mcpTools` uses.
    mcp_servers: BTreeMap<String, McpSettings>,
    /// Single tools, by the name that `customTools`, a `toolId` or a plugin uses.
    custom: BTreeMap<String, CustomTool>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct CustomTool {
    /// A program and its arguments. Without one, the embedding program supplies the tool.
    command: Option<Vec<String>>,
    /// The description of the tool that a model is given.
    description: String,
    /// The JSON Schema of the tool's input.
    input_schema: Option<serde_json::Map<String, Value>>,
}

/// The path from `root` of each file that a project reads when it opens, with its JSON Schema: the
/// settings, and the manifests of plugins. That of md²'s file is null, since most of its keys are not
/// known here.
pub fn settings_files(root: &Path) -> Vec<(String, fn() -> Value)> {
    let manifests = manifest_files(root).into_iter().map(|file| (file, plugin_schema as _));
    [(FILE.into(), settings_schema as fn() -> Value), (BOARD_FILE.into(), || Value::Null)]
        .into_iter()
        .chain(manifests)
        .collect()
}

/// The JSON Schema of `md2-actions.json`.
pub fn settings_schema() -> Value {
    let mut schema = schemars::schema_for!(Settings).to_value();
    schema.sort_all_objects();
    schema
}

impl Settings {
    pub(crate) fn read(root: &Path) -> Result<Self, Refusal> {
        Self::parse(&read_settings(root, FILE)?)
    }

    pub(crate) fn parse(text: &str) -> Result<Self, Refusal> {
        let settings: Self = parse_settings(text, FILE)?;
        let problem = |(field, message): (String, String)| {
            Diagnostic::error(Code::InvalidSettings, message).in_file(FILE).at(field)
        };
        let problems: Vec<_> = settings.faults().into_iter().map(problem).collect();
        if problems.is_empty() { Ok(settings) } else { Err(problems.into()) }
    }

    fn faults(&self) -> Vec<(String, String)> {
        let (mut faults, mut names) = (Vec::new(), HashSet::new());
        for (index, agent) in self.agents.iter().enumerate() {
            let repeated = (!names.insert(&*agent.name))
                .then(|| ("name", format!("`{}` is declared twice", agent.name)));
            faults.extend(
                agent
                    .faults()
                    .into_iter()
                    .chain(repeated)
                    .map(|(key, why)| (format!("agents[{index}].{key}"), why)),
            );
        }
        for (name, server) in &self.tools.mcp_servers {
            faults.extend(
                server
                    .faults()
                    .into_iter()
                    .map(|(key, why)| (format!("tools.mcpServers.{name}.{key}"), why)),
            );
        }
        for (name, _) in self
            .tools
            .custom
            .iter()
            .filter(|(_, tool)| tool.command.as_ref().is_some_and(Vec::is_empty))
        {
            faults.push((format!("tools.custom.{name}.command"), "needs a program".into()));
        }
        faults
    }

    /// Registers the stock plugins and what the settings configure, beside the plugins that are there.
    pub(crate) fn register(&self, registry: &mut Registry, root: &Path) -> Result<(), Refusal> {
        let mut prefix = self.command_prefix.clone();
        // A step can run in any folder, so a relative program is resolved from the root here.
        if let Some(program) = prefix.first_mut().filter(|program| program.contains('/')) {
            *program = root.join(&program).to_string_lossy().into_owned();
        }
        if !registry.has_commands() {
            registry.plugin(Shell::new().prefix(&prefix));
        } else if !prefix.is_empty() {
            let message = "a plugin runs the commands, so they would not start under this";
            let problem =
                Diagnostic::error(Code::Conflict, message).with_help("give each agent its own");
            return Err(problem.in_file(FILE).at("commandPrefix").into());
        }
        registry.plugin(Protocols::new()).plugin(FileTools::new());
        for (index, import) in self.import.iter().enumerate() {
            if !self.import[..index].contains(import) {
                registry.plugin(import);
            }
        }
        for (index, agent) in self.agents.iter().enumerate() {
            let protocol = agent.entry(root).protocol;
            if !registry.protocols().any(|known| known == protocol) {
                let problem = Diagnostic::error(
                    Code::InvalidSettings,
                    format!("there is no protocol `{protocol}`"),
                );
                let field = format!("agents[{index}].protocol");
                return Err(problem
                    .in_file(FILE)
                    .at(field)
                    .offering(&protocol, registry.protocols())
                    .into());
            }
        }
        registry.plugin(Configured { settings: self, root, prefix }).check()
    }

    /// Adds the limits and the default agent to a host that has all plugins.
    pub(crate) fn configure(&self, mut host: Host) -> Result<Host, Refusal> {
        host.check()?;
        if let Some(limits) = self.limits {
            host = host.with_limits(limits);
        }
        let Some(name) = &self.default_agent else { return Ok(host) };
        if host.profile(name, None).is_err() {
            let help = did_you_mean(name, host.agents().iter().map(|profile| &*profile.name));
            let problem = Diagnostic::error(
                Code::UnknownAgent,
                format!("there is no agent profile `{name}`"),
            );
            return Err(problem.in_file(FILE).at("defaultAgent").with_optional_help(help).into());
        }
        Ok(host.with_default_agent(name))
    }
}

/// The agents and tools of the settings, as a plugin.
struct Configured<'a> {
    settings: &'a Settings,
    root: &'a Path,
    prefix: Vec<String>,
}

impl Plugin for Configured<'_> {
    fn name(&self) -> &str {
        FILE
    }

    fn register(&self, registry: &mut Registry) {
        let Self { settings: Settings { agents, tools, .. }, root, prefix } = self;
        for profile in agents.iter().map(AgentSettings::profile) {
            registry.host(move |host| host.agent(profile.clone()));
        }
        let is_free = |name: &&str| {
            !registry.has_agent(name) && agents.iter().all(|agent| agent.name != *name)
        };
        let stock: Vec<_> =
            STOCK_AGENTS.into_iter().filter(is_free).map(AgentSettings::new).collect();
        for mut agent in stock.into_iter().chain(agents.clone()) {
            agent.command_prefix.get_or_insert_with(|| prefix.clone());
            registry.agent_entry(agent.entry(root));
        }
        for (name, server) in &tools.mcp_servers {
            registry.tools(server.tools(name, root));
        }
        for (name, tool) in &tools.custom {
            let mut info = ToolInfo::new(name, &tool.description);
            if let Some(schema) = &tool.input_schema {
                info = info.with_schema(schema.clone().into());
            }
            if let Some(command) = &tool.command {
                registry.tools(
                    Tools::new()
                        .tool(Tool::served_by(info.clone(), ProgramTool::new(info, command, root))),
                );
                continue;
            }
            // The embedding program supplies it, and may know its schemas better.
            let spec = ToolSpec::new(info.name, info.description, info.input_schema);
            registry.host(move |host| {
                if host.tool_spec(&spec.id).is_some() { host } else { host.tool(spec.clone()) }
            });
        }
    }
}

/// The first built-in agent that the host knows, and that is on the PATH.
pub(crate) fn installed_agent(host: &Host) -> Option<&'static str> {
    STOCK_AGENTS
        .into_iter()
        .find(|name| host.profile(name, None).is_ok() && which::which(name).is_ok())
}

/// The text of a settings file, which is empty if there is none.
fn read_settings(root: &Path, file: &str) -> Result<String, Refusal> {
    match read_text(&root.join(file), Limits::default().file_bytes) {
        Err(refusal) if refusal.has(Code::NotFound) => Ok(String::new()),
        text => text.map_err(|refusal| refusal.in_file(file)),
    }
}

/// Parses a settings file. A blank text gives the defaults.
fn parse_settings<T: DeserializeOwned + Default>(text: &str, file: &str) -> Result<T, Refusal> {
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    let problem = |field: String, error: &serde_json::Error| {
        let code = if error.is_data() { Code::InvalidSettings } else { Code::Syntax };
        let message = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
        let mut problem =
            Diagnostic::error(code, message).in_file(file).at(field.trim_matches(['.', '?']));
        (problem.line, problem.column) = (Some(error.line().max(1)), Some(error.column().max(1)));
        problem
    };
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json)
        .map_err(|error| problem(error.path().to_string(), error.inner()))?;
    json.end().map_err(|error| problem(String::new(), &error))?;
    Ok(value)
}
