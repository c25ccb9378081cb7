//! Names that every model accepts for a tool.

use std::collections::HashSet;

/// Models allow 64 characters, and some agents put a prefix before ours.
const MAX_NAME: usize = 48;

/// A tool name that models accept: the end of `name`, with `_` for each unsafe character.
pub fn model_name(name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    ending(&name.chars().map(allowed).collect::<String>(), MAX_NAME).into()
}

/// Like `model_name`, with a number before the name if it is in `taken`. The result is added there.
pub fn unique_model_name(name: &str, taken: &mut HashSet<String>) -> String {
    let wanted = model_name(name);
    let numbered = (2..).map(|number| format!("t{number}_{}", ending(&wanted, MAX_NAME - 8)));
    let mut candidates = [wanted.clone()].into_iter().chain(numbered);
    candidates.find(|name| !name.is_empty() && taken.insert(name.clone())).unwrap_or_default()
}

fn ending(ascii: &str, length: usize) -> &str {
    &ascii[ascii.len().saturating_sub(length)..]
}
