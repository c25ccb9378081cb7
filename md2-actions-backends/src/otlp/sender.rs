//! Posts spans in batches, on a thread of its own, so that no collector can hold a run up.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use reqwest::Client;
use reqwest::header::CONTENT_TYPE;

use super::encode;
use super::settings::Settings;
use super::subscriber::Span;
use crate::http;

const MAX_WAITING: usize = 32_768;
const MAX_BATCH: usize = 512;
const BATCH_TIME: Duration = Duration::from_secs(1);
const REQUEST_TIME: Duration = Duration::from_secs(10);
const FLUSH_TIME: Duration = Duration::from_millis(1800);

#[derive(Debug)]
pub(super) struct Sender {
    queue: SyncSender<Message>,
    /// Why the first span that was lost was.
    loss: Arc<OnceLock<String>>,
}

enum Message {
    Span(Box<Span>),
    /// The sender is dropped once all before it has been posted.
    Flush(SyncSender<()>),
}

impl Sender {
    pub(super) fn start(settings: Settings) -> Result<Self, String> {
        let ((queue, messages), loss) = (sync_channel(MAX_WAITING), Arc::new(OnceLock::new()));
        let own_loss = loss.clone();
        let thread =
            std::thread::Builder::new().spawn(move || serve(&messages, &settings, &own_loss));
        thread.map(|_| Self { queue, loss }).map_err(|error| error.to_string())
    }

    pub(super) fn send(&self, span: Span) {
        if self.queue.try_send(Message::Span(span.into())).is_err() {
            self.loss.get_or_init(|| "the collector is too slow".into());
        }
    }

    pub(super) fn flush(&self) -> Result<(), String> {
        let (done, waiting) = sync_channel(0);
        if self.queue.try_send(Message::Flush(done)).is_err()
            || waiting.recv_timeout(FLUSH_TIME) == Err(RecvTimeoutError::Timeout)
        {
            self.loss.get_or_init(|| "the collector has not answered in time".into());
        }
        self.loss.get().cloned().map_or(Ok(()), Err)
    }
}

fn serve(messages: &Receiver<Message>, settings: &Settings, loss: &OnceLock<String>) {
    // Most commands run nothing, and need no client.
    let connection = std::cell::LazyCell::new(|| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        Ok::<_, String>((
            runtime,
            http::client(&settings.url).map_err(|error| http::root_cause(&error))?,
        ))
    });
    while let Ok(first) = messages.recv() {
        let (mut batch, mut next, deadline) =
            (Vec::new(), Some(first), Instant::now() + BATCH_TIME);
        let _flushed = loop {
            match next {
                Some(Message::Span(span)) => batch.push(*span),
                Some(Message::Flush(done)) => break Some(done),
                None => break None,
            }
            let time_left = deadline.saturating_duration_since(Instant::now());
            next =
                if batch.len() < MAX_BATCH { messages.recv_timeout(time_left).ok() } else { None };
        };
        if batch.is_empty() {
            continue;
        }
        let posted = connection
            .as_ref()
            .map_err(String::clone)
            .and_then(|(runtime, client)| runtime.block_on(post(client, settings, &batch)));
        if let Err(why) = posted {
            loss.get_or_init(|| why);
        }
    }
}

async fn post(client: &Client, settings: &Settings, spans: &[Span]) -> Result<(), String> {
    let (content_type, body) = match settings.is_json {
        true => ("application/json", encode::json(&settings.resource, spans)),
        false => ("application/x-protobuf", encode::protobuf(&settings.resource, spans)),
    };
    let request =
        client.post(settings.url.clone()).headers(settings.headers.clone()).timeout(REQUEST_TIME);
    let response = request.header(CONTENT_TYPE, content_type).body(body).send().await;
    match response.map_err(|error| http::root_cause(&error))?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("the collector has answered {status}")),
    }
}
