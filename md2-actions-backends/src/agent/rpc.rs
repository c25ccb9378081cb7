//! JSON-RPC with an agent's program, one message a line.

use std::time::Duration;

use md2_actions_plugin::StepError;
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
    /// The reply to the latest request.
    Reply(Result<Value, Rejection>),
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

/// An error with which the agent answered a request.
pub(super) struct Rejection {
    pub(super) code: Option<i64>,
    pub(super) reason: String,
}

impl Rpc {
    pub(super) fn new(child: Child) -> Self {
        Self { child, last_id: 0 }
    }

    pub(super) fn notify(&self, method: &str, params: Option<Value>) {
        let mut message = json!({ "jsonrpc": "2.0", "method": method });
        if let Some(params) = params {
            message["params"] = params;
        }
        self.child.send(&message);
    }

    /// Sends a request, whose result [`next`](Self::next) will give.
    pub(super) fn request(&mut self, method: &str, params: impl Serialize) {
        self.last_id += 1;
        self.child.send(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        );
    }

    /// Sends a request and waits for its result.
    pub(super) async fn call<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T, StepError> {
        read(self.try_call(method, params).await??)
    }

    /// Sends a request that the agent may well reject, and waits for its reply. What comes before
    /// that, such as the replay of a session, is passed over.
    pub(super) async fn try_call(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<Result<Value, Rejection>, StepError> {
        self.request(method, params);
        let reply = async {
            loop {
                match self.next().await? {
                    Incoming::Reply(reply) => return Ok(reply),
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

    pub(super) async fn next(&mut self) -> Result<Incoming, StepError> {
        loop {
            let mut message = self.child.receive().await?;
            let (id, params) = (message["id"].take(), message["params"].take());
            match (message["method"].take(), message["error"].take()) {
                (Value::String(method), _) if id.is_null() => {
                    return Ok(Incoming::Notification { method, params });
                }
                (Value::String(method), _) => return Ok(Incoming::Request { id, method, params }),
                // An error has no id if the agent could not read the request.
                (_, error @ Value::Object(_)) if id.is_null() && message["jsonrpc"].is_string() => {
                    return Ok(Incoming::Reply(Err(Rejection::read(&error))));
                }
                _ if id != self.last_id => {}
                (_, Value::Null) => return Ok(Incoming::Reply(Ok(message["result"].take()))),
                (_, error) => return Ok(Incoming::Reply(Err(Rejection::read(&error)))),
            }
        }
    }

    /// Answers a request once `result` is ready, unless there is none.
    pub(super) fn reply(
        &mut self,
        id: Value,
        result: impl Future<Output = Option<Value>> + Send + 'static,
    ) {
        self.child.send_later(async move { Some(success(&id, &result.await?)) });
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

impl Rejection {
    fn read(error: &Value) -> Self {
        let message = error["message"].as_str().unwrap_or("an error without a message");
        let reason = match &error["data"] {
            Value::Null => message.into(),
            data => format!("{message} ({data})"),
        };
        Self { code: error["code"].as_i64(), reason }
    }
}

impl From<Rejection> for StepError {
    fn from(rejection: Rejection) -> Self {
        failure(format!("the agent failed: {}", rejection.reason))
    }
}
