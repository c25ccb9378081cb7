//! The server's loop, and which message goes where.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use gen_lsp_types::{
    self as lsp, CodeActionKind, CodeActionParams, CodeActionResponse, ExecuteCommandParams,
    MessageType, ProgressToken,
};
use lsp_server::{ErrorCode, Message, Notification, Request, Response, ResponseError};
use md2_actions_core::Refusal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::Opener;
use crate::client::{self, Client, Incoming};
use crate::editor::Editor;
use crate::handshake::{Abilities, CANCEL, RUN, folders_in, folders_of, introduction};
use crate::job::Jobs;
use crate::root::Root;
use crate::workspace::{Pick, Workspace, code_action};
use crate::workspaces::Workspaces;

/// How often the settings are looked at, for changes that were not made in the editor.
const SETTINGS_POLL: Duration = Duration::from_secs(1);

type Inbox = Receiver<io::Result<Incoming>>;
type Answer = Result<Value, ResponseError>;

struct Server {
    editor: Arc<Editor>,
    workspaces: Workspaces,
    jobs: Jobs,
    is_shut_down: bool,
}

/// Serves one editor until it exits, its input ends or `stop` is ready. Its runs are then cancelled.
///
/// `root` stands for the workspace folder if the editor names none.
/// Its signature is not generic, so that the server is compiled here, once.
pub(crate) fn serve<'a>(
    opener: Opener,
    root: &'a Path,
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    stop: BoxFuture<'a, ()>,
) -> BoxFuture<'a, io::Result<()>> {
    Box::pin(serve_to_the_end(opener, root, input, output, stop))
}

async fn serve_to_the_end(
    opener: Opener,
    root: &Path,
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    stop: BoxFuture<'_, ()>,
) -> io::Result<()> {
    let (client, mut inbox) = (Arc::new(Client::connect(output)), client::messages(input));
    let mut server = None;
    let serving = async {
        let Some(params) = initialize(&client, &mut inbox).await? else { return Ok(()) };
        let editor = Arc::new(Editor::new(client.clone(), Abilities::of(&params)));
        let workspaces =
            Workspaces::new(editor.clone(), opener, folders_of(&params), Root::at(root));
        let opened = Server { editor, workspaces, jobs: Jobs::default(), is_shut_down: false };
        server.insert(opened).run(&mut inbox).await
    };
    let ended = tokio::select! {
        ended = serving => ended,
        () = stop => Ok(()),
        () = client.gone() => Ok(()),
    };
    if let Some(Server { workspaces, jobs, .. }) = server {
        jobs.runs.cancel_all(false);
        jobs.runs.all_ended().await;
        for project in
            Vec::from_iter(workspaces.open.into_iter().filter_map(|workspace| workspace.project))
        {
            project.shutdown().await;
        }
    }
    client.flush().await;
    ended
}

/// Answers `initialize` and returns its params. It refuses each request before that.
async fn initialize(client: &Client, inbox: &mut Inbox) -> io::Result<Option<Value>> {
    while let Some(incoming) = inbox.recv().await {
        match incoming? {
            Incoming::Message(Message::Request(Request { id, method, params })) => {
                if method == "initialize" {
                    client.send(Response::new_ok(id, introduction(&Abilities::of(&params))));
                    return Ok(Some(params));
                }
                let error = fault(ErrorCode::ServerNotInitialized, "call `initialize` first");
                client.send(Response { id, response_result: Err(error) });
            }
            Incoming::Message(Message::Notification(it)) if it.method == "exit" => {
                return Err(early_exit());
            }
            Incoming::Message(_) => {}
            Incoming::Unreadable { id, is_request, why } => client.give_up(id, is_request, why),
        }
    }
    Ok(None)
}

fn early_exit() -> io::Error {
    io::Error::new(ErrorKind::ConnectionAborted, "the editor sent `exit` without `shutdown`")
}

impl Server {
    async fn run(&mut self, inbox: &mut Inbox) -> io::Result<()> {
        let mut polls = interval(SETTINGS_POLL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let open = &self.workspaces.open;
            let tests_due_at =
                open.iter().filter_map(|workspace| workspace.published.tests_due_at).min();
            let is_behind = open.iter().any(Workspace::is_behind);
            // Messages come first, so that a burst of keystrokes is checked once.
            tokio::select! {
                biased;
                incoming = inbox.recv() => match incoming.transpose()? {
                    None => return Ok(()),
                    Some(Incoming::Message(Message::Notification(it))) if it.method == "exit" => {
                        return if self.is_shut_down { Ok(()) } else { Err(early_exit()) };
                    }
                    Some(incoming) => self.receive(incoming),
                },
                () = async {}, if is_behind => self.each(Workspace::publish),
                () = self.workspaces.follow_a_change() => {}
                () = sleep_until(tests_due_at.unwrap_or_else(Instant::now)), if tests_due_at.is_some() => {
                    self.publish_due_tests();
                }
                _ = polls.tick() => self.look_at_settings(),
            }
        }
    }

    fn each(&mut self, act: impl FnMut(&mut Workspace)) {
        self.workspaces.open.iter_mut().for_each(act);
    }

    fn publish_due_tests(&mut self) {
        self.each(|workspace| {
            if workspace.published.tests_due_at.is_some_and(|due| due <= Instant::now()) {
                workspace.publish_tests();
            }
        });
    }

    fn look_at_settings(&mut self) {
        for replaced in self.workspaces.open.iter_mut().filter_map(Workspace::look_at_settings) {
            self.jobs.retire(replaced);
        }
    }

    fn receive(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Message(Message::Notification(Notification { method, params })) => {
                if self.heed(&method, params).is_err() {
                    self.editor.buffers.doubt_all();
                }
            }
            Incoming::Message(Message::Request(Request { id, method, params })) => {
                let response_result = self.answer(&method, params);
                self.editor.client.send(Response { id, response_result });
            }
            Incoming::Message(Message::Response(response)) => self.editor.client.settle(response),
            Incoming::Unreadable { id, is_request, why } => {
                self.editor.buffers.doubt_all();
                self.editor.client.give_up(id, is_request, why);
            }
        }
    }

    fn heed(&mut self, method: &str, params: Value) -> Result<(), ResponseError> {
        match method {
            "textDocument/didOpen" => {
                let item = parse::<lsp::DidOpenTextDocumentParams>(params)?.text_document;
                self.workspaces.of(&item.uri);
                self.each(|workspace| workspace.buffer_changed(item.uri.clone()));
                self.editor.buffers.open(item);
            }
            "textDocument/didChange" => {
                let params: lsp::DidChangeTextDocumentParams = parse(params)?;
                let uri = &params.text_document.text_document_identifier.uri;
                self.each(|workspace| workspace.buffer_changed(uri.clone()));
                self.editor.buffers.change(params);
            }
            "textDocument/didSave" => {
                self.look_at_settings();
                let uri = parse::<lsp::DidSaveTextDocumentParams>(params)?.text_document.uri;
                // The file may be the first of a new project.
                self.workspaces.of(&uri);
                self.each(|workspace| workspace.buffer_saved(&uri));
            }
            "textDocument/didClose" => {
                let uri = parse::<lsp::DidCloseTextDocumentParams>(params)?.text_document.uri;
                self.editor.buffers.close(&uri);
                self.each(|workspace| workspace.buffer_closed(&uri));
            }
            "workspace/didChangeWorkspaceFolders" => {
                let [added, removed] =
                    ["added", "removed"].map(|key| folders_in(&params["event"][key]));
                for closed in self.workspaces.change_folders(added, &removed) {
                    self.jobs.retire(closed);
                }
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
        self.each(Workspace::publish);
        match method {
            _ if self.is_shut_down => {
                Err(fault(ErrorCode::InvalidRequest, "the server was shut down"))
            }
            "initialize" => {
                Err(fault(ErrorCode::InvalidRequest, "the server is initialized already"))
            }
            "shutdown" => {
                self.is_shut_down = true;
                self.jobs.runs.cancel_all(false);
                Ok(Value::Null)
            }
            "textDocument/completion" => {
                Ok(json!(self.serving(&params)?.completion(parse(params)?)))
            }
            "textDocument/hover" => Ok(json!(self.serving(&params)?.hover(parse(params)?))),
            "textDocument/definition" => {
                Ok(json!(self.serving(&params)?.definition(parse(params)?)))
            }
            "textDocument/references" => {
                Ok(json!(self.serving(&params)?.references(parse(params)?)))
            }
            "textDocument/prepareRename" => {
                unless_refused(self.serving(&params)?.prepare_rename(parse(params)?))
            }
            "textDocument/rename" => unless_refused(self.serving(&params)?.rename(parse(params)?)),
            "textDocument/codeAction" => Ok(json!(self.code_actions(&parse(params)?))),
            "workspace/executeCommand" => self.execute(parse(params)?),
            _ => Err(fault(ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }

    /// The workspace for the document that a request is about.
    fn serving(&mut self, params: &Value) -> Result<&Workspace, ResponseError> {
        Ok(self.workspaces.current(&parse(params["textDocument"]["uri"].clone())?))
    }

    fn code_actions(&mut self, params: &CodeActionParams) -> Vec<CodeActionResponse> {
        let workspace = self.workspaces.current(&params.text_document.uri);
        let path = workspace.name_of(&params.text_document.uri);
        let mut all = path.map(|path| workspace.quick_fixes(&path, params)).unwrap_or_default();
        // Neovim and Helix have no button to cancel with.
        all.extend(
            self.jobs
                .live()
                .map(|(token, label)| code_action(&format!("Cancel {label}"), CANCEL, token)),
        );
        all.extend(workspace.run_offers(params));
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
                let pick: Pick = parse(argument)?;
                match self.workspaces.current(&pick.uri).order(pick) {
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
