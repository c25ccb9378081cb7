//! Sends messages to the client. Sending never waits, so a slow client holds up no run.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use md2_actions_runner::{ToolBackend, ToolCall, ToolError, ToolInfo, async_trait};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::messages::{ToolCancelled, ToolRequest};
use super::wire::RpcError;

/// With this much unread, the client gets no more pieces of output until it catches up.
const MAX_BACKLOG_BYTES: usize = 8 << 20;
/// How long the last messages may wait for a client that does not read.
const FLUSH_TIME: Duration = Duration::from_secs(2);

type Waiting = HashMap<u64, oneshot::Sender<Result<Value, String>>>;

#[derive(Clone)]
pub(super) struct Client(Arc<Inner>);

struct Inner {
    /// An empty line ends the writer.
    lines: mpsc::UnboundedSender<String>,
    backlog: Arc<AtomicUsize>,
    /// Why the output could not be written.
    failure: Arc<Mutex<Option<io::Error>>>,
    last_id: AtomicU64,
    /// Our requests that have no answer yet. `None` once no more answers can come.
    waiting: Mutex<Option<Waiting>>,
}

impl Client {
    pub(super) fn connect(mut output: impl Write + Send + 'static) -> Self {
        let (lines, mut outbox) = mpsc::unbounded_channel::<String>();
        let (backlog, failure) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(None)));
        let inner = Inner {
            lines,
            backlog: backlog.clone(),
            failure: failure.clone(),
            last_id: 0.into(),
            waiting: Some(Waiting::new()).into(),
        };
        std::thread::spawn(move || {
            while let Some(line) = outbox.blocking_recv().filter(|line| !line.is_empty()) {
                if let Err(error) = output.write_all(line.as_bytes()).and_then(|()| output.flush())
                {
                    *failure.lock() = Some(error);
                    break;
                }
                backlog.fetch_sub(line.len(), Relaxed);
            }
        });
        Self(Arc::new(inner))
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        self.0.backlog.fetch_add(line.len(), Relaxed);
        // If the client is gone, the session is ending already.
        let _ = self.0.lines.send(line);
    }

    /// Answers a request. A notification, which has no id, gets no answer.
    pub(super) fn reply(&self, id: Option<Value>, result: Result<Value, RpcError>) {
        match (id, result) {
            (None, _) => {}
            (Some(id), Ok(result)) => self.send(json!({ "id": id, "result": result })),
            (Some(id), Err(fault)) => self.send(json!({ "id": id, "error": fault })),
        }
    }

    pub(super) fn notify(&self, method: &str, params: &impl Serialize) {
        self.send(json!({ "method": method, "params": params }));
    }

    pub(super) fn is_behind(&self) -> bool {
        self.0.backlog.load(Relaxed) > MAX_BACKLOG_BYTES
    }

    /// Waits until the output cannot be written.
    pub(super) async fn gone(&self) {
        self.0.lines.closed().await;
    }

    /// Hands the client's answer to whoever asked.
    pub(super) fn settle(&self, id: &Value, result: Result<Value, String>) {
        if let Some(asker) = id.as_u64().and_then(|id| self.forget(id)) {
            let _ = asker.send(result);
        }
    }

    fn forget(&self, id: u64) -> Option<oneshot::Sender<Result<Value, String>>> {
        self.0.waiting.lock().as_mut()?.remove(&id)
    }

    /// Fails every request of ours, now and from now on.
    pub(super) fn hang_up(&self) {
        *self.0.waiting.lock() = None;
    }

    /// Waits briefly for the queued messages to be written. It is no error if the client has closed
    /// its end.
    pub(super) async fn flush(&self) -> io::Result<()> {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};

        let _ = self.0.lines.send(String::new());
        let _ = tokio::time::timeout(FLUSH_TIME, self.gone()).await;
        match self.0.failure.lock().take() {
            Some(error)
                if !matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

/// Calls the client back for the tools that it has declared.
pub(super) struct ClientTools(pub(super) Client);

/// Tells the client if a call is dropped before its answer.
struct OpenCall<'a>(&'a Client, u64);

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.0.forget(self.1).is_some() {
            self.0.notify("tool/cancelled", &ToolCancelled { id: self.1 });
        }
    }
}

#[async_trait]
impl ToolBackend for ClientTools {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(Vec::new())
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        let (client, (asker, answer)) = (&self.0, oneshot::channel());
        let id = client.0.last_id.fetch_add(1, Relaxed) + 1;
        let _open = OpenCall(client, id);
        let params = ToolRequest {
            name: call.name,
            input: call.input,
            folder: call.folder.to_string_lossy().into(),
        };
        if client.0.waiting.lock().as_mut().map(|waiting| waiting.insert(id, asker)).is_some() {
            client.send(json!({ "id": id, "method": "tool/call", "params": params }));
        }
        answer.await.unwrap_or_else(|_| Err("the client has gone".into())).map_err(ToolError::new)
    }
}
