//! MCP servers as tool backends.

#[cfg(feature = "mcp")]
mod connection;
#[cfg(feature = "mcp")]
mod server;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use md2_actions_runner::Tools;
use schemars::JsonSchema;
use serde::Deserialize;

/// One entry of `tools.mcpServers` in the settings: a program to start, or an address.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct McpSettings {
    /// The program, which speaks MCP on stdio.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables to add to its environment. `${NAME}` reads this process's.
    pub env: BTreeMap<String, String>,
    /// The address of a streamable HTTP server.
    pub url: Option<String>,
    /// Headers to send to it. `${NAME}` reads the environment.
    pub headers: BTreeMap<String, String>,
    /// How long it may take to answer. The default is 30 to start and list, and 300 for a call.
    pub timeout_seconds: Option<NonZeroU32>,
}

impl McpSettings {
    /// What is wrong with these settings: for each fault, the key and a message.
    pub fn faults(&self) -> Vec<(&'static str, String)> {
        let is_url = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        let rules = match (&self.command, &self.url) {
            (Some(command), None) => vec![
                ("command", !command.trim().is_empty(), "the command is empty"),
                ("headers", self.headers.is_empty(), "`headers` is for a server with a `url`"),
            ],
            (None, Some(url)) => vec![
                ("url", is_url(url), "it must start with `https://` or `http://`"),
                ("args", self.args.is_empty(), "`args` is for a server with a `command`"),
                ("env", self.env.is_empty(), "`env` is for a server with a `command`"),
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
    use md2_actions_runner::{ToolBackend, ToolCall, ToolError, ToolInfo, async_trait};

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
