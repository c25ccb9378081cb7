//! The watcher's loop.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;
use std::path::PathBuf;
use std::time::Duration;

use async_channel::Sender;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use md2_actions_core::{Code, Context, Diagnostic, Refusal};

use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::cards::{KnownCards, Sighting};
use super::entries::Entries;
use super::files::FileWatch;
use super::runs::{Due, Starter};
use super::{Notice, WatchControl, WatchEvent};
use crate::timetable::Timetable;
use crate::{Project, RunSummary, Runs};

/// How often the wall clock, the schedule file and the locks are looked at.
const TICK: Duration = Duration::from_millis(500);
/// How long changes are gathered, so that one save is one change.
const SETTLE: Duration = Duration::from_millis(80);

pub(super) struct Session {
    project: Project,
    files: FileWatch,
    events: Sender<WatchEvent>,
    entries: Entries,
    fires_schedules: bool,
    /// Whether it has looked for runs that were killed before their `finally`.
    has_named_killed_runs: bool,
    cards: KnownCards,
    busy: HashMap<String, Context>,
    changed_paths: HashSet<PathBuf>,
    written_cards: BTreeSet<PathBuf>,
    settles_at: Option<Instant>,
    /// What was last wrong with the schedule file, so that it is said once.
    schedule_problems: Vec<Diagnostic>,
    timetable: Timetable,
    due: Vec<Due>,
}

impl Session {
    pub(super) fn new(
        project: Project,
        control: WatchControl,
        events: Sender<WatchEvent>,
    ) -> Result<Self, Refusal> {
        let files = FileWatch::new(&project, control)?;
        let (mut cards, mut entries) = (KnownCards::default(), Entries::new());
        cards.update(&project, [project.root()]).iter().for_each(|card| entries.seed(card));
        cards.has_changed = false;
        Ok(Self {
            timetable: Timetable::new(project.schedules().clone(), project.state().clone()),
            project,
            files,
            events,
            entries,
            fires_schedules: true,
            has_named_killed_runs: false,
            cards,
            busy: HashMap::new(),
            changed_paths: HashSet::new(),
            written_cards: BTreeSet::new(),
            settles_at: None,
            schedule_problems: Vec::new(),

            due: Vec::new(),
        })
    }

    pub(super) async fn run(self, mut inbox: UnboundedReceiver<Notice>) {
        let starter = Starter {
            project: self.project.clone(),
            runs: Runs::new(),
            events: self.events.clone(),
        };
        let (queue, due) = mpsc::unbounded();
        // Runs are polled beside the loop, not in it. Otherwise runs that wait to send an event
        // could take the channel's free places while the loop waits for one.
        let runs = due.for_each_concurrent(None, |due| starter.run_to_end(due));
        let listen = async {
            self.listen(&mut inbox, queue).await;
            starter.runs.cancel_all(false);
            if inbox.any(async |notice| matches!(notice, Notice::ForceStop)).await {
                starter.runs.cancel_all(true);
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = listen => {}
            () = runs => {}
        }
    }

    async fn listen(
        mut self,
        inbox: &mut UnboundedReceiver<Notice>,
        starter: UnboundedSender<Due>,
    ) {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let warnings = [self.project.settings_warnings(), &take(&mut self.cards.warnings)].concat();
        self.report(warnings).await;
        loop {
            let settled = sleep_until(self.settles_at.unwrap_or_else(Instant::now));
            tokio::select! {
                biased;
                notice = inbox.next() => match notice {
                    None | Some(Notice::Stop) => break,
                    Some(notice) => self.on_notice(notice).await,
                },
                () = async {}, if !self.written_cards.is_empty() => {
                    let sightings = self.cards.glance(&self.project, take(&mut self.written_cards));
                    self.see(sightings).await;
                }
                () = settled, if self.settles_at.is_some() => self.read_changes().await,
                _ = ticks.tick() => self.tick().await,
            }
            self.due.drain(..).for_each(|due| drop(starter.unbounded_send(due)));
        }
    }

    async fn emit(&mut self, event: WatchEvent) {
        // This cannot fail: the receiver is part of the stream that drives this loop.
        let _ = self.events.send(event).await;
    }

    async fn report(&mut self, problems: Vec<Diagnostic>) {
        if !problems.is_empty() {
            self.emit(WatchEvent::Problem(problems.into())).await;
        }
    }

    async fn on_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Triggers(on) => self.entries.is_firing = on,
            Notice::Schedules(on) => self.fires_schedules = on,

            Notice::Card(card) => self.see(vec![Sighting::now(card)]).await,
            Notice::CheckBusy(card) => self.check_busy(card).await,
            Notice::Files(paths) => self.note(paths),
            Notice::Written(paths) => {
                let cards = paths.iter().filter(|path| self.files.concerns_cards(path));
                self.written_cards.extend(cards.cloned());
                self.note(paths);
            }
            Notice::Problem(refusal) => self.emit(WatchEvent::Problem(refusal)).await,
            Notice::Stop | Notice::ForceStop => {}
        }
    }

    fn note(&mut self, paths: Vec<PathBuf>) {
        paths.iter().for_each(|path| self.files.note(path));
        self.gather(paths);
    }

    fn gather(&mut self, paths: Vec<PathBuf>) {
        self.changed_paths.extend(paths);
        if !self.changed_paths.is_empty() {
            self.settles_at.get_or_insert_with(|| Instant::now() + SETTLE);
        }
    }

    async fn read_changes(&mut self) {
        self.add_new_folders().await;
        let paths = take(&mut self.changed_paths);
        self.settles_at = None;
        if paths.iter().any(|path| self.files.concerns_definitions(path)) {
            self.emit(WatchEvent::Reloaded(self.project.reload())).await;
        }
        if paths.iter().any(|path| self.files.concerns_cards(path)) {
            self.read_cards(&paths).await;
        }
        // A live session may be waiting for a diagram that is among the changed files.
        self.project.runner().changed(&Context::project());
    }

    async fn read_cards(&mut self, paths: &HashSet<PathBuf>) {
        let sightings = self.cards.update(&self.project, paths.iter().map(PathBuf::as_path));
        self.see(sightings).await;
        let warnings = take(&mut self.cards.warnings);
        self.report(warnings).await;
        if take(&mut self.cards.has_changed) {
            self.emit(WatchEvent::Cards(self.cards.all())).await;
        }
    }

    async fn see(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            for entry in self.entries.report(&self.project, &sighting) {
                match entry {
                    Ok(requests) => {
                        self.due.extend(requests.into_iter().map(|it| Due::Trigger(it.into())))
                    }
                    Err(refusal) => self.emit(WatchEvent::Problem(refusal)).await,
                }
            }
        }
    }

    async fn check_busy(&mut self, card: Context) {
        let Some(id) = card.card_id() else { return };
        let busy = self.project.is_busy(&card);
        let was_busy =
            if busy { self.busy.insert(id.into(), card.clone()) } else { self.busy.remove(id) }
                .is_some();
        if busy != was_busy {
            self.emit(WatchEvent::Busy { card, busy }).await;
        }
    }

    async fn add_new_folders(&mut self) {
        match self.files.add_new_folders() {
            Ok(folders) => self.gather(folders),
            Err(refusal) => self.emit(WatchEvent::Problem(refusal)).await,
        }
    }

    async fn tick(&mut self) {
        self.add_new_folders().await;
        let held = self.project.state().held_cards();
        let newly_held = held.iter().filter(|id| !self.busy.contains_key(*id));
        let newly_held = newly_held.filter_map(|id| self.cards.with_id(id));
        for card in newly_held.chain(self.busy.values()).cloned().collect::<Vec<_>>() {
            self.check_busy(card).await;
        }
        let fires = self.fires_schedules || self.entries.is_firing;
        if fires && !std::mem::replace(&mut self.has_named_killed_runs, true) {
            self.name_killed_runs().await;
        }
        if self.fires_schedules {
            self.claim_schedules().await;
        }
    }

    /// A watcher does not run their `finally` itself, since a person may want to resume them.
    async fn name_killed_runs(&mut self) {
        let warning = |RunSummary { run_id, action, .. }| {
            let message = format!("the run {run_id} of `{action}` was killed before its `finally`");
            let help = format!(
                "`{} cancel {run_id}` runs that, and `resume` goes on with the run",
                crate::wording::program()
            );
            Diagnostic::warning(Code::Conflict, message).with_help(help)
        };
        self.report(self.project.runs_owing_finally().into_iter().map(warning).collect()).await;
    }

    async fn claim_schedules(&mut self) {
        let (claims, problems) = self.timetable.claim_due(&self.project.catalog());
        self.due.extend(claims.into_iter().map(|claim| Due::Schedule(claim.into())));
        if problems != self.schedule_problems {
            self.schedule_problems.clone_from(&problems);
            self.report(problems).await;
        }
    }
}
