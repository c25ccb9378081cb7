use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::Path;

use md2_actions_core::AgentProfile;
use md2_actions_plugin::{AgentEntry, Executor, Plugin, Registry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::driver::Driver;

/// How to reach an agent.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Any Agent Client Protocol agent.
    Acp,
    /// A model API, with this library's own tool loop.
    Api,
    /// Any program that takes a prompt on stdin and answers on stdout.
    Plain,
    /// One that a plugin adds.
    #[serde(untagged)]
    Other(String),
}

/// The plugin that adds the protocols `claude`, `codex`, `acp`, `api` and `plain`.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Protocols;

impl Protocols {
    /// The plugin. A protocol whose feature is off refuses every run, and says so.
    pub fn new() -> Self {
        Self
    }
}

impl Plugin for Protocols {
    fn name(&self) -> &str {
        "md2-actions.protocols"
    }

    fn register(&self, registry: &mut Registry) {
        for protocol in
            [Protocol::Claude, Protocol::Codex, Protocol::Acp, Protocol::Api, Protocol::Plain]
        {
            registry.protocol(&protocol.to_string(), move |entry| {
                let mut settings = AgentSettings::deserialize(&entry.settings).unwrap_or_default();
                (settings.name, settings.protocol) = (entry.name.clone(), Some(protocol.clone()));
                settings.executor(&entry.root)
            });
        }
    }
}

/// Writes the protocol's name in the settings, which is also the name of its Cargo feature.
impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Acp => "acp",
            Self::Api => "api",
            Self::Plain => "plain",
            Self::Other(name) => name,
        })
    }
}

/// One entry of `agents` in the settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSettings {
    /// The name by which actions refer to this agent.
    pub name: String,
    /// The agent's protocol. It defaults to the name for `claude` and `codex`, and else to `plain`.
    pub protocol: Option<Protocol>,
    /// The program and its arguments. For `claude` and `codex`, the default is that name.
    #[serde(default)]
    pub command: Vec<String>,
    /// A program to run the agent under, such as a sandbox. Default: the top-level `commandPrefix`.
    pub command_prefix: Option<Vec<String>>,
    /// The models that definitions may name.
    #[serde(default)]
    pub models: Vec<String>,
    /// The model for definitions that name none. The default is the first.
    pub default_model: Option<String>,
    /// For `plain`: the flag that comes before the model's name, unless `command` has `{{model}}`.
    pub model_argument: Option<String>,
    /// For `plain`: the command that continues the session `{{sessionId}}`.
    #[serde(default)]
    pub resume_command: Vec<String>,
    /// For `plain`: a promise that the program has no tools, so it may run actions that allow none.
    #[serde(default)]
    pub toolless: bool,
    /// For `api`: `openai`, for any compatible server, `openai-responses` or `anthropic`.
    pub provider: Option<String>,
    /// For `api`: the server's address, if it is not the provider's own.
    pub base_url: Option<String>,
    /// For `api`: the environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// For `api`: the most tokens that the model may write in one reply, reasoning included.
    pub max_output_tokens: Option<NonZeroU32>,
    /// For `api`: headers to send with each request. `${NAME}` reads the environment.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// For `api`: fields to merge into each request's body. `null` removes one.
    #[serde(default)]
    pub extra_body: Map<String, Value>,
    /// For `api`: the models take no images, so tools give them none.
    #[serde(default)]
    pub text_only: bool,
    /// For a plugin's protocol: its own settings.
    #[serde(default)]
    pub options: Map<String, Value>,
}

impl AgentSettings {
    /// An agent with nothing but a name, which is enough for `claude` and `codex`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The agent's name and models, which definitions are checked against.
    pub fn profile(&self) -> AgentProfile {
        let profile = AgentProfile::new(&self.name, &self.models);
        match &self.default_model {
            Some(model) => profile.with_default_model(model),
            None => profile,
        }
    }

    /// The entry that has its protocol run it, in the project at `root`.
    pub fn entry(&self, root: &Path) -> AgentEntry {
        AgentEntry::new(
            &self.name,
            self.effective_protocol().to_string(),
            serde_json::json!(self),
            root,
        )
    }

    /// What is wrong with these settings: for each fault, the key and a message.
    pub fn faults(&self) -> Vec<(&'static str, String)> {
        use Protocol::{Acp, Api, Plain};

        let protocol = self.effective_protocol();
        let mut faults = Vec::new();
        if self.name.trim().is_empty() {
            faults.push(("name", "an agent needs a name".into()));
        }
        if let Some(model) =
            self.default_model.as_ref().filter(|model| !self.models.contains(model))
        {
            faults.push(("defaultModel", format!("`{model}` is not in `models`")));
        }
        if matches!(protocol, Acp | Plain) && self.command.is_empty() && self.provider.is_none() {
            faults.push(("command", format!("the protocol `{protocol}` needs a `command`")));
        }
        if protocol == Api {
            faults.extend(self.api_faults());
        }
        if !self.options.is_empty() && !matches!(protocol, Protocol::Other(_)) {
            faults.push(("options", format!("the protocol `{protocol}` has no `options`")));
        }
        // A `claude` or `codex` profile written for md² may have `modelArgument` and
        // `resumeCommand`, which do no harm.
        let is_stock = matches!(protocol, Protocol::Claude | Protocol::Codex);
        let own_keys = [
            ("modelArgument", Plain, self.model_argument.is_some() && !is_stock),
            ("resumeCommand", Plain, !self.resume_command.is_empty() && !is_stock),
            ("toolless", Plain, self.toolless),
            ("provider", Api, self.provider.is_some()),
            ("baseUrl", Api, self.base_url.is_some()),
            ("apiKeyEnv", Api, self.api_key_env.is_some()),
            ("maxOutputTokens", Api, self.max_output_tokens.is_some()),
            ("headers", Api, !self.headers.is_empty()),
            ("extraBody", Api, !self.extra_body.is_empty()),
            ("textOnly", Api, self.text_only),
        ];
        let mut misplaced =
            own_keys.iter().filter(|(_, owner, is_set)| *is_set && *owner != protocol);
        faults.extend(misplaced.next().map(|(key, owner, _)| {
            (
                *key,
                format!("`{key}` is for the protocol `{owner}`, and this agent's is `{protocol}`"),
            )
        }));
        faults
    }

    fn api_faults(&self) -> impl Iterator<Item = (&'static str, String)> {
        let is_url = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        // A key that was pasted here must not be repeated in a message.
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let own_fields = ["model", "messages", "input", "tools"];
        let rules = [
            (
                "provider",
                matches!(
                    self.provider.as_deref(),
                    Some("openai" | "openai-responses" | "anthropic")
                ),
                "`provider` must be `openai`, for any compatible server, `openai-responses` or `anthropic`",
            ),
            ("models", !self.models.is_empty(), "the protocol `api` needs at least one model"),
            ("command", self.command.is_empty(), "the protocol `api` starts no program"),
            (
                "baseUrl",
                self.base_url.iter().all(is_url),
                "it must start with `https://` or `http://`",
            ),
            (
                "apiKeyEnv",
                self.api_key_env.iter().all(is_name),
                "it must be the name of an environment variable, and not the key itself",
            ),
            (
                "extraBody",
                !own_fields.iter().any(|&field| self.extra_body.contains_key(field)),
                "it cannot set `model`, `messages`, `input` or `tools`, which the action decides",
            ),
        ];
        rules.into_iter().filter(|(_, holds, _)| !holds).map(|(key, _, rule)| (key, rule.into()))
    }

    /// The executor for this agent. A relative program is found from `root`. It starts nothing yet.
    ///
    /// If the settings have [faults](Self::faults), or the protocol's feature is off, it refuses
    /// every run and says why.
    pub fn executor(&self, root: &Path) -> Box<dyn Executor> {
        Box::new(Driver { settings: self.clone(), root: root.into() })
    }

    pub(super) fn effective_protocol(&self) -> Protocol {
        self.protocol.clone().unwrap_or(match &*self.name {
            "claude" => Protocol::Claude,
            "codex" => Protocol::Codex,
            _ => Protocol::Plain,
        })
    }
}
