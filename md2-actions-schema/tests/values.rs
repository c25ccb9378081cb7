//! The schemas of args and output, and checking values against them.

use std::sync::Arc;

use md2_actions_core::{Action, Catalog, Field, Host, Type};
use md2_actions_schema::{Checker, args_schema, conform, fit, output_schema, type_schema};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn action(header: &str) -> Arc<Action> {
    let text = format!("---\nname: a\n{header}\n---\nGo.");
    Catalog::from_texts(Host::new(), [("a.md", text)]).find("a").unwrap().clone()
}

fn order() -> Arc<Action> {
    action(
        "args:
  - { name: id, type: number, required: true, description: Which one. }
  - { name: plan, type: string, enum: [free, pro], default: free, required: true }
  - { name: extra, type: object }
  - name: lines
    type: array
    items: [{ name: sku, type: string }, { name: count, type: number, default: 1 }]",
    )
}

fn conformed(value: Value, keep_undeclared: bool) -> Value {
    conform(&Type::Object(order().args.clone()), value, keep_undeclared)
}

fn violations(schema: &Value, value: Value) -> Vec<String> {
    let found = Checker::new(schema).unwrap().check(&value);
    found.iter().map(|it| format!("{} {}", it.path_in("args"), it.message)).collect()
}

#[test]
fn an_arg_with_a_default_is_optional() {
    let schema = args_schema(&order());
    assert_eq!(schema["required"], json!(["id"]));
    assert_eq!(schema["properties"]["plan"]["default"], "free");
    assert_eq!(
        schema["properties"]["id"],
        json!({ "description": "Which one.", "type": "number" })
    );
    assert_eq!(schema["properties"]["lines"]["items"]["required"], json!(["sku"]));
}

#[test]
fn undeclared_output_is_text() {
    assert_eq!(output_schema(&action("")), json!({ "type": "string" }));
    let list = action("output: { type: array, items: boolean }");
    assert_eq!(output_schema(&list), json!({ "items": { "type": "boolean" }, "type": "array" }));
}

#[test]
fn every_bad_field_is_named_once_and_no_value_is_quoted() {
    let args = json!({ "plan": 12345, "lines": [{ "sku": "a" }, { "count": "secret" }], "x": 1 });
    let found = violations(&args_schema(&order()), args);
    let paths: Vec<_> = found.iter().filter_map(|it| it.split(' ').next()).collect();
    assert_eq!(
        paths,
        ["args.id", "args.lines[1].count", "args.lines[1].sku", "args.plan", "args.x"]
    );
    assert_eq!(found[0], "args.id is required");
    assert!(!found.iter().any(|it| it.contains("secret") || it.contains("12345")), "{found:?}");
}

#[test]
fn a_path_tells_keys_from_indexes() {
    let texts = json!({ "type": "array", "items": { "type": "string" } });
    let schema = json!({ "properties": { "0": texts, "a/~b": texts } });
    let wrong = "is not of type \"string\"";
    assert_eq!(
        violations(&schema, json!({ "0": [1], "a/~b": [1] })),
        [format!("args.0[0] {wrong}"), format!("args.a/~b[0] {wrong}")]
    );
    assert_eq!(violations(&texts, json!([1])), [format!("args[0] {wrong}")]);
    assert_eq!(violations(&texts["items"], json!(1)), [format!("args {wrong}")]);
}

#[test]
fn an_unknown_field_is_named_however_the_schema_forbids_it() {
    for schema in [
        args_schema(&action("")),
        json!({ "properties": { "a": {} }, "additionalProperties": false }),
        json!({ "properties": { "a": {} }, "unevaluatedProperties": false }),
    ] {
        let found = violations(&schema, json!({ "x": 1 }));
        assert_eq!(found, ["args.x is not a known field"], "{schema}");
    }
}

#[test]
fn a_schema_must_be_valid_and_whole() {
    assert!(Checker::new(&json!({ "type": "text" })).is_err());
    assert!(Checker::new(&json!({ "$ref": "other.json" })).is_err());
}

#[test]
fn defaults_are_filled_in_at_every_level() {
    assert_eq!(
        conformed(json!({ "id": 0, "plan": null, "extra": null, "lines": [{ "sku": "" }] }), true),
        json!({ "id": 0, "plan": "free", "lines": [{ "sku": "", "count": 1 }] })
    );
}

#[test]
fn what_does_not_fit_is_left_for_the_checker() {
    let wrong = json!({ "id": null, "plan": 1, "lines": "none" });
    assert_eq!(conformed(wrong.clone(), false), wrong);
}

#[test]
fn undeclared_fields_are_dropped_on_request_but_not_from_an_open_object() {
    let given = json!({ "plan": "pro", "x": 1, "extra": { "y": 2 } });
    assert_eq!(conformed(given.clone(), true), given);
    assert_eq!(conformed(given, false), json!({ "plan": "pro", "extra": { "y": 2 } }));
}

#[test]
fn a_whole_number_is_an_integer() {
    let text = |number: Value| conform(&Type::Number, number, false).to_string();
    assert_eq!(text(json!(-3.0)), "-3");
    for kept in [json!(2.5), json!(1e300), json!(u64::MAX), json!((1_u64 << 53) + 1)] {
        assert_eq!(text(kept.clone()), kept.to_string());
    }
}

fn any_type() -> impl Strategy<Value = Type> {
    let plain = [Type::String, Type::Number, Type::Integer, Type::Boolean, Type::Map, Type::Any];
    let choices = prop::collection::btree_set("[a-e\"]", 1..6);
    let leaf = prop_oneof![
        prop::sample::select(plain.to_vec()),
        choices.prop_map(|choices| Type::Enum(choices.into_iter().collect())),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let fields = prop::collection::btree_map("[ab0/]", (inner.clone(), any::<bool>()), 0..4);
        let field = |(name, (ty, required)): (String, _)| {
            let mut field = Field::new(&name, ty);
            field.required = required;
            field
        };
        prop_oneof![
            inner.prop_map(|item| Type::Array(item.into())),
            fields.prop_map(move |fields| Type::Object(fields.into_iter().map(field).collect())),
        ]
    })
}

fn any_value() -> impl Strategy<Value = Value> {
    let plain = json!([null, true, 1, -1, 1.0, 1.5, 1e300, u64::MAX, "a", "e", ""]);
    let leaf = prop::sample::select(plain.as_array().unwrap().clone());
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("[ab0/]", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_type_finds_what_its_schema_finds(ty in any_type(), value in any_value()) {
        let by_schema = Checker::new(&type_schema(&ty)).unwrap().check(&value);
        prop_assert_eq!(fit::violations(&ty, &value), by_schema);
    }
}
