//! What a [`Plugin`] of md2-actions is written against: tools, executors, layers, policies, events,
//! reports and the store of runs. It has no engine, and `md2-actions-runner` re-exports all of it.
//!
//! An executor can be tested with this crate alone:
//!
//! ```
//! use md2_actions_core::{Catalog, Host};
//! use md2_actions_plugin::{Call, Executor, Output, Prompt, Step, Work, executor_fn};
//!
//! let shouter = executor_fn(|call, _step| async move { Ok(Output::from(call.text().to_uppercase())) });
//!
//! let catalog = Catalog::from_texts(Host::new(), [("greet.action.yaml", "prompt: Hello")]);
//! let call = Call::new(catalog.find("greet")?.clone(), Work::Prompt(Prompt::new("Hello").into()));
//! let output = futures::executor::block_on(shouter.execute(call, Step::default()))?;
//! assert_eq!(output, "HELLO".into());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod call;
mod clock;
mod error;
mod event;
mod executor;
mod key;
mod layer;
mod locks;
mod manifest;
mod path;
mod proposal;
mod question;
mod report;
mod request;
mod router;
mod step;
mod store;
mod workspace;

pub mod journal;
pub mod media;
pub mod policy;
pub mod registry;
pub mod remote;
pub mod secrets;
pub mod tools;

/// Put this on an implementation of one of this crate's async traits.
pub use async_trait::async_trait;
pub use call::{Ability, Attempt, Call, Conversation, Prompt, Turn, Work};
pub use clock::{Clock, SystemClock, Timestamp};
pub use error::{ErrorKind, StepError};
pub use event::{Channel, Event, Progress, ToolOutcome};
pub use executor::{Executor, GRACE, Output, Support, Unsupported, executor_fn};
pub use journal::{Journal, JournalEntry, JournalWriter, RunEnd, RunRecord, RunStart};
pub use layer::Layer;
pub use locks::{LocalLocks, LockGuard, Locks};
pub use manifest::Manifest;
pub use path::{Segment, StepPath};
pub use proposal::{NotApplied, Proposal};
pub use question::{Answer, ApprovalRequest, Preview, PreviewKind, Question, QuestionKind};
pub use registry::{AgentEntry, Observer, Plugin, Registry};
pub use report::{Commit, Report, RunError, Status, StepReport, StepStatus, Usage};
pub use request::{ExpectedSignature, ParamValue, Request};
pub use router::Router;
pub use secrets::Secrets;
pub use step::{Next, Step, StepLink};
pub use store::{Store, StoreJournal};
pub use tools::{OfferedTool, Tool, ToolBackend, ToolCall, ToolError, ToolInfo, Tools};
pub use workspace::{Changes, Folders, Observation, Workspace, Worktree, WorktreeRequest};
