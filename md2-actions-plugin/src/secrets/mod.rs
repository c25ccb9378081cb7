//! Hides secrets in what is shown, stored, asked or sent to a model.

mod masks;

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use md2_actions_core::text::strip_escapes;
use serde_json::Value;

pub use masks::{Maskable, Masks, Part};

pub(crate) const HIDDEN: &str = "[hidden]";

/// A shorter part of a secret, such as a bracket on a line of its own, is too common to be hidden.
const SHORTEST_PART: usize = 8;
/// A shorter start or end of a secret tells next to nothing.
const SHORTEST_FRAGMENT: usize = 4;

/// Texts that must not be shown. Each is replaced by `[hidden]`.
///
/// The runner hides the secrets of the environment by itself. An executor needs this only for a key
/// that it gets elsewhere.
///
/// ```
/// let mut secrets = md2_actions_plugin::Secrets::default();
/// secrets.add_text("plum-tree-4711");
///
/// let mut message = String::from("the key plum-tree-4711 has expired");
/// secrets.hide(&mut message);
/// assert_eq!(message, "the key [hidden] has expired");
/// ```
#[derive(Default, Clone)]
pub struct Secrets {
    forms: Vec<Form>,
    finder: OnceLock<AhoCorasick>,
}

/// One way in which a secret may be printed.
#[derive(Clone)]
struct Form {
    text: String,
    /// The environment variable that holds the secret, or nothing.
    variable: String,
    /// Its index in [`forms_of`].
    index: usize,
}

impl Secrets {
    /// Adds a text to hide, in each form in which it is likely to be printed.
    pub fn add_text(&mut self, value: &str) {
        self.add_variable("", value);
    }

    /// Like `add_text`, for the value of an environment variable, which [`unmask`](Self::unmask) can put back.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        for (index, text) in forms_of(value).into_iter().enumerate() {
            if !text.is_empty() {
                self.forms.push(Form { text, variable: name.into(), index });
            }
        }
        self.finder.take();
    }

    /// Whether there is nothing to hide.
    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    fn finder(&self) -> &AhoCorasick {
        self.finder.get_or_init(|| {
            let texts = self.forms.iter().map(|form| &form.text);
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts);
            finder.expect("only gigabytes of secrets are too many")
        })
    }

    fn occurs_in(&self, text: &str) -> bool {
        !self.is_empty() && (self.finder().is_match(text) || self.uncoloured(text).is_some())
    }

    /// The text without its terminal sequences, if one stands inside a secret, as after `grep --color`.
    fn uncoloured(&self, text: &str) -> Option<String> {
        let Cow::Owned(plain) = strip_escapes(text) else { return None };
        let mut rest = String::new();
        self.finder().replace_all_with(text, &mut rest, |_, _, rest| {
            rest.push('\0');
            true
        });
        self.finder().is_match(&*strip_escapes(&rest)).then_some(plain)
    }

    /// Hides each secret in `text`. Returns whether there was any.
    pub fn hide(&self, text: &mut String) -> bool {
        self.hide_each(text, |_, _| {})
    }

    /// Like `hide`, and tells `found` of each secret, with its offset in the new text.
    fn hide_each(&self, text: &mut String, mut found: impl FnMut(usize, &Form)) -> bool {
        if !self.occurs_in(text) {
            return false;
        }
        if let Some(plain) = self.uncoloured(text) {
            *text = plain;
        }
        let mut shown = String::with_capacity(text.len());
        self.finder().replace_all_with(text, &mut shown, |secret, _, shown| {
            found(shown.len(), &self.forms[secret.pattern().as_usize()]);
            shown.push_str(HIDDEN);
            true
        });
        *text = shown;
        true
    }

    /// Like `hide`, for each key and value in a JSON value.
    pub fn hide_in(&self, value: &mut Value) -> bool {
        let mut found = false;
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => found = self.hide(text),
            Value::Number(number) => {
                let mut digits = number.to_string();
                found = self.hide(&mut digits);
                if found {
                    *value = digits.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| found |= self.hide_in(item)),
            Value::Object(fields) => {
                for (mut key, mut field) in std::mem::take(fields) {
                    found |= self.hide(&mut key) | self.hide_in(&mut field);
                    fields.insert(key, field);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
        found
    }

    /// Hides the secrets in the next piece of a stream. An end that may be the start of a secret is
    /// kept in `held` until the next piece arrives.
    pub fn hide_in_stream(&self, held: &mut String, piece: String) -> String {
        if self.is_empty() {
            return piece;
        }
        let mut text = std::mem::take(held) + &piece;
        let cut_sequence = text.split_off(unfinished_sequence(&text));
        if let Some(plain) = self.uncoloured(&text) {
            text = plain;
        }
        let mut end = self.unfinished_secret(&text, 0).min(self.unfinished_in_colour(&text));
        for secret in self.finder().find_iter(&text) {
            if secret.start() < end && end < secret.end() {
                end = self.unfinished_secret(&text, secret.end());
            }
        }
        *held = text.split_off(end) + &cut_sequence;
        self.hide(&mut text);
        text
    }

    /// Where the last line begins, if that breaks off in a secret with terminal sequences in it. Otherwise the text's length.
    fn unfinished_in_colour(&self, text: &str) -> usize {
        const LONGEST_LINE: usize = 16 << 10;
        let start = text.rfind('\n').map_or(0, |end| end + 1);
        let start = text.ceil_char_boundary(start.max(text.len().saturating_sub(LONGEST_LINE)));
        let Cow::Owned(plain) = strip_escapes(&text[start..]) else { return text.len() };
        if self.unfinished_secret(&plain, 0) < plain.len() { start } else { text.len() }
    }

    /// Where a secret begins that `text` breaks off in, at `from` or later. If none does, its length.
    fn unfinished_secret(&self, text: &str, from: usize) -> usize {
        let start_of = |Form { text: secret, .. }: &Form| {
            let first = secret.chars().next()?;
            let from =
                text.ceil_char_boundary(from.max((text.len() + 1).saturating_sub(secret.len())));
            let mut starts = text[from..].match_indices(first).map(|(at, _)| from + at);
            starts.find(|&at| secret.starts_with(&text[at..]))
        };
        self.forms.iter().filter_map(start_of).min().unwrap_or(text.len())
    }

    /// Removes what a cut between `head` and `tail` has left of a secret, which `hide` would not
    /// recognize.
    pub fn remove_fragments(&self, head: &mut String, tail: &mut String) {
        loop {
            let start = self.unfinished_secret(head, 0);
            if head.len() - start < SHORTEST_FRAGMENT {
                break;
            }
            head.truncate(start);
        }
        loop {
            let end_of = |Form { text: secret, .. }: &Form| {
                let mut ends = secret.char_indices().skip(1).map(|(at, _)| &secret[at..]);
                ends.find(|end| tail.starts_with(end)).map(str::len)
            };
            match self.forms.iter().filter_map(end_of).max() {
                Some(length @ SHORTEST_FRAGMENT..) => tail.replace_range(..length, ""),
                _ => break,
            }
        }
    }
}

/// Where a terminal sequence begins that `text` breaks off in. If none does, its length.
fn unfinished_sequence(text: &str) -> usize {
    const LONGEST: usize = 64;
    let from = text.ceil_char_boundary(text.len().saturating_sub(LONGEST));
    let is_open = |rest: &str| rest.chars().all(|c| matches!(c, '[' | '(' | ';' | ':' | '0'..='9'));
    let start = text[from..].rfind('\x1b').map(|at| from + at);
    start.filter(|at| is_open(&text[at + 1..])).unwrap_or(text.len())
}

/// The forms in which a secret is likely to be printed. Journals refer to them by index.
fn forms_of(value: &str) -> Vec<String> {
    let value = value.trim();
    let mut texts = vec![value.to_owned()];
    // A JSON secret may be printed in another layout.
    if let Ok(json) = serde_json::from_str(value) {
        add_long_strings(&json, &mut texts);
        texts[1..].sort_unstable();
    }
    let mut forms = Vec::new();
    for text in texts {
        let quoted = Value::from(&*text).to_string();
        // A key of several lines is often printed with other line ends, or line by line.
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_PART);
        let others = lines.chain([&quoted[1..quoted.len() - 1]]).filter(|other| *other != text);
        let others: Vec<_> = others.map(String::from).collect();
        forms.push(text);
        forms.extend(others);
    }
    forms
}

fn add_long_strings(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) if text.trim().len() >= SHORTEST_PART => texts.push(text.trim().into()),
        Value::Array(items) => items.iter().for_each(|item| add_long_strings(item, texts)),
        Value::Object(fields) => fields.values().for_each(|field| add_long_strings(field, texts)),
        _ => {}
    }
}

/// Whether a variable's name and value suggest a secret, though no action declares it as one.
pub fn looks_secret(name: &str, value: &str) -> bool {
    const KEYS: [&str; 8] = [
        "API_KEY",
        "APIKEY",
        "ACCESS_KEY",
        "PRIVATE_KEY",
        "SECRET_KEY",
        "SECRET",
        "TOKEN",
        "AUTHORIZATION",
    ];
    const PASSWORDS: [&str; 3] = ["PASSWORD", "PASSWD", "PASSPHRASE"];
    let name = name.to_ascii_uppercase().replace('-', "_");
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let value = value.trim();
    // Hiding a dummy, such as the key `ollama` or the password `postgres`, would garble prompts.
    let is_word = value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    value.len() >= SHORTEST_PART && (ends_in(&KEYS) || (ends_in(&PASSWORDS) && !is_word))
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
