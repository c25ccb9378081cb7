//! All of a project's actions, checked against each other.

mod cycles;
mod findings;
pub(crate) mod flows;
mod link;
mod load;
mod scheduled;
mod sources;
mod test_files;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use link::Linked;
pub use sources::Sources;

use crate::read::{File, Files, files};
use crate::{Action, Code, Context, Diagnostic, Format, Host, PluginTool, Refusal};

/// A project's actions, and everything that is wrong with them.
///
/// A file with an error disables its own actions and those that link to them; the rest stay
/// usable. A catalog never changes, and cloning one is cheap.
#[derive(Clone)]
pub struct Catalog(Arc<Inner>);

struct Inner {
    host: Arc<Host>,
    source: Files,
    /// The files sorted by path, then the definitions given as values, then the built-in actions.
    all_files: Vec<Arc<File>>,
    /// `all_files` without the files that turned out to be a plugin's prompts and schemas.
    files: Vec<Arc<File>>,
    system_prompt: Result<Arc<str>, Refusal>,
    linked: Linked,
    secret_names: OnceLock<BTreeSet<String>>,
    env_files: OnceLock<BTreeSet<String>>,
    tool_manifests: OnceLock<sources::ToolManifests>,
}

/// An action in a [`Catalog`], usable or not.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Entry {
    /// The action. A disabled action has only the fields that could be read.
    pub action: Arc<Action>,
    /// Why the action is disabled, or `None` if it is usable.
    pub disabled: Option<String>,
}

/// Why an action is not in a menu.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Absence {
    /// It has an error, or links to an action that has.
    Disabled(String),
    /// It is for other contexts.
    DoesNotApply(String),
    /// It is hidden, but can be started.
    Hidden,
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disabled(reason) => write!(f, "disabled: {reason}"),
            Self::DoesNotApply(reason) => write!(f, "does not apply: {reason}"),
            Self::Hidden => f.write_str("hidden"),
        }
    }
}

impl Catalog {
    /// The host that the definitions were checked against.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Every problem, by file and position.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.linked.diagnostics
    }

    /// Every action, disabled ones too: by path, and then the built-in ones.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.linked.entries.iter().filter(|entry| !entry.action.id.is_empty())
    }

    /// The usable actions: by path, and then the built-in ones.
    pub fn actions(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.0
            .linked
            .entries
            .iter()
            .filter(|entry| entry.disabled.is_none())
            .map(|entry| &entry.action)
    }

    /// The usable action with exactly this id. Those that it links to are usable too.
    pub fn get(&self, id: &str) -> Option<&Arc<Action>> {
        self.by_id(id).filter(|entry| entry.disabled.is_none()).map(|entry| &entry.action)
    }

    pub(crate) fn by_id(&self, id: &str) -> Option<&Entry> {
        let Linked { entries, by_id, .. } = &self.0.linked;
        by_id.get(id).map(|&index| &entries[index])
    }

    /// The entry that a person means by `name`: an id or, where only one action fits, a label, the
    /// id that a plugin's action has within its plugin, or the last part of an imported id.
    ///
    /// # Errors
    /// If none fits, or several do.
    pub fn entry(&self, name: &str) -> Result<&Entry, Refusal> {
        if let Some(entry) = self.by_id(name) {
            return Ok(entry);
        }
        let fold = |text: &str| {
            unicode_normalization::UnicodeNormalization::nfc(&*text.trim().to_lowercase())
                .collect::<String>()
        };
        let folded = fold(name);
        let named = |fits: &dyn Fn(&str) -> bool| -> Vec<_> {
            self.entries().filter(|entry| names_of(&entry.action).any(fits)).collect()
        };
        let exact = named(&|known| known == name);
        let found = if exact.is_empty() { named(&|known| fold(known) == folded) } else { exact };
        match found[..] {
            [entry] => Ok(entry),
            [] => {
                let names = self.entries().flat_map(|entry| names_of(&entry.action));
                let problem =
                    Diagnostic::error(Code::UnknownAction, format!("there is no action `{name}`"));
                Err(problem.with_optional_help(self.unread_file()).suggesting(name, names).into())
            }
            ref several => {
                let ids: Vec<_> = several.iter().take(10).map(|entry| &*entry.action.id).collect();
                let problem = Diagnostic::error(
                    Code::AmbiguousAction,
                    format!("several actions are called `{name}`"),
                );
                Err(problem.with_help(format!("use its id: `{}`", ids.join("`, `"))).into())
            }
        }
    }

    /// Help that names a file whose actions could not be made out.
    fn unread_file(&self) -> Option<String> {
        let unnamed = |file: &&Arc<File>| {
            file.definitions.iter().all(|definition| definition.action.id.is_empty())
        };
        let problem =
            self.0.files.iter().filter(unnamed).find_map(|file| file.diagnostics.first())?;
        Some(format!("it may be meant to be in {}: {}", problem.file.as_ref()?, problem.message))
    }

    /// The usable action that a person means by `name`, as [`entry`](Self::entry) finds it.
    ///
    /// # Errors
    /// If there is no such action, or it is disabled.
    pub fn find(&self, name: &str) -> Result<&Arc<Action>, Refusal> {
        let Entry { action, disabled } = self.entry(name)?;
        let Some(reason) = disabled else { return Ok(action) };
        let mut problem =
            Diagnostic::error(Code::Disabled, format!("`{}` is disabled: {reason}", action.id));
        problem.file.clone_from(&action.origin.file);
        Err(problem.into())
    }

    /// The usable actions that apply to `context` and are not hidden.
    pub fn menu<'a>(&'a self, context: &'a Context) -> impl Iterator<Item = &'a Arc<Action>> {
        self.actions().filter(|action| {
            !action.hidden
                && action
                    .applies_to
                    .mismatch(context, |file_type| self.host().extensions_of(file_type))
                    .is_none()
        })
    }

    /// Why `entry` is not in the menu for `context`.
    pub fn absence(&self, entry: &Entry, context: &Context) -> Option<Absence> {
        let mismatch = || {
            entry
                .action
                .applies_to
                .mismatch(context, |file_type| self.host().extensions_of(file_type))
        };
        (entry.disabled.clone().map(Absence::Disabled))
            .or_else(|| mismatch().map(|mismatch| Absence::DoesNotApply(mismatch.to_string())))
            .or_else(|| entry.action.hidden.then_some(Absence::Hidden))
    }

    /// The tools that plugins declare.
    pub fn plugin_tools(&self) -> impl Iterator<Item = &PluginTool> {
        self.0.files.iter().flat_map(|file| &file.tools)
    }

    /// Every name in the `secrets` of any action or step.
    ///
    /// Disabled actions count too, as far as they can be read: a typo in one action must not hand
    /// its secret to the others.
    pub fn secret_names(&self) -> &BTreeSet<String> {
        let collect = || self.0.files.iter().flat_map(|file| file.secret_names()).collect();
        self.0.secret_names.get_or_init(collect)
    }

    /// The `NAME` of each `{{env.NAME}}` that some action cannot do without.
    pub fn needed_variables(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for action in self.actions() {
            let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
            for (_, template) in
                action.templates().into_iter().chain(steps.iter().flat_map(|step| step.templates()))
            {
                names.extend(template.required().filter_map(|(read, _)| match read {
                    crate::Placeholder::Env(name) => Some(name.clone()),
                    _ => None,
                }));
            }
        }
        names
    }

    /// Every `envFile` of any action or step.
    pub fn env_files(&self) -> &BTreeSet<String> {
        self.0.env_files.get_or_init(|| {
            let of_action = |action: &Action| {
                let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
                let all = steps.into_iter().map(|step| &step.bounds).chain([&action.bounds]);
                all.flat_map(|bounds| bounds.env_files.clone()).collect::<Vec<_>>()
            };
            self.entries().flat_map(|entry| of_action(&entry.action)).collect()
        })
    }

    /// The text of `MDLANG.md`, which Markdown actions get as their system prompt.
    pub fn system_prompt(&self) -> Option<&str> {
        self.0.system_prompt.as_deref().ok().filter(|text| !text.is_empty())
    }

    /// The text of a definition or manifest as it was read, without a byte-order mark.
    pub fn source(&self, path: &str) -> Option<&str> {
        self.file(path).map(|file| &*file.text)
    }

    /// The path and text of every file that it was read from, as `from_texts` takes them. A
    /// definition that was given as a value becomes a YAML file.
    pub fn texts(&self) -> BTreeMap<String, String> {
        let Inner { files, source, host, .. } = &*self.0;
        let defining =
            files.iter().filter(|file| !file.definitions.is_empty() || !file.tools.is_empty());
        let own = defining
            .filter(|file| !file.path.is_empty())
            .map(|file| (file.path.clone(), file.text.clone()));
        let others = files.iter().flat_map(|file| &file.attachments).map(|it| &*it.path);
        let read = |path: &str| Some((path.to_owned(), source.read(path, host.limits()).ok()?));
        // JSON is YAML, and a value has the keys of a YAML action.
        let values = files.iter().filter_map(|file| file.value.as_ref()).enumerate();
        let values = values.map(|(index, value)| {
            (self.path_for(&format!("value {index}.action.yaml")), value.to_string())
        });
        own.chain(others.chain([files::SYSTEM_PROMPT]).filter_map(read)).chain(values).collect()
    }

    /// The files that definitions are read from, by path.
    pub(crate) fn files(&self) -> &[Arc<File>] {
        &self.0.files
    }

    pub(crate) fn file(&self, path: &str) -> Option<&File> {
        self.0.files[load::place_of(&self.0.files, path)].first().map(|file| &**file)
    }

    pub(crate) fn is_test(&self, path: &str) -> bool {
        self.0.source.is_test(path)
    }

    pub(crate) fn format_of(&self, path: &str) -> Option<Format> {
        self.0.source.format_of(path)
    }

    /// The path of a file with this name in the actions folder.
    pub(crate) fn path_for(&self, name: &str) -> String {
        files::join(&self.0.source.actions_folder, name)
    }
}

fn names_of(action: &Action) -> impl Iterator<Item = &str> {
    let local = action.origin.plugin.as_ref().and_then(|plugin| action.id.get(plugin.len() + 1..));
    let last_part = action.id.rsplit('/').next().filter(|_| action.origin.format == Format::Custom);
    [&*action.id, &action.label].into_iter().chain(local).chain(last_part)
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog")
            .field("actions", &self.actions().map(|action| &action.id).collect::<Vec<_>>())
            .field("diagnostics", &self.diagnostics())
            .finish_non_exhaustive()
    }
}
