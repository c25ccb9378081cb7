//! A session with one server, over stdio or streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{Peer, RoleClient, ServiceError, ServiceExt};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use super::McpSettings;
use crate::http;
use crate::process::{self, LastWords, PATIENCE, Process, TextPipe};
use crate::secrets::Secrets;

type Service = RunningService<RoleClient, ClientConfig>;

/// Dropping it kills the server's program.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Service>,
    program: Option<Program>,
    pub(super) secrets: Secrets,
}

struct Program {
    process: Mutex<Process>,
    stderr: watch::Receiver<LastWords>,
}

impl Connection {
    pub(super) async fn open(settings: &McpSettings, root: &Path) -> Result<Self, String> {
        let mut secrets = Secrets::from_environment();
        let opened = match &settings.url {
            Some(url) => {
                reach(url, expand(&settings.headers, &mut secrets)?).await.map(|it| (it, None))
            }
            None => start(settings, expand(&settings.env, &mut secrets)?, root).await,
        };
        let (service, program) = opened.map_err(|mut failure| {
            secrets.hide(&mut failure);
            failure
        })?;
        Ok(Self { peer: service.peer().clone(), service: Mutex::new(service), program, secrets })
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        &self.peer
    }

    pub(super) fn hidden(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.secrets.hide(&mut text);
        text
    }

    pub(super) async fn explain(&self, error: ServiceError) -> String {
        let failure = match error {
            ServiceError::TransportSend(error) => describe(&error),
            other => other.to_string(),
        };
        self.hidden(match &self.program {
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

impl Program {
    /// A broken pipe says little. If the program has ended, how it did says more.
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

async fn start(
    settings: &McpSettings,
    env: Vec<(&str, String)>,
    root: &Path,
) -> Result<(Service, Option<Program>), String> {
    let line: Vec<_> = settings.command.iter().chain(&settings.args).cloned().collect();
    let mut command = process::command(&line, root).map_err(|error| error.to_string())?;
    command.envs(env);
    let mut process =
        Process::spawn(command).map_err(|error| format!("it cannot start: {error}"))?;
    let (stdin, (stdout, stderr)) = (process.stdin(), process.output());
    let (words, last_words) = watch::channel(LastWords::default());
    tokio::spawn(async move {
        let mut stderr = TextPipe::new(stderr);
        while let Some(text) = stderr.next().await {
            words.send_modify(|words| words.push(&text));
        }
    });
    let program = Program { process: Mutex::new(process), stderr: last_words };
    match introduction().serve((stdout, stdin)).await {
        Ok(service) => Ok((service, Some(program))),
        Err(error) => Err(program.explain(error.to_string()).await),
    }
}

async fn reach(url: &str, headers: Vec<(&str, String)>) -> Result<Service, String> {
    let header = |(name, value): (&str, String)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        header
            .ok_or_else(|| format!("the header `{name}` has a character that HTTP does not allow"))
    };
    let headers = headers.into_iter().map(header).collect::<Result<HashMap<_, _>, _>>()?;
    let address = url.parse().map_err(|error| format!("its `url` is not valid: {error}"))?;
    let client = http::client(&address).map_err(|error| http::root_cause(&error))?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    let transport = StreamableHttpClientTransport::with_client(client, config);
    introduction().serve(transport).await.map_err(|error| match error {
        ClientInitializeError::TransportError { error, .. } => describe(&error),
        other => other.to_string(),
    })
}

/// The transport's own message is mostly the name of a Rust type.
fn describe(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => {
            format!("it cannot be reached: {}", http::root_cause(error))
        }
        _ => error.error.to_string(),
    }
}

/// Replaces each `${NAME}` in the values, and notes the keys among them.
fn expand<'a>(
    values: &'a BTreeMap<String, String>,
    secrets: &mut Secrets,
) -> Result<Vec<(&'a str, String)>, String> {
    let expand_one = |(key, template): (&'a String, &String)| {
        let (mut value, mut rest) = (String::new(), template.as_str());
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            let found = std::env::var(name).map_err(|_| {
                format!("`{key}` needs the environment variable `{name}`, which is not set")
            })?;
            value.extend([before, &found]);
            rest = after;
        }
        value += rest;
        if Secrets::is_named(key) {
            // The key is what follows a scheme such as `Bearer`.
            secrets.add(value.split_whitespace().last().unwrap_or_default());
        }
        Ok((key.as_str(), value))
    };
    values.iter().map(expand_one).collect()
}
