//! The MCP server, with a scripted client. `scripts/real-clients` has the official one.

use serde_json::{Value, json};

use crate::peer::Peer;
use crate::sandbox::{Sandbox, column, until};

const FLOW: &str = "steps: [{ id: q, ask: Deploy? }, { command: 'echo {{steps.q.output.text}}' }]";

fn connect(sandbox: &Sandbox, actions: &[&str], capabilities: Value) -> Peer {
    let mut peer = Peer::new(sandbox.start(&[&["mcp"], actions].concat()), false);
    let client = json!({ "name": "test", "version": "1" });
    peer.call("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client }));
    peer.notify("notifications/initialized", json!({}));
    peer
}

fn tools(peer: &mut Peer) -> Value {
    peer.call("tools/list", json!({}))["tools"].take()
}

/// The first text of a call's result, after `error: ` if it is one.
fn said(result: Value) -> String {
    let mark = if result["isError"] == true { "error: " } else { "" };
    format!("{mark}{}", result["content"][0]["text"].as_str().unwrap())
}

fn call(peer: &mut Peer, name: &str, arguments: Value) -> String {
    said(peer.call("tools/call", json!({ "name": name, "arguments": arguments })))
}

#[test]
fn tools_have_valid_names_and_the_inputs_of_their_whole_chains() {
    let sandbox = Sandbox::new();
    sandbox.yaml("a", "{ id: to.do, onAfter: [linked], params: [{ id: tone, type: text, required: true }], command: 'echo {{params.tone}} {{card-prompt}}' }");
    sandbox.yaml("linked", "{ hidden: true, args: [{ name: n, type: integer }], command: 'true' }");
    sandbox.yaml("b", "{ id: é1, command: 'true', appliesTo: { kind: card } }");
    sandbox.yaml("c", "{ id: ü1, command: 'true' }");
    let mut peer = connect(&sandbox, &[], json!({}));
    let all = tools(&mut peer);
    assert_eq!(column(&all, "name"), json!(["to_do", "1_f4daf31f", "1_bc8b7954"]));
    let schema = &all[0]["inputSchema"];
    assert_eq!(
        (&schema["required"], &schema["properties"]["n"]["type"]),
        (&json!(["tone"]), &json!("integer"))
    );
    assert_eq!(all[1]["description"], "é1\nIt needs `_context` with kind card.");
    assert_eq!(
        call(&mut peer, "to_do", json!({ "tone": "$(id)", "n": null, "_prompt": "now" })),
        "$(id) now\n"
    );
    assert!(call(&mut peer, "to_do", json!({ "tone": "x", "m": 1 })).starts_with("error: "));
    assert_eq!(peer.call("tools/call", json!({ "name": "linked" }))["code"], -32602);

    assert_eq!(
        column(&tools(&mut connect(&sandbox, &["linked"], json!({}))), "name"),
        json!(["linked"])
    );
    assert!(sandbox.run(&["mcp", "linkde"], 2).stderr.contains("did you mean `linked`?"));
}

#[test]
fn a_context_stays_in_the_project_and_a_card_is_what_its_file_says() {
    let sandbox = Sandbox::new();
    let card = sandbox.card("F_1", "status: new");
    sandbox.yaml("a", "command: echo {{card-file}}");
    sandbox.yaml("title", "command: echo {{card-title}}");
    sandbox.write("../outside.md", "");
    sandbox.shell("ln -s ../outside.md link.md; ln -s .. up", 0);
    let mut peer = connect(&sandbox, &[], json!({}));
    let lie = json!({ "kind": "card", "file": card, "title": "A lie", "worktreeBranch": "main" });
    assert_eq!(call(&mut peer, "title", json!({ "_context": lie })), "About F_1\n");
    assert_eq!(
        call(
            &mut peer,
            "a",
            json!({ "_context": { "kind": "selection", "file": "new/a.rs", "startLine": 1 } })
        ),
        "new/a.rs\n"
    );
    for path in ["../outside.md", "link.md", "up/new.md", "none/../../x", "/etc/hostname"] {
        for context in [
            json!({ "kind": "card", "file": path }),
            json!({ "kind": "file", "paths": [card, path] }),
            json!({ "kind": "diagram", "diagram-file": path }),
        ] {
            assert!(
                call(&mut peer, "a", json!({ "_context": context }))
                    .contains("outside the project"),
                "{context}"
            );
        }
    }
    let elsewhere = json!({ "kind": "project", "worktreeBranch": "main" });
    assert!(call(&mut peer, "a", json!({ "_context": elsewhere })).contains("only a card"));
}

#[test]
fn only_a_filled_in_form_is_a_yes() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", FLOW);
    let mut peer = connect(&sandbox, &[], json!({ "elicitation": {} }));
    for (answer, wanted) in [
        (
            json!({ "action": "accept", "content": { "approved": true, "text": "at noon" } }),
            "at noon",
        ),
        (json!({ "action": "accept", "content": { "approved": false, "text": null } }), "stopped"),
        (json!({ "action": "decline" }), "stopped"),
        (json!({ "action": "accept", "content": {} }), "waits for a person"),
        (json!({ "action": "cancel" }), "waits for a person"),
        (json!({ "code": -32603, "message": "no" }), "waits for a person"),
    ] {
        let id = peer.request("tools/call", json!({ "name": "f" }));
        assert_eq!(peer.answer("elicitation/create", answer)["message"], "Deploy?");
        let result = said(peer.response(id));
        assert!(result.contains(wanted), "{result}");
    }
    assert!(call(&mut peer, "f", json!({ "approved": true })).starts_with("error: "));
}

#[test]
fn a_form_counts_after_another_was_closed_and_is_withdrawn_once_it_is_answered_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [parallel: [ask: A?, { steps: [ask: B?, command: touch b] }]]");
    sandbox.yaml("g", "steps: [ask: C?]");
    let mut peer = connect(&sandbox, &[], json!({ "elicitation": {} }));
    let id = peer.request("tools/call", json!({ "name": "f" }));
    let yes = json!({ "action": "accept", "content": { "approved": true } });
    let forms = ["A?", "B?"].map(|text| peer.take(|it| it["params"]["message"] == text));
    for (form, result) in forms.iter().zip([json!({ "action": "cancel" }), yes]) {
        peer.send_text(
            &json!({ "jsonrpc": "2.0", "id": form["id"], "result": result }).to_string(),
        );
        peer.call("ping", json!({}));
    }
    assert!(said(peer.response(id)).contains("A?") && sandbox.root.join("b").exists());

    peer.request("tools/call", json!({ "name": "g" }));
    let form = peer.take(|it| it["params"]["message"] == "C?");
    sandbox.run(&["answer", "last", "--yes"], 0);
    assert_eq!(peer.heard("notifications/cancelled")["requestId"], form["id"]);
}

#[test]
fn a_question_is_answered_once_by_the_request_that_follows_it() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", FLOW);
    let mut peer = Peer::new(sandbox.start(&["mcp"]), false);
    let mut params = json!({ "name": "f", "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
    }});
    // An answer that comes before its question counts for nothing.
    params["inputResponses"] =
        json!({ "answer": { "action": "accept", "content": { "approved": true, "text": "ok" } } });
    params["requestState"] = peer.call("tools/call", params.clone())["requestState"].take();
    assert_eq!(said(peer.call("tools/call", params.clone())), "ok\n");
    assert_eq!(peer.call("tools/call", params.clone())["code"], -32602);

    params.as_object_mut().unwrap().remove("requestState");
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    assert!(said(peer.call("tools/call", params)).contains("waits for a person"));
}

#[test]
fn changes_are_announced_and_the_end_of_input_cancels() {
    let sandbox = Sandbox::new();
    sandbox.yaml("a", "command: 'true'");
    let mut peer = connect(&sandbox, &[], json!({}));
    tools(&mut peer);
    sandbox.yaml(
        "b",
        "{ steps: [{ command: 'echo >begun; sleep 100' }], finally: [{ command: 'echo >tidy' }] }",
    );
    while tools(&mut peer)[1]["name"] != "b" {
        peer.heard("notifications/tools/list_changed");
    }
    peer.request("tools/call", json!({ "name": "b" }));
    until(|| !sandbox.read("begun").is_empty());
    assert_eq!(peer.hang_up(), Some(0));
    assert_eq!(
        (sandbox.json(&["history"], 0)["runs"][0]["status"].take(), &*sandbox.read("tidy")),
        (json!("cancelled"), "\n")
    );
}

#[test]
fn a_tools_name_never_passes_to_an_action_that_is_added() {
    let (plain, import) = ("actions/command_a.action.yaml", ".claude/commands/a.md");
    let foreign = ["actions/проверка.action.yaml", "actions/выгрузка.action.yaml"];
    for [known, added] in [foreign, [plain, import], [import, plain]] {
        let sandbox = Sandbox::new();
        sandbox.write("md2-actions.json", r#"{ "import": ["claude-commands"] }"#);
        sandbox.write(known, "command: ls");
        let before = tools(&mut connect(&sandbox, &[], json!({})))[0].take();
        sandbox.write(added, "command: ls");
        let all = tools(&mut connect(&sandbox, &[], json!({})));
        let mut heirs =
            all.as_array().unwrap().iter().filter(|tool| tool["name"] == before["name"]);
        assert!(heirs.all(|tool| *tool == before), "{all}");
        assert!(all[1]["name"].is_string() && all[0]["name"] != all[1]["name"], "{all}");
    }
}

#[test]
fn an_input_with_an_odd_name_has_an_alias_that_reaches_the_action() {
    let sandbox = Sandbox::new();
    sandbox.yaml(
        "a",
        "{ args: [{ name: größe, type: string, required: true }], command: 'printf %s {{args.größe}}' }",
    );
    let mut peer = connect(&sandbox, &[], json!({}));
    let schema = tools(&mut peer)[0]["inputSchema"].take();
    let alias = schema["required"][0].as_str().unwrap();
    assert!(alias.is_ascii() && schema["properties"][alias]["title"] == "größe", "{schema}");
    assert_eq!(call(&mut peer, "a", json!({ alias: "XL" })), "XL");
}

#[test]
fn a_long_result_is_shortened_and_says_where_the_rest_is() {
    let sandbox = Sandbox::new();
    sandbox.command("log", "seq 100000; echo it broke; exit 1");
    sandbox.yaml(
        "list",
        "{ command: 'echo [$(seq -s, 30000)]', output: { type: array, items: number } }",
    );
    let mut peer = connect(&sandbox, &[], json!({}));
    let log = call(&mut peer, "log", json!({}));
    assert!(log.len() < 60_000 && log.ends_with("it broke") && log.contains("--full"));
    assert!(call(&mut peer, "list", json!({})).contains("do not start it again"));
}

#[test]
fn every_line_gets_an_answer() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "printf %s {{card-prompt}}");
    let mut peer = connect(&sandbox, &[], json!({}));
    let call = |id: u8, prompt: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"a","arguments":{{"_prompt":{prompt}}}}}}}"#
        )
    };
    peer.send_text(&call(90, r#""cut \ud83d""#));
    assert_eq!(said(peer.response(90)), "cut \u{fffd}");
    peer.send_text(&call(91, &("[".repeat(200) + &"]".repeat(200))));
    assert_eq!(peer.response(91)["code"], -32700);
}

#[test]
fn a_silent_step_keeps_sending_progress() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "until test ! -d actions; do sleep 0.2; done");
    let mut peer = connect(&sandbox, &[], json!({}));
    peer.request("tools/call", json!({ "name": "a", "_meta": { "progressToken": "p" } }));
    for count in [1.0, 2.0] {
        assert_eq!(peer.heard("notifications/progress")["progress"], count);
    }
}
