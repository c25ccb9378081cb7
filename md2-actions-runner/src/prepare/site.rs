//! What a run is on, and where it takes place.

use std::path::Path;
use std::sync::Arc;

use md2_actions_core::{Code, Context, Diagnostic};

use crate::plan::Site;
use crate::program::Program;
use crate::{Runner, card};

impl Runner {
    /// The card that a context stands for, as it is now.
    async fn card_now(&self, context: &Context, folder: &Path) -> Option<Context> {
        if context.kind() != "card" {
            return None;
        }
        self.0.workspace.card(context, folder).await
    }

    /// Adds what a card's file says to its context. Returns the keys where the host says otherwise.
    pub(super) async fn complete_card(&self, context: &mut Context) -> Vec<String> {
        let repository = &self.0.workspace.folders().repository;
        let Some(card) = self.card_now(context, repository).await else { return Vec::new() };
        let own_keys = card::own_keys(context, &card);
        *context = card::follow(context, &card, &own_keys);
        own_keys
    }

    /// A context with its card as it is by now, but for the values at `own_keys`.
    pub(crate) async fn follow_card(
        &self,
        context: &Context,
        folder: &Path,
        own_keys: &[String],
    ) -> Context {
        match self.card_now(context, folder).await {
            Some(card) => card::follow(context, &card, own_keys),
            None => context.clone(),
        }
    }

    /// Where a run would take place now. If it makes a diagram, the context gets a file for that.
    pub(super) async fn first_site(
        &self,
        context: &mut Context,
        program: &Program,
        problems: &mut Vec<Diagnostic>,
    ) -> Site {
        let workspace = &self.0.workspace;
        let given = |key| context.get(key).filter(|value| !value.is_empty());
        let needy = program.actions().find(|action| action.needs_worktree);
        let folder = match (given("worktreeError"), given("worktreeBranch"), needy) {
            (Some(error), ..) => Err(error.to_owned()),
            (_, Some(branch), _) => {
                workspace.worktree(branch).await.map_err(|error| error.to_string())
            }
            (.., Some(needy)) => {
                Err(format!("`{}` needs a worktree, and none is assigned", needy.id))
            }
            (.., None) => Ok(workspace.folders().repository.clone()),
        };
        let folder = folder.unwrap_or_else(|fault| {
            problems.push(Diagnostic::error(Code::Worktree, fault));
            workspace.folders().repository.clone()
        });
        if context.get("diagram-file").is_none()
            && program.actions().any(|action| action.makes_diagram)
        {
            *context = context.clone().with("diagram-file", self.fresh_diagram_file(&folder));
        }
        Site { context: Arc::new(context.clone()), folder }
    }

    /// A path in the diagrams folder of the checkout at `folder`.
    fn fresh_diagram_file(&self, folder: &Path) -> String {
        let folders = self.0.workspace.folders();
        let diagrams = folder
            .join(folders.diagrams.strip_prefix(&folders.repository).unwrap_or(&folders.diagrams));
        diagrams.join(format!("diagram-{}.json", self.new_id())).to_string_lossy().into_owned()
    }
}
