//! Flows, and what they share with other actions.
//!
//! ```
//! use md2_actions_core::flow::Task;
//! use md2_actions_core::{Catalog, Host};
//!
//! let text = "steps: [{ command: make }, { ask: 'Ship it?' }]";
//! let catalog = Catalog::from_texts(Host::new(), [("ship.action.yaml", text)]);
//! let flow = catalog.find("ship")?.flow().expect("it has steps");
//!
//! let asks = flow.all_steps().into_iter().filter(|step| matches!(step.task, Task::Ask(_)));
//! assert_eq!(asks.map(|step| &step.name).collect::<Vec<_>>(), ["ship#2"]);
//! # Ok::<(), md2_actions_core::Refusal>(())
//! ```

mod input;
mod step;

use serde::{Deserialize, Serialize};

pub use input::Input;
pub use step::{Each, Guard, Repeat, Step, Task, Test};

use crate::Template;
pub use crate::template::Detail;

/// The body of an action that has steps, and no work of its own.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Flow {
    /// The steps that run first, and again on a resume after a clean-up.
    pub setup: Vec<Step>,
    /// What it does, in order.
    pub steps: Vec<Step>,
    /// The steps that run after a failure.
    pub on_failure: Vec<Step>,
    /// The steps that run last, after success, failure or a cancel.
    pub finally: Vec<Step>,
    /// Its output, if not that of its last step.
    pub returns: Option<Input>,
}

/// A limit on the tokens and money that an action or a step may spend, including all that it runs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    /// Tokens, read and written.
    pub tokens: Option<u64>,
    /// US dollars, as the agents report them.
    pub usd: Option<f64>,
}

/// What an action or a step sets for all that runs under it, in the actions that it uses too.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bounds {
    /// The agent's own tools that are taken away, as Claude Code names them.
    pub denied_tools: Vec<String>,
    /// The `.env` files whose variables its programs get, from the opened repository's root.
    pub env_files: Vec<String>,
}

/// The environment and the folder that an action or a step asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EnvironmentTemplate {
    /// The name and value of each variable to add.
    pub env: Vec<(String, Template)>,
    /// The folder to work in, from the run's folder.
    pub cwd: Option<Template>,
}

impl Flow {
    /// Every step at any depth, in the order of their numbers.
    pub fn all_steps(&self) -> Vec<&Step> {
        let top = [&self.setup, &self.steps, &self.on_failure, &self.finally].into_iter().flatten();
        let mut stack: Vec<_> = top.rev().collect();
        let mut all = Vec::new();
        while let Some(step) = stack.pop() {
            all.push(step);
            stack.extend(step.inner().iter().chain(step.between.iter()).rev());
        }
        all
    }
}

impl EnvironmentTemplate {
    /// Whether it asks for neither.
    pub fn is_empty(&self) -> bool {
        self.env.is_empty() && self.cwd.is_none()
    }

    /// Each template, with its field.
    pub fn templates(&self) -> impl Iterator<Item = (&'static str, &Template)> {
        let env = self.env.iter().map(|(_, template)| ("env", template));
        env.chain(self.cwd.iter().map(|template| ("cwd", template)))
    }
}

impl crate::Action {
    /// The action's own templates, without those of its steps, each with the name of its field.
    pub fn templates(&self) -> Vec<(&'static str, &Template)> {
        let mut all: Vec<_> = match &self.body {
            crate::Body::Agent(agent) => [("prompt", &agent.prompt)]
                .into_iter()
                .chain(agent.system.iter().map(|it| ("system", it)))
                .collect(),
            crate::Body::Command(command) => [("command", &command.line)]
                .into_iter()
                .chain(command.stdin.iter().map(|it| ("stdin", it)))
                .collect(),
            crate::Body::Tool(tool) => {
                tool.input.iter().flat_map(|(_, input)| input.templates("input")).collect()
            }
            crate::Body::Flow(flow) => {
                flow.returns.iter().flat_map(|input| input.templates("returns")).collect()
            }
        };
        all.extend(self.environment.templates());
        all
    }

    /// Its steps, if it is a flow.
    pub fn flow(&self) -> Option<&Flow> {
        match &self.body {
            crate::Body::Flow(flow) => Some(flow),
            _ => None,
        }
    }
}
