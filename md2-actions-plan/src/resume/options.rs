//! How a run is resumed, and what can stand in the way.

use md2_actions_core::{Code, Diagnostic, Refusal};

/// How a run is resumed. A `bool` converts to one that only says whether it is interactive.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Resume {
    /// Whether someone will answer.
    pub interactive: bool,
    /// The step to run again from.
    pub from: Option<String>,
    /// Whether the finished steps count, whatever has changed.
    pub keep: bool,
    /// Whether it goes by the definitions that the run has stored.
    pub as_recorded: bool,
}

impl Resume {
    /// A resume on today's definitions, with nobody there to answer.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Request::interactive`](md2_actions_plugin::Request::interactive).
    pub fn interactive(self, interactive: bool) -> Self {
        Self { interactive, ..self }
    }

    /// Runs this step and all after it again, also in a completed run.
    ///
    /// The name is a step's id or number, `FLOW#ID`, `FLOW#N`, or the id of a linked or used action.
    pub fn from_step(self, name: impl Into<String>) -> Self {
        Self { from: Some(name.into()), ..self }
    }

    /// Takes the finished steps as they are, whatever has changed, and runs the rest. It also goes
    /// on if the checkout is on another branch.
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// Goes on with the definitions that the run has stored, as an answer does. A run has stored them
    /// if it has an `ask`, an `onFailure` or a `finally`.
    pub fn as_recorded(self) -> Self {
        Self { as_recorded: true, ..self }
    }

    /// Whether the person has said what to do about finished steps that no longer fit.
    pub fn is_decided(&self) -> bool {
        self.keep || self.from.is_some()
    }
}

impl From<bool> for Resume {
    fn from(interactive: bool) -> Self {
        Self::new().interactive(interactive)
    }
}

/// Why a resume needs [`Resume::from_step`] or [`Resume::keep`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Obstacle {
    /// What has changed, or may have been undone.
    pub reason: String,
    /// A step with which `from_step` works. There is none if only the last steps are gone.
    pub from: Option<String>,
}

impl From<Obstacle> for Refusal {
    fn from(Obstacle { reason, from }: Obstacle) -> Self {
        let keep = "`resume --keep` takes the finished steps as they are, and runs the rest";
        let help = match from {
            Some(step) => {
                format!("`resume --from '{step}'` runs that step and all after it again; {keep}")
            }
            None => keep.into(),
        };
        Diagnostic::error(Code::CannotResume, reason).with_help(help).into()
    }
}
