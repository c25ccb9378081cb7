//! Plugin manifests.

use md2_actions_core::{Body, Catalog, Placeholder};
use serde_json::{Value, json};

use crate::support::{agent, load, merged, problems, usable};

/// A plugin `p` with the prompt action `a`, which gets `fields`, and the tool action `draft`.
fn plugin(fields: Value, tools: Value) -> Catalog {
    let actions = [
        merged(json!({ "id": "a", "title": "A", "prompt": "./ask.md" }), fields),
        json!({ "id": "draft", "title": "Draft", "kind": "tool", "toolId": "t", "hidden": true }),
    ];
    let manifest =
        json!({ "name": "p", "version": 1, "contributes": { "actions": actions, "tools": tools } });
    let files = [
        ("filer-plugin.json", &*manifest.to_string()),
        ("ask.md", "Read {{paths}}.\r\n"),
        ("steps.md", "{{steps.draft.output}}"),
        ("empty.md", "\n"),
        ("list.json", "[]"),
        ("t.json", r#"{"type": "object", "required": ["path"]}"#),
    ];
    load(files.map(|(name, text)| (format!("plugins/folder/{name}"), text.into())))
}

fn tools() -> Value {
    json!([{ "id": "t", "schema": "t.json", "handler": "./t.js" }])
}

#[test]
fn action_rules() {
    let table = r#"
        "title": "-"                                        => missing-field title
        "prompt": "-"                                       => missing-field prompt
        "prompt": "sub\\..\\ask.md"                         =>
        "prompt": "gone.md"                                 => not-found prompt
        "prompt": "empty.md"                                => invalid-value prompt
        "prompt": "../folder/ask.md"                        => path-escape prompt
        "prompt": "/ask.md"                                 => path-escape prompt
        "prompt": "C:\\ask.md"                              => path-escape prompt
        "kind": "macro"                                     => invalid-value kind
        "shortcut": "F2"                                    => ?unknown-field shortcut
        "onAfter": ["nobody"]                               => ?unknown-field onAfter
        "filetypes": ["code"]                               => unknown-field filetypes
        "prompt": "-", "toolId": "t"                        => conflict toolId
        "prompt": "-", "kind": "tool", "toolId": "u"        => unknown-tool toolId
        "prompt": "-", "kind": "tool", "toolId": "t", "toolScope": "none" => conflict toolScope
    "#;
    for row in table.trim().lines() {
        let (fields, expected) = row.split_once("=>").unwrap();
        let catalog = plugin(serde_json::from_str(&format!("{{{fields}}}")).unwrap(), tools());
        assert_eq!(
            problems(&catalog).replace("contributes.actions[0].", ""),
            expected.trim(),
            "{row}"
        );
    }
}

#[test]
fn tool_rules() {
    let rows = [
        (json!([{ "id": "t" }]), ""),
        (json!([{ "id": "t" }, {}]), "missing-field tools[1].id"),
        (json!([{ "id": "t" }, { "id": "t" }]), "duplicate-id tools[1].id"),
        (json!([{ "id": "t", "schema": "ask.md" }]), "syntax tools[0].schema"),
        (json!([{ "id": "t", "schema": "list.json" }]), "invalid-value tools[0].schema"),
        (json!([{ "id": "t" }, { "name": "old", "parameters": {} }]), "?retired tools[1]"),
        (
            json!([{ "name": "t", "parameters": {} }]),
            "?retired tools[0], retired actions[1].toolId",
        ),
    ];
    for (tools, expected) in rows {
        assert_eq!(problems(&plugin(json!({}), tools)).replace("contributes.", ""), expected);
    }
}

#[test]
fn generate_needs_a_tool_action_and_a_per_file_param() {
    let rows = [
        (json!({}), ""),
        (json!({ "actionId": "a" }), "invalid-value actionId"),
        (json!({ "actionId": "gone" }), "unknown-action actionId"),
        (json!({ "populateParamId": "tone" }), "invalid-value populateParamId"),
        (json!({ "forwardParamIds": ["tone", "x"] }), "invalid-value forwardParamIds[1]"),
    ];
    for (fields, expected) in rows {
        let fields = json!({
            "params": [{ "id": "names", "type": "per-file-text" }, { "id": "tone", "type": "text" }],
            "generate": merged(json!({ "actionId": "draft", "populateParamId": "names" }), fields),
        });
        let found = problems(&plugin(fields, tools()));
        assert_eq!(found.replace("contributes.actions[0].generate.", ""), expected);
    }
}

#[test]
fn ids_start_with_the_plugins_name() {
    let catalog = plugin(json!({}), tools());
    assert_eq!(usable(&catalog), ["p/a", "p/draft"]);
    assert_eq!(catalog.find("a").unwrap().template().unwrap().as_str(), "Read {{paths}}.");
    assert!(matches!(&catalog.find("draft").unwrap().body, Body::Tool(it) if it.tool == "p/t"));
    let tool = catalog.plugin_tools().next().unwrap();
    assert_eq!((&*tool.id(), &tool.schema["required"]), ("p/t", &json!(["path"])));

    let (path, text) = agent("user", json!({ "onAfter": ["p/draft"] }));
    assert_eq!(catalog.with_file(&path, Some(&text)).diagnostics(), []);
}

#[test]
fn a_step_in_a_plugins_prompt_is_local_to_it() {
    let catalog = plugin(json!({ "prompt": "steps.md" }), tools());
    let placeholder = catalog.find("a").unwrap().template().unwrap().placeholders().next();
    assert!(matches!(placeholder, Some(Placeholder::Step { action, .. }) if action == "p/draft"));
}

#[test]
fn an_error_disables_the_whole_manifest() {
    assert_eq!(usable(&plugin(json!({ "hidden": 1 }), tools())), [""; 0]);
}
