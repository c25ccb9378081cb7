//! JSON and YAML to one tree of values, within the limits.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::node::Path;
use crate::syntax::FrontMatter;
use crate::{Code, Diagnostic, Limits, Refusal};

/// Limits the total size of all field paths. Each diagnostic holds a path, so one long key above
/// many values could otherwise take up much memory.
const MAX_PATH_BYTES: usize = 32 << 20;

pub(crate) struct Parsed {
    pub(crate) value: Value,
    pub(crate) repeated_keys: Vec<String>,
}

pub(crate) fn parse_json(text: &str, limits: Limits) -> Result<Parsed, Refusal> {
    let budget = Budget::new(limits);
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = budget.root().deserialize(&mut json).and_then(|value| json.end().map(|()| value));
    parsed.map(|value| budget.parsed(value)).map_err(|error| {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        budget.refusal(text, at, "JSON", &error)
    })
}

/// Checks a value that was not parsed from text against the limits that the parsers apply.
pub(super) fn parse_value(value: Value, limits: Limits) -> Result<Value, Refusal> {
    let checked = Budget::new(limits).root().deserialize(value);
    checked.map_err(|error| Refusal::new(Code::Limit, error.to_string()))
}

pub(crate) fn parse_header(
    text: &str,
    parts: &FrontMatter,
    limits: Limits,
) -> Result<Parsed, Refusal> {
    if !parts.closed {
        let problem = Diagnostic::error(Code::Syntax, "the front matter is never closed");
        return Err(problem.with_help("end it with an unindented `---` line").into());
    }
    parse_yaml(text, parts.header.clone(), limits)
}

/// Parses this part of a file.
pub(crate) fn parse_yaml(
    text: &str,
    part: Range<usize>,
    limits: Limits,
) -> Result<Parsed, Refusal> {
    let (start, header) = (part.start, &text[part]);
    let budget = Budget::new(limits);
    if let Some(error) = bracket_error(header) {
        let is_deep = matches!(error.kind(), granit_parser::ErrorKind::RecursionLimitExceeded);
        budget.exceeded.set(is_deep);
        let reason = if is_deep { too_deep(limits) } else { error.info() };
        let at = start + error.marker().byte_offset().unwrap_or_default();
        return Err(budget.refusal(text, at, "YAML", &reason));
    }
    match budget.root().deserialize(serde_yaml::Deserializer::from_str(header)) {
        Ok(Value::Null) => Ok(budget.parsed(Map::new().into())),
        Ok(value) => Ok(budget.parsed(value)),
        Err(error) => {
            let at = start + error.location().map_or(0, |location| location.index());
            budget
                .exceeded
                .set(budget.exceeded.get() || error.to_string().contains("limit exceeded"));
            Err(budget.refusal(text, at, "YAML", &error))
        }
    }
}

/// libyaml takes quadratic time on deep brackets, before any limit of ours could stop it, so a
/// header with many goes through a parser that bounds its depth first.
fn bracket_error(yaml: &str) -> Option<granit_parser::ScanError> {
    const HARMLESS: usize = 256;
    if yaml.bytes().filter(|byte| b"[{".contains(byte)).count() <= HARMLESS {
        return None;
    }
    granit_parser::Parser::new_from_str(yaml).find_map(Result::err)
}

fn too_deep(limits: Limits) -> String {
    format!("it is nested past the limit of {} levels", limits.nesting)
}

struct Budget {
    limits: Limits,
    values: Cell<usize>,
    /// The bytes of all keys and strings. They are limited because YAML aliases can repeat a long
    /// text.
    text_bytes: Cell<usize>,
    path_bytes: Cell<usize>,
    exceeded: Cell<bool>,
    repeated_keys: RefCell<Vec<String>>,
}

impl Budget {
    fn new(limits: Limits) -> Self {
        let (values, text_bytes, path_bytes, exceeded, repeated_keys) = Default::default();
        Self { limits, values, text_bytes, path_bytes, exceeded, repeated_keys }
    }

    fn root(&self) -> Seed<'_> {
        Seed { budget: self, path: Path::Root, depth: 0, key_bytes: 0 }
    }

    fn parsed(&self, value: Value) -> Parsed {
        Parsed { value, repeated_keys: self.repeated_keys.take() }
    }

    fn exceed<E: de::Error>(&self, message: String) -> E {
        self.exceeded.set(true);
        E::custom(message)
    }

    fn spend_text<E: de::Error>(&self, text: &str) -> Result<(), E> {
        self.text_bytes.update(|bytes| bytes + text.len());
        let limit = self.limits.file_bytes;
        if self.text_bytes.get() > limit.saturating_mul(2) {
            return Err(
                self.exceed(format!("its aliases expand past the size limit of {limit} bytes"))
            );
        }
        Ok(())
    }

    fn refusal(&self, text: &str, at: usize, language: &str, error: &dyn fmt::Display) -> Refusal {
        let error = error.to_string();
        let reason = error.split(" at line ").next().unwrap_or_default();
        let mut problem = if self.exceeded.get() {
            Diagnostic::error(Code::Limit, reason.rsplit(": ").next().unwrap_or_default())
        } else {
            Diagnostic::error(Code::Syntax, format!("not valid {language}: {reason}"))
        };
        if language == "YAML" && !self.exceeded.get() {
            problem = problem.with_help(
                "quote text that holds `: ` or starts with punctuation, or that holds `{` or `,` inside brackets, and indent with spaces",
            );
        }
        let at = text.floor_char_boundary(at);
        let line = text[at..].lines().next().unwrap_or_default();
        if language == "YAML"
            && !self.exceeded.get()
            && text[..at].ends_with('{')
            && line.starts_with('{')
        {
            problem.message = "YAML reads a value that starts with `{{` as an object".into();
            problem = problem.with_help("quote it");
        }
        problem.span = Some(at..text.ceil_char_boundary(at + 1));
        problem.into()
    }
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    budget: &'a Budget,
    path: Path<'a>,
    depth: usize,
    /// The length of the keys in the path.
    key_bytes: usize,
}

impl Seed<'_> {
    fn child<'b>(&'b self, path: Path<'b>) -> Seed<'b> {
        let key_bytes = self.key_bytes + if let Path::Key(_, key) = path { key.len() } else { 0 };
        Seed { budget: self.budget, path, depth: self.depth + 1, key_bytes }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        let Budget { limits, values, path_bytes, .. } = self.budget;
        path_bytes.update(|bytes| bytes + self.key_bytes);
        values.update(|count| count + 1);
        if self.depth > limits.nesting {
            return Err(self.budget.exceed(too_deep(*limits)));
        }
        if values.get() > limits.values {
            return Err(self
                .budget
                .exceed(format!("it holds more than the limit of {} values", limits.values)));
        }
        if path_bytes.get() > MAX_PATH_BYTES {
            let message =
                format!("its field paths add up past the limit of {MAX_PATH_BYTES} bytes");
            return Err(self.budget.exceed(message));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain value, with no tag")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i128<E: de::Error>(self, number: i128) -> Result<Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u128<E: de::Error>(self, number: u128) -> Result<Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        let finite = serde_json::Number::from_f64(number);
        finite.map(Value::Number).ok_or_else(|| E::custom("a number must be finite"))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.budget.spend_text(text).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) =
            access.next_element_seed(self.child(Path::Index(&self.path, items.len())))?
        {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            self.budget.spend_text(&key)?;
            let path = Path::Key(&self.path, &key);
            let value = access.next_value_seed(self.child(path))?;
            if entries.contains_key(&key) {
                self.budget.repeated_keys.borrow_mut().push(path.to_string());
            }
            entries.insert(key, value);
        }
        Ok(entries.into())
    }
}
