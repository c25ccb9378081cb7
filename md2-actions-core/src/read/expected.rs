//! What a value should be, and what it is, in words.

use std::fmt;

use serde_json::Value;

use crate::shape::Shape;

#[derive(Clone, Copy)]
pub(super) enum Expected {
    Flag,
    Count(u32, u32),
    Amount,
    List,
    Object,
    Text,
}

impl Expected {
    pub(super) fn of(shape: &Shape) -> Self {
        match *shape {
            Shape::Flag | Shape::FlagOr(_) => Self::Flag,
            Shape::Count(least, most) => Self::Count(least, most),
            Shape::Amount => Self::Amount,
            Shape::List(_) => Self::List,
            Shape::Map(_) | Shape::Object(..) => Self::Object,
            _ => Self::Text,
        }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag => f.write_str("true or false"),
            Self::Count(least, most) => write!(f, "a whole number from {least} to {most}"),
            Self::Amount => f.write_str("a number above zero"),
            Self::List => f.write_str("a list"),
            Self::Object => f.write_str("an object"),
            Self::Text => f.write_str("text"),
        }
    }
}

pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => format!("the number {number}"),
        Value::String(_) => "text".into(),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
    }
}
