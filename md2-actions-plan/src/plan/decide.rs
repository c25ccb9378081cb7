//! Evaluates the nodes that do no work themselves: `if`, `each`, `with`, `env` and a flow's output.

use md2_actions_core::flow::{Guard, Input, Step, Task, Test};
use md2_actions_core::text::{measure, strip_escapes, text_of};
use md2_actions_core::{Placeholder, Template, Type};
use md2_actions_plugin::journal::{Decision, UseInputs};
use md2_actions_plugin::{ErrorKind, StepError, StepStatus};
use serde_json::Value;

use super::inputs::{check_args, convert, given_args};
use super::reading::{stdout_of, value_of};
use super::{EvalContext, MAX_DEPTH, StepValues};
use crate::machine::{Job, Produced, StepResult};
use crate::output::{exhausted, of_wrong_type, typed_answer, typed_value, verdict};
use crate::program::{Node, UnitId};

/// Why a decision ends its step.
#[derive(Debug)]
pub enum DecisionFailure {
    /// A guard does not let the step run.
    Skip,
    /// The step fails.
    Fail(StepError),
    /// A failure that ends the run.
    Final(StepError),
}

impl From<StepError> for DecisionFailure {
    fn from(error: StepError) -> Self {
        Self::Fail(error)
    }
}

impl EvalContext<'_> {
    /// Fills in the templates of a node that does no work itself.
    pub async fn decide(
        &self,
        job: &Job,
        values: &StepValues,
    ) -> Result<Decision, DecisionFailure> {
        let program = &self.plan.program;
        match (&program.nodes[self.node], program.step_of(self.node), &job.visible.body) {
            (Node::Guard(_), Some(step), _) => {
                for guard in &step.guards {
                    if self.holds(guard).await? != guard.wanted {
                        return Err(DecisionFailure::Skip);
                    }
                }
                Ok(Decision::Passed)
            }
            (Node::Repeat(_), Some(Step { repeat: Some(repeat), .. }), _) => {
                Ok(if self.holds(&repeat.until).await? {
                    Decision::Passed
                } else {
                    Decision::Unmet
                })
            }
            (Node::Each { .. }, Some(Step { each: Some(each), .. }), _) => {
                self.items(&each.items, job.max_items)
            }
            (&Node::Use(unit), ..) => Ok(Decision::Use(self.checked(self.given(), unit)?)),
            (Node::Output(_), _, Some(body)) => Ok(self.output(body, &values.body).await?),
            _ => Ok(Decision::Environment(self.fill_in(program.environment_of(self.node)))),
        }
    }

    /// The output of a `value` or a `stop`, or the error of a `fail`.
    ///
    /// # Errors
    /// Also if the value is past a limit.
    pub fn step_value(&self) -> Result<Value, StepError> {
        match self.plan.program.step_of(self.node).map(|step| &step.task) {
            Some(Task::Value(value) | Task::Stop(value)) => self.within_limits(self.input(value)),
            _ => Err(StepError::new(ErrorKind::Fail, self.step_text().unwrap_or_default())),
        }
    }

    /// The text of an `ask`, a `value`, a `stop` or a `fail`, or the state of a `moveTo`.
    pub fn step_text(&self) -> Option<String> {
        match &self.plan.program.step_of(self.node)?.task {
            Task::Value(value) | Task::Stop(value) => Some(text_of(&self.input(value))),
            Task::Ask(text) | Task::Fail(text) => Some(self.text(text).trim_end().into()),
            Task::MoveTo(state) => Some(self.text(state).trim().into()),
            _ => None,
        }
    }

    /// A template's text for `if` and `unless`, without the colour codes that a command may print.
    fn plain_text(&self, template: &Template) -> String {
        strip_escapes(&self.text(template)).into_owned()
    }

    /// Whether it stands for itself, as what comes from outside the run does in a test.
    fn is_left_as_written(&self, placeholder: &Placeholder) -> bool {
        matches!(
            placeholder,
            Placeholder::Env(_) | Placeholder::BaseBranch | Placeholder::Computed(_)
        ) && self.value(placeholder).is_some_and(|value| value == placeholder.to_string())
    }

    async fn holds(&self, guard: &Guard) -> Result<bool, StepError> {
        let mut reads =
            guard.templates().into_iter().flat_map(|(_, template)| template.placeholders());
        if let Some(unknown) = reads.find(|read| self.is_left_as_written(read)) {
            let why = format!(
                "a guard tests `{unknown}`, which has no value here; put one in the run's context"
            );
            return Err(StepError::new(ErrorKind::Start, why));
        }
        let value = self.plain_text(&guard.value);
        match &guard.test {
            Test::IsTrue => Ok(Test::is_true(&value)),
            Test::Equals(expected) => Ok(match self.input(expected) {
                Value::String(expected) => value == expected,
                Value::Number(expected) => value.trim().parse().ok() == expected.as_f64(),
                expected => {
                    serde_json::from_str::<Value>(&value).is_ok_and(|value| value == expected)
                }
            }),
            Test::Matches(condition) => condition.search(&value).await.map_err(exhausted),
        }
    }

    fn items(&self, input: &Input, most: u64) -> Result<Decision, DecisionFailure> {
        let items = match self.within_limits(self.input(input))? {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            Value::String(text) if let Some(list) = json_list(&text) => {
                return self.items(&Input::Literal(list), most);
            }
            Value::String(text) => {
                let lines = text.lines().filter(|line| !line.trim().is_empty());
                lines
                    .take(usize::try_from(most).unwrap_or(usize::MAX).saturating_add(1))
                    .map(Value::from)
                    .collect()
            }
            other => {
                let found = if other.is_object() { "an object".into() } else { text_of(&other) };
                let message = format!("`each` needs a list or text, and `{input}` is {found}");
                return Err(StepError::new(ErrorKind::Start, message).into());
            }
        };
        if items.len() as u64 > most {
            let limit = self.plan.catalog.host().limits().steps;
            let message = format!(
                "more than {most} items could take the run past the limit of {limit} steps"
            );
            return Err(DecisionFailure::Final(StepError::new(ErrorKind::Limit, message)));
        }
        Ok(Decision::Items(items))
    }

    /// What a `use` gives its action.
    pub(super) fn given(&self) -> UseInputs {
        match self.plan.program.step_of(self.node).map(|step| &step.task) {
            Some(Task::Use { with, text, .. }) => UseInputs {
                args: self.inputs(with),
                text: text.as_ref().map(|text| self.text(text)).unwrap_or_default(),
            },
            _ => UseInputs::default(),
        }
    }

    /// Checks args for the used action and for its links, before any of them runs.
    fn checked(&self, given: UseInputs, used: UnitId) -> Result<UseInputs, StepError> {
        let program = &self.plan.program;
        let actions = program.linked_from(used).into_iter().map(|unit| &program.units[unit].action);
        for action in actions.filter(|action| !action.args.is_empty()) {
            let args = self.within_limits(given_args(action, &given.args).into())?;
            let faults: Vec<_> = (check_args(action, &args).into_iter())
                .map(|problem| format!("{} {}", problem.field.unwrap_or_default(), problem.message))
                .collect();
            if !faults.is_empty() {
                let message =
                    format!("`with` does not suit `{}`: {}", action.id, faults.join("; "));
                return Err(StepError::new(ErrorKind::Start, message));
            }
        }
        Ok(given)
    }

    async fn output(&self, body: &StepResult, last: &Produced) -> Result<Decision, StepError> {
        let action = self.action();
        let is_stopped = self.mode.visible().is_some_and(|visible| visible.is_stopped);
        let returns = action.flow().and_then(|flow| flow.returns.as_ref()).filter(|_| !is_stopped);
        let returned = returns.map(|input| self.within_limits(self.input(input))).transpose()?;
        if body.status != StepStatus::Completed {
            return Ok(Decision::Output {
                value: returned.unwrap_or_default(),
                matched: Vec::new(),
            });
        }
        let value = match (returned, &action.output) {
            (None, None) => {
                return verdict(action, &value_of(last)).await.map(Decision::Matched);
            }
            (Some(value), None) => value,
            (Some(value), Some(ty)) => {
                typed_value(ty, convert(ty, value)).map_err(of_wrong_type)?
            }
            (None, Some(ty)) => typed_output(ty, last).map_err(of_wrong_type)?,
        };
        Ok(Decision::Output { matched: verdict(action, &value).await?, value })
    }

    /// Checks a value's size and depth. A flow can pass a value from step to step, growing it each
    /// time.
    fn within_limits(&self, value: Value) -> Result<Value, StepError> {
        let (limit, (bytes, depth)) =
            (self.plan.catalog.host().limits().output_bytes, measure(&value));
        let why = if bytes > limit {
            format!("a value is larger than the output limit of {limit} bytes")
        } else if depth > MAX_DEPTH {
            format!("a value is nested past the limit of {MAX_DEPTH} levels")
        } else {
            return Ok(value);
        };
        Err(StepError::new(ErrorKind::Limit, why))
    }
}

/// The list, if that is all that a text holds.
fn json_list(text: &str) -> Option<Value> {
    let text = strip_escapes(text);
    let text = text.trim_start_matches('\u{feff}').trim();
    text.starts_with('[').then(|| serde_json::from_str(text).ok())?
}

/// The output of a flow's last step, as a value of the flow's declared type.
fn typed_output(ty: &Type, produced: &Produced) -> Result<Value, String> {
    match produced {
        Produced::Step(report) if report.output.is_string() => typed_answer(ty, &stdout_of(report)),
        _ => typed_value(ty, convert(ty, value_of(produced))),
    }
}
