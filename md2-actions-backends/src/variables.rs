//! Environment variables in settings: `${NAME}`, `${NAME:-default}` and `${env:NAME}`.

use std::collections::BTreeMap;
use std::path::Path;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::secrets::Secrets;

/// Fills in variables, and notes the keys among them.
pub(crate) struct Variables<'a> {
    pub(crate) root: &'a Path,
    pub(crate) secrets: &'a mut Secrets,
}

impl Variables<'_> {
    /// `template` with its variables filled in. `key` names the setting in an error.
    pub(crate) fn expand(&mut self, key: &str, template: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), template.to_owned());
        while let Some((before, inside, after)) = split_at_variable(&rest) {
            expanded += before;
            let (name, default) = match inside.split_once(":-") {
                Some((name, default)) => (name, Some(default)),
                None => (inside, None),
            };
            let name = name.strip_prefix("env:").unwrap_or(name);
            if name.starts_with("input:") {
                return Err(format!(
                    "`{key}` has `${{{name}}}`, which an editor asks for; use an environment variable"
                ));
            }
            if !is_name(name) {
                // Text that is not a variable's name, such as `${1}`, is left for a shell.
                expanded += &format!("${{{inside}}}");
                rest = after.into();
                continue;
            }
            let value = self.read(name).filter(|value| !value.is_empty() || default.is_none());
            rest = match (value, default) {
                (Some(value), _) => {
                    expanded += &value;
                    after.into()
                }
                // A default may hold variables itself.
                (None, Some(default)) => format!("{default}{after}"),
                (None, None) => {
                    return Err(format!(
                        "`{key}` needs the environment variable `{name}`, which is not set"
                    ));
                }
            };
        }
        Ok(expanded + &rest)
    }

    pub(crate) fn expand_headers(
        &mut self,
        templates: &BTreeMap<String, String>,
    ) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for (name, template) in templates {
            let value = self.expand(name, template)?;
            if Secrets::is_named_in_settings(name) {
                self.secrets.add_last_word(&value);
            }
            match (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) {
                (Ok(name), Ok(value)) => headers.insert(name, value),
                _ => {
                    return Err(format!(
                        "the header `{name}` has a character that HTTP does not allow"
                    ));
                }
            };
        }
        Ok(headers)
    }

    fn read(&mut self, name: &str) -> Option<String> {
        if name == "workspaceFolder" {
            return Some(std::path::absolute(self.root).ok()?.display().to_string());
        }
        let value = std::env::var(name).ok()?;
        if Secrets::is_named_in_settings(name) {
            self.secrets.add(&value);
        }
        Some(value)
    }
}

/// What is before the first `${`, what is inside up to its own `}`, and what follows.
fn split_at_variable(text: &str) -> Option<(&str, &str, &str)> {
    let (before, tail) = text.split_once("${")?;
    let mut depth = 0;
    for (at, character) in tail.char_indices() {
        match character {
            '}' if depth == 0 => return Some((before, &tail[..at], &tail[at + 1..])),
            '}' => depth -= 1,
            '{' => depth += 1,
            _ => {}
        }
    }
    None
}

/// Whether this can be a variable's name. Windows has names such as `ProgramFiles(x86)`.
fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.()".contains(c))
}
