//! The schedule file, and the notes that make each of its entries fire only once.

use std::path::{Path, PathBuf};

use md2_actions_core::text::{decode, read_text};
use md2_actions_core::{Code, Limits, Refusal};
use md2_actions_runner::Status;

use super::ScheduleStatus;
use crate::io_refusal;
use crate::rewrite::replace;
use crate::state::{Records, StateFolder};

/// md²'s `.md2-schedules.json`, in the actions folder.
pub(crate) struct ScheduleFile {
    path: PathBuf,
    /// The path as diagnostics show it.
    pub(super) name: String,
    pub(super) state: StateFolder,
}

/// The file's path from the root.
pub(crate) fn schedule_file_name(actions_folder: &str) -> String {
    format!("{actions_folder}/.md2-schedules.json").trim_start_matches('/').to_owned()
}

impl ScheduleFile {
    pub(crate) fn new(root: &Path, actions_folder: &str, state: StateFolder) -> Self {
        let name = schedule_file_name(actions_folder);
        Self { path: root.join(&name), name, state }
    }

    pub(super) fn read(&self) -> Result<String, Refusal> {
        match read_text(&self.path, Limits::default().output_bytes) {
            Err(refusal) if refusal.has(Code::NotFound) => Ok(String::new()),
            text => text.map_err(|refusal| refusal.in_file(&self.name)),
        }
    }

    pub(super) fn update(
        &self,
        change: &mut dyn FnMut(&str) -> Result<String, Refusal>,
    ) -> Result<(), Refusal> {
        let unwritable = |error| io_refusal("cannot be written", &error).in_file(&self.name);
        let _lock = self.state.lock("schedules").map_err(unwritable)?;
        // md² takes no lock of ours, and reads only UTF-8.
        let replaced = replace(&self.path, |bytes| {
            change(&decode(bytes.unwrap_or_default())?).map(|text| Some(text.into()))
        });
        replaced.map_err(|refusal| refusal.in_file(&self.name))
    }

    /// `None` if it cannot be found out now.
    pub(super) fn run_status(&self, run_id: &str) -> Option<Status> {
        match Records::new(self.state.clone()).summary(run_id) {
            Ok(run) => Some(run.status),
            Err(error) => {
                (error.kind() == std::io::ErrorKind::NotFound).then_some(Status::Interrupted)
            }
        }
    }

    pub(super) fn recall(&self, key: &str) -> Option<ScheduleStatus> {
        self.state.note(&format!("schedule:{key}"))
    }

    /// Notes a status outside the schedule file, so that restoring an older file does not undo it.
    pub(super) fn remember(&self, key: &str, status: ScheduleStatus) -> Result<(), Refusal> {
        let noted = self.state.write_note(&format!("schedule:{key}"), &status);
        noted.map_err(|error| io_refusal("a schedule's state cannot be noted", &error))
    }
}
