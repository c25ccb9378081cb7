use std::fmt;

use serde_json::Value;

/// The type of an argument or an output.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Type {
    /// Any text.
    String,
    /// One of these texts.
    Enum(Vec<String>),
    /// Any JSON number.
    Number,
    /// True or false.
    Boolean,
    /// A list of values of this type.
    Array(Box<Type>),
    /// An object with these fields.
    Object(Vec<Field>),
    /// An object with any fields.
    Map,
    /// Any JSON value: the element of an array that declares no `items`.
    Any,
    /// A whole number.
    Integer,
}

/// An argument, or a field of an object.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its key.
    pub name: String,
    /// What it means.
    pub description: Option<String>,
    /// Its type.
    pub ty: Type,
    /// Whether a value must be given. Always false for a field with a default.
    pub required: bool,
    /// The value if none is given.
    pub default: Option<Value>,
}

impl Field {
    /// An optional field.
    pub fn new(name: &str, ty: Type) -> Self {
        Self { name: name.into(), description: None, ty, required: false, default: None }
    }
}

impl Type {
    /// Reads what a person typed: text as it is for a string, and as JSON for other types.
    ///
    /// What does not parse stays text, so that checking it names the expected type.
    pub fn parse(&self, text: &str) -> Value {
        let parsed = match self {
            Self::String | Self::Enum(_) => None,
            Self::Boolean => text.trim().to_lowercase().parse().ok().map(Value::Bool),
            // People also type `.5`, `+3` and `007`.
            Self::Number | Self::Integer => serde_json::from_str(text)
                .ok()
                .or_else(|| text.trim().parse::<i64>().ok().map(Value::from))
                .or_else(|| {
                    serde_json::Number::from_f64(text.trim().parse().ok()?).map(Value::from)
                }),
            _ => serde_json::from_str(text).ok(),
        };
        parsed.unwrap_or_else(|| text.into())
    }

    /// Whether a value of this type can have something at the dotted path.
    pub(crate) fn has_path(&self, path: &str) -> bool {
        path.split('.').try_fold(self, Self::at).is_some()
    }

    /// The type of the field or item at `key`.
    pub(crate) fn at(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map | Self::Any => Some(&Self::Any),
            Self::Array(item) => key.parse::<usize>().ok().map(|_| &**item),
            Self::Object(fields) => {
                fields.iter().find(|field| field.name == key).map(|field| &field.ty)
            }
            _ => None,
        }
    }

    pub(crate) fn accepts(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Enum(choices), Value::String(text)) => choices.contains(text),
            (Self::Array(item), Value::Array(items)) => {
                items.iter().all(|element| item.accepts(element))
            }
            (Self::Object(fields), Value::Object(values)) => {
                let fits = |field: &Field| {
                    values.get(&field.name).map_or(!field.required, |v| field.ty.accepts(v))
                };
                fields.iter().all(fits)
                    && values.keys().all(|key| fields.iter().any(|field| field.name == *key))
            }
            (Self::Integer, Value::Number(number)) => {
                number.as_f64().is_some_and(|number| number.fract() == 0.0)
            }
            (Self::String, Value::String(_))
            | (Self::Number, Value::Number(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Map, Value::Object(_))
            | (Self::Any, _) => true,
            _ => false,
        }
    }
}

/// Writes the type as TypeScript would, such as `{ tags?: string[] }`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => f.write_str("string"),
            Self::Enum(choices) => write!(f, "\"{}\"", choices.join("\" | \"")),
            Self::Number => f.write_str("number"),
            Self::Integer => f.write_str("integer"),
            Self::Boolean => f.write_str("boolean"),
            Self::Array(item) => write!(f, "{item}[]"),
            Self::Object(fields) => {
                let mark = |field: &Field| if field.required { "" } else { "?" };
                let fields: Vec<_> = fields
                    .iter()
                    .map(|field| format!("{}{}: {}", field.name, mark(field), field.ty))
                    .collect();
                write!(f, "{{ {} }}", fields.join(", "))
            }
            Self::Map => f.write_str("object"),
            Self::Any => f.write_str("any"),
        }
    }
}
