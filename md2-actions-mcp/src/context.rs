//! The context that a model gives a call.

use md2_actions_core::{AppliesTo, Code, Context, Refusal};
use serde_json::{Value, json};

pub(super) fn schema() -> Value {
    let text = |description: &str| json!({ "type": "string", "description": description });
    json!({
        "type": "object",
        "description": "What to run it on. The default is the project. Paths start at its root.",
        "properties": {
            "kind": text("project, card, file, folder or selection."),
            "file": text("The card or the file."),
            "folder": text("The folder."),
            "paths": { "type": "array", "items": { "type": "string" }, "description": "Several files." },
            "selection": text("The selected text."),
            "startLine": { "type": "integer", "description": "Its first line, from 1." },
            "endLine": { "type": "integer", "description": "Its last line." },
            "language": text("The file's language, such as `rust`."),
            "document": text("The file's whole text."),
        },
        "required": ["kind"],
    })
}

/// What an action needs of its context, in words.
pub(super) fn describe(applies_to: &AppliesTo) -> Option<String> {
    let AppliesTo { filters, any_of, scopes, file_types, file_extensions, .. } = applies_to;
    let scopes: Vec<_> =
        scopes.iter().filter_map(|scope| Some(json!(scope).as_str()?.to_owned())).collect();
    let lists =
        [("scope", &scopes), ("file type", file_types), ("file extension", file_extensions)];
    let lists = any_of.iter().map(|(key, values)| (key.as_str(), values)).chain(lists);
    let lists = lists
        .filter(|(_, values)| !values.is_empty())
        .map(|(key, values)| format!("{key} {}", values.join(" or ")));
    let needs: Vec<_> =
        filters.iter().map(|(key, value)| format!("{key} {value}")).chain(lists).collect();
    (!needs.is_empty()).then(|| needs.join(", "))
}

pub(super) fn read(mut value: Value) -> Result<Context, Refusal> {
    if let Some(values) = value.as_object_mut() {
        values.retain(|_, value| !value.is_null());
        for number in values.values_mut().filter(|value| value.is_number()) {
            *number = number.to_string().into();
        }
    }
    serde_json::from_value(value)
        .map_err(|error| Refusal::new(Code::InvalidValue, format!("`_context`: {error}")))
}
