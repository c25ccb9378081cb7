//! The life of a server: started when needed, reused, replaced when it breaks, and shut down.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use md2_actions_runner::{ToolBackend, ToolCall, ToolError, ToolInfo};
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::McpSettings;
use super::connection::Connection;

const START_SECONDS: u32 = 30;
const CALL_SECONDS: u32 = 300;

pub(super) struct Server {
    name: String,
    settings: McpSettings,
    root: PathBuf,
    /// Locked while the server starts, so that runs which need it at once share one.
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Server {
    pub(super) fn new(name: &str, settings: &McpSettings, root: &Path) -> Self {
        let (name, settings, root) = (name.into(), settings.clone(), root.into());
        Self { name, settings, root, connection: Mutex::default() }
    }

    fn patience(&self, default_seconds: u32) -> Duration {
        Duration::from_secs(self.settings.timeout_seconds.map_or(default_seconds, u32::from).into())
    }

    async fn connect(&self) -> Result<Arc<Connection>, String> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|it| !it.peer().is_transport_closed()) {
            return Ok(connection.clone());
        }
        *current = None;
        if let Some((_, fault)) = self.settings.faults().into_iter().next() {
            return Err(fault);
        }
        let patience = self.patience(START_SECONDS);
        let opened = timeout(patience, Connection::open(&self.settings, &self.root)).await;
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
            Ok(Err(ServiceError::McpError(error))) => return Err(connection.hidden(error.message)),
            Ok(Err(error)) => connection.explain(error).await,
            Err(_) => silent_for(patience),
        };
        self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
        Err(failure)
    }

    async fn call_tool(&self, call: ToolCall) -> Result<Result<Value, String>, String> {
        let connection = self.connect().await?;
        let mut request = CallToolRequestParams::new(call.name);
        request.arguments = serde_json::from_value(call.input).ok();
        let send = |peer: Peer<_>| async move { peer.call_tool(request).await };
        let mut result = read_result(self.ask(&connection, CALL_SECONDS, send).await?);
        match &mut result {
            Ok(value) => connection.secrets.hide_in(value),
            Err(text) => connection.secrets.hide(text),
        }
        Ok(result)
    }
}

#[async_trait]
impl ToolBackend for Server {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        let connection = self.connect().await.map_err(ToolError::new)?;
        let list = |peer: Peer<_>| async move { peer.list_all_tools().await };
        let tools = self.ask(&connection, START_SECONDS, list).await.map_err(ToolError::new)?;
        let describe = |tool: rmcp::model::Tool| {
            let schema = Value::Object(Arc::unwrap_or_clone(tool.input_schema));
            ToolInfo::new(tool.name, tool.description.unwrap_or_default()).with_schema(schema)
        };
        Ok(tools.into_iter().map(describe).collect())
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        let limit = call.limits.output_bytes;
        let failed = |why| ToolError::new(format!("the server `{}` failed: {why}", self.name));
        let value = self.call_tool(call).await.map_err(failed)?.map_err(ToolError::new)?;
        if value.as_str().map_or_else(|| value.to_string().len(), str::len) > limit {
            return Err(ToolError::new(format!(
                "the answer is larger than the output limit of {limit} bytes"
            )));
        }
        Ok(value)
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

/// The structured content, else the text: parsed, if it is a JSON object or array.
fn read_result(result: CallToolResult) -> Result<Value, String> {
    let text = result.content.into_iter().map(into_text).collect::<Vec<_>>().join("\n");
    match result.structured_content {
        Some(value) if result.is_error != Some(true) => Ok(value),
        Some(value) if text.is_empty() => Err(value.to_string()),
        _ if result.is_error == Some(true) => Err(text),
        _ => match serde_json::from_str(&text) {
            Ok(value @ (Value::Object(_) | Value::Array(_))) => Ok(value),
            _ => Ok(text.into()),
        },
    }
}

fn into_text(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a binary resource, left out]".into(),
        },
        _ => "[an image or a sound, left out]".into(),
    }
}
