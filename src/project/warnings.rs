//! What is passed over in a project, beside its definitions.

use super::Project;
use crate::state::schedule_file_name;
use crate::{Diagnostic, Refusal};

impl Project {
    /// Warnings about misspelt settings, cards that cannot be read, and the schedule file.
    ///
    /// It reads every card. A [`Watcher`](crate::Watcher) reports the same, as they come up.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let cards = &self.0.cards;
        let faults = cards
            .files(self.root())
            .into_iter()
            .filter_map(|it| cards.read(self.root(), &it).err());
        let settings = self.settings_warnings().iter().cloned();
        settings.chain(faults.flat_map(unreadable_card)).chain(self.schedule_warnings()).collect()
    }

    pub(crate) fn settings_warnings(&self) -> &[Diagnostic] {
        &self.0.board.warnings
    }

    pub(crate) fn schedule_warnings(&self) -> Vec<Diagnostic> {
        let warnings = self.schedules().warnings().unwrap_or_else(|refusal| {
            refusal
                .diagnostics
                .into_iter()
                .map(|it| Diagnostic::warning(it.code, it.message))
                .collect()
        });
        let file = schedule_file_name(&self.actions_folder());
        warnings.into_iter().map(|warning| warning.in_file(&file)).collect()
    }
}

pub(crate) fn unreadable_card(refusal: Refusal) -> impl Iterator<Item = Diagnostic> {
    refusal.diagnostics.into_iter().map(|fault| {
        let warning =
            Diagnostic::warning(fault.code, format!("the card is left out: {}", fault.message));
        fault.file.into_iter().fold(warning, Diagnostic::in_file).with_optional_help(fault.help)
    })
}
