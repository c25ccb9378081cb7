//! An agent's program.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use md2_actions_core::text::{SurrogateJoiner, strip_escapes};
use md2_actions_plugin::{ErrorKind, StepError, Unsupported};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{AgentSettings, Job, failure};
use crate::process::{self, LastWords, PATIENCE, Piece, Pipes, Prefix, Process, check_exit};

const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// A program that was found, with its arguments.
#[derive(Clone)]
pub(super) struct AgentProgram {
    name: String,
    file: PathBuf,
    pub(super) arguments: Vec<String>,
    prefix: Option<Prefix>,
}

impl AgentProgram {
    /// Finds the program that `line` starts with. `line` is one of the commands in `settings`.
    pub(super) fn find(
        line: &[String],
        settings: &AgentSettings,
        root: &Path,
    ) -> Result<Self, Unsupported> {
        let prefix = Prefix::find(settings.command_prefix.as_deref().unwrap_or_default(), root);
        let prefix = prefix.map_err(|error| Unsupported::new(error.to_string()))?;
        let file = match (process::locate(line, root), line.first()) {
            (Ok(file), _) => file,
            // The program may exist only under the prefix, such as inside a container.
            (Err(_), Some(name)) if prefix.is_some() => name.into(),
            (Err(error), _) => {
                let help = "install it, or give its path in the agent's `command`";
                return Err(Unsupported::new(error.to_string()).with_help(help));
            }
        };
        Ok(Self { name: line[0].clone(), file, arguments: line[1..].to_vec(), prefix })
    }

    /// The program of the agent's `command`, or else the one that is called `usual`.
    pub(super) fn find_or(
        usual: &str,
        settings: &AgentSettings,
        root: &Path,
    ) -> Result<Self, Unsupported> {
        match &settings.command[..] {
            [] => Self::find(&[usual.into()], settings, root),
            line => Self::find(line, settings, root),
        }
    }

    /// Starts the program for a job. `configure` can change the command first.
    pub(super) fn spawn(
        &self,
        job: &Job,
        configure: impl FnOnce(&mut Command),
    ) -> Result<Child, StepError> {
        let mut command = Command::new(&self.file);
        command.args(&self.arguments).stdin(std::process::Stdio::piped());
        process::set_surroundings(&mut command, &job.folder, &job.env, &job.withheld_env);
        process::set_mark(&mut command, job.attempt.as_ref());
        configure(&mut command);
        let (input, mut queued) = mpsc::unbounded_channel::<String>();
        if let Some(prefix) = &self.prefix {
            // A relative path starts at the project's root, not at the step's folder, so use the
            // resolved file.
            let name = if self.name.contains('/') {
                self.file.to_string_lossy()
            } else {
                self.name.as_str().into()
            };
            let script;
            (command, script) = prefix.around_program(&command, &job.step, &name);
            process::set_mark(&mut command, job.attempt.as_ref());
            let _ = input.send(script);
        }
        let mut process = Process::spawn(command).map_err(|error| {
            StepError::new(ErrorKind::Start, format!("`{}` cannot start: {error}", self.name))
        })?;
        let (mut stdin, pipes) = (process.stdin(), Pipes::of_step(&mut process, &job.step));
        let mut tasks = JoinSet::new();
        // A program may print before it reads, so writing must never hold up reading.
        tasks.spawn(async move {
            while let Some(text) = queued.recv().await
                && stdin.write_all(text.as_bytes()).await.is_ok()
            {}
        });
        Ok(Child {
            name: self.name.clone(),
            process,
            pipes,
            input: Some(input),
            tasks,
            lines: Lines::default(),
            surrogates: SurrogateJoiner::default(),
            stderr: LastWords::default(),
        })
    }
}

/// A running program, which is killed when this is dropped. Dropping one of its methods' futures
/// loses no output.
pub(super) struct Child {
    name: String,
    process: Process,
    pipes: Pipes,
    input: Option<mpsc::UnboundedSender<String>>,
    tasks: JoinSet<()>,
    lines: Lines,
    surrogates: SurrogateJoiner,
    stderr: LastWords,
}

impl Child {
    /// Queues text for stdin. A failure is ignored: if the program no longer reads, its exit will
    /// say why.
    pub(super) fn write(&self, text: String) {
        if let Some(input) = &self.input {
            let _ = input.send(text);
        }
    }

    /// Tells the step if the program has printed bytes that are not UTF-8.
    pub(super) async fn report_invalid_bytes(&self, job: &Job) {
        self.pipes.report_invalid_bytes(&job.step).await;
    }

    pub(super) fn close_input(&mut self) {
        self.input = None;
    }

    pub(super) fn send(&self, message: &Value) {
        self.write(format!("{message}\n"));
    }

    /// Sends a message once it is ready, if there is one then. An approval or a slow tool must not
    /// hold up the rest.
    pub(super) fn send_later(
        &mut self,
        message: impl Future<Output = Option<Value>> + Send + 'static,
    ) {
        let input = self.input.as_ref().map(mpsc::UnboundedSender::downgrade);
        self.tasks.spawn(async move {
            if let Some(message) = message.await
                && let Some(input) = input.and_then(|input| input.upgrade())
            {
                let _ = input.send(format!("{message}\n"));
            }
        });
    }

    pub(super) async fn next(&mut self) -> Result<Piece, StepError> {
        loop {
            tokio::select! {
                piece = self.pipes.next(&mut self.process) => {
                    if let Ok(Piece::Stderr(text)) = &piece {
                        self.stderr.push(text);
                    }
                    return Ok(piece?);
                }
                Some(ended) = self.tasks.join_next() => {
                    // After a panic in a reply task, the program would wait for that reply for
                    // ever.
                    ended.map_err(|_| StepError::new(ErrorKind::Tool, "a tool panicked"))?;
                }
            }
        }
    }

    /// The next line that is a JSON object. Wrappers and shells print other lines, which are kept
    /// for an error's message. A message that cannot be read is an error: it may be part of the
    /// answer, or wait for a reply.
    pub(super) async fn receive(&mut self) -> Result<Value, StepError> {
        loop {
            while let Some(line) = self.lines.pop() {
                let plain = strip_escapes(line);
                let json = self.surrogates.mend(plain.trim_start_matches('\u{feff}').trim_start());
                match serde_json::from_str(&json) {
                    Ok(message @ Value::Object(_)) => return Ok(message),
                    Err(error) if json.starts_with("{\"") => {
                        let name = &self.name;
                        return Err(failure(format!(
                            "`{name}` sent a message that cannot be read: {error}"
                        )));
                    }
                    _ => self.stderr.push(line),
                }
            }
            self.read_on().await?;
        }
    }

    /// Waits for the program to exit unexpectedly, and returns the error to report.
    pub(super) async fn death(&mut self) -> StepError {
        loop {
            if let Err(error) = self.read_on().await {
                return error;
            }
        }
    }

    async fn read_on(&mut self) -> Result<(), StepError> {
        match self.next().await? {
            Piece::Stdout(text) => self.lines.push(&text),
            Piece::Stderr(_) => Ok(()),
            Piece::Exit(status) => Err(self.check(status).err().unwrap_or_else(|| {
                failure(
                    self.stderr.explain(format!("`{}` exited before the session's end", self.name)),
                )
            })),
        }
    }

    /// Turns any exit but a clean one into an error, with what the program said.
    pub(super) fn check(&self, status: ExitStatus) -> Result<(), StepError> {
        check_exit(status).map_err(|mut error| {
            error.message = self.stderr.explain(format!("`{}` {error}", self.name));
            error
        })
    }

    /// Gives the program time to save its session, and then stops what is left of it.
    pub(super) async fn finish(&mut self) {
        self.close_input();
        let exit =
            async { while let Ok(Piece::Stdout(_) | Piece::Stderr(_)) = self.next().await {} };
        let _ = timeout(PATIENCE, exit).await;
        self.stop().await;
    }

    /// Lets what the program left in the background live on.
    pub(super) fn release(&mut self) {
        self.process.release();
    }

    pub(super) async fn stop(&mut self) {
        self.tasks.abort_all();
        self.process.stop().await;
    }
}

/// Cuts text that comes in pieces into lines.
#[derive(Default)]
struct Lines {
    text: String,
    /// Where the next line starts.
    start: usize,
    /// Where the last whole line ends.
    end: usize,
}

impl Lines {
    fn push(&mut self, piece: &str) -> Result<(), StepError> {
        self.text.drain(..self.start);
        self.end -= std::mem::take(&mut self.start);
        if let Some(at) = piece.rfind('\n') {
            self.end = self.text.len() + at + 1;
        }
        self.text += piece;
        if self.text.len() > MAX_MESSAGE_BYTES {
            return Err(StepError::new(
                ErrorKind::Limit,
                "the agent sent a message larger than the limit of 64 MiB",
            ));
        }
        Ok(())
    }

    fn pop(&mut self) -> Option<&str> {
        let line = self.text[self.start..self.end].split_inclusive('\n').next()?;
        self.start += line.len();
        Some(line)
    }
}
