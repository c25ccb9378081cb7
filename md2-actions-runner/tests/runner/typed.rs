//! Typed output, its repair, and typed calls.

use md2_actions_runner::testing::Reply;
use md2_actions_runner::{ErrorKind, Output, Progress, RunError, Status, TypedAction};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

fn returns_user() -> Value {
    json!({
        "args": [{ "name": "name", "type": "string", "enum": ["Ada"] }],
        "output": { "type": "object", "items": [{ "name": "id", "type": "number" }] },
    })
}

#[test]
fn a_commands_stdout_is_parsed_and_undeclared_fields_are_dropped() {
    let kit = executing(kit([command("a", returns_user())]), |step| async move {
        step.report(Progress::Stderr("a warning".into())).await;
        step.report(Progress::Stdout(r#"{ "id": 1, "secret": 2 }"#.into())).await;
        Ok(Output::Streamed)
    });
    kit.run("a").assert_output(json!({ "id": 1 }));
}

#[test]
fn output_of_another_type_fails_the_step_and_is_kept_as_text() {
    let run = kit([command("a", returns_user())]).always("a", Reply::ok("{}")).run("a");
    assert_mentions(run.assert_status(Status::Failed).assert_output("{}"), "output.id");
    assert_eq!(run.report().steps[0].error_kind, Some(ErrorKind::InvalidOutput));
}

#[test]
fn a_value_from_the_executor_is_checked_too() {
    let kit = executing(kit([agent("a", returns_user())]), |_| async { Ok(json!([]).into()) });
    assert_eq!(kit.run("a").report().steps[0].error_kind, Some(ErrorKind::InvalidOutput));
}

#[test]
fn an_agent_may_answer_bare_or_in_a_fence() {
    for (ty, answer, value) in [
        (json!({ "type": "number" }), " 4\n", json!(4)),
        (json!({ "type": "boolean" }), "Sure:\n```json\ntrue\n```\nBye.", json!(true)),
        (json!({ "type": "array", "items": "string" }), "```\n[\"```\"]\n```", json!(["```"])),
        (json!({ "type": "string" }), "\"quoted\"", json!("quoted")),
        (json!({ "type": "string" }), "12", json!("12")),
        (json!({ "type": "string", "enum": ["yes"] }), "yes\n", json!("yes")),
    ] {
        let kit = kit([agent("a", json!({ "output": ty }))]);
        kit.always("a", Reply::ok(answer)).run("a").assert_output(value);
    }
}

#[test]
fn an_agent_gets_the_schema_and_one_turn_to_repair_its_answer() {
    let kit = kit([agent("a", returns_user())]);
    let wrong = || Reply::ok(json!({ "id": "one" }));
    kit.script("a", [wrong().then(Reply::ok(json!({ "id": 1 }))), wrong().then(wrong())]);
    let run = kit.run("a");
    assert_mentions(run.calls()[0].prompt().unwrap().instructions().unwrap(), r#""id":{"#);
    let step = &run.assert_output(json!({ "id": 1 })).report().steps[0];
    assert_mentions(&step.conversation.as_ref().unwrap().turns[1].user, "output.id");
    kit.run("a").assert_status(Status::Failed);
}

#[test]
fn rules_match_typed_output_as_compact_json_or_by_path() {
    let mut root = returns_user();
    root["on"] = json!([
        { "condition": r#"^\{"id":7\}$"#, "actionId": "whole" },
        { "condition": "^7$", "path": "id", "actionId": "field" },
    ]);
    let kit = kit([command("a", root), leaf("whole"), leaf("field")]);
    kit.always("a", Reply::ok("{ \"id\": 7 }\n")).run("a").assert_steps(["a", "whole", "field"]);
}

#[derive(Serialize)]
struct FindUser {
    name: &'static str,
}

#[derive(Debug, Deserialize)]
struct User {
    id: u8,
}

impl TypedAction for FindUser {
    const ID: &'static str = "find";
    type Output = User;
}

#[test]
fn a_typed_call_tells_a_refusal_from_a_failure_and_from_unexpected_output() {
    let kit = kit([agent("find", returns_user())]);
    let call = |name| kit.block_on(kit.runner().call(kit.catalog(), FindUser { name }));
    let found = |id: i32| Reply::ok(json!({ "id": id }));
    kit.script("find", [found(7), Reply::fail("no key"), found(-1)]);
    assert_eq!(call("Ada").unwrap().id, 7);
    assert!(matches!(call("Bob"), Err(RunError::Refused(_))));
    let failed = call("Ada").unwrap_err();
    assert!(matches!(failed, RunError::Failed(_)));
    assert_eq!(failed.to_string(), "`find` failed: no key");
    assert!(matches!(call("Ada"), Err(RunError::Output(_))));
}

#[test]
fn a_draft_or_an_example_is_never_taken_for_the_answer() {
    let fence = |id: &str| format!("```json\n{{\"id\": {id}}}\n```");
    for answer in [
        format!("{}\nA wrong one would be:\n{}", fence("1"), fence("2")),
        format!("Draft:\n{}\nFinal: {{\"id\": 1}}", fence("2")),
        format!("{}\nFor example:\n{}", fence("\"one\""), fence("2")),
    ] {
        let kit = kit([agent("a", returns_user()), command("b", returns_user())]);
        kit.always("a", Reply::ok(&*answer).then(Reply::ok(json!({ "id": 1 }))));
        kit.run("a").assert_output(json!({ "id": 1 }));
        let run = kit.always("b", Reply::ok(answer)).run("b");
        assert_mentions(run.assert_status(Status::Failed), "several JSON values");
    }
    for answer in [
        format!("Given [1] and {{\"name\": \"Ada\"}}, in {{braces}}:\n{}", fence("1")),
        format!("{}\nOnce more:\n{}\n```sh\nls\n```", fence("1"), fence("1")),
    ] {
        let kit = kit([agent("a", returns_user())]);
        kit.always("a", Reply::ok(answer)).run("a").assert_output(json!({ "id": 1 }));
    }
}

#[test]
fn text_that_quotes_a_string_in_a_fence_is_itself_the_answer() {
    let kit = kit([agent("a", json!({ "output": { "type": "string" } }))]);
    let prose = "Call it so:\n```json\n\"name\"\n```";
    kit.script("a", [Reply::ok(prose), Reply::ok("```json\n\"name\"\n```")]);
    kit.run("a").assert_output(prose);
    kit.run("a").assert_output("name");
}
