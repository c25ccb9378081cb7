//! JSON values as text.

use serde_json::Value;

/// A string as it is, and any other value as JSON.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// A value for a person to read: like [`text_of`], but JSON is indented, and `null` is nothing.
pub fn readable(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => format!("{value:#}"),
    }
}

/// About how many bytes a value holds, and how deeply it nests.
pub fn measure(value: &Value) -> (usize, usize) {
    let add = |(bytes, depth): (usize, usize), inner: &Value| {
        let (inner_bytes, inner_depth) = measure(inner);
        (bytes + inner_bytes, depth.max(inner_depth + 1))
    };
    match value {
        Value::String(text) => (text.len().max(1), 0),
        Value::Array(items) => items.iter().fold((1, 1), add),
        Value::Object(fields) => fields.values().fold((1, 1), add),
        _ => (1, 0),
    }
}

/// Finds a number that is too large for 64 bits, and so was parsed as a float.
pub fn huge_number(value: &Value, is_wanted: fn(f64) -> bool) -> Option<&Value> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| huge_number(item, is_wanted)),
        Value::Object(fields) => fields.values().find_map(|field| huge_number(field, is_wanted)),
        Value::Number(number) if number.is_f64() => {
            let size = number.as_f64()?.abs();
            (size >= i64::MAX as f64 && is_wanted(size)).then_some(value)
        }
        _ => None,
    }
}
