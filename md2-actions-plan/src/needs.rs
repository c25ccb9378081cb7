//! What a context lacks for an action's chain, found without planning a run for each entry.

use foldhash::{HashMap, HashSet};
use md2_actions_core::flow::Task;
use md2_actions_core::{Action, Catalog, Context, Kind, Placeholder};
use md2_actions_plugin::Folders;

use crate::plan::{comes_from_context, of_context};
use crate::program::called_by;

const DIAGRAM_FILE: &str = "diagram-file";

/// What stands in the way of actions, and does not follow from their definitions or the context.
#[derive(Debug, Default)]
pub struct Faults {
    /// Why a prompt or a tool call cannot run, by the id of its action or step.
    pub by_work: HashMap<String, String>,
    /// Why the card cannot be given a worktree.
    pub new_worktree: Option<String>,
    /// The secrets that are unset or empty.
    pub unset_secrets: HashSet<String>,
}

/// Tells which of a menu's actions cannot run. Each action is looked at once.
#[derive(Debug)]
pub struct Needs<'a> {
    catalog: &'a Catalog,
    context: &'a Context,
    folders: &'a Folders,
    /// What each action visited so far needs, with all that it links to and uses, by its id.
    known: HashMap<&'a str, Need>,
    faults: Faults,
}

#[derive(Debug, Clone, Default)]
struct Need {
    lack: Option<String>,
    needs_worktree: bool,
    creates_worktree: bool,
    reads_diagram_file: bool,
    makes_diagram: bool,
}

impl<'a> Needs<'a> {
    /// For a menu in this context.
    pub fn new(
        catalog: &'a Catalog,
        context: &'a Context,
        folders: &'a Folders,
        faults: Faults,
    ) -> Self {
        Self { catalog, context, folders, known: HashMap::default(), faults }
    }

    /// Why a run would be refused, whatever is entered in its form.
    pub fn unmet(&mut self, action: &'a Action) -> Option<String> {
        let Need { lack, needs_worktree, creates_worktree, reads_diagram_file, makes_diagram } =
            self.of_chain(action);
        let ensures_worktree =
            creates_worktree && (self.context.is_card() || self.context.lacks_worktree());
        let worktree_error = self.context.worktree_error();
        if let Some(error) = worktree_error.filter(|_| !ensures_worktree) {
            return Some(error.into());
        }
        // A run that makes a diagram chooses the file.
        if reads_diagram_file && !makes_diagram && self.context.get(DIAGRAM_FILE).is_none() {
            return Some(self.no_value("{{diagram-file}}"));
        }
        lack.or(match (self.context.lacks_worktree(), creates_worktree) {
            _ if ensures_worktree => self.faults.new_worktree.clone(),
            (true, false) if needs_worktree => {
                Some("it needs a worktree, and none is assigned".into())
            }
            _ => None,
        })
    }

    /// What an action needs, with all that it links to and uses. This does not recurse, so a chain
    /// may be of any depth.
    fn of_chain(&mut self, root: &'a Action) -> Need {
        let mut stack = vec![root];
        while let Some(&action) = stack.last() {
            let called = || called_by(action).filter_map(|id| self.catalog.get(id));
            let depth = stack.len();
            stack.extend(
                called()
                    .filter(|action| !self.known.contains_key(&*action.id))
                    .map(|action| &**action),
            );
            if stack.len() == depth {
                let need = called()
                    .map(|action| &self.known[&*action.id])
                    .fold(self.of_itself(action), Need::and);
                self.known.insert(&action.id, need);
                stack.pop();
            }
        }
        self.known[&*root.id].clone()
    }

    fn of_itself(&self, action: &Action) -> Need {
        let (context, steps) =
            (self.context, action.flow().map(|flow| flow.all_steps()).unwrap_or_default());
        let diagram_file = Placeholder::Context(DIAGRAM_FILE.into());
        let is_missing = |placeholder: &Placeholder| {
            comes_from_context(placeholder)
                && *placeholder != diagram_file
                && of_context(placeholder, context, self.folders).is_none()
        };
        let templates =
            action.templates().into_iter().chain(steps.iter().flat_map(|step| step.templates()));
        let needed: Vec<_> = templates
            .flat_map(|(_, template)| template.required().filter(|_| !template.is_imported()))
            .collect();
        let missing = needed.iter().find(|(placeholder, _)| is_missing(placeholder));
        let mut secrets = action.secrets.iter().chain(steps.iter().flat_map(|step| &step.secrets));
        let unset = secrets.find(|name| self.faults.unset_secrets.contains(*name));
        let moves = steps.iter().any(|step| matches!(step.task, Task::MoveTo(_)));
        let lack = match (missing, unset) {
            (Some((_, written)), _) => Some(self.no_value(written)),
            (_, Some(name)) => Some(format!("the environment variable {name} is unset or empty")),
            _ => (moves && !context.is_card()).then(|| "it needs a card".into()),
        };
        let works = || works_of(action);
        Need {
            lack: lack
                .or_else(|| self.callee_without_text(action))
                .or_else(|| works().find_map(|work| self.faults.by_work.get(&work.id).cloned())),
            needs_worktree: works().any(|work| work.needs_worktree),
            creates_worktree: action.creates_worktree,
            reads_diagram_file: needed.iter().any(|(placeholder, _)| **placeholder == diagram_file),
            makes_diagram: works().any(|work| work.makes_diagram),
        }
    }

    /// Says so if an action links to one that sends only the typed text, or uses it with no `text`.
    fn callee_without_text(&self, action: &Action) -> Option<String> {
        let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
        let used = steps.iter().filter_map(|step| match &step.task {
            Task::Use { action, text: None, .. } => Some(action.as_str()),
            _ => None,
        });
        let callees = action.links().map(|link| link.1).chain(used);
        let sends_only_text = |callee: &Action, work: &Action| {
            let adds_args = work.id == callee.id && !callee.args.is_empty();
            let prompt = work.template().filter(|_| work.kind() == Kind::Agent && !adds_args);
            prompt.is_some_and(|prompt| prompt.as_str().trim() == "{{card-prompt}}")
        };
        let mut callees = callees.filter_map(|id| self.catalog.get(id));
        let callee =
            callees.find(|callee| works_of(callee).any(|work| sends_only_text(callee, work)))?;
        Some(format!("`{}` sends only the typed prompt, and gets none", callee.id))
    }

    fn no_value(&self, written: &str) -> String {
        format!("`{written}` has no value in this {} context", self.context.kind())
    }
}

/// An action and, if it is a flow, the actions that are written inline as its steps.
pub fn works_of(action: &Action) -> impl Iterator<Item = &Action> {
    let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
    let in_place = steps.into_iter().filter_map(|step| match &step.task {
        Task::InPlace(work) => Some(&**work),
        _ => None,
    });
    std::iter::once(action).chain(in_place)
}

impl Need {
    fn and(self, other: &Self) -> Self {
        Self {
            lack: self.lack.or_else(|| other.lack.clone()),
            needs_worktree: self.needs_worktree || other.needs_worktree,
            creates_worktree: self.creates_worktree || other.creates_worktree,
            reads_diagram_file: self.reads_diagram_file || other.reads_diagram_file,
            makes_diagram: self.makes_diagram || other.makes_diagram,
        }
    }
}
