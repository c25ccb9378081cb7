//! Short ways to write definitions and to compare diagnostics.

use std::sync::Arc;

use md2_actions_core::{Action, Catalog, Host};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// The stock host, with a tool server `Db` and a custom tool `mail`.
pub(crate) fn host() -> Host {
    Host::new().tool_server("Db").custom_tool("mail")
}

/// `base` with `fields` added. The text `"-"` removes a field.
pub(crate) fn merged(mut base: Value, fields: Value) -> Value {
    let entries = base.as_object_mut().unwrap();
    entries.extend(fields.as_object().unwrap().clone());
    entries.retain(|_, value| value != "-");
    base
}

fn file(id: &str, body: Value, fields: Value) -> (String, String) {
    let base = json!({ "id": id, "label": format!("Do {id}"), "description": "d" });
    (format!("{id}.json"), merged(merged(base, body), fields).to_string())
}

/// A JSON agent action's file.
pub(crate) fn agent(id: &str, fields: Value) -> (String, String) {
    file(id, json!({ "type": "agent", "prompt": "p" }), fields)
}

/// A JSON command action's file.
pub(crate) fn command(id: &str, fields: Value) -> (String, String) {
    file(id, json!({ "type": "command", "command": "true" }), fields)
}

/// A Markdown action's file. The header starts on line 3.
pub(crate) fn markdown(name: &str, header: &str, body: &str) -> (String, String) {
    (format!("{name}.md"), format!("---\nname: {name}\n{header}\n---\n{body}\n"))
}

pub(crate) fn yaml(name: &str, text: &str) -> (String, String) {
    (format!("{name}.action.yaml"), text.into())
}

pub(crate) fn load(files: impl IntoIterator<Item = (String, String)>) -> Catalog {
    Catalog::from_texts(host(), files)
}

/// The action in a file that must have no diagnostics.
#[track_caller]
pub(crate) fn clean(file: (String, String)) -> Arc<Action> {
    let catalog = load([file]);
    assert_eq!(catalog.diagnostics(), []);
    catalog.actions().next().unwrap().clone()
}

/// Each diagnostic as `code field`, after a `?` for a warning, joined by commas.
pub(crate) fn problems(catalog: &Catalog) -> String {
    let lines = catalog.diagnostics().iter().map(|it| {
        let mark = if it.is_error() { "" } else { "?" };
        format!("{mark}{} {}", it.code, it.field.as_deref().unwrap_or_default()).trim().to_owned()
    });
    let mut lines: Vec<_> = lines.collect();
    // The order of a `json!` object's keys depends on a feature of serde_json.
    lines.sort();
    lines.join(", ")
}

/// The ids of the usable actions, built-in ones aside.
pub(crate) fn usable(catalog: &Catalog) -> Vec<&str> {
    catalog.actions().filter(|it| !it.is_builtin()).map(|it| &*it.id).collect()
}

/// Each action, with why it is disabled.
pub(crate) fn entries(catalog: &Catalog) -> Vec<(&Action, Option<&str>)> {
    catalog.entries().map(|it| (&*it.action, it.disabled.as_deref())).collect()
}

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
