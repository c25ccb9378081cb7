//! Chat Completions, in the dialects of the servers that imitate it.

use md2_actions_runner::ToolOutcome::Failed;
use md2_actions_runner::{Channel, ErrorKind};
use serde_json::{Value, json};

use super::{bench, inputs, look};
use crate::support::{KEY, Model, Reply, assert_has};

fn chunk(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta }] })
}

fn last_chunk(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

/// A stream that ends with its reason, and no `[DONE]`.
fn stream(deltas: impl IntoIterator<Item = Value>, reason: &str) -> Reply {
    Reply::events(deltas.into_iter().map(chunk).chain([last_chunk(reason)]))
}

/// A fragment of a call. What is empty is left out.
fn part(index: Option<u8>, id: &str, name: &str, arguments: &str) -> Value {
    let given = |text: &str| json!(Some(text).filter(|text| !text.is_empty()));
    let function = json!({ "name": given(name), "arguments": arguments });
    json!({ "tool_calls": [{ "index": index, "id": given(id), "function": function }] })
}

/// The model's message, as the next request holds it.
async fn sent_back(deltas: Vec<Value>) -> Value {
    let model = Model::queued([stream(deltas, "tool_calls")]).await;
    look(&bench("openai", &model)).run().await.output();
    model.requests()[1].body["messages"][2].clone()
}

#[tokio::test]
async fn each_call_is_made_once_however_it_is_numbered() {
    let (one, two) = (r#"{"n":1}"#, r#"{"n":2}"#);
    let (none, first, second) = (None, Some(0), Some(1));
    let cases = [
        ("no index", vec![part(none, "a", "look", one), part(none, "b", "look", two)]),
        ("one index", vec![part(first, "a", "look", one), part(first, "b", "look", two)]),
        ("from 1", vec![part(second, "a", "look", one), part(Some(7), "b", "look", two)]),
        ("no id", vec![part(none, "", "look", one), part(none, "", "look", two)]),
        ("one id", vec![part(first, "a", "look", one), part(second, "a", "look", two)]),
        ("one id and index", vec![part(first, "a", "look", one), part(first, "a", "look", two)]),
        (
            "interleaved",
            vec![
                part(first, "a", "look", r#"{"n":"#),
                part(second, "b", "look", r#"{"n":"#),
                part(first, "", "", "1}"),
                part(second, "", "", "2}"),
            ],
        ),
        (
            "interleaved by id",
            vec![
                part(none, "a", "look", ""),
                part(none, "b", "look", ""),
                part(none, "a", "", one),
                part(none, "b", "", two),
            ],
        ),
        (
            "repeated",
            vec![
                part(first, "a", "look", r#"{"n":"#),
                part(first, "a", "look", "1}"),
                part(first, "a", "look", one),
                part(Some(5), "a", "look", one),
                part(second, "b", "look", "{}"),
                part(second, "", "", two),
            ],
        ),
        (
            "late and split names",
            vec![
                part(first, "a", "", ""),
                part(first, "", "look", one),
                part(second, "b", "lo", ""),
                part(second, "", "ok", ""),
                part(second, "made-up", "", two),
            ],
        ),
    ];
    for (case, deltas) in cases {
        let model = Model::queued([stream(deltas, "stop")]).await;
        let ran = look(&bench("openai", &model)).run().await;
        assert_eq!(inputs(&ran), [&json!({ "n": 1 }), &json!({ "n": 2 })], "{case}");
        let messages = &model.requests()[1].body["messages"];
        let calls = &messages[2]["tool_calls"];
        assert_ne!(calls[0]["id"], calls[1]["id"], "{case}");
        for place in 0..2 {
            assert_eq!(calls[place]["function"]["name"], "look", "{case}");
            assert_eq!(calls[place]["id"], messages[3 + place]["tool_call_id"], "{case}");
        }
    }
}

#[tokio::test]
async fn a_message_goes_back_as_it_came() {
    let detail = |more: Value| {
        let mut detail = json!({ "type": "reasoning.text", "format": "f1", "index": 0 });
        detail.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        detail
    };
    let sealed = json!({ "type": "reasoning.encrypted", "data": "sealed" });
    let mut call = part(Some(0), "a", "look", r#"{ "b": 1.50, "a": 2 }"#);
    call["tool_calls"][0]["extra_content"] = json!({ "vendor": { "signature": "on-call" } });
    let message = sent_back(vec![
        json!({ "role": "assistant", "reasoning": "Let ", "reasoning_details": [detail(json!({ "text": "Let " }))] }),
        json!({ "role": "assistant", "reasoning": "me.", "reasoning_details": [detail(json!({ "text": "me." }))] }),
        json!({ "reasoning_details": [detail(json!({ "signature": "signed" })), sealed], "channel": "analysis" }),
        json!({ "content": "Looking.", "reasoning": null, "new_field": "kept" }),
        call,
    ])
    .await;
    let expected = json!({
        "role": "assistant",
        "content": "Looking.",
        "reasoning": "Let me.",
        "reasoning_details": [detail(json!({ "text": "Let me.", "signature": "signed" })), sealed],
        "new_field": "kept",
        "tool_calls": [{
            "id": "a",
            "type": "function",
            "function": { "name": "look", "arguments": r#"{ "b": 1.50, "a": 2 }"# },
            "extra_content": { "vendor": { "signature": "on-call" } },
        }],
    });
    assert_eq!(message, expected);
}

#[tokio::test]
async fn what_a_server_would_refuse_does_not_go_back() {
    for arguments in ["", " ", "null", r#"{"cut":"#, "[1]"] {
        let message =
            sent_back(vec![json!({ "content": "\n\n" }), part(Some(0), "a", "look", arguments)])
                .await;
        assert_eq!(message["content"], Value::Null);
        assert_eq!(message["tool_calls"][0]["function"]["arguments"], "{}", "{arguments}");
    }
}

#[tokio::test]
async fn garbled_arguments_reach_no_tool() {
    let model = Model::queued([stream([part(None, "a", "look", r#"{"n":"#)], "tool_calls")]).await;
    let ran = look(&bench("openai", &model)).run().await;
    assert_eq!(ran.calls(), [("look", Failed)]);
    assert_has(&model.requests()[1].results()[0], r#"this is not: {"n":"#);
}

#[tokio::test]
async fn content_may_be_a_list_of_parts() {
    let thought =
        |text| json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
    let deltas = vec![
        json!({ "content": [thought("Let ")] }),
        json!({ "content": [thought("me."), { "type": "text", "text": "So" }] }),
        json!({ "content": " it is." }),
    ];
    let model = Model::queued([stream(deltas.clone(), "stop")]).await;
    let ran = bench("openai", &model).prompt("Go.").run().await;
    assert_eq!((&*ran.reasoning(), ran.output()), ("Let me.", &json!("So it is.")));

    let message = sent_back([deltas, vec![part(None, "a", "look", "")]].concat()).await;
    assert_eq!(
        message["content"],
        json!([thought("Let me."), { "type": "text", "text": "So it is." }])
    );
}

#[tokio::test]
async fn a_reply_that_did_not_end_well_fails_and_calls_nothing() {
    let half = || [json!({ "content": "Half" }), part(Some(0), "a", "look", "{}")];
    let with_error = json!({ "choices": [{ "finish_reason": "error", "error": { "message": "upstream died" } }] });
    let cases = [
        (
            stream([json!({ "refusal": "Not " }), json!({ "refusal": "that." })], "stop"),
            "refused to answer: Not that.",
        ),
        (stream(half(), "error"), "broke off the answer (error)"),
        (stream(half(), "brand_new_reason"), "(brand_new_reason)"),
        (stream(half(), "content_filter"), "withheld"),
        (stream(half(), "length"), "`maxOutputTokens`"),
        (Reply::events([last_chunk("length"), last_chunk("stop")]), "limit of tokens"),
        (stream([json!({ "content": "Looking." })], "tool_calls"), "sent none"),
        (Reply::events([chunk(json!({ "content": "Half" })), with_error]), "upstream died"),
        (Reply::events(half().map(chunk)), "cut short"),
    ];
    for (reply, why) in cases {
        let model = Model::queued([reply]).await;
        let ran = look(&bench("openai", &model)).run().await;
        assert_has(ran.error(), why);
        assert_eq!(ran.calls(), []);
    }
}

#[tokio::test]
async fn an_error_in_any_framing_ends_the_stream() {
    let (start, error) =
        (chunk(json!({ "content": "Half" })), r#"{"error":{"message":"no memory"}}"#);
    let framings = [
        format!("data: {error}"),
        "event: error\ndata: no memory".into(),
        r#"error: {"message":"no memory"}"#.into(),
        error.into(),
    ];
    for framed in framings {
        let model =
            Model::queued([Reply::body(format!("data: {start}\n\n{framed}\n\ndata: [DONE]\n\n"))])
                .await;
        assert_has(bench("openai", &model).prompt("Go.").run().await.error(), "failed: no memory");
    }
}

#[tokio::test]
async fn a_stream_may_be_framed_in_any_way_that_the_standard_allows() {
    let (mut text, end) = (chunk(json!({ "content": "één" })), last_chunk("stop"));
    text["error"] = Value::Null;
    let bodies = [
        format!("data: {text}\n\ndata: {end}"),
        format!("\u{feff}data:{text}\r\n\r\n: ping\r\n\r\nid: 2\r\ndata:{end}\r\n\r\n"),
        format!("data:\r\rdata: {text}\r\rdata: [DONE]\r\r"),
        format!("data: {}\n\ndata: {end}\n\n", format!("{text:#}").replace('\n', "\ndata: ")),
    ];
    for body in bodies {
        let model = Model::queued([Reply::body(body)]).await;
        let ran = bench("openai", &model).prompt("Go.").run().await;
        assert_eq!((ran.output(), &*ran.said(Channel::Answer)), (&json!("één"), "één"));
    }
}

#[tokio::test]
async fn arguments_count_towards_the_output_limit() {
    let long = json!({ "at": "x".repeat(2000) }).to_string();
    let model = Model::queued([stream([part(None, "a", "look", &long)], "tool_calls")]).await;
    let ran = look(&bench("openai", &model).limit(|limits| limits.output_bytes = 1000)).run().await;
    assert_eq!(ran.report.steps[0].error_kind, Some(ErrorKind::Limit));
}

#[tokio::test]
async fn a_key_that_is_split_between_pieces_is_hidden() {
    let (start, end) = KEY.split_at(5);
    let pieces = ["It is ", start, end, ", not ", start].map(|text| json!({ "content": text }));
    let model = Model::queued([stream(pieces, "stop")]).await;
    let ran = bench("openai", &model).prompt("Go.").run().await;
    assert_eq!(ran.said(Channel::Answer), format!("It is [hidden], not {start}"));
}
