use serde_json::{Value, json};

use super::claude::claude;
use super::mcp::filesystem;
use crate::mcp::with_server;
use crate::support::{Model, Reply, assert_has, assert_lacks};

/// How every PNG starts in base64.
const PNG_START: &str = "iVBORw0KGgo";

#[tokio::test]
#[ignore = "needs Claude Code and server-filesystem: run scripts/real-agents"]
async fn under_a_limit_an_image_reaches_claude_codes_model() {
    let limits = [
        ("toolScope: read-only", "read_file"),
        ("mcpTools: [{ S: [read_media_file] }]", "read_media_file"),
    ];
    for (limit, tool) in limits {
        let model = Model::playing([Reply::Call(tool, json!({ "path": "dot.png" }))]).await;
        let bench = with_server(claude(&model), filesystem());
        bench.write("dot.png", include_bytes!("dot.png"));
        let ran = bench.markdown(limit, "Go.").run().await;
        assert_eq!(ran.output(), "done");

        let body = model.requests().pop().unwrap().body;
        let results = items(&body["messages"]).flat_map(|message| items(&message["content"]));
        let mut parts = results.flat_map(|result| items(&result["content"]));
        let image = parts.find(|part| part["type"] == "image").expect("no image was sent");
        assert_has(&image["source"]["data"], PNG_START);
        assert_lacks(ran.everything(), PNG_START);
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
