//! Where a run takes place, and which branch it leaves that on.

use futures::FutureExt;
use md2_actions_core::Context;
use md2_actions_plan::{DecisionFailure, Location, card};

use super::{Driver, JobContext};
use crate::journal::{Checkout, Decision, JournalEntry};
use crate::watched::race;
use crate::{ErrorKind, StepError, prepare};

impl Driver {
    /// Finds the run's location once its turn has come, and makes its worktree if need be.
    pub(super) async fn settle_in(&mut self) -> Result<(), String> {
        let run = self.run.clone();
        let (services, prepared) = (&run.services, &run.prepared);
        let (requested, program) = (&prepared.plan.request.context, &prepared.plan.program);
        // A run ahead in the queue may have given the card a worktree, or taken its worktree away.
        let context = prepare::follow_card(services, requested, &prepared.own_keys).await;
        // Runs with no card may name the same branch, and no card makes them take turns.
        if let Some(branch) = self.location.worktree.as_ref().filter(|_| !context.is_card()) {
            let ticket = self
                .worktree_ticket
                .insert(services.queue.join(format!("worktree:{branch}"), None));
            let waited =
                race(ticket.acquire(&*services.clock), run.control.cancelled(1).map(Ok)).await;
            waited.map_err(|error| format!("the worktree cannot be locked: {error}"))?;
        }
        if program.reads_run_folder {
            let made = services.workspace.make_run_folder(&run.run_id);
            made.map_err(|error| format!("the run's folder cannot be made: {error}"))?;
        }
        if prepared.ensures_worktree && !run.control.is_cancelled() {
            let context = match requested.get("worktreeBranch") {
                Some(branch) if context.get("worktreeBranch").is_none() => {
                    context.with("worktreeBranch", branch)
                }
                _ => context,
            };
            let own = &program.root().action.secrets;
            let others = prepared.secrets.declared.keys().filter(|name| !own.contains(name));
            let mut wanted =
                prepare::worktree_request(services, &prepared.plan, context.clone(), &run.run_id);
            wanted.withheld_env = others.cloned().collect();
            let made = services.workspace.create_worktree(&wanted).await;
            let worktree = made.map_err(|error| format!("no worktree can be made: {error}"))?;
            let context = card::in_worktree(context, &worktree.branch, requested);
            self.location = prepare::location_of(services, context, worktree.folder, program);
            self.location.base_branch =
                prepare::base_branch(services, &self.location, program, wanted.from).await;
        }
        match prepare::refresh_location(services, &self.location, prepared).await {
            Ok(location) => self.location = location,
            // A cancelled run ends as one, whatever has become of its worktree.
            Err(_) if run.control.is_cancelled() => return Ok(()),
            Err(fault) => return Err(fault),
        }
        services.workspace.begin(&self.location.context, &self.location.folder).await;
        self.note_checkout().await;
        Ok(())
    }

    /// Reads the card again. If its worktree is faulty, the old location stays, and this says why.
    pub(super) async fn refresh_location(&mut self) -> Option<String> {
        let location =
            match prepare::refresh_location(&self.run.services, &self.location, &self.run.prepared)
                .await
            {
                Ok(location) => location,
                Err(fault) => return Some(fault),
            };
        let has_moved = location.worktree != self.location.worktree;
        self.location = location;
        if has_moved {
            self.note_checkout().await;
        }
        None
    }

    /// Has the run go on in the opened repository, once its worktree is removed.
    pub(super) fn leave_worktree(&mut self) {
        let (plan, old) = (&self.run.prepared.plan, &mut self.location);
        let context = card::without_worktree(Context::clone(&old.context));
        self.location = Location {
            left_branch: old.worktree.take().or(old.left_branch.take()),
            base_branch: old.base_branch.take(),
            ..prepare::location_of(
                &self.run.services,
                context,
                plan.folders.repository.clone(),
                &plan.program,
            )
        };
    }

    fn branch(&self) -> Option<String> {
        self.location
            .worktree
            .clone()
            .or_else(|| self.run.services.workspace.branch(&self.location.folder))
    }

    pub(super) async fn note_checkout(&mut self) {
        let checkout =
            Checkout { branch: self.branch(), is_worktree: self.location.worktree.is_some() };
        if !self.was_switched && self.checkout.as_ref() != Some(&checkout) {
            self.checkout = Some(checkout.clone());
            self.record(JournalEntry::Located(checkout)).await;
        }
    }

    /// Says so if the checkout is on another branch than the run's last step left it on.
    pub(super) fn branch_change(&mut self) -> Option<String> {
        let change = self.checkout.as_ref()?.change_to(self.branch().as_deref());
        self.was_switched = change.is_some();
        change
    }
}

impl JobContext {
    /// Decides whether the worktree needs its `setup` or, after that, notes that it has had it.
    pub(super) fn decide_setup(&self, is_after: bool) -> Result<Decision, DecisionFailure> {
        let (workspace, folder) = (&self.run.services.workspace, &self.location.folder);
        if is_after {
            let unmarked = |error| {
                StepError::new(
                    ErrorKind::Other,
                    format!("the worktree cannot be marked as set up: {error}"),
                )
            };
            workspace.mark_set_up(folder).map_err(unmarked)?;
            return Ok(Decision::Passed);
        }
        let is_needed = self.location.worktree.is_some() && !workspace.is_set_up(folder);
        Ok(if is_needed { Decision::Passed } else { Decision::Unmet })
    }
}
