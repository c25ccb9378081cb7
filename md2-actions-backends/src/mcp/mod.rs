//! MCP servers as tool backends.

#[cfg(feature = "mcp")]
mod connection;
#[cfg(feature = "mcp")]
mod result;
#[cfg(feature = "mcp")]
mod server;
#[cfg(feature = "mcp")]
mod target;
#[cfg(feature = "mcp")]
mod transport;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use md2_actions_plugin::Tools;
use schemars::JsonSchema;
use serde::Deserialize;

/// What other programs write as the `type` of a server with a `url`.
const HTTP_TYPES: [&str; 5] =
    ["http", "streamable-http", "streamableHttp", "streamable_http", "sse"];

/// One entry of `tools.mcpServers` in the settings: a program to start, or an address.
///
/// Each string may hold `${NAME}`, `${NAME:-default}` and `${env:NAME}`, which read the environment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct McpSettings {
    /// `stdio` or `http`. It can be left out, since `command` or `url` says the same.
    #[serde(rename = "type", alias = "transportType")]
    transport: Option<String>,
    /// The program, which speaks MCP on stdio.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// Variables to add to the program's environment.
    pub env: BTreeMap<String, String>,
    /// The folder that the program runs in, from the project's root. The default is the root.
    pub cwd: Option<String>,
    /// The address of a streamable HTTP server.
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    pub url: Option<String>,
    /// Headers to send to the server at `url`.
    pub headers: BTreeMap<String, String>,
    /// The server's time to answer. The default is 30 to start and list tools, and 300 for a call.
    pub timeout_seconds: Option<NonZeroU32>,
    /// Keeps the server from starting. A run that needs it is refused.
    pub disabled: bool,
    /// A note for people.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Another program's setting. It has no effect: a tool that an action names needs no approval.
    #[serde(rename = "autoApprove")]
    _auto_approve: Vec<String>,
    /// The same as `autoApprove`.
    #[serde(rename = "alwaysAllow")]
    _always_allow: Vec<String>,
    /// The same as `autoApprove`.
    #[serde(rename = "trust")]
    _trust: bool,
    /// Another program's setting. It has no effect, since its unit differs: use `timeoutSeconds`.
    #[serde(rename = "timeout")]
    _timeout: Option<u64>,
}

impl McpSettings {
    /// What is wrong with these settings: for each fault, the key and a message.
    pub fn faults(&self) -> Vec<(&'static str, String)> {
        if self.disabled {
            return Vec::new();
        }
        // An address from a variable is checked when the server starts.
        let is_url =
            |url: &str| ["http://", "https://", "${"].iter().any(|start| url.starts_with(start));
        let type_is_in =
            |names: &[&str]| self.transport.as_deref().is_none_or(|name| names.contains(&name));
        let rules = match (&self.command, &self.url) {
            (Some(command), None) => vec![
                ("command", !command.trim().is_empty(), "the command is empty"),
                ("headers", self.headers.is_empty(), "`headers` is for a server with a `url`"),
                (
                    "type",
                    type_is_in(&["stdio", "local"]),
                    "a server with a `command` has the type `stdio`",
                ),
            ],
            (None, Some(url)) => vec![
                ("url", is_url(url), "it must start with `https://` or `http://`"),
                ("args", self.args.is_empty(), "`args` is for a server with a `command`"),
                ("env", self.env.is_empty(), "`env` is for a server with a `command`"),
                ("cwd", self.cwd.is_none(), "`cwd` is for a server with a `command`"),
                ("type", type_is_in(&HTTP_TYPES), "a server with a `url` has the type `http`"),
            ],
            _ => vec![("command", false, "a server needs either `command` or `url`")],
        };
        let broken = rules.into_iter().filter(|(_, holds, _)| !holds);
        broken.map(|(key, _, rule)| (key, rule.into())).collect()
    }

    /// The tools of this server, under `name`. It starts in `root` when a run first needs it.
    ///
    /// Without the feature `mcp`, a run that needs it is refused.
    #[cfg_attr(not(feature = "mcp"), expect(unused_variables))]
    pub fn tools(&self, name: &str, root: &Path) -> Tools {
        #[cfg(feature = "mcp")]
        let server = server::Server::new(name, self, root);
        #[cfg(not(feature = "mcp"))]
        let server = absent::Server;
        Tools::new().server(name, server)
    }
}

#[cfg(not(feature = "mcp"))]
mod absent {
    use md2_actions_plugin::{ToolBackend, ToolCall, ToolError, ToolInfo, async_trait};

    const WHY: &str = "this program was built without the feature `mcp`";

    pub(super) struct Server;

    #[async_trait]
    impl ToolBackend for Server {
        async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
            Err(ToolError::new(WHY))
        }

        async fn call(&self, _: ToolCall) -> Result<serde_json::Value, ToolError> {
            Err(ToolError::new(WHY))
        }
    }
}
