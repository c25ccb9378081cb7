//! The life of a server: started when needed, reused, replaced when it breaks, and shut down.

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use md2_actions_plugin::media::ToolReply;
use md2_actions_plugin::{ToolBackend, ToolCall, ToolError, ToolInfo};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorData, PaginatedRequestParams,
    Tool,
};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::McpSettings;
use super::connection::{Connection, describe_error};
use super::result::{self, Images};

const START_SECONDS: u32 = 30;
const CALL_SECONDS: u32 = 300;
const RESUME_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Server {
    name: String,
    settings: McpSettings,
    root: PathBuf,
    /// The variables that its program must not inherit.
    withheld: std::sync::Mutex<BTreeSet<String>>,
    /// Locked while the server starts, so that runs which need it at once share one.
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Server {
    pub(super) fn new(name: &str, settings: &McpSettings, root: &Path) -> Self {
        let (name, settings, root) = (name.into(), settings.clone(), root.into());
        Self { name, settings, root, withheld: Default::default(), connection: Mutex::default() }
    }

    fn patience(&self, default_seconds: u32) -> Duration {
        Duration::from_secs(self.settings.timeout_seconds.map_or(default_seconds, u32::from).into())
    }

    async fn connect(&self) -> Result<Arc<Connection>, String> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|open| !open.peer().is_transport_closed())
        {
            return Ok(connection.clone());
        }
        *current = None;
        if self.settings.disabled {
            return Err("it is `disabled` in the settings".into());
        }
        if let Some((_, fault)) = self.settings.faults().into_iter().next() {
            return Err(fault);
        }
        let patience = self.patience(START_SECONDS);
        let withheld = self.withheld.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let opened =
            timeout(patience, Connection::open(&self.settings, &self.root, withheld)).await;
        Ok(current.insert(Arc::new(opened.map_err(|_| silent_for(patience))??)).clone())
    }

    /// Sends a request. A server that dies or hangs on it is dropped, so the next starts a new one.
    async fn ask<T, F>(
        &self,
        connection: &Arc<Connection>,
        default_seconds: u32,
        request: impl FnOnce(Peer<RoleClient>) -> F,
    ) -> Result<T, String>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        let patience = self.patience(default_seconds);
        let failure = match timeout(patience, request(connection.peer().clone())).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(ServiceError::McpError(error))) => {
                return Err(connection.secrets.hidden(describe_error(&error)));
            }
            Ok(Err(error)) => connection.explain(error).await,
            Err(_) => silent_for(patience),
        };
        self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
        Err(failure)
    }

    async fn call_tool(&self, call: ToolCall, images: Images) -> Result<ToolReply, ToolError> {
        let failed = |why| ToolError::new(format!("the server `{}` failed: {why}", self.name));
        let connection = self.connect().await.map_err(failed)?;
        let mut request = CallToolRequestParams::new(call.name);
        request.arguments = serde_json::from_value(call.input).ok();
        let send = |peer| call_to_the_end(peer, request);
        let answer = self.ask(&connection, CALL_SECONDS, send).await.map_err(failed)?;
        let mut reply = result::read(answer, images)
            .map_err(|text| ToolError::new(connection.secrets.hidden(text)))?;
        connection.secrets.hide_own_in(&mut reply.value);
        let limit = call.limits.output_bytes;
        if reply.value.as_str().map_or_else(|| reply.value.to_string().len(), str::len) > limit {
            return Err(ToolError::new(format!(
                "the answer is larger than the output limit of {limit} bytes"
            )));
        }
        Ok(reply)
    }
}

#[async_trait]
impl ToolBackend for Server {
    fn withhold(&self, secret_names: &BTreeSet<String>) {
        self.withheld.lock().unwrap_or_else(PoisonError::into_inner).clone_from(secret_names);
    }

    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        let connection = self.connect().await.map_err(ToolError::new)?;
        let tools =
            self.ask(&connection, START_SECONDS, list_tools).await.map_err(ToolError::new)?;
        let describe = |tool: Tool| {
            let schema = Value::Object(Arc::unwrap_or_clone(tool.input_schema));
            ToolInfo::new(tool.name, tool.description.unwrap_or_default()).with_schema(schema)
        };
        Ok(tools.into_iter().map(describe).collect())
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        Ok(self.call_tool(call, Images::LeaveOut).await?.value)
    }

    async fn call_with_images(&self, call: ToolCall) -> Result<ToolReply, ToolError> {
        self.call_tool(call, Images::Keep).await
    }

    async fn shutdown(&self) {
        let connection = self.connection.lock().await.take();
        if let Some(connection) = connection {
            connection.close().await;
        }
    }
}

fn silent_for(patience: Duration) -> String {
    format!("it gave no answer in {patience:?}; if it needs longer, set its `timeoutSeconds`")
}

/// Reads page after page, until there is no next one or the server starts to repeat itself.
async fn list_tools(peer: Peer<RoleClient>) -> Result<Vec<Tool>, ServiceError> {
    let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut cursor = None;
    loop {
        let request = PaginatedRequestParams::default().with_cursor(cursor);
        let page = peer.list_tools(Some(request)).await?;
        let is_repeat =
            !page.tools.is_empty() && page.tools.iter().all(|tool| names.contains(&tool.name));
        tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())));
        cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
        if cursor.is_none() || is_repeat {
            return Ok(tools);
        }
    }
}

/// Since revision 2026-07-28, a server may hand back its state and ask to be called again.
async fn call_to_the_end(
    peer: Peer<RoleClient>,
    mut request: CallToolRequestParams,
) -> Result<CallToolResult, ServiceError> {
    loop {
        let pause = match peer.call_tool_once(request.clone()).await? {
            CallToolResponse::Complete(result) => return Ok(result),
            CallToolResponse::InputRequired(pause) => pause,
            _ => return Err(ServiceError::UnexpectedResponse),
        };
        let has_questions = pause.input_requests.is_some_and(|questions| !questions.is_empty());
        if has_questions || pause.request_state.is_none() {
            let why = "it asks for more input, which this client cannot give";
            return Err(ServiceError::McpError(ErrorData::invalid_request(why, None)));
        }
        request.request_state = pause.request_state;
        tokio::time::sleep(RESUME_DELAY).await;
    }
}
