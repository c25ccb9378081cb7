//! From what the work produced to the step's output.

use md2_actions_core::Kind;
use serde_json::Value;

use super::Assignment;
use crate::output::{of_wrong_type, typed_answer, typed_value};
use crate::step::Capture;
use crate::{ErrorKind, Output, StepError};

/// What the work produced, and its error if it failed. Failed work can have output too.
pub(super) struct Worked {
    pub(super) output: Output,
    pub(super) error: Option<StepError>,
    /// Whether the output is a list with the result of each call of a tool.
    pub(super) lists_results: bool,
}

pub(super) struct Outcome {
    pub(super) output: Value,
    pub(super) truncated: bool,
    pub(super) stdout: Option<String>,
    pub(super) stderr: Option<String>,
    pub(super) error: Option<StepError>,
}

impl Default for Worked {
    fn default() -> Self {
        Self { output: Output::Streamed, error: None, lists_results: false }
    }
}

impl Worked {
    pub(super) fn failure(error: StepError) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

pub(super) fn judge(assignment: &Assignment, worked: Worked, capture: Capture) -> Outcome {
    let (action, secrets) = (assignment.action(), &assignment.run.prepared.secrets);
    let Worked { output: mut produced, error, lists_results } = worked;
    // Secrets are hidden before the output is cut to size, since the cut could split one.
    match &mut produced {
        Output::Text(text) => secrets.hide(text),
        Output::Value(value) => secrets.hide_in(value),
        Output::Streamed => false,
    };
    let (mut stdout, mut stderr) = (None, None);
    let program = assignment.program();
    if program.is_extended || !program.root().action.apply.is_show() {
        stderr = Some(capture.stderr_text()).filter(|text| !text.is_empty());
        let differs = produced == Output::Streamed && (stderr.is_some() || action.output.is_some());
        stdout = differs.then(|| capture.stdout_text());
    }
    let typed = action.output.as_ref().and_then(|ty| match &produced {
        Output::Streamed if action.kind() == Kind::Agent && error.is_some() => None,
        Output::Streamed => {
            Some(capture.whole_stdout().and_then(|stdout| typed_answer(ty, &stdout)))
        }
        Output::Text(text) => Some(typed_answer(ty, text)),
        Output::Value(_) if error.is_some() => None,
        Output::Value(Value::Array(results)) if lists_results => {
            Some(results.iter().map(|result| typed_value(ty, result.clone())).collect())
        }
        Output::Value(value) => Some(typed_value(ty, value.clone())),
    });
    let (produced, error) = match typed {
        Some(Ok(value)) => (Output::Value(value), error),
        Some(Err(why)) => (produced, error.or(Some(of_wrong_type(why)))),
        None => (produced, error),
    };
    let text = |(text, truncated): (String, bool)| (Value::String(text), truncated);
    let (mut output, truncated) = match produced {
        Output::Streamed => text(capture.into_text()),
        Output::Text(answer) | Output::Value(Value::String(answer)) => text(capture.cap(answer)),
        Output::Value(value) => match capture.cap(value.to_string()) {
            cut @ (_, true) => text(cut),
            _ => (value, false),
        },
    };
    let too_large = (truncated && action.output.is_some()).then(|| {
        StepError::new(ErrorKind::Limit, "the typed output is larger than the output limit")
    });
    // Parsing may have put together a secret that was written with escapes.
    secrets.hide_in(&mut output);
    Outcome { output, truncated, stdout, stderr, error: error.or(too_large) }
}
