//! Checks a value against a declared type.
//!
//! The result is that of a [`Checker`](crate::Checker) with the type's schema. Every run with args
//! comes here, and compiling that schema would take longer than the rest of a run's start.

use std::collections::HashSet;

use md2_actions_core::{Field, Type};
use serde_json::{Map, Value};

use crate::Violation;
use crate::check::{child, one_for_each_path};

/// Past this many choices, a message names only the first few.
const MAX_NAMED_CHOICES: usize = 3;

/// One violation for each field of `value` that does not fit `ty`, sorted by path.
pub fn violations(ty: &Type, value: &Value) -> Vec<Violation> {
    let mut found = Vec::new();
    visit(ty, value, "", &mut found);
    one_for_each_path(found)
}

fn visit(ty: &Type, value: &Value, path: &str, found: &mut Vec<Violation>) {
    match (ty, value) {
        (Type::Array(item), Value::Array(items)) => {
            for (index, value) in items.iter().enumerate() {
                visit(item, value, &format!("{path}[{index}]"), found);
            }
        }
        (Type::Object(fields), Value::Object(given)) => visit_fields(fields, given, path, found),
        _ => found
            .extend(mismatch(ty, value).map(|message| Violation { path: path.into(), message })),
    }
}

fn visit_fields(
    fields: &[Field],
    given: &Map<String, Value>,
    path: &str,
    found: &mut Vec<Violation>,
) {
    let about =
        |name: &str, message: &str| Violation { path: child(path, name), message: message.into() };
    let mut declared = 0;
    for field in fields {
        match given.get(&field.name) {
            Some(value) => {
                declared += 1;
                visit(&field.ty, value, &child(path, &field.name), found);
            }
            None if field.required => found.push(about(&field.name, "is required")),
            None => {}
        }
    }
    if given.len() != declared {
        let names: HashSet<_> = fields.iter().map(|field| &field.name).collect();
        let unknown = given.keys().filter(|name| !names.contains(name));
        found.extend(unknown.map(|name| about(name, "is not a known field")));
    }
}

/// What is wrong with the value itself, whatever it holds.
fn mismatch(ty: &Type, value: &Value) -> Option<String> {
    let (name, fits) = match ty {
        Type::Enum(choices) if value.is_string() => {
            return (!choices.iter().any(|choice| value == choice)).then(|| not_one_of(choices));
        }
        Type::String | Type::Enum(_) => ("string", value.is_string()),
        Type::Number => ("number", value.is_number()),
        Type::Integer => ("integer", value.as_f64().is_some_and(|number| number.fract() == 0.0)),
        Type::Boolean => ("boolean", value.is_boolean()),
        Type::Array(_) => ("array", value.is_array()),
        Type::Object(_) | Type::Map => ("object", value.is_object()),
        _ => return None,
    };
    (!fits).then(|| format!("is not of type \"{name}\""))
}

fn not_one_of(choices: &[String]) -> String {
    let mut names: Vec<_> =
        choices.iter().map(|choice| Value::from(&**choice).to_string()).collect();
    if names.len() > MAX_NAMED_CHOICES {
        names.truncate(MAX_NAMED_CHOICES - 1);
        names.push(format!("{} other candidates", choices.len() - names.len()));
    }
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("is not one of {} or {last}", others.join(", ")),
        _ => format!("is not one of {}", names.concat()),
    }
}
