//! What each command does.

mod ask;

mod batch;
mod bindings;
mod detach;
mod follow;
mod hints;
mod history;
mod init;
mod input_queue;
mod inspect;

mod root;
mod run;
mod servers;
mod show;
mod stopping;
mod test;
mod watch;
mod worktrees;

use std::path::Path;
use std::sync::Arc;

use clap::CommandFactory;
use futures::FutureExt;
use md2_actions_core::Refusal;
use md2_actions_project::{Project, ProjectBuilder};
use md2_actions_terminal::io_refusal;

use crate::arguments::{Cli, Command, HistoryArgs};
use crate::{Exit, view};

type CommandResult = Result<Exit, Refusal>;

/// Begins to open the project at a root, with the program's own plugins.
pub(crate) type Opener = Arc<dyn Fn(&Path) -> ProjectBuilder + Send + Sync>;

pub(crate) fn execute(
    Cli { root, json, quiet, detached, mut command }: Cli,
    opener: Opener,
) -> CommandResult {
    if quiet {
        view::be_quiet();
    }
    if detached {
        detach::mark_as_detached();
    } else if command.wants_detaching() {
        return detach::hand_over(json);
    }
    let (root, no_project) = root.map_or_else(|| root::find(&mut command), |root| (root, None));
    if let Some(warning) = no_project
        .as_ref()
        .filter(|_| !matches!(command, Command::Check { .. } | Command::Lsp { .. }))
    {
        view::note(view::diagnostic(warning, None).trim_end());
    }
    if matches!(
        command,
        Command::Watch | Command::Serve | Command::Lsp { .. } | Command::Mcp { .. }
    ) {
        watch::raise_open_file_limit();
    }
    let open = || opener(&root).open();
    // Broken settings must not keep a person from a run that is under way.
    let open_for = |run: Option<&str>| {
        open().or_else(|refusal| {
            let project = opener(&root).without_settings().open().ok();
            project.filter(|it| run.is_none_or(|run| is_under_way(it, run))).ok_or(refusal)
        })
    };
    match command {
        Command::Check { portable } => inspect::check(opener(&root), portable, no_project, json),
        Command::Test(args) => test::test(&open()?, args, json),
        Command::List { context, all } => with_runtime(open()?, json, async |project| {
            inspect::list(project, &context, all, json).await
        }),
        Command::Schema(which) => inspect::schema(open, which),
        Command::Show { action, mermaid } => show::show(&open()?, &action, mermaid, json),
        Command::Run(args) => {
            with_runtime(open()?, json, async |project| run::run(project, *args, json).await)
        }
        Command::Resume(args) => {
            with_runtime(open()?, json, async |project| run::resume(project, args, json).await)
        }
        Command::Answer { answer: args, .. } => {
            with_runtime(open_for(Some(&args.run))?, json, async |project| {
                run::answer(project, args, json).await
            })
        }
        Command::Cancel { run, force } => {
            with_runtime(open_for(Some(&run))?, json, async |project| {
                run::cancel(project, &run, force, json).await
            })
        }
        Command::History(HistoryArgs { run: Some(run), follow: true, .. }) => {
            with_runtime(open_for(Some(&run))?, json, async |project| {
                run::attach(project, &run, json).await
            })
        }
        Command::History(args) => history::history(&open_for(None)?, args, json),
        Command::Schedule(command) => with_runtime(open()?, json, async |project| {
            history::schedule(project, command, json).await
        }),
        Command::Watch => {
            with_runtime(open()?, json, async |project| watch::watch(project, json).await)
        }
        Command::Serve => block_on(servers::serve(&opener, &root)),
        Command::Lsp { .. } => block_on(servers::lsp(opener, &root)),
        Command::Mcp { actions } => block_on(servers::mcp(open()?, &actions)),
        Command::Bindings(args) => bindings::bindings(&open()?, args, json),
        Command::Worktrees { prune } => worktrees::worktrees(&open()?, prune, json),
        Command::Init { workflows } => init::init(&opener, &root, &workflows, json),
        Command::Root { paths } => root::print(&root, &paths, json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), view::program(), &mut script);
            view::raw(&String::from_utf8_lossy(&script));
            Ok(Exit::Success)
        }
    }
}

fn with_runtime(
    project: Project,
    json: bool,
    command: impl AsyncFnOnce(&Project) -> CommandResult,
) -> CommandResult {
    block_on(async {
        let mut outcome = command(&project).boxed_local().await;
        project.shutdown().await;
        if let Some(refusal) = outcome.as_mut().err().filter(|_| !json) {
            for problem in &mut refusal.diagnostics {
                problem.message = view::with_labels(&project.catalog(), &problem.message);
            }
        }
        outcome
    })
}

fn block_on(command: impl Future<Output = CommandResult>) -> CommandResult {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(io_refusal("the runtime"))?;
    let outcome = runtime.block_on(command.boxed_local());
    // A thread may still be waiting for a line on stdin.
    runtime.shutdown_background();
    outcome
}

fn is_under_way(project: &Project, run: &str) -> bool {
    let record = project.find_run(run).and_then(|id| project.record_within(&id, 0));
    record.is_ok_and(|record| record.status == md2_actions_runner::Status::Running)
}
