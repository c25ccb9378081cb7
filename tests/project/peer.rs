//! The client's end of a JSON-RPC connection to the program.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::ChildStdin;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::sandbox::{PATIENCE, Running};

pub(crate) struct Peer {
    server: Running,
    input: Option<ChildStdin>,
    messages: Receiver<Value>,
    /// Those that came while another was awaited.
    pub(crate) unread: Vec<Value>,
    /// Whether messages have a `Content-Length`, and are not one a line.
    has_headers: bool,
    last_id: u64,
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let mut line = String::new();
    output.read_line(&mut line).ok().filter(|&length| length > 0)?;
    let Some(length) = line.strip_prefix("Content-Length: ") else {
        return Some(line.parse().unwrap());
    };
    let mut body = Vec::new();
    output.take(2 + length.trim().parse::<u64>().unwrap()).read_to_end(&mut body).unwrap();
    Some(serde_json::from_slice(&body).unwrap())
}

impl Peer {
    pub(crate) fn new(mut server: Running, has_headers: bool) -> Self {
        let (mut output, (sender, messages)) =
            (BufReader::new(server.0.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).all(|it| sender.send(it).is_ok())
        });
        Self {
            input: server.0.stdin.take(),
            server,
            messages,
            unread: Vec::new(),
            has_headers,
            last_id: 0,
        }
    }

    pub(crate) fn send_text(&mut self, body: &str) {
        let text = match self.has_headers {
            true => format!("Content-Length: {}\r\n\r\n{body}", body.len()),
            false => format!("{body}\n"),
        };
        self.input.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_text(&message.to_string());
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    /// Returns the request's id.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    /// The result, or else the error.
    #[track_caller]
    pub(crate) fn response(&mut self, id: u64) -> Value {
        let mut response = self.take(|message| message["id"] == id && message["method"].is_null());
        response.get_mut("error").map(Value::take).unwrap_or_else(|| response["result"].take())
    }

    #[track_caller]
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    #[track_caller]
    pub(crate) fn take(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(index);
            }
            match self.messages.recv_timeout(PATIENCE) {
                Ok(message) => self.unread.push(message),
                Err(error) => panic!("{error}, after {:#?}", self.unread),
            }
        }
    }

    /// The params of the next such notification.
    #[track_caller]
    pub(crate) fn heard(&mut self, method: &str) -> Value {
        self.take(|message| message["method"] == method)["params"].take()
    }

    /// Answers the next such request, and returns its params. A result with a `code` is an error.
    #[track_caller]
    pub(crate) fn answer(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.take(|message| message["method"] == method);
        let key = if result["code"].is_null() { "result" } else { "error" };
        self.send(json!({ "id": request["id"], key: result }));
        request["params"].take()
    }

    /// Ends the server's input, and returns its exit code.
    pub(crate) fn hang_up(mut self) -> Option<i32> {
        self.input = None;
        self.server.exit_code()
    }
}
