//! The protocol, with every message checked against its schema.

mod editing;
mod following;
mod runs;

use std::collections::VecDeque;

use md2_actions::schema::Checker;
use md2_actions::serve::{protocol_schema, serve};
use md2_actions::{Project, ProjectBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinHandle;

use crate::sandbox::{PATIENCE, Sandbox};

struct Client {
    input: Sender,
    output: Lines<BufReader<Receiver>>,
    /// Messages that came while another was awaited.
    inbox: VecDeque<Value>,
    server: JoinHandle<std::io::Result<()>>,
    schema: Value,
    last_id: u64,
}

impl Client {
    fn connect(project: impl Fn() -> ProjectBuilder + Send + 'static) -> Self {
        let (server_input, input) = std::io::pipe().unwrap();
        let (output, server_output) = std::io::pipe().unwrap();
        let input = Sender::from_owned_fd(input.into()).unwrap();
        let output = Receiver::from_owned_fd(output.into()).unwrap();
        let server =
            tokio::spawn(serve(project, server_input, server_output, std::future::pending()));
        let output = BufReader::new(output).lines();
        Self {
            input,
            output,
            inbox: VecDeque::new(),
            server,
            schema: protocol_schema(),
            last_id: 0,
        }
    }

    async fn open(sandbox: &Sandbox, params: Value) -> Self {
        let root = sandbox.root.clone();
        let mut client = Self::connect(move || Project::builder(&root));
        assert_eq!(client.call("initialize", params).await["protocolVersion"], 1);
        client
    }

    async fn send(&mut self, line: impl AsRef<[u8]>) {
        self.input.write_all(&[line.as_ref(), b"\n"].concat()).await.unwrap();
    }

    async fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        while !self.inbox.iter().any(&wanted) {
            let line = tokio::time::timeout(PATIENCE, self.output.next_line()).await;
            let line = line.unwrap_or_else(|_| panic!("it never came, after {:#?}", self.inbox));
            self.inbox.push_back(serde_json::from_str(&line.unwrap().unwrap()).unwrap());
        }
        self.inbox.remove(self.inbox.iter().position(wanted).unwrap()).unwrap()
    }

    fn check(&self, schema: &Value, value: &Value) {
        assert!(!schema.is_null(), "the schema lacks a message like {value}");
        let schema = json!({ "allOf": [schema], "$defs": self.schema["$defs"] });
        assert_eq!(Checker::new(&schema).unwrap().check(value), [], "{value}");
    }

    async fn request(&mut self, method: &str, params: &Value) -> Value {
        self.last_id += 1;
        let id = self.last_id;
        self.send(
            json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string(),
        )
        .await;
        self.receive(|message| message["id"] == id && message.get("method").is_none()).await
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.request(method, &params).await;
        assert_eq!(reply["error"], Value::Null, "{method}");
        self.check(&self.schema["methods"][method]["params"], &params);
        self.check(&self.schema["methods"][method]["result"], &reply["result"]);
        reply["result"].take()
    }

    /// The code of the first reason for a refusal.
    async fn refused(&mut self, method: &str, params: Value) -> Value {
        self.request(method, &params).await["error"]["data"]["diagnostics"][0]["code"].take()
    }

    async fn notified(&mut self, method: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut message =
            self.receive(|message| message["method"] == method && wanted(&message["params"])).await;
        self.check(&self.schema["notifications"][method]["params"], &message["params"]);
        message["params"].take()
    }

    async fn event(&mut self, kind: &str) -> Value {
        self.notified("run/event", |params| params["event"]["type"] == kind).await["event"].take()
    }

    async fn run(&mut self, request: Value) -> Value {
        let run = self.call("run/start", request).await;
        self.call("run/wait", run).await
    }
}

#[tokio::test]
async fn bad_messages_get_errors_and_the_session_goes_on() {
    let sandbox = Sandbox::new();
    let root = sandbox.root.clone();
    let mut client = Client::connect(move || Project::builder(&root));
    assert_eq!(client.request("actions/list", &json!({})).await["error"]["code"], -32002);
    sandbox.write("md2.config.json", "{");
    assert_eq!(client.refused("initialize", json!({})).await, "syntax");
    sandbox.write("md2.config.json", "{}");
    client.call("initialize", json!({})).await;

    let (huge, deep) = (vec![b'x'; 33 << 20], vec![b'['; 100_000]);
    for (line, code) in [
        (&b"{oops"[..], -32700),
        (b"\xff", -32700),
        (&deep, -32700),
        (b"[]", -32600),
        (b"{}", -32600),
        (&huge, -32600),
    ] {
        client.send(line).await;
        assert_eq!(client.receive(|message| message["id"].is_null()).await["error"]["code"], code);
    }
    for (method, params, code) in [
        ("initialize", json!({}), -32600),
        ("nope", json!({}), -32601),
        ("run/start", json!({ "action": 1 }), -32602),
    ] {
        assert_eq!(client.request(method, &params).await["error"]["code"], code);
    }
    assert_eq!(client.call("actions/check", json!({})).await["actions"], 0);
}

#[tokio::test]
async fn paths_names_and_nulls_are_taken_as_editors_send_them() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "printf %s {{card-prompt}}");
    let mut client = Client::open(&sandbox, json!({})).await;

    let unsaved = json!({ "path": sandbox.root.join("actions/new.json"), "text": "{" });
    assert_eq!(client.call("actions/diagnose", unsaved).await["diagnostics"][0]["code"], "syntax");

    let request = json!({ "action": "a", "context": null, "args": null, "prompt": "x" });
    let run = client.request("run/start", &request).await["result"].take();
    assert_eq!(client.call("run/wait", run).await["output"], "x");
    assert_eq!(
        client.call("history/list", json!({ "action": "Do a" })).await["runs"][0]["action"],
        "a"
    );

    let mut card = json!({ "kind": "card", "file": "active/unsaved.md" });
    assert_eq!(client.refused("actions/list", json!({ "context": card })).await, "not-found");
    card["state"] = "new".into();
    client.call("cards/report", json!({ "context": card })).await;
}

#[test]
fn a_request_just_before_the_end_of_input_is_answered() {
    let sandbox = Sandbox::new();
    sandbox.command("a", "true");
    // Asking git for the worktree keeps the answer from being ready at once.
    let params = json!({ "action": "a", "context": { "kind": "project", "worktreeBranch": "b" } });
    let last = json!({ "id": 2, "method": "run/dryRun", "params": params });
    let input = format!("{}\n{last}\n", json!({ "id": 1, "method": "initialize" }));
    assert_eq!(sandbox.run_with_input(&["serve"], &input, 0).stdout.lines().count(), 2);
}
