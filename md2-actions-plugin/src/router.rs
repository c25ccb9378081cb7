use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{Call, ErrorKind, Executor, Output, Step, StepError, Support, Unsupported};

/// An executor that sends commands to one executor, and each agent's prompts to another.
#[derive(Clone, Default)]
pub struct Router {
    commands: Option<Arc<dyn Executor>>,
    agents: BTreeMap<String, Arc<dyn Executor>>,
    other_agents: Option<Arc<dyn Executor>>,
}

impl Router {
    /// A router that can run nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the executor for commands.
    #[must_use]
    pub fn commands(self, executor: impl Executor + 'static) -> Self {
        Self { commands: Some(Arc::new(executor)), ..self }
    }

    /// Sets the executor for the agent profile with this name.
    #[must_use]
    pub fn agent(mut self, name: impl Into<String>, executor: impl Executor + 'static) -> Self {
        self.agents.insert(name.into(), Arc::new(executor));
        self
    }

    /// Sets the executor for all other prompts.
    #[must_use]
    pub fn other_agents(self, executor: impl Executor + 'static) -> Self {
        Self { other_agents: Some(Arc::new(executor)), ..self }
    }

    /// Sends to `executor` all that it has no executor for yet.
    #[must_use]
    pub fn or(mut self, executor: impl Executor + 'static) -> Self {
        let executor: Arc<dyn Executor> = Arc::new(executor);
        self.commands.get_or_insert_with(|| executor.clone());
        self.other_agents.get_or_insert(executor);
        self
    }

    pub(crate) fn merge(mut self, later: Self) -> Self {
        self.agents.extend(later.agents);
        Self {
            commands: later.commands.or(self.commands),
            agents: self.agents,
            other_agents: later.other_agents.or(self.other_agents),
        }
    }

    /// Whether it has no executor.
    pub fn is_empty(&self) -> bool {
        self.commands.is_none() && self.agents.is_empty() && self.other_agents.is_none()
    }

    fn route(&self, call: &Call) -> Result<&dyn Executor, Unsupported> {
        let Some(prompt) = call.prompt() else {
            return self
                .commands
                .as_deref()
                .ok_or_else(|| Unsupported::new("no executor runs commands"));
        };
        let agent = prompt.choice.agent.as_ref();
        let executor = agent.and_then(|name| self.agents.get(name)).or(self.other_agents.as_ref());
        executor.map(|executor| &**executor).ok_or_else(|| match agent {
            Some(name) => Unsupported::new(format!("no executor runs the agent `{name}`")),
            None => Unsupported::new("it names no agent, and there is no default agent")
                .with_help("install `claude` or `codex`, or set `defaultAgent`"),
        })
    }
}

#[async_trait]
impl Executor for Router {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        self.route(call)?.check(call).await
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        let executor = self
            .route(&call)
            .map_err(|unsupported| StepError::new(ErrorKind::Start, unsupported.reason))?;
        executor.execute(call, step).await
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").field("agents", &self.agents.keys()).finish_non_exhaustive()
    }
}
