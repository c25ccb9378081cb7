//! `serve`, `lsp` and `mcp`, which speak to one client on stdio.

use std::io::{stdin, stdout};
use std::path::Path;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use md2_actions_core::Refusal;
use md2_actions_project::Project;

use super::stopping::signals;
use super::{CommandResult, Opener, io_refusal};
use crate::Exit;

/// How long a server goes on after a second Ctrl-C.
const LAST_CHANCE: Duration = Duration::from_secs(5);
const CONNECTION: &str = "the connection to the client";

pub(super) async fn serve(opener: &Opener, root: &Path) -> CommandResult {
    until_stopped(async |stop| {
        let served = md2_actions_serve::serve(|| opener(root), stdin(), stdout(), stop);
        served.await.map_err(io_refusal(CONNECTION))
    })
    .await
}

pub(super) async fn lsp(opener: Opener, root: &Path) -> CommandResult {
    let mut was_aborted = false;
    let exit = until_stopped(async |stop| {
        let served =
            md2_actions_lsp::serve(move |root| opener(root), root, stdin(), stdout(), stop).await;
        was_aborted = served
            .as_ref()
            .is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionAborted);
        if was_aborted { Ok(()) } else { served.map_err(io_refusal(CONNECTION)) }
    });
    let exit = exit.await?;
    Ok(if was_aborted { Exit::Failure } else { exit })
}

pub(super) async fn mcp(project: Project, actions: &[String]) -> CommandResult {
    let options = match actions {
        [] => md2_actions_mcp::Options::default(),
        named => md2_actions_mcp::Options::default().only(named),
    };
    until_stopped(async |stop| {
        md2_actions_mcp::serve(project, options, stdin(), stdout(), stop).await
    })
    .await
}

/// Runs `server`, and gives it a future that is ready at the first signal.
async fn until_stopped(
    server: impl AsyncFnOnce(BoxFuture<'static, ()>) -> Result<(), Refusal>,
) -> CommandResult {
    let (first, later) = (signals()?, signals()?);
    // A run's `finally` may never end, so a second Ctrl-C forces an exit after a short wait.
    let insisted = async {
        later.take(2).count().await;
        tokio::time::sleep(LAST_CHANCE).await;
    };
    tokio::select! {
        served = server(first.into_future().map(drop).boxed()) => served.map(|()| Exit::Success),
        () = insisted => Ok(Exit::Cancelled),
    }
}
