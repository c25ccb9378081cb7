//! Finds guards that always or never hold, from the values that their placeholders can have.

use serde_json::Value;

use super::Check;
use super::known::Known;
use super::layout::Viewpoint;
use crate::flow::{Detail, Guard, Step, Task, Test};
use crate::{Code, Diagnostic, ParamKind, Placeholder, Type};

pub(super) const STATUSES: [&str; 4] = ["completed", "failed", "cancelled", "skipped"];

/// The texts that a placeholder can give, if it gives any.
enum Range {
    OneOf(Vec<String>),
    Numbers,
    /// An object, or a name such as a file's. It is never false.
    Truthy,
    Anything,
}

impl Check<'_> {
    pub(super) fn guard(&mut self, step: &Step, guard: &Guard, at: Viewpoint) {
        let field = format!("{}.{}", step.field, guard.field());
        let problem = match (guard.value.sole_placeholder(), &guard.test) {
            (None, Test::IsTrue) => self.joined_values(guard, at).map(|problem| problem.at(field)),
            (None, _) => None,
            (Some(placeholder), Test::IsTrue) => {
                self.always_true(placeholder, step, at).map(|problem| problem.at(field))
            }
            (Some(placeholder), Test::Equals(expected)) => {
                never_equal(placeholder, &self.range(placeholder, at), &self.input(expected, at))
                    .map(|problem| problem.at(field + ".equals"))
            }
            (Some(placeholder), Test::Matches(condition)) => {
                let Range::OneOf(choices) = self.range(placeholder, at) else { return };
                let mut texts = choices.iter().map(String::as_str).chain([""]);
                let never = texts.all(|text| matches!(condition.is_match(text), Ok(false)));
                never.then(|| {
                    error(format!("matches no value of `{placeholder}`, so it never holds"))
                        .with_help(format!("the values are `{}`", choices.join("`, `")))
                        .at(field + ".condition")
                })
            }
        };
        if let Some(problem) = problem {
            self.report(problem);
        }
    }

    /// `false` and `0` stop being false once other text is joined to them.
    fn joined_values(&self, guard: &Guard, at: Viewpoint) -> Option<Diagnostic> {
        let is_flag = |placeholder: &&Placeholder| {
            matches!(
                self.placeholder(placeholder, at),
                Ok(Known::Declared(Type::Boolean | Type::Number | Type::Integer))
            )
        };
        (guard.value.placeholders().filter(is_flag).count() > 1).then(|| {
            error("this joins its values into one text, which holds even if all are false".into())
                .with_help("put one guard on a group of `steps`, and the next on the step in it")
        })
    }

    fn always_true(
        &self,
        placeholder: &Placeholder,
        step: &Step,
        at: Viewpoint,
    ) -> Option<Diagnostic> {
        let help = match self.range(placeholder, at) {
            Range::OneOf(choices) if choices.iter().all(|choice| Test::is_true(choice)) => {
                format!("write `{{ value: \"{placeholder}\", equals: {} }}`", choices.first()?)
            }
            Range::Truthy if matches!(placeholder, Placeholder::Step { .. }) => {
                "test one of its fields".into()
            }
            Range::Truthy => "compare it, with `value` and `equals`".into(),
            _ => return None,
        };
        let message = format!("`{placeholder}` is never empty or false, so this always holds");
        self.is_always_set(placeholder, step).then(|| error(message).with_help(help))
    }

    fn range(&self, placeholder: &Placeholder, at: Viewpoint) -> Range {
        let Ok(known) = self.placeholder(placeholder, at) else { return Range::Anything };
        match (placeholder, known) {
            (Placeholder::StepDetail { detail: Detail::Status, .. }, _) => {
                Range::OneOf(STATUSES.map(String::from).into())
            }
            (Placeholder::StepDetail { detail: Detail::ExitCode, .. } | Placeholder::Index, _)
            | (_, Known::Declared(Type::Number | Type::Integer)) => Range::Numbers,
            (Placeholder::Param(id), _) => {
                match self.action.params.iter().find(|param| param.id == *id) {
                    Some(param) if param.kind == ParamKind::Select => Range::OneOf(
                        param.options.iter().map(|option| option.value.clone()).collect(),
                    ),
                    _ => Range::Anything,
                }
            }
            (_, Known::Declared(Type::Enum(choices))) => Range::OneOf(choices),
            (_, Known::Declared(Type::Boolean)) => {
                Range::OneOf(vec!["true".into(), "false".into()])
            }
            (_, Known::Declared(Type::Object(_)) | Known::Object(_)) => Range::Truthy,
            (placeholder, _) if is_name(placeholder) => Range::Truthy,
            _ => Range::Anything,
        }
    }

    /// Whether a placeholder is sure to have a value when `reader` starts. If not, a guard may be
    /// asking just that.
    fn is_always_set(&self, placeholder: &Placeholder, reader: &Step) -> bool {
        let surely_ended = |id: &str| {
            let step = self.layout.called(id, Viewpoint::Step(reader.number)).next()?;
            let is_sure = self.layout.is_outermost(step) && self.layout.ending_of(reader).is_none();
            is_sure.then_some(step)
        };
        match placeholder {
            Placeholder::Arg(name) => {
                let arg = self.action.args.iter().find(|arg| arg.name == *name);
                arg.is_some_and(|arg| arg.required || arg.default.is_some())
            }
            Placeholder::Param(id) => {
                self.action.params.iter().any(|param| param.id == *id && param.required)
            }
            Placeholder::StepDetail { step, .. } => surely_ended(step).is_some(),
            Placeholder::Step { action, path } => surely_ended(action).is_some_and(|step| {
                let succeeded = step.guards.is_empty()
                    && !step.continue_on_error
                    && !matches!(step.task, Task::Steps(_));
                succeeded
                    && match Known::of_step(step, false, self.find) {
                        Known::Declared(ty) => is_required(&ty, path),
                        _ => path.is_empty(),
                    }
            }),
            placeholder => is_name(placeholder),
        }
    }
}

/// Whether it is the name of something, without which the run is refused.
fn is_name(placeholder: &Placeholder) -> bool {
    use Placeholder::{CardBranch, CardFile, CardId, RunId};
    matches!(placeholder, CardFile | CardId | CardBranch | RunId)
}

/// Whether each value of this type has something at the dotted path.
fn is_required(ty: &Type, path: &str) -> bool {
    let mut keys = path.split('.').filter(|key| !key.is_empty());
    let reached = keys.try_fold(ty, |ty, key| match ty {
        Type::Object(fields) => {
            fields.iter().find(|field| field.name == key && field.required).map(|field| &field.ty)
        }
        _ => None,
    });
    reached.is_some()
}

fn never_equal(placeholder: &Placeholder, range: &Range, expected: &Known) -> Option<Diagnostic> {
    let text = match expected {
        Known::Literal(Value::String(text)) => text.clone(),
        Known::Literal(value) => value.to_string(),
        Known::List(_) | Known::Object(_) => expected.to_string(),
        _ => return None,
    };
    // A step that did not run, or a field that was left out, reads as one of these.
    if matches!(text.as_str(), "" | "null") {
        return None;
    }
    let problem = error(format!("`{placeholder}` is never `{text}`, so this never holds"));
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    match range {
        Range::OneOf(choices) if choices.contains(&text) => None,
        Range::OneOf(choices) => {
            let problem = problem.offering(&text, choices.iter().map(String::as_str));
            Some(match usual_status(&text) {
                Some(meant) if *choices == STATUSES => problem.meaning(&text, meant),
                _ => problem,
            })
        }
        Range::Numbers => match number {
            None => Some(problem.with_help("it is a number; write one")),
            Some(_) if matches!(expected, Known::Literal(Value::Number(_))) => None,
            // Text is compared as text, and a number is never printed as `1.50` or `007`.
            Some(number) => {
                let is_printed = text == number.to_string() || text == format!("{number:?}");
                (!is_printed).then(|| problem.meaning(&text, &number.to_string()))
            }
        },
        Range::Truthy | Range::Anything => None,
    }
}

/// Our status for a word that people know from CI systems.
fn usual_status(word: &str) -> Option<&'static str> {
    match word {
        "success" | "succeeded" | "passed" | "ok" | "done" => Some("completed"),
        "failure" | "fail" | "error" => Some("failed"),
        _ => None,
    }
}

fn error(message: String) -> Diagnostic {
    Diagnostic::error(Code::InvalidValue, message)
}
