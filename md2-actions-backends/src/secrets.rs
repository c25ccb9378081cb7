use std::env;

use serde_json::Value;

/// Keys that must not reach an event, a journal or an error.
#[derive(Default, Clone)]
pub(crate) struct Secrets {
    all: md2_actions_plugin::Secrets,
    /// Those that are not the value of a variable that the runner hides by itself.
    own: md2_actions_plugin::Secrets,
    in_environment: Vec<String>,
}

impl Secrets {
    /// A shorter value is not hidden: it is a dummy key, such as `ollama`, and may well be an
    /// ordinary word.
    const MIN_BYTES: usize = 8;

    /// The keys that a child process inherits, as far as their names tell.
    pub(crate) fn from_environment() -> Self {
        let mut secrets = Self::default();
        for (name, value) in env::vars_os() {
            if Self::is_named(&name.to_string_lossy()) {
                secrets.in_environment.push(value.to_string_lossy().trim().into());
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
        if secret.trim().len() >= Self::MIN_BYTES {
            self.all.add_text(secret);
            if !self.in_environment.iter().any(|known| known == secret.trim()) {
                self.own.add_text(secret);
            }
        }
    }

    /// Adds a key that may follow a scheme, such as `Bearer`.
    pub(crate) fn add_last_word(&mut self, value: &str) {
        self.add(value.split_whitespace().last().unwrap_or_default());
    }

    pub(crate) fn hide(&self, text: &mut String) {
        self.all.hide(text);
    }

    /// Like `hide`, for a step's output. It leaves the environment's keys to the runner, which can
    /// give later steps the true value.
    pub(crate) fn hide_own(&self, text: &mut String) {
        self.own.hide(text);
    }

    pub(crate) fn hide_own_in(&self, value: &mut Value) {
        self.own.hide_in(value);
    }

    pub(crate) fn hidden(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.hide(&mut text);
        text
    }

    pub(crate) fn hide_in(&self, value: &mut Value) {
        self.all.hide_in(value);
    }

    /// Hides the keys in the next piece of a stream. An end that may be the start of a key is moved
    /// to `held`, and put before the next piece.
    pub(crate) fn hide_in_stream(&self, held: &mut String, piece: &mut String) {
        *piece = self.all.hide_in_stream(held, std::mem::take(piece));
    }
}
