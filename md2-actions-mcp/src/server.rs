//! The server's life, and its answers to a client's requests.

use std::io::{Read, Write};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use md2_actions_core::{Catalog, Code, Refusal};
use md2_actions_project::{Project, Runs};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::watch;

use crate::calls::Calls;
use crate::streams;
use crate::tools::Toolset;

/// Serves one client until its input ends or `stop` is ready, and then cancels its runs.
///
/// Its signature is not generic, so that rmcp's large generic code is compiled here, once.
pub(crate) fn serve(
    project: Project,
    actions: Option<Vec<String>>,
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    stop: BoxFuture<'_, ()>,
) -> BoxFuture<'_, Result<(), Refusal>> {
    Box::pin(serve_to_the_end(project, actions, input, output, stop))
}

fn ids_of(catalog: &Catalog, names: &[String]) -> Result<Vec<String>, Refusal> {
    let id = |name: &String| match catalog.find(name)? {
        action if action.for_people_only => Err(Refusal::new(
            Code::Conflict,
            format!("only a person may start `{}`, so it cannot be a tool", action.id),
        )),
        action => Ok(action.id.clone()),
    };
    names.iter().map(id).collect()
}

async fn serve_to_the_end(
    project: Project,
    actions: Option<Vec<String>>,
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    stop: BoxFuture<'_, ()>,
) -> Result<(), Refusal> {
    let (mut reloads, catalog) = (project.reloads()?, project.reload());
    let ids = actions.map(|names| ids_of(&catalog, &names)).transpose()?;
    let (toolset, tools) = watch::channel(Arc::new(Toolset::of(catalog, ids.as_deref())));
    let runs = Runs::default();
    let server = Server { tools, calls: Calls::new(project.clone(), runs.clone()) };
    let (transport, mut streams) = streams::connect(input, output);
    let serving = async {
        match server.serve(transport).await {
            Ok(service) => drop(service.waiting().await),
            Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => {
                return Err(Refusal::new(
                    Code::Io,
                    format!("the client does not speak MCP: {error}"),
                ));
            }
        }
        Ok(())
    };
    let watching = async {
        while let Some(catalog) = reloads.next().await {
            toolset.send_replace(Arc::new(Toolset::of(catalog, ids.as_deref())));
        }
        std::future::pending().await
    };
    // At the end of input rmcp waits for the open calls, which wait for their runs. So the runs are
    // cancelled.
    let closing = async {
        streams.input_ended().await;
        runs.cancel_all(false);
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = serving => ended,
        () = stop => Ok(()),
        () = watching => Ok(()),
        () = closing => Ok(()),
    };
    runs.cancel_all(false);
    runs.all_ended().await;
    project.shutdown().await;
    streams.flush().await;
    ended
}

struct Server {
    tools: watch::Receiver<Arc<Toolset>>,
    calls: Calls,
}

impl Server {
    fn changes(&self) -> watch::Receiver<Arc<Toolset>> {
        let mut changes = self.tools.clone();
        changes.mark_unchanged();
        changes
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("md2-actions", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.borrow().described()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let toolset = self.tools.borrow().clone();
        self.calls.answer(&toolset, params, &context).await
    }

    /// Up to MCP revision 2025-11-25, every client is told when the list of tools changes.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.changes();
        tokio::spawn(async move {
            while changes.changed().await.is_ok()
                && context.peer.notify_tool_list_changed().await.is_ok()
            {}
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    /// From MCP revision 2026-07-28 on, a client subscribes to changes in the list of tools.
    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.changes();
        loop {
            tokio::select! {
                () = subscription.cancelled() => return Ok(()),
                // It fails if the client has not asked for this kind of news.
                Ok(()) = changes.changed() => drop(subscription.sink().notify_tool_list_changed().await),
            }
        }
    }
}
