//! A client that lists and follows runs which it does not own, and fills in forms.

use serde_json::{Value, json};

use super::Client;
use crate::sandbox::Sandbox;

impl Client {
    /// The newest run, once the list has it as wanted.
    async fn listed(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.notified("history/changed", |list| wanted(&list["runs"][0])).await["runs"][0].take()
    }

    async fn news(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.notified("run/followed", |params| wanted(&params["news"])).await["news"].take()
    }
}

#[tokio::test]
async fn a_detached_run_outlives_its_client_and_another_follows_and_answers_it() {
    let sandbox = Sandbox::new();
    sandbox.yaml(
        "f",
        "label: Fruit
steps:
  - { id: all, each: [pear], label: 'Peel {{item}}', command: 'until test -e go; do sleep 0.05; done; printf pear' }
  - ask: 'Eat? {{steps.all.output}}'",
    );
    let mut first = Client::open(&sandbox, json!({ "detach": true })).await;
    let run = first.call("run/start", json!({ "action": "f", "interactive": true })).await;
    let Client { server, input, .. } = first;
    drop(input);

    let mut second = Client::open(&sandbox, json!({ "detach": true })).await;
    second.call("history/follow", json!({ "limit": 5 })).await;
    assert_eq!(second.listed(|run| run["status"] == "running").await["label"], "Fruit");
    sandbox.write("go", "");
    server.await.unwrap().unwrap();
    let waiting = second.listed(|run| run["status"] == "waiting").await;
    assert_eq!(waiting["questions"][0]["text"], "Eat? - pear");

    second.call("run/follow", json!({ "runId": run["runId"], "token": "t" })).await;
    let started = second.news(|news| news["event"]["type"] == "stepStarted").await;
    assert_eq!(started["event"]["label"], "Peel pear");
    assert_eq!(started["event"]["path"][0]["item"], 0);
    let question = second.news(|news| news["type"] == "asked").await["question"].take();
    assert_eq!(question["text"], "Eat?\n  - pear\n");
    let reply = json!({ "runId": run["runId"], "question": question["id"], "approved": true });
    second.call("run/reply", reply).await;
    second.news(|news| news["type"] == "closed" && news["id"] == question["id"]).await;
    second.listed(|run| run["status"] == "completed").await;
    assert!(second.inbox.iter().all(|message| message["method"] != "run/event"));
}

#[tokio::test]
async fn a_follower_begins_again_when_a_terminal_resumes_an_old_run() {
    let sandbox = Sandbox::new();
    sandbox.yaml("f", "steps: [{ id: a, command: echo one }, command: test -e go]");
    sandbox.yaml("other", "command: 'true'");
    let run = json!({ "runId": sandbox.json(&["run", "f"], 1)["runId"], "token": "t" });
    sandbox.run(&["run", "other"], 0);
    let mut client = Client::open(&sandbox, json!({})).await;
    client.call("history/follow", json!({ "limit": 1 })).await;
    client.listed(|run| run["action"] == "other").await;
    client.call("run/follow", run.clone()).await;
    client.news(|news| news["event"]["report"]["status"] == "failed").await;
    client.news(|news| news["type"] == "opened").await;

    sandbox.yaml("f", "steps: [{ id: a, command: echo two }, ask: Go?]");
    client.call("actions/check", json!({})).await;
    let obstacle = client.call("run/obstacle", json!({ "runId": run["runId"] })).await;
    let from = obstacle["from"].as_str().unwrap();
    sandbox.run(&["resume", run["runId"].as_str().unwrap(), "--from", from], 4);
    let opened = client.news(|news| news["type"] == "opened").await;
    assert_eq!(opened["resumes"].as_array().unwrap().len(), 1);
    client.news(|news| news["event"]["text"] == "two\n").await;
    client.notified("history/changed", |list| list["runs"][1]["status"] == "waiting").await;
}

#[tokio::test]
async fn a_form_takes_args_as_they_are_typed() {
    let sandbox = Sandbox::new();
    let args =
        "[{ name: n, type: integer, default: 12345678901234567 }, { name: x, type: number }]";
    sandbox
        .yaml("a", &format!("args: {args}\ncommand: printf '%s %s' {{{{args.n}}}} {{{{args.x}}}}"));
    let mut client = Client::open(&sandbox, json!({})).await;
    let popup = client.call("actions/popup", json!({ "action": "a" })).await;
    let usual = popup["form"]["args"][0]["defaultText"].as_str().unwrap();
    let form = |n: &str| json!({ "request": { "action": "a" }, "typed": { "n": n, "x": ".5" } });

    assert_eq!(client.call("form/check", form("1.5")).await["diagnostics"][0]["field"], "args.n");
    assert_eq!(client.call("form/check", form("+007")).await["diagnostics"], json!([]));
    let run = client.call("form/submit", form(usual)).await;
    assert_eq!(client.call("run/wait", run).await["output"], "12345678901234567 0.5");
}

#[tokio::test]
async fn tests_run_on_unsaved_texts_and_fail_at_their_expectation() {
    let sandbox = Sandbox::new();
    sandbox.yaml("a", "command: 'true'");
    let test = "tests:\n  - name: t\n    run: { action: a }\n    replies: { a: { ok: '' } }\n    expect:\n      status:";
    sandbox.write("actions/a.test.yaml", format!("{test} completed"));
    let mut client = Client::open(&sandbox, json!({})).await;
    let unsaved = json!([{ "path": "actions/a.test.yaml", "text": format!("{test} failed") }]);

    let report = client.call("tests/run", json!({ "unsaved": unsaved })).await;
    assert_eq!(report["tests"][0]["diagnostics"][0]["line"], 6);
    assert_eq!(client.call("tests/run", json!({})).await["tests"][0]["status"], "passed");
}
