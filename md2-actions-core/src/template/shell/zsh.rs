//! Where zsh does arithmetic on plain words. Its arithmetic runs the `$(…)` in a value's subscript.

use super::code::{LEADING, assigns};
use super::{Hazard, Scanner, State};

/// The builtins that evaluate each argument.
const NUMERIC: [&str; 9] =
    ["break", "bye", "continue", "exit", "float", "integer", "logout", "return", "shift"];
/// The words that may stand before a builtin's name.
const MODIFIERS: [&str; 4] = ["builtin", "exec", "nocorrect", "noglob"];

/// The variables that evaluate what they are given.
const NUMERIC_VARIABLES: [&str; 14] = [
    "COLUMNS",
    "ERRNO",
    "FUNCNEST",
    "HISTSIZE",
    "KEYTIMEOUT",
    "LINES",
    "LISTMAX",
    "MAILCHECK",
    "OPTIND",
    "RANDOM",
    "SAVEHIST",
    "SECONDS",
    "SHLVL",
    "TRY_BLOCK_ERROR",
];

/// What the next word of a command is.
#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Word {
    #[default]
    Command,
    Text,
    /// An argument of `print`, which takes a format after `-f`.
    Printed,
    /// The format of `printf`, or an option before it.
    Format,
    /// An argument of `test`.
    Tested,
    /// One word that is evaluated: the count of `repeat`, or what `test` has after `-t` or `-v`.
    Count,
    Number,
}

impl Word {
    pub(super) fn after(self, word: &str) -> Self {
        match (self, word) {
            // A body may follow these with no `;`.
            (_, "{" | "]]") => Self::Command,
            (Self::Command, "print") => Self::Printed,
            (Self::Command, "printf") => Self::Format,
            (Self::Command, "test" | "[" | "[[") => Self::Tested,
            (Self::Command, "repeat") | (Self::Tested, "-t" | "-v") => Self::Count,
            (Self::Command, _) if NUMERIC.contains(&word) => Self::Number,
            (Self::Command, _) if LEADING.contains(&word) || MODIFIERS.contains(&word) => self,
            // A number here is that of a redirection.
            (Self::Command, _) if assigns(word.as_bytes()) || word.parse::<u8>().is_ok() => self,
            (Self::Printed, _) if word.starts_with('-') && word.ends_with('f') => Self::Format,
            (Self::Printed, _) if word.starts_with('-') && asks_for_a_number(word) => Self::Number,
            (Self::Format, _) if asks_for_a_number(word) => Self::Number,
            (Self::Format, _) if !word.contains('%') => self,
            (Self::Command | Self::Format, _) => Self::Text,
            (Self::Count, _) => Self::Command,
            _ => self,
        }
    }

    pub(super) fn hazard(self) -> Option<&'static str> {
        matches!(self, Self::Count | Self::Number)
            .then_some("in an argument that zsh reads as arithmetic")
    }
}

/// Whether the start of a word assigns to a variable that evaluates it.
pub(super) fn assigns_a_number(word: &str) -> bool {
    let assigned = |name| word.strip_prefix(name).is_some_and(|rest| rest.starts_with(['=', '+']));
    NUMERIC_VARIABLES.into_iter().any(assigned)
}

/// Whether a format has a numeric conversion. One that is in a variable might.
fn asks_for_a_number(format: &str) -> bool {
    format.trim_start_matches('"').starts_with('$') && !format.starts_with("$'")
        || format.replace("%%", "").split('%').skip(1).any(|conversion| {
            let kind =
                conversion.trim_start_matches(|it: char| "-+ #'$.0123456789hlL".contains(it));
            kind.starts_with(|it| "*diouxXeEfgG".contains(it))
        })
}

impl Scanner<'_> {
    /// Reads the name after a `$`, which takes a subscript without braces.
    pub(super) fn zsh_parameter(&mut self, in_quotes: bool) -> Result<(), Hazard> {
        let is_part = |byte: &u8| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_#+=~^@*?!-".contains(byte)
        };
        while self.source.as_bytes().get(self.at).is_some_and(is_part) {
            self.at += 1;
        }
        self.zsh_subscript(in_quotes)
    }

    pub(super) fn zsh_subscript(&mut self, in_quotes: bool) -> Result<(), Hazard> {
        if !self.eat("[") {
            return Ok(());
        }
        let state = State::Bracketed { open: b'[', close: b']', depth: 1, in_quotes };
        self.push(state, Some("in an array subscript"))
    }

    /// The hazard of the `(` just read, if it follows a pattern.
    pub(super) fn zsh_qualifier(&self) -> Option<&'static str> {
        let before = self.source.as_bytes()[..self.at - 1].last()?;
        (self.is_zsh && !b" \t\n;&|(<>=".contains(before)).then_some("in a glob qualifier")
    }
}
