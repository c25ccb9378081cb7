use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::ToolLimit;
use crate::Template;

/// A prompt for an agent.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AgentBody {
    /// The prompt, with its placeholders.
    pub prompt: Template,
    /// Whether the agent also gets the project's shared system prompt.
    pub uses_system_prompt: bool,
    /// The tools that the agent may use.
    pub tools: ToolLimit,
    /// The agent's own tools that are taken away, as Claude Code names them.
    pub denied_tools: Vec<String>,
    /// The agent's own tools that need no approval, as Claude Code names them.
    pub allowed_tools: Vec<String>,
    /// The MCP servers whose tools it gets beside its own.
    pub servers: Vec<String>,
    /// Its own system prompt.
    pub system: Option<Template>,
    /// The most requests to the model for one message.
    pub max_turns: Option<u32>,
    /// The name of the conversation that it shares with other prompts of the run.
    pub session: Option<String>,
    /// Whether the session stays live between turns.
    pub streaming: bool,
    /// What finishes a live session without a person.
    pub auto_finish: Option<AutoFinish>,
    /// Whether the files that the step changes are recorded.
    pub track_file_changes: bool,
}

/// What finishes a live session without a person.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum AutoFinish {
    /// Its card enters this state.
    CardState(String),
    /// Its diagram file holds valid JSON.
    DiagramCreated,
}

/// Which agent runs a prompt, and how. What is `None` is left to the next level of defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentChoice {
    /// The name of an agent profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// One of the profile's models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How much the model should reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_level: Option<ThinkingLevel>,
    /// What the agent may do without asking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission_mode: Option<PermissionMode>,
    /// The service tier that Codex asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed_mode: Option<SpeedMode>,
}

impl AgentChoice {
    /// This choice, with what it leaves open taken from `outer`. A model goes only with its own agent.
    #[must_use]
    pub fn over(&self, outer: &Self) -> Self {
        let is_same_agent = self.agent.is_none() || self.agent == outer.agent;
        Self {
            agent: self.agent.clone().or(outer.agent.clone()),
            model: self.model.clone().or(outer.model.clone().filter(|_| is_same_agent)),
            thinking_level: self.thinking_level.or(outer.thinking_level),
            permission_mode: self.permission_mode.or(outer.permission_mode),
            speed_mode: self.speed_mode.or(outer.speed_mode.filter(|_| is_same_agent)),
        }
    }
}

/// The service tier that Codex asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpeedMode {
    /// The one that Codex is configured with.
    Default,
    /// The ordinary tier.
    Standard,
    /// The faster and dearer tier.
    Fast,
}

/// How much a model should reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ThinkingLevel {
    /// No level is passed on.
    None,
    /// A little.
    Low,
    /// Some.
    Medium,
    /// Much.
    High,
    /// The provider's highest level.
    Max,
}

impl ThinkingLevel {
    /// Every level, from least to most.
    pub const ALL: &[Self] = &[Self::None, Self::Low, Self::Medium, Self::High, Self::Max];
}

impl fmt::Display for ThinkingLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for ThinkingLevel {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

/// What an agent may do without asking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PermissionMode {
    /// It asks the host before anything risky.
    AskForApproval,
    /// It decides by its own rules.
    ApproveForMe,
    /// It never asks.
    FullAccess,
}

impl FromStr for PermissionMode {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

/// A ready-made thing to say in a conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Phrase {
    /// What its button shows: the definition's title, or the text if that is empty.
    pub title: String,
    /// What is sent.
    pub text: String,
}
