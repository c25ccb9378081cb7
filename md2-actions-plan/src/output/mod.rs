//! Checks an output against its action's declared type, `failWhen` and `on` rules.

mod typed;

use md2_actions_core::text::huge_number;
use md2_actions_core::{Action, ConditionError};
use md2_actions_plugin::{ErrorKind, StepError};
use serde_json::Value;

pub use typed::{typed_answer, typed_value};

/// Applies `failWhen`, and returns the actions of the `on` rules that match.
pub async fn verdict(action: &Action, output: &Value) -> Result<Vec<String>, StepError> {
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

/// The error for an output that [`typed_value`] or [`typed_answer`] has rejected.
pub fn of_wrong_type(why: String) -> StepError {
    StepError::new(
        ErrorKind::InvalidOutput,
        format!("the output is not of the declared type: {why}"),
    )
}

/// Says so if a value has a whole number that has lost digits. A quantity such as `6.02e23` has few
/// digits, and has kept them all.
pub fn rounding_in(value: &Value) -> Option<String> {
    const KEPT_DIGITS: usize = 15;

    let number = huge_number(value, |size| format!("{size:e}").find('e') > Some(KEPT_DIGITS))?;
    Some(format!("has a number that is too long to keep all of its digits, {number}; make it text"))
}
