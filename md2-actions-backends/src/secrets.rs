use std::env;

use serde_json::Value;

/// Keys that must not reach an event, a journal or an error.
#[derive(Default, Clone)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// A shorter value is not hidden: it is a dummy key, such as `ollama`, and may well be an
    /// ordinary word.
    const MIN_BYTES: usize = 8;

    /// The keys that a child process inherits, as far as their names tell.
    pub(crate) fn from_environment() -> Self {
        let mut secrets = Self::default();
        for (name, value) in env::vars_os() {
            if Self::is_named(&name.to_string_lossy()) {
                secrets.add(&value.to_string_lossy());
            }
        }
        secrets
    }

    /// Whether a variable with this name holds a key.
    pub(crate) fn is_named(name: &str) -> bool {
        const ENDINGS: [&str; 5] = ["API_KEY", "ACCESS_KEY", "TOKEN", "SECRET", "AUTHORIZATION"];
        let name = name.to_ascii_uppercase().replace('-', "_");
        ENDINGS.iter().any(|ending| name.ends_with(ending))
    }

    /// Like `is_named`, for a header or a variable that the settings read. It accepts more endings,
    /// since these are more likely to hold a key.
    pub(crate) fn is_named_in_settings(name: &str) -> bool {
        const ENDINGS: [&str; 3] = ["-KEY", "APIKEY", "-AUTH"];
        let name = name.to_ascii_uppercase().replace('_', "-");
        Self::is_named(&name) || ENDINGS.iter().any(|ending| name.ends_with(ending))
    }

    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() >= Self::MIN_BYTES {
            // A key that holds another one must go first, or its remainder would show.
            let place = self.0.partition_point(|other| other.len() > secret.len());
            self.0.insert(place, secret.into());
        }
    }

    /// Adds a key that may follow a scheme, such as `Bearer`.
    pub(crate) fn add_last_word(&mut self, value: &str) {
        self.add(value.split_whitespace().last().unwrap_or_default());
    }

    pub(crate) fn hide(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, "[hidden]");
            }
        }
    }

    pub(crate) fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            _ => {}
        }
    }
}
