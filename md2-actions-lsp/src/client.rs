//! The connection to the editor. Each stream has a thread, so a slow editor holds up no run.

use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use gen_lsp_types::{Notification, Request};
use lsp_server::{Message, RequestId, Response};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

/// How long the last messages may wait for an editor that does not read.
const FLUSH_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Client {
    /// `None` ends the writer.
    outbox: mpsc::UnboundedSender<Option<Message>>,
    last_id: AtomicI32,
    unanswered: Mutex<HashMap<RequestId, oneshot::Sender<Option<Value>>>>,
}

/// The editor's messages, until its input ends. Reading goes on after a malformed one.
pub(crate) fn messages(input: impl Read + Send + 'static) -> mpsc::Receiver<io::Result<Message>> {
    let (sender, receiver) = mpsc::channel(64);
    std::thread::spawn(move || {
        let mut input = BufReader::new(input);
        while let Some(message) = Message::read(&mut input).transpose() {
            if sender.blocking_send(message).is_err() {
                break;
            }
        }
    });
    receiver
}

impl Client {
    pub(crate) fn connect(output: impl Write + Send + 'static) -> Self {
        let (outbox, mut queue) = mpsc::unbounded_channel::<Option<Message>>();
        std::thread::spawn(move || {
            let mut output = BufWriter::new(output);
            while let Some(Some(message)) = queue.blocking_recv() {
                if message.write(&mut output).is_err() {
                    break;
                }
            }
        });
        Self { outbox, last_id: 0.into(), unanswered: Mutex::default() }
    }

    pub(crate) fn send(&self, message: impl Into<Message>) {
        // If the editor is gone, the server is ending already.
        let _ = self.outbox.send(Some(message.into()));
    }

    pub(crate) fn notify<N: Notification>(&self, params: N::Params) {
        self.send(lsp_server::Notification::new(N::METHOD.into(), params));
    }

    /// The editor's result, or `None` if it answers with an error or with something else.
    pub(crate) async fn request<R: Request>(&self, params: R::Params) -> Option<R::Result> {
        let (id, (asker, answer)) = (self.last_id.fetch_add(1, Relaxed), oneshot::channel());
        self.unanswered.lock().insert(id.into(), asker);
        self.send(lsp_server::Request::new(id.into(), R::METHOD.into(), params));
        serde_json::from_value(answer.await.ok()??).ok()
    }

    /// Hands the editor's answer to whoever asked.
    pub(crate) fn settle(&self, response: Response) {
        if let Some(asker) = self.unanswered.lock().remove(&response.id) {
            let _ = asker.send(response.response_result.ok());
        }
    }

    /// Waits until the output cannot be written.
    pub(crate) async fn gone(&self) {
        self.outbox.closed().await;
    }

    pub(crate) async fn flush(&self) {
        let _ = self.outbox.send(None);
        let _ = tokio::time::timeout(FLUSH_TIME, self.gone()).await;
    }
}
