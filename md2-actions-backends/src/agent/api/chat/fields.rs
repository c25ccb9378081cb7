//! Puts the fields of a streamed message together, whether or not their meaning is known here.

use serde_json::Value;

use crate::agent::api::wire::{Object, append};

/// The fields whose text comes in pieces. Any other text, such as an id, comes whole or is repeated.
const STREAMED: [&str; 8] = [
    "content",
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "refusal",
    "summary",
    "text",
    "thinking",
];

/// Adds the fields of `delta` to `whole`, but for the `skipped` ones.
pub(super) fn merge(whole: &mut Object, delta: &Value, skipped: &[&str]) {
    for (key, new) in delta.as_object().into_iter().flatten() {
        match (whole.get_mut(key), new) {
            _ if new.is_null() || skipped.contains(&key.as_str()) => {}
            (_, Value::String(piece)) if STREAMED.contains(&key.as_str()) => {
                append(whole, key, piece)
            }
            (Some(_), Value::String(text)) if text.is_empty() => {}
            (Some(Value::Object(known)), Value::Object(_)) => merge(known, new, &[]),
            (Some(Value::Array(known)), Value::Array(new)) => extend(known, new),
            (None, Value::Array(new)) if new.is_empty() => {}
            (None, Value::Array(new)) => {
                let mut list = Vec::new();
                extend(&mut list, new);
                whole.insert(key.clone(), list.into());
            }
            _ => drop(whole.insert(key.clone(), new.clone())),
        }
    }
}

/// Appends items, and merges each into the last if it continues it. OpenRouter streams one block of
/// reasoning as many items, and signs their joined text.
fn extend(list: &mut Vec<Value>, new: &[Value]) {
    for item in new {
        let last = list.last_mut().filter(|last| continues(last, item));
        match last.and_then(Value::as_object_mut) {
            Some(last) => merge(last, item, &[]),
            None => list.push(item.clone()),
        }
    }
}

fn continues(last: &Value, item: &Value) -> bool {
    let is_text = matches!(
        item["type"].as_str(),
        Some("reasoning.text" | "reasoning.summary" | "text" | "thinking")
    );
    let is_signed = last["signature"].as_str().is_some_and(|signature| !signature.is_empty());
    let starts_anew = is_signed && last["signature"] != item["signature"];
    is_text && last["type"] == item["type"] && last["index"] == item["index"] && !starts_anew
}
