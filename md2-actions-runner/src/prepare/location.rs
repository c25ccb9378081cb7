//! Finds a run's card, and the folder where the run takes place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::Card;
use md2_actions_core::{Code, Context, Diagnostic};

use super::Prepared;
use crate::flow::Worktree;
use crate::plan::{Location, selection};
use crate::program::Program;
use crate::{Runner, card};

impl Runner {
    /// The card that a context stands for, as it is now.
    async fn card_now(&self, context: &Context) -> Option<Context> {
        if context.kind() != "card" {
            return None;
        }
        self.0.workspace.card(context, &self.0.workspace.folders().repository).await
    }

    /// Adds the values in a card's file to its context. Returns the keys that the host has
    /// overridden.
    pub(crate) async fn complete_card(&self, context: &mut Context) -> Vec<String> {
        let Some(card) = self.card_now(context).await else { return Vec::new() };
        let own_keys = card::own_keys(context, &card);
        *context = card::follow(context, &card, &own_keys);
        own_keys
    }

    /// A context as a run would complete it, if the workspace answers without waiting.
    pub(crate) fn completed_at_once(&self, context: &Context) -> Context {
        let mut context = context.clone();
        self.complete_card(&mut context).now_or_never();
        context
    }

    /// A context with its card as it is by now, but for the values at `own_keys`.
    pub(crate) async fn follow_card(&self, context: &Context, own_keys: &[String]) -> Context {
        match self.card_now(context).await {
            Some(card) => card::follow(context, &card, own_keys),
            None => context.clone(),
        }
    }

    /// Where a run would take place now. If it makes a diagram, the context gets a file for that.
    pub(super) async fn first_location(
        &self,
        context: &mut Context,
        program: &Program,
        ensures_worktree: bool,
        problems: &mut Vec<Diagnostic>,
    ) -> Location {
        let mut planned = None;
        let needy = program.actions().find(|action| action.needs_worktree);
        let folder = match needy.filter(|_| lacks_worktree(context)) {
            _ if ensures_worktree => {
                let worktree = self.planned_worktree(context).await;
                worktree.map(|worktree| planned.insert(worktree).folder.clone())
            }
            Some(needy) => Err(format!("`{}` needs a worktree, and none is assigned", needy.id)),
            None => self.folder_of(context).await,
        };
        let folder = folder.unwrap_or_else(|fault| {
            // An empty branch avoids a second error, about `{{card-branch}}` having no value.
            *context = context.clone().with("worktreeBranch", "");
            problems.push(Diagnostic::error(Code::Worktree, fault));
            self.0.workspace.folders().repository.clone()
        });
        if context.get("diagram-file").is_none()
            && program.actions().any(|action| action.makes_diagram)
        {
            *context = context.clone().with("diagram-file", self.fresh_diagram_file(&folder));
        }
        let context = match planned {
            Some(worktree) => card::in_worktree(context.clone(), &worktree.branch, context),
            None => context.clone(),
        };
        self.location(context, folder, program)
    }

    pub(crate) fn location(
        &self,
        context: Context,
        folder: PathBuf,
        program: &Program,
    ) -> Location {
        let (workspace, worktree) = (&self.0.workspace, given(&context, "worktreeBranch"));
        let file = context.get("file").filter(|_| context.kind() == "card");
        let saved_card = file
            .filter(|_| folder != workspace.folders().repository)
            .map(|file| workspace.folders().repository.join(file))
            .filter(|path| workspace.exists(path));
        Location {
            card_body: self.card_body(&context, program),
            worktree: worktree.map(String::from),
            saved_card,
            context: Arc::new(context),
            folder,
        }
    }

    pub(crate) async fn planned_worktree(&self, context: &Context) -> Result<Worktree, String> {
        if context.kind() != "card" {
            return Err(format!(
                "`createWorkTree` needs a card, and this is a {} context",
                context.kind()
            ));
        }
        let planned = self.0.workspace.planned_worktree(context).await;
        planned.map_err(|error| format!("no worktree can be made: {error}"))
    }

    /// Where the steps of a context run.
    pub(crate) async fn folder_of(&self, context: &Context) -> Result<PathBuf, String> {
        match (given(context, "worktreeError"), given(context, "worktreeBranch")) {
            (Some(error), _) => Err(error.into()),
            (_, Some(branch)) => {
                self.0.workspace.worktree(branch).await.map_err(|error| error.to_string())
            }
            _ => Ok(self.0.workspace.folders().repository.clone()),
        }
    }

    /// A location with its card looked up again: a step may have renamed it, or assigned its worktree.
    /// It fails if the worktree is gone, or off its branch.
    pub(crate) async fn refresh_location(
        &self,
        location: &Location,
        prepared: &Prepared,
    ) -> Result<Location, String> {
        if location.context.kind() != "card" && location.worktree.is_none() {
            return Ok(location.clone());
        }
        let mut context = self.follow_card(&location.context, &prepared.own_keys).await;
        if let Some(branch) = &location.worktree {
            context = card::in_worktree(context, branch, &location.context);
        }
        let folder = self.folder_of(&context).await?;
        Ok(self.location(context, folder, &prepared.plan.program))
    }

    fn card_body(&self, context: &Context, program: &Program) -> Option<Arc<str>> {
        if !program.reads_card_body || context.kind() != "card" {
            return None;
        }
        let file = selection(context, self.0.workspace.folders()).into_iter().next()?;
        Some(Card::body_of(&self.0.workspace.read(&file)?).into())
    }

    /// A path in the diagrams folder of the checkout at `folder`.
    fn fresh_diagram_file(&self, folder: &Path) -> String {
        let folders = self.0.workspace.folders();
        let diagrams = folder
            .join(folders.diagrams.strip_prefix(&folders.repository).unwrap_or(&folders.diagrams));
        diagrams.join(format!("diagram-{}.json", self.new_id())).to_string_lossy().into_owned()
    }
}

fn given<'a>(context: &'a Context, key: &str) -> Option<&'a str> {
    context.get(key).filter(|value| !value.is_empty())
}

/// Whether a context has no worktree assigned, not even a faulty one.
pub(crate) fn lacks_worktree(context: &Context) -> bool {
    given(context, "worktreeError").or(given(context, "worktreeBranch")).is_none()
}
