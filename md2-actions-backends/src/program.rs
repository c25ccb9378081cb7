use std::path::PathBuf;
use std::pin::pin;

use async_trait::async_trait;
use futures::FutureExt;
use md2_actions_plugin::{Progress, ToolBackend, ToolCall, ToolError, ToolInfo};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::process::{self, LastWords, Piece, Pipes, Process, check_exit};

/// A tool that is a program. It gets its input as JSON on stdin, and answers on stdout: with JSON
/// if that parses, else with text. If its step has [fields](ToolCall::fields), they are JSON in the
/// variable `MD2_ACTIONS_FIELDS`.
#[derive(Debug, Clone)]
pub struct ProgramTool {
    info: ToolInfo,
    command: Vec<String>,
    folder: PathBuf,
}

impl ProgramTool {
    /// A tool that runs `command`, a program and its arguments, with no shell.
    ///
    /// It runs in the folder of the step that calls it. A relative program is found from `folder`,
    /// and `${workspaceFolder}` in an argument stands for that.
    pub fn new(
        info: ToolInfo,
        command: impl IntoIterator<Item = impl Into<String>>,
        folder: impl Into<PathBuf>,
    ) -> Self {
        Self { info, command: command.into_iter().map(Into::into).collect(), folder: folder.into() }
    }
}

#[async_trait]
impl ToolBackend for ProgramTool {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(vec![self.info.clone()])
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        let answer = self.text(call).await?;
        let json = answer.trim_start_matches('\u{feff}').trim();
        Ok(match serde_json::from_str(json) {
            // A commit such as `1234e56`, or a version such as `1.10`, must stay as it is.
            Ok(Value::Number(number)) if number.to_string() != json => json.into(),
            Ok(value) => value,
            Err(_) => answer.into(),
        })
    }
}

impl ProgramTool {
    /// Runs the program, and returns what it prints as it is.
    ///
    /// # Errors
    /// If it cannot be started, fails, or prints too much or what is not UTF-8.
    pub async fn text(&self, call: ToolCall) -> Result<String, ToolError> {
        let root = std::path::absolute(&self.folder)?;
        let fill_in = |word: &String| word.replace("${workspaceFolder}", &root.to_string_lossy());
        let mut command =
            process::command(&Vec::from_iter(self.command.iter().map(fill_in)), &root)?;
        process::set_surroundings(&mut command, &call.folder, &call.env, &call.withheld_env);
        if !call.fields.is_empty() {
            command.env("MD2_ACTIONS_FIELDS", Value::from(call.fields.clone()).to_string());
        }
        process::set_mark(&mut command, call.attempt.as_ref());
        let mut process = Process::spawn(command)?;
        let (mut stdin, mut pipes) = (process.stdin(), Pipes::of(&mut process));
        let input = format!("{}\n", call.input);
        let feed = async move {
            // A program need not read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        };
        let mut feed = pin!(feed.fuse());
        let (mut answer, mut complaint) = (String::new(), LastWords::default());
        let limit = call.limits.output_bytes;
        let status = loop {
            tokio::select! {
                () = &mut feed => {}
                piece = pipes.next(&mut process) => match piece? {
                    Piece::Stdout(text) => answer += &text,
                    Piece::Stderr(text) => {
                        complaint.push(&text);
                        call.report(Progress::Stderr(text)).await;
                    }
                    Piece::Exit(status) => break status,
                },
            }
            if answer.len() > limit {
                return Err(ToolError::new(format!(
                    "the answer is larger than the output limit of {limit} bytes"
                )));
            }
        };
        process.release();
        if let Err(error) = check_exit(status) {
            if complaint.is_empty() {
                complaint.push(&answer);
            }
            return Err(ToolError::new(complaint.explain(format!("`{}` {error}", self.info.name))));
        }
        if pipes.stdout.is_not_utf8 {
            return Err(ToolError::new(format!("the answer of `{}` is not UTF-8", self.info.name)));
        }
        Ok(answer)
    }
}
