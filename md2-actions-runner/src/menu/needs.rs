//! What a context lacks for an action's chain, found without planning a run for each entry.

use foldhash::HashMap;
use md2_actions_core::flow::Task;
use md2_actions_core::{Action, Catalog, Context, Placeholder};

use crate::Workspace;
use crate::plan::{is_of_context, of_context};
use crate::prepare::lacks_worktree;
use crate::program::called_by;

pub(super) struct Needs<'a> {
    catalog: &'a Catalog,
    context: &'a Context,
    workspace: &'a dyn Workspace,
    /// By the id of each action whose chain has been gone through.
    known: HashMap<&'a str, Need>,
}

#[derive(Clone, Default)]
struct Need {
    lack: Option<String>,
    needs_worktree: bool,
    creates_worktree: bool,
}

impl<'a> Needs<'a> {
    pub(super) fn new(
        catalog: &'a Catalog,
        context: &'a Context,
        workspace: &'a dyn Workspace,
    ) -> Self {
        Self { catalog, context, workspace, known: HashMap::default() }
    }

    /// Why a run would be refused, whatever is entered in its form.
    pub(super) fn unmet(&mut self, action: &'a Action) -> Option<String> {
        if let Some(error) = self.context.get("worktreeError").filter(|error| !error.is_empty()) {
            return Some(error.into());
        }
        let Need { lack, needs_worktree, creates_worktree } = self.of_chain(action);
        lack.or(match (lacks_worktree(self.context), creates_worktree) {
            (true, true) if self.context.kind() != "card" => Some("it needs a card".into()),
            (true, false) if needs_worktree => {
                Some("it needs a worktree, and none is assigned".into())
            }
            _ => None,
        })
    }

    /// This does not recurse, so a chain may be of any depth.
    fn of_chain(&mut self, root: &'a Action) -> Need {
        let mut stack = vec![root];
        while let Some(&action) = stack.last() {
            let called = || called_by(action).filter_map(|id| self.catalog.get(id));
            let depth = stack.len();
            stack.extend(called().filter(|it| !self.known.contains_key(&*it.id)).map(|it| &**it));
            if stack.len() == depth {
                let need =
                    called().map(|it| &self.known[&*it.id]).fold(self.of_itself(action), Need::and);
                self.known.insert(&action.id, need);
                stack.pop();
            }
        }
        self.known[&*root.id].clone()
    }

    fn of_itself(&self, action: &Action) -> Need {
        let (context, steps) =
            (self.context, action.flow().map(|flow| flow.all_steps()).unwrap_or_default());
        let is_missing = |placeholder: &Placeholder| {
            is_of_context(placeholder)
                && !placeholder.is_optional()
                // A run chooses this one.
                && !matches!(placeholder, Placeholder::Context(key) if key == "diagram-file")
                && of_context(placeholder, context, self.workspace.folders()).is_none()
        };
        let templates =
            action.templates().into_iter().chain(steps.iter().flat_map(|step| step.templates()));
        let missing =
            templates.flat_map(|(_, template)| template.written()).find(|(it, _)| is_missing(it));
        let mut secrets = action.secrets.iter().chain(steps.iter().flat_map(|step| &step.secrets));
        let unset = secrets
            .find(|name| self.workspace.secret(name).is_none_or(|value| value.trim().is_empty()));
        let moves = steps.iter().any(|step| matches!(step.task, Task::MoveTo(_)));
        let lack = match (missing, unset) {
            (Some((_, written)), _) => {
                Some(format!("`{written}` has no value in this {} context", context.kind()))
            }
            (_, Some(name)) => Some(format!("the environment variable {name} is unset or empty")),
            _ => (moves && context.kind() != "card").then(|| "it needs a card".into()),
        };
        let in_step =
            steps.iter().any(|step| matches!(&step.task, Task::InPlace(it) if it.needs_worktree));
        Need {
            lack,
            needs_worktree: action.needs_worktree || in_step,
            creates_worktree: action.creates_worktree,
        }
    }
}

impl Need {
    fn and(self, other: &Self) -> Self {
        Self {
            lack: self.lack.or_else(|| other.lack.clone()),
            needs_worktree: self.needs_worktree || other.needs_worktree,
            creates_worktree: self.creates_worktree || other.creates_worktree,
        }
    }
}
