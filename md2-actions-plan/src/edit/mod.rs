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
mod target;
mod tracking;

use std::ops::Range;

pub use md2_actions_core::Apply;

pub use md2_actions_plugin::{NotApplied, Proposal};
pub use offers::offers;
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
