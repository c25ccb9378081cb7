//! From what the work produced to the step's output.

use md2_actions_core::text::measure;
use md2_actions_core::{Kind, Type};
use md2_actions_plan::{MAX_RECORDED_DEPTH, of_wrong_type, typed_answer, typed_value};
use serde_json::Value;

use super::JobContext;
use crate::journal::{Loss, Losses};
use crate::run::step::Capture;
use crate::{ErrorKind, Output, StepError};

/// What the work produced, and its error if it failed. Failed work can have output too.
pub(super) struct WorkResult {
    pub(super) output: Output,
    pub(super) error: Option<StepError>,
    /// Whether the output is a list with the result of each call of a tool.
    pub(super) lists_results: bool,
}

pub(super) struct FinishedOutput {
    pub(super) output: Value,
    pub(super) truncated: bool,
    pub(super) stdout: Option<String>,
    pub(super) stderr: Option<String>,
    pub(super) losses: Losses,
    pub(super) error: Option<StepError>,
}

impl Default for WorkResult {
    fn default() -> Self {
        Self { output: Output::Streamed, error: None, lists_results: false }
    }
}

impl WorkResult {
    pub(super) fn failure(error: StepError) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

pub(super) fn finish_output(
    job_context: &JobContext,
    work_result: WorkResult,
    capture: Capture,
) -> FinishedOutput {
    let (action, WorkResult { output: produced, error, lists_results }) =
        (job_context.action(), work_result);
    let is_streamed = produced == Output::Streamed;
    let stderr = Some(capture.stderr_text()).filter(|text| !text.is_empty());
    let differs = is_streamed && (stderr.is_some() || action.output.is_some());
    let stdout = differs.then(|| capture.stdout_text());
    let [stdout_loss, stderr_loss] = capture.losses();
    let typed = action.output.as_ref().and_then(|ty| match &produced {
        Output::Streamed if action.kind() == Kind::Agent && error.is_some() => None,
        Output::Streamed | Output::Printed { .. } => {
            Some(capture.whole_stdout().and_then(|stdout| typed_answer(ty, &stdout)))
        }
        Output::Text(text) => Some(typed_answer(ty, text)),
        Output::Value(_) if error.is_some() => None,
        Output::Value(Value::Array(results)) if lists_results => {
            Some(results.iter().map(|result| typed_value(ty, result.clone())).collect())
        }
        // A program that prints the digits `1234567` may mean a commit.
        Output::Value(value @ Value::Number(_)) if *ty == Type::String => {
            Some(Ok(value.to_string().into()))
        }
        Output::Value(Value::String(text)) if matches!(ty, Type::Number | Type::Integer) => {
            Some(typed_answer(ty, text))
        }
        Output::Value(value) => Some(typed_value(ty, value.clone())),
    });
    let (produced, error) = match typed {
        Some(Ok(value)) => (Output::Value(value), error),
        Some(Err(why)) => (produced, error.or(Some(of_wrong_type(why)))),
        None => (produced, error),
    };
    let is_too_deep =
        matches!(&produced, Output::Value(value) if measure(value).1 > MAX_RECORDED_DEPTH);
    let printed_loss = stdout_loss.or(stderr_loss).filter(|_| produced == Output::Streamed);
    let text = |(text, truncated): (String, bool)| (Value::String(text), truncated);
    let (output, truncated) = match produced {
        Output::Streamed | Output::Printed { .. } => text(capture.into_text()),
        Output::Text(answer) | Output::Value(Value::String(answer)) => text(capture.cap(answer)),
        Output::Value(value) => match capture.cap(value.to_string()) {
            (json, was_cut) if was_cut || is_too_deep => text((json, was_cut)),
            _ => (value, false),
        },
    };
    let past_limit = if is_too_deep {
        Some(format!("the output is nested past the limit of {MAX_RECORDED_DEPTH} levels"))
    } else {
        (truncated && action.output.is_some())
            .then(|| "the typed output is larger than the output limit".into())
    };
    let error = error.or(past_limit.map(|why| StepError::new(ErrorKind::Limit, why)));
    // An executor that returns its text may have said that it was not UTF-8.
    let is_inexact = !is_streamed && stdout_loss == Some(Loss::NotUtf8);
    let output_loss =
        truncated.then_some(Loss::Cut).or(printed_loss).or(is_inexact.then_some(Loss::NotUtf8));
    let losses = Losses {
        output: output_loss,
        stdout: if stdout.is_some() { stdout_loss } else { output_loss },
        stderr: stderr_loss,
        changed_files: None,
    };
    FinishedOutput { output, truncated, stdout, stderr, losses, error }
}
