use std::collections::BTreeMap;
use std::fmt;

use crate::context::SELECTION_VALUES;
use crate::text::nearest;
use crate::{Code, Diagnostic, Field, Param};

/// A name that a [`Template`](crate::Template) can use. It displays as it is written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placeholder {
    /// `card-file` or `this-card`: the context's file, from the repository's root.
    CardFile,
    /// `card-title`.
    CardTitle,
    /// `card-prompt`: the text typed for this run.
    CardPrompt,
    /// One word of that text, counted from 0. Only an imported prompt has it, as `$0`.
    TypedWord(usize),
    /// `repository-folder`.
    RepositoryFolder,
    /// `project-folder`.
    ProjectFolder,
    /// `active-cards-folder`.
    ActiveCardsFolder,
    /// `releases-folder`.
    ReleasesFolder,
    /// `worktree-folder`: where the step runs.
    WorktreeFolder,
    /// The context value with this key, such as `diagram-file`.
    Context(String),
    /// `paths`: the whole selection.
    Paths,
    /// `paths[N]`.
    Path(usize),
    /// `pathCount`.
    PathCount,
    /// `params.ID`, or `version`.
    Param(String),
    /// `args.NAME`.
    Arg(String),
    /// `steps.ID.output`, or `steps.ID.output.PATH`.
    Step {
        /// The id of the action.
        action: String,
        /// The dotted path into its output, or nothing.
        path: String,
    },
    /// `data` or `data PATH`: the current for-each record.
    Data(String),
    /// `actions-folder`.
    ActionsFolder,
    /// `conflict-file`: the selected file of a merge conflict.
    ConflictFile,
    /// `conflict-files`: all the files of a merge conflict.
    ConflictFiles,
    /// `card-id`.
    CardId,
    /// `card-body`: what follows the card's header.
    CardBody,
    /// `card-branch`.
    CardBranch,
    /// `run-id`.
    RunId,
    /// `steps.ID.stdout`, and the like.
    #[non_exhaustive]
    StepDetail {
        /// The id of the action or step.
        step: String,
        /// What is read of it.
        detail: Detail,
    },
    /// `item` or `item.PATH`: the current item of an `each`.
    Item(String),
    /// `index`: that item's place, from 0.
    Index,
    /// A plugin's placeholder, whose value is computed when a step that reads it starts.
    Computed(String),
    /// `env.NAME`: an environment variable.
    Env(String),
    /// `round`: which round of a `repeat` this is, from 1.
    Round,
    /// `last.ID.…`: what this placeholder of a step was in the round before.
    Last(Box<Placeholder>),
    /// `run-folder`: a folder of the run's own.
    RunFolder,
    /// `base-branch`: what the run's worktree was made from.
    BaseBranch,
    /// An expression or a section, which reads other placeholders.
    Expression(super::Expression),
}

/// A part of a step's result other than its output, as in `{{steps.ID.stdout}}`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Detail {
    /// `stdout`.
    Stdout,
    /// `stderr`.
    Stderr,
    /// `exitCode`.
    ExitCode,
    /// `error`.
    Error,
    /// `status`.
    Status,
    /// `changedFiles`.
    ChangedFiles,
}

impl Detail {
    pub(crate) const NAMES: [(&str, Self); 6] = [
        ("stdout", Self::Stdout),
        ("stderr", Self::Stderr),
        ("exitCode", Self::ExitCode),
        ("error", Self::Error),
        ("status", Self::Status),
        ("changedFiles", Self::ChangedFiles),
    ];
}

impl Placeholder {
    /// Whether `{{name}}` has a meaning of ours, other than the context's value with that key.
    pub(crate) fn is_reserved(name: &str) -> bool {
        let head = name.split(['.', '[', ' ']).next().unwrap_or_default();
        PLAIN.iter().any(|(plain, _)| *plain == head)
            || ["args", "params", "steps", "data", "item", "index", "version"].contains(&head)
    }

    /// Whether `{{name}}` reads a value of the context.
    pub(crate) fn is_context_key(name: &str, host: &dyn HostNames) -> bool {
        let mut keys =
            FROM_CONTEXT.into_iter().chain(SELECTION_VALUES).chain(host.added_placeholders());
        keys.any(|key| key == name)
    }

    /// Whether only a run can tell its value.
    pub fn is_of_run(&self) -> bool {
        match self {
            Self::Expression(expression) => expression.placeholders().any(Self::is_of_run),
            Self::Item(_)
            | Self::Index
            | Self::RunId
            | Self::Computed(_)
            | Self::Round
            | Self::Last(_)
            | Self::RunFolder
            | Self::BaseBranch => true,
            _ => self.step().is_some(),
        }
    }

    /// The id of the action or step that it reads.
    pub fn step(&self) -> Option<&str> {
        match self {
            Self::Step { action: step, .. } | Self::StepDetail { step, .. } => Some(step),
            _ => None,
        }
    }
}

static PLAIN: [(&str, Placeholder); 20] = [
    ("run-folder", Placeholder::RunFolder),
    ("base-branch", Placeholder::BaseBranch),
    ("card-file", Placeholder::CardFile),
    ("this-card", Placeholder::CardFile),
    ("card-title", Placeholder::CardTitle),
    ("card-prompt", Placeholder::CardPrompt),
    ("repository-folder", Placeholder::RepositoryFolder),
    ("project-folder", Placeholder::ProjectFolder),
    ("active-cards-folder", Placeholder::ActiveCardsFolder),
    ("releases-folder", Placeholder::ReleasesFolder),
    ("worktree-folder", Placeholder::WorktreeFolder),
    ("paths", Placeholder::Paths),
    ("pathCount", Placeholder::PathCount),
    ("card-id", Placeholder::CardId),
    ("card-body", Placeholder::CardBody),
    ("card-branch", Placeholder::CardBranch),
    ("run-id", Placeholder::RunId),
    ("actions-folder", Placeholder::ActionsFolder),
    ("conflict-file", Placeholder::ConflictFile),
    ("conflict-files", Placeholder::ConflictFiles),
];
const FROM_CONTEXT: [&str; 3] = ["diagram-file", "parent-node", "diagram-changes"];

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::TypedWord(index) => return write!(f, "${index}"),
            Self::Context(key) | Self::Computed(key) => key.clone(),
            Self::Path(index) => format!("paths[{index}]"),
            Self::Param(id) => format!("params.{id}"),
            Self::Arg(name) => format!("args.{name}"),
            Self::Step { action, path } if path.is_empty() => format!("steps.{action}.output"),
            Self::Step { action, path } => format!("steps.{action}.output.{path}"),
            Self::Data(path) => format!("data {path}").trim_end().to_owned(),
            Self::StepDetail { step, detail } => {
                let name = Detail::NAMES.iter().find(|(_, known)| known == detail);
                format!("steps.{step}.{}", name.map_or("", |(name, _)| name))
            }
            Self::Item(path) if path.is_empty() => "item".into(),
            Self::Item(path) => format!("item.{path}"),
            Self::Index => "index".into(),
            Self::Round => "round".into(),
            Self::Env(name) => format!("env.{name}"),
            Self::Last(step) => {
                return f.write_str(&step.to_string().replacen("steps.", "last.", 1));
            }
            Self::Expression(expression) => return f.write_str(expression.as_str()),
            fixed => {
                let mut names = PLAIN.iter();
                names.find(|(_, known)| known == fixed).map_or("", |(name, _)| name).to_owned()
            }
        };
        write!(f, "{{{{{name}}}}}")
    }
}

/// The placeholders that a host adds.
pub(crate) trait HostNames {
    /// Those of its kinds of context.
    fn added_placeholders(&self) -> Box<dyn Iterator<Item = &str> + '_>;
    /// The description of each computed one, by its name.
    fn computed(&self) -> &BTreeMap<String, String>;
}

/// The names that one action's template may use.
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary<'a> {
    pub(crate) host: &'a dyn HostNames,
    pub(crate) args: &'a [Field],
    pub(crate) params: &'a [Param],
    pub(crate) has_version: bool,
    /// The plugin that the ids of steps are local to.
    pub(crate) plugin: Option<&'a str>,
    pub(crate) dialect: Dialect,
    /// Whether it is in a YAML action or a flow. Other formats keep the meaning that their products give them.
    pub(crate) has_expressions: bool,
    /// Whether it is under a `repeat`.
    pub(crate) has_rounds: bool,
}

/// Where a template stands, which decides what is an error in it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Action,
    Flow,
    /// In a flow, under an `each`.
    Item,
}

impl Dialect {
    pub(crate) fn is_flow(self) -> bool {
        matches!(self, Self::Flow | Self::Item)
    }
}

/// Parses `index`, `item` or `item.PATH`, which exist only under an `each`.
fn of_item(name: &str) -> Option<Placeholder> {
    match name {
        "index" => Some(Placeholder::Index),
        "item" => Some(Placeholder::Item(String::new())),
        _ => name.strip_prefix("item.").map(|path| Placeholder::Item(path.into())),
    }
}

impl Vocabulary<'_> {
    /// The names that need no declaration.
    pub(crate) fn fixed_names(&self) -> impl Iterator<Item = &str> {
        let computed = self.host.computed().keys().map(String::as_str);
        PLAIN.iter().map(|(name, _)| *name).chain(self.context_keys()).chain(computed)
    }

    fn context_keys(&self) -> impl Iterator<Item = &str> {
        let stock = FROM_CONTEXT.into_iter().chain(SELECTION_VALUES);
        let is_new = |key: &&str| {
            !FROM_CONTEXT.contains(key)
                && !SELECTION_VALUES.contains(key)
                && !Placeholder::is_reserved(key)
        };
        stock.chain(self.host.added_placeholders().filter(is_new))
    }

    pub(crate) fn known(&self, name: &str) -> Option<Placeholder> {
        if let Some(placeholder) = of_item(name).filter(|_| self.dialect == Dialect::Item) {
            return Some(placeholder);
        }
        if let Some((_, placeholder)) = PLAIN.iter().find(|plain| plain.0 == name) {
            return Some(placeholder.clone());
        }
        if self.context_keys().any(|key| key == name) {
            return Some(Placeholder::Context(name.into()));
        }
        if self.host.computed().contains_key(name) {
            return Some(Placeholder::Computed(name.into()));
        }
        let (head, rest) = name.split_at(name.find(['.', '[', ' ']).unwrap_or(name.len()));
        match (head, rest.strip_prefix('.')) {
            ("version", _) if rest.is_empty() && self.has_version => {
                Some(Placeholder::Param(head.into()))
            }
            ("params", Some(id)) if self.params.iter().any(|param| param.id == id) => {
                Some(Placeholder::Param(id.into()))
            }
            ("args", Some(arg)) if self.args.iter().any(|declared| declared.name == arg) => {
                Some(Placeholder::Arg(arg.into()))
            }
            ("steps", Some(rest)) => self.of_step(rest),
            ("last", Some(rest)) if self.has_rounds => {
                self.of_step(rest).map(|step| Placeholder::Last(step.into()))
            }
            ("round", _) if self.has_rounds && rest.is_empty() => Some(Placeholder::Round),
            ("env", Some(name))
                if self.has_expressions
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
            {
                Some(Placeholder::Env(name.into()))
            }
            ("paths", None) => rest
                .strip_prefix('[')?
                .strip_suffix(']')?
                .trim()
                .parse()
                .ok()
                .map(Placeholder::Path),
            ("data", None) if !rest.starts_with('[') => Some(Placeholder::Data(rest.trim().into())),
            _ => None,
        }
    }

    /// The placeholder for what follows `steps.`.
    fn of_step(&self, name: &str) -> Option<Placeholder> {
        // A flow's steps have ids of their own.
        let plugin = self.plugin.filter(|_| !self.dialect.is_flow());
        let qualify = |id: &str| plugin.map_or(id.into(), |plugin| format!("{plugin}/{id}"));
        let whole = || name.strip_suffix(".output").map(|action| (action, ""));
        if let Some((action, path)) = name.split_once(".output.").or_else(whole) {
            return Some(Placeholder::Step { action: qualify(action), path: path.into() });
        }
        let (step, written) = name.rsplit_once('.')?;
        let &(_, detail) = Detail::NAMES.iter().find(|(known, _)| *known == written)?;
        Some(Placeholder::StepDetail { step: qualify(step), detail })
    }

    /// A diagnostic for an unknown name, if it looks meant to be a placeholder.
    pub(super) fn warning(&self, name: &str) -> Option<Diagnostic> {
        let is_ours = of_item(name).is_some()
            || ["steps.", "args.", "params."].iter().any(|start| name.starts_with(start));
        let problem = |code, why: &str| match is_ours && self.dialect.is_flow() {
            true => Diagnostic::error(code, format!("`{{{{{name}}}}}` {why}")),
            false => Diagnostic::warning(
                code,
                format!("`{{{{{name}}}}}` {why}, and will stay as written"),
            ),
        };
        let stays = |code, why: &str, help: String| Some(problem(code, why).with_help(help));
        let undeclared = |field: &str| {
            problem(Code::UnknownPlaceholder, "is not declared by this action")
                .with_help(format!("declare it in `{field}`"))
        };
        let near = |meant: &str| {
            Some(problem(Code::UnknownPlaceholder, "is no placeholder").meaning(name, meant))
        };
        match name.split_once('.') {
            Some(("params", id)) => Some(
                undeclared("params").suggesting(id, self.params.iter().map(|param| &*param.id)),
            ),
            Some(("args", arg)) => {
                Some(undeclared("args").suggesting(arg, self.args.iter().map(|arg| &*arg.name)))
            }
            Some(("steps", _)) => {
                let help = "after `steps.ID.`, write `output`, `output.PATH`, `stdout`, `stderr`, \
                            `exitCode`, `error`, `status` or `changedFiles`"
                    .into();
                stays(Code::UnknownPlaceholder, "is no placeholder", help)
            }
            Some((head @ ("arg" | "param" | "step"), rest)) => near(&format!("{head}s.{rest}")),
            Some(("input" | "inputs" | "vars", arg)) if let Some(meant) = self.declared(arg) => {
                near(&meant)
            }
            Some(("last", _)) | None
                if self.dialect.is_flow() && (name == "round" || name.starts_with("last.")) =>
            {
                stays(
                    Code::UnknownPlaceholder,
                    "is no placeholder here",
                    "under a `repeat`, write `round` or `last.ID.output`".into(),
                )
            }
            Some(("data", path)) => near(&format!("data {path}")),
            _ if let Some(meant) = self.declared(name) => near(&meant),
            _ if of_item(name).is_some() => {
                let help = if self.dialect.is_flow() {
                    "give the step an `each`"
                } else {
                    "a flow can pass it as an arg, in `with`"
                };
                stays(Code::UnknownPlaceholder, "is only known under a flow's `each`", help.into())
            }
            _ if matches!(name, "args" | "input" | "prompt") => near("card-prompt"),
            _ if matches!(name, "file" | "files" | "folder") => near("paths"),
            _ if name == "version" => Some(undeclared("userInput")),
            _ if name == "rootProjectFolder" => {
                let retired =
                    problem(Code::Retired, "is retired").with_help("use `project-folder`");
                Some(retired.replacing(name, "project-folder"))
            }
            // Go templates, as in `docker ps --format '{{.Path}}'`.
            Some(("", _)) => None,
            _ => near(nearest(name, self.fixed_names())?),
        }
    }

    /// The full name of the arg or param that is called `name`.
    pub(super) fn declared(&self, name: &str) -> Option<String> {
        if self.args.iter().any(|arg| arg.name == name) {
            return Some(format!("args.{name}"));
        }
        self.params.iter().any(|param| param.id == name).then(|| format!("params.{name}"))
    }
}
