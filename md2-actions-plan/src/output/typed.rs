//! Reads an answer as a value of the declared type.

use md2_actions_core::Type;
use md2_actions_schema::{conform, fit};
use serde_json::Value;

const MAX_VIOLATIONS: usize = 20;
/// Broken JSON is parsed again from each bracket in it. This limits the long parses that may fail.
const MAX_LONG_FAILURES: usize = 64;

/// JSON that stands somewhere in a longer text.
struct Candidate {
    value: Value,
    is_fenced: bool,
}

/// Reads text as a value of `ty`. The JSON may stand in a code fence, and a string needs no quotes.
pub fn typed_answer(ty: &Type, text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let is_text = matches!(ty, Type::String | Type::Enum(_));
    let error = match serde_json::from_str::<Value>(text) {
        Ok(value) if is_text && !value.is_string() => return typed_value(ty, text.into()),
        Ok(value) => return typed_value(ty, value),
        Err(error) => error,
    };
    // A text answer may well contain a code fence, so it is unwrapped only if it is all one fence.
    let is_one_fence = text.starts_with("```") && text.ends_with("```");
    if *ty == Type::String && !(is_one_fence && text.matches("\n```").count() == 1) {
        return Ok(text.into());
    }
    match fenced_answer(ty, text)? {
        Some(value) if !is_text || value.is_string() => typed_value(ty, value),
        _ if is_text => typed_value(ty, text.into()),
        _ => Err(format!("it is not JSON ({error})")),
    }
}

/// The JSON in a code fence, unless the text has other JSON that might be the answer instead.
fn fenced_answer(ty: &Type, text: &str) -> Result<Option<Value>, String> {
    const AMBIGUOUS: &str = "it holds several JSON values, and which is the answer is not clear";
    let candidates = candidates(text).ok_or(AMBIGUOUS)?;
    let (rivals, others): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|candidate| resembles(ty, &candidate.value));
    if rivals.iter().any(|rival| rival.value != rivals[0].value) {
        return Err(AMBIGUOUS.into());
    }
    // If no value resembles the type, another is checked, so the agent learns what is wrong with it.
    let likeliest = if rivals.is_empty() { others } else { rivals };
    Ok(likeliest.into_iter().rfind(|candidate| candidate.is_fenced).map(|fenced| fenced.value))
}

/// Each value that fills a fence, and each object or list elsewhere. `None` if that costs too much.
fn candidates(text: &str) -> Option<Vec<Candidate>> {
    let (mut candidates, mut rest, mut long_failures) = (Vec::new(), text, 0);
    while let Some(at) = rest.find(['{', '[', '`']) {
        let (start, after_mark) = (&rest[at..], &rest[at + 1..]);
        let fence_body = start.strip_prefix("```").and_then(after_language);
        let body = fence_body.unwrap_or(start);
        let mut values = serde_json::Deserializer::from_str(body).into_iter::<Value>();
        rest = after_mark.trim_start_matches('`');
        match values.next() {
            Some(Ok(value)) => {
                let after = &body[values.byte_offset()..];
                let closed =
                    after.trim_start().strip_prefix("```").filter(|_| fence_body.is_some());
                if closed.is_some() || value.is_object() || value.is_array() {
                    rest = closed.unwrap_or(after);
                    candidates.push(Candidate { value, is_fenced: closed.is_some() });
                }
            }
            // Brackets in prose fail at once, and only a long failure costs anything.
            Some(Err(error)) if error.line() > 2 || error.column() > 200 => {
                long_failures += 1;
                if long_failures > MAX_LONG_FAILURES {
                    return None;
                }
            }
            _ => {}
        }
    }
    Some(candidates)
}

/// The text after a fence's opening line. That line holds at most a language name, so it is short.
fn after_language(fence: &str) -> Option<&str> {
    let line = &fence[..fence.floor_char_boundary(80)];
    Some(&fence[line.find('\n')? + 1..])
}

/// Whether a value looks meant to be of this type, be it right or wrong.
fn resembles(ty: &Type, value: &Value) -> bool {
    match (ty, value) {
        (Type::Object(fields), Value::Object(given)) => {
            fields.iter().any(|field| given.contains_key(&field.name))
        }
        (Type::Array(item), Value::Array(items)) => {
            items.first().is_none_or(|first| resembles(item, first))
        }
        (Type::String | Type::Enum(_), Value::String(_))
        | (Type::Number | Type::Integer, Value::Number(_))
        | (Type::Boolean, Value::Bool(_))
        | (Type::Map, Value::Object(_))
        | (Type::Any, _) => true,
        _ => false,
    }
}

/// Checks a value against a type. The error lists what does not fit.
pub fn typed_value(ty: &Type, value: Value) -> Result<Value, String> {
    let value = conform(ty, value, false);
    let violations = fit::violations(ty, &value);
    let lines: Vec<_> = violations
        .iter()
        .take(MAX_VIOLATIONS)
        .map(|violation| format!("{} {}", violation.path_in("output"), violation.message))
        .collect();
    if lines.is_empty() { Ok(value) } else { Err(lines.join("; ")) }
}
