//! Checks values against a JSON Schema, and names the fields that do not fit.

use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

/// Checks values against one JSON Schema. It never fetches a `$ref`.
#[derive(Debug)]
pub struct Checker(jsonschema::Validator);

/// A schema that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InvalidSchema(pub(crate) String);

/// One way in which a value does not fit its schema.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The field, such as `user.tags[1]`. Empty for the value as a whole.
    pub path: String,
    /// What is wrong. It never quotes the value, which may be long or secret.
    pub message: String,
}

impl Checker {
    /// Compiles a schema.
    ///
    /// # Errors
    /// If it is not valid, or refers to another document.
    pub fn new(schema: &Value) -> Result<Self, InvalidSchema> {
        let built = jsonschema::options().offline().should_validate_formats(false).build(schema);
        built.map(Self).map_err(|error| InvalidSchema(error.to_string()))
    }

    /// One violation for each field that does not fit, sorted by path.
    pub fn check(&self, value: &Value) -> Vec<Violation> {
        let found = self.0.iter_errors(value).flat_map(|error| violations(&error, value));
        one_for_each_path(found.collect())
    }
}

pub(crate) fn one_for_each_path(mut found: Vec<Violation>) -> Vec<Violation> {
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|a, b| a.path == b.path);
    found
}

/// Converts one error. jsonschema reports a missing or unknown field at its object, so such an
/// error is moved to the field, where people look for it.
fn violations(error: &ValidationError, root: &Value) -> Vec<Violation> {
    let path = field_path(error.instance_path().as_str(), root);
    let about = |field: &str, message: &str| Violation {
        path: child(&path, field),
        message: message.into(),
    };
    match error.kind() {
        ValidationErrorKind::Required { property } => {
            vec![about(property.as_str().unwrap_or_default(), "is required")]
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            unexpected.iter().map(|field| about(field, "is not a known field")).collect()
        }
        _ => {
            let message = error.masked().to_string().trim_start_matches("value ").to_owned();
            vec![Violation { path, message }]
        }
    }
}

pub(crate) fn child(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

fn field_path(pointer: &str, root: &Value) -> String {
    let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
    let (mut path, mut value) = (String::new(), root);
    for key in keys {
        (path, value) = match key.parse::<usize>() {
            Ok(index) if value.is_array() => (format!("{path}[{index}]"), &value[index]),
            _ => (child(&path, &key), &value[&key]),
        };
    }
    path
}

impl Violation {
    /// The field's path with `root` in front, such as `args.user.tags[1]`.
    pub fn path_in(&self, root: &str) -> String {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        format!("{root}{dot}{}", self.path)
    }
}

impl fmt::Display for InvalidSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not a usable JSON Schema: {}", self.0)
    }
}

impl std::error::Error for InvalidSchema {}
