//! The command line.

mod runs;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use futures::{FutureExt, StreamExt};
use md2_actions::{Project, Refusal};
use md2_actions_temporal::{Client, Worker};
use md2_actions_terminal::{self as terminal, AnswerArgs, Exit, RequestArgs};

use runs::Runs;

/// Runs a project's actions on many machines, through Temporal.
#[derive(Parser)]
#[command(
    version,
    after_help = "TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY, TEMPORAL_TLS_* and temporal.toml are read as by Temporal's own tools. Exit codes are those of md2-actions."
)]
struct Cli {
    /// The project's root, where relative paths start [default: the project around this folder]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    root: Option<PathBuf>,
    /// Temporal's server [default: localhost:7233]
    #[arg(long, value_name = "HOST:PORT", global = true)]
    address: Option<String>,
    /// The task queue. Give each project its own
    #[arg(long, value_name = "NAME", global = true, default_value = "md2-actions")]
    queue: String,
    /// Print one JSON object, and nothing else, on stdout
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Take runs until stopped
    Worker {
        /// How many runs to take at once
        #[arg(long, value_name = "N", default_value = "1")]
        jobs: NonZeroUsize,
    },
    /// Have a worker run an action
    Run(Box<RunArgs>),
    /// Answer a run's question, and go on with the run
    Answer(AnswerArgs),
    /// End a run, with its `finally`
    Cancel {
        /// The run's id
        run: String,
        /// Stop its `finally` too
        #[arg(long)]
        force: bool,
    },
    /// Show how far a run has got
    Status {
        /// The run's id
        run: String,
        /// Show each step as it ends, and exit as `run` would. Ctrl-C only stops following
        #[arg(long)]
        follow: bool,
    },
}

#[derive(Args)]
struct RunArgs {
    /// Run once for each record in this file: a JSON list, JSON Lines, CSV or TSV
    #[arg(long, value_name = "FILE")]
    for_each: Option<PathBuf>,
    /// The dotted path of the list in that file
    #[arg(long, value_name = "PATH", requires = "for_each")]
    list_path: Option<String>,
    /// Print the id of each run, and do not wait
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    request: RequestArgs,
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli: Cli = terminal::parse();
    let json = cli.json;
    terminal::exit_code(execute(cli).await, json)
}

async fn execute(Cli { root, address, queue, json, command }: Cli) -> Result<Exit, Refusal> {
    let root = root.or_else(|| Project::find_root(".")).unwrap_or(".".into());
    let client = Client::connect(address.as_deref(), &queue).await?;
    let runs = Runs { client: &client, json };
    match command {
        Command::Worker { jobs } => {
            let worker = Worker::new(&client, Project::builder(root))?.jobs(jobs.get());
            let mut signals = terminal::signals()?;
            terminal::note(&format!("working on the queue {}", terminal::clean(&queue)));
            worker.run(signals.next().map(drop)).await?;
            Ok(Exit::Cancelled)
        }
        Command::Run(args) => {
            let project = Project::open(root)?;
            let request = args.request.resolve(&project)?;
            let Some(file) = &args.for_each else {
                return runs.one(&project, request, args.detach).await;
            };
            let list =
                terminal::records(&project, file, args.list_path.as_deref().unwrap_or_default())?;
            runs.each(&project, request, list.records(), args.detach).await
        }
        Command::Answer(args) => {
            let (project, run) = (Project::open(root)?, &args.run);
            runs.show(run, client.answer(&project, run, args.question.as_deref(), args.answer()))
                .await
        }
        Command::Cancel { run, force: false } => runs.show(&run, client.cancel(&run)).await,
        Command::Cancel { run, force: true } => runs.show(&run, client.force_cancel(&run)).await,
        Command::Status { run, follow: true } => runs.follow(&run).await,
        Command::Status { run, .. } => runs.status(&run).await,
    }
}
