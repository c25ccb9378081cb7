//! Takes the values of a run's `secrets` out of what it reports.

use std::cmp::Reverse;

use serde_json::Value;

pub(crate) const HIDDEN: &str = "[hidden]";
/// A shorter line of a secret, such as a bracket, is too common to be hidden by itself.
const SHORTEST_LINE: usize = 8;

/// Texts that must not be shown.
#[derive(Default, Clone)]
#[allow(missing_debug_implementations, reason = "it would print them")]
pub struct Secrets {
    /// The texts to hide, the longest first.
    texts: Vec<String>,
    /// The name and value of each secret's environment variable.
    pub(crate) variables: Vec<(String, String)>,
}

impl Secrets {
    pub(crate) fn add(&mut self, name: &str, value: &str) {
        if self.variables.iter().any(|(known, _)| known == name) {
            return;
        }
        self.variables.push((name.into(), value.into()));
        self.add_text(value);
    }

    /// Adds a text to hide, in each form in which it is likely to be printed.
    pub fn add_text(&mut self, value: &str) {
        let value = value.trim();
        // A command that prints JSON would show it in this form.
        let quoted = Value::from(value).to_string();
        // A key of several lines is often printed with other line ends, or line by line.
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
        for form in [value, &quoted[1..quoted.len() - 1]].into_iter().chain(lines) {
            if !form.is_empty() && !self.texts.iter().any(|known| known == form) {
                self.texts.push(form.into());
            }
        }
        self.texts.sort_by_key(|secret| Reverse(secret.len()));
    }

    /// Replaces each secret in `text` by `[hidden]`. Returns whether there was any.
    pub fn hide(&self, text: &mut String) -> bool {
        let has_secret = self.texts.iter().any(|secret| text.contains(secret));
        if has_secret {
            *text = self.scan(text, true).0;
        }
        has_secret
    }

    /// Like `hide`, for each key and value in a JSON value.
    pub fn hide_in(&self, value: &mut Value) -> bool {
        match value {
            _ if self.texts.is_empty() => false,
            Value::String(text) => self.hide(text),
            Value::Number(number) => {
                let mut digits = number.to_string();
                let has_secret = self.hide(&mut digits);
                if has_secret {
                    *value = digits.into();
                }
                has_secret
            }
            Value::Array(items) => {
                items.iter_mut().fold(false, |found, item| self.hide_in(item) | found)
            }
            Value::Object(fields) => {
                let mut found = false;
                for (mut key, mut field) in std::mem::take(fields) {
                    found |= self.hide(&mut key) | self.hide_in(&mut field);
                    fields.insert(key, field);
                }
                found
            }
            Value::Null | Value::Bool(_) => false,
        }
    }

    /// Hides the secrets in the next piece of a stream. A suffix that may be the start of a secret
    /// is kept in `held` until the next piece arrives.
    pub fn hide_in_stream(&self, held: &mut String, piece: String) -> String {
        if self.texts.is_empty() {
            return piece;
        }
        let text = std::mem::take(held) + &piece;
        let (shown, rest) = self.scan(&text, false);
        *held = rest.into();
        shown
    }

    /// Returns the text with its secrets hidden, and the suffix that may be the start of a secret.
    /// If the text `is_whole`, nothing can follow it, so that suffix is empty.
    fn scan<'a>(&self, mut text: &'a str, is_whole: bool) -> (String, &'a str) {
        let firsts: Vec<_> = self.texts.iter().filter_map(|secret| secret.chars().next()).collect();
        let mut shown = String::with_capacity(text.len());
        while let Some(at) = text.find(&firsts[..]) {
            shown += &text[..at];
            text = &text[at..];
            if !is_whole
                && self
                    .texts
                    .iter()
                    .any(|secret| secret.len() > text.len() && secret.starts_with(text))
            {
                return (shown, text);
            }
            let secret = self.texts.iter().find(|secret| text.starts_with(*secret));
            let length = secret.map_or(text.ceil_char_boundary(1), String::len);
            shown += if secret.is_some() { HIDDEN } else { &text[..length] };
            text = &text[length..];
        }
        (shown + text, "")
    }
}
