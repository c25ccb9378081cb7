use serde_json::json;

use super::Client;
use crate::sandbox::{Sandbox, column};

#[tokio::test]
async fn menus_and_popups_know_the_clients_context_kinds() {
    let sandbox = Sandbox::new();
    let params = json!([{ "id": "tone", "type": "text" }]);
    sandbox.action("a", json!({ "prompt": "{{symbol}}", "appliesTo": { "kind": "code", "language": "rust" }, "params": params }));
    let kind = json!({ "name": "code", "filters": ["language"], "placeholders": ["symbol"] });
    let mut client = Client::open(&sandbox, json!({ "contextKinds": [kind] })).await;
    let context = json!({ "kind": "code", "language": "rust", "symbol": "main" });

    assert_eq!(
        client.call("actions/list", json!({ "context": context })).await["actions"][0]["id"],
        "a"
    );
    assert_eq!(
        client.call("actions/list", json!({ "all": true })).await["actions"][0]["blocker"],
        "does-not-apply"
    );
    let request = json!({ "action": "a", "context": context });
    let popup = client.call("actions/popup", request.clone()).await;
    assert_eq!(
        (&popup["defaults"]["agent"], column(&popup["form"]["params"], "id")),
        (&json!("fake"), json!(["tone"]))
    );
    assert_eq!(client.call("run/dryRun", request).await["steps"][0]["prompt"], "main");
}

#[tokio::test]
async fn unsaved_text_is_diagnosed_in_utf16() {
    let sandbox = Sandbox::new();
    let mut client = Client::open(&sandbox, json!({})).await;
    let text = "---\nname: a\nphrases: [{ title: 😀, txet: b }]\n---\nGo.";
    let found =
        client.call("actions/diagnose", json!({ "path": "actions/a.md", "text": text })).await;
    let range =
        json!({ "start": { "line": 2, "character": 23 }, "end": { "line": 2, "character": 27 } });
    assert_eq!(column(&found["diagnostics"], "range"), json!([range]));
}

#[tokio::test]
async fn drafts_are_made_changed_saved_and_deleted() {
    let sandbox = Sandbox::new();
    let mut client = Client::open(&sandbox, json!({})).await;
    let new =
        client.call("draft/fromPrompt", json!({ "label": "Tidy", "prompt": "Tidy up." })).await;
    assert_eq!(client.call("draft/save", new).await["actions"], 1);
    client.notified("catalog/changed", |catalog| catalog["actions"] == 1).await;

    let mut opened = client.call("draft/open", json!({ "action": "Tidy" })).await;
    let broken =
        client.call("draft/set", json!({ "draft": opened["draft"], "field": "prompt" })).await;
    assert_eq!(client.refused("draft/save", broken).await, "missing-field");
    let changed = client
        .call("draft/set", json!({ "draft": opened["draft"], "field": "icon", "value": "broom" }))
        .await;
    assert!(changed["draft"]["text"].as_str().unwrap().contains("broom"));

    opened["draft"]["text"].take();
    assert_eq!(client.call("draft/save", opened).await["actions"], 0);
    assert_eq!(
        client.refused("draft/open", json!({ "action": "md2.custom-prompt" })).await,
        "read-only"
    );
}

#[tokio::test]
async fn triggers_and_schedules_wait_until_they_are_turned_on() {
    let sandbox = Sandbox::new();
    sandbox.action("a", json!({ "command": "true", "onState": "ready" }));
    sandbox
        .action("needy", json!({ "command": "true", "onState": "design", "needsWorkTree": true }));
    sandbox.card("F_1", "status: new");
    let mut client = Client::open(&sandbox, json!({})).await;
    let card = client.call("cards/list", json!({})).await["cards"][0].take();
    let schedule = json!({ "action": "a", "at": "2001-01-01T00:00:00Z" });
    let cancelled = client.call("schedules/add", schedule.clone()).await;
    client.call("schedules/cancel", json!({ "id": cancelled["id"] })).await;
    client.call("schedules/add", schedule).await;
    client.call("cards/move", json!({ "context": card, "state": "ready" })).await;
    client.notified("cards/changed", |params| params["cards"][0]["state"] == "ready").await;
    assert_eq!(client.call("history/list", json!({})).await["runs"], json!([]));
    assert_eq!(
        column(&client.call("schedules/list", json!({})).await["schedules"], "status"),
        json!(["cancelled", "pending"])
    );

    client.call("automation/set", json!({ "triggers": true, "schedules": true })).await;
    client.notified("run/started", |run| run["cause"] == "schedule").await;
    for state in ["design", "ready"] {
        client
            .call(
                "cards/report",
                json!({ "context": { "kind": "card", "file": card["file"], "state": state } }),
            )
            .await;
    }
    client.notified("problem", |problem| problem["diagnostics"][0]["code"] == "worktree").await;
    let run = client.notified("run/started", |run| run["cause"] == "trigger").await;
    assert_eq!(
        client.call("run/wait", json!({ "runId": run["runId"] })).await["status"],
        "completed"
    );
}

#[tokio::test]
async fn only_cards_are_moved() {
    let sandbox = Sandbox::new();
    let (card, post) = ("---\nid: F_1\nstatus: new\n---\n", "---\nid: post\nstatus: draft\n---\n");
    let mut client = Client::open(&sandbox, json!({})).await;
    sandbox.shell("mkdir active && ln -s .. up && ln -s ../.. active/up", 0);
    for (file, text, code) in [
        ("../outside.md", card, "path-escape"),
        ("active/../../outside.md", card, "path-escape"),
        ("up/outside.md", card, "invalid-value"),
        ("active/up/outside.md", card, "invalid-value"),
        ("docs/post.md", post, "invalid-value"),
        ("active/notes.txt", card, "invalid-value"),
    ] {
        sandbox.write(file, text);
        let params = json!({ "context": { "kind": "card", "file": file }, "state": "ready" });
        assert_eq!(
            (client.refused("cards/move", params).await, sandbox.read(file)),
            (code.into(), text.into()),
            "{file}"
        );
    }
    sandbox.write("history/F_1.md", card);
    let params =
        json!({ "context": { "kind": "card", "file": "history/F_1.md" }, "state": "ready" });
    assert_eq!(client.call("cards/move", params).await["state"], "ready");
}

#[tokio::test]
async fn a_client_can_be_bare_and_have_fields() {
    let sandbox = Sandbox::new();
    sandbox.yaml("a", "command: 'true'\nkey: ctrl+k");
    sandbox.yaml("b", "command: 'true'\nkey: 7");
    let mut client =
        Client::open(&sandbox, json!({ "bare": true, "fields": { "key": { "type": "string" } } }))
            .await;
    let menu = client.call("actions/list", json!({})).await["actions"].take();
    assert_eq!(crate::sandbox::column(&menu, "extra"), json!([{ "key": "ctrl+k" }]));
}
