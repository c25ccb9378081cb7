//! Checks values against a JSON Schema, and names the fields that do not fit.

#[cfg_attr(not(feature = "json-schema"), path = "no_validator.rs")]
mod validator;

use std::fmt;

use serde_json::Value;

use validator::Validator;

/// Checks values against one JSON Schema. It never fetches a `$ref`.
#[derive(Debug)]
pub struct Checker(Validator);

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
    /// If it is not valid or refers to another document, or the feature `json-schema` is off.
    pub fn new(schema: &Value) -> Result<Self, InvalidSchema> {
        Validator::new(schema).map(Self).map_err(InvalidSchema)
    }

    /// One violation for each field that does not fit, sorted by path.
    pub fn check(&self, value: &Value) -> Vec<Violation> {
        one_for_each_path(self.0.violations(value))
    }
}

pub(crate) fn one_for_each_path(mut found: Vec<Violation>) -> Vec<Violation> {
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|a, b| a.path == b.path);
    found
}

pub(crate) fn child(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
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
