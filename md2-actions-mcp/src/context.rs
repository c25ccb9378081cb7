//! The context that a model gives a call.

use std::path::{Component, Path};

use md2_actions_core::{AppliesTo, Code, Context, Refusal};
use md2_actions_project::Project;
use serde_json::{Value, json};

/// The values that hold paths, one a line.
const PATH_KEYS: [&str; 7] = [
    "file",
    "folder",
    "diagram-file",
    "conflictFile",
    "conflictFiles",
    "conflict-file",
    "conflict-files",
];
/// The values that choose the folder of a run, or the card that it locks. Only a card's file gives them.
const CARD_KEYS: [&str; 4] = ["worktree", "worktreeBranch", "cardBranch", "cardInternalId"];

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

/// A model may name only what lies in the project.
pub(super) fn admit(context: Context, project: &Project) -> Result<Context, Refusal> {
    let invalid = |why: String| Refusal::new(Code::InvalidValue, format!("`_context`: {why}"));
    let values = PATH_KEYS.into_iter().filter_map(|key| context.get(key));
    let values = values.flat_map(|value| value.lines().chain([value]));
    for path in values.chain(context.paths().iter().map(String::as_str)) {
        if !is_inside(Path::new(path), project) {
            return Err(Refusal::new(Code::PathEscape, format!("{path} lies outside the project")));
        }
    }
    if context.is_card() {
        let file = context.paths().first().map(String::as_str).or(context.get("file"));
        return project.card(file.ok_or_else(|| invalid("a card needs its `file`".into()))?);
    }
    match CARD_KEYS.into_iter().find(|key| context.get(key).is_some()) {
        Some(key) => Err(invalid(format!("only a card has `{key}`"))),
        None => project.complete(context),
    }
}

/// Whether a path lies in the project, once links are followed. It need not exist.
fn is_inside(path: &Path, project: &Project) -> bool {
    let full = project.root().join(path);
    let Some(existing) = full.ancestors().find(|path| path.symlink_metadata().is_ok()) else {
        return false;
    };
    let rest = full.strip_prefix(existing).unwrap_or(&full);
    // The cards' folder may itself be a link to another place.
    let homes = [project.root(), &project.folders().active_cards].map(dunce::canonicalize);
    rest.components().all(|part| matches!(part, Component::Normal(_)))
        && dunce::canonicalize(existing)
            .is_ok_and(|real| homes.iter().flatten().any(|home| real.starts_with(home)))
}
