//! The program that a command is written for, if that is not `sh`.

/// A program and its arguments, from `shell` or a `#!` line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Interpreter(Vec<String>);

/// The variable that holds the script.
pub(super) const SCRIPT: &str = "MD2_SCRIPT";

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Interpreter {
    /// A `#!` line goes before `shell`, which may be inherited.
    pub(crate) fn of(command: &str, shell: Option<&str>) -> Option<Self> {
        let line = command.strip_prefix("#!").and_then(|rest| rest.lines().next()).or(shell)?;
        let interpreter = Self(line.split_whitespace().map(String::from).collect());
        (!matches!(interpreter.name(), "sh" | "")).then_some(interpreter)
    }

    pub(super) fn name(&self) -> &str {
        let mut names = self
            .0
            .iter()
            .filter(|word| !word.starts_with('-'))
            .filter_map(|word| word.rsplit('/').next());
        names.find(|name| *name != "env").unwrap_or_default()
    }

    /// Whether it keeps a variable's value as text, as `sh` does.
    pub(super) fn is_shell(&self) -> bool {
        matches!(self.name(), "bash" | "zsh")
    }

    /// Code for `sh` that has the program run [`SCRIPT`], and leaves stdin to it.
    pub(super) fn launcher(&self) -> String {
        let program = self.0.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        match self.name() {
            // The script holds values, which may be secret, or too large for an argument.
            _ if self.is_shell() => {
                format!(
                    "{program} -e -o pipefail -c 'eval \"$(cat <&3)\" 3<&-' 3<<MD2_END\n${SCRIPT}\nMD2_END\n"
                )
            }
            name if name.starts_with("python") => format!("{program} -c \"${SCRIPT}\""),
            "node" | "ruby" | "perl" => format!("{program} -e \"${SCRIPT}\""),
            _ => format!(
                "md2_folder=$(mktemp -d) || exit; trap 'rm -r \"$md2_folder\"' EXIT; trap 'exit 143' TERM; \
                 printf %s \"${SCRIPT}\" >\"$md2_folder/script\" && {program} \"$md2_folder/script\""
            ),
        }
    }
}
