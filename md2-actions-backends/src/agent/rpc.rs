//! JSON-RPC with an agent's program, one message a line.

use std::time::Duration;

use md2_actions_runner::StepError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Child, failure};

/// How long a program may take over a request that involves no model.
const SETUP_TIME: Duration = Duration::from_secs(120);

pub(super) struct Rpc {
    pub(super) child: Child,
    last_id: u64,
}

pub(super) enum Incoming {
    /// The result of the latest request.
    Reply(Value),
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

impl Rpc {
    pub(super) fn new(child: Child) -> Self {
        Self { child, last_id: 0 }
    }

    pub(super) fn notify(&self, method: &str) {
        self.child.send(&json!({ "jsonrpc": "2.0", "method": method }));
    }

    /// Sends a request, whose result [`next`](Self::next) will give.
    pub(super) fn request(&mut self, method: &str, params: impl Serialize) {
        self.last_id += 1;
        self.child.send(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        );
    }

    /// Sends a request and waits for its result. What comes before that, such as the replay of a
    /// session, is passed over.
    pub(super) async fn call<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T, StepError> {
        self.request(method, params);
        let reply = async {
            loop {
                match self.next().await? {
                    Incoming::Reply(result) => return read(result),
                    Incoming::Request { id, .. } => self.decline(&id),
                    Incoming::Notification { .. } => {}
                }
            }
        };
        let silent = |_| {
            failure(format!(
                "the agent did not answer `{method}` in {SETUP_TIME:?}; check its `command` and `protocol`"
            ))
        };
        timeout(SETUP_TIME, reply).await.map_err(silent)?
    }

    /// An error in reply to the latest request is an error here.
    pub(super) async fn next(&mut self) -> Result<Incoming, StepError> {
        loop {
            let mut message = self.child.receive().await?;
            let (id, params) = (message["id"].take(), message["params"].take());
            match (message["method"].take(), message["error"].take()) {
                (Value::String(method), _) if id.is_null() => {
                    return Ok(Incoming::Notification { method, params });
                }
                (Value::String(method), _) => return Ok(Incoming::Request { id, method, params }),
                _ if id != self.last_id => {}
                (_, Value::Null) => return Ok(Incoming::Reply(message["result"].take())),
                (_, error) => return Err(failure(describe(&error))),
            }
        }
    }

    pub(super) fn reply(
        &mut self,
        id: Value,
        result: impl Future<Output = Value> + Send + 'static,
    ) {
        self.child.send_later(async move { success(&id, &result.await) });
    }

    pub(super) fn decline(&self, id: &Value) {
        self.child.send(&unknown_method(id));
    }
}

pub(super) fn read<T: DeserializeOwned>(message: Value) -> Result<T, StepError> {
    serde_json::from_value(message)
        .map_err(|error| failure(format!("the agent's reply does not fit its protocol: {error}")))
}

pub(super) fn success(id: &Value, result: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

pub(super) fn unknown_method(id: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "Method not found" } })
}

fn describe(error: &Value) -> String {
    let message = error["message"].as_str().unwrap_or("an error without a message");
    match &error["data"] {
        Value::Null => format!("the agent failed: {message}"),
        data => format!("the agent failed: {message} ({data})"),
    }
}
