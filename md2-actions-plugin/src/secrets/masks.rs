//! Hides secrets in a record so that a resume can put them back.
//!
//! A journal holds `[hidden]`, and beside it where each secret stood and which variable has it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Form, HIDDEN, Secrets};
use crate::key::Name;

/// Something with texts that later steps may read.
pub trait Maskable: Clone {
    /// Shows `visit` each such part, with the name of its field. Journals hold those names.
    fn each_part(&mut self, visit: &mut dyn FnMut(&str, Part));
}

/// A text or a value of a [`Maskable`].
#[derive(Debug)]
pub enum Part<'a> {
    /// A text.
    Text(&'a mut String),
    /// Any JSON value.
    Value(&'a mut Value),
}

/// Where the secrets were hidden in one record.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Masks {
    secrets: Vec<Reference>,
    /// By field, and there by the number of the text.
    texts: BTreeMap<String, Vec<MaskedText>>,
    /// Whether a secret was the key of an object, where it cannot be put back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_in_key: bool,
}

/// One form of one variable's value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Reference {
    variable: String,
    form: usize,
    /// Enough of a hash to notice another value, and too little to find this one.
    check: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MaskedText {
    /// Its position among the strings and numbers of its field.
    index: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_number: bool,
    /// The offset of each `[hidden]`, and the index of its secret.
    places: Vec<(usize, usize)>,
}

impl Reference {
    fn to(form: &Form) -> Self {
        let check = Name::of(&form.text).short();
        Self { variable: form.variable.clone(), form: form.index, check }
    }
}

impl Masks {
    /// Whether nothing was hidden.
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && !self.is_in_key
    }

    /// The names of the variables whose values were hidden.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(|secret| &*secret.variable)
    }

    /// Whether a secret was hidden in this field.
    pub fn covers(&self, field: &str) -> bool {
        self.is_in_key || self.texts.contains_key(field)
    }

    /// The masks of these fields alone.
    pub fn only(&self, fields: &[&str]) -> Self {
        let mut masks = Self { is_in_key: false, ..self.clone() };
        masks.texts.retain(|field, _| fields.contains(&field.as_str()));
        masks
    }

    fn index_of(&mut self, form: &Form) -> usize {
        let is_it = |known: &Reference| known.form == form.index && known.variable == form.variable;
        self.secrets.iter().position(is_it).unwrap_or_else(|| {
            self.secrets.push(Reference::to(form));
            self.secrets.len() - 1
        })
    }
}

impl Secrets {
    /// A copy of `record` with its secrets hidden, or `None` if it has none. `record` is left as it is.
    pub fn masked<T: Maskable>(&self, record: &mut T) -> Option<(T, Masks)> {
        if self.is_empty() {
            return None;
        }
        let mut masks = Masks::default();
        let mut has_secret = false;
        record.each_part(&mut |_, part| {
            masks.is_in_key |= matches!(&part, Part::Value(value) if self.is_in_key(value));
            each_leaf(part, &mut |leaf| has_secret |= self.occurs_in(&leaf.text()));
        });
        if !has_secret && !masks.is_in_key {
            return None;
        }
        let mut hidden = record.clone();
        each_numbered_leaf(&mut hidden, |field, index, leaf| {
            let mut places = Vec::new();
            let mut text = leaf.text().into_owned();
            if self.hide_each(&mut text, |at, form| places.push((at, masks.index_of(form)))) {
                let was_number = matches!(leaf, Part::Value(Value::Number(_)));
                let masked = MaskedText { index, was_number, places };
                masks.texts.entry(field.into()).or_default().push(masked);
                leaf.set(text);
            }
        });
        if masks.is_in_key {
            hidden.each_part(&mut |_, part| {
                if let Part::Value(value) = part {
                    self.hide_in(value);
                }
            });
        }
        Some((hidden, masks))
    }

    fn is_in_key(&self, value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| self.is_in_key(item)),
            Value::Object(fields) => {
                fields.iter().any(|(key, field)| self.occurs_in(key) || self.is_in_key(field))
            }
            _ => false,
        }
    }

    /// Puts the secrets back. The error says, for a person, which one cannot be.
    pub fn unmask(&self, record: &mut impl Maskable, masks: &Masks) -> Result<(), String> {
        if masks.is_in_key {
            return Err("a secret as a key, which the journal does not keep".into());
        }
        if masks.texts.is_empty() {
            return Ok(());
        }
        let value_of = |wanted: &Reference| {
            let form = self.forms.iter().find(|form| Reference::to(form) == *wanted);
            form.map(|form| &*form.text).ok_or_else(|| {
                format!("the secret {}, which has changed or is unset", wanted.variable)
            })
        };
        let values = masks.secrets.iter().map(value_of).collect::<Result<Vec<_>, _>>()?;
        let mut left = masks.texts.values().map(Vec::len).sum::<usize>();
        each_numbered_leaf(record, |field, index, leaf| {
            let texts = masks.texts.get(field).map_or(&[][..], Vec::as_slice);
            let Ok(found) = texts.binary_search_by_key(&index, |text| text.index) else { return };
            let Some(text) = filled_in(&leaf.text(), &texts[found].places, &values) else { return };
            left -= 1;
            match (leaf, text.parse()) {
                (Part::Value(value), Ok(number)) if texts[found].was_number => {
                    *value = Value::Number(number);
                }
                (leaf, _) => leaf.set(text),
            }
        });
        if left == 0 { Ok(()) } else { Err("a secret, and its record was altered".into()) }
    }
}

fn filled_in(hidden: &str, places: &[(usize, usize)], values: &[&str]) -> Option<String> {
    let mut text = String::new();
    let mut from = 0;
    for &(at, secret) in places {
        hidden.get(at..)?.strip_prefix(HIDDEN)?;
        text += hidden.get(from..at)?;
        text += values.get(secret)?;
        from = at + HIDDEN.len();
    }
    Some(text + &hidden[from..])
}

impl Part<'_> {
    fn text(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Value(value) => {
                value.as_str().map_or_else(|| value.to_string().into(), Into::into)
            }
        }
    }

    fn set(self, text: String) {
        match self {
            Self::Text(old) => *old = text,
            Self::Value(old) => *old = text.into(),
        }
    }
}

/// Visits each string and number of a record, with its field and its position there.
fn each_numbered_leaf(record: &mut impl Maskable, mut visit: impl FnMut(&str, usize, Part)) {
    let mut counts = BTreeMap::<String, usize>::new();
    record.each_part(&mut |field, part| {
        let count = counts.entry(field.into()).or_default();
        each_leaf(part, &mut |leaf| {
            visit(field, *count, leaf);
            *count += 1;
        });
    });
}

fn each_leaf(part: Part, visit: &mut dyn FnMut(Part)) {
    match part {
        Part::Value(Value::Null | Value::Bool(_)) => {}
        Part::Value(Value::Array(items)) => {
            items.iter_mut().for_each(|item| each_leaf(Part::Value(item), visit));
        }
        Part::Value(Value::Object(fields)) => {
            // Whether objects keep their order depends on how the program was built.
            let sorted: BTreeMap<_, _> = fields.iter_mut().collect();
            sorted.into_values().for_each(|field| each_leaf(Part::Value(field), visit));
        }
        leaf => visit(leaf),
    }
}

impl Maskable for Value {
    fn each_part(&mut self, visit: &mut dyn FnMut(&str, Part)) {
        visit("value", Part::Value(self));
    }
}
