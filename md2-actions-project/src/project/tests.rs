//! A project's `.test.yaml` files.

use std::time::Instant;

use md2_actions_core::text::read_text;
use md2_actions_core::{Card, Context, Refusal};
use md2_actions_runner::testing::Suite;

use super::Project;
use crate::git::Worktrees;

impl Project {
    /// Reads the `.test.yaml` files in the actions folder.
    pub fn tests(&self) -> Suite {
        Suite::new(self.catalog()).in_project(self.folders().clone())
    }

    /// The text of a test file that plays a recorded run again, on today's definitions.
    ///
    /// # Errors
    /// If there is no such run, it has not ended, or its recorded replies make the current
    /// definitions end differently.
    pub fn test_from(&self, run_id: &str) -> Result<String, Refusal> {
        let record = self.record_within(run_id, u64::MAX)?;
        let context = &record.start.request.context;
        let card = self.current(context.clone(), Instant::now()).ok();
        let branch = context
            .get("worktreeBranch")
            .or(card.as_ref().and_then(|card| card.get("worktreeBranch")));
        let worktree =
            branch.and_then(|branch| Worktrees::list(self.root()).ok()?.on_branch(branch).ok());
        let body = card.as_ref().and_then(|card| self.body_of(card)).unwrap_or_default();
        self.tests().test_from(&record, &body, worktree.as_deref())
    }

    fn body_of(&self, card: &Context) -> Option<String> {
        let path = self.root().join(card.get("file").filter(|_| card.is_card())?);
        Some(Card::body_of(&read_text(&path, self.0.host.limits().file_bytes).ok()?))
    }
}
