//! From what the work produced to the step's output and verdict.

use md2_actions_core::{Action, ConditionError, Kind};
use serde_json::Value;

use super::Assignment;
use super::typed_output::{typed_answer, typed_value};
use crate::step::Capture;
use crate::{ErrorKind, Output, StepError};

pub(super) struct Outcome {
    pub(super) output: Value,
    pub(super) truncated: bool,
    pub(super) error: Option<StepError>,
    /// The places of the `on` rules that match.
    pub(super) matched: Vec<usize>,
}

pub(super) fn judge(
    assignment: &Assignment,
    produced: Output,
    error: Option<StepError>,
    capture: Capture,
) -> Outcome {
    let action = assignment.action();
    let typed = action.output.as_ref().and_then(|ty| match &produced {
        Output::Streamed if action.kind() == Kind::Agent && error.is_some() => None,
        Output::Streamed => {
            Some(capture.whole_stdout().and_then(|stdout| typed_answer(ty, &stdout)))
        }
        Output::Text(text) => Some(typed_answer(ty, text)),
        Output::Value(_) if error.is_some() => None,
        Output::Value(Value::Array(results)) if assignment.equipment().calls.lists_results => {
            Some(results.iter().map(|result| typed_value(ty, result.clone())).collect())
        }
        Output::Value(value) => Some(typed_value(ty, value.clone())),
    });
    let (produced, error) = match typed {
        Some(Ok(value)) => (Output::Value(value), error),
        Some(Err(why)) => {
            let invalid = StepError::new(
                ErrorKind::InvalidOutput,
                format!("the output is not of the declared type: {why}"),
            );
            (produced, error.or(Some(invalid)))
        }
        None => (produced, error),
    };
    let text = |(text, truncated): (String, bool)| (Value::String(text), truncated);
    let (output, truncated) = match produced {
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
    match error.or(too_large).map_or_else(|| verdict(action, &output), Err) {
        Ok(matched) => Outcome { output, truncated, error: None, matched },
        Err(error) => Outcome { output, truncated, error: Some(error), matched: Vec::new() },
    }
}

fn verdict(action: &Action, output: &Value) -> Result<Vec<usize>, StepError> {
    let exhausted = |error: ConditionError| StepError::new(ErrorKind::Limit, error.to_string());
    if let Some(rule) = &action.fail_when
        && rule.test(output).map_err(exhausted)?
    {
        let message = format!("the output matches failWhen /{}/", rule.condition.as_str());
        return Err(StepError::new(ErrorKind::FailWhen, message));
    }
    matching_rules(action, output).map_err(exhausted)
}

pub(crate) fn matching_rules(
    action: &Action,
    output: &Value,
) -> Result<Vec<usize>, ConditionError> {
    let tested = action
        .on
        .iter()
        .enumerate()
        .map(|(place, rule)| Ok(rule.when.test(output)?.then_some(place)));
    tested.filter_map(Result::transpose).collect()
}
