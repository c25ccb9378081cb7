//! Puts the output of an action that has `apply` into an editor's text, or says why not.
//!
//! ```
//! use md2_actions_core::{Catalog, Host};
//! use md2_actions_runner::edit::Buffer;
//! use md2_actions_runner::{Output, Request, Runner, executor_fn};
//!
//! let action = "{ appliesTo: { kind: selection }, prompt: '{{selection}}', apply: replace }";
//! let catalog = Catalog::from_texts(Host::new().with_default_agent("claude"), [("shout.action.yaml", action)]);
//! let shouter = executor_fn(|call, _| async move { Ok(Output::from(call.text().to_uppercase())) });
//! let runner = Runner::builder().executor(shouter).build();
//!
//! let target = Buffer::new("one two three").file("notes.txt").selection(4..7);
//! let request = Request::new("shout").context(target.context());
//! let report = futures::executor::block_on(runner.run(&catalog, request))?;
//!
//! // The person has gone on typing.
//! let mut text = String::from("zero one two three");
//! let edit = target.edit(report.proposal.as_ref().unwrap(), &text)?;
//! text.replace_range(edit.range, &edit.text);
//! assert_eq!(text, "zero one TWO three");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod offers;
mod proposal;
mod target;
mod tracking;

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use md2_actions_core::Apply;

pub use offers::offers;
pub use proposal::Proposal;
pub(crate) use proposal::propose;
pub use target::{Buffer, Target};

/// A change to a buffer's current text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edit {
    /// The bytes to replace.
    pub range: Range<usize>,
    /// What to put there.
    pub text: String,
}

/// Why an output is to be shown, and not applied.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, thiserror::Error,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NotApplied {
    /// The output is empty, or only white space.
    #[error("the output is empty")]
    Empty,
    /// A flow has ended with a question, a move or a failure, and has no `returns`.
    #[error("the flow's last step is a question, a move or a failure; give the flow `returns`")]
    NoResult,
    /// A step's output was past the limit.
    #[error("an output was cut at the size limit")]
    Cut,
    /// The output holds U+FFFD, which stands for bytes that were not UTF-8.
    #[error("the output is not UTF-8, or holds the character U+FFFD")]
    NotUtf8,
    /// A secret was hidden from the agent, or the output holds one and has been stored or sent since.
    #[error("a secret was hidden in the text")]
    Secret,
    /// The range has changed since the run was started.
    #[error("the text was changed while the action ran")]
    Touched,
    /// The output would replace unsaved changes that the action has not read.
    #[error("the buffer has unsaved changes, and the action does not read `{{{{document}}}}`")]
    Unsaved,
}
