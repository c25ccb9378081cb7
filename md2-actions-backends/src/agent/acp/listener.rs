//! Serves the runner's tools to an agent over HTTP: on loopback, for one step, and only to callers
//! that have its secret token.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use agent_client_protocol_schema::v1::{HttpHeader, McpServer, McpServerHttp};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::agent::{Job, bridge};

/// The running HTTP server. Dropping it closes the port and its connections.
pub(super) struct Listener {
    address: SocketAddr,
    gate: Arc<Gate>,
    _open: oneshot::Sender<()>,
}

struct Gate {
    job: Arc<Job>,
    authorization: String,
}

impl Listener {
    pub(super) async fn open(job: Arc<Job>) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = socket.local_addr()?;
        let body_limit = DefaultBodyLimit::max(job.step.limits().output_bytes);
        let authorization = format!("Bearer {}", uuid::Uuid::new_v4().simple());
        let gate = Arc::new(Gate { job, authorization });
        let routes =
            Router::new().route("/mcp", post(serve)).layer(body_limit).with_state(gate.clone());
        let (open, closed) = oneshot::channel();
        let server = axum::serve(socket, routes).with_graceful_shutdown(async { _ = closed.await });
        tokio::spawn(server.into_future());
        Ok(Self { address, gate, _open: open })
    }

    /// The address and token with which the agent reaches this server.
    pub(super) fn server(&self) -> McpServer {
        let header = HttpHeader::new("Authorization", &self.gate.authorization);
        let url = format!("http://{}/mcp", self.address);
        McpServer::Http(McpServerHttp::new(bridge::NAME, url).headers(vec![header]))
    }
}

async fn serve(State(gate): State<Arc<Gate>>, request: Request) -> Result<Response, Response> {
    let given = request.headers().get(AUTHORIZATION).map(|header| header.as_bytes());
    if !given.is_some_and(|given| is_same(given, gate.authorization.as_bytes())) {
        return Err(StatusCode::FORBIDDEN.into_response());
    }
    let Json(message) =
        Json::<Value>::from_request(request, &()).await.map_err(IntoResponse::into_response)?;
    Ok(match bridge::answer(&gate.job, &message).await {
        Some(reply) => Json(reply).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    })
}

/// Compares in constant time, so that timing does not reveal the secret.
fn is_same(given: &[u8], secret: &[u8]) -> bool {
    given.len() == secret.len()
        && given.iter().zip(secret).fold(0, |all, (a, b)| all | (a ^ b)) == 0
}
