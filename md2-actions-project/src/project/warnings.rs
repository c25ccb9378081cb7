//! Warnings about a project's settings, cards and schedules.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::format::Markdown;
use md2_actions_core::text::read_text;
use md2_actions_core::{Action, Code, Diagnostic, Limits, Refusal};

use super::Project;
use crate::timetable::{Schedule, ScheduleStatus, schedule_file_name};

impl Project {
    /// Warnings about the settings, the cards and the schedule file. It reads every card.
    ///
    /// A [`Watcher`](crate::Watcher) reports the problems that affect it as they come up.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let settings = self.settings_warnings().to_vec();
        let schedules = [
            self.schedules().all_warnings(),
            self.unknown_scheduled_actions(),
            self.recurring_warnings(),
        ];
        [settings, self.card_warnings(), schedules.concat()].concat()
    }

    /// Warns of each action with a `schedule` whose dry run is refused, for example because it
    /// needs a card.
    fn recurring_warnings(&self) -> Vec<Diagnostic> {
        let catalog = self.catalog();
        let warning = |action: &Arc<Action>| {
            let refusal = self.runner().dry_run(&catalog, &*action.id).now_or_never()?.err()?;
            let mut warning = Diagnostic::warning(
                Code::Conflict,
                format!("it cannot start on the project: {refusal}"),
            );
            warning.file.clone_from(&action.origin.file);
            Some(warning.at("schedule"))
        };
        catalog.actions().filter(|action| action.schedule.is_some()).filter_map(warning).collect()
    }

    fn card_warnings(&self) -> Vec<Diagnostic> {
        let (mut warnings, mut files_by_id) = (Vec::new(), HashMap::new());
        for file in self.0.cards.files(self.root()) {
            let card = match self.0.cards.read(self.root(), &file) {
                Ok(card) => card,
                Err(refusal) => {
                    warnings.extend(unreadable_card(refusal));
                    continue;
                }
            };
            let mut warn = |code, message: String| {
                warnings.push(Diagnostic::warning(code, message).in_file(&file))
            };
            match card.get("state") {
                Some(state) if !self.0.host.states().any(|known| known == state) => {
                    warn(Code::UnknownState, format!("there is no state `{state}`"));
                }
                None if has_open_header(&self.root().join(&file)) => {
                    warn(
                        Code::Syntax,
                        "the card's header is never closed, so it has no state".into(),
                    );
                }
                _ => {}
            }
            if let Some(other) =
                card.card_id().and_then(|id| files_by_id.insert(id.to_owned(), file.clone()))
            {
                warn(
                    Code::DuplicateId,
                    format!("it has the `internalId` of {other}, so they count as one card"),
                );
            }
        }
        warnings
    }

    fn unknown_scheduled_actions(&self) -> Vec<Diagnostic> {
        let (catalog, file) = (self.catalog(), schedule_file_name(&self.actions_folder()));
        let is_lost = |schedule: &Schedule| {
            schedule.status == ScheduleStatus::Pending && catalog.get(&schedule.action_id).is_none()
        };
        let lost = self.schedules().list().unwrap_or_default().into_iter().filter(is_lost);
        let warning = |Schedule { id, action_id, .. }| {
            let message =
                format!("the schedule {id} is for `{action_id}`, which is no usable action's id");
            Diagnostic::warning(Code::UnknownAction, message).in_file(&file)
        };
        lost.map(warning).collect()
    }

    pub(crate) fn settings_warnings(&self) -> &[Diagnostic] {
        &self.0.board.warnings
    }
}

pub(crate) fn unreadable_card(refusal: Refusal) -> impl Iterator<Item = Diagnostic> {
    refusal.diagnostics.into_iter().map(|fault| {
        let warning =
            Diagnostic::warning(fault.code, format!("the card is left out: {}", fault.message));
        match fault.file {
            Some(file) => warning.in_file(file).with_optional_help(fault.help),
            None => warning.with_optional_help(fault.help),
        }
    })
}

fn has_open_header(path: &Path) -> bool {
    let card = read_text(path, Limits::default().file_bytes).map(|text| Markdown::parse(&text));
    card.is_ok_and(|card| card.fields.is_err() && card.body.start == 0)
}
