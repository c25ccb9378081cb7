//! How a node ended.

use std::sync::Arc;

use md2_actions_plugin::journal::{Key, StepEntry, Stored};
use md2_actions_plugin::secrets::Masks;
use md2_actions_plugin::{Status, StepStatus};
use serde_json::Value;

use super::Halt;

/// How a node has ended.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Its output.
    pub produced: Produced,
    pub(super) is_skipped: bool,
    /// Whether it is that of a `stop`, which ends its flow.
    pub(super) stops: bool,
    /// The actions of the rules that its output matched.
    pub(super) matched: Vec<String>,
    /// The errors of the items or branches that its `need` did without.
    pub(super) tolerated: Vec<String>,
    pub(super) failure: Option<Failure>,
}

/// A node's output. It shares the reports that it comes from, however often it is passed on.
#[derive(Debug, Clone, Default)]
pub enum Produced {
    /// It has none.
    #[default]
    Nothing,
    /// That of one attempt.
    Step(Arc<StepEntry>),
    /// A value that was worked out.
    Value(Arc<Value>),
    /// A large value, which only the journal holds.
    Stored(Stored, Arc<Masks>),
    /// Those of branches or items.
    List(Arc<[Produced]>),
}

#[derive(Debug, Default)]
pub(super) struct Failure {
    pub(super) cause: Cause,
    /// Whether it ends the run, whatever `retry` and `continueOnError` say.
    pub(super) is_final: bool,
    /// Whether it lies under the started action's `onAfter`.
    pub(super) is_after: bool,
    pub(super) error: Option<FirstError>,
    /// What a resume must do again, if this ends the run.
    pub(super) redo: Vec<Key>,
}

/// The first step that failed, and why.
#[derive(Debug)]
pub(super) struct FirstError {
    pub(super) step: String,
    /// The id of its attempt. The timeout of a group has none.
    pub(super) attempt: Option<String>,
    pub(super) why: String,
}

/// Why a node did not succeed. If a group has several causes, the last in this order counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    #[default]
    Failed,
    /// An enclosing timeout has run out. The timeout's node turns this into `Failed`.
    Halted,
    Cancelled,
}

/// A step as later ones read it.
#[derive(Debug, Clone)]
pub(crate) struct StepResult {
    pub(crate) status: StepStatus,
    pub(crate) error: Option<String>,
    /// Whether it is a failed branch that `need` did without, so that its output reads as empty.
    pub(crate) is_left_out: bool,
    pub(crate) produced: Produced,
}

impl Outcome {
    pub(super) fn of(produced: Produced) -> Self {
        Self { produced, ..Self::default() }
    }

    pub(super) fn of_report(key: Key, report: Arc<StepEntry>) -> Self {
        let cause = match report.status {
            StepStatus::Completed => None,
            StepStatus::Skipped => return Self { is_skipped: true, ..Self::default() },
            StepStatus::Failed if report.was_halted => Some(Cause::Halted),
            StepStatus::Failed => Some(Cause::Failed),
            StepStatus::Cancelled => Some(Cause::Cancelled),
        };
        let failure = cause.map(|cause| Failure {
            cause,
            is_final: report.is_final,
            is_after: false,
            error: (cause != Cause::Cancelled).then(|| FirstError {
                step: report.action.clone(),
                attempt: report.id.clone(),
                why: report.error.clone().unwrap_or_default(),
            }),
            redo: vec![key],
        });
        Self {
            matched: report.matched.clone(),
            produced: Produced::Step(report),
            failure,
            ..Self::default()
        }
    }

    /// The outcome of a node that was stopped before it started.
    pub(super) fn stopped(halt: Halt) -> Self {
        let cause = if halt == Halt::Cancel { Cause::Cancelled } else { Cause::Halted };
        Self { failure: Some(Failure { cause, ..Failure::default() }), ..Self::default() }
    }

    /// Lists the outputs of branches or items, and fails if any did. The first failure is the error.
    pub(super) fn join(parts: Vec<Option<Self>>) -> Self {
        let (mut whole, mut outputs) = (Self::default(), Vec::with_capacity(parts.len()));
        for part in parts.into_iter().map(Option::unwrap_or_default) {
            outputs.push(part.produced);
            whole.add_failure(part.failure);
        }
        Self { produced: Produced::List(outputs.into()), ..whole }
    }

    pub(super) fn add_failure(&mut self, later: Option<Failure>) {
        let Some(later) = later else { return };
        let failure = self.failure.get_or_insert_default();
        failure.cause = failure.cause.max(later.cause);
        failure.is_final |= later.is_final;
        failure.error = failure.error.take().or(later.error);
        failure.redo.extend(later.redo);
    }

    /// Adds a failure that is no attempt's.
    pub(super) fn fail(&mut self, step: &str, why: String) {
        let error = Some(FirstError { step: step.into(), attempt: None, why });
        self.add_failure(Some(Failure { error, ..Failure::default() }));
    }

    /// Keeps an earlier output if this has none.
    pub(super) fn or_produced(mut self, earlier: Produced) -> Self {
        if matches!(self.produced, Produced::Nothing) {
            self.produced = earlier;
        }
        self
    }

    /// If this is a failure, adds `keys` to what a resume must run again.
    pub(super) fn redo(&mut self, keys: impl IntoIterator<Item = Key>) {
        if let Some(failure) = &mut self.failure {
            failure.redo.extend(keys);
        }
    }

    pub(super) fn cause(&self) -> Option<Cause> {
        self.failure.as_ref().map(|failure| failure.cause)
    }

    pub(super) fn is_final(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.is_final)
    }

    /// Whether it is a failure that `retry` and `continueOnError` apply to.
    pub(super) fn can_be_mended(&self) -> bool {
        self.cause() == Some(Cause::Failed) && !self.is_final()
    }

    pub(super) fn result(&self) -> StepResult {
        let status = match self.cause() {
            None if self.is_skipped => StepStatus::Skipped,
            None => StepStatus::Completed,
            Some(Cause::Cancelled) => StepStatus::Cancelled,
            Some(Cause::Failed | Cause::Halted) => StepStatus::Failed,
        };
        let error =
            self.failure.as_ref().and_then(|failure| Some(failure.error.as_ref()?.why.clone()));
        let error =
            error.or_else(|| (!self.tolerated.is_empty()).then(|| self.tolerated.join("\n")));
        StepResult { status, error, is_left_out: false, produced: self.produced.clone() }
    }

    /// The status of a run that ends with this outcome.
    pub fn status(&self) -> Status {
        match &self.failure {
            None => Status::Completed,
            Some(failure) if failure.cause == Cause::Cancelled => Status::Cancelled,
            Some(failure) if failure.is_after => Status::OkButNotAfter,
            Some(_) => Status::Failed,
        }
    }

    /// The id of the attempt that `error` is about.
    pub fn failed_step(&self) -> Option<String> {
        self.failure.as_ref()?.error.as_ref()?.attempt.clone()
    }

    /// Why a run that ends with this outcome has failed.
    pub fn error(&self) -> Option<String> {
        let FirstError { step, why, .. } = self.failure.as_ref()?.error.as_ref()?;
        Some(format!("`{step}` failed: {why}"))
    }
}

impl Produced {
    /// The attempts that it consists of.
    pub fn attempts(&self) -> Vec<&Arc<StepEntry>> {
        match self {
            Self::Nothing | Self::Value(_) | Self::Stored(..) => Vec::new(),
            Self::Step(attempt) => vec![attempt],
            Self::List(items) => items.iter().flat_map(Self::attempts).collect(),
        }
    }
}
