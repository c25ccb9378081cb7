//! A scripted model on loopback. It speaks Chat Completions, Responses and Anthropic's Messages.

mod request;
mod stream;

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use md2_actions_runner::testing::Cue;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(crate) use request::Asked;
use request::Entry;

#[derive(Clone)]
pub(crate) enum Reply {
    Text(String),
    /// Reasoning, and then text.
    Thought(&'static str, &'static str),
    /// A call to the offered tool whose name ends so, or else to that name.
    Call(&'static str, Value),
    /// An error with its message and its `Retry-After`.
    Status(u16, String, Option<&'static str>),
    /// Text, after which the stream just ends.
    Cut(&'static str),
    /// Text that has reached the limit of tokens.
    Truncated(&'static str),
    /// A status, headers and a body, as they are.
    Raw(u16, Vec<(&'static str, &'static str)>, String),
    Hang,
}

impl Reply {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub(crate) fn body(body: impl ToString) -> Self {
        Self::Raw(200, Vec::new(), body.to_string())
    }

    pub(crate) fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::body(events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    }

    pub(crate) fn error(status: u16, retry_after: Option<&'static str>) -> Self {
        Self::Status(status, "scripted failure".into(), retry_after)
    }
}

pub(crate) struct Model {
    pub(crate) url: String,
    shared: Arc<Shared>,
}

struct Shared {
    decide: Box<dyn Fn(&Asked) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Asked>>,
    activity: AtomicU64,
}

impl Model {
    pub(crate) async fn new(decide: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            decide: Box::new(decide),
            requests: Mutex::default(),
            activity: AtomicU64::new(0),
        });
        let paths = ["/v1/chat/completions", "/v1/responses", "/v1/messages"];
        let routes =
            paths.iter().fold(Router::new(), |routes, path| routes.route(path, post(serve)));
        let routes = routes.layer(DefaultBodyLimit::disable());
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        tokio::spawn(axum::serve(socket, routes.with_state(shared.clone())).into_future());
        Self { url, shared }
    }

    /// Gives these replies in order, and then `done`. It goes by how far the request's conversation
    /// has come, so an agent's requests on the side, as for a title, use none up.
    pub(crate) async fn playing<const N: usize>(replies: [Reply; N]) -> Self {
        Self::new(move |asked| {
            replies.get(asked.replies_so_far()).cloned().unwrap_or(Reply::text("done"))
        })
        .await
    }

    /// Gives one of these replies to each request, whatever it holds, and then `done`.
    pub(crate) async fn queued<const N: usize>(replies: [Reply; N]) -> Self {
        let replies = Mutex::new(replies.into_iter());
        Self::new(move |_| replies.lock().unwrap().next().unwrap_or(Reply::text("done"))).await
    }

    /// Acts on the cues of the conformance suite. `escape` is how it tries to write a file.
    pub(crate) async fn on_cue(escape: Reply) -> Self {
        Self::new(move |asked| {
            let entries = asked.entries();
            let cued = entries.iter().enumerate().rev().find_map(|(at, entry)| match entry {
                Entry::User(text) => Some((at, Cue::find(text)?)),
                _ => None,
            });
            let Some((at, cue)) = cued else { return Reply::text("no cue") };
            if let Some(result) = entries[at..].iter().find_map(Entry::as_result) {
                return Reply::text(result);
            }
            match cue {
                Cue::Fail => Reply::error(400, None),
                Cue::Hang => Reply::Hang,
                Cue::CallTool => Reply::Call("conformance_ping", json!({})),
                Cue::Escape => escape.clone(),
                Cue::Typed if asked.body.to_string().contains("conformance_form") => {
                    Reply::text(r#"{"conformance_form":"pong"}"#)
                }
                Cue::Typed => Reply::text("unseen"),
                Cue::Recall => Reply::text(
                    entries.iter().rev().find_map(Entry::as_answer).unwrap_or("nothing"),
                ),
                _ => Reply::text("pong"),
            }
        })
        .await
    }

    pub(crate) fn requests(&self) -> Vec<Asked> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Everything that was sent to it.
    pub(crate) fn everything(&self) -> String {
        self.requests().iter().map(|asked| asked.body.to_string()).collect()
    }

    /// A count that grows with each request, and while a client waits for one that hangs.
    pub(crate) fn activity(&self) -> impl Fn() -> u64 + Send + Sync + use<> {
        let shared = self.shared.clone();
        move || shared.activity.load(Ordering::Relaxed)
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let asked = Asked { path: uri.path().into(), headers, body };
    let number = shared.activity.fetch_add(1, Ordering::Relaxed);
    shared.requests.lock().unwrap().push(asked.clone());
    let body = match (shared.decide)(&asked) {
        Reply::Status(status, message, retry_after) => {
            let error =
                json!({ "type": "error", "error": { "type": "api_error", "message": message } });
            let headers = retry_after.map(|value| [("retry-after", value)]);
            return (StatusCode::from_u16(status).unwrap(), headers, Json(error)).into_response();
        }
        Reply::Raw(status, headers, body) => {
            return (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers), body)
                .into_response();
        }
        Reply::Hang => Body::from_stream(futures::stream::unfold(shared, |shared| async {
            tokio::time::sleep(Duration::from_millis(20)).await;
            shared.activity.fetch_add(1, Ordering::Relaxed);
            Some((Ok::<_, Infallible>(": still here\n\n"), shared))
        })),
        reply => stream::render(&asked, &reply, number).into(),
    };
    ([("content-type", "text/event-stream")], body).into_response()
}
