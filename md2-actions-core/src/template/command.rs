use std::fmt;

use super::interpreter::{SCRIPT, quoted};
use super::shell::{Change, Quoting};
use super::{Template, splice};

/// A command and the values of its placeholders, kept separate so that no value becomes shell code.
///
/// Execute the script from [`posix`](Self::posix), in which the shell treats every value as text.
/// The `Display` form quotes the values in place, and is for people to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandLine {
    template: Template,
    /// For each placeholder: none, one or, for `{{paths}}`, several values.
    values: Vec<Vec<String>>,
    stdin: Option<String>,
}

/// Code for a POSIX shell that refers to its values only through variables.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PosixScript {
    /// The code.
    pub code: String,
    /// The name and value of each variable that must be set for it.
    pub variables: Vec<(String, String)>,
}

impl CommandLine {
    pub(super) fn new(template: Template, values: Vec<Vec<String>>) -> Self {
        Self { template, values, stdin: None }
    }

    /// Sets the text that the command reads on stdin.
    #[must_use]
    pub fn with_stdin(self, stdin: Option<String>) -> Self {
        Self { stdin, ..self }
    }

    /// The text that the command reads on stdin.
    pub fn stdin(&self) -> Option<&str> {
        self.stdin.as_deref()
    }

    /// Whether it has a `shell` or a `stdin`, which only the script from [`posix`](Self::posix) sees to.
    pub fn needs_posix(&self) -> bool {
        self.stdin.is_some() || self.template.0.interpreter.is_some()
    }

    /// Every value in it.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().flatten().chain(&self.stdin).map(String::as_str)
    }

    /// Whether the command has several lines, and the first that fails must end it.
    ///
    /// The script from [`posix`](Self::posix) sees to that. An executor that uses
    /// [`render`](Self::render) must do so itself.
    pub fn stops_at_failure(&self) -> bool {
        self.template.0.stops_at_failure
    }

    /// The command for `sh`. No value is part of the code, so the shell cannot run one.
    pub fn posix(&self) -> PosixScript {
        let mut variables = Vec::new();
        let mut code = self.assemble(|value, quoting| {
            let name = format!("MD2_VALUE_{}", variables.len());
            let reference = match (quoting, value) {
                (Quoting::Words | Quoting::Word, Some(_)) => format!("\"${{{name}}}\""),
                (Quoting::Single, _) => format!("'\"${{{name}}}\"'"),
                _ => format!("${{{name}}}"),
            };
            variables.push((name, value.unwrap_or_default().to_owned()));
            reference
        });
        if let Some(interpreter) = &self.template.0.interpreter {
            let values: String = variables
                .drain(..)
                .map(|(name, value)| format!("{name}={}; ", quoted(&value)))
                .collect();
            variables.push((SCRIPT.into(), values + &code));
            code = interpreter.launcher();
        } else if self.stops_at_failure() {
            // On the first line, so that the shell's messages give the author's line numbers.
            code.insert_str(0, "set -e; ");
        }
        if let Some(text) = &self.stdin {
            variables.push(("MD2_STDIN".into(), text.clone()));
            code = format!("printf %s \"$MD2_STDIN\" 2>/dev/null | {{ :; {code}\n}}");
        }
        PosixScript { code, variables }
    }

    /// The command for another kind of shell, with each placeholder replaced by `quote` of its
    /// values.
    ///
    /// `quote` must escape the values so that the shell cannot run them.
    pub fn render(&self, mut quote: impl FnMut(&[String]) -> String) -> String {
        let slots = self.template.0.slots.iter().zip(&self.values);
        splice(self.template.as_str(), slots.map(|(slot, values)| (slot.0.clone(), quote(values))))
    }

    /// Builds the command, with `place` giving the text for each value. It gets `None` for an
    /// unquoted placeholder with no values, which must give no argument.
    fn assemble(&self, mut place: impl FnMut(Option<&str>, Quoting) -> String) -> String {
        let changes = self.template.0.edits.iter().map(|edit| {
            let text = match edit.change {
                Change::Code(ref code) => code.clone(),
                Change::Slot(slot, Quoting::Words) if self.values[slot].is_empty() => {
                    place(None, Quoting::Words)
                }
                Change::Slot(slot, Quoting::Words) => {
                    let words =
                        self.values[slot].iter().map(|value| place(Some(value), Quoting::Words));
                    words.collect::<Vec<_>>().join(" ")
                }
                Change::Slot(slot, quoting) => place(Some(&self.values[slot].join("\n")), quoting),
            };
            (edit.range.clone(), text)
        });
        splice(self.template.as_str(), changes)
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./:@,+".contains(c);
        let escape = |value: &str, special: &str| {
            special.chars().fold(value.to_owned(), |text, c| text.replace(c, &format!("\\{c}")))
        };
        f.write_str(&self.assemble(|value, quoting| match (value, quoting) {
            (None, _) => String::new(),
            (Some(value), Quoting::Double) => escape(value, "\\$`\""),
            (Some(value), Quoting::HereDocument) => escape(value, "\\$`"),
            (Some(value), Quoting::Single) => value.replace('\'', r"'\''"),
            (Some(value), _) if !value.is_empty() && value.chars().all(is_plain) => value.into(),
            (Some(value), _) => format!("'{}'", value.replace('\'', r"'\''")),
        }))
    }
}
