use std::io::{self, Write};
use std::process::Stdio;

use md2_actions_core::{CommandLine, PosixScript};
use tempfile::NamedTempFile;
use tokio::process::Command;

/// The most bytes to pass as arguments and variables. A larger command goes in a file: the system
/// limits each of them to 128 KiB, and their total to not much more.
const INLINE_BYTES: usize = 32 << 10;

/// The shell's command, and a file that must live as long as it runs.
pub(super) fn command(line: &CommandLine) -> io::Result<(Command, Option<NamedTempFile>)> {
    let PosixScript { code, variables, .. } = line.posix();
    let mut command = Command::new("/bin/sh");
    if code.len() + variables.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
        <= INLINE_BYTES
    {
        command.args(["-c", "--", &code]).envs(variables);
        return Ok((command, None));
    }
    let mut file = NamedTempFile::new()?;
    for (name, value) in &variables {
        // An inherited variable would stay exported, and be too large for each program that is run.
        command.env_remove(name);
        write!(file, "{name}='{}'; ", value.replace('\'', r"'\''"))?;
    }
    file.write_all(code.as_bytes())?;
    command.arg(file.path());
    Ok((command, Some(file)))
}

/// Reads a pipe to its end in a process of its own, so that its writer gets no `SIGPIPE`.
pub(super) fn discard(pipe: Stdio) {
    let mut cat = Command::new("cat");
    cat.current_dir("/").stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    cat.process_group(0);
    // If `cat` cannot start, the background process still lives until its next write.
    let _ = cat.spawn();
}
