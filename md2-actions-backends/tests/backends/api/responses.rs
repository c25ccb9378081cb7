//! What is special to OpenAI's Responses.

use md2_actions_core::ThinkingLevel;
use serde_json::{Value, json};

use super::{TYPED, bench, inputs, look};
use crate::support::{Model, Reply, assert_has};

fn ending(status: &str, response: Value) -> Reply {
    Reply::events([json!({ "type": format!("response.{status}"), "response": response })])
}

fn message(phase: &str, part: Value) -> Value {
    json!({ "type": "message", "role": "assistant", "phase": phase, "content": [part] })
}

fn says(phase: &str, text: &str) -> Value {
    message(phase, json!({ "type": "output_text", "text": text }))
}

#[tokio::test]
async fn items_go_back_as_they_came_and_commentary_is_no_answer() {
    let reasoning =
        json!({ "type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed" });
    let call = |arguments| json!({ "type": "function_call", "id": "f", "call_id": "c", "name": "look", "arguments": arguments });
    let aside = says("commentary", "Looking.");
    let model = Model::queued([
        ending("completed", json!({ "output": [reasoning, aside, call("")] })),
        ending("completed", json!({ "output": [aside, says("final_answer", "Seen.")] })),
    ])
    .await;
    let bench = bench("openai-responses", &model);
    let ran = look(&bench).with(|request| request.thinking(ThinkingLevel::Max)).run().await;
    assert_eq!((ran.output(), inputs(&ran)), (&json!("Seen."), vec![&json!({})]));

    let body = &model.requests()[1].body;
    let result =
        json!({ "type": "function_call_output", "call_id": "c", "output": r#"{"seen":{}}"# });
    assert_eq!(body["input"].as_array().unwrap()[1..], [reasoning, aside, call("{}"), result]);
    assert_eq!(body["include"], json!(["reasoning.encrypted_content"]));
    assert_eq!([&body["store"], &body["tools"][0]["strict"]], [false, false]);
    assert_eq!(body["reasoning"]["effort"], "xhigh");
}

#[tokio::test]
async fn a_response_that_did_not_end_well_fails() {
    let refusal = message("final_answer", json!({ "type": "refusal", "refusal": "Not that." }));
    let cases = [
        (ending("completed", json!({ "output": [refusal] })), "refused to answer: Not that."),
        (
            ending("incomplete", json!({ "incomplete_details": { "reason": "content_filter" } })),
            "withheld",
        ),
        (ending("completed", json!({ "status": "cancelled" })), "(cancelled)"),
        (ending("failed", json!({ "error": { "message": "it broke" } })), "it broke"),
    ];
    for (reply, why) in cases {
        let model = Model::new(move |_| reply.clone()).await;
        assert_has(bench("openai-responses", &model).prompt("Go.").run().await.error(), why);
    }
}

#[tokio::test]
async fn an_output_schema_is_sent() {
    let model = Model::playing([Reply::text(r#"{ "id": "u1" }"#)]).await;
    bench("openai-responses", &model).markdown(TYPED, "Go.").run().await.output();
    assert_eq!(model.requests()[0].body["text"]["format"]["schema"]["required"], json!(["id"]));
}

#[tokio::test]
async fn a_model_that_needs_it_is_moved_there_for_the_whole_step() {
    for (status, complaint) in
        [(400, "for tools, use /v1/responses"), (404, "this is not a chat model")]
    {
        let model = Model::queued([
            Reply::Status(status, complaint.into(), None),
            Reply::Call("look", json!({})),
        ])
        .await;
        assert_eq!(look(&bench("openai", &model)).run().await.output(), "done");
        let paths: Vec<_> = model.requests().into_iter().map(|asked| asked.path).collect();
        assert_eq!(paths, ["/v1/chat/completions", "/v1/responses", "/v1/responses"]);
    }
}
