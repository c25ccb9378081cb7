//! JSON-RPC 2.0 over a pair of streams, one message a line: all of [`Project`] for
//! an editor in any language.

mod client;
mod editing;
mod following;
mod forms;
mod messages;
mod methods;
mod runs;
mod testing;
mod wire;

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use md2_actions_core::{Code, Host, Refusal};
use md2_actions_project::{Project, ProjectBuilder, Runs, WatchControl, WatchEvent};
use md2_actions_runner::{Tool, Tools};

use serde_json::Value;

pub use methods::protocol_schema;

use client::{Client, ClientTools};
use messages::{BusyChanged, Cards, Checked, Initialize, Initialized, Problem, RunStarted};
use wire::{Incoming, RpcError};

/// The version of the protocol. Later releases add to it, and take nothing away.
pub const PROTOCOL_VERSION: u32 = 1;

/// How long the requests that came just before the end of input have to get their answers.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// Serves one client until its input ends or `stop` is ready, and then cancels its runs. If the
/// client has asked to `detach`, only `stop` cancels them, and this returns once they have ended.
///
/// `project` is called when the client initializes, and the client's tools are added to it.
/// Each stream gets a thread, which outlasts the call for as long as its stream blocks.
///
/// # Errors
/// If the input cannot be read, or the output is open and cannot be written.
pub async fn serve(
    project: impl Fn() -> ProjectBuilder,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let client = Client::connect(output);
    let mut messages = wire::messages(input);
    let stop = stop.shared();
    let (mut session, mut watching) = (None::<Arc<Session>>, None);
    let mut answers = FuturesUnordered::new();
    let ended = loop {
        let message = tokio::select! {
            biased;
            () = stop.clone() => break Ok(()),
            () = client.gone() => break Ok(()),
            Some(()) = answers.next() => continue,
            message = messages.recv() => message,
        };
        match (message, &session) {
            (None, _) => break Ok(()),
            (Some(Err(error)), _) => break Err(error),
            (Some(Ok(Incoming::Invalid(id, fault))), _) => client.reply(Some(id), Err(fault)),
            (Some(Ok(Incoming::Reply(id, result))), _) => client.settle(&id, result),
            (Some(Ok(Incoming::Call { id, method, params })), Some(session)) => {
                answers.push(session.clone().answer(id, method, params))
            }
            (Some(Ok(Incoming::Call { id, method, params })), None) if method == "initialize" => {
                match Session::open(project(), params, &client) {
                    Ok((opened, watcher)) => {
                        client.reply(id, Ok(serde_json::json!(Initialized::of(&opened.project))));
                        watching = Some(tokio::spawn(opened.clone().announce(watcher)));
                        session = Some(opened);
                    }
                    Err(fault) => client.reply(id, Err(fault)),
                }
            }
            (Some(Ok(Incoming::Call { id, .. })), None) => {
                client.reply(id, Err(RpcError::not_initialized()))
            }
        }
    };
    client.hang_up();
    if let Some(session) = session {
        session.following.stop_all();
        if session.is_detached {
            session.watch.triggers(false);
            session.watch.schedules(false);
            // A request that is still open may start a run.
            let runs_ended = async {
                let _ = tokio::time::timeout(LAST_ANSWERS, answers.by_ref().count()).await;
                let answering = answers.by_ref().count().then(|_| std::future::pending());
                tokio::select! {
                    () = session.runs.all_ended() => {}
                    () = answering => {}
                }
            };
            tokio::select! {
                () = runs_ended => {}
                () = stop => {}
            }
        }
        session.watch.stop();
        session.runs.cancel_all(false);
        let watched = futures::future::OptionFuture::from(watching).map(drop);
        let answered = tokio::time::timeout(LAST_ANSWERS, answers.by_ref().count()).map(drop);
        futures::join!(watched, answered);
        let _ = session.relays.subscribe().wait_for(HashMap::is_empty).await;
        // Requests that are still not ready are dropped, since they would start work that nobody
        // waits for.
        while let Some(Some(())) = answers.next().now_or_never() {}
        drop(answers);
        session.project.shutdown().await;
    }
    let flushed = client.flush().await;
    ended.and(flushed)
}

/// The state of a connection after the client has called `initialize`.
struct Session {
    project: Project,
    client: Client,
    runs: Runs,
    /// The runs whose end the client has yet to be told of.
    relays: tokio::sync::watch::Sender<HashMap<String, runs::Relay>>,
    watch: WatchControl,
    following: following::Following,
    /// Whether its runs outlive the client.
    is_detached: bool,
}

impl Session {
    fn open(
        project: ProjectBuilder,
        params: Value,
        client: &Client,
    ) -> Result<(Arc<Self>, md2_actions_project::Watcher), RpcError> {
        let Initialize { tools, context_kinds, fields, bare, detach } = wire::parse_params(params)?;
        let mut project = if bare { project.host(Host::without_stock) } else { project };
        for (name, schema) in fields {
            let invalid =
                |error| Refusal::new(Code::InvalidValue, format!("fields.{name}: {error}"));
            let field = md2_actions_schema::field(&name, schema).map_err(invalid)?;
            project = project.host(|host| host.field(field));
        }
        let project = context_kinds.into_iter().fold(project, ProjectBuilder::context_kind);
        let of_client = |info| Tool::served_by(info, ClientTools(client.clone()));
        let project = project
            .tools(tools.into_iter().map(of_client).fold(Tools::new(), Tools::tool))
            .open()?;
        let watcher = project.watch()?;
        let watch = watcher.control();
        watch.triggers(false);
        watch.schedules(false);

        Ok((
            Arc::new(Self {
                project,
                client: client.clone(),
                runs: Runs::default(),
                relays: Default::default(),
                watch,
                following: Default::default(),
                is_detached: detach,
            }),
            watcher,
        ))
    }

    async fn announce(self: Arc<Self>, mut watcher: md2_actions_project::Watcher) {
        while let Some(event) = watcher.next().await {
            match event {
                WatchEvent::Reloaded(catalog) => {
                    self.client.notify("catalog/changed", &Checked::of(&catalog))
                }
                WatchEvent::Cards(cards) => self.client.notify("cards/changed", &Cards { cards }),
                WatchEvent::Busy { card, busy, .. } => {
                    self.client.notify("busy/changed", &BusyChanged { card, busy })
                }
                WatchEvent::Problem(refusal) => {
                    self.client.notify("problem", &Problem { diagnostics: refusal.diagnostics })
                }
                WatchEvent::Started { run_id, action, context, cause, .. } => {
                    self.begin_relay(&run_id, context.clone());
                    self.client
                        .notify("run/started", &RunStarted { run_id, action, context, cause });
                }
                WatchEvent::Run { run_id, event, .. } => self.relay(&run_id, &event),
                _ => {}
            }
        }
    }
}
