//! A session with one server, over stdio or streamable HTTP.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderMap;
use rmcp::model::{ClientCapabilities, ClientConfig, ErrorData, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::io::DuplexStream;
use tokio::process::ChildStdin;
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use super::McpSettings;
use super::target::Target;
use super::transport::{MendingClient, mended_lines};
use crate::http;
use crate::process::{self, LastWords, PATIENCE, Process, TextPipe};
use crate::secrets::Secrets;
use crate::variables::Variables;

/// How long to wait for `server/discover`. An older server may ignore it, and its refusal of
/// `initialize` must be reported before the whole start times out.
const DISCOVER_PATIENCE: Duration = Duration::from_secs(10);

type Service = RunningService<RoleClient, ClientConfig>;

/// An open session with a server. Dropping it kills the server's program.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Service>,
    program: Option<ServerProcess>,
    pub(super) secrets: Secrets,
}

struct ServerProcess {
    process: Mutex<Process>,
    stderr: watch::Receiver<LastWords>,
}

/// Why no session came about.
enum Failure {
    /// The server answered, and said no.
    Refused(String),
    Broken(String),
}

impl Connection {
    pub(super) async fn open(
        settings: &McpSettings,
        root: &Path,
        withheld: BTreeSet<String>,
    ) -> Result<Self, String> {
        let mut secrets = Secrets::from_environment();
        let opened =
            match Target::new(settings, Variables { root, secrets: &mut secrets }, withheld) {
                Ok(target) => negotiate(&target).await,
                Err(fault) => Err(fault),
            };
        let (service, program) = opened.map_err(|mut failure| {
            if settings.transport.as_deref() == Some("sse") {
                failure += "; of the type `sse`, only servers that also speak streamable HTTP work";
            }
            secrets.hide(&mut failure);
            failure
        })?;
        Ok(Self { peer: service.peer().clone(), service: Mutex::new(service), program, secrets })
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        &self.peer
    }

    pub(super) async fn explain(&self, error: ServiceError) -> String {
        let failure = match error {
            ServiceError::TransportSend(error) => describe(&error),
            other => other.to_string(),
        };
        self.secrets.hidden(match &self.program {
            Some(program) => program.explain(failure).await,
            None => failure,
        })
    }

    /// Ends the session, which closes a program's stdin, and then whatever is left of the program.
    pub(super) async fn close(&self) {
        let _ = self.service.lock().await.close_with_timeout(PATIENCE).await;
        if let Some(program) = &self.program {
            let mut process = program.process.lock().await;
            let _ = timeout(PATIENCE / 2, process.wait()).await;
            process.stop().await;
        }
    }
}

impl ServerProcess {
    /// Describes a failure. If the program has ended, its exit status replaces `failure`, which is
    /// often just a broken pipe.
    async fn explain(&self, failure: String) -> String {
        let ending = async {
            let status = self.process.lock().await.wait().await.ok()?;
            let mut stderr = self.stderr.clone();
            let _ = timeout(Duration::from_millis(200), stderr.wait_for(|_| false)).await;
            Some(format!("it ended with {status}"))
        };
        let ending = timeout(PATIENCE / 2, ending).await.ok().flatten();
        self.stderr.borrow().explain(ending.unwrap_or(failure))
    }
}

fn introduction() -> ClientConfig {
    let client = Implementation::new("md2-actions", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), client)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

/// Tries `initialize` first, because some older servers exit on any other first request. Revision
/// 2026-07-28 has no such handshake, so after a refusal that revision is tried.
async fn negotiate(target: &Target) -> Result<(Service, Option<ServerProcess>), String> {
    let refusal = match attempt(target, ClientLifecycleMode::Initialize).await {
        Ok(opened) => return Ok(opened),
        Err(Failure::Broken(why)) => return Err(why),
        Err(Failure::Refused(why)) => why,
    };
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let discover = attempt(target, ClientLifecycleMode::Discover { preferred_versions });
    let refused = format!("it refused the handshake: {refusal}");
    match timeout(DISCOVER_PATIENCE, discover).await {
        Ok(Ok(opened)) => Ok(opened),
        Ok(Err(Failure::Refused(why))) if why != refusal => {
            Err(format!("{refused}; and for revision 2026-07-28: {why}"))
        }
        _ => Err(refused),
    }
}

async fn attempt(
    target: &Target,
    lifecycle: ClientLifecycleMode,
) -> Result<(Service, Option<ServerProcess>), Failure> {
    match target {
        Target::Address { url, headers } => Ok((reach(url, headers, lifecycle).await?, None)),
        Target::Program { line, env, withheld, folder } => {
            let (program, stdio) = start(line, env, withheld, folder).map_err(Failure::Broken)?;
            match introduction().serve_with_lifecycle(stdio, lifecycle).await.map_err(classify) {
                Ok(service) => Ok((service, Some(program))),
                Err(Failure::Broken(why)) => Err(Failure::Broken(program.explain(why).await)),
                Err(refused) => Err(refused),
            }
        }
    }
}

fn start(
    line: &[String],
    env: &[(String, String)],
    withheld: &BTreeSet<String>,
    folder: &Path,
) -> Result<(ServerProcess, (DuplexStream, ChildStdin)), String> {
    let mut command = process::command(line, folder).map_err(|error| error.to_string())?;
    for name in withheld {
        command.env_remove(name);
    }
    command.envs(env.iter().cloned());
    let mut process =
        Process::spawn(command).map_err(|error| format!("it cannot start: {error}"))?;
    let (stdin, (stdout, stderr)) = (process.stdin(), process.output());
    let (words, last_words) = watch::channel(LastWords::default());
    let faults = words.clone();
    let stdout = mended_lines(stdout, move |fault| faults.send_modify(|words| words.push(&fault)));
    tokio::spawn(async move {
        let mut stderr = TextPipe::new(stderr);
        while let Some(text) = stderr.next().await {
            words.send_modify(|words| words.push(&text));
        }
    });
    Ok((ServerProcess { process: Mutex::new(process), stderr: last_words }, (stdout, stdin)))
}

async fn reach(
    url: &Url,
    headers: &HeaderMap,
    lifecycle: ClientLifecycleMode,
) -> Result<Service, Failure> {
    let client = http::client(url).map_err(|error| Failure::Broken(http::root_cause(&error)))?;
    let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let config =
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
    let transport = StreamableHttpClientTransport::with_client(MendingClient(client), config);
    introduction().serve_with_lifecycle(transport, lifecycle).await.map_err(classify)
}

fn classify(error: ClientInitializeError) -> Failure {
    match error {
        ClientInitializeError::JsonRpcError(error) => Failure::Refused(describe_error(&error)),
        ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
            let revisions: Vec<_> = server_supported.iter().map(ToString::to_string).collect();
            Failure::Refused(format!("it speaks only the revisions [{}]", revisions.join(", ")))
        }
        ClientInitializeError::UncorrelatedErrorResponse { .. } => {
            Failure::Refused(error.to_string())
        }
        ClientInitializeError::TransportError { error, .. } => match http_error(&error) {
            None | Some(StreamableHttpError::Client(_)) => Failure::Broken(describe(&error)),
            Some(_) => Failure::Refused(describe(&error)),
        },
        other => Failure::Broken(other.to_string()),
    }
}

fn http_error(error: &DynamicTransportError) -> Option<&StreamableHttpError<reqwest::Error>> {
    error.error.downcast_ref()
}

/// Describes a transport error in plain words. Its own message is mostly the name of a Rust type.
fn describe(error: &DynamicTransportError) -> String {
    match http_error(error) {
        Some(StreamableHttpError::Client(error)) => {
            format!("it cannot be reached: {}", http::root_cause(error))
        }
        Some(StreamableHttpError::AuthRequired(challenge)) => {
            format!("401 Unauthorized ({}); check its `headers`", challenge.www_authenticate_header)
        }
        Some(StreamableHttpError::InsufficientScope(challenge)) => {
            format!("403 Forbidden ({}); check its `headers`", challenge.www_authenticate_header)
        }
        _ => error.error.to_string(),
    }
}

/// The error's message with its data. The message is often a stock phrase, and the data holds the
/// reason.
pub(super) fn describe_error(error: &ErrorData) -> String {
    match &error.data {
        None | Some(Value::Null) => error.message.to_string(),
        Some(Value::String(detail)) => format!("{} ({detail})", error.message),
        Some(detail) => format!("{} ({detail})", error.message),
    }
}
