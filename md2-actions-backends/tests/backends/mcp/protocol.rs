//! Revisions, handshakes and pages.

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{listen, over_stdio, replying, result_of, tool, with_server};
use crate::support::{Bench, assert_has};

/// A server of revision 2026-07-28 alone. It pauses each call once.
fn newest(request: &Value) -> Value {
    let params = &request["params"];
    if params["_meta"]["io.modelcontextprotocol/protocolVersion"] != "2026-07-28" {
        return json!({ "error": { "code": -32602, "message": "no version in `_meta`" } });
    }
    let mut result = match request["method"].as_str().unwrap() {
        "server/discover" => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "ttlMs": 0, "cacheScope": "private" })
        }
        "tools/call" if params["requestState"] != "halfway" => {
            return json!({ "result": { "resultType": "input_required", "requestState": "halfway" } });
        }
        _ => result_of(request),
    };
    result["resultType"] = "complete".into();
    json!({ "result": result })
}

fn refusing(_: &Value) -> Value {
    json!({ "error": { "code": -32000, "message": "No entry", "data": "the licence has expired" } })
}

async fn over_http(reply_to: fn(&Value) -> Value) -> Bench {
    let answer = async move |Json(request): Json<Value>| {
        let mut reply = reply_to(&request);
        reply["jsonrpc"] = "2.0".into();
        if reply["error"].is_object() {
            reply["id"] = Value::Null;
            return (StatusCode::BAD_REQUEST, Json(reply));
        }
        reply["id"] = request["id"].clone();
        (StatusCode::OK, Json(reply))
    };
    with_server(
        Bench::new(),
        json!({ "url": listen(Router::new().route("/mcp", post(answer))).await }),
    )
}

#[tokio::test]
async fn a_server_without_a_handshake_is_discovered() {
    let puppet = replying(newest);
    for bench in [over_stdio(&puppet, json!({})), over_http(newest).await] {
        assert_eq!(tool(&bench, "structured").run().await.output()["n"], 1);
    }
}

#[tokio::test]
async fn a_refused_handshake_gives_the_servers_reason() {
    let puppet = replying(refusing);
    for bench in [over_stdio(&puppet, json!({})), over_http(refusing).await] {
        assert_has(
            tool(&bench, "text").refusal().await,
            "refused the handshake: No entry (the licence has expired)",
        );
    }
}

#[tokio::test]
async fn listing_ends_where_the_pages_repeat() {
    let next_cursors: [fn(&str) -> String; 3] = [
        |_| "same".into(),
        |cursor| if cursor == "a" { "b" } else { "a" }.into(),
        |cursor| format!("{cursor}+"),
    ];
    for next_cursor in next_cursors {
        let puppet = replying(move |request| {
            let mut result = result_of(request);
            if request["method"] == "tools/list" {
                result["nextCursor"] =
                    next_cursor(request["params"]["cursor"].as_str().unwrap_or_default()).into();
            }
            json!({ "result": result })
        });
        assert_eq!(
            tool(&over_stdio(&puppet, json!({})), "structured").run().await.output()["n"],
            1
        );
        assert!(puppet.params("tools/list").len() <= 3);
    }
}
