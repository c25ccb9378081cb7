//! Starting a program under another, such as `bwrap` or `docker exec -i`.
//!
//! The outer program (the prefix) may not pass on the environment or the folder, and arguments are
//! no place for secrets, since anyone can read them. So the prefix starts a shell, which reads the
//! variables, the folder and the command from stdin, and then runs the command.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use md2_actions_plugin::Step;
use tokio::process::Command;

/// Runs the script that was read from stdin. The last line reports a prefix that does not pass on
/// stdin, which would otherwise run nothing and succeed.
const RUN_SCRIPT: &str = r#"md2_newline='
'
test -n "$md2_script" && { eval "$md2_script"; exit; }
echo 'the command prefix must pass on stdin, as `docker exec -i` does' >&2; exit 125"#;

/// A program that was found, with its arguments.
#[derive(Debug, Clone)]
pub(crate) struct Prefix {
    file: PathBuf,
    arguments: Vec<String>,
}

impl Prefix {
    /// Finds the program that `line` starts with, or gives `None` if `line` is empty. A relative
    /// program is found from `folder`.
    pub(crate) fn find(line: &[String], folder: &Path) -> io::Result<Option<Self>> {
        let Some((_, arguments)) = line.split_first() else { return Ok(None) };
        Ok(Some(Self { file: super::locate(line, folder)?, arguments: arguments.into() }))
    }

    /// A command that runs `code` with the variables and the folder of `inner`, and the script to
    /// write to its stdin.
    pub(crate) fn around_code(
        &self,
        inner: &Command,
        step: &Step,
        code: &str,
    ) -> (Command, String) {
        (self.command(inner, "md2_script=$(cat)"), script(inner, step, code))
    }

    /// A command that runs `inner`, and what its stdin must get before the program's own input.
    ///
    /// `name` is tried before the path found on this machine, since a container has programs of its
    /// own.
    pub(crate) fn around_program(
        &self,
        inner: &Command,
        step: &Step,
        name: &str,
    ) -> (Command, String) {
        let (name, file) = (quoted(name), quoted_os(inner.as_std().get_program()));
        let arguments: Vec<_> = inner.as_std().get_args().map(quoted_os).collect();
        let code = format!(
            "set -- {}; command -v {name} >/dev/null && exec {name} \"$@\"; exec {file} \"$@\"",
            arguments.join(" ")
        );
        // Unlike `cat`, `read` takes nothing past the end of the line.
        (self.command(inner, "IFS= read -r md2_script"), script(inner, step, &code))
    }

    fn command(&self, inner: &Command, read_script: &str) -> Command {
        let mut command = Command::new(&self.file);
        command.args(&self.arguments).args([
            "/bin/sh",
            "-c",
            &format!("{read_script}\n{RUN_SCRIPT}"),
        ]);
        if let Some(folder) = inner.as_std().get_current_dir() {
            super::environment::set_folder(&mut command, folder);
        }
        for (name, _) in inner.as_std().get_envs().filter(|(_, value)| value.is_none()) {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped());
        command
    }
}

/// A one-line script that sets the variables and the folder, and runs `code`. It is in braces, so
/// that a truncated script does not run.
fn script(inner: &Command, step: &Step, code: &str) -> String {
    let inner = inner.as_std();
    let secrets = step.secrets().map(|(name, value)| (OsStr::new(name), Some(OsStr::new(value))));
    let mut script = String::from("{ ");
    for (name, value) in secrets.chain(inner.get_envs()) {
        if let Some(value) = value {
            script += &format!("export {}={}; ", quoted_os(name), quoted_os(value));
        }
    }
    if let Some(folder) = inner.get_current_dir() {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        script += &format!("cd {} || exit 125; ", quoted_os(folder.as_os_str()));
    }
    format!("{script}{code}; }}\n")
}

/// Text as one word of a script that a [`Prefix`] runs.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''").replace('\n', r#"'"$md2_newline"'"#))
}

fn quoted_os(text: &OsStr) -> String {
    quoted(&text.to_string_lossy())
}
