//! The server's loop, and which message goes where.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use gen_lsp_types::{
    self as lsp, CodeActionKind, CodeActionParams, CodeActionResponse, ExecuteCommandParams,
    InitializeParams, MessageType, ProgressToken,
};
use lsp_server::{ErrorCode, Message, Notification, Request, Response, ResponseError};
use md2_actions_core::Refusal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::Opener;
use crate::client::{self, Client};
use crate::editor::Editor;
use crate::job::Jobs;
use crate::offers::{CANCEL, RUN, code_action};
use crate::root::Root;
use crate::workspace::Workspace;

/// How often the settings are looked at, for changes that were not made in the editor.
const SETTINGS_POLL: Duration = Duration::from_secs(1);

type Inbox = Receiver<io::Result<Message>>;
type Answer = Result<Value, ResponseError>;

struct Server {
    editor: Arc<Editor>,
    workspace: Workspace,
    jobs: Jobs,
    is_shut_down: bool,
}

/// Serves one editor until it exits, its input ends or `stop` is ready. Its runs are then cancelled.
///
/// `root` is the project's folder if the editor names none.
/// Its signature is not generic, so that the server is compiled here, once.
pub fn serve<'a>(
    opener: Box<dyn Opener>,
    root: &'a Path,
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    stop: BoxFuture<'a, ()>,
) -> BoxFuture<'a, io::Result<()>> {
    Box::pin(serve_to_the_end(opener, root, input, output, stop))
}

async fn serve_to_the_end(
    opener: Box<dyn Opener>,
    root: &Path,
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    stop: BoxFuture<'_, ()>,
) -> io::Result<()> {
    let (client, mut inbox) = (Arc::new(Client::connect(output)), client::messages(input));
    let mut server = None;
    let serving = async {
        let Some(params) = initialize(&client, &mut inbox).await else { return Ok(()) };
        let editor = Arc::new(Editor::new(client.clone(), &params));
        let workspace = Workspace::open(Root::choose(&params, root), editor.clone(), opener);
        let opened = Server { editor, workspace, jobs: Jobs::default(), is_shut_down: false };
        server.insert(opened).run(&mut inbox).await
    };
    let ended = tokio::select! {
        ended = serving => ended,
        () = stop => Ok(()),
        () = client.gone() => Ok(()),
    };
    if let Some(Server { workspace, jobs, .. }) = server {
        jobs.runs.cancel_all();
        jobs.runs.all_ended().await;
        if let Some(project) = &workspace.project {
            project.runner().shutdown().await;
        }
    }
    client.flush().await;
    ended
}

/// Answers `initialize`, and refuses each request before it.
async fn initialize(client: &Client, inbox: &mut Inbox) -> Option<InitializeParams> {
    loop {
        match inbox.recv().await? {
            Ok(Message::Request(Request { id, method, params })) if method == "initialize" => {
                match parse(params) {
                    Ok(params) => {
                        client.send(Response::new_ok(id, introduction()));
                        return Some(params);
                    }
                    Err(error) => client.send(Response { id, response_result: Err(error) }),
                }
            }
            Ok(Message::Request(Request { id, .. })) => {
                let error = fault(ErrorCode::ServerNotInitialized, "call `initialize` first");
                client.send(Response { id, response_result: Err(error) });
            }
            Ok(Message::Notification(notification)) if notification.method == "exit" => {
                return None;
            }
            Err(error) if error.kind() != ErrorKind::InvalidData => return None,
            _ => {}
        }
    }
}

fn introduction() -> Value {
    json!({
        "capabilities": {
            // With whole texts, a change that is lost or misread is mended by the next.
            "textDocumentSync": { "openClose": true, "change": lsp::TextDocumentSyncKind::Full, "save": true },
            "completionProvider": { "triggerCharacters": ["{", ".", "\""] },
            "hoverProvider": true,
            "definitionProvider": true,
            "referencesProvider": true,
            "renameProvider": { "prepareProvider": true },
            "codeActionProvider": { "codeActionKinds": [CodeActionKind::QuickFix, CodeActionKind::Refactor] },
            "executeCommandProvider": { "commands": [RUN, CANCEL] },
        },
        "serverInfo": { "name": "md2-actions", "version": env!("CARGO_PKG_VERSION") },
    })
}

impl Server {
    async fn run(&mut self, inbox: &mut Inbox) -> io::Result<()> {
        let mut polls = interval(SETTINGS_POLL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let tests_due_at = self.workspace.published.tests_due_at;
            // Messages come first, so that a burst of keystrokes is checked once.
            tokio::select! {
                biased;
                message = inbox.recv() => match message {
                    None => return Ok(()),
                    Some(Ok(Message::Notification(it))) if it.method == "exit" => return Ok(()),
                    Some(Ok(Message::Notification(notification))) => self.heed(notification),
                    Some(Ok(Message::Request(Request { id, method, params }))) => {
                        let response_result = self.answer(&method, params);
                        self.editor.client.send(Response { id, response_result });
                    }
                    Some(Ok(Message::Response(response))) => self.editor.client.settle(response),
                    Some(Err(error)) if error.kind() == ErrorKind::InvalidData => self.editor.buffers.doubt_all(),
                    Some(Err(error)) => return Err(error),
                },
                () = async {}, if self.workspace.is_behind() => self.workspace.publish(),
                _ = self.workspace.changes.next() => self.workspace.read_saved(),
                () = sleep_until(tests_due_at.unwrap_or_else(Instant::now)), if tests_due_at.is_some() => {
                    self.workspace.publish_tests();
                }
                _ = polls.tick() => self.look_at_settings(),
            }
        }
    }

    fn look_at_settings(&mut self) {
        if let Some(replaced) = self.workspace.look_at_settings() {
            self.jobs.retire(replaced);
        }
    }

    fn heed(&mut self, Notification { method, params }: Notification) {
        if self.try_to_heed(&method, params).is_err() {
            self.editor.buffers.doubt_all();
        }
    }

    fn try_to_heed(&mut self, method: &str, params: Value) -> Result<(), ResponseError> {
        match method {
            "textDocument/didOpen" => {
                let item = parse::<lsp::DidOpenTextDocumentParams>(params)?.text_document;
                self.workspace.buffer_changed(item.uri.clone());
                self.editor.buffers.open(item);
            }
            "textDocument/didChange" => {
                let params: lsp::DidChangeTextDocumentParams = parse(params)?;
                self.workspace
                    .buffer_changed(params.text_document.text_document_identifier.uri.clone());
                self.editor.buffers.change(params);
            }
            "textDocument/didSave" => {
                self.look_at_settings();
                self.workspace.buffer_saved(
                    &parse::<lsp::DidSaveTextDocumentParams>(params)?.text_document.uri,
                );
            }
            "textDocument/didClose" => {
                let uri = parse::<lsp::DidCloseTextDocumentParams>(params)?.text_document.uri;
                self.editor.buffers.close(&uri);
                self.workspace.buffer_closed(&uri);
            }
            "window/workDoneProgress/cancel" => {
                if let ProgressToken::String(token) =
                    parse::<lsp::WorkDoneProgressCancelParams>(params)?.token
                {
                    self.jobs.cancel(&token);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn answer(&mut self, method: &str, params: Value) -> Answer {
        self.workspace.publish();
        let workspace = &self.workspace;
        match method {
            _ if self.is_shut_down => {
                Err(fault(ErrorCode::InvalidRequest, "the server was shut down"))
            }
            "initialize" => {
                Err(fault(ErrorCode::InvalidRequest, "the server is initialized already"))
            }
            "shutdown" => {
                self.is_shut_down = true;
                self.jobs.runs.cancel_all();
                Ok(Value::Null)
            }
            "textDocument/completion" => Ok(json!(workspace.completion(parse(params)?))),
            "textDocument/hover" => Ok(json!(workspace.hover(parse(params)?))),
            "textDocument/definition" => Ok(json!(workspace.definition(parse(params)?))),
            "textDocument/references" => Ok(json!(workspace.references(parse(params)?))),
            "textDocument/prepareRename" => {
                unless_refused(workspace.prepare_rename(parse(params)?))
            }
            "textDocument/rename" => unless_refused(workspace.rename(parse(params)?)),
            "textDocument/codeAction" => Ok(json!(self.code_actions(&parse(params)?))),
            "workspace/executeCommand" => self.execute(parse(params)?),
            _ => Err(fault(ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }

    fn code_actions(&self, params: &CodeActionParams) -> Vec<CodeActionResponse> {
        let path = self.workspace.name_of(&params.text_document.uri);
        let mut all =
            path.map(|path| self.workspace.quick_fixes(&path, params)).unwrap_or_default();
        // Neovim and Helix have no button to cancel with.
        all.extend(
            self.jobs
                .live()
                .map(|(token, label)| code_action(&format!("Cancel {label}"), CANCEL, token)),
        );
        all.extend(self.workspace.run_offers(params));
        if let Some(only) = &params.context.only {
            all.retain(|action| {
                only.iter().any(|kind| {
                    *kind == CodeActionKind::Empty || Some(kind) == action.kind.as_ref()
                })
            });
        }
        if self.editor.abilities.has_code_action_literals {
            return all.into_iter().map(CodeActionResponse::CodeAction).collect();
        }
        all.into_iter()
            .filter_map(|action| action.command)
            .map(CodeActionResponse::Command)
            .collect()
    }

    /// Handles a command without waiting for its run: Helix and Eglot time out after a few seconds.
    fn execute(&mut self, params: ExecuteCommandParams) -> Answer {
        let argument = params.arguments.into_iter().flatten().next().unwrap_or_default();
        match params.command.as_str() {
            RUN => {
                self.look_at_settings();
                match self.workspace.order(parse(argument)?) {
                    Ok(order) => self.jobs.start(self.editor.clone(), order),
                    // Not every editor shows a command's error.
                    Err(why) => self
                        .editor
                        .tell(MessageType::Error, &format!("The action was refused: {why}")),
                }
            }
            CANCEL => self.jobs.cancel(&parse::<String>(argument)?),
            other => {
                return Err(fault(
                    ErrorCode::InvalidParams,
                    format!("there is no command `{other}`"),
                ));
            }
        }
        Ok(Value::Null)
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, ResponseError> {
    serde_json::from_value(params)
        .map_err(|error| fault(ErrorCode::InvalidParams, error.to_string()))
}

fn unless_refused(result: Result<impl Serialize, Refusal>) -> Answer {
    result.map(|value| json!(value)).map_err(|refusal| {
        let reasons: Vec<_> =
            refusal.diagnostics.into_iter().map(|problem| problem.message).collect();
        fault(ErrorCode::RequestFailed, reasons.join("\n"))
    })
}

fn fault(code: ErrorCode, message: impl Into<String>) -> ResponseError {
    ResponseError { code: code as i32, message: message.into(), data: None }
}
