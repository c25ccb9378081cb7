//! The flags of a request, and of an answer.

use std::path::PathBuf;

use clap::Args;
use md2_actions_core::{PermissionMode, ThinkingLevel};
use md2_actions_runner::Answer;

/// The flags that name a context.
#[derive(Debug, Args, Default, PartialEq)]
#[command(about = None, long_about = None, next_help_heading = "Context (the default is the project)")]
pub struct ContextArgs {
    /// A card, by its path or its id
    #[arg(long, value_name = "CARD", conflicts_with_all = ["files", "folder"])]
    pub card: Option<PathBuf>,
    /// A selected file; repeat it for more
    #[arg(long = "file", value_name = "PATH", conflicts_with = "folder")]
    pub files: Vec<PathBuf>,
    /// A selected folder
    #[arg(long, value_name = "PATH")]
    pub folder: Option<PathBuf>,
    /// A context value, such as kind=diagram
    #[arg(long = "context", value_name = "KEY=VALUE", value_parser = pair)]
    pub values: Vec<(String, String)>,
}

/// The flags of a request.
#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
pub struct RequestArgs {
    /// An id or, where only one action fits, a label or a plugin's bare id
    pub action: String,
    /// An argument, converted to its declared type
    #[arg(long = "arg", value_name = "NAME=TEXT", value_parser = pair)]
    pub arg: Vec<(String, String)>,
    /// Arguments as one JSON object
    #[arg(long, value_name = "JSON")]
    pub args: Option<String>,
    /// A dialog value; repeat a per-file one for each file
    #[arg(long = "param", value_name = "ID=TEXT", value_parser = pair)]
    pub params: Vec<(String, String)>,
    /// Text for this run
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Answer the `ask` step with this id beforehand: yes, no or one of its options
    #[arg(long = "answer", value_name = "ID=ANSWER", value_parser = pair)]
    pub answers: Vec<(String, String)>,
    /// Another agent for the started action
    #[arg(long)]
    pub agent: Option<String>,
    /// Another model
    #[arg(long)]
    pub model: Option<String>,
    /// none, low, medium, high or max
    #[arg(long, value_name = "LEVEL")]
    pub thinking: Option<ThinkingLevel>,
    /// ask-for-approval, approve-for-me or full-access
    #[arg(long, value_name = "MODE")]
    pub permission: Option<PermissionMode>,
    #[allow(missing_docs, reason = "clap would print it as the help of the whole command")]
    #[command(flatten)]
    pub context: ContextArgs,
}

/// The flags of an answer.
#[derive(Debug, Args)]
#[command(about = None, long_about = None, group = clap::ArgGroup::new("verdict").args(["yes", "no", "choice"]).required(true))]
pub struct AnswerArgs {
    /// A run's id, a part of it, a card's id, or `last`
    pub run: String,
    /// Agree
    #[arg(long)]
    pub yes: bool,
    /// Decline, which fails the step
    #[arg(long)]
    pub no: bool,
    /// One of the question's options
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub choice: Option<String>,
    /// A remark, which later steps can read. For a turn, the message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub text: Option<String>,
    /// The question's id, or its start. It is needed once the run has had more than one
    #[arg(long, value_name = "ID")]
    pub question: Option<String>,
}

impl AnswerArgs {
    /// The answer that the flags give.
    pub fn answer(&self) -> Answer {
        self.choice
            .as_ref()
            .map_or(Answer::new(self.yes), Answer::choose)
            .with_text(self.text.clone().unwrap_or_default())
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("it needs an `=`")
}
