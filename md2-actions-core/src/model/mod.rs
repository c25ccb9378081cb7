//! The one model that all formats are read into.

mod action;
mod agent;
mod applies;
mod apply;
pub mod flow;
mod tool;

pub use action::{
    Action, Body, CommandBody, Format, Kind, Match, Origin, Phase, Retry, Rule, WorktreeOptions,
};
pub use agent::{
    AgentBody, AgentChoice, AutoFinish, PermissionMode, Phrase, SpeedMode, ThinkingLevel,
};
pub use applies::{AppliesTo, Scope};
pub use apply::Apply;
pub use tool::{PluginTool, ToolBody, ToolLimit, ToolName, ToolSpec};
