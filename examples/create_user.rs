//! A Markdown action with args, an MCP tool, two in-process tools and typed output.
//!
//! It needs no key or network: a stand-in on loopback plays both the model and the MCP server.
//! With real ones, only `md2-actions.json` would change.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use md2_actions::{Project, Request, Tools};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const ACTION: &str = "---
name: create-user
description: Opens an account.
mcpTools:
  - Postgres: [insert]
customTools: [hashPassword, sendEmail]
args:
  - { name: email, type: string, required: true }
  - { name: plan, type: string, default: free }
output:
  type: object
  items:
    - { name: id, type: string }
    - { name: welcomeSent, type: boolean }
---
Open an account for this person. Store only the hash of a first password, and welcome them by mail.
";

#[derive(Deserialize, JsonSchema)]
struct Password {
    password: String,
}

#[derive(Deserialize, JsonSchema)]
struct Mail {
    to: String,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewUser {
    id: String,
    welcome_sent: bool,
}

/// Not a password hash: a real host would use Argon2 or its like.
fn digest(password: &str) -> String {
    let mut hasher = DefaultHasher::new();
    password.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (url, table) = stand_in::start().await?;
    let settings = json!({
        "defaultAgent": "local",
        "agents": [{ "name": "local", "protocol": "api", "provider": "openai", "baseUrl": url, "models": ["scripted"] }],
        "tools": { "mcpServers": { "Postgres": { "url": format!("{url}/mcp") } } },
    });
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("actions"))?;
    std::fs::write(folder.path().join("actions/create-user.md"), ACTION)?;
    std::fs::write(folder.path().join("md2-actions.json"), settings.to_string())?;

    let outbox = Arc::new(Mutex::new(Vec::new()));
    let sent = outbox.clone();
    let tools = Tools::new()
        .function("hashPassword", "Hashes a password.", async |input: Password| {
            Ok(digest(&input.password))
        })
        .function("sendEmail", "Sends the welcome mail.", move |mail: Mail| {
            sent.lock().unwrap().push(mail.to);
            async { Ok(true) }
        });
    let project = Project::builder(folder.path()).tools(tools).open()?;

    let report = project.run(Request::new("create-user").arg("email", "ada@example.com")).await?;
    project.runner().shutdown().await;
    assert_eq!(report.error, None);
    let user: NewUser = serde_json::from_value(report.output)?;
    println!("{user:?}");

    assert_eq!(user, NewUser { id: "user-1".into(), welcome_sent: true });
    assert_eq!(*outbox.lock().unwrap(), ["ada@example.com"]);
    let row = json!({ "email": "ada@example.com", "plan": "free", "hash": digest("open sesame") });
    assert_eq!(*table.lock().unwrap(), [row]);
    Ok(())
}

mod stand_in {
    use std::sync::{Arc, Mutex};

    use axum::extract::State;
    use axum::http::StatusCode;
    use axum::routing::post;
    use axum::{Json, Router};
    use serde_json::{Value, json};

    type Table = Arc<Mutex<Vec<Value>>>;

    /// Returns its address, and the rows that were inserted.
    pub(crate) async fn start() -> std::io::Result<(String, Table)> {
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (url, table) = (format!("http://{}", socket.local_addr()?), Table::default());
        let routes =
            Router::new().route("/chat/completions", post(model)).route("/mcp", post(database));
        tokio::spawn(axum::serve(socket, routes.with_state(table.clone())).into_future());
        Ok((url, table))
    }

    /// Calls the three tools in turn, with the args and the results that it is sent.
    async fn model(Json(request): Json<Value>) -> String {
        let said_by = |role: &str| -> Vec<&str> {
            let messages = request["messages"].as_array().into_iter().flatten();
            messages
                .filter(|it| it["role"] == role)
                .filter_map(|it| it["content"].as_str())
                .collect()
        };
        let prompt = said_by("user")[0];
        let block = &prompt[prompt.find('{').unwrap()..=prompt.rfind('}').unwrap()];
        let args: Value = serde_json::from_str(block).unwrap();
        let call = |name: &str, input: Value| {
            let function = json!({ "name": name, "arguments": input.to_string() });
            json!({ "tool_calls": [{ "index": 0, "id": name, "function": function }] })
        };
        let delta = match said_by("tool")[..] {
            [] => call("hashPassword", json!({ "password": "open sesame" })),
            [hash] => call(
                "insert",
                json!({ "email": args["email"], "plan": args["plan"], "hash": hash }),
            ),
            [_, _] => call("sendEmail", json!({ "to": args["email"] })),
            [_, id, sent, ..] => {
                json!({ "content": json!({ "id": id, "welcomeSent": sent == "true" }).to_string() })
            }
        };
        format!("data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [{ "delta": delta }] }))
    }

    /// An MCP server with two tools, of which the action allows one.
    async fn database(
        State(table): State<Table>,
        Json(request): Json<Value>,
    ) -> Result<Json<Value>, StatusCode> {
        let tool = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" } });
        let result = match request["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "stand-in", "version": "1" },
            }),
            Some("tools/list") => json!({ "tools": [tool("insert"), tool("drop_table")] }),
            Some("tools/call") => {
                let mut rows = table.lock().unwrap();
                rows.push(request["params"]["arguments"].clone());
                json!({ "content": [{ "type": "text", "text": format!("user-{}", rows.len()) }] })
            }
            _ => return Err(StatusCode::ACCEPTED),
        };
        Ok(Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })))
    }
}
