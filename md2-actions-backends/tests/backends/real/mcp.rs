use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use md2_actions_runner::ToolOutcome::{Completed, Denied, Failed};
use serde_json::{Value, json};

use super::installed;
use crate::mcp::with_server;
use crate::support::{Bench, Model, Reply, assert_has, assert_lacks, until};

pub(super) fn filesystem() -> Value {
    json!({ "command": installed(".bin/mcp-server-filesystem"), "args": ["."] })
}

fn bench(model: &Model, server: Value) -> Bench {
    let agent = json!({ "protocol": "api", "provider": "anthropic", "baseUrl": model.url, "models": ["m"] });
    with_server(Bench::new().agent(agent), server)
}

async fn everything_works(server: Value) {
    let model = Model::playing([
        Reply::Call("get-sum", json!({ "a": 20, "b": 22 })),
        Reply::Call("get-structured-content", json!({ "location": "Chicago" })),
        Reply::Call("get-env", json!({})),
    ])
    .await;
    let bench = bench(&model, server);
    let ran =
        bench.markdown("mcpTools: [{ S: [get-sum, get-structured-content] }]", "Go.").run().await;
    assert_eq!(
        ran.calls(),
        [("get-sum", Completed), ("get-structured-content", Completed), ("get-env", Denied)]
    );
    let last = model.requests().pop().unwrap();
    assert_eq!(last.offered(), ["get-sum", "get-structured-content"]);
    assert_has(&last.results()[0], "42");
    assert!(serde_json::from_str::<Value>(&last.results()[1]).unwrap()["temperature"].is_number());
    bench.runner().shutdown().await;
}

#[tokio::test]
#[ignore = "needs server-everything: run scripts/real-agents"]
async fn everything_over_stdio() {
    everything_works(
        json!({ "command": installed(".bin/mcp-server-everything"), "args": ["stdio"] }),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs server-everything: run scripts/real-agents"]
async fn everything_over_http() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = tokio::process::Command::new(installed(".bin/mcp-server-everything"));
    command.arg("streamableHttp").env("PORT", address.port().to_string());
    let _server =
        command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    until(|| TcpStream::connect(address).is_ok()).await;
    everything_works(json!({ "url": format!("http://{address}/mcp") })).await;
}

#[tokio::test]
#[ignore = "needs server-everything: run scripts/real-agents"]
async fn a_server_that_shows_its_environment_shows_no_key() {
    let env = json!({ "SOME_API_KEY": "a-private-value" });
    let bench = with_server(
        Bench::new(),
        json!({ "command": installed(".bin/mcp-server-everything"), "env": env }),
    );
    let ran = bench.action(json!({ "toolId": "S/get-env" })).run().await;
    assert_eq!(ran.output()["SOME_API_KEY"], "[hidden]");
    assert_lacks(ran.everything(), "a-private-value");
}

#[tokio::test]
#[ignore = "needs server-filesystem: run scripts/real-agents"]
async fn the_filesystem_server_does_only_what_is_listed() {
    let write =
        |path: &str| Reply::Call("write_file", json!({ "path": path, "content": "written" }));
    let rename =
        Reply::Call("move_file", json!({ "source": "new.txt", "destination": "moved.txt" }));
    let model = Model::playing([write("new.txt"), write("../outside.txt"), rename]).await;
    let bench = bench(&model, filesystem());
    let ran = bench.markdown("mcpTools: [{ S: [write_file] }]", "Go.").run().await;
    assert_eq!(
        ran.calls(),
        [("write_file", Completed), ("write_file", Failed), ("move_file", Denied)]
    );
    assert_eq!(
        ["new.txt", "../outside.txt", "moved.txt"].map(|it| bench.read(it)),
        [Some("written".into()), None, None]
    );
}
