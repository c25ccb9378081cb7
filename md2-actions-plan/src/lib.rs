//! All that follows from an action's definitions, a request and a journal, with no I/O or clock.
//!
//! An action compiles to a [`Program`]. With a request that is a [`Plan`], whose templates an
//! [`EvalContext`] fills in. The [`Machine`] decides what runs next, and a [`ResumeState`] what a
//! resume keeps. `md2-actions-runner` carries that out, and re-exports what a host needs of this crate.

mod catch_up;
mod form;
mod machine;
mod needs;
mod outline;
mod output;
mod plan;
mod program;
mod proposal;
mod resume;

pub mod card;
pub mod edit;

pub use catch_up::CatchUp;
pub use form::{Form, FormArg};
pub use machine::{BudgetRef, Effect, Halt, Job, Machine, MachineInput, Outcome, Produced};
pub use needs::{Faults, Needs, works_of};
pub use outline::{Outline, Part};
pub use output::{of_wrong_type, rounding_in, typed_answer, typed_value, verdict};
pub use plan::{
    DecisionFailure, EnvFile, EvalContext, EvalMode, Location, MAX_RECORDED_DEPTH, Origin,
    OutputLoader, Plan, PlannedStep, Problems, StepValues, ToolInputs, Variables, check_applies,
    choose_agent, program_of, selection, started_action, value_of,
};
pub use program::{Inheritance, NodeId, Program, Subject, UnitId};
pub use proposal::propose;
pub use resume::{Obstacle, Reconciled, Resume, ResumeState, choose_question};
