//! Which occurrences of the actions' own `schedule` are due, among all watchers of a project.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, SystemTime};

use md2_actions_core::{Action, Catalog, Recurrence, Refusal};
use md2_actions_runner::{LockGuard, Locks, Status, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::io_refusal;
use crate::state::{Records, StateFolder};

/// A noted time more than this far in the future came from a wrong clock, and is ignored.
const LONGEST_SETBACK: Duration = Duration::from_secs(24 * 60 * 60);

/// An action that has a `schedule`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RecurringRun {
    /// The action's id.
    pub action: String,
    /// The schedule's cron expression.
    pub cron: String,
    /// The schedule's time zone, or `None` for the local one.
    pub timezone: Option<String>,
    /// When the schedule is next due.
    pub next: Option<Timestamp>,
}

impl RecurringRun {
    pub(crate) fn all(catalog: &Catalog, now: SystemTime) -> Vec<Self> {
        let describe = |(action, schedule): (&Action, &Recurrence)| Self {
            action: action.id.clone(),
            cron: schedule.cron().into(),
            timezone: schedule.timezone().map(String::from),
            next: schedule.next_after(now).map(Timestamp::from),
        };
        scheduled(catalog).map(describe).collect()
    }
}

fn scheduled(catalog: &Catalog) -> impl Iterator<Item = (&Action, &Recurrence)> {
    catalog.actions().filter_map(|action| Some((&**action, action.schedule.as_ref()?)))
}

/// What the watchers share about one action. Only the holder of its lock writes it.
#[derive(Serialize, Deserialize)]
struct Note {
    cron: String,
    timezone: Option<String>,
    /// No occurrence up to here is left to fire.
    until: Timestamp,
    last_run: Option<String>,
}

/// One watcher's view of the schedules.
pub(crate) struct Recurring {
    state: StateFolder,
    /// For each action, the time in which there is no need to read its note again.
    quiet: HashMap<String, (Recurrence, std::ops::Range<SystemTime>)>,
}

/// The right to start one run. While it is held, the action's other occurrences are skipped.
pub(crate) struct Occurrence {
    pub(crate) action: String,
    note: Note,
    state: StateFolder,
    _lock: LockGuard,
}

impl Recurring {
    pub(crate) fn new(state: StateFolder) -> Self {
        Self { state, quiet: HashMap::new() }
    }

    /// Claims the occurrences that are due by the wall clock. Call it often, rather than from one
    /// long timer, which would not notice that the machine slept.
    pub(crate) fn claim(
        &mut self,
        catalog: &Catalog,
        now: SystemTime,
    ) -> Result<Vec<Occurrence>, Refusal> {
        let mut due = Vec::new();
        self.forget_removed(catalog).map_err(unwritable)?;
        for (action, schedule) in scheduled(catalog) {
            let known = self.quiet.get(&action.id);
            if known.is_some_and(|(known, quiet)| known == schedule && quiet.contains(&now)) {
                continue;
            }
            let locked = self.state.try_lock(&name_of(&action.id), None).map_err(unwritable)?;
            // Another watcher holds the lock. The next call tries again, in case that watcher is
            // killed before it fires.
            let Some(lock) = locked else { continue };
            due.extend(self.look(&action.id, schedule, now, lock).map_err(unwritable)?);
            let next = schedule.next_after(now).unwrap_or(now + LONGEST_SETBACK);
            self.quiet.insert(action.id.clone(), (schedule.clone(), now..next));
        }
        Ok(due)
    }

    /// Resets the notes of removed schedules, so that one that is added again does not catch up on
    /// the time between.
    fn forget_removed(&mut self, catalog: &Catalog) -> io::Result<()> {
        let is_removed = |id: &String, _: &mut _| match catalog.entry(id) {
            Ok(entry) => entry.disabled.is_none() && entry.action.schedule.is_none(),
            Err(_) => true,
        };
        for (id, _) in self.quiet.extract_if(is_removed) {
            let name = name_of(&id);
            if let Some(_lock) = self.state.try_lock(&name, None)?
                && let Some(note) = self.state.note::<Note>(&name)
            {
                self.state.write_note(&name, &Note { cron: String::new(), ..note })?;
            }
        }
        Ok(())
    }

    fn look(
        &self,
        id: &str,
        schedule: &Recurrence,
        now: SystemTime,
        lock: LockGuard,
    ) -> io::Result<Option<Occurrence>> {
        let earlier: Option<Note> = self.state.note(&name_of(id));
        let last_run = earlier.as_ref().and_then(|note| note.last_run.clone());
        let is_credible = |time: &SystemTime| *time <= now + LONGEST_SETBACK;
        let is_same = |note: &Note| {
            (&*note.cron, note.timezone.as_deref()) == (schedule.cron(), schedule.timezone())
        };
        let noted = earlier.filter(is_same).map(|note| note.until.into()).filter(is_credible);
        let busy_until =
            last_run.as_ref().and_then(|run| self.busy_until(run, now)).filter(is_credible);
        let until = noted.unwrap_or(now).max(busy_until.unwrap_or(SystemTime::UNIX_EPOCH));

        let note = Note {
            cron: schedule.cron().into(),
            timezone: schedule.timezone().map(String::from),
            until: until.max(now).into(),
            last_run,
        };
        self.state.write_note(&name_of(id), &note)?;
        let is_due = schedule.next_after(until).is_some_and(|next| next <= now);
        Ok(is_due.then(|| Occurrence {
            action: id.into(),
            note,
            state: self.state.clone(),
            _lock: lock,
        }))
    }

    fn busy_until(&self, run_id: &str, now: SystemTime) -> Option<SystemTime> {
        let run = Records::new(self.state.clone()).summary(run_id).ok()?;
        match run.status {
            Status::Running | Status::Waiting => Some(now),
            _ => run.ended_at.map(SystemTime::from),
        }
    }
}

impl Occurrence {
    /// Ends the programs that the last run has left, if its watcher was killed.
    pub(crate) async fn stop_orphans(&self) {
        let journal = Records::new(self.state.clone());
        let Some(run_id) = &self.note.last_run else { return };
        if journal.summary(run_id).is_ok_and(|run| run.status == Status::Interrupted)
            && let Some(ended) = self.state.ended_attempts(run_id)
        {
            md2_actions_backends::processes::stop_orphans(run_id, ended).await;
        }
    }

    /// Records the run that this occurrence started, so that other watchers skip occurrences while
    /// it waits for an answer, even after this process has ended.
    pub(crate) fn began(&mut self, run_id: &str) -> Result<(), Refusal> {
        self.note.last_run = Some(run_id.into());
        self.state.write_note(&name_of(&self.action), &self.note).map_err(unwritable)
    }
}

fn name_of(action: &str) -> String {
    format!("recurring:{action}")
}

fn unwritable(error: io::Error) -> Refusal {
    io_refusal("a schedule's state cannot be noted", &error)
}

#[cfg(test)]
mod tests {
    use md2_actions_core::Host;
    use md2_actions_runner::testing::FakeClock;
    use md2_actions_runner::{Clock, Runner};

    use super::*;

    const HOUR: Duration = Duration::from_secs(60 * 60);

    /// Two watchers of one project.
    struct Night {
        clock: FakeClock,
        watchers: [Recurring; 2],
        catalog: Catalog,
        state: StateFolder,
        _root: tempfile::TempDir,
    }

    fn catalog(cron: &str) -> Catalog {
        let flow = format!(
            "{{ steps: [ask: Go on?], schedule: {{ cron: '{cron}', timezone: Europe/Berlin }} }}"
        );
        Catalog::from_texts(Host::new(), [("a.action.yaml", flow)])
    }

    impl Night {
        fn new(cron: &str, start: &str) -> Self {
            let root = tempfile::tempdir().unwrap();
            let watchers = [(); 2].map(|()| Recurring::new(StateFolder::new(root.path())));
            let (clock, state) = (FakeClock::new(), StateFolder::new(root.path()));
            let mut night = Self { clock, watchers, catalog: catalog(cron), state, _root: root };
            assert_eq!(night.fired_at(start), 0);
            night
        }

        fn claim(&mut self) -> Vec<Occurrence> {
            let (catalog, now) = (&self.catalog, self.clock.now());
            self.watchers
                .iter_mut()
                .flat_map(|watcher| watcher.claim(catalog, now).unwrap())
                .collect()
        }

        fn set_clock(&mut self, time: &str) {
            self.clock.set(humantime::parse_rfc3339(&format!("{time}:00Z")).unwrap());
        }

        fn fired_at(&mut self, time: &str) -> usize {
            self.set_clock(time);
            self.claim().len()
        }

        /// The times, in UTC, at which it fires in the next six hours.
        fn firings(&mut self) -> Vec<String> {
            let mut times = Vec::new();
            for _ in 0..36 {
                self.clock.advance(HOUR / 6);
                let time = Timestamp::from(self.clock.now()).to_string()[11..16].to_owned();
                times.extend(self.claim().iter().map(|_| time.clone()));
            }
            times
        }
    }

    #[test]
    fn a_skipped_time_fires_when_the_clocks_have_changed() {
        let firings = |cron| Night::new(cron, "2027-03-27T22:00").firings();
        assert_eq!(firings("30 2 * * *"), ["01:00"]);
        assert_eq!(firings("0,30 2,3 * * *"), ["01:00", "01:30"]);
        assert_eq!(firings("0 */2 * * *"), ["23:00", "01:00", "02:00", "04:00"]);
    }

    #[test]
    fn a_repeated_time_fires_once_and_an_hourly_one_goes_on() {
        let firings = |cron| Night::new(cron, "2027-10-30T22:00").firings();
        assert_eq!(firings("30 2 * * *"), ["00:30"]);
        assert_eq!(firings("*/30 2 * * *"), ["00:00", "00:30"]);
        assert_eq!(firings("30 * * * *"), ["22:30", "23:30", "00:30", "01:30", "02:30", "03:30"]);
        assert_eq!(Night::new("30 2 * * *", "2027-10-31T01:10").firings(), [""; 0]);
    }

    #[test]
    fn a_sleep_makes_one_run_unless_the_schedule_has_changed() {
        let mut night = Night::new("0 3 * * *", "2027-01-01T00:00");
        assert_eq!(
            [night.fired_at("2027-01-09T12:00"), night.fired_at("2027-01-09T12:01")],
            [1, 0]
        );
        night.watchers = [(); 2].map(|()| Recurring::new(night.state.clone()));
        assert_eq!(night.fired_at("2027-01-19T12:00"), 1);
        night.catalog = catalog("0 4 * * *");
        assert_eq!(
            [night.fired_at("2027-01-29T12:00"), night.fired_at("2027-01-30T03:00")],
            [0, 1]
        );
    }

    #[test]
    fn a_schedule_that_was_removed_is_new_again() {
        let mut night = Night::new("0 3 * * *", "2027-01-01T00:00");
        let scheduled =
            std::mem::replace(&mut night.catalog, Catalog::from_values(Host::new(), []));
        assert_eq!(night.fired_at("2027-01-02T12:00"), 0);
        night.catalog = scheduled;
        assert_eq!(night.fired_at("2027-01-09T12:00"), 0);
    }

    #[test]
    fn a_clock_that_is_set_back_repeats_nothing_unless_it_was_far_off() {
        let mut night = Night::new("0 3 * * *", "2027-01-01T00:00");
        let times =
            ["2027-01-01T02:00", "2027-01-01T00:30", "2027-01-01T02:00", "2027-01-02T02:00"];
        assert_eq!(times.map(|time| night.fired_at(time)), [1, 0, 0, 1]);
        let times = ["2099-01-01T12:00", "2027-01-02T12:00", "2027-01-03T02:00"];
        assert_eq!(times.map(|time| night.fired_at(time)), [1, 0, 1]);
    }

    #[tokio::test]
    async fn an_occurrence_is_skipped_while_the_last_one_runs_or_waits() {
        let mut night = Night::new("0 3 * * *", "2027-01-01T00:00");
        let journal = Records::new(night.state.clone());
        let runner = Runner::builder().clock(night.clock.clone()).journal(journal).build();
        night.set_clock("2027-01-01T02:00");
        let mut first = night.claim().remove(0);
        let run = runner.start(&night.catalog, "a").await.unwrap();
        first.began(run.id()).unwrap();
        assert_eq!(night.fired_at("2027-01-02T02:00"), 0);

        let waiting = run.await;
        drop(first);
        assert_eq!((waiting.status, night.fired_at("2027-01-03T02:00")), (Status::Waiting, 0));
        night.set_clock("2027-01-05T12:00");
        runner.cancel(&night.catalog, &waiting.run_id).await.unwrap().await;
        assert_eq!(
            [night.fired_at("2027-01-05T13:00"), night.fired_at("2027-01-06T02:00")],
            [0, 1]
        );
    }
}
