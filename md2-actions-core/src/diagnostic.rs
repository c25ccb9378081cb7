use std::fmt;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spelling::nearest;

/// Whether a [`Diagnostic`] stops anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The file is disabled, or the request refused.
    Error,
    /// It works, though probably not as meant.
    Warning,
}

/// The stable name of a kind of problem. It displays and serializes in kebab-case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// A file or folder cannot be read or written.
    Io,
    /// A file is neither UTF-8 nor UTF-16 with a byte-order mark.
    Encoding,
    /// A file is not valid JSON or YAML.
    Syntax,
    /// Something is past one of the [`Limits`](crate::Limits).
    Limit,
    /// A Markdown file has no front matter.
    NoFrontMatter,
    /// An object has the same key twice.
    DuplicateKey,
    /// A key that the format does not have.
    UnknownField,
    /// A key, value or placeholder that has been replaced by another.
    Retired,
    /// A required key is absent.
    MissingField,
    /// A value has the wrong type, or is none of the allowed ones.
    InvalidValue,
    /// A field needs or excludes another.
    Conflict,
    /// The format's home product would refuse this.
    NotPortable,
    /// Two actions, tools, args or params have one name.
    DuplicateId,
    /// No action has this id.
    UnknownAction,
    /// Several actions answer to this name.
    AmbiguousAction,
    /// Links lead back to where they started.
    Cycle,
    /// A condition is not a JavaScript regular expression.
    InvalidCondition,
    /// A placeholder will stay as written, or names something that does not exist.
    UnknownPlaceholder,
    /// A placeholder stands where a shell could run its value as code.
    UnsafePlaceholder,
    /// A command is empty.
    EmptyCommand,
    /// No card state has this name.
    UnknownState,
    /// No context kind has this name.
    UnknownContextKind,
    /// No file type has this name.
    UnknownFileType,
    /// No agent profile has this name.
    UnknownAgent,
    /// The agent profile does not list this model.
    UnknownModel,
    /// No such tool or tool server is known.
    UnknownTool,
    /// A path leaves the folder that it must stay in.
    PathEscape,
    /// The settings are not valid.
    InvalidSettings,
    /// The action is disabled by an error in its file, or in one that it links to.
    Disabled,
    /// The action does not apply to this context.
    DoesNotApply,
    /// A placeholder has no value in this context.
    MissingValue,
    /// An argument is missing, undeclared or of the wrong type.
    InvalidArgument,
    /// A dialog value is missing, undeclared or not allowed.
    InvalidParam,
    /// The worktree that the run needs is not there.
    Worktree,
    /// No executor can run the step as it is declared.
    Unsupported,
    /// Another run holds the card.
    Busy,
    /// Built-in actions and plugin manifests cannot be edited.
    ReadOnly,
    /// The file changed after it was read.
    ChangedOnDisk,
    /// No such run, schedule, card or file exists.
    NotFound,
    /// The run cannot be resumed or continued.
    CannotResume,
    /// State triggers keep starting each other.
    TriggerLoop,
    /// A file in the actions folder is in a format that nothing reads.
    UnreadFile,
    /// A test does not hold.
    TestFailed,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One problem, with where it is and how it might be fixed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it stops anything.
    pub severity: Severity,
    /// The kind of problem.
    pub code: Code,
    /// The file, from the project's root and with forward slashes.
    pub file: Option<String>,
    /// The path of the field, such as `on[1].condition`.
    pub field: Option<String>,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The column in characters, from 1.
    pub column: Option<usize>,
    /// The bytes of [`Catalog::source`](crate::Catalog::source) to underline.
    #[serde(skip)]
    pub span: Option<Range<usize>>,
    /// What is wrong.
    pub message: String,
    /// A likely fix.
    pub help: Option<String>,
    /// The id of the definition, if that was given as a value and so has no file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(skip)]
    pub(crate) facts: HiddenFacts,
}

/// A change to a file's text that is likely to mend a [`Diagnostic`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fix {
    /// The bytes to replace.
    pub span: Range<usize>,
    /// What to put there.
    pub text: String,
}

/// What a diagnostic is about, as data, so that no code has to parse its message.
#[derive(Debug, Clone, Default)]
pub(crate) struct Facts {
    /// The part of its field's text that is at fault.
    pub(crate) subject: Option<String>,
    /// A word that is wrong, and the one that is likely meant.
    pub(crate) slip: Option<(String, String)>,
    /// The edit that corrects `slip`, once the wrong word has been found in the file.
    pub(crate) fix: Option<Fix>,
    /// The index of the definition at fault, among those that a host's reader found in the file.
    pub(crate) part: usize,
}

/// Facts that `==` ignores. They are not serialized, and a diagnostic should equal its JSON copy.
#[derive(Debug, Clone, Default)]
pub(crate) struct HiddenFacts(Option<Box<Facts>>);

impl PartialEq for HiddenFacts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for HiddenFacts {}

impl Diagnostic {
    /// An error with no file, field or position yet.
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code,
            file: None,
            field: None,
            line: None,
            column: None,
            span: None,
            message: message.into(),
            help: None,
            action: None,
            facts: HiddenFacts::default(),
        }
    }

    /// A warning with no file, field or position yet.
    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    /// Names the file.
    #[must_use]
    pub fn in_file(self, file: impl Into<String>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    /// Names the field.
    #[must_use]
    pub fn at(self, field: impl fmt::Display) -> Self {
        Self { field: Some(field.to_string()).filter(|field| !field.is_empty()), ..self }
    }

    /// Adds a likely fix.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds a likely fix if there is one.
    #[must_use]
    pub fn with_optional_help(self, help: Option<String>) -> Self {
        Self { help: help.or(self.help), ..self }
    }

    /// Names the bytes of the file's text to underline.
    #[must_use]
    pub fn with_span(self, span: Range<usize>) -> Self {
        Self { span: Some(span), ..self }
    }

    /// The edit to [`Catalog::source`](crate::Catalog::source) that carries out the help, if there
    /// is one.
    pub fn fix(&self) -> Option<&Fix> {
        self.facts().fix.as_ref()
    }

    pub(crate) fn facts(&self) -> &Facts {
        const NONE: &Facts = &Facts { subject: None, slip: None, fix: None, part: 0 };
        self.facts.0.as_deref().unwrap_or(NONE)
    }

    pub(crate) fn facts_mut(&mut self) -> &mut Facts {
        self.facts.0.get_or_insert_default()
    }

    /// Names the part of its field's text that is at fault.
    pub(crate) fn about(mut self, subject: impl Into<String>) -> Self {
        self.facts_mut().subject = Some(subject.into());
        self
    }

    pub(crate) fn in_part(mut self, part: usize) -> Self {
        if part > 0 {
            self.facts_mut().part = part;
        }
        self
    }

    /// Adds the help "did you mean `right`?", and a fix that replaces `wrong`.
    pub(crate) fn meaning(self, wrong: &str, right: &str) -> Self {
        self.with_help(format!("did you mean `{right}`?")).replacing(wrong, right)
    }

    /// Adds a fix that replaces `wrong` with `right`, and leaves the help as it is.
    pub(crate) fn replacing(mut self, wrong: &str, right: &str) -> Self {
        self.facts_mut().slip = Some((wrong.into(), right.into()));
        self
    }

    /// Suggests the candidate that `typed` is likely a misspelling of, if there is one.
    pub fn suggesting<'a>(
        self,
        typed: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        match nearest(typed, candidates) {
            Some(meant) => self.meaning(typed, meant),
            None => self,
        }
    }

    /// Like `suggesting`, but lists all the choices if none is close.
    pub fn offering<'a>(self, typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let choices: Vec<_> = choices.into_iter().collect();
        let all = match choices[..] {
            [] => "none is configured".to_owned(),
            _ => format!("use one of `{}`", choices.join("`, `")),
        };
        self.with_help(all).suggesting(typed, choices)
    }

    /// Whether the severity is [`Severity::Error`].
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            match self.line.zip(self.column) {
                Some((line, column)) => write!(f, "{file}:{line}:{column}: ")?,
                None => write!(f, "{file}: ")?,
            }
        }
        if let Some(action) = &self.action {
            write!(f, "`{action}`: ")?;
        }
        write!(f, "{}[{}]: ", self.severity, self.code)?;
        if let Some(field) = &self.field {
            write!(f, "{field}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(f, " ({help})"))
    }
}

/// A request that was turned down before anything ran or changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Refusal {
    /// Every reason.
    pub diagnostics: Vec<Diagnostic>,
}

impl Refusal {
    /// A refusal for one reason.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Diagnostic::error(code, message).into()
    }

    /// Names the file in each of the reasons.
    #[must_use]
    pub fn in_file(self, file: &str) -> Self {
        Vec::from_iter(self.diagnostics.into_iter().map(|problem| problem.in_file(file))).into()
    }

    /// Whether one of the reasons has this code.
    pub fn has(&self, code: Code) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.code == code)
    }
}

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic].into()
    }
}

impl From<Vec<Diagnostic>> for Refusal {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.diagnostics.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Refusal {}
