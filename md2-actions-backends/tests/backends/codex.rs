//! The protocol, against a puppet.

use md2_actions_core::{PermissionMode, ThinkingLevel};
use md2_actions_runner::Channel;
use md2_actions_runner::ToolOutcome::{Completed, Denied};
use serde_json::{Value, json};

use crate::support::{Bench, Line, Puppet, assert_has};

/// A Codex that plays `turn` for each message, and ends the turn as that returns.
fn codex(turn: impl Fn(&mut Line) -> Option<Value> + Send + Sync + 'static) -> (Puppet, Bench) {
    let puppet = Puppet::new(move |line| {
        loop {
            let request = line.hear()?;
            if !request["id"].is_null() {
                line.reply(&request, json!({ "thread": { "id": "t-1" } }));
            }
            if request["method"] == "turn/start" {
                let ending = turn(line)?;
                tell(line, "turn/completed", json!({ "turn": ending }));
            }
        }
    });
    let settings = json!({ "protocol": "codex", "command": puppet.command(), "models": ["m"] });
    (puppet, Bench::new().agent(settings))
}

fn tell(line: &mut Line, method: &str, mut params: Value) {
    params["threadId"] = "t-1".into();
    line.notify(method, params);
}

fn answer(line: &mut Line, text: impl ToString) -> Option<Value> {
    let text = text.to_string();
    tell(line, "item/agentMessage/delta", json!({ "delta": text }));
    tell(line, "item/completed", json!({ "item": { "type": "agentMessage", "text": text } }));
    Some(json!({ "status": "completed" }))
}

#[tokio::test]
async fn a_turn_is_reported_and_its_thread_can_be_resumed() {
    let (puppet, bench) = codex(|line| {
        tell(line, "item/reasoning/summaryTextDelta", json!({ "delta": "Hm." }));
        line.notify("turn/completed", json!({ "threadId": "a subagent's", "turn": {} }));
        for total in [10, 10, 20] {
            let usage = json!({ "total": { "inputTokens": total }, "last": { "inputTokens": 10, "outputTokens": 1 } });
            tell(line, "thread/tokenUsage/updated", json!({ "tokenUsage": usage }));
        }
        answer(line, "First. ");
        answer(line, "Last.")
    });
    let choose = |it: md2_actions_runner::Request| {
        it.thinking(ThinkingLevel::Max).permission(PermissionMode::FullAccess)
    };
    let ran = bench.prompt("One.").with(choose).run().await;
    assert_eq!(ran.output(), "Last.");
    assert_eq!((&*ran.reasoning(), &*ran.said(Channel::Answer)), ("Hm.", "First. Last."));
    assert_eq!(ran.usage(), [(20, 2)]);
    assert_eq!(puppet.params("thread/start")[0]["sandbox"], "danger-full-access");
    assert_eq!(puppet.params("turn/start")[0]["effort"], "xhigh");

    bench.prompt("Two.").continuing(&ran).run().await.output();
    let resumed = &puppet.params("thread/resume")[0];
    assert_eq!(
        (&resumed["threadId"], &resumed["sandbox"]),
        (&json!("t-1"), &json!("workspace-write"))
    );
}

#[tokio::test]
async fn a_plugins_tools_pass_the_gate() {
    let (puppet, bench) = codex(|line| {
        line.ask("item/tool/call", json!({ "tool": "save", "arguments": {} }))?;
        assert_eq!(line.ask("from/a/later/release", json!({}))?["error"]["code"], -32601);
        let reply =
            line.ask("item/tool/call", json!({ "tool": "look", "arguments": { "at": "x" } }))?;
        answer(line, reply["result"]["contentItems"][0]["text"].as_str()?)
    });
    let ran = bench.plugin_prompt("Go.").run().await;
    assert_eq!(ran.output(), r#"{"seen":{"at":"x"}}"#);
    assert_eq!(ran.calls(), [("save", Denied), ("look", Completed)]);
    assert_eq!(puppet.params("thread/start")[0]["dynamicTools"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn the_host_sees_the_patch_that_it_approves() {
    let (_puppet, bench) = codex(|line| {
        let mut item = json!({ "type": "fileChange", "id": "i", "changes": [{ "path": "a.txt" }] });
        tell(line, "item/started", json!({ "item": item }));
        let reply = line.ask("item/fileChange/requestApproval", json!({ "itemId": "i" }))?;
        item["status"] =
            if reply["result"]["decision"] == "accept" { "completed" } else { "declined" }.into();
        tell(line, "item/completed", json!({ "item": item }));
        answer(line, "done")
    });
    for (allow, outcome) in [(true, Completed), (false, Denied)] {
        let ran = bench.prompt("Go.").answering(allow).await;
        assert_eq!(ran.approvals()[0].1["changes"][0]["path"], "a.txt");
        assert_eq!(ran.calls(), [("apply_patch", outcome)]);
    }
}

#[tokio::test]
async fn a_failed_turn_fails_the_step() {
    let (_puppet, bench) =
        codex(|_| Some(json!({ "status": "failed", "error": { "message": "no quota" } })));
    assert_eq!(bench.prompt("Go.").run().await.error(), "Codex failed: no quota");
}

#[tokio::test]
async fn a_tool_limit_is_refused_before_it_starts() {
    let (puppet, bench) = codex(|_| None);
    for header in ["", "toolScope: read-only", "customTools: [look]"] {
        assert_has(bench.markdown(header, "Go.").refusal().await, "cannot enforce");
    }
    assert!(puppet.processes().is_empty());
}
