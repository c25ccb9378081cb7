//! Holds the schemas of the file formats and the validator together.
//!
//! Each sample is changed in every way that one slip could change it, and both judge the result.

use std::collections::BTreeSet;

use md2_actions_core::{AgentProfile, Catalog, Code, ContextKind, Diagnostic, Host};
use md2_actions_schema::{Checker, action_schema, manifest_schema, markdown_schema, yaml_schema};
use serde_json::{Value, json};

const MANIFEST: &str = "plugins/p/filer-plugin.json";

fn host() -> Host {
    Host::new()
        .context_kind(ContextKind::new("symbol").filter("language"))
        .with_states(["todo", "done"])
        .file_type("font", ["ttf"])
        .agent(AgentProfile::new("local", ["small", "opus"]))
        .tool_server("Wiki")
        .custom_tool("hash")
}

/// The given keys, on top of those of `base`.
fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn selection(helper: &str) -> Value {
    json!({
        "description": "D", "icon": "i", "hidden": false,
        "scope": ["single-file", "folder"], "fileTypes": ["font"], "fileExtensions": [".ttf"],
        "params": [
            { "id": "names", "type": "per-file-text", "label": "N", "placeholder": "P", "required": true },
            { "id": "size", "type": "select", "default": "s", "options": [{ "value": "s", "label": "S" }] },
        ],
        "generate": { "label": "G", "actionId": helper, "populateParamId": "names", "forwardParamIds": ["size"] },
    })
}

fn agent() -> Value {
    let keys = json!({
        "$schema": "action.json", "label": "A", "apply": "insert",
        "appliesTo": { "kind": "symbol", "language": "rust", "type": "bug", "state": "todo", "file": "f",
                       "folder": "d", "worktree": "w", "worktreeError": "e" },
        "onBefore": ["other"], "onAfter": ["other"], "onState": "done",
        "on": [{ "condition": "x", "actionId": "other", "path": "verdict" }],
        "needsWorkTree": true, "trackFileChanges": true, "streaming": true,
        "autoFinish": { "when": "card-state", "state": "done" },
        "agent": "local", "model": "small", "thinkingLevel": "low", "permissionMode": "full-access",
        "accountId": "work", "speedMode": "default", "phrases": [{ "title": "T", "text": "t" }],
        "userInput": { "type": "version", "prompt": "Which?" },
        "args": [
            { "name": "plan", "type": "string", "enum": ["free"], "default": "free", "description": "P" },
            { "name": "rows", "type": "array", "required": true,
              "items": [{ "name": "tags", "type": "array", "items": "string" }] },
        ],
        "output": { "type": "object", "description": "O", "items": [{ "name": "verdict", "type": "string" }] },
        "mcpTools": [{ "Wiki": ["search"] }], "customTools": ["hash"],
        "timeout": "5m", "retry": { "attempts": 2, "between": ["other"] },
        "failWhen": { "condition": "x", "path": "verdict" },
        "env": { "NAME": "x" }, "cwd": "web", "secrets": ["KEY"], "createWorkTree": true,
        "budget": { "tokens": 100, "usd": 1.5 },
        "envFile": ".env", "idleTimeout": "1m", "session": "s", "system": "S", "maxTurns": 3, "deny": ["Edit"],
    });
    merged(selection("other"), keys)
}

fn json_action(keys: Value) -> Value {
    merged(json!({ "id": "a", "label": "A", "description": "D" }), keys)
}

/// The keys that cannot stand beside those of `agent`.
fn unlimited() -> Value {
    json!({ "toolScope": "default", "allow": ["Read"], "mcpServers": ["Wiki"], "createWorkTree": { "from": "main", "branch": "b", "copy": [".env"], "setup": "other" } })
}

fn diagram() -> Value {
    json!({ "toolScope": "none", "scope": "folder", "appliesTo": { "kind": "diagram" }, "output": { "kind": "diagram" } })
}

fn errors(catalog: &Catalog, path: &str, document: &Value) -> Vec<Diagnostic> {
    // JSON is YAML too.
    let text = if path.ends_with(".md") {
        format!("---\n{document}\n---\nGo.")
    } else {
        document.to_string()
    };
    let catalog = catalog.with_file(path, Some(&text));
    catalog.diagnostics().iter().filter(|it| it.is_error()).cloned().collect()
}

/// Whether an error is about what a value means, or how it goes with others: not about its shape.
fn is_beyond_shape(error: &Diagnostic, document: &Value) -> bool {
    let field = error.field.as_deref().unwrap_or_default();
    let key = field.rsplit('.').next().and_then(|key| key.split('[').next()).unwrap_or_default();
    let value = document.pointer(&format!("/{}", field.replace(['.', '['], "/").replace(']', "")));
    let is_text = value.and_then(Value::as_str).is_some_and(|text| !text.trim().is_empty());
    match (error.code, key) {
        (Code::UnknownAction | Code::NotFound, _)
        | (Code::UnknownTool, "toolId" | "mcpServers") => true,
        (Code::Conflict, _) => !error.message.contains("actions cannot have"),
        // Each of these is needed only beside, or without, another key.
        (Code::MissingField, "budget" | "kind" | "options" | "state") => true,
        (Code::UnknownField, _) => field.contains(".with."),
        (Code::MissingField, "id") => field.starts_with("contributes.tools"),
        (Code::InvalidValue, "default") => {
            value.is_some_and(Value::is_string) || field.starts_with("args")
        }
        // Whether a guard can hold depends on its placeholders.
        (Code::InvalidValue, "if" | "unless" | "until" | "value") => {
            value.is_some_and(Value::is_string)
        }
        (Code::InvalidValue, "need") => error.message.contains("branches"),
        (Code::InvalidValue, "options") => {
            field.starts_with("steps") && value.is_some_and(Value::is_array)
        }
        (Code::InvalidValue, "enum" | "parallel" | "steps") => value == Some(&json!([])),
        (
            Code::InvalidValue,
            "forwardParamIds" | "path" | "populateParamId" | "secrets" | "timeout" | "idleTimeout"
            | "cron" | "timezone",
        ) => is_text,
        _ => false,
    }
}

/// Sets or removes one value.
#[derive(Debug)]
struct Slip {
    pointer: String,
    value: Option<Value>,
}

impl Slip {
    fn apply(&self, mut document: Value) -> Value {
        let (parent, key) = self.pointer.rsplit_once('/').unwrap();
        match (document.pointer_mut(parent).unwrap(), self.value.clone()) {
            (Value::Object(object), None) => drop(object.remove(key)),
            (Value::Array(items), None) => drop(items.remove(key.parse().unwrap())),
            (Value::Array(items), Some(value)) => items[key.parse::<usize>().unwrap()] = value,
            (parent, value) => parent[key] = value.into(),
        }
        document
    }
}

fn slips(pointer: &str, value: &Value, found: &mut Vec<Slip>) {
    let children: Vec<_> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(i, it)| (i.to_string(), it)).collect()
        }
        Value::Object(object) => {
            let strays =
                json!({ "zzzzzzzz": "x", "command": "x", "streaming": true, "toolScope": "none" });
            for (key, value) in strays.as_object().unwrap() {
                found
                    .push(Slip { pointer: format!("{pointer}/{key}"), value: Some(value.clone()) });
            }
            object.iter().map(|(key, it)| (key.clone(), it)).collect()
        }
        _ => Vec::new(),
    };
    let probes =
        json!([null, true, 0, 2.0, 2.5, 101, "", " \t", "unheard-of", "sonnet", [], [7], {}]);
    for (key, child) in children {
        let pointer = format!("{pointer}/{key}");
        let values = probes.as_array().unwrap().iter().cloned().map(Some).chain([None]);
        found.extend(values.map(|value| Slip { pointer: pointer.clone(), value }));
        slips(&pointer, child, found);
    }
}

/// Each key that `value` holds at any depth or, with `under`, each of the objects under that key.
fn keys<'a>(value: &'a Value, under: Option<&str>, found: &mut BTreeSet<&'a str>) {
    if let Some(object) = under.map_or(value, |key| &value[key]).as_object() {
        found.extend(object.keys().map(String::as_str));
    }
    let values = value.as_object().into_iter().flat_map(|it| it.values());
    values.chain(value.as_array().into_iter().flatten()).for_each(|it| keys(it, under, found));
}

fn assert_agree(schema: &Value, path: &str, samples: &[Value]) {
    let other =
        r#"{ "id": "other", "label": "O", "description": "O", "type": "tool", "toolId": "hash" }"#;
    let files = [("other.json", other), ("plugins/p/go.txt", "Go."), ("plugins/p/in.json", "{}")];
    let catalog = Catalog::from_texts(host(), files);
    let checker = Checker::new(schema).unwrap();

    let (mut described, mut sampled) = (BTreeSet::new(), BTreeSet::new());
    keys(schema, Some("properties"), &mut described);
    samples.iter().for_each(|sample| keys(sample, None, &mut sampled));
    assert_eq!(&described - &sampled, BTreeSet::new(), "no sample has these keys");

    let mut disputes = Vec::new();
    for sample in samples {
        assert_eq!(errors(&catalog, path, sample), []);
        assert_eq!(checker.check(sample), []);
        let mut all = Vec::new();
        slips("", sample, &mut all);
        for slip in all {
            let document = slip.apply(sample.clone());
            let (errors, violations) =
                (errors(&catalog, path, &document), checker.check(&document));
            let mistake = errors.iter().find(|error| !is_beyond_shape(error, &document));
            match (mistake, violations.first()) {
                (Some(error), None) => disputes.push(format!("{slip:?} passes, despite {error}")),
                (_, Some(why)) if errors.is_empty() => disputes.push(format!("{slip:?}: {why:?}")),
                _ => {}
            }
        }
    }
    assert!(disputes.is_empty(), "{}", disputes.join("\n"));
}

fn flow() -> Value {
    json!({
        "type": "flow", "returns": ["x"], "setup": [{ "command": "true" }],
         "onFailure": [{ "moveTo": "todo" }], "finally": ["other"],
        "steps": [
            { "use": "other", "with": {}, "text": "T", "id": "first", "if": "{{card-title}}", "continueOnError": true },
            { "parallel": [{ "ask": "Go?" }], "unless": { "value": "{{card-title}}", "equals": 1 } },
            { "steps": [{ "command": "true" }], "each": ["a"], "jobs": 2, "retry": { "attempts": 2, "between": ["other"] } },
            { "value": 1, "repeat": { "until": "{{card-title}}", "max": 2, "atMax": "continue" } },
            { "parallel": [{ "fail": "No." }], "need": 1, "failFast": false },
            { "ask": "Where?", "options": ["a", "b"] }, { "removeWorkTree": true }, { "stop": "Done." },
        ],
    })
}

fn scheduled() -> Value {
    json!({ "schedule": { "cron": "0 3 * * *", "timezone": "UTC" } })
}

/// One or two of each type.
fn actions() -> [Value; 6] {
    let prompt = || json!({ "type": "agent", "prompt": "Go." });
    let samples = [
        merged(agent(), prompt()),
        merged(diagram(), prompt()),
        merged(unlimited(), prompt()),
        merged(
            scheduled(),
            json!({ "type": "command", "command": "true", "showCommandWindow": true, "shell": "bash", "stdin": "x" }),
        ),
        json!({ "type": "tool", "toolId": "hash", "multiFileMode": "batch", "input": { "n": 1 } }),
        flow(),
    ];
    samples.map(json_action)
}

#[test]
fn the_action_schema_agrees_with_the_validator() {
    assert_agree(&action_schema(&host()), "a.json", &actions());
}

#[test]
fn the_yaml_schema_agrees_with_the_validator() {
    let mut samples = actions().to_vec();
    samples.extend([json!({ "command": "true" }), json!({ "steps": ["other"] })]);
    assert_agree(&yaml_schema(&host()), "a.action.yaml", &samples);
}

#[test]
fn the_markdown_schema_agrees_with_the_validator() {
    let samples = [agent(), unlimited(), diagram(), scheduled()]
        .map(|keys| merged(keys, json!({ "name": "a" })));
    assert_agree(&markdown_schema(&host()), "a.md", &samples);
}

#[test]
fn the_manifest_schema_agrees_with_the_validator() {
    let prompt = json!({ "id": "a", "title": "A", "prompt": "go.txt", "toolScope": "none" });
    let sample = json!({
        "name": "p", "version": "1.0.0",
        "contributes": {
            "actions": [
                merged(selection("b"), prompt),
                { "id": "b", "title": "B", "kind": "tool", "toolId": "t", "multiFileMode": "batch" },
            ],
            "tools": [
                { "id": "t", "description": "T", "schema": "in.json", "handler": "t.js" },
                { "name": "retired", "parameters": {} },
            ],
        },
    });
    assert_agree(&manifest_schema(&host()), MANIFEST, &[sample]);
}

#[test]
fn a_schema_offers_the_names_that_the_host_knows() {
    let schema = action_schema(&host());
    for (pointer, name) in [
        ("appliesTo/properties/kind/anyOf/0", "symbol"),
        ("onState/anyOf/0", "todo"),
        ("fileTypes/items/anyOf/0", "font"),
        ("agent", "local"),
        ("model/anyOf/0", "small"),
        ("customTools/items", "hash"),
    ] {
        let offered = schema.pointer(&format!("/properties/{pointer}/enum")).unwrap();
        assert!(offered.as_array().unwrap().contains(&name.into()), "{pointer}: {offered}");
    }
}

#[test]
fn every_key_is_described_even_by_a_host_that_knows_nothing() {
    let host = Host::new().with_states([""; 0]);
    for schema in
        [action_schema(&host), yaml_schema(&host), markdown_schema(&host), manifest_schema(&host)]
    {
        Checker::new(&schema).unwrap();
        for (key, property) in schema["properties"].as_object().unwrap() {
            assert!(property["description"].is_string(), "{key}");
        }
    }
}
