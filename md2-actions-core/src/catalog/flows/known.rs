//! What can be known of a value before a flow runs.

use std::fmt;

use serde_json::Value;

use super::Find;
use crate::flow::{Input, Step, Task};
use crate::{Action, Field, Kind, Type};

#[derive(Clone)]
pub(super) enum Known {
    Anything,
    /// Text of no declared type, which is converted to whichever is wanted.
    Text,
    Declared(Type),
    /// Written in the file.
    Literal(Value),
    /// A list with exactly these items.
    List(Vec<Known>),
    /// A list of any length.
    Many(Box<Known>),
    Object(Vec<(String, Known)>),
    /// One item of a written list.
    OneOf(Vec<Known>),
}

impl Known {
    pub(super) fn of_action(action: Option<&Action>) -> Self {
        match action.map(|action| (&action.output, action.kind())) {
            Some((Some(output), _)) => Self::Declared(output.clone()),
            Some((None, Kind::Command | Kind::Agent)) => Self::Text,
            _ => Self::Anything,
        }
    }

    /// A step's output. Under `each` it is a list, unless `is_attempt` asks for one attempt's.
    pub(super) fn of_step(step: &Step, is_attempt: bool, find: Find) -> Self {
        let inner = |step| Self::of_step(step, false, find);
        let once = match &step.task {
            Task::Use { action, .. } => Self::of_action(find(action)),
            Task::InPlace(action) => Self::of_action(Some(action)),
            Task::Steps(steps) => match steps.last() {
                Some(last) if last.guards.is_empty() && !is_attempt => inner(last),
                _ => Self::Anything,
            },
            Task::Parallel(steps) => Self::List(steps.iter().map(inner).collect()),
            Task::Ask(_) => {
                let approved = ("approved".into(), Self::Declared(Type::Boolean));
                let choice = (!step.options.is_empty())
                    .then(|| ("choice".into(), Self::Declared(Type::Enum(step.options.clone()))));
                Self::Object(
                    [approved, ("text".into(), Self::Text)].into_iter().chain(choice).collect(),
                )
            }
            Task::MoveTo(_) | Task::Fail(_) | Task::RemoveWorktree => Self::Text,
            Task::Value(value) | Task::Stop(value) => Self::of_written(value),
        };
        if step.each.is_some() && !is_attempt { Self::Many(once.into()) } else { once }
    }

    /// What the shape of a written value tells, without the types of its placeholders.
    fn of_written(input: &Input) -> Self {
        match input {
            Input::Literal(value) => Self::Literal(value.clone()),
            Input::Text(_) if input.sole_placeholder().is_some() => Self::Anything,
            Input::Text(_) => Self::Text,
            Input::List(items) => Self::List(items.iter().map(Self::of_written).collect()),
            Input::Object(entries) => Self::Object(
                entries.iter().map(|(key, entry)| (key.clone(), Self::of_written(entry))).collect(),
            ),
        }
    }

    /// Its type in an expression, where text of no declared type may read as anything.
    pub(super) fn into_type(self) -> Type {
        match self {
            Self::Declared(ty) => ty,
            Self::Many(item) => Type::Array(item.into_type().into()),
            Self::List(_) => Type::Array(Type::Any.into()),
            Self::Object(entries) => Type::Object(
                entries
                    .into_iter()
                    .map(|(key, entry)| Field::new(&key, entry.into_type()))
                    .collect(),
            ),
            Self::Anything | Self::Text | Self::Literal(_) | Self::OneOf(_) => Type::Any,
        }
    }

    /// What is known of the value at a dotted path. `None` if there can be no such path.
    pub(super) fn at_path(self, path: &str) -> Option<Self> {
        path.split('.').filter(|key| !key.is_empty()).try_fold(self, Self::at)
    }

    fn at(self, key: &str) -> Option<Self> {
        match self {
            Self::Anything => Some(self),
            Self::Text | Self::Literal(_) => None,
            Self::Declared(ty) => ty.at(key).cloned().map(Self::Declared),
            Self::List(items) => items.into_iter().nth(key.parse().ok()?),
            Self::Many(item) => key.parse::<usize>().ok().map(|_| *item),
            Self::Object(entries) => {
                entries.into_iter().find(|(name, _)| name == key).map(|(_, entry)| entry)
            }
            Self::OneOf(choices) => {
                let found: Vec<_> =
                    choices.into_iter().filter_map(|choice| choice.at(key)).collect();
                (!found.is_empty()).then_some(Self::OneOf(found))
            }
        }
    }

    /// The keys that it is known to have.
    pub(super) fn keys(&self) -> Vec<String> {
        match self {
            Self::Declared(Type::Object(fields)) => {
                fields.iter().map(|field| field.name.clone()).collect()
            }
            Self::Object(entries) => entries.iter().map(|(key, _)| key.clone()).collect(),
            Self::Declared(Type::Array(_)) | Self::Many(_) => vec!["0".into()],
            Self::List(items) => (0..items.len()).map(|index| index.to_string()).collect(),
            Self::OneOf(choices) => choices.iter().flat_map(Self::keys).collect(),
            _ => Vec::new(),
        }
    }

    /// What is known of one item, if `each` can iterate over this value.
    pub(super) fn item(self) -> Option<Self> {
        match self {
            Self::Anything | Self::OneOf(_) | Self::Declared(Type::Any) => Some(Self::Anything),
            Self::Text
            | Self::Literal(Value::String(_))
            | Self::Declared(Type::String | Type::Enum(_)) => Some(Self::Text),
            Self::Declared(Type::Array(item)) => Some(Self::Declared(*item)),
            Self::List(items) if items.is_empty() => Some(Self::Anything),
            Self::List(items) => Some(Self::OneOf(items)),
            Self::Many(item) => Some(*item),
            Self::Declared(_) | Self::Literal(_) | Self::Object(_) => None,
        }
    }

    /// Whether it can be of the wanted type. What depends on the value is left to the run.
    pub(super) fn fits(&self, wanted: &Type) -> bool {
        match (self, wanted) {
            (Self::Anything | Self::Text | Self::Literal(Value::Null), _) | (_, Type::Any) => true,
            (Self::Declared(ty), _) => overlaps(ty, wanted),
            (Self::Literal(Value::String(text)), _) => wanted.accepts(&wanted.parse(text)),
            (Self::Literal(value), _) => wanted.accepts(value),
            // Literal items such as those of `[18, 20]` are accepted where text is wanted.
            (Self::OneOf(choices), Type::String) => choices
                .iter()
                .all(|choice| matches!(choice, Self::Literal(_)) || choice.fits(wanted)),
            (Self::OneOf(choices), _) => choices.iter().any(|choice| choice.fits(wanted)),
            (Self::List(items), Type::Array(item)) => items.iter().all(|known| known.fits(item)),
            (Self::Many(known), Type::Array(item)) => known.fits(item),
            (Self::Object(_), Type::Map) => true,
            (Self::Object(entries), Type::Object(fields)) => {
                let given = |field: &Field| entries.iter().find(|(name, _)| *name == field.name);
                entries.iter().all(|(name, _)| wanted.at(name).is_some())
                    && fields.iter().all(|field| {
                        given(field).map_or(!field.required, |(_, known)| known.fits(&field.ty))
                    })
            }
            _ => false,
        }
    }
}

/// Whether a value of one declared type can be of another. Fields that are not wanted are dropped.
fn overlaps(given: &Type, wanted: &Type) -> bool {
    match (given, wanted) {
        (Type::Enum(given), Type::Enum(wanted)) => {
            given.iter().any(|choice| wanted.contains(choice))
        }
        (Type::Array(given), Type::Array(wanted)) => overlaps(given, wanted),
        (Type::Object(_), Type::Object(fields)) => fields.iter().all(|field| {
            given.at(&field.name).map_or(!field.required, |ty| overlaps(ty, &field.ty))
        }),
        (Type::Any, _)
        | (_, Type::Any)
        | (Type::String | Type::Enum(_), Type::String | Type::Enum(_))
        | (Type::Number | Type::Integer, Type::Number | Type::Integer)
        | (Type::Boolean, Type::Boolean)
        | (Type::Map | Type::Object(_), Type::Map | Type::Object(_)) => true,
        _ => false,
    }
}

impl fmt::Display for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// How many items of a list are shown.
        const SHOWN: usize = 5;
        let join = |items: &[Self], between| {
            let shown = items.iter().take(SHOWN).map(Self::to_string);
            shown.chain((items.len() > SHOWN).then(|| "…".into())).collect::<Vec<_>>().join(between)
        };
        match self {
            Self::Anything => f.write_str("any"),
            Self::Text => f.write_str("text"),
            Self::Declared(ty) => ty.fmt(f),
            Self::Literal(value) => value.fmt(f),
            Self::List(items) => write!(f, "[{}]", join(items, ", ")),
            Self::Many(item) => write!(f, "{item}[]"),
            Self::Object(entries) => {
                let entries: Vec<_> =
                    entries.iter().map(|(key, entry)| format!("{key}: {entry}")).collect();
                write!(f, "{{ {} }}", entries.join(", "))
            }
            Self::OneOf(choices) => f.write_str(&join(choices, " | ")),
        }
    }
}
