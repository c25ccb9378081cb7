use md2_actions_backends::{AgentSettings, McpSettings};
use serde_json::{Value, from_value, json};

use crate::support::{Bench, assert_has};

fn keys(faults: Vec<(&'static str, String)>) -> Vec<&'static str> {
    faults.into_iter().map(|(key, _)| key).collect()
}

#[test]
fn an_agents_faults_name_their_keys() {
    let cases: [(Value, &[&str]); 11] = [
        (json!({ "name": "claude", "maxOutputTokens": 9 }), &["maxOutputTokens"]),
        (
            json!({ "name": "a", "protocol": "api", "provider": "openai-responses", "models": ["m"], "extraBody": { "tools": [] } }),
            &["extraBody"],
        ),
        (json!({ "name": "claude" }), &[]),
        (json!({ "name": "codex", "modelArgument": "-m", "resumeCommand": ["x"] }), &[]),
        (json!({ "name": "a" }), &["command"]),
        (json!({ "name": "a", "command": ["x"], "defaultModel": "m" }), &["defaultModel"]),
        (json!({ "name": "a", "provider": "openai", "baseUrl": "http://x" }), &["provider"]),
        (
            json!({ "name": "a", "protocol": "acp", "command": ["x"], "toolless": true }),
            &["toolless"],
        ),
        (json!({ "name": "a", "protocol": "api", "provider": "other" }), &["provider", "models"]),
        (json!({ "name": "a", "protocol": "api", "provider": "openai", "models": ["m"] }), &[]),
        (
            json!({ "name": "a", "protocol": "api", "provider": "openai", "models": ["m"], "baseUrl": "x:1", "apiKeyEnv": "sk-123" }),
            &["baseUrl", "apiKeyEnv"],
        ),
    ];
    for (settings, expected) in cases {
        let faults = from_value::<AgentSettings>(settings.clone()).unwrap().faults();
        assert_eq!(keys(faults), expected, "{settings}");
    }
}

#[test]
fn a_servers_faults_name_their_keys() {
    let cases: [(Value, &[&str]); 9] = [
        (json!({ "type": "sse", "url": "${ADDRESS}/mcp" }), &[]),
        (json!({ "disabled": true }), &[]),
        (json!({ "type": "http", "command": "x" }), &["type"]),
        (json!({ "type": "stdio", "url": "http://x", "cwd": "." }), &["cwd", "type"]),
        (json!({ "command": "x", "args": ["."], "env": {} }), &[]),
        (json!({}), &["command"]),
        (json!({ "command": "x", "url": "http://x" }), &["command"]),
        (json!({ "command": "x", "headers": { "a": "b" } }), &["headers"]),
        (json!({ "url": "x", "env": { "a": "b" } }), &["url", "env"]),
    ];
    for (settings, expected) in cases {
        let faults = from_value::<McpSettings>(settings.clone()).unwrap().faults();
        assert_eq!(keys(faults), expected, "{settings}");
    }
}

#[tokio::test]
async fn an_agent_with_a_fault_refuses_the_run() {
    assert_has(Bench::new().agent(json!({})).prompt("Go.").refusal().await, "needs a `command`");
}
