//! What the release printed. Keys may be added to it, and nothing else may change.
//!
//! The JSON files in this folder were written by that release. They are never written again.

use std::fs;
use std::path::Path;

use futures::StreamExt;
use md2_actions::Request;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A chain with each kind of action and of link, and a card to run it on.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let agent = json!({ "name": "fake", "command": ["cat"], "models": ["m"], "toolless": true });
    let tools = json!({ "custom": { "same": { "command": ["cat"] } } });
    let settings = json!({ "defaultAgent": "fake", "agents": [agent], "tools": tools });
    sandbox.write("md2-actions.json", settings.to_string());
    sandbox.action(
        "ship",
        json!({
            "command": r#"printf '{"tag": "%s"}' {{args.tag}}"#,
            "args": [{ "name": "tag", "type": "string", "default": "v1" }],
            "params": [{ "id": "note", "type": "text" }],
            "output": { "type": "object", "items": [{ "name": "tag", "type": "string" }] },
            "onBefore": ["flaky"],
            "on": [{ "path": "tag", "condition": "^v", "actionId": "tell" }],
            "onAfter": ["keep", "gate"],
        }),
    );
    let retry = json!({ "attempts": 2, "between": ["mend"] });
    sandbox.action("flaky", json!({ "command": "test -f mended", "retry": retry }));
    sandbox.action("mend", json!({ "command": "touch mended", "hidden": true }));
    sandbox.action("tell", json!({ "prompt": "{{card-title}} is {{steps.ship.output.tag}}" }));
    sandbox.action("keep", json!({ "toolId": "same" }));
    sandbox.command("gate", "test -f open || { echo shut >&2; exit 7; }");
    sandbox.command("greet", "printf %s {{data name}}");
    sandbox.write("actions/broken.json", r#"{ "id": "broken", "onAfter": ["shpi"] }"#);
    sandbox.write("people.json", r#"[{ "name": "Ada" }, {}]"#);
    sandbox.card("F_1", "status: new");
    sandbox
}

/// Takes out what differs from run to run, and the wording of messages, which may improve.
fn steady(value: &mut Value, root: &str) {
    const VARYING: [&str; 9] = [
        "createdAt",
        "description",
        "durationMs",
        "endedAt",
        "help",
        "message",
        "reason",
        "runId",
        "startedAt",
    ];
    match value {
        Value::String(text) if text.starts_with("schedule-") => *text = "*".into(),
        Value::String(text) => *text = text.replace(root, "ROOT"),
        Value::Array(items) => items.iter_mut().for_each(|item| steady(item, root)),
        Value::Object(fields) => {
            for (key, field) in fields {
                if VARYING.contains(&key.as_str()) && !field.is_object() {
                    *field = "*".into();
                }
                steady(field, root);
            }
        }
        _ => {}
    }
}

/// The path of the first part of `old` that `new` no longer has.
fn first_change(old: &Value, new: &Value, key: &str) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(key, old)| {
            let inner = first_change(old, new.get(key).unwrap_or(&Value::Null), key)?;
            Some(format!(".{key}{inner}"))
        }),
        // A schema may gain choices, anywhere in the list.
        (Value::Array(old), Value::Array(new)) if ["anyOf", "oneOf", "enum"].contains(&key) => {
            let is_kept = |old| new.iter().any(|new| first_change(old, new, "").is_none());
            old.iter().find(|old| !is_kept(old)).map(|lost| format!(" has lost {lost}"))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut pairs = old.iter().zip(new).enumerate();
            pairs.find_map(|(index, (old, new))| {
                Some(format!("[{index}]{}", first_change(old, new, "")?))
            })
        }
        _ => (old != new).then(|| format!(" was {old}, and is {new}")),
    }
}

#[track_caller]
fn assert_keeps(name: &str, mut new: Value, sandbox: &Sandbox) {
    steady(&mut new, sandbox.root.to_str().unwrap());
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/project/released").join(name);
    let old = serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    if let Some(change) = first_change(&old, &new, "") {
        panic!("{name}{change}");
    }
}

#[test]
fn the_json_of_each_command() {
    let (sandbox, mut printed) = (project(), json!({}));
    let mut record = |line: &str, run_id: &str, exit| {
        let line_with_id = line.replace("RUN", run_id);
        let args: Vec<_> = line_with_id.split(' ').collect();
        printed[line] = sandbox.json(&args, exit);
        printed[line]["runId"].as_str().map(String::from)
    };
    record("check", "", 1);
    record("list --all --card active/F_1.md", "", 0);
    record("show ship", "", 0);
    record("run ship", "", 2);
    record("run ship --card active/F_1.md --dry-run", "", 0);
    let run_id = record("run ship --card active/F_1.md --arg tag=v2", "", 3).unwrap();
    record("history RUN", &run_id, 0);
    sandbox.write("open", "");
    record("resume RUN", &run_id, 0);
    record("history", "", 0);
    record("run greet --for-each people.json", "", 1);
    let at = "--at 2999-01-01T09:00Z";
    record(&format!("schedule add ship {at} --card active/F_1.md --arg tag=v3 --prompt Go"), "", 0);
    record("schedule list", "", 0);
    assert_keeps("commands.json", printed, &sandbox);
}

#[tokio::test]
async fn the_events_of_a_run_and_their_order() {
    let sandbox = project();
    let project = sandbox.open();
    let request = Request::new("ship").context(project.card("active/F_1.md").unwrap());
    let events: Vec<_> = project.start(request).await.unwrap().events().collect().await;
    assert_keeps("events.json", json!(events), &sandbox);
}

#[test]
fn the_schema_of_the_protocol() {
    assert_keeps("protocol.json", md2_actions::serve::protocol_schema(), &Sandbox::new());
}

#[test]
fn only_additions_pass() {
    let old = json!({ "steps": [{ "status": "failed" }], "oneOf": ["a", "b"] });
    let added = json!({ "steps": [{ "status": "failed", "id": 1 }], "oneOf": ["b", "c", "a"] });
    assert_eq!(first_change(&old, &added, ""), None);
    for (key, value) in [("steps", json!([{}])), ("steps", json!([])), ("oneOf", json!(["a"]))] {
        let mut changed = old.clone();
        changed[key] = value;
        assert!(first_change(&old, &changed, "").is_some(), "{changed}");
    }
}
