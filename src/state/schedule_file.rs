use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::tz::TimeZone;
use md2_actions_core::internal::read_text;

use super::{FileJournal, StateFolder, write_atomically};
use crate::{Code, Limits, Refusal, ScheduleStore, Status, in_file, io_refusal};

/// md²'s `.md2-schedules.json`, in the actions folder.
pub(crate) struct ScheduleFile {
    path: PathBuf,
    /// The path as diagnostics show it.
    name: String,
    state: StateFolder,
}

impl ScheduleFile {
    pub(crate) fn new(root: &Path, actions_folder: &str, state: StateFolder) -> Self {
        let name =
            format!("{actions_folder}/.md2-schedules.json").trim_start_matches('/').to_owned();
        Self { path: root.join(&name), name, state }
    }
}

impl ScheduleStore for ScheduleFile {
    fn read(&self) -> Result<String, Refusal> {
        match read_text(&self.path, Limits::default().output_bytes) {
            Err(refusal) if refusal.has(Code::NotFound) => Ok(String::new()),
            text => text.map_err(|refusal| in_file(refusal, &self.name)),
        }
    }

    fn update(
        &self,
        change: &mut dyn FnMut(&str) -> Result<String, Refusal>,
    ) -> Result<(), Refusal> {
        let unwritable = |error| in_file(io_refusal("cannot be written", &error), &self.name);
        let _lock = self.state.lock("schedules").map_err(unwritable)?;
        let text = change(&self.read()?).map_err(|refusal| in_file(refusal, &self.name))?;
        write_atomically(&self.path, text.as_bytes()).map_err(unwritable)
    }

    fn run_status(&self, run_id: &str) -> Option<Status> {
        match FileJournal::new(self.state.clone()).summary(run_id) {
            Ok(run) => Some(run.status),
            Err(error) => {
                (error.kind() == std::io::ErrorKind::NotFound).then_some(Status::Interrupted)
            }
        }
    }

    fn parse_time(&self, text: &str) -> Option<SystemTime> {
        parse_time(text, TimeZone::system)
    }
}

/// Without an offset a time is local. Where the clocks change, one that is skipped moves forward,
/// and one that comes twice is the first.
fn parse_time(text: &str, zone: impl FnOnce() -> TimeZone) -> Option<SystemTime> {
    let text = Some(text.trim()).filter(|text| text.contains(':'))?;
    let local = || zone().to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(local)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_times_follow_daylight_saving() {
        let paris = || TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let utc =
            |text| parse_time(text, paris).map(|time| crate::Timestamp::from(time).to_string());
        for (text, expected) in [
            ("2027-01-15 09:00", "2027-01-15T08:00:00.000Z"),
            ("2027-07-15T09:00:30", "2027-07-15T07:00:30.000Z"),
            ("2027-03-28 02:30", "2027-03-28T01:30:00.000Z"),
            ("2027-10-31 02:30", "2027-10-31T00:30:00.000Z"),
            (" 2027-07-15 09:00-04:00 ", "2027-07-15T13:00:00.000Z"),
        ] {
            assert_eq!(utc(text).as_deref(), Some(expected), "{text}");
        }
        for text in ["tomorrow", "2027-07-15", "2027-02-30 09:00", "09:00"] {
            assert_eq!(utc(text), None, "{text}");
        }
    }
}
