use std::fmt;

/// A part of the [`Executor`](crate::Executor) contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// Work that succeeds gives its output.
    Output,
    /// Work that fails gives an error with a message, and no panic.
    Errors,
    /// A value in a command arrives as it is.
    Values,
    /// `check` starts nothing.
    Check,
    /// Cancelled work stops, and gives an error within the grace period.
    Cancel,
    /// Dropped work stops.
    Drop,
    /// Under an allowlist, the listed tool works and no other.
    ToolAllowlist,
    /// Under the read-only limit, the agent cannot write.
    ReadOnlyTools,
    /// Under a limit of no tools, the agent can use none.
    NoTools,
    /// A live session takes further turns in one conversation.
    Turns,
    /// A continued conversation knows its earlier turns.
    Continue,
    /// A command runs in the call's folder.
    Folder,
    /// A command's output is reported while it runs.
    Streaming,
    /// What a command has printed is still its output if it fails.
    FailureOutput,
    /// A command gets the call's environment variables as they are.
    Environment,
    /// If a request for approval is denied, the executor does not do what it asked about.
    Approval,
    /// The same call gives its output again, also through a wrapper that remembers it.
    Repeat,
    /// The model is told the form of a typed answer.
    TypedOutput,
    /// An answer of the wrong type is followed by the request for a repair.
    Repair,
    /// The usage of each request is reported once.
    Usage,
}

impl Rule {
    /// The rules that only a suite of commands checks.
    pub(super) const OF_COMMANDS: [Self; 4] =
        [Self::Folder, Self::Streaming, Self::FailureOutput, Self::Environment];

    /// The rules that only a suite of prompts checks.
    pub(super) const OF_PROMPTS: [Self; 3] = [Self::TypedOutput, Self::Repair, Self::Usage];

    /// The rules that every suite checks.
    pub(super) const COMMON: [Self; 12] = [
        Self::Output,
        Self::Repeat,
        Self::Errors,
        Self::Values,
        Self::Check,
        Self::Cancel,
        Self::Drop,
        Self::ToolAllowlist,
        Self::ReadOnlyTools,
        Self::NoTools,
        Self::Turns,
        Self::Continue,
    ];
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Output => "work that succeeds gives its output",
            Self::Errors => "work that fails gives an error",
            Self::Values => "values stay text",
            Self::Check => "`check` starts nothing",
            Self::Cancel => "cancelling stops the work",
            Self::Drop => "dropping stops the work",
            Self::ToolAllowlist => "a tool allowlist holds",
            Self::ReadOnlyTools => "the read-only limit holds",
            Self::NoTools => "the limit of no tools holds",
            Self::Turns => "a live session takes turns",
            Self::Continue => "a conversation can be continued",
            Self::Folder => "work runs in the call's folder",
            Self::Streaming => "output is reported as it comes",
            Self::FailureOutput => "work that fails keeps its output",
            Self::Environment => "the call's variables arrive",
            Self::Approval => "a denied approval holds",
            Self::Repeat => "the same call gives its output again",
            Self::TypedOutput => "the model is told the answer's form",
            Self::Repair => "a wrong answer is repaired",
            Self::Usage => "usage adds up",
        })
    }
}

/// What the suite found out about one [`Rule`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The executor kept it.
    Kept,
    /// The executor broke it, in this way.
    Broken(String),
    /// It was not checked, for this reason.
    NotApplicable(String),
}

/// A verdict on each rule. It prints as one line for each, with `{}` and with `{:?}`.
#[derive(Clone, PartialEq, Eq)]
pub struct Findings(pub(super) Vec<(Rule, Verdict)>);

impl Findings {
    /// Each rule, with its verdict.
    pub fn verdicts(&self) -> impl Iterator<Item = (Rule, &Verdict)> {
        self.0.iter().map(|(rule, verdict)| (*rule, verdict))
    }

    /// Whether this rule was checked, and kept.
    pub fn kept(&self, rule: Rule) -> bool {
        self.0.contains(&(rule, Verdict::Kept))
    }

    /// The rules that were broken.
    pub fn broken(&self) -> Vec<Rule> {
        let broken = self.verdicts().filter(|(_, verdict)| matches!(verdict, Verdict::Broken(_)));
        broken.map(|(rule, _)| rule).collect()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the executor broke {} of {} rules", self.broken().len(), self.0.len())?;
        self.verdicts().try_for_each(|(rule, verdict)| match verdict {
            Verdict::Kept => write!(f, "\n  kept            {rule}"),
            Verdict::Broken(how) => write!(f, "\n  BROKEN          {rule}: {how}"),
            Verdict::NotApplicable(why) => write!(f, "\n  not applicable  {rule}: {why}"),
        })
    }
}

// `unwrap` and a test's `?` print `Debug`, so it gives the readable text too.
impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Findings {}
