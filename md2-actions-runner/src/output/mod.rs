//! Checks an output against its action's declared type, `failWhen` and `on` rules.

mod typed;

use md2_actions_core::{Action, Code, ConditionError, Diagnostic};
use serde_json::Value;

pub(crate) use typed::{typed_answer, typed_value};

use crate::{ErrorKind, StepError};

/// Applies `failWhen`, and returns the actions of the `on` rules that match.
pub(crate) async fn verdict(action: &Action, output: &Value) -> Result<Vec<String>, StepError> {
    if let Some(rule) = &action.fail_when
        && rule.search(output).await.map_err(exhausted)?
    {
        let message = format!("the output matches failWhen /{}/", rule.condition.as_str());
        return Err(StepError::new(ErrorKind::FailWhen, message));
    }
    matching_rules(action, output).await
}

pub(crate) async fn matching_rules(
    action: &Action,
    output: &Value,
) -> Result<Vec<String>, StepError> {
    let mut matched = Vec::new();
    for rule in &action.on {
        if rule.when.search(output).await.map_err(exhausted)? {
            matched.push(rule.action.clone());
        }
    }
    Ok(matched)
}

pub(crate) fn exhausted(error: ConditionError) -> StepError {
    StepError::new(ErrorKind::Limit, error.to_string())
}

pub(crate) fn of_wrong_type(why: String) -> StepError {
    StepError::new(
        ErrorKind::InvalidOutput,
        format!("the output is not of the declared type: {why}"),
    )
}

/// About how many bytes a value holds, and how deeply it nests.
pub(crate) fn measure(value: &Value) -> (usize, usize) {
    let add = |(bytes, depth): (usize, usize), inner: &Value| {
        let (inner_bytes, inner_depth) = measure(inner);
        (bytes + inner_bytes, depth.max(inner_depth + 1))
    };
    match value {
        Value::String(text) => (text.len().max(1), 0),
        Value::Array(items) => items.iter().fold((1, 1), add),
        Value::Object(fields) => fields.values().fold((1, 1), add),
        _ => (1, 0),
    }
}

/// Finds a whole number too large for 64 bits. It was parsed as a float, and so has lost digits.
pub(crate) fn rounded_number(value: &Value) -> Option<&Value> {
    match value {
        Value::Array(items) => items.iter().find_map(rounded_number),
        Value::Object(fields) => fields.values().find_map(rounded_number),
        Value::Number(number) if number.is_f64() && number.as_f64()?.abs() >= i64::MAX as f64 => {
            Some(value)
        }
        _ => None,
    }
}

/// A warning about a [`rounded_number`] in `place`.
pub(crate) fn was_rounded(number: &Value, place: &str) -> Diagnostic {
    let message = format!("{number} in {place} is too long a number to keep all of its digits");
    Diagnostic::warning(Code::InvalidValue, message).with_help("if it is an id, make it text")
}
