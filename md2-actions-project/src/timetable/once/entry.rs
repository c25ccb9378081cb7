//! An entry of the schedule file, in a form that md² accepts and keeps.
//!
//! md² refuses the whole file if any context has a kind that it does not know, or a value that is
//! not text. When it saves the file, it drops unknown keys, but keeps each text in a context. So
//! this library's own keys are packed, as JSON, into one value of the context.
//!
//! An older entry that has them as keys of its own is read too, and is packed when the file is next
//! written.

use md2_actions_runner::Request;
use serde_json::{Map, Value, json};

type Fields = Map<String, Value>;

/// The context key whose value holds this library's keys, as JSON.
const PACKED: &str = "md2ActionsRequest";
/// Marks a running entry that md² wrote as claimed by this library.
const CLAIM: &str = "md2ActionsClaim";
/// The id of a running entry's run, once that has begun to wait for a person.
pub(super) const WAITING_RUN: &str = "waitingRun";
const MD2_KINDS: [&str; 6] = ["project", "card", "file", "folder", "diagram", "merge-conflict"];
/// The keys that only md² writes.
const MD2_KEYS: [&str; 3] = ["failure", "conversationId", "accountId"];
/// The keys of a request that md² would drop. It keeps `prompt`, with another meaning.
pub(super) const INPUT_KEYS: [&str; 9] = [
    "args",
    "params",
    "agent",
    "model",
    "thinkingLevel",
    "permissionMode",
    "data",
    "conversation",
    "followUp",
];

fn is_md2s(fields: &Fields) -> bool {
    MD2_KEYS.iter().any(|key| fields.contains_key(*key))
}

/// Whether md² itself is running an entry. It takes none of this library's locks.
pub(super) fn is_run_by_md2(fields: &Fields) -> bool {
    is_md2s(fields) && !fields.contains_key(CLAIM)
}

pub(super) fn note_claim(entry: &mut Value) {
    if entry.as_object().is_some_and(is_md2s) {
        entry[CLAIM] = true.into();
    }
}

/// Packs the keys that md² would drop or refuse, and removes the claim of an entry that has ended.
pub(super) fn tidy(entry: &mut Value) {
    let Some(fields) = entry.as_object_mut() else { return };
    let has_ended = fields.get("status").is_some_and(|status| status != "running");
    if has_ended {
        fields.remove(CLAIM);
    }
    let Some(mut packed) = packed_in(fields) else { return };
    packed.extend(fields.remove_entry(WAITING_RUN));
    if has_ended {
        packed.remove(WAITING_RUN);
    }
    let Value::Object(context) = fields.entry("context").or_insert(json!({ "kind": "project" }))
    else {
        return;
    };
    context.remove(PACKED);
    let mut refused: Fields = context.clone();
    refused.retain(|key, value| match value.as_str() {
        Some(text) => key == "kind" && !MD2_KINDS.contains(&text),
        None => true,
    });
    context.retain(|key, _| !refused.contains_key(key));
    context.entry("kind").or_insert("project".into());
    if !refused.is_empty() {
        packed.insert("context".into(), refused.into());
    }
    let typed_text = (!is_md2s(fields)).then_some("prompt");
    for key in INPUT_KEYS.into_iter().chain(typed_text) {
        packed.extend(fields.remove_entry(key));
    }
    if !packed.is_empty() {
        fields["context"][PACKED] = Value::Object(packed).to_string().into();
    }
}

/// What is packed already, or `None` if that has been damaged.
fn packed_in(fields: &Fields) -> Option<Fields> {
    match fields.get("context").and_then(|context| context.get(PACKED)) {
        Some(text) => serde_json::from_str(text.as_str()?).ok(),
        None => Some(Fields::new()),
    }
}

/// Moves the packed keys back into the entry. A key that the entry has already keeps its value.
pub(super) fn unpack(fields: &mut Fields) {
    let Some(mut packed) = packed_in(fields) else { return };
    if is_md2s(fields) && packed.contains_key("prompt") && !fields.contains_key("prompt") {
        // md² has added its keys to an entry of ours, whose `prompt` is still only typed text.
        fields.insert("typedPrompt".into(), packed.remove("prompt").unwrap_or_default());
    }
    if let Some(Value::Object(context)) = fields.get_mut("context") {
        context.remove(PACKED);
        if let Some(Value::Object(refused)) = packed.remove("context") {
            context.extend(refused);
        }
    }
    for (key, value) in packed {
        fields.entry(key).or_insert(value);
    }
}

/// The run that an unpacked entry stands for.
pub(super) fn request(mut fields: Fields) -> Result<Request, String> {
    if let Some(Value::Object(context)) = fields.get_mut("context") {
        if context.contains_key(PACKED) {
            return Err(format!("its inputs in `context.{PACKED}` are not a JSON object"));
        }
        context.retain(|key, value| value.is_string() || key == "paths");
    }
    let mut whole_prompt = None;
    if is_md2s(&fields) {
        whole_prompt = fields.remove("prompt").filter(|text| text != "");
        let typed = fields.remove("typedPrompt");
        fields.extend(typed.map(|text| ("prompt".into(), text)));
    }
    let read = || {
        let whole_prompt = serde_json::from_value(whole_prompt.unwrap_or_default())?;
        let mut request: Request = serde_json::from_value(fields.into())?;
        request.whole_prompt = whole_prompt;
        Ok(request)
    };
    read().map_err(|error: serde_json::Error| error.to_string())
}
