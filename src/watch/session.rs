//! The watcher's loop.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_channel::Sender;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::files::FileWatch;
use super::runs::{Due, run_to_end};
use super::{Notice, WatchControl, WatchEvent};
use crate::{Context, DueSchedule, Project, Refusal, Request, Triggers};

/// How often the wall clock, the schedule file and the locks are looked at.
const TICK: Duration = Duration::from_millis(500);
/// How long changes are gathered, so that one save is one change.
const SETTLE: Duration = Duration::from_millis(80);

pub(super) struct Session {
    project: Project,
    files: FileWatch,
    events: Sender<WatchEvent>,
    triggers: Triggers,
    fires_triggers: bool,
    fires_schedules: bool,
    has_live_events: bool,
    cards: Vec<Context>,
    busy: HashMap<String, Context>,
    changed_paths: HashSet<PathBuf>,
    settles_at: Option<Instant>,
    /// What was last wrong with the schedule file, so that it is said once.
    schedule_problem: Option<Refusal>,
    due: Vec<Due>,
}

impl Session {
    pub(super) fn new(
        project: Project,
        control: WatchControl,
        events: Sender<WatchEvent>,
    ) -> Result<Self, Refusal> {
        let files = FileWatch::new(&project, control)?;
        let (cards, mut triggers) = (project.cards(), Triggers::new());
        cards.iter().for_each(|card| triggers.seed(card));
        Ok(Self {
            project,
            files,
            events,
            triggers,
            fires_triggers: true,
            fires_schedules: true,
            has_live_events: false,
            cards,
            busy: HashMap::new(),
            changed_paths: HashSet::new(),
            settles_at: None,
            schedule_problem: None,
            due: Vec::new(),
        })
    }

    pub(super) async fn run(self, mut inbox: UnboundedReceiver<Notice>) {
        let (project, events) = (self.project.clone(), self.events.clone());
        let ((stop, stops), (starter, due)) = (watch::channel(0), mpsc::unbounded());
        // Beside the loop, not in it: runs that wait to report would take the loop's turn to report.
        let runs = due.for_each_concurrent(None, |due| {
            run_to_end(project.clone(), due, events.clone(), stops.clone())
        });
        let listen = async {
            self.listen(&mut inbox, starter).await;
            stop.send_replace(1);
            inbox
                .any(async |notice| matches!(notice, Notice::Stop))
                .await
                .then(|| stop.send_replace(2));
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
        loop {
            let settled = sleep_until(self.settles_at.unwrap_or_else(Instant::now));
            tokio::select! {
                biased;
                notice = inbox.next() => match notice {
                    None | Some(Notice::Stop) => break,
                    Some(notice) => self.heed(notice).await,
                },
                () = settled, if self.settles_at.is_some() => self.read_changes().await,
                _ = ticks.tick() => self.tick().await,
            }
            self.due.drain(..).for_each(|due| drop(starter.unbounded_send(due)));
        }
    }

    fn start(&mut self, request: Request, schedule: Option<DueSchedule>) {
        self.due.push(Due { request, schedule, has_live_events: self.has_live_events });
    }

    async fn emit(&mut self, event: WatchEvent) {
        // The receiver is part of the stream that drives this.
        let _ = self.events.send(event).await;
    }

    async fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Triggers(on) => self.fires_triggers = on,
            Notice::Schedules(on) => self.fires_schedules = on,
            Notice::LiveEvents(on) => self.has_live_events = on,
            Notice::Card(card) => self.card_changed(&card).await,
            #[cfg(feature = "serve")]
            Notice::CheckBusy(card) => self.check_busy(card).await,
            Notice::Files(paths) => {
                paths.iter().for_each(|path| self.files.note(path));
                self.gather(paths);
            }
            Notice::Problem(refusal) => self.emit(WatchEvent::Problem(refusal)).await,
            Notice::Stop => {}
        }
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
            self.read_cards().await;
        }
        // A diagram may be among the files.
        self.project.runner().changed(&Context::project());
    }

    async fn read_cards(&mut self) {
        let (old, new) = (take(&mut self.cards), self.project.cards());
        let old_by_file: HashMap<_, _> = old.iter().map(|card| (card.get("file"), card)).collect();
        let new_files: HashSet<_> = new.iter().map(|card| card.get("file")).collect();
        let removed: Vec<_> =
            old.iter().filter(|card| !new_files.contains(&card.get("file"))).collect();
        for card in new.iter().filter(|card| old_by_file.get(&card.get("file")) != Some(card)) {
            // A card gets another identity with its first internal id or, lacking one, a new name.
            let mut before = old_by_file.get(&card.get("file")).into_iter().chain(&removed);
            let is_same = |old: &&Context| {
                old.card_id() != card.card_id()
                    && old.get("cardInternalId").is_none()
                    && ["cardId", "state"].iter().all(|key| old.get(key) == card.get(key))
            };
            if before.any(is_same) {
                self.triggers.seed(card);
            }
            self.card_changed(card).await;
        }
        if old != new {
            self.emit(WatchEvent::Cards(new.clone())).await;
        }
        self.cards = new;
    }

    async fn card_changed(&mut self, card: &Context) {
        self.project.runner().changed(card);
        if !self.fires_triggers {
            return self.triggers.seed(card);
        }
        match self.triggers.report(&self.project.catalog(), card, SystemTime::now()) {
            Ok(requests) => requests.into_iter().for_each(|request| self.start(request, None)),
            Err(refusal) => self.emit(WatchEvent::Problem(refusal)).await,
        }
    }

    async fn check_busy(&mut self, card: Context) {
        let Some(id) = card.card_id() else { return };
        let busy = self.project.runner().is_busy(&card);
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
        for card in self.cards.iter().chain(self.busy.values()).cloned().collect::<Vec<_>>() {
            self.check_busy(card).await;
        }
        if !self.fires_schedules {
            return;
        }
        let claimed = self.project.schedules().claim_due();
        let problem = claimed.as_ref().err().cloned();
        if let Some(problem) = problem.clone().filter(|_| problem != self.schedule_problem) {
            self.emit(WatchEvent::Problem(problem)).await;
        }
        self.schedule_problem = problem;
        for due in claimed.unwrap_or_default() {
            match due.request() {
                Ok(request) => self.start(request, Some(due)),
                Err(refusal) => self.emit(WatchEvent::Problem(refusal)).await,
            }
        }
    }
}
