//! Where a run takes place, and which branch it leaves that on.

use md2_actions_plan::card;

use super::Driver;
use crate::journal::{Checkout, JournalEntry};
use crate::prepare;

impl Driver {
    /// Finds the run's location once its turn has come, and makes its worktree if need be.
    pub(super) async fn settle_in(&mut self) -> Result<(), String> {
        let run = self.run.clone();
        let (services, prepared) = (&run.services, &run.prepared);
        let (requested, program) = (&prepared.plan.request.context, &prepared.plan.program);
        // A run ahead in the queue may have given the card a worktree, or taken its worktree away.
        let context = prepare::follow_card(services, requested, &prepared.own_keys).await;
        if prepared.ensures_worktree && !run.control.is_cancelled() {
            let context = match requested.get("worktreeBranch") {
                Some(branch) if context.get("worktreeBranch").is_none() => {
                    context.with("worktreeBranch", branch)
                }
                _ => context,
            };
            let own = &program.root().action.secrets;
            let others = prepared.secrets.declared.keys().filter(|name| !own.contains(name));
            let withheld: Vec<_> = others.cloned().collect();
            let made = services.workspace.create_worktree(&context, &withheld).await;
            let worktree = made.map_err(|error| format!("no worktree can be made: {error}"))?;
            let context = card::in_worktree(context, &worktree.branch, requested);
            self.location = prepare::location_of(services, context, worktree.folder, program);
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
