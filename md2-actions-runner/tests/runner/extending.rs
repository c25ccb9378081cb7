//! What wrappers, other processes, generated code and a host's own queues get.

use std::sync::{Arc, Mutex};

use md2_actions_core::{Catalog, Code, Context, ContextKind, Host};
use md2_actions_runner::remote::{Order, Update};
use md2_actions_runner::testing::{Kit, Reply};
use md2_actions_runner::typed::WithParams;
use md2_actions_runner::{
    Blocker, Output, Progress, Request, RunError, StepError, ToolBackend, ToolCall, ToolError,
    ToolInfo, Tools, TypedAction, Usage, async_trait,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::support::{assert_mentions, executing};

fn kit_of(host: Host, actions: impl IntoIterator<Item = Value>) -> Kit {
    Kit::new(Catalog::from_values(host, actions))
}

/// Answers with the whole call.
struct Mirror;

#[async_trait]
impl ToolBackend for Mirror {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(vec![ToolInfo::new("mirror", "")])
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        Ok(json!(call))
    }
}

#[test]
fn calls_know_their_place_and_travel_as_json() {
    let command = json!({ "id": "say", "command": "echo {{item}}", "env": { "A": "b" }, "x-box": true, "retry": { "attempts": 2 }, "each": ["$x"] });
    let kit = kit_of(
        Host::new(),
        [json!({ "id": "f", "steps": [command, { "id": "look", "toolId": "mirror" }] })],
    );
    let kit = kit.with_runner(|runner| runner.tools(Tools::new().backend(Mirror)));
    kit.script("f#say", [Reply::fail(""), Reply::ok("")]);
    let run = kit.run(Request::new("f").context(Context::folder("src")));
    let report = run.report();

    let order = Order::from(&run.calls()[1]);
    assert_eq!(serde_json::from_value::<Order>(json!(order)).unwrap(), order);
    let step = &json!(order.attempt)["path"][0]["id"];
    let attempt = json!({
        "runId": report.run_id, "id": report.steps[1].id, "action": "f#say", "number": 2, "item": 0,
        "path": [{ "id": step, "name": "f#say", "phase": "step", "item": 0, "attempt": 2 }],
    });
    assert_eq!((json!(order.attempt), json!(order.extra)), (attempt, json!({ "x-box": true })));
    assert_eq!(order.command.unwrap(), r#"echo "${MD2_VALUE_0}""#);
    assert_eq!(json!(order.env), json!({ "A": "b", "MD2_VALUE_0": "$x" }));

    let mut sent = report.output.clone();
    sent["limits"]["ofALaterRelease"] = 1.into();
    let call: ToolCall = serde_json::from_value(sent).unwrap();
    assert_eq!((&*call.attempt.unwrap().action, call.context.kind()), ("f#look", "folder"));
}

#[test]
fn updates_have_a_fixed_form() {
    for (update, form) in [
        (Update::Progress(Progress::Stdout("a".into())), json!({ "progress": { "stdout": "a" } })),
        (Update::Done(Output::Streamed), json!({ "done": "streamed" })),
        (Update::Done("a".into()), json!({ "done": { "text": "a" } })),
        (
            Update::Failed(StepError::exit(3)),
            json!({ "failed": { "kind": "exit", "message": "exited with code 3", "exitCode": 3 } }),
        ),
    ] {
        assert_eq!(
            (json!(update), serde_json::from_value(form.clone()).ok()),
            (form, Some(update))
        );
    }
}

#[test]
fn each_wrapper_sees_what_the_inner_executor_reports() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let kit =
        executing(kit_of(Host::new(), [json!({ "id": "a", "prompt": "Go." })]), move |step| {
            let note = |who, seen: Arc<Mutex<Vec<_>>>| {
                move |progress: &Progress| seen.lock().unwrap().push((who, progress.clone()))
            };
            let step =
                step.observed(note("outer", noted.clone())).observed(note("inner", noted.clone()));
            async move {
                step.report(Progress::Usage(Usage::new(1, 2))).await;
                Ok("ok".into())
            }
        });
    assert_eq!(kit.run("a").report().steps[0].usage, Some(Usage::new(1, 2)));
    assert_eq!(
        *seen.lock().unwrap(),
        ["inner", "outer"].map(|who| (who, Progress::Usage(Usage::new(1, 2))))
    );
}

#[test]
fn runs_take_turns_by_the_value_that_their_kind_names() {
    let host = Host::bare().context_kind(ContextKind::new("row").queue_by("table"));
    let kit = kit_of(host, [json!({ "id": "a", "command": "true" })]);
    let row = |table, id| Context::new("row").with("table", table).with("id", id);
    let _first = kit.start(Request::new("a").context(row("users", "1")));
    let second = Request::new("a").context(row("users", "2")).wait(false);
    assert!(kit.block_on(kit.runner().start(kit.catalog(), second)).unwrap_err().has(Code::Busy));
    let blockers = ["users", "posts"]
        .map(|table| kit.block_on(kit.runner().menu(kit.catalog(), &row(table, "3")))[0].blocker);
    assert_eq!(blockers, [Some(Blocker::Busy), None]);
}

#[derive(Serialize)]
struct Release {
    count: i64,
}

/// This text is in generated code, so every release must accept it for these definitions.
impl TypedAction for Release {
    const ID: &'static str = "release";
    const SIGNATURE: Option<&'static str> = Some(
        r#"args {"a b"=: boolean, count: integer} params {size?: "l" | "s", version: string} output [{n: number, tags?: [string]}]"#,
    );
    type Output = Value;
}

#[test]
fn a_catalog_that_has_drifted_from_the_bindings_is_refused_before_any_step() {
    let size =
        json!({ "id": "size", "type": "select", "options": [{ "value": "s" }, { "value": "l" }] });
    let actions = json!([
        { "id": "release", "description": "Ships.", "command": "ship", "onBefore": ["commit"], "params": [size],
          "args": [{ "name": "count", "type": "integer", "required": true }],
          "output": { "type": "array", "items": [
              { "name": "tags", "type": "array", "items": "string", "required": false }, { "name": "n", "type": "number" }] } },
        { "id": "commit", "command": "commit {{version}}", "userInput": { "type": "version" },
          "args": [{ "name": "a b", "type": "boolean", "default": true }] },
    ]);
    let call = |from: &str, to: &str| {
        let kit = kit_of(
            Host::new(),
            serde_json::from_str::<Vec<Value>>(&actions.to_string().replace(from, to)).unwrap(),
        );
        kit.always("commit", Reply::ok("")).always("release", Reply::ok(json!([])));
        let whole = WithParams { args: Release { count: 1 }, params: json!({ "version": "2" }) };
        (kit.block_on(kit.runner().call(kit.catalog(), whole)), kit.calls())
    };
    let (output, calls) = call("Ships.", "Other words.");
    assert_eq!((output.unwrap(), calls[0].text()), (json!([]), "commit 2".into()));
    for (from, to) in [("\"n\"", "\"m\""), ("integer", "number"), ("\"l\"", "\"xl\"")] {
        let (Err(RunError::Refused(refusal)), calls) = call(from, to) else { panic!("{to}") };
        assert_mentions(refusal, "has changed since its bindings");
        assert!(calls.is_empty());
    }
}
