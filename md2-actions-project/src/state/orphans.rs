//! Ends the programs that killed runs have left running.

use md2_actions_backends::processes::outer_runs;

use super::{Records, StateFolder};

impl StateFolder {
    /// Ends what the runs that were killed while they held this card have left, in any worktree.
    /// The caller holds the card now.
    pub(crate) async fn stop_orphans_on(&self, card_id: &str) {
        for killed in self.killed_on(card_id) {
            // This process is then one of the orphans, and would end its own parents.
            if outer_runs().contains(&killed.run) {
                continue;
            }
            // The journal is with the project that started the run, unless that has moved here.
            let ended = self
                .ended_attempts(&killed.run)
                .or_else(|| Self::new(killed.project.as_ref()?).ended_attempts(&killed.run));
            md2_actions_backends::processes::stop_orphans(&killed.run, ended.unwrap_or_default())
                .await;
            self.forget_killed(card_id, &killed.run);
        }
    }

    /// The attempts of a run that have ended. What they left in the background is there on purpose.
    pub(crate) fn ended_attempts(&self, run_id: &str) -> Option<Vec<String>> {
        let record = Records::new(self.clone()).record(run_id).ok()?;
        Some(record.steps.iter().filter_map(|step| step.id.clone()).collect())
    }
}
