//! What a profile and an action put into a request, in each format.

use md2_actions_core::ThinkingLevel;
use md2_actions_runner::{ToolBackend, ToolCall, ToolError, ToolInfo, Tools, async_trait};
use serde_json::{Value, json};

use super::{PROVIDERS, bench, bench_with, look};
use crate::support::{KEY, KEY_VARIABLE, Model, Reply, assert_has, assert_lacks};

#[tokio::test]
async fn a_name_is_sent_whole() {
    for provider in PROVIDERS {
        for name in ["ft:base:org::x9", "vendor::model-high"] {
            let model = Model::playing([]).await;
            bench_with(provider, &model, json!({ "models": [name] }))
                .prompt("Go.")
                .run()
                .await
                .output();
            assert_eq!(model.requests()[0].body["model"], name);
        }
    }
}

#[tokio::test]
async fn a_profile_sets_the_limit_headers_and_fields() {
    for (provider, limit) in
        PROVIDERS.into_iter().zip(["max_tokens", "max_output_tokens", "max_tokens"])
    {
        let model = Model::queued([Reply::Status(401, format!("{KEY} is wrong"), None)]).await;
        let settings = json!({
            "apiKeyEnv": null,
            "maxOutputTokens": 500,
            "headers": { "Gateway-Key": format!("${{{KEY_VARIABLE}}}"), "User-Agent": "mine" },
            "extraBody": { "temperature": 0, "stream_options": { "more": true }, "store": null },
        });
        let ran = bench_with(provider, &model, settings).prompt("Go.").run().await;
        assert_lacks(ran.everything(), KEY);
        let asked = &model.requests()[0];
        assert_eq!([&asked.headers["gateway-key"], &asked.headers["user-agent"]], [KEY, "mine"]);
        assert_eq!([&asked.body[limit], &asked.body["temperature"]], [500, 0]);
        assert_eq!(asked.body.get("store"), None);
        assert_eq!(asked.body["stream_options"]["include_usage"] == true, provider == "openai");
    }
}

#[tokio::test]
async fn a_header_that_cannot_be_sent_refuses_the_run() {
    let model = Model::playing([]).await;
    for (value, why) in
        [("${MD2_ACTIONS_UNSET}", "which is not set"), ("a\nb", "HTTP does not allow")]
    {
        let bench = bench_with("openai", &model, json!({ "headers": { "A": value } }));
        assert_has(bench.prompt("Go.").refusal().await, why);
    }
}

#[tokio::test]
async fn an_extra_that_the_server_refuses_is_given_up_once() {
    let cases = [
        ("openai", "stream_options", "unknown field `stream_options`"),
        ("openai", "max_tokens", "use max_completion_tokens"),
        ("openai-responses", "summary", "no reasoning summaries for you"),
        ("openai-responses", "include", "Encrypted reasoning is not available"),
        ("anthropic", "cache_control", "cache_control: unknown"),
    ];
    for (provider, field, complaint) in cases {
        let model = Model::new(move |_| Reply::Status(400, complaint.into(), None)).await;
        let bench = bench_with(provider, &model, json!({ "maxOutputTokens": 500 }));
        let ran = look(&bench).with(|request| request.thinking(ThinkingLevel::Low)).run().await;
        assert_has(ran.error(), complaint);
        let has_field = |body: &Value| body.to_string().contains(&format!("\"{field}\""));
        let sent: Vec<_> = model.requests().iter().map(|asked| has_field(&asked.body)).collect();
        assert_eq!(sent, [true, false], "{field}");
    }
}

/// The tool `shaped`, which has this schema and returns its input.
struct Shaped(Value);

#[async_trait]
impl ToolBackend for Shaped {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(vec![ToolInfo::new("shaped", "").with_schema(self.0.clone())])
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        Ok(call.input)
    }
}

/// The schema that the model sees, and what it is told after a call with `input`.
async fn offer(schema: Value, input: Value) -> (Value, String) {
    let model = Model::playing([Reply::Call("shaped", input)]).await;
    let tools = Tools::new().function("shaped", "", async |(): ()| Ok(())).backend(Shaped(schema));
    bench("anthropic", &model)
        .tools(tools)
        .markdown("customTools: [shaped]", "Go.")
        .run()
        .await
        .output();
    let asked = model.requests().pop().unwrap();
    (asked.body["tools"][0]["input_schema"].clone(), asked.results().remove(0))
}

#[tokio::test]
async fn a_schema_goes_out_as_a_plain_object() {
    let (text, list) = (json!({ "type": "string" }), json!({ "type": "array", "items": {} }));
    let node = json!({ "properties": { "a": text }, "required": ["a"] });
    let cases = [
        (json!({}), json!({ "type": "object", "properties": {} })),
        (
            json!({ "type": ["object", "null"], "required": null }),
            json!({ "type": "object", "properties": {} }),
        ),
        (
            json!({ "$ref": "#/$defs/node", "$defs": { "node": node } }),
            json!({ "type": "object", "properties": { "a": text }, "required": ["a"], "$defs": { "node": node } }),
        ),
        (
            json!({ "properties": { "enum": { "anyOf": [{ "type": "array" }] }, "pair": { "type": "array", "items": [text] } } }),
            json!({ "type": "object", "properties": { "enum": { "anyOf": [list] }, "pair": { "type": "array", "items": {}, "prefixItems": [text] } } }),
        ),
    ];
    for (schema, expected) in cases {
        assert_eq!(offer(schema, json!({})).await.0, expected);
    }
}

#[tokio::test]
async fn a_choice_at_the_top_is_described_and_still_enforced() {
    let branch = |name: &str| json!({ "properties": { "kind": { "const": name }, name: {} }, "required": [name] });
    let (sent, told) = offer(json!({ "oneOf": [branch("a"), branch("b")] }), json!({})).await;
    let kind = json!({ "anyOf": [{ "const": "a" }, { "const": "b" }] });
    assert_eq!(sent["properties"], json!({ "kind": kind, "a": {}, "b": {} }));
    assert_eq!([sent.get("oneOf"), sent.get("required")], [None, None]);
    assert_has(&sent["description"], "oneOf");
    assert_has(told, "Error: input");
}

#[tokio::test]
async fn an_input_that_is_no_object_is_wrapped_in_one() {
    let (sent, told) = offer(json!({ "type": "string" }), json!({ "input": "words" })).await;
    assert_eq!(sent["properties"], json!({ "input": { "type": "string" } }));
    assert_eq!(told, "words");
}
