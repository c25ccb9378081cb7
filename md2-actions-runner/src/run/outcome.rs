//! From what the work produced to the step's output and verdict.

use md2_actions_core::{Action, ConditionError, Kind, Type};
use md2_actions_schema::{Checker, conform, type_schema};
use serde_json::Value;

use crate::plan::Bound;
use crate::step::Capture;
use crate::{ErrorKind, Output, StepError};

const MAX_VIOLATIONS: usize = 20;

pub(super) struct Outcome {
    pub(super) output: Value,
    pub(super) truncated: bool,
    pub(super) error: Option<StepError>,
    /// The places of the `on` rules that match.
    pub(super) matched: Vec<usize>,
}

pub(super) fn judge(
    bound: &Bound,
    produced: Output,
    error: Option<StepError>,
    capture: Capture,
) -> Outcome {
    let action = &bound.action;
    let typed = action.output.as_ref().and_then(|ty| match &produced {
        Output::Streamed if action.kind() == Kind::Agent && error.is_some() => None,
        Output::Streamed => {
            Some(capture.whole_stdout().and_then(|stdout| typed_answer(ty, &stdout)))
        }
        Output::Text(text) => Some(typed_answer(ty, text)),
        Output::Value(_) if error.is_some() => None,
        Output::Value(Value::Array(results)) if bound.lists_results => {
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

pub(super) fn matching_rules(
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

/// Reads text as a value of `ty`. The JSON may stand in a code fence, and a string needs no quotes.
pub(crate) fn typed_answer(ty: &Type, text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let parsed =
        serde_json::from_str::<Value>(text).or_else(|error| fenced_json(text).ok_or(error));
    match (ty, parsed) {
        (Type::String | Type::Enum(_), Ok(value @ Value::String(_))) => typed_value(ty, value),
        (Type::String | Type::Enum(_), _) => typed_value(ty, text.into()),
        (_, Ok(value)) => typed_value(ty, value),
        (_, Err(error)) => Err(format!("it is not JSON ({error})")),
    }
}

/// The content of the last code fence that holds JSON.
fn fenced_json(text: &str) -> Option<Value> {
    let openings =
        text.rmatch_indices("```").filter_map(|(at, _)| Some(text[at..].split_once('\n')?.1));
    openings.take(16).find_map(|body| {
        let mut values = serde_json::Deserializer::from_str(body).into_iter();
        let value = values.next()?.ok()?;
        body[values.byte_offset()..].trim_start().starts_with("```").then_some(value)
    })
}

fn typed_value(ty: &Type, value: Value) -> Result<Value, String> {
    let value = conform(ty, value, false);
    let violations =
        Checker::new(&type_schema(ty)).map_err(|error| error.to_string())?.check(&value);
    let lines: Vec<_> = violations
        .iter()
        .take(MAX_VIOLATIONS)
        .map(|it| format!("{} {}", it.path_in("output"), it.message))
        .collect();
    if lines.is_empty() { Ok(value) } else { Err(lines.join("; ")) }
}
