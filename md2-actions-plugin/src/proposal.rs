//! The text that a run proposes for an editor's buffer.

use std::fmt;

use md2_actions_core::Apply;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Secrets;

/// The text that a completed run proposes for an editor's buffer.
/// `Target::edit` turns it into an edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Proposal {
    /// Where the text goes.
    pub apply: Apply,
    /// A command's stdout, or an agent's answer without its code fence. Secrets are hidden in it.
    pub text: String,
    /// If set, why `text` must only be shown and not applied, whatever the buffer holds by now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<NotApplied>,
    /// Whether the action has read the whole buffer, with any unsaved changes.
    #[serde(default)]
    #[schemars(skip)]
    pub read_document: bool,
    /// The text with its secrets, if it has any. It never leaves the process.
    #[serde(skip)]
    with_secrets: Option<Unprintable>,
}

#[derive(Clone, PartialEq, Eq)]
struct Unprintable(String);

impl fmt::Debug for Unprintable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}

impl Proposal {
    /// A proposal of `text`, unless that is `withheld`. The `secrets` are hidden in what is shown.
    pub fn new(
        apply: Apply,
        text: String,
        withheld: Option<NotApplied>,
        secrets: &Secrets,
    ) -> Self {
        let mut shown = text.clone();
        let has_secret = secrets.hide(&mut shown);
        Self {
            apply,
            text: shown,
            withheld: withheld.or(has_secret.then_some(NotApplied::Secret)),
            read_document: false,
            with_secrets: (has_secret && withheld.is_none()).then_some(Unprintable(text)),
        }
    }

    /// The text to put into the buffer, with its secrets.
    ///
    /// # Errors
    /// If it must only be shown.
    pub fn exact_text(&self) -> Result<&str, NotApplied> {
        match (&self.with_secrets, self.withheld) {
            (Some(Unprintable(text)), _) => Ok(text),
            (None, Some(why)) => Err(why),
            (None, None) => Ok(&self.text),
        }
    }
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
