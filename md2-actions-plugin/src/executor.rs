//! The trait that carries out commands and prompts.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Ability, Call, Step, StepError};

/// How long a stopped step may take to end its work before its future is dropped.
pub const GRACE: std::time::Duration = std::time::Duration::from_secs(4);

/// Runs commands or prompts.
///
/// # The contract
/// - **Cancellation.** Once [`Step::cancelled`] is ready, stop what was started and return an
///   error. The future is dropped if that takes more than four seconds, or if the host drops the
///   run, so dropping it must stop the work too.
/// - **Values.** Each value in a command must arrive as text, and never run as code.
/// - **Environment.** Opt in to [`Ability::Environment`] only if [`Call::env`] reaches the program.
/// - **Secrets.** A program that it starts must not inherit [`Call::withheld_env`].
/// - **Tool limits.** Opt in to one only if the agent can use nothing but [`Step::tools`].
/// - **Turns.** After each answer of an agent, call [`Step::end_turn`] and do as it says. Live
///   sessions and the repair of typed output both work through it.
/// - **Errors.** Return them, never panic, and leave keys out of them.
///
/// The `testing` feature has a suite that checks all this.
#[async_trait]
pub trait Executor: Send + Sync {
    /// Says whether this executor can run `call`. It is called before the run's first step, once
    /// for each action that could run, and must start nothing.
    ///
    /// Outputs of earlier steps are still empty in `call`. The default accepts every call that
    /// needs no [`Ability`].
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        let _ = call;
        Ok(Support::new())
    }

    /// Does the work of one attempt.
    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError>;
}

macro_rules! forward_executor {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl<E: Executor + ?Sized> Executor for $pointer {
            async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
                (**self).check(call).await
            }

            async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
                (**self).execute(call, step).await
            }
        }
    )*};
}

forward_executor!(&E, Box<E>, Arc<E>);

/// An executor made from a closure. It opts in to no [`Ability`].
pub fn executor_fn<F, R>(execute: F) -> impl Executor
where
    F: Fn(Call, Step) -> R + Send + Sync,
    R: Future<Output = Result<Output, StepError>> + Send,
{
    struct FromFn<F>(F);

    #[async_trait]
    impl<F, R> Executor for FromFn<F>
    where
        F: Fn(Call, Step) -> R + Send + Sync,
        R: Future<Output = Result<Output, StepError>> + Send,
    {
        async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
            self.0(call, step).await
        }
    }

    FromFn(execute)
}

/// An executor's answer that it can run a call, and the abilities that it has for it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Support(Vec<Ability>);

impl Support {
    /// Support with no abilities.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opts in to an ability.
    #[must_use]
    pub fn with(mut self, ability: Ability) -> Self {
        self.0.push(ability);
        self
    }

    /// Whether it has opted in to an ability.
    pub fn has(&self, ability: Ability) -> bool {
        self.0.contains(&ability)
    }
}

impl FromIterator<Ability> for Support {
    fn from_iter<I: IntoIterator<Item = Ability>>(abilities: I) -> Self {
        Self(abilities.into_iter().collect())
    }
}

/// An executor's answer that it cannot run a call. The whole run is then refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Unsupported {
    /// Why the executor cannot run the call.
    pub reason: String,
    /// Advice on how to fix the problem.
    pub help: Option<String>,
}

impl Unsupported {
    /// A refusal for this reason.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), help: None }
    }

    /// Adds advice on how to fix the problem.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// What a successful attempt produced.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Output {
    /// What was reported as stdout, followed by what was reported as stderr.
    Streamed,
    /// Text, such as an agent's last answer. For typed output, the runner parses it.
    Text(String),
    /// A value that is JSON already.
    Value(Value),
    /// What a program printed. A [`Layer`](crate::Layer) gets this in place of `Streamed`.
    Printed {
        /// Its standard output.
        stdout: String,
        /// Its standard error.
        stderr: String,
        /// Whether both are whole, and were UTF-8. If not, no later step may read them.
        exact: bool,
    },
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Value> for Output {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}
