//! A child process with everything that it starts.

mod environment;
#[cfg(unix)]
mod groups;
mod marks;
mod pipes;
mod prefix;
#[cfg(unix)]
mod table;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use md2_actions_plugin::{ErrorKind, StepError};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

pub use environment::forget_inherited_repository;
pub(crate) use environment::set_surroundings;
pub(crate) use marks::set_mark;
pub use marks::{outer_runs, stop_orphans};
pub(crate) use pipes::{LastWords, Piece, Pipes, TextPipe};
pub(crate) use prefix::{Prefix, quoted};

/// How long a process tree has to end by itself before it is killed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

/// A child process and its descendants. Dropping it kills them all, unless it was
/// [released](Self::release).
#[derive(Debug)]
pub(crate) struct Process {
    child: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    groups: groups::Groups,
    is_owned: bool,
}

/// The file of the program that `line` starts with. A relative one is found from `folder`.
pub(crate) fn locate(line: &[String], folder: &Path) -> io::Result<PathBuf> {
    let program = line.first().ok_or_else(|| io::Error::other("the command is empty"))?;
    // Unlike the system's own search, this finds the `.cmd` files that npm installs on Windows.
    which::which_in(program, std::env::var_os("PATH"), std::path::absolute(folder)?).map_err(|_| {
        let message = format!("the program `{program}` is not installed, or not on the PATH");
        io::Error::new(io::ErrorKind::NotFound, message)
    })
}

/// A command from a program and its arguments, to run in `folder`.
pub(crate) fn command(line: &[String], folder: &Path) -> io::Result<Command> {
    let mut command = Command::new(locate(line, folder)?);
    command.args(&line[1..]).stdin(Stdio::piped());
    environment::set_folder(&mut command, folder);
    Ok(command)
}

/// Gives `command` a process group of its own, and no terminal.
///
/// The system stops a background group that reads from its terminal, as `ssh` and `sudo` do to ask
/// for a password. In a new session there is no terminal, so they fail at once. A session takes a
/// `fork`, which is slower than `posix_spawn`, so it is made only if there is a terminal to lose.
#[cfg(unix)]
fn set_apart(command: &mut CommandWrap) {
    if std::fs::File::open("/dev/tty").is_ok() {
        command.wrap(process_wrap::tokio::ProcessSession);
    } else {
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
    }
}

impl Process {
    /// Starts `command` as the root of a tree of its own, with its output piped.
    pub(crate) fn spawn(mut command: Command) -> io::Result<Self> {
        // For a missing folder the system says only "not found", which reads as if the program were
        // missing.
        if let Some(folder) = command.as_std().get_current_dir().filter(|folder| !folder.is_dir()) {
            let message = format!("there is no folder {}", folder.display());
            return Err(io::Error::new(io::ErrorKind::NotFound, message));
        }
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        forget_inherited_repository(command.as_std_mut());
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        set_apart(&mut command);
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let child = command.spawn()?;
        Ok(Self {
            #[cfg(unix)]
            groups: groups::Groups::led_by(child.id()),
            child,
            is_owned: true,
        })
    }

    /// Its stdin, which must have been piped.
    pub(crate) fn stdin(&mut self) -> ChildStdin {
        self.child.stdin().take().expect("it is piped, and taken once")
    }

    pub(crate) fn output(&mut self) -> (ChildStdout, ChildStderr) {
        let (stdout, stderr) = (self.child.stdout().take(), self.child.stderr().take());
        stdout.zip(stderr).expect("both are piped, and taken once")
    }

    /// Waits for the root of the tree only.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    /// Lets what the process left in the background live on.
    pub(crate) fn release(&mut self) {
        self.is_owned = false;
    }

    /// Ends the whole tree. On Unix it gets `SIGTERM` first, and is killed if that does not end it.
    pub(crate) async fn stop(&mut self) {
        #[cfg(unix)]
        self.groups.stop().await;
        self.is_owned = false;
        // It fails only if the tree has ended already.
        let _ = self.child.start_kill();
        let _ = timeout(PATIENCE / 2, self.wait()).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_owned {
            #[cfg(unix)]
            self.groups.kill();
            let _ = self.child.start_kill();
        }
    }
}

/// Turns any exit but a clean one into an error.
pub(crate) fn check_exit(status: ExitStatus) -> Result<(), StepError> {
    match status.code() {
        Some(0) => Ok(()),
        Some(code) => Err(StepError::exit(code)),
        None => Err(StepError::new(ErrorKind::Signal, format!("ended by {status}"))),
    }
}
