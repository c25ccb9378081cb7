//! Starting a program under another, such as `bwrap` or `docker exec -i`.
//!
//! A prefix may pass on no environment and no folder, and anyone can read a process's arguments.
//! So it starts a shell, which reads all that from stdin, and then becomes the program.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use md2_actions_runner::Step;
use tokio::process::Command;

/// Without the last line, a prefix that passes on no stdin would run nothing, and succeed.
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
    /// There is none if `line` is empty. A relative program is found from `folder`.
    pub(crate) fn find(line: &[String], folder: &Path) -> io::Result<Option<Self>> {
        let Some((_, arguments)) = line.split_first() else { return Ok(None) };
        Ok(Some(Self { file: super::locate(line, folder)?, arguments: arguments.into() }))
    }

    /// A command that runs `code` with the variables and the folder of `inner`, and all that its
    /// stdin must get.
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
    /// `name` is looked for first, since a container has programs of its own.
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
            command.current_dir(folder);
        }
        command.stdin(Stdio::piped());
        command
    }
}

/// One line. It is in braces, so that a part of it would not run.
fn script(inner: &Command, step: &Step, code: &str) -> String {
    let inner = inner.as_std();
    let secrets =
        step.secrets().iter().map(|(name, value)| (OsStr::new(name), Some(OsStr::new(value))));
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
