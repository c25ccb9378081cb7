//! What an action's definition makes of its output.

mod typed;

use md2_actions_core::{Action, ConditionError};
use serde_json::Value;

pub(crate) use typed::{typed_answer, typed_value};

use crate::{ErrorKind, StepError};

/// Applies `failWhen`, and returns the actions of the `on` rules that match.
pub(crate) fn verdict(action: &Action, output: &Value) -> Result<Vec<String>, StepError> {
    if let Some(rule) = &action.fail_when
        && rule.test(output).map_err(exhausted)?
    {
        let message = format!("the output matches failWhen /{}/", rule.condition.as_str());
        return Err(StepError::new(ErrorKind::FailWhen, message));
    }
    matching_rules(action, output)
}

pub(crate) fn matching_rules(action: &Action, output: &Value) -> Result<Vec<String>, StepError> {
    let mut matched = Vec::new();
    for rule in &action.on {
        if rule.when.test(output).map_err(exhausted)? {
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
