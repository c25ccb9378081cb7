//! Lines to JSON-RPC messages.

use std::io::{self, BufRead, BufReader, Read};

use md2_actions_core::Refusal;
use md2_actions_runner::RunError;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

const MAX_MESSAGE_BYTES: u64 = 32 << 20;
/// The most values in one message. Once parsed, a small value takes many times the memory of its
/// text, and a list or an object ten times more.
const MAX_VALUES: usize = 2_000_000;
const VALUES_OF_A_GROUP: usize = 10;

pub(super) enum Incoming {
    /// A request or, without an id, a notification.
    Call {
        id: Option<Value>,
        method: String,
        params: Value,
    },
    /// The answer to a request of ours: its result, or its error's message.
    Reply(Value, Result<Value, String>),
    Invalid(Value, RpcError),
}

/// A JSON-RPC error.
#[derive(Serialize)]
pub(super) struct RpcError {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

impl RpcError {
    fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub(super) fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(-32600, message)
    }

    pub(super) fn unknown_method(method: &str) -> Self {
        Self::new(-32601, format!("there is no method `{method}`"))
    }

    pub(super) fn not_initialized() -> Self {
        Self::new(-32002, "call `initialize` first")
    }
}

impl From<Refusal> for RpcError {
    fn from(refusal: Refusal) -> Self {
        Self { data: Some(json!(refusal)), ..Self::new(-32001, refusal.to_string()) }
    }
}

impl From<RunError> for RpcError {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Refused(refusal) => refusal.into(),
            failure => Self::new(-32003, failure.to_string()),
        }
    }
}

pub(super) fn parse_params<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    let mut params = if params.is_null() { json!({}) } else { params };
    // Many languages write a value that is absent as `null`.
    if let Some(params) = params.as_object_mut() {
        params.retain(|_, value| !value.is_null());
    }
    serde_path_to_error::deserialize(params)
        .map_err(|error| RpcError::new(-32602, format!("invalid params: {error}")))
}

/// Reads on a thread of its own, which ends with the input or with the first message nobody takes.
pub(super) fn messages(input: impl Read + Send + 'static) -> mpsc::Receiver<io::Result<Incoming>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut input = BufReader::new(input);
        std::iter::from_fn(|| read(&mut input).transpose())
            .all(|message| sender.blocking_send(message).is_ok())
    });
    receiver
}

fn read(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    let (mut line, mut is_too_long) = (Vec::new(), false);
    loop {
        line.clear();
        let length = (&mut *input).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)?;
        if length as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            is_too_long = true;
        } else if is_too_long {
            return Ok(Some(Incoming::Invalid(
                Value::Null,
                RpcError::invalid_request("the message is larger than the limit of 32 MiB"),
            )));
        } else if length == 0 {
            return Ok(None);
        } else if !line.trim_ascii().is_empty() {
            return Ok(Some(parse(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line))));
        }
    }
}

fn count_values(line: &[u8]) -> usize {
    let (mut count, mut is_in_text, mut is_escaped) = (0, false, false);
    for &byte in line {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_text = !is_in_text,
            _ if is_in_text => {}
            b',' => count += 1,
            b'[' | b'{' => count += VALUES_OF_A_GROUP,
            _ => {}
        }
    }
    count
}

/// Reads no more of a message than its id, so that whoever waits for it gets an answer.
fn refuse_unread(line: &[u8]) -> Incoming {
    #[derive(Deserialize)]
    struct Head<Id> {
        id: Id,
        method: Option<IgnoredAny>,
    }
    fn head<Id: DeserializeOwned + Into<Value>>(line: &[u8]) -> Option<(Value, bool)> {
        let head: Head<Id> = serde_json::from_slice(line).ok()?;
        Some((head.id.into(), head.method.is_some()))
    }

    let why = format!(
        "the message holds more than {MAX_VALUES} values, where a list or an object counts as {VALUES_OF_A_GROUP}"
    );
    match head::<i64>(line).or_else(|| head::<String>(line)).unwrap_or((Value::Null, true)) {
        (id, true) => Incoming::Invalid(id, RpcError::invalid_request(why)),
        (id, false) => Incoming::Reply(id, Err(why)),
    }
}

fn parse(line: &[u8]) -> Incoming {
    if count_values(line) > MAX_VALUES {
        return refuse_unread(line);
    }
    let mended = str::from_utf8(line).map(md2_actions_core::text::replace_lone_surrogates);
    let mut message = match serde_json::from_slice(mended.as_deref().map_or(line, str::as_bytes)) {
        Ok(Value::Object(message)) => message,
        Ok(_) => {
            return Incoming::Invalid(
                Value::Null,
                RpcError::invalid_request("a message must be one object"),
            );
        }
        Err(error) => {
            return Incoming::Invalid(
                Value::Null,
                RpcError::new(-32700, format!("not valid JSON: {error}")),
            );
        }
    };
    match (
        message.remove("id"),
        message.remove("method"),
        message.remove("result"),
        message.remove("error"),
    ) {
        (id, Some(Value::String(method)), ..) => {
            Incoming::Call { id, method, params: message.remove("params").unwrap_or_default() }
        }
        (Some(id), None, _, Some(Value::Object(error))) => Incoming::Reply(
            id,
            Err(error.get("message").and_then(Value::as_str).unwrap_or("the tool failed").into()),
        ),
        (Some(id), None, Some(result), _) => Incoming::Reply(id, Ok(result)),
        (id, ..) => Incoming::Invalid(
            id.unwrap_or_default(),
            RpcError::invalid_request("a message needs a `method`, `result` or `error`"),
        ),
    }
}
