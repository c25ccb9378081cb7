//! The rules of a JSON action. Each row has one mistake, and expects one diagnostic.

use std::time::Duration;

use md2_actions_core::{
    AgentProfile, AutoFinish, Body, Catalog, Host, Kind, PermissionMode, Phase, ThinkingLevel,
};
use serde_json::{Value, json};

use crate::support::{agent, clean, command, host, load, problems, usable};

/// Checks each line, `fields => problems`, as the action that `make` builds, beside one called `b`.
#[track_caller]
fn check(host: Host, make: fn(&str, Value) -> (String, String), table: &str) {
    for row in table.trim().lines() {
        let (fields, expected) = row.split_once("=>").unwrap();
        let fields = serde_json::from_str(&format!("{{{fields}}}")).unwrap();
        let catalog = Catalog::from_texts(host.clone(), [make("a", fields), agent("b", json!({}))]);
        assert_eq!(problems(&catalog), expected.trim(), "{row}");
    }
}

#[test]
fn identity_and_unknown_fields() {
    let table = r#"
        "id": "-"                       => missing-field id
        "id": 4                         => invalid-value id
        "id": " a"                      => invalid-value id
        "id": "!?"                      => invalid-value id
        "id": "проверка"                =>
        "label": "-"                    => missing-field label
        "label": " \t"                  => invalid-value label
        "description": null             => invalid-value description
        "type": "-"                     => missing-field type
        "type": "agnet"                 => invalid-value type
        "type": "cmd"                   => retired type
        "prompt": "-"                   => missing-field prompt
        "prompt": "-", "promt": "p"     => unknown-field promt
        "prompt": "-", "text": "p"      => retired text
        "before": []                    => retired before
        "after": []                     => retired after
        "runIn": "worktree"             => retired runIn
        "colour": "red"                 => unknown-field colour
        "$schema": "any.json"           =>
        "icon": 1                       => invalid-value icon
        "needsWorkTree": "yes"          => invalid-value needsWorkTree
        "phrases": [{"title": "t"}]     => missing-field phrases[0].text
    "#;
    check(host(), agent, table);
}

#[test]
fn fields_belong_to_a_kind() {
    let table = r#"
        "command": "ls"                 => conflict command
        "showCommandWindow": true       => conflict showCommandWindow
        "toolId": "mail"                => conflict toolId
        "multiFileMode": "batch"        => conflict multiFileMode
        "type": "tool", "prompt": "-"   => missing-field toolId
    "#;
    check(host(), agent, table);
    let table = r#"
        "command": "-"                  => missing-field command
        "command": " "                  => ?empty-command command
        "prompt": "p"                   => conflict prompt
        "streaming": true               => conflict streaming
        "trackFileChanges": false       => conflict trackFileChanges
        "autoFinish": {"state": "new"}  => conflict autoFinish
        "toolScope": "none"             => conflict toolScope
        "customTools": ["mail"]         => conflict customTools
    "#;
    check(host(), command, table);
}

#[test]
fn agents_and_sessions() {
    let table = r#"
        "agent": "nobody", "model": "m"                              => unknown-agent agent
        "agent": "claude", "model": "gpt-5.5"                        => unknown-model model
        "agnet": "claude", "model": "opus"                           => unknown-field agnet
        "model": "opus"                                              => conflict model
        "model": "opus", "thinkingLevel": "low"                      => conflict model
        "agent": "claude", "thinkingLevel": "low"                    => conflict thinkingLevel
        "agent": "claude", "model": "opus", "thinkingLevel": "huge"  => invalid-value thinkingLevel
        "permissionMode": "full-access"                              => conflict permissionMode
        "autoFinish": {"state": "ready"}                             => conflict autoFinish
        "streaming": "true", "autoFinish": {"state": "ready"}        => invalid-value streaming
        "streaming": true, "autoFinish": {}                          => missing-field autoFinish.state
        "streaming": true, "autoFinish": {"state": "gone"}           => unknown-state autoFinish.state
        "streaming": true, "autoFinish": {"when": "never"}           => invalid-value autoFinish.when
        "streaming": true, "autoFinish": {"when": "diagram-created"} => conflict autoFinish
        "output": {"kind": "diagram"}                                => conflict output
        "output": {}                                                 => missing-field output.kind
        "output": {"kind": "diagram", "type": "string"}              => conflict output.kind
        "userInput": {"type": "date"}                                => invalid-value userInput.type
        "customTools": ["mail"], "toolScope": "none"                 => conflict toolScope
    "#;
    check(host(), agent, table);
}

#[test]
fn filters_and_triggers() {
    let table = r#"
        "appliesTo": []                     => invalid-value appliesTo
        "appliesTo": {"colour": "red"}      => unknown-field appliesTo.colour
        "appliesTo": {"type": ""}           => invalid-value appliesTo.type
        "appliesTo": {"kind": "symbol"}     => ?unknown-context-kind appliesTo.kind
        "appliesTo": {"state": "gone"}      => ?unknown-state appliesTo.state
        "onState": "gone"                   => ?unknown-state onState
        "scope": ["folder", "disk"]         => invalid-value scope[1]
        "fileTypes": ["spreadsheet"]        => ?unknown-file-type fileTypes[0]
        "fileExtensions": ".png"            => invalid-value fileExtensions
    "#;
    check(host(), agent, table);
}

#[test]
fn links_and_failure_rules() {
    let table = r#"
        "onBefore": "b"                                     => invalid-value onBefore
        "onAfter": ["b", ""]                                => invalid-value onAfter[1]
        "onAfter": ["B"]                                    => unknown-action onAfter[0]
        "onAfter": ["b", "b", "md2.custom-prompt"]          =>
        "on": [{"condition": "(", "actionId": "b"}]         => invalid-condition on[0].condition
        "on": [{"condition": "x"}]                          => missing-field on[0].actionId
        "on": [{"condition": "x", "actionID": "b"}]         => unknown-field on[0].actionID
        "retry": {"between": ["b"]}                         => missing-field retry.attempts
        "retry": {"attempts": 0}                            => invalid-value retry.attempts
        "retry": {"attempts": 101}                          => invalid-value retry.attempts
        "retry": {"attempts": 1.5}                          => invalid-value retry.attempts
        "retry": {"attempts": 100, "between": ["c"]}        => unknown-action retry.between[0]
        "failWhen": {"condition": "x", "path": "verdict"}   => invalid-value failWhen.path
        "timeout": 30                                       => invalid-value timeout
        "timeout": "30"                                     => invalid-value timeout
        "timeout": "0s"                                     => invalid-value timeout
        "failWhen": {"condition": "x", "path": "v"}, "output": {"type": "obj"} => invalid-value output.type
    "#;
    check(host(), agent, table);
}

#[test]
fn dialogs() {
    let table = r#"
        "params": [{"id": "p"}]                                                  => missing-field params[0].type
        "params": [{"id": "p", "type": "select"}]                                => missing-field params[0].options
        "params": [{"id": "p", "type": "text"}, {"id": "p", "type": "text"}]     => duplicate-id params[1].id
        "params": [{"id": "version", "type": "text"}], "userInput": {"type": "version"}       => duplicate-id params[0].id
        "params": [{"id": "p", "type": "select", "options": [{"value": "x"}], "default": "y"}] => invalid-value params[0].default
        "params": [{"ib": "p", "type": "text"}], "prompt": "{{params.p}}"        => ?unknown-field params[0].ib, missing-field params[0].id
    "#;
    check(host(), agent, table);
}

#[test]
fn portable_checking_refuses_what_md2_lacks() {
    let table = r#"
        "onAfter": ["b"], "userInput": {"type": "version"}        =>
        "timeout": "1s"                                           => not-portable timeout
        "$schema": "s"                                            => not-portable $schema
        "args": []                                                => not-portable args
        "hidden": true                                            => not-portable hidden
        "onState": ""                                             => invalid-value onState
        "onState": " "                                            => ?unknown-state onState
        "output": {"type": "string"}                              => not-portable output.type
        "on": [{"condition": "x", "actionId": "b", "path": "p"}]  => not-portable on[0].path
        "id": "проверка"                                          => not-portable id
    "#;
    check(host().portable(true), agent, table);
}

#[test]
fn every_mistake_in_a_file_is_reported() {
    let fields = json!({ "label": 1, "onAfter": ["x"], "args": 1, "command": "echo `{{data}}`" });
    assert_eq!(
        problems(&load([command("a", fields)])),
        "invalid-value args, invalid-value label, unknown-action onAfter[0], unsafe-placeholder command"
    );
}

#[test]
fn only_strict_json_objects_load() {
    let rows = [
        ("", "syntax"),
        ("{} {}", "syntax"),
        (r#"{"id": "a",}"#, "syntax"),
        ("// note\n{}", "syntax"),
        ("[]", "invalid-value"),
    ];
    for (text, expected) in rows {
        assert_eq!(problems(&load([("a.json".into(), text.into())])), expected, "{text}");
    }
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    let (path, text) = agent("a", json!({}));
    let catalog = load([(path, text.replace('}', r#", "label": "Last"}"#))]);
    assert_eq!(problems(&catalog), "?duplicate-key label");
    assert_eq!(catalog.get("a").unwrap().label, "Last");
}

#[test]
fn help_names_the_likely_fix() {
    let rows = [
        (json!({ "onafter": [] }), "did you mean `onAfter`?"),
        (json!({ "before": [] }), "use `onBefore`"),
        (json!({ "onState": "desing" }), "did you mean `design`?"),
        (json!({ "onAfter": ["Do b"] }), "that is a label; its id is `b`"),
        (json!({ "agent": "x" }), "use one of `claude`, `codex`"),
    ];
    for (fields, help) in rows {
        let catalog = load([agent("a", fields), agent("b", json!({}))]);
        assert_eq!(catalog.diagnostics()[0].help.as_deref(), Some(help));
    }
}

#[test]
fn a_configured_profile_replaces_a_built_in_one() {
    let host = Host::new().agent(AgentProfile::new("claude", ["own"]));
    let uses = |id| agent(id, json!({ "agent": "claude", "model": id }));
    let catalog = Catalog::from_texts(host, [uses("opus"), uses("own")]);
    assert_eq!(usable(&catalog), ["own"]);
    assert!(catalog.diagnostics()[0].message.contains("replaces the built-in"));
}

#[test]
fn fields_reach_the_model() {
    let fields = json!({
        "icon": "star", "onState": "ready", "needsWorkTree": true, "timeout": "1m 30s",
        "agent": "claude", "model": "opus", "thinkingLevel": "max", "permissionMode": "full-access",
        "streaming": true, "trackFileChanges": true, "autoFinish": { "when": "card-state", "state": "new" },
        "onAfter": ["b"], "on": [{ "condition": "x", "actionId": "b" }], "onBefore": ["b"],
        "retry": { "attempts": 3, "between": ["b"] }, "phrases": [{ "title": "", "text": "Go on" }],
        "userInput": { "type": "version", "prompt": "Which?" },
    });
    let catalog = load([agent("a", fields), command("b", json!({}))]);
    let action = catalog.find("a").unwrap();
    assert_eq!((action.icon.as_deref(), action.on_state.as_deref()), (Some("star"), Some("ready")));
    assert_eq!((action.timeout, action.retry.attempts), (Some(Duration::from_secs(90)), 3));
    assert_eq!(action.agent.thinking_level, Some(ThinkingLevel::Max));
    assert_eq!(action.agent.permission_mode, Some(PermissionMode::FullAccess));
    assert_eq!(action.phrases[0].title, "Go on");
    assert_eq!((&*action.params[0].id, &*action.params[0].label), ("version", "Which?"));
    let phases: Vec<_> = action.links().map(|link| link.0).collect();
    assert_eq!(phases, [Phase::Before, Phase::Retry, Phase::On, Phase::After]);
    let Body::Agent(body) = &action.body else { panic!("{action:?}") };
    assert!(action.needs_worktree && action.params[0].required);
    assert!(body.streaming && body.track_file_changes && !body.uses_system_prompt);
    assert_eq!(body.auto_finish, Some(AutoFinish::CardState("new".into())));
}

#[test]
fn a_json_action_can_call_a_tool() {
    let fields =
        json!({ "type": "tool", "prompt": "-", "toolId": "mail", "multiFileMode": "batch" });
    let action = clean(agent("a", fields));
    assert_eq!(action.kind(), Kind::Tool);
    assert!(matches!(&action.body, Body::Tool(body) if body.tool == "mail" && body.batch));
}

#[test]
fn a_diagram_action_gets_the_footer() {
    let fields = json!({
        "appliesTo": { "kind": "diagram" }, "output": { "kind": "diagram" },
        "streaming": true, "autoFinish": { "when": "diagram-created" },
    });
    let catalog = Catalog::from_texts(host().with_diagram_footer("Save it."), [agent("a", fields)]);
    let action = catalog.find("a").unwrap();
    assert!(action.makes_diagram);
    assert_eq!(action.template().unwrap().as_str(), "p\n\nSave it.");
}

#[test]
fn an_endless_timeout_can_be_added_to_an_instant() {
    let timeout = clean(command("a", json!({ "timeout": "500000000000y" }))).timeout.unwrap();
    assert!(std::time::Instant::now().checked_add(timeout).is_some());
}
