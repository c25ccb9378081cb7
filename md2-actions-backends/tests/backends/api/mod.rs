mod chat;
mod messages;
mod requests;
mod responses;

use md2_actions_core::ThinkingLevel;
use md2_actions_runner::ToolOutcome::{Completed, Denied, Failed};
use md2_actions_runner::{Channel, ErrorKind, Event};
use serde_json::{Value, json};

use crate::support::{
    Bench, KEY, KEY_VARIABLE, Model, Ran, Reply, Trial, assert_has, assert_lacks,
};

pub(crate) const PROVIDERS: [&str; 3] = ["openai", "openai-responses", "anthropic"];
const TYPED: &str = "output:\n  type: object\n  items:\n    - { name: id, type: string }";

pub(crate) fn bench(provider: &str, model: &Model) -> Bench {
    bench_with(provider, model, json!({}))
}

/// The same, with these settings changed.
pub(crate) fn bench_with(provider: &str, model: &Model, changes: Value) -> Bench {
    let mut settings = json!({
        "protocol": "api", "provider": provider, "models": ["small-max", "claude-opus-4-6"],
        "baseUrl": format!("{}/v1", model.url), "apiKeyEnv": KEY_VARIABLE,
    });
    for (key, value) in changes.as_object().unwrap() {
        settings[key] = value.clone();
    }
    Bench::new().agent(settings)
}

/// An action that may call `look`.
pub(crate) fn look(bench: &Bench) -> Trial {
    bench.markdown("customTools: [look]", "Go.")
}

/// The input of each tool call.
fn inputs(ran: &Ran) -> Vec<&Value> {
    let calls = ran.events.iter().filter_map(|event| match event {
        Event::ToolCall { input, .. } => Some(input),
        _ => None,
    });
    calls.collect()
}

async fn conforms(provider: &str) {
    let model = Model::on_cue(Reply::Call("save", json!({}))).await;
    let bench = bench(provider, &model);
    bench.conforms(Some(&model), &[]).await;
}

#[tokio::test]
async fn openai_conforms() {
    conforms("openai").await;
}

#[tokio::test]
async fn openai_responses_conforms() {
    conforms("openai-responses").await;
}

#[tokio::test]
async fn anthropic_conforms() {
    conforms("anthropic").await;
}

#[tokio::test]
async fn only_listed_tools_are_offered_and_run() {
    for provider in PROVIDERS {
        let calls = [Reply::Call("save", json!({})), Reply::Call("look", json!({ "at": "x" }))];
        let model = Model::playing(calls).await;
        let bench = bench(provider, &model);
        let ran = bench.markdown("customTools: [look]", "Go.").run().await;

        assert_eq!(ran.output(), "done");
        assert_eq!(ran.calls(), [("save", Denied), ("look", Completed)]);
        assert_eq!(ran.usage(), [(30, 4); 3], "{provider}");
        assert_eq!(bench.read("saved"), None);
        let last = model.requests().pop().unwrap();
        assert_eq!(last.offered(), ["look"]);
        assert_has(&last.results()[0], "not allowed");
        assert_eq!(last.results()[1], r#"{"seen":{"at":"x"}}"#);
        assert_has(&last.body, "Be terse.");
    }
}

#[tokio::test]
async fn each_limit_decides_what_is_offered() {
    let model = Model::playing([]).await;
    let bench = bench("openai", &model);
    bench.action(json!({ "prompt": "Go.", "toolScope": "none" })).run().await.output();
    bench.action(json!({ "prompt": "Go.", "toolScope": "read-only" })).run().await.output();
    bench.plugin_prompt("Go.").run().await.output();

    let requests = model.requests();
    assert_eq!(requests[0].body.get("tools"), None);
    assert_eq!(requests[1].offered(), ["read_file", "list_folder", "search_files"]);
    assert_eq!(requests[2].offered(), ["look", "read_file", "list_folder", "search_files"]);
}

#[tokio::test]
async fn the_model_is_told_of_an_input_that_does_not_fit() {
    let model = Model::playing([Reply::Call("look", json!("{ not json"))]).await;
    let ran = bench("openai", &model).markdown("customTools: [look]", "Go.").run().await;
    assert_eq!(ran.calls(), [("look", Failed)]);
    assert_has(&model.requests()[1].results()[0], "Error: input");
}

#[tokio::test]
async fn reasoning_and_the_answer_stream_apart() {
    for provider in PROVIDERS {
        let model = Model::playing([Reply::Thought("Let me see.", "It is so.")]).await;
        let ran = bench(provider, &model).prompt("Go.").run().await;
        assert_eq!((&*ran.reasoning(), &*ran.said(Channel::Answer)), ("Let me see.", "It is so."));
        assert_eq!(ran.output(), "It is so.");
    }
}

#[tokio::test]
async fn the_model_and_the_thinking_level_arrive() {
    let model = Model::playing([]).await;
    let (openai, anthropic) = (bench("openai", &model), bench("anthropic", &model));
    for level in [ThinkingLevel::None, ThinkingLevel::Max] {
        openai.prompt("Go.").with(|it| it.thinking(level)).run().await.output();
    }
    let highest =
        anthropic.prompt("Go.").with(|it| it.model("claude-opus-4-6").thinking(ThinkingLevel::Max));
    highest.run().await.output();

    let requests = model.requests();
    assert_eq!(requests[0].body["model"], "small-max", "the name is not read as a level");
    assert_eq!(requests[0].body.get("reasoning_effort"), None);
    assert_eq!(requests[1].body["reasoning_effort"], "xhigh");
    assert_eq!(requests[2].body["output_config"]["effort"], "max");
}

#[tokio::test]
async fn typed_output_of_each_shape_is_repaired_once() {
    let shapes = [
        (TYPED, r#"{ "id": "u1" }"#, json!({ "id": "u1" })),
        ("output: { type: array, items: number }", "```json\n[1, 2]\n```", json!([1, 2])),
        ("output: { type: boolean }", "true", json!(true)),
    ];
    for (header, answer, value) in shapes {
        let model = Model::playing([Reply::text("Sure!"), Reply::text(answer)]).await;
        let ran = bench("openai", &model).markdown(header, "Go.").run().await;
        assert_eq!(ran.output(), &value);
        assert_has(&model.requests()[0].body["messages"][0], "JSON Schema");
    }
}

#[tokio::test]
async fn a_server_that_refuses_a_response_format_is_asked_without() {
    let model = Model::new(|asked| match asked.body.get("response_format") {
        Some(_) => Reply::error(400, None),
        None => Reply::text(r#"{ "id": "u1" }"#),
    })
    .await;
    let ran = bench("openai", &model).markdown(TYPED, "Go.").run().await;
    assert_eq!(ran.output()["id"], "u1");
    assert_eq!(
        model.requests()[0].body["response_format"]["json_schema"]["schema"]["required"],
        json!(["id"])
    );
}

#[tokio::test]
async fn a_model_that_never_stops_calling_hits_the_limit() {
    let model = Model::new(|_| Reply::Call("list_folder", json!({}))).await;
    let ran = bench("openai", &model).limit(|it| it.model_turns = 3).prompt("Go.").run().await;
    assert_has(ran.error(), "limit of 3 model turns");
    assert_eq!(ran.report.steps[0].error_kind, Some(ErrorKind::Limit));
    assert_eq!((model.requests().len(), ran.tokens()), (3, (90, 12)));

    let ran = bench("openai", &model).flow("{ prompt: Go., maxTurns: 2 }").run().await;
    assert_has(ran.error(), "no answer after 2 turns");
    assert_eq!(model.requests().len(), 3 + 2);
}

#[tokio::test]
async fn a_busy_server_is_asked_again_when_it_says() {
    for provider in PROVIDERS {
        let past = Some("Sun, 06 Nov 1994 08:49:37 GMT");
        let model = Model::queued([
            Reply::error(429, Some("0.1")),
            Reply::error(529, past),
            Reply::Cut(""),
        ])
        .await;
        let ran = bench(provider, &model).prompt("Go.").run().await;
        assert_eq!(ran.output(), "done");
        let notes = ran.said(Channel::Stderr);
        let delays: Vec<_> = notes.lines().filter_map(|line| line.rsplit(" in ").next()).collect();
        assert_eq!(delays, ["0.1 s", "0.0 s", "2.0 s"]);
    }
}

#[tokio::test]
async fn the_server_decides_whether_and_when_it_is_asked_again() {
    let headers = vec![("x-should-retry", "true"), ("retry-after-ms", "200"), ("retry-after", "9")];
    let model = Model::queued([
        Reply::Raw(400, headers, "not yet".into()),
        Reply::Raw(503, vec![("x-should-retry", "false")], "never".into()),
    ])
    .await;
    let ran = bench("openai", &model).prompt("Go.").run().await;
    assert_has(ran.said(Channel::Stderr), "not yet; trying again in 0.2 s");
    assert_has(ran.error(), "never");
}

#[tokio::test]
async fn a_reply_that_is_no_stream_is_read() {
    let part = |kind| json!([{ "type": kind, "text": "Whole." }]);
    let bodies = [
        json!({ "choices": [{ "message": { "content": "Whole." }, "finish_reason": "stop" }] }),
        json!({ "status": "completed", "error": null, "output": [{ "type": "message", "content": part("output_text") }] }),
        json!({ "content": part("text"), "stop_reason": "end_turn" }),
    ];
    for (provider, body) in PROVIDERS.into_iter().zip(bodies) {
        let model = Model::queued([Reply::body(format!("{body:#}"))]).await;
        let ran = bench(provider, &model).prompt("Go.").run().await;
        assert_eq!((ran.output(), &*ran.said(Channel::Answer)), (&json!("Whole."), "Whole."));
    }
}

#[tokio::test]
async fn a_success_that_is_no_reply_is_shown() {
    let bodies = [
        ("<h1>\nPlease log in: here</h1>", "<h1> Please log in: here</h1>"),
        (r#"{ "error": { "message": "no balance" } }"#, "no balance"),
        (r#"{ "code": 17 }"#, r#"{"code":17}"#),
    ];
    for provider in PROVIDERS {
        for (body, shown) in bodies {
            let model = Model::queued([Reply::body(body)]).await;
            assert_has(bench(provider, &model).prompt("Go.").run().await.error(), shown);
        }
    }
}

#[tokio::test]
async fn retries_are_bounded() {
    let cases = [
        (Reply::error(503, Some("0")), 4, "503 Service Unavailable: scripted failure"),
        (Reply::error(429, Some("3600")), 1, "try again in 3600 s"),
        (Reply::error(400, None), 1, "400 Bad Request"),
        (Reply::error(404, None), 1, "`baseUrl`"),
        (Reply::Cut("Half an "), 1, "cut short"),
        (Reply::Truncated("Half an "), 1, "limit of tokens"),
    ];
    for provider in PROVIDERS {
        for (reply, requests, message) in cases.clone() {
            let model = Model::new(move |_| reply.clone()).await;
            assert_has(bench(provider, &model).prompt("Go.").run().await.error(), message);
            assert_eq!(model.requests().len(), requests, "{provider}: {message}");
        }
    }
}

#[tokio::test]
async fn the_key_is_sent_and_never_shown() {
    for (provider, header) in [("openai", "authorization"), ("anthropic", "x-api-key")] {
        let model = Model::queued([Reply::Status(401, format!("{KEY} is wrong"), None)]).await;
        let ran = bench(provider, &model).prompt("Go.").run().await;
        assert_has(model.requests()[0].headers[header].to_str().unwrap(), KEY);
        assert_has(ran.error(), &format!("[hidden] is wrong; check the key in `{KEY_VARIABLE}`"));
        assert_lacks(ran.everything(), KEY);
    }
}

#[tokio::test]
async fn a_missing_key_refuses_the_run() {
    let model = Model::playing([]).await;
    let mut settings = json!({ "protocol": "api", "provider": "anthropic", "models": ["m"], "baseUrl": model.url });
    assert_eq!(Bench::new().agent(settings.clone()).prompt("Go.").run().await.output(), "done");

    settings["apiKeyEnv"] = "MD2_ACTIONS_UNSET".into();
    let refusal = Bench::new().agent(settings).prompt("Go.").refusal().await;
    assert_has(refusal, "no key in the environment variable `MD2_ACTIONS_UNSET`");
}

#[tokio::test]
async fn a_budget_stops_the_next_request_of_a_tool_loop() {
    for provider in PROVIDERS {
        let model = Model::new(|_| Reply::Call("save", json!({}))).await;
        let bench = bench(provider, &model);
        let ran = bench.markdown("customTools: [save]\nbudget: { tokens: 50 }", "Go.").run().await;
        assert_has(ran.error(), "68 tokens were used");
        assert_eq!((model.requests().len(), ran.calls().len()), (2, 1), "{provider}");
    }
}

#[tokio::test]
async fn a_gateways_cost_counts_and_half_an_emoji_is_joined() {
    let chunk = |text| format!(r#"data: {{"choices":[{{"delta":{{"content":"{text}"}}}}]}}"#);
    let end = json!({ "choices": [{ "finish_reason": "stop" }], "usage": { "prompt_tokens": 1, "cost": 0.5 } });
    let stream =
        [chunk(r"a\ud83d"), chunk(r"\ude1e"), format!("data: {end}"), String::new()].join("\n\n");
    let model = Model::queued([Reply::body(stream)]).await;
    let ran = bench("openai", &model).prompt("Go.").run().await;
    assert_eq!(
        (ran.output(), ran.report.steps[0].usage.unwrap().cost_usd),
        (&json!("a😞"), Some(0.5))
    );
}
