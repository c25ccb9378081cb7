//! The protocol, against a puppet.

mod modes;

use std::sync::{Arc, Barrier};

use md2_actions_core::{PermissionMode, ThinkingLevel};
use md2_actions_runner::ToolOutcome::{Completed, Denied};
use md2_actions_runner::{Channel, Control, Event, Status};
use serde_json::{Value, json};

use crate::support::{Bench, Line, Puppet, assert_has, until};

/// An agent with these capabilities that plays `turn` for each message, and stops as that returns.
fn agent(
    can: Value,
    turn: impl Fn(&mut Line) -> Option<&'static str> + Send + Sync + 'static,
) -> (Puppet, Bench) {
    let select = |id: &str, category: &str, value: &str| {
        let options = [json!({ "value": value, "name": value })];
        json!({ "id": id, "name": id, "category": category, "type": "select", "currentValue": value, "options": options })
    };
    let session = json!({
        "sessionId": "s-1",
        "modes": { "currentModeId": "auto", "availableModes": [{ "id": "default", "name": "Ask" }] },
        "configOptions": [select("which", "model", "m"), select("effort", "thought_level", "xhigh")],
    });
    let puppet = Puppet::new(move |line| {
        loop {
            let request = line.hear()?;
            let result = match request["method"].as_str()? {
                "initialize" => json!({ "protocolVersion": 1, "agentCapabilities": can }),
                "session/prompt" => {
                    let usage = json!({ "totalTokens": 10, "inputTokens": 5, "cachedReadTokens": 2, "outputTokens": 3 });
                    json!({ "stopReason": turn(line)?, "usage": usage })
                }
                "session/load" => {
                    say(line, "agent_message_chunk", "Replayed.");
                    session.clone()
                }
                _ => session.clone(),
            };
            line.reply(&request, result);
        }
    });
    let settings = json!({ "protocol": "acp", "command": puppet.command(), "models": ["m"] });
    (puppet, Bench::new().agent(settings))
}

fn update(line: &mut Line, kind: &str, mut update: Value) {
    update["sessionUpdate"] = kind.into();
    line.notify("session/update", json!({ "sessionId": "s-1", "update": update }));
}

fn say(line: &mut Line, kind: &str, text: &str) {
    update(line, kind, json!({ "content": { "type": "text", "text": text } }));
}

/// Makes a call that needs permission.
fn call(line: &mut Line, title: &str, kind: &str) -> Option<&'static str> {
    update(line, "tool_call", json!({ "toolCallId": "c", "title": title, "kind": kind }));
    let options = ["allow_always", "allow_once", "reject_once"]
        .map(|kind| json!({ "optionId": kind, "name": kind, "kind": kind }));
    let call = json!({ "toolCallId": "c", "rawInput": { "path": "a.txt" } });
    let reply = line.ask(
        "session/request_permission",
        json!({ "sessionId": "s-1", "toolCall": call, "options": options }),
    )?;
    let status =
        if reply["result"]["outcome"]["optionId"] == "allow_once" { "completed" } else { "failed" };
    update(line, "tool_call_update", json!({ "toolCallId": "c", "status": status }));
    Some(status)
}

#[tokio::test]
async fn thinking_in_a_message_is_reasoning() {
    let (_puppet, bench) = agent(json!({}), |line| {
        for piece in ["<thi", "nk>Yes?</", "think>\n", "No."] {
            say(line, "agent_message_chunk", piece);
        }
        Some("end_turn")
    });
    let ran = bench.prompt("Go.").run().await;
    assert_eq!((&*ran.reasoning(), &*ran.said(Channel::Answer)), ("Yes?", "No."));
    assert_eq!(ran.output(), "No.");
}

#[tokio::test]
async fn the_session_is_set_up_and_the_last_words_are_the_answer() {
    let (puppet, bench) = agent(json!({ "loadSession": true }), |line| {
        say(line, "agent_thought_chunk", "Hm.");
        say(line, "agent_message_chunk", "I will look. ");
        update(
            line,
            "tool_call",
            json!({ "toolCallId": "c", "title": "Read", "status": "completed" }),
        );
        assert_eq!(line.ask("fs/write_text_file", json!({}))?["error"]["code"], -32601);
        ["It is", " so."].into_iter().for_each(|text| say(line, "agent_message_chunk", text));
        Some("end_turn")
    });
    let ran = bench.prompt("One.").with(|it| it.thinking(ThinkingLevel::Max)).run().await;
    assert_eq!(ran.output(), "It is so.");
    assert_eq!(
        (&*ran.reasoning(), ran.usage(), ran.calls()),
        ("Hm.", vec![(7, 3)], vec![("Read", Completed)])
    );
    let chosen = puppet.params("session/set_config_option");
    assert_eq!((&chosen[0]["value"], &chosen[1]["value"]), (&json!("m"), &json!("xhigh")));
    assert_eq!(puppet.params("session/set_mode")[0]["modeId"], "default");

    let later = bench.prompt("Two.").continuing(&ran).run().await;
    assert_eq!(later.said(Channel::Answer), "I will look. It is so.");
    assert_eq!(puppet.params("session/load")[0]["sessionId"], "s-1");
}

#[tokio::test]
async fn an_agent_that_cannot_load_a_session_is_told_what_was_said() {
    let (puppet, bench) = agent(json!({}), |line| {
        say(line, "agent_message_chunk", "So.");
        Some("end_turn")
    });
    let first = bench.prompt("One.").run().await;
    bench.prompt("Two.").continuing(&first).run().await.output();
    assert_has(
        puppet.params("session/prompt")[1]["prompt"][0]["text"].as_str().unwrap(),
        "User: One.\n\nAssistant: So.",
    );
}

#[tokio::test]
async fn permission_is_the_hosts_to_give() {
    let (_puppet, bench) = agent(json!({}), |line| call(line, "Write", "edit").map(|_| "end_turn"));
    let allowed = bench.prompt("Go.").answering(true).await;
    assert_eq!(allowed.approvals(), [("Write", &json!({ "path": "a.txt" }))]);
    assert_eq!(allowed.calls(), [("Write", Completed)]);
    assert_eq!(bench.prompt("Go.").run().await.calls(), [("Write", Denied)]);
    let free = bench.prompt("Go.").with(|it| it.permission(PermissionMode::FullAccess));
    assert_eq!(free.run().await.calls(), [("Write", Completed)]);
}

#[tokio::test]
async fn a_command_cannot_pass_for_a_tool_of_the_gate() {
    let (_puppet, bench) =
        agent(json!({}), |line| call(line, "md2_look", "execute").map(|_| "cancelled"));
    let ran = bench.plugin_prompt("Go.").run().await;
    assert_eq!(ran.calls(), [("md2_look", Denied)]);
    assert_has(ran.error(), "not allowed");
    assert_has(ran.said(Channel::Stderr), "goes without the plugin's tools");
}

#[tokio::test]
async fn the_gate_opens_only_to_the_secret_of_a_running_step() {
    let (puppet, bench) = agent(json!({ "mcpCapabilities": { "http": true } }), |line| {
        line.hear().map(|_| "end_turn")
    });
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let mut secrets = vec!["Bearer wrong".to_owned()];
    for step in 0..2 {
        let run = bench.plugin_prompt("Go.").start().await;
        let control = run.control();
        let visit = async {
            until(|| puppet.params("session/prompt").len() > step).await;
            let server = puppet.params("session/new")[step]["mcpServers"][0].take();
            let (url, secret) =
                (server["url"].as_str().unwrap(), server["headers"][0]["value"].as_str().unwrap());
            assert!(url.starts_with("http://127.0.0.1:"));
            let post = |tool: &str| {
                let params = json!({ "name": tool, "arguments": {} });
                client.post(url).json(
                    &json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }),
                )
            };
            assert_eq!(post("look").send().await.unwrap().status(), 403);
            for other in &secrets {
                assert_eq!(
                    post("look").header("authorization", other).send().await.unwrap().status(),
                    403
                );
            }
            for (tool, is_error) in [("look", false), ("save", true)] {
                let reply = post(tool).header("authorization", secret).send().await.unwrap();
                assert_eq!(reply.json::<Value>().await.unwrap()["result"]["isError"], is_error);
            }
            control.cancel();
            secret.to_owned()
        };
        let (_, secret) = tokio::join!(run, visit);
        secrets.push(secret);
    }
    assert_eq!(bench.read("saved"), None);
}

#[tokio::test]
async fn an_answer_or_an_ending_that_cannot_be_read_fails_the_step() {
    let (_puppet, bench) = agent(json!({}), |line| {
        update(line, "agent_message_chunk", json!({ "content": "Hello" }));
        Some("end_turn")
    });
    assert_has(bench.prompt("Go.").run().await.error(), "`content` cannot be read");
    let (_puppet, bench) = agent(json!({}), |_| Some("weird"));
    assert_has(bench.prompt("Go.").run().await.error(), r#"`stopReason` "weird""#);
}

#[tokio::test]
async fn an_error_in_reply_fails_the_step() {
    let puppet = Puppet::new(|line| {
        let id = line.hear()?["id"].take();
        line.say(
            json!({ "id": id, "error": { "code": -32000, "message": "Authentication required" } }),
        );
        line.hear().map(drop)
    });
    let bench = Bench::new().agent(json!({ "protocol": "acp", "command": puppet.command() }));
    assert_eq!(
        bench.prompt("Go.").run().await.error(),
        "the agent failed: Authentication required"
    );
    assert_has(bench.markdown("", "Go.").refusal().await, "cannot enforce");
}

#[tokio::test]
async fn without_options_the_model_is_set_the_older_way_or_there_is_a_warning() {
    for models in [json!({ "currentModelId": "other" }), Value::Null] {
        let is_offered = models.is_object();
        let puppet = Puppet::new(move |line| {
            let result = json!({ "protocolVersion": 1, "sessionId": "s-1", "models": models, "stopReason": "end_turn" });
            loop {
                let request = line.hear()?;
                line.reply(&request, result.clone());
            }
        });
        let settings = json!({ "protocol": "acp", "command": puppet.command(), "models": ["m"] });
        let ran = Bench::new().agent(settings).prompt("Go.").run().await;
        assert_eq!(ran.output(), "");
        assert_eq!(!puppet.params("session/set_model").is_empty(), is_offered);
        assert_eq!(ran.said(Channel::Stderr).contains("`m` is not set"), !is_offered);
    }
}

/// Asks for permission with these kinds of options, and does not wait for the reply.
fn request_permission(line: &mut Line, kinds: &[&str]) {
    let options = kinds.iter().map(|kind| json!({ "optionId": kind, "name": kind, "kind": kind }));
    let call = json!({ "toolCallId": "c", "title": "Write" });
    let params =
        json!({ "sessionId": "s-1", "toolCall": call, "options": Value::from_iter(options) });
    line.say(json!({ "id": 7, "method": "session/request_permission", "params": params }));
}

#[tokio::test]
async fn only_full_access_allows_for_good() {
    let (_puppet, bench) = agent(json!({}), |line| {
        request_permission(line, &["allow_always", "reject_once"]);
        let reply = line.hear()?;
        say(line, "agent_message_chunk", reply["result"]["outcome"]["optionId"].as_str()?);
        Some("end_turn")
    });
    let free = bench.prompt("Go.").with(|request| request.permission(PermissionMode::FullAccess));
    assert_eq!(free.run().await.output(), "allow_always");
    let approved = bench.prompt("Go.").answering(true).await;
    assert_eq!(approved.output(), "reject_once");
    assert_has(approved.said(Channel::Stderr), "just once");
}

#[tokio::test]
async fn the_reason_for_a_denial_is_the_next_message() {
    let has_asked = std::sync::atomic::AtomicBool::new(false);
    let (puppet, bench) = agent(json!({}), move |line| {
        if has_asked.swap(true, std::sync::atomic::Ordering::Relaxed) {
            say(line, "agent_message_chunk", "I will not.");
            return Some("end_turn");
        }
        request_permission(line, &["allow_once", "reject_once"]);
        line.hear().map(|_| "cancelled")
    });
    let no = md2_actions_runner::Answer::new(false).with_text("Leave it.");
    assert_eq!(bench.prompt("Go.").saying_to_approvals(no).await.output(), "I will not.");
    let told = &puppet.params("session/prompt")[1]["prompt"][0]["text"];
    assert_eq!(told, "I denied your call of `Write`: Leave it.");
}

#[tokio::test]
async fn a_request_closes_when_it_is_withdrawn_or_its_call_ends() {
    let withdrawals: [fn(&mut Line); 2] = [
        |line| line.notify("$/cancel_request", json!({ "requestId": 7 })),
        |line| update(line, "tool_call_update", json!({ "toolCallId": "c", "status": "failed" })),
    ];
    for withdraw in withdrawals {
        let seen = Arc::new(Barrier::new(2));
        let host = seen.clone();
        let (puppet, bench) = agent(json!({}), move |line| {
            request_permission(line, &["allow_once", "reject_once"]);
            host.wait();
            withdraw(line);
            say(line, "agent_message_chunk", "Never mind.");
            host.wait();
            line.hear().map(|_| "end_turn")
        });
        bench.prompt("Go.").too_late_to_answer(&seen).await.output();
        assert_eq!(puppet.heard().pop().unwrap()["result"]["outcome"]["outcome"], "cancelled");
    }
}

#[tokio::test]
async fn a_cancel_reaches_the_agent_and_its_open_request() {
    let (puppet, bench) = agent(json!({}), |line| {
        request_permission(line, &["allow_once", "reject_once"]);
        line.hear()?;
        line.hear().map(|_| "cancelled")
    });
    let cancel = |event: &Event, control: &Control| {
        if matches!(event, Event::ApprovalAsked { .. }) {
            control.cancel();
        }
    };
    let ran = bench.prompt("Go.").with(|request| request.interactive(true)).watch(cancel).await;
    assert_eq!(ran.report.status, Status::Cancelled);
    assert_eq!(puppet.params("session/cancel"), [json!({ "sessionId": "s-1" })]);
    assert_has(json!(puppet.heard()), r#"{"outcome":"cancelled"}"#);
}

#[tokio::test]
async fn a_new_message_id_starts_a_new_answer() {
    let (_puppet, bench) = agent(json!({}), |line| {
        for (id, text) in [("1", "Let me see."), ("2", "It is"), ("2", " so."), ("3", "")] {
            let chunk = json!({ "messageId": id, "content": { "type": "text", "text": text } });
            update(line, "agent_message_chunk", chunk);
        }
        Some("end_turn")
    });
    assert_eq!(bench.prompt("Go.").run().await.output(), "It is so.");
}

#[tokio::test]
async fn a_session_is_resumed_rather_than_loaded() {
    let can = json!({ "loadSession": true, "sessionCapabilities": { "resume": {} } });
    let (puppet, bench) = agent(can, |_| Some("end_turn"));
    let first = bench.prompt("One.").run().await;
    bench.prompt("Two.").continuing(&first).run().await.output();
    assert_eq!(puppet.params("session/resume")[0]["sessionId"], "s-1");
    assert_eq!(puppet.params("session/prompt")[1]["prompt"][0]["text"], "Two.");
}

#[tokio::test]
async fn a_lost_session_is_replaced_by_the_earlier_turns_but_a_login_is_not() {
    for (code, is_lost) in [(-32002, true), (-32603, true), (-32000, false)] {
        let puppet = Puppet::new(move |line| {
            let can = json!({ "loadSession": true });
            let result = json!({ "protocolVersion": 1, "agentCapabilities": can, "sessionId": "s-1", "stopReason": "end_turn" });
            loop {
                match line.hear()? {
                    request if request["method"] == "session/load" => line.reject(&request, code),
                    request => line.reply(&request, result.clone()),
                }
            }
        });
        let bench = Bench::new().agent(json!({ "protocol": "acp", "command": puppet.command() }));
        let first = bench.prompt("One.").run().await;
        let later = bench.prompt("Two.").continuing(&first).run().await;
        if is_lost {
            assert_has(later.said(Channel::Stderr), "cannot be resumed");
            assert_has(&puppet.params("session/prompt")[1], "User: One.");
        } else {
            assert_has(later.error(), "rejected");
        }
    }
}

#[tokio::test]
async fn a_session_is_taken_up_only_in_the_folder_that_it_is_listed_for() {
    for (id, subfolder, is_resumed) in
        [("s-1", ".", true), ("s-1", "..", false), ("s-2", ".", false)]
    {
        let puppet = Puppet::new(move |line| {
            let can = json!({ "sessionCapabilities": { "list": {}, "resume": {} } });
            let result = json!({ "protocolVersion": 1, "agentCapabilities": can, "sessionId": "s-1", "stopReason": "end_turn" });
            loop {
                let request = line.hear()?;
                let reply =
                    match (request["method"].as_str()?, request["params"]["cursor"].as_str()) {
                        ("session/list", None) => json!({ "sessions": [], "nextCursor": "2" }),
                        ("session/list", Some(_)) => {
                            let folder =
                                format!("{}/{subfolder}", request["params"]["cwd"].as_str()?);
                            json!({ "sessions": [{ "sessionId": id, "cwd": folder }] })
                        }
                        _ => result.clone(),
                    };
                line.reply(&request, reply);
            }
        });
        let bench = Bench::new().agent(json!({ "protocol": "acp", "command": puppet.command() }));
        let first = bench.prompt("One.").run().await;
        bench.prompt("Two.").continuing(&first).run().await.output();
        assert_eq!(!puppet.params("session/resume").is_empty(), is_resumed);
        assert_eq!(puppet.params("session/prompt")[1].to_string().contains("One."), !is_resumed);
    }
}

#[tokio::test]
async fn an_emoji_that_two_chunks_share_arrives_whole() {
    let (_puppet, bench) = agent(json!({}), |line| {
        for piece in ["The tests do ", r"not \ud83d", r"\ude1e pass."] {
            let update = json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": "PIECE" } });
            let message = json!({ "method": "session/update", "params": { "sessionId": "s-1", "update": update } });
            line.say(message.to_string().replace("PIECE", piece));
        }
        Some("end_turn")
    });
    assert_eq!(bench.prompt("Go.").run().await.output(), "The tests do not 😞 pass.");
}

#[tokio::test]
async fn an_error_without_an_id_answers_the_open_request() {
    let (_puppet, bench) = agent(json!({}), |line| {
        line.reject(&Value::Null, -32700);
        line.hear().and(None)
    });
    assert_has(bench.prompt("Go.").run().await.error(), "rejected");
}

#[tokio::test]
async fn the_sessions_cost_counts_once_and_a_budget_stops_it_in_mid_turn() {
    let (_puppet, bench) = agent(json!({}), |line| {
        for amount in [0.5, 0.5, 1.25] {
            update(
                line,
                "usage_update",
                json!({ "used": 1, "size": 9, "cost": { "amount": amount, "currency": "USD" } }),
            );
        }
        line.hear().map(|_| "cancelled")
    });
    let ran = bench.action(json!({ "prompt": "Go.", "budget": { "usd": 1 } })).run().await;
    assert_has(ran.error(), "$1.2500 was spent");
}

#[tokio::test]
async fn an_edit_that_comes_as_content_is_asked_about_with_its_diff() {
    let (_puppet, bench) = agent(json!({}), |line| {
        let lines = |middle| format!("1\n2\n3\n4\n{middle}\n6\n");
        let content = json!([
            { "type": "diff", "path": "a", "oldText": lines("5"), "newText": lines("five") },
            { "type": "diff", "path": "b", "oldText": null, "newText": "new\n" },
        ]);
        let call = json!({ "toolCallId": "c", "title": "Edit", "content": content });
        line.ask(
            "session/request_permission",
            json!({ "sessionId": "s-1", "toolCall": call, "options": [] }),
        )?;
        Some("end_turn")
    });
    let ran = bench.prompt("Go.").answering(false).await;
    let shown = ran.events.iter().find_map(|event| match event {
        Event::ApprovalAsked { preview, .. } => Some(&*preview.text),
        _ => None,
    });
    assert_eq!(
        shown,
        Some("--- a\n+++ a\n 2\n 3\n 4\n-5\n+five\n 6\n--- /dev/null\n+++ b\n+new\n")
    );
}
