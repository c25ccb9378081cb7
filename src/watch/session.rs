//! The watcher's loop.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_channel::Sender;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::files::FileWatch;
use super::{Cause, Notice, WatchControl, WatchEvent};
use crate::{Context, DueSchedule, Event, Project, Refusal, Request, Status, Triggers};

/// How often the wall clock, the schedule file and the locks are looked at.
const TICK: Duration = Duration::from_millis(500);
/// How long changes are gathered, so that one save is one change.
const SETTLE: Duration = Duration::from_millis(80);

/// A run that is yet to be started.
type Due = (Request, Option<DueSchedule>);

pub(super) struct Session {
    project: Project,
    files: FileWatch,
    events: Sender<WatchEvent>,
    triggers: Triggers,
    fires_triggers: bool,
    fires_schedules: bool,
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
            cards,
            busy: HashMap::new(),
            changed_paths: HashSet::new(),
            settles_at: None,
            schedule_problem: None,
            due: Vec::new(),
        })
    }

    pub(super) async fn run(self, inbox: UnboundedReceiver<Notice>) {
        let (project, events) = (self.project.clone(), self.events.clone());
        let ((stop, stopped), (starter, due)) = (watch::channel(()), mpsc::unbounded());
        // Beside the loop, not in it: runs that wait to report would take the loop's turn to report.
        let runs = due.for_each_concurrent(None, |(request, schedule)| {
            run_to_end(project.clone(), request, schedule, events.clone(), stopped.clone())
        });
        futures::join!(self.listen(inbox, starter).map(|()| drop(stop)), runs);
    }

    async fn listen(mut self, mut inbox: UnboundedReceiver<Notice>, starter: UnboundedSender<Due>) {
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

    async fn emit(&mut self, event: WatchEvent) {
        // The receiver is part of the stream that drives this.
        let _ = self.events.send(event).await;
    }

    async fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Triggers(on) => self.fires_triggers = on,
            Notice::Schedules(on) => self.fires_schedules = on,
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
            Ok(requests) => self.due.extend(requests.into_iter().map(|request| (request, None))),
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
                Ok(request) => self.due.push((request, Some(due))),
                Err(refusal) => self.emit(WatchEvent::Problem(refusal)).await,
            }
        }
    }
}

async fn run_to_end(
    project: Project,
    request: Request,
    schedule: Option<DueSchedule>,
    events: Sender<WatchEvent>,
    mut stopped: watch::Receiver<()>,
) {
    let emit = async |event| drop(events.send(event).await);
    let cause = if schedule.is_some() { Cause::Schedule } else { Cause::Trigger };
    let (action, mut context) = (request.action.clone(), request.context.clone());
    let started = async {
        if cause == Cause::Schedule {
            context = project.current(context.clone())?;
        }
        project.start(request.context(context.clone())).await
    };
    let mut status = Status::Failed;
    match started.await {
        Err(refusal) => emit(WatchEvent::Problem(refusal)).await,
        Ok(run) => {
            let (run_id, control) = (run.id().to_owned(), run.control());
            emit(WatchEvent::Started {
                run_id: run_id.clone(),
                action,
                context,
                cause,
                control: control.clone(),
            })
            .await;
            let mut run = run.events();
            loop {
                let event = tokio::select! {
                    biased;
                    _ = stopped.changed(), if !control.is_cancelled() => {
                        control.cancel();
                        continue;
                    }
                    event = run.next() => event,
                };
                let Some(event) = event else { break };
                if let Event::RunEnded { report, .. } = &event {
                    status = report.status;
                }
                emit(WatchEvent::Run { run_id: run_id.clone(), event }).await;
            }
        }
    }
    if let Some(Err(refusal)) = schedule.map(|schedule| schedule.finish(status)) {
        emit(WatchEvent::Problem(refusal)).await;
    }
}
