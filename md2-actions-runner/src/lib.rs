//! Runs the actions of a [`Catalog`](md2_actions_core::Catalog) through any [`Executor`].
//!
//! This crate touches no disk, spawns no task, and works on any async runtime or none.
//!
//! ```
//! use md2_actions_core::{Catalog, Host};
//! use md2_actions_runner::{Output, Request, Runner, Status, executor_fn};
//!
//! let catalog = Catalog::from_texts(Host::new(), [
//!     ("greet.json", r#"{ "id": "greet", "label": "Greet", "description": "Says hello.",
//!                        "type": "agent", "prompt": "Greet {{args.name}}.",
//!                        "args": [{ "name": "name", "type": "string" }] }"#),
//! ]);
//! let shouter = executor_fn(|call, _step| async move { Ok(Output::from(call.text().to_uppercase())) });
//! let runner = Runner::builder().executor(shouter).build();
//!
//! let request = Request::new("greet").arg("name", "Ada");
//! let report = futures::executor::block_on(runner.run(&catalog, request))?;
//! assert_eq!(report.status, Status::Completed);
//! assert_eq!(report.output, "GREET ADA.");
//! # Ok::<(), md2_actions_core::Refusal>(())
//! ```

mod budget;
mod control;
mod for_each;
mod layered;
mod menu;
mod prepare;
mod queue;
mod resume;
mod run;
mod runner;
mod services;
mod watched;

#[cfg(feature = "testing")]
pub mod testing;
pub mod typed;

/// What flows add: questions, steps that run at once, budgets and worktrees.
pub mod flow {
    pub use md2_actions_core::flow::{Budget, Detail, Flow};
    pub use md2_actions_plugin::{
        Answer, Question, QuestionKind, Segment, StepPath, Worktree, WorktreeRequest,
    };

    pub use md2_actions_plan::{Outline, Part, choose_question};
}

pub use md2_actions_plan::{CatchUp, Form, FormArg, Obstacle, PlannedStep, Resume, edit};
pub use md2_actions_plugin::*;

pub use control::Control;
pub use for_each::{Batch, ForEach, RecordEvent};
pub use menu::{Blocker, Link, MenuEntry, Popup};
pub use run::{Events, Run};
pub use runner::{Runner, RunnerBuilder};
pub use services::queue_name;
pub use typed::TypedAction;
