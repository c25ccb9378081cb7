//! A host's own fields.

use md2_actions_core::{Catalog, Host};
use md2_actions_schema::{Checker, field, yaml_schema};
use serde_json::json;

fn host() -> Host {
    let schema = json!({
        "description": "Its keys.", "type": "object", "additionalProperties": false,
        "properties": { "mac": { "$ref": "#/definitions/keys" } },
        "definitions": { "keys": { "type": "array", "items": { "type": "string" } } },
    });
    Host::new().field(field("binding", schema).unwrap())
}

fn load(text: &str) -> Catalog {
    Catalog::from_texts(host(), [("a.action.yaml", format!("command: 'true'\n{text}"))])
}

#[test]
fn a_field_is_checked_at_its_place_and_suggested() {
    for (text, field, line, column) in [
        ("binding:\n  mac: [k, 7]", "binding.mac[1]", 3, 12),
        ("binding: []", "binding", 2, 10),
        ("bindng: {}", "bindng", 2, 1),
    ] {
        let catalog = load(text);
        let [problem] = catalog.diagnostics() else { panic!("{catalog:?}") };
        assert_eq!(
            (problem.field.as_deref(), problem.line, problem.column),
            (Some(field), Some(line), Some(column))
        );
        assert_eq!(problem.fix().is_some(), field == "bindng");
    }
}

#[test]
fn a_field_is_read_and_kept_by_edits() {
    let catalog = load("binding: { mac: [k] }\nx-a.b: 1\n");
    let mut draft = catalog.edit("a").unwrap();
    draft.set("timeout", "5s").and_then(|()| draft.set("x-a.b", 2)).unwrap();
    let extra = json!(catalog.apply(&draft).unwrap().find("a").unwrap().extra);
    assert_eq!(extra, json!({ "binding": { "mac": ["k"] }, "x-a.b": 2 }));
}

#[test]
fn the_generated_schema_has_the_field() {
    let schema = yaml_schema(&host());
    assert_eq!(schema["properties"]["binding"]["description"], "Its keys.");
    let checker = Checker::new(&schema).unwrap();
    let faults = |keys| {
        checker.check(&json!({ "command": "true", "x-any": [], "binding": { "mac": keys } }))
    };
    assert_eq!((faults(json!(["k"])).len(), &*faults(json!([7]))[0].path), (0, "binding.mac[0]"));
}

#[test]
fn a_field_needs_a_schema_and_a_name_of_its_own() {
    assert!(field("key", json!({ "type": 7 })).is_err() && field("timeout", json!({})).is_err());
}
