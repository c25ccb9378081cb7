//! Commands, through the system shell.

#[cfg(not(windows))]
mod posix;
#[cfg(any(windows, test))]
mod windows;

use std::io;
use std::process::{ExitStatus, Stdio};

use async_trait::async_trait;
use md2_actions_core::{CommandLine, PosixScript};
use md2_actions_plugin::{
    Ability, Call, ErrorKind, Executor, Output, Progress, Step, StepError, Support, Unsupported,
};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::process::{
    PATIENCE, Piece, Pipes, Prefix, Process, check_exit, quoted, set_mark, set_surroundings,
};
#[cfg(not(windows))]
use posix as system;
#[cfg(windows)]
use windows as system;

/// Runs commands through `sh`, or `cmd` on Windows, with stdin closed.
///
/// A placeholder's value is always text. `cmd` cannot promise that for every value, so on Windows
/// one with a quote, a line break or an operator is refused.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Shell {
    prefix: Vec<String>,
}

impl md2_actions_plugin::Plugin for Shell {
    fn name(&self) -> &str {
        "md2-actions.shell"
    }

    fn register(&self, registry: &mut md2_actions_plugin::Registry) {
        registry.commands(self.clone());
    }
}

impl Shell {
    /// Creates an executor that uses the system's shell, with no prefix.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs each command in `/bin/sh` under another program, such as `bwrap …` or `docker exec -i …`.
    ///
    /// That program must pass on its last arguments and stdin. It need not pass on any variable.
    #[must_use]
    pub fn prefix(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { prefix: command.into_iter().map(Into::into).collect() }
    }

    /// Starts the command. The second value, a script file or the task that writes stdin, must be
    /// kept until the process ends.
    fn start(
        &self,
        line: &CommandLine,
        call: &Call,
        step: &Step,
    ) -> io::Result<(Process, Box<dyn Send>)> {
        let prepare = |command: &mut Command| {
            set_surroundings(command, &call.folder, &call.env, &call.withheld_env);
            command.stdin(Stdio::null());
            set_mark(command, call.attempt.as_ref());
        };
        let Some(prefix) = Prefix::find(&self.prefix, &call.folder)? else {
            let (mut command, script_file) = system::command(line)?;
            prepare(&mut command);
            return Ok((Process::spawn(command)?, Box::new(script_file)));
        };
        let (PosixScript { code, variables, .. }, mut inner) = (line.posix(), Command::new("sh"));
        prepare(&mut inner);
        // The values are not exported, since they may be too large for the programs that are run.
        let set =
            |(name, value): &(String, String)| format!("unset {name}; {name}={}; ", quoted(value));
        let code = format!(
            "{}eval {} </dev/null",
            variables.iter().map(set).collect::<String>(),
            quoted(&code)
        );
        let (mut command, script) = prefix.around_code(&inner, step, &code);
        set_mark(&mut command, call.attempt.as_ref());
        let (mut process, mut feeder) = (Process::spawn(command)?, JoinSet::new());
        let mut stdin = process.stdin();
        // A failed write is ignored: if the prefix does not read the script, its exit says why.
        feeder.spawn(async move { stdin.write_all(script.as_bytes()).await });
        Ok((process, Box::new(feeder)))
    }
}

fn command_of(call: &Call) -> Result<&CommandLine, Unsupported> {
    let line = call.command().ok_or_else(|| Unsupported::new("the shell runs only commands"))?;
    #[cfg(windows)]
    windows::check(line)?;
    Ok(line)
}

#[async_trait]
impl Executor for Shell {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        command_of(call)?;
        Prefix::find(&self.prefix, &call.folder)
            .map_err(|error| Unsupported::new(error.to_string()))?;
        Ok(cfg!(not(windows))
            .then_some(Ability::Script)
            .into_iter()
            .chain([Ability::Environment])
            .collect())
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        let unstarted = |why: &dyn std::fmt::Display| {
            StepError::new(ErrorKind::Start, format!("the shell cannot start: {why}"))
        };
        let line = command_of(&call).map_err(|error| unstarted(&error))?;
        let (mut process, _script) =
            self.start(line, &call, &step).map_err(|error| unstarted(&error))?;
        let mut pipes = Pipes::of_step(&mut process, &step);

        let status = tokio::select! {
            biased;
            () = step.cancelled() => None,
            status = relay(&mut pipes, &mut process, &step) => Some(status?),
        };
        let Some(status) = status else {
            stop(&mut pipes, &mut process, &step).await;
            pipes.report_invalid_bytes(&step).await;
            return Err(StepError::cancelled());
        };
        process.release();
        pipes.report_invalid_bytes(&step).await;
        // A background process needs somewhere to write, even after this process has ended.
        if let Some(Ok(stdout)) = pipes.stdout.into_open().map(TryInto::try_into) {
            system::discard(stdout);
        }
        if let Some(Ok(stderr)) = pipes.stderr.into_open().map(TryInto::try_into) {
            system::discard(stderr);
        }
        check_exit(status).map(|()| Output::Streamed)
    }
}

/// Reports the output up to the exit.
async fn relay(pipes: &mut Pipes, process: &mut Process, step: &Step) -> io::Result<ExitStatus> {
    loop {
        let piece = pipes.next(process).await?;
        let exit = tokio::select! {
            biased;
            exit = report(piece, step) => exit,
            never = pipes.idle(process) => match never {},
        };
        if let Some(status) = exit {
            return Ok(status);
        }
    }
}

/// Ends the command, and reports what it prints while it cleans up.
async fn stop(pipes: &mut Pipes, process: &mut Process, step: &Step) {
    let last_output = async {
        while let Some(piece) = pipes.read().await {
            report(piece, step).await;
        }
    };
    let _ = tokio::join!(process.stop(), timeout(PATIENCE, last_output));
}

/// Reports a piece of output, or returns the status if the piece is the exit.
async fn report(piece: Piece, step: &Step) -> Option<ExitStatus> {
    match piece {
        Piece::Stdout(text) => step.report(Progress::Stdout(text)).await,
        Piece::Stderr(text) => step.report(Progress::Stderr(text)).await,
        Piece::Exit(status) => return Some(status),
    }
    None
}
