//! A tool's input schema, in a shape that the vendors of models take.
//!
//! Vendors want a plain object at the top, and OpenAI wants `items` on every array. The converted
//! schema may allow more than the original, because the runner still checks each input against the
//! tool's own schema.

use md2_actions_plugin::tools::InputNames;
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// The property that wraps an input which is not an object.
const WRAPPER: &str = "input";
const COMBINATIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// The most subschemas to merge, since references may form a cycle.
const MAX_MERGED: usize = 200;

pub(super) fn for_models(original: &Value) -> Value {
    let mut schema = as_object(original);
    InputNames::rename(&mut schema);
    schema
}

fn as_object(original: &Value) -> Value {
    let mut schema = original.as_object().cloned().unwrap_or_default();
    schema.remove("$schema");
    if needs_wrapper(original) {
        schema = wrapped(schema);
    } else {
        flatten(&mut schema, original);
    }
    let mut schema = Value::Object(schema);
    complete_arrays(&mut schema);
    schema
}

/// The tool's input, from what a model gave for the schema of [`for_models`].
pub(super) fn unwrap_input(original: &Value, mut input: Value) -> Value {
    if let Some(given) = input.as_object_mut() {
        InputNames::rename(&mut as_object(original)).restore(given);
    }
    match input.get_mut(WRAPPER) {
        Some(inner) if needs_wrapper(original) => inner.take(),
        _ => input,
    }
}

fn needs_wrapper(schema: &Value) -> bool {
    !schema["type"].is_null() && !has_type(schema, "object")
}

fn has_type(schema: &Value, wanted: &str) -> bool {
    schema["type"] == wanted || items(&schema["type"]).any(|name| name == wanted)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn wrapped(mut inner: Object) -> Object {
    let mut outer = Object::new();
    // A `$ref` points from the top of the schema, so the definitions must stay there.
    outer.extend(["$defs", "definitions"].iter().filter_map(|&key| inner.remove_entry(key)));
    outer.insert("type".into(), "object".into());
    outer.insert("properties".into(), json!({ WRAPPER: inner }));
    outer.insert("required".into(), json!([WRAPPER]));
    outer
}

/// Replaces the references and combinations at the top by the properties that they lead to.
fn flatten(schema: &mut Object, original: &Value) {
    let (mut properties, mut required) = (Object::new(), Vec::new());
    // Each part comes with whether every input must match it.
    let mut parts = vec![(original, true)];
    for next in 0..MAX_MERGED {
        let Some(&(part, always_applies)) = parts.get(next) else { break };
        for (name, property) in part["properties"].as_object().into_iter().flatten() {
            let known = properties.entry(name).or_insert_with(|| property.clone());
            if known != property {
                let keyword = if always_applies { "allOf" } else { "anyOf" };
                *known = json!({ keyword: [known.take(), property] });
            }
        }
        for name in items(&part["required"]).filter(|_| always_applies) {
            if !required.contains(name) {
                required.push(name.clone());
            }
        }
        let pointer = part["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        if let Some(target) = pointer.and_then(|pointer| original.pointer(pointer)) {
            parts.push((target, always_applies));
        }
        for keyword in COMBINATIONS {
            let always_applies = always_applies && keyword == "allOf";
            parts.extend(items(&part[keyword]).map(|branch| (branch, always_applies)));
        }
    }

    schema.remove("$ref");
    schema.remove("required");
    let refused = COMBINATIONS.iter().chain(&["enum", "const", "not"]);
    let rules: Object = refused.filter_map(|&keyword| schema.remove_entry(keyword)).collect();
    if !rules.is_empty() {
        let description = original["description"].as_str().unwrap_or_default();
        let description = format!("{description}\nIt must also match: {}", Value::Object(rules));
        schema.insert("description".into(), description.trim_start().into());
    }
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
}

/// Gives every array one schema as its `items`.
fn complete_arrays(schema: &mut Value) {
    let is_array = has_type(schema, "array");
    let Some(schema) = schema.as_object_mut() else { return };
    if is_array && !schema.get("items").is_some_and(Value::is_object) {
        // A list here is how older drafts write a tuple.
        if let Some(tuple @ Value::Array(_)) = schema.insert("items".into(), json!({})) {
            schema.insert("prefixItems".into(), tuple);
        }
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(complete_arrays);
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(complete_arrays);
            }
            ("items" | "additionalProperties", inner) => complete_arrays(inner),
            _ => {}
        }
    }
}
