//! The grammar of the command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use md2_actions_schema::bindings::Language;
pub(crate) use md2_actions_terminal::{AnswerArgs, ContextArgs, RequestArgs};

/// Checks and runs a project's actions: declared prompts, commands and tool calls.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 completed, 1 failed, 2 refused, 3 failed only in onAfter, 4 waiting for an answer, 130 cancelled."
)]
pub(crate) struct Cli {
    /// The project's root, where relative paths then start [default: the project around this folder]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub(crate) root: Option<PathBuf>,
    /// Print one JSON object, and nothing else, on stdout
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Leave out a run's progress, and print only outputs, warnings, failures and questions
    #[arg(short, long, global = true)]
    pub(crate) quiet: bool,
    /// This is the process that `--detach` has started
    #[arg(long, hide = true)]
    pub(crate) detached: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Report every problem in the definitions and their tests
    Check {
        /// Also report what md², mdlang or Filer would refuse in a file of its own format
        #[arg(long)]
        portable: bool,
    },
    /// Run the *.test.yaml files, with scripted replies in place of commands, agents and tools
    Test(TestArgs),
    /// Show the menu for a context
    List {
        #[command(flatten)]
        context: ContextArgs,
        /// Add the actions that the menu leaves out, and say why
        #[arg(long)]
        all: bool,
    },
    /// Show an action's contract and its chain
    Show {
        /// An id or, where only one action fits, a label or a plugin's bare id
        action: String,
        /// Draw the chain as a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
    },
    /// Run an action and its chain. Without ACTION, pick one from the menu
    #[command(mut_arg("action", |action| action.required(false).default_value("").hide_default_value(true)))]
    Run(Box<RunArgs>),
    /// Take up an interrupted, failed or cancelled run where it stopped
    Resume(ResumeArgs),
    /// Answer a run's question, approval or turn. A run that was waiting goes on here
    Answer {
        #[command(flatten)]
        answer: AnswerArgs,
        /// Leave a run that was waiting to a process of its own
        #[arg(long)]
        detach: bool,
    },
    /// End a run, with its `finally`, whichever process has it
    Cancel {
        /// A run's id, a part of it, a card's id, or `last`
        run: String,
        /// Do not run its `finally`
        #[arg(long)]
        force: bool,
    },
    /// List past runs, or show one
    History(HistoryArgs),
    /// List the worktrees of cards and runs
    Worktrees {
        /// Remove those that are clean, merged and idle, and keep their branches
        #[arg(long)]
        prune: bool,
    },
    /// Add, list and cancel runs for a set time
    #[command(subcommand)]
    Schedule(ScheduleCommand),
    /// Fire state triggers and schedules until stopped
    Watch,
    /// Speak JSON-RPC 2.0 on stdio, one message a line
    Serve,
    /// Be a language server on stdio, for Neovim, Helix and other editors
    Lsp {
        /// Ignored. Some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
        /// Ignored: the server ends with its input
        #[arg(long = "clientProcessId", hide = true)]
        client_process_id: Option<String>,
    },
    /// Be an MCP server on stdio, whose tools are actions
    Mcp {
        /// The actions to offer [default: each one that is neither hidden nor built in]
        #[arg(value_name = "ACTION")]
        actions: Vec<String>,
    },
    /// Print a JSON Schema
    #[command(subcommand)]
    Schema(SchemaCommand),
    /// Generate typed bindings
    Bindings(BindingsArgs),
    /// Make a starter project, and refresh the schemas that editors use
    Init {
        /// Ready workflows to add, each with its tests. Without any, they are listed
        #[arg(value_name = "WORKFLOW", value_parser = crate::workflows::WORKFLOWS.map(|workflow| workflow.name))]
        workflows: Vec<String>,
    },
    /// Print the root of the project that each path lies in
    Root {
        /// Files or folders
        #[arg(value_name = "PATH", default_value = ".")]
        paths: Vec<PathBuf>,
    },
    /// Print shell completions
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct ResumeArgs {
    /// A run's id, a part of it, a card's id, or `last` [default: the newest that did not complete]
    pub(crate) run: Option<String>,
    /// Run this step and all after it again, also in a completed run: its id, its number, or FLOW#N
    #[arg(long, value_name = "STEP")]
    pub(crate) from: Option<String>,
    /// Take the finished steps as they are, whatever has changed, and run the rest
    #[arg(long)]
    pub(crate) keep: bool,
    /// Print the run's id, and leave it to a process of its own
    #[arg(long)]
    pub(crate) detach: bool,
}

#[derive(Args)]
pub(crate) struct TestArgs {
    /// Only the tests whose name or file holds this text
    pub(crate) filter: Option<String>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Run no tests, and print a test that replays this recorded run
    #[arg(long, value_name = "RUN", conflicts_with_all = ["filter", "junit"])]
    pub(crate) from: Option<String>,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    /// Show the steps that could run, and run none
    #[arg(long, conflicts_with = "generate")]
    pub(crate) dry_run: bool,
    /// First let the action's helper fill in its per-file param
    #[arg(long)]
    pub(crate) generate: bool,
    /// Send --prompt to the conversation of an earlier run
    #[arg(long = "continue", value_name = "RUN", conflicts_with_all = ["generate", "for_each"])]
    pub(crate) follow_up: Option<String>,
    /// In a flow, the step whose conversation goes on [default: its last prompt]
    #[arg(long, value_name = "STEP", requires = "follow_up")]
    pub(crate) step: Option<String>,
    /// Refuse if the card is busy, and do not queue
    #[arg(long)]
    pub(crate) no_wait: bool,
    /// Print the run's id, and leave it to a process of its own
    #[arg(long, conflicts_with_all = ["dry_run", "for_each"])]
    pub(crate) detach: bool,
    #[command(flatten)]
    pub(crate) request: RequestArgs,
    #[command(flatten)]
    pub(crate) each: ForEachArgs,
}

#[derive(Args)]
#[command(next_help_heading = "For each record")]
pub(crate) struct ForEachArgs {
    /// Run once for each record in this file: a JSON list, JSON Lines, CSV or TSV
    #[arg(long, value_name = "FILE")]
    pub(crate) for_each: Option<PathBuf>,
    /// The dotted path of the list in that file
    #[arg(long, value_name = "PATH", requires = "for_each")]
    pub(crate) list_path: Option<String>,
    /// The index of the first record, from 0
    #[arg(long, value_name = "N", requires = "for_each")]
    pub(crate) start: Option<usize>,
    /// Start no further record once one has failed
    #[arg(long, requires = "for_each")]
    pub(crate) stop_on_failure: bool,
    /// How many records to run at once
    #[arg(long, value_name = "N", requires = "for_each")]
    pub(crate) jobs: Option<std::num::NonZeroUsize>,
    /// Add each record to one conversation
    #[arg(long, requires = "for_each", conflicts_with = "jobs")]
    pub(crate) one_conversation: bool,
}

#[derive(Args)]
pub(crate) struct HistoryArgs {
    /// One run to show: its id, a part of that, a card's id, or `last`
    pub(crate) run: Option<String>,
    /// With every output and conversation of that run
    #[arg(long, requires = "run")]
    pub(crate) full: bool,
    /// Print that run's output so far and as it comes, and exit as `run` would
    #[arg(long, short, requires = "run", conflicts_with = "full")]
    pub(crate) follow: bool,
    /// Only runs that are younger than this, such as 7d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, conflicts_with_all = ["run", "prune"])]
    pub(crate) since: Option<Duration>,
    /// Only runs with this status, such as failed, running or waiting
    #[arg(long, value_parser = status, conflicts_with_all = ["run", "prune"])]
    pub(crate) status: Option<md2_actions_runner::Status>,
    /// Only runs of this action
    #[arg(long, conflicts_with = "run")]
    pub(crate) action: Option<String>,
    /// At most this many, newest first [default: 20 on a terminal, else all]
    #[arg(long, value_name = "N", conflicts_with_all = ["run", "prune"])]
    pub(crate) limit: Option<usize>,
    /// Delete the runs that are older than this, such as 30d, but for those that wait or owe a `finally`
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, conflicts_with_all = ["run", "action", "ContextArgs"])]
    pub(crate) prune: Option<Duration>,
    #[command(flatten)]
    pub(crate) context: ContextArgs,
}

#[derive(Subcommand)]
pub(crate) enum ScheduleCommand {
    /// Schedule a run, which `watch` will start
    Add {
        /// A time such as "2030-01-31 9:00". It is local, unless UTC, +01:00 or Europe/Paris follows
        #[arg(long, value_name = "TIME")]
        at: String,
        #[command(flatten)]
        request: Box<RequestArgs>,
    },
    /// List the schedules
    List,
    /// Cancel a schedule that has not fired
    Cancel {
        /// Its id
        id: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum SchemaCommand {
    /// Of a JSON action
    Action,
    /// Of a YAML action
    Yaml,
    /// Of a Markdown action's header
    Markdown,
    /// Of filer-plugin.json
    Manifest,
    /// Of a .test.yaml file
    Test,
    /// Of md2-actions.json
    Config,
    /// Of md2-actions-plugin.json
    Plugin,
    /// Of the messages of `serve`
    Protocol,
    /// Of an action's arguments
    Args { action: String },
    /// Of an action's output
    Output { action: String },
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("destination").args(["out", "out_dir"]))]
pub(crate) struct BindingsArgs {
    /// typescript, rust or python
    pub(crate) language: Language,
    /// Write one file
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Write one file for each action
    #[arg(long, value_name = "DIR")]
    pub(crate) out_dir: Option<PathBuf>,
    /// For Rust: add the definitions themselves, so that the program needs no files
    #[arg(long)]
    pub(crate) embed: bool,
    /// Write nothing, and exit with 1 if the files are stale
    #[arg(long, requires = "destination")]
    pub(crate) check: bool,
}

impl Command {
    pub(crate) fn wants_detaching(&self) -> bool {
        match self {
            Self::Run(args) => args.detach,
            Self::Resume(args) => args.detach,
            Self::Answer { detach, .. } => *detach,
            _ => false,
        }
    }
}

fn status(name: &str) -> Result<md2_actions_runner::Status, serde_json::Error> {
    serde_json::from_value(name.into())
}
