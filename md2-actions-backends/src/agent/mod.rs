//! Agents, by the protocol that they speak.
//!
//! A protocol is an [`Agent`], which starts a [`Session`], which takes turns. All that they have in
//! common is in the [driver].

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "api")]
mod api;
mod approvals;
mod bridge;
mod child;
#[cfg(feature = "claude")]
mod claude;
#[cfg(feature = "codex")]
mod codex;
mod driver;
mod job;
mod login;
#[cfg(feature = "plain")]
mod plain;
mod rpc;
mod settings;
mod thinking;
mod tool_schema;

use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_plugin::{Ability, ErrorKind, StepError};

use crate::secrets::Secrets;
use approvals::Approvals;
use child::Child;
use job::Job;
pub use settings::{AgentSettings, Protocol, Protocols};

/// An agent that is ready to start: its program is installed, or its key is set.
trait Agent: Send {
    /// The tool limits that this agent can enforce.
    fn limits(&self) -> &'static [Ability] {
        &[]
    }

    /// The API keys that this agent can see, which must be hidden in its output.
    fn secrets(&self) -> Secrets {
        Secrets::from_environment()
    }

    /// Starts a session. This is not async, so that a cancelled step always has a session to stop.
    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError>;
}

/// One conversation. Any of its futures may be dropped, which ends it.
#[async_trait]
trait Session: Send {
    /// Does what must come before the first turn.
    async fn open(&mut self) -> Result<(), StepError> {
        Ok(())
    }

    /// Sends a message, and returns the last thing that the agent says to it.
    async fn turn(&mut self, message: &str) -> Result<String, StepError>;

    /// Tells the agent that the step was cancelled, before its program is stopped.
    async fn interrupt(&mut self) {}

    /// The session's running program, if it has one.
    fn child(&mut self) -> Option<&mut Child> {
        None
    }
}

fn failure(message: impl Into<String>) -> StepError {
    StepError::new(ErrorKind::Agent, message)
}
