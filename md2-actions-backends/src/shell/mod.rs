//! Commands, through the system shell.

#[cfg(not(windows))]
mod posix;
#[cfg(any(windows, test))]
mod windows;

use std::io;
use std::process::{ExitStatus, Stdio};

use async_trait::async_trait;
use md2_actions_core::CommandLine;
use md2_actions_runner::{
    Ability, Call, ErrorKind, Executor, Output, Progress, Step, StepError, Support, Unsupported,
};
use tokio::time::timeout;

use crate::process::{PATIENCE, Piece, Pipes, Process, check_exit, set_mark};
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
pub struct Shell;

impl Shell {
    /// The system's shell.
    pub fn new() -> Self {
        Self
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
        command_of(call).map(|_| Support::from_iter([Ability::Environment]))
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        let unstarted = |why: &dyn std::fmt::Display| {
            StepError::new(ErrorKind::Start, format!("the shell cannot start: {why}"))
        };
        let line = command_of(&call).map_err(|it| unstarted(&it))?;
        let (mut command, _script_file) = system::command(line).map_err(|it| unstarted(&it))?;
        command.envs(&call.env).current_dir(&call.folder).stdin(Stdio::null());
        set_mark(&mut command, &step.mark());
        let mut process = Process::spawn(command).map_err(|it| unstarted(&it))?;
        let mut pipes = Pipes::of(&mut process);

        let status = tokio::select! {
            biased;
            () = step.cancelled() => None,
            status = relay(&mut pipes, &mut process, &step) => Some(status?),
        };
        let status = match status {
            Some(status) => status,
            None if process.has_exited() && step.had_exited() => {
                pipes.stop_lingering();
                relay(&mut pipes, &mut process, &step).await?
            }
            None => {
                stop(&mut pipes, &mut process, &step).await;
                return Err(StepError::cancelled());
            }
        };
        process.release();
        // A background process needs somewhere to write, even after this process has ended.
        let stdout = pipes.stdout.into_open().map(TryInto::try_into);
        let stderr = pipes.stderr.into_open().map(TryInto::try_into);
        [stdout, stderr].into_iter().flatten().flatten().for_each(system::discard);
        check_exit(status).map(|()| Output::Streamed)
    }
}

/// Reports the output up to the exit.
async fn relay(pipes: &mut Pipes, process: &mut Process, step: &Step) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = report(pipes.next(process).await?, step).await {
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

/// Reports output, and hands an exit back.
async fn report(piece: Piece, step: &Step) -> Option<ExitStatus> {
    match piece {
        Piece::Stdout(text) => step.report(Progress::Stdout(text)).await,
        Piece::Stderr(text) => step.report(Progress::Stderr(text)).await,
        Piece::Exit(status) => return Some(status),
    }
    None
}
