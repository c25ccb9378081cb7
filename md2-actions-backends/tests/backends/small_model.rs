//! A real model under `llama-server`. `scripts/small-model` installs both.

use std::env::var;
use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::{Bench, assert_has};

const HEADER: &str = "
args:
  - { name: country, type: string, required: true }
output:
  type: object
  items:
    - { name: capital, type: string }";

#[tokio::test]
#[ignore = "needs a model and llama-server: run scripts/small-model"]
async fn it_gives_typed_output() {
    let given = |name| var(name).expect("run this through scripts/small-model");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = tokio::process::Command::new(given("MD2_LLAMA_SERVER"));
    command.args(["--model", &given("MD2_SMALL_MODEL"), "--port", &port.to_string()]);
    command.args(["--host", "127.0.0.1", "--offline", "--jinja", "--threads", "1"]);
    command.args(["--temp", "0", "--n-predict", "200"]);
    let mut server = command.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();

    let url = format!("http://127.0.0.1:{port}/v1");
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    while !client.get(format!("{url}/health")).send().await.is_ok_and(|it| it.status() == 200) {
        assert_eq!(server.try_wait().unwrap(), None, "llama-server has ended");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }

    let agent =
        json!({ "protocol": "api", "provider": "openai", "baseUrl": url, "models": ["small"] });
    let action =
        Bench::new().agent(agent).markdown(HEADER, "What is the capital of {{args.country}}?");
    let ran = action.with(|it| it.arg("country", "France")).run().await;
    println!("{} with {:?} tokens", ran.output(), ran.usage());
    assert_has(&ran.output()["capital"], "Paris");
    assert!(matches!(ran.usage()[..], [(1.., 1..)]));
}
