//! Names that every model accepts for a tool and for its inputs.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::key::Name;

/// Models allow 64 characters, and some agents put a prefix before ours.
const MAX_NAME: usize = 48;

/// A tool name that models accept: the end of `name`, with `_` for each unsafe character.
pub fn model_name(name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    ending(&name.chars().map(allowed).collect::<String>(), MAX_NAME).into()
}

/// Like `model_name`, with a number before the name if it is in `taken`. The result is added there.
pub(super) fn unique_model_name(name: &str, taken: &mut HashSet<String>) -> String {
    let wanted = model_name(name);
    let numbered = (2..).map(|number| format!("t{number}_{}", ending(&wanted, MAX_NAME - 8)));
    let mut candidates = [wanted.clone()].into_iter().chain(numbered);
    candidates.find(|name| !name.is_empty() && taken.insert(name.clone())).unwrap_or_default()
}

/// Like `model_name`, with a hash of `name` at its end. No other name gets the same, and it is the
/// same in every process.
pub fn hashed_model_name(name: &str) -> String {
    let hash = Name::of(name).hex();
    let readable = model_name(name);
    format!("{}_{hash}", ending(readable.trim_matches('_'), MAX_NAME - hash.len() - 1))
}

/// The inputs of a tool that a model knows by other names.
///
/// Anthropic refuses a whole request if one input's name has other characters than letters, digits
/// and `_.-`, or more than 64.
#[derive(Debug, Default)]
pub struct InputNames(Vec<(String, String)>);

impl InputNames {
    /// Renames the properties of an object's schema that need it. Each gets its own name as its title.
    pub fn rename(schema: &mut Value) -> Self {
        let mut renamed = Vec::new();
        let Some(Value::Object(properties)) = schema.get_mut("properties") else {
            return Self(renamed);
        };
        let mut taken: HashSet<_> = properties.keys().cloned().collect();
        for (own, mut property) in std::mem::take(properties) {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
            if (1..=64).contains(&own.len()) && own.chars().all(is_allowed) {
                properties.insert(own, property);
                continue;
            }
            let plain = Some(model_name(&own))
                .filter(|plain| !plain.is_empty() && own.is_ascii() && taken.insert(plain.clone()));
            let alias = plain.unwrap_or_else(|| hashed_model_name(&own));
            if let Some(keywords) = property.as_object_mut() {
                keywords.entry("title").or_insert(own.as_str().into());
            }
            properties.insert(alias.clone(), property);
            renamed.push((alias, own));
        }
        for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some((alias, _)) = renamed.iter().find(|(_, own)| name == own) {
                *name = alias.as_str().into();
            }
        }
        Self(renamed)
    }

    /// Gives the inputs that a model wrote their own names back.
    pub fn restore(&self, input: &mut Map<String, Value>) {
        for (alias, own) in &self.0 {
            if let Some(value) = input.remove(alias) {
                input.insert(own.clone(), value);
            }
        }
    }
}

fn ending(ascii: &str, length: usize) -> &str {
    &ascii[ascii.len().saturating_sub(length)..]
}
