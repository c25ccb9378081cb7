//! What placeholders stand for.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use md2_actions_core::flow::{Detail, Input};
use md2_actions_core::text::{text_of, value_at};
use md2_actions_core::{Action, Context, Expression, Placeholder, Template};
use md2_actions_plugin::journal::UseInputs;
use md2_actions_plugin::{ErrorKind, Folders, ParamValue, StepError};
use serde_json::{Map, Value};

use super::inputs::given_args;
use super::{Location, Plan, StepValues, selection};
use crate::card;
use crate::machine::Visible;
use crate::program::{Inheritance, NodeId, ROOT, Unit};

/// All that one node's placeholders can stand for.
#[derive(Debug)]
pub struct EvalContext<'a> {
    pub(super) plan: &'a Plan,
    pub(super) location: &'a Location,
    pub(super) node: NodeId,
    pub(super) mode: EvalMode<'a>,
    pub(super) args: Cow<'a, Map<String, Value>>,
    pub(super) inheritance: Arc<Inheritance>,
}

/// When templates are filled in, which decides what they can read.
#[derive(Debug, Clone, Copy)]
pub enum EvalMode<'a> {
    /// Before the run. What only the run will tell is empty.
    Check,
    /// In a dry run. A placeholder whose value only the run will tell stays as written.
    Preview(&'a Visible),
    /// In a run.
    Run {
        /// What the machine lets the job see.
        visible: &'a Visible,
        /// The run's id.
        run_id: &'a str,
        /// The outputs that the job reads.
        values: &'a StepValues,
    },
}

impl<'a> EvalMode<'a> {
    pub(super) fn visible(self) -> Option<&'a Visible> {
        match self {
            Self::Check => None,
            Self::Preview(visible) | Self::Run { visible, .. } => Some(visible),
        }
    }

    fn given(self) -> Option<&'a UseInputs> {
        self.visible()?.given.as_deref()
    }
}

impl<'a> EvalContext<'a> {
    /// The context of one node.
    pub fn new(plan: &'a Plan, location: &'a Location, node: NodeId, mode: EvalMode<'a>) -> Self {
        let owner = plan.program.units[plan.program.info[node].unit].owner;
        let args = match mode.given() {
            Some(given) => Cow::Owned(given_args(&plan.program.units[owner].action, &given.args)),
            None => Cow::Borrowed(&plan.inputs[owner].args),
        };
        let inheritance =
            mode.visible().map(|visible| visible.inheritance.clone()).unwrap_or_default();
        Self { plan, location, node, mode, args, inheritance }
    }

    /// For a check, says by which of the ways to it the node is reached.
    #[must_use]
    pub fn inheriting(self, inheritance: Arc<Inheritance>) -> Self {
        Self { inheritance, ..self }
    }

    pub(super) fn unit(&self) -> &'a Unit {
        &self.plan.program.units[self.plan.program.info[self.node].unit]
    }

    /// The action that the node is part of.
    pub fn action(&self) -> &'a Arc<Action> {
        &self.unit().action
    }

    /// Whether the node is the started action's own, and not that of a step or a link.
    pub(super) fn is_root(&self) -> bool {
        self.plan.program.info[self.node].unit == ROOT
    }

    pub(super) fn is_in_place(&self) -> bool {
        self.unit().owner != self.plan.program.info[self.node].unit
    }

    pub(super) fn params(&self) -> &'a BTreeMap<String, ParamValue> {
        &self.plan.inputs[self.unit().owner].params
    }

    /// The selection, as absolute paths.
    pub fn paths(&self) -> Vec<PathBuf> {
        selection(&self.location.context, &self.plan.folders)
    }

    pub(super) fn typed_text(&self) -> Option<String> {
        let has_text =
            self.mode.visible().map_or(self.unit().owner == ROOT, |visible| visible.has_text);
        let text = self.mode.given().map_or(&self.plan.request.prompt, |given| &given.text);
        // Text from a flow's `use` step has been filled in already.
        let filled = || if self.is_root() { self.render_typed_text(text) } else { text.clone() };
        (has_text && !text.is_empty()).then(filled)
    }

    /// Fills in a template as plain text.
    pub(crate) fn text(&self, template: &Template) -> String {
        template.render(or_as_written(template, |placeholder| self.words(placeholder)))
    }

    /// Fills in each template of a value. A template that is one placeholder keeps that value's type.
    pub(super) fn input(&self, input: &Input) -> Value {
        match input {
            _ if let Some(value) =
                input.sole_placeholder().and_then(|placeholder| self.value(placeholder)) =>
            {
                value
            }
            Input::Literal(value) => value.clone(),
            Input::Text(template) => self.text(template).into(),
            Input::List(items) => items.iter().map(|item| self.input(item)).collect(),
            Input::Object(entries) => self.inputs(entries).into(),
        }
    }

    pub(super) fn inputs(&self, entries: &[(String, Input)]) -> Map<String, Value> {
        entries.iter().map(|(key, input)| (key.clone(), self.input(input))).collect()
    }

    /// A placeholder as text. In a command, each text is an argument.
    pub(super) fn words(&self, placeholder: &Placeholder) -> Option<Vec<String>> {
        let is_list = matches!(
            placeholder,
            Placeholder::Paths
                | Placeholder::Param(_)
                | Placeholder::StepDetail { detail: Detail::ChangedFiles, .. }
        );
        Some(match (placeholder, self.value(placeholder)?) {
            (Placeholder::CardPrompt, text) if text == "" => Vec::new(),
            (_, Value::Array(items)) if is_list => items.iter().map(text_of).collect(),
            (_, Value::String(text)) => vec![text],
            (_, value) => vec![value.to_string()],
        })
    }

    /// A placeholder's value, or `None` if it has none here.
    pub(super) fn value(&self, placeholder: &Placeholder) -> Option<Value> {
        let (folders, path) =
            (&self.plan.folders, |path: &Path| Value::from(path.to_string_lossy()));
        let context = |key: &str| self.location.context.get(key).map(Value::from);
        if let (Placeholder::CardFile, Some(saved)) = (placeholder, &self.location.saved_card) {
            return Some(
                card::way_to_saved(saved, &self.location.folder, &folders.repository).into(),
            );
        }
        if comes_from_context(placeholder) {
            return of_context(placeholder, &self.location.context, folders);
        }
        Some(match placeholder {
            Placeholder::CardBranch => {
                let left = self.location.left_branch.as_deref().map(Value::from);
                context("worktreeBranch").or(left).or(context("cardBranch"))?
            }
            Placeholder::BaseBranch => {
                context("base-branch").or(self.location.base_branch.as_deref().map(Value::from))?
            }
            Placeholder::Env(name) => self.variable(name)?.into(),
            Placeholder::RunFolder if let Some(folder) = self.run_folder() => path(&folder),
            Placeholder::Expression(expression)
                if (matches!(self.mode, EvalMode::Run { .. }) || !placeholder.is_of_run())
                    && let Ok(value) = self.evaluate(expression) =>
            {
                value
            }
            Placeholder::CardBody => {
                context("cardBody").or(self.location.card_body.as_deref().map(Value::from))?
            }
            Placeholder::CardPrompt => self.typed_text().unwrap_or_default().into(),
            Placeholder::TypedWord(index) => {
                (*super::words::split(&self.typed_text()?).get(*index)?).into()
            }
            Placeholder::RepositoryFolder => path(&folders.repository),
            Placeholder::ProjectFolder => path(&folders.project),
            Placeholder::ActiveCardsFolder => path(&folders.active_cards),
            Placeholder::ReleasesFolder => path(&folders.releases),
            Placeholder::ActionsFolder => path(&folders.actions),
            Placeholder::WorktreeFolder => path(&self.location.folder),
            Placeholder::ConflictFile => context("conflictFile").or(context("conflict-file"))?,
            Placeholder::ConflictFiles => context("conflictFiles").or(context("conflict-files"))?,
            Placeholder::Param(id) => serde_json::json!(self.params().get(id)?),
            Placeholder::Arg(name) => self.args.get(name).cloned().unwrap_or("".into()),
            Placeholder::Data(path) => value_at(self.plan.request.data.as_ref()?, path)?.clone(),
            Placeholder::StepDetail { step, .. } if !self.could_run(step) => return None,
            Placeholder::Computed(name) if let Some(given) = context(name) => given,
            Placeholder::Computed(name) if let EvalMode::Run { values, .. } = self.mode => {
                values.computed.get()?.get(name)?.trim_end_matches(['\n', '\r']).into()
            }
            _ => match self.mode {
                EvalMode::Check => "".into(),
                EvalMode::Preview(_) => placeholder.to_string().into(),
                EvalMode::Run { visible, run_id, values } => {
                    of_run(placeholder, visible, run_id, values).unwrap_or("".into())
                }
            },
        })
    }

    fn evaluate(&self, expression: &Expression) -> Result<Value, String> {
        let read = |placeholder: &Placeholder| self.value(placeholder).unwrap_or("".into());
        expression.evaluate(&read, self.plan.catalog.host().limits().output_bytes)
    }

    /// Tries each of the node's expressions. It must be called before its templates are filled in,
    /// since one that fails is empty there.
    ///
    /// # Errors
    /// If one has no value.
    pub fn check_expressions(&self) -> Result<(), StepError> {
        if !self.plan.program.has_expressions
            || self.mode.visible().is_some_and(|visible| visible.is_stopped)
        {
            return Ok(());
        }
        let templates = self.plan.program.templates(self.node).into_iter();
        let used =
            templates.filter(|(field, _)| !self.plan.request.follow_up || *field != "prompt");
        used.flat_map(|(_, template)| template.expressions()).try_for_each(|expression| {
            let written = expression.as_str().trim().lines().next().unwrap_or_default();
            let failed =
                |why| StepError::new(ErrorKind::Start, format!("`{written}` has no value: {why}"));
            self.evaluate(expression).map(drop).map_err(failed)
        })
    }

    /// The run's own folder, if any step reads its name.
    pub fn run_folder(&self) -> Option<PathBuf> {
        let EvalMode::Run { run_id, .. } = self.mode else { return None };
        self.plan.program.reads_run_folder.then(|| self.plan.folders.run_folders.join(run_id))
    }

    /// The names of the placeholders that must be computed before the node's templates are filled in.
    pub fn computed_names(&self) -> BTreeSet<String> {
        if self.plan.catalog.host().computed_placeholders().next().is_none() {
            return BTreeSet::new();
        }
        let is_first_message = self.is_root() && self.plan.program.is_work(self.node);
        let typed = self.typed_template(&self.plan.request.prompt).filter(|_| is_first_message);
        let templates =
            self.plan.program.templates(self.node).into_iter().map(|(_, template)| template);
        let names =
            templates.chain(&typed).flat_map(Template::placeholders).filter_map(|placeholder| {
                match placeholder {
                    Placeholder::Computed(name) if self.location.context.get(name).is_none() => {
                        Some(name.clone())
                    }
                    _ => None,
                }
            });
        names.collect()
    }

    /// The host's own fields of the node's action, with those of the steps and flows around it.
    pub fn fields(&self) -> Map<String, Value> {
        let owner = &self.plan.program.units[self.unit().owner].action;
        let all = [&owner.extra, &self.action().extra, &self.inheritance.fields];
        all.into_iter().flat_map(Map::clone).collect()
    }

    /// Whether a step or an action with this id is part of the run.
    pub(super) fn could_run(&self, id: &str) -> bool {
        let program = &self.plan.program;
        let steps = || program.info.iter().filter_map(|info| info.step.as_ref()?.id.as_deref());
        program.step_of(self.node).is_some()
            || program.by_id.contains_key(id)
            || steps().any(|step| step == id)
    }
}

/// Whether only the context decides if a placeholder has a value.
pub(crate) fn comes_from_context(placeholder: &Placeholder) -> bool {
    use Placeholder::{CardFile, CardId, CardTitle, Context, Path, PathCount, Paths};
    matches!(placeholder, CardFile | CardTitle | CardId | Context(_) | Paths | Path(_) | PathCount)
}

/// The value of a placeholder for which `comes_from_context` holds.
pub(crate) fn of_context(
    placeholder: &Placeholder,
    context: &Context,
    folders: &Folders,
) -> Option<Value> {
    let get = |key: &str| context.get(key).map(Value::from);
    let file = || context.get("file").map(Path::new);
    let part = |part: Option<&std::ffi::OsStr>| Some(Value::from(part?.to_string_lossy()));
    let paths = || {
        let paths =
            selection(context, folders).into_iter().map(|path| Value::from(path.to_string_lossy()));
        Some(paths.collect::<Vec<_>>()).filter(|paths| !paths.is_empty())
    };
    match placeholder {
        Placeholder::CardFile => get("file"),
        Placeholder::CardTitle => get("title"),
        Placeholder::CardId => get("cardId"),

        Placeholder::Context(key) => get(key).or_else(|| match key.as_str() {
            // md² names these two differently in a context than in a prompt.
            "parent-node" => get("parentNode"),
            "diagram-changes" => get("diagramChanges"),
            // These are VS Code's, for its imported prompts.
            "fileBasename" => part(file()?.file_name()),
            "fileBasenameNoExtension" => part(file()?.file_stem()),
            "fileExtname" => Some(format!(".{}", file()?.extension()?.display()).into()),
            "fileDirname" => part(file()?.parent().map(Path::as_os_str))
                .map(|folder| if folder == "" { ".".into() } else { folder }),
            "workspaceFolderBasename" => part(folders.repository.file_name()),
            _ => None,
        }),
        Placeholder::Paths => paths().map(Value::from),
        Placeholder::Path(index) => paths()?.into_iter().nth(*index),
        Placeholder::PathCount => Some(paths()?.len().into()),
        _ => None,
    }
}

/// The value of a placeholder that only a run has. What is absent is empty.
fn of_run(
    placeholder: &Placeholder,
    visible: &Visible,
    run_id: &str,
    values: &StepValues,
) -> Option<Value> {
    match placeholder {
        Placeholder::RunId => Some(run_id.into()),
        Placeholder::Round => Some(visible.round?.into()),
        Placeholder::Index => Some(visible.item.as_ref()?.0.into()),
        Placeholder::Item(path) => value_at(&visible.item.as_ref()?.1, path).cloned(),
        _ => values.get(placeholder).cloned(),
    }
}

/// Wraps `words`, so that a placeholder without a value stays as written. The result must be called
/// once for each placeholder of `template`, in order.
pub(super) fn or_as_written(
    template: &Template,
    mut words: impl FnMut(&Placeholder) -> Option<Vec<String>>,
) -> impl FnMut(&Placeholder) -> Vec<String> {
    let mut written = template.slots().map(|(_, written)| written);
    move |placeholder| {
        let written = written.next().unwrap_or_default();
        words(placeholder).unwrap_or_else(|| vec![written.into()])
    }
}
