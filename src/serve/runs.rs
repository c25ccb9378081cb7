//! The runs of one session.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use futures::StreamExt;
use tokio::sync::watch;

use super::Session;
use super::messages::{OutputSkipped, RunEvent};
use crate::watch::runs::events_of;
use crate::{Code, Context, Control, Event, Refusal, Report, Run, Status};

/// Reports of older runs are put together from their journals.
const KEPT_REPORTS: usize = 32;
/// So are the outputs of the reports that are kept, past this size in all.
const KEPT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Runs(watch::Sender<State>);

#[derive(Default)]
struct State {
    live: HashMap<String, Live>,
    ended: VecDeque<Ended>,
    is_closing: bool,
}

struct Ended {
    report: Box<Report>,
    /// The size of its outputs, unless they have been let go.
    bytes: Option<usize>,
}

impl State {
    fn keep(&mut self, report: Box<Report>) {
        let largest = report.steps.iter().map(|step| step.bytes()).max().unwrap_or(0);
        // The run's own output is about as large as one step's.
        let bytes = report.steps.iter().map(|step| step.bytes()).sum::<usize>() + largest;
        self.ended.truncate(KEPT_REPORTS - 1);
        self.ended.push_front(Ended { report, bytes: Some(bytes) });
        let mut room = KEPT_BYTES;
        for Ended { report, bytes } in &mut self.ended {
            *bytes = bytes.filter(|&bytes| bytes <= room);
            match bytes {
                Some(bytes) => room -= *bytes,
                None => (report.steps, report.output) = Default::default(),
            }
        }
    }
}

struct Live {
    control: Control,
    /// Whether the watcher started it, and so cancels it when the session ends.
    is_watched: bool,
    skipped_bytes: usize,
}

impl Runs {
    pub(super) fn add(&self, run_id: &str, control: Control, is_watched: bool) {
        self.0.send_modify(|state| {
            if state.is_closing && !is_watched {
                control.cancel();
            }
            state.ended.retain(|ended| ended.report.run_id != run_id);
            state.live.insert(run_id.into(), Live { control, is_watched, skipped_bytes: 0 });
        });
    }

    pub(super) fn control(&self, run_id: &str) -> Result<Control, Refusal> {
        let control = self.0.borrow().live.get(run_id).map(|live| live.control.clone());
        control.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("no run {run_id} is under way in this session"))
        })
    }

    /// A run that is cancelled twice would not do its `finally`.
    pub(super) fn cancel_all(&self) {
        self.0.send_modify(|state| {
            state.is_closing = true;
            let uncancelled = |live: &&Live| !live.is_watched && !live.control.is_cancelled();
            state.live.values().filter(uncancelled).for_each(|live| live.control.cancel());
        });
    }

    pub(super) async fn all_ended(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.live.is_empty()).await;
    }

    /// Changes how much of a run's output the client has missed, and returns what it was.
    fn skipped(&self, run_id: &str, change: impl FnOnce(usize) -> usize) -> usize {
        let mut before = 0;
        self.0.send_if_modified(|state| {
            if let Some(live) = state.live.get_mut(run_id) {
                before = live.skipped_bytes;
                live.skipped_bytes = change(before);
            }
            false
        });
        before
    }
}

impl Session {
    /// Drives a run on a task of its own, and passes its events on.
    pub(super) fn follow(self: Arc<Self>, run: Run, context: Context) {
        let run_id = run.id().to_owned();
        self.runs.add(&run_id, run.control(), false);
        self.watch.check_busy(context.clone());
        tokio::spawn(async move {
            let events = events_of(run, self.live_events);
            events
                .for_each(async |(step, event)| self.relay(&run_id, step.as_deref(), event))
                .await;
            self.watch.check_busy(context);
        });
    }

    pub(super) fn relay(&self, run_id: &str, step: Option<&str>, event: Event) {
        if let Event::Output { text, .. } | Event::Reasoning { text, .. } = &event
            && self.client.is_behind()
        {
            self.runs.skipped(run_id, |bytes| bytes + text.len());
            return;
        }
        if let bytes @ 1.. = self.runs.skipped(run_id, |_| 0) {
            self.client.notify("run/outputSkipped", &OutputSkipped { run_id, bytes });
        }
        self.client.notify("run/event", &RunEvent { run_id, step, event: &event });
        if let Event::RunEnded { report, .. } = event {
            self.runs.0.send_modify(|state| {
                state.live.remove(run_id);
                state.keep(report);
            });
        }
    }

    pub(super) async fn wait(&self, run_id: &str) -> Result<Report, Refusal> {
        let mut runs = self.runs.0.subscribe();
        if let Ok(state) = runs.wait_for(|state| !state.live.contains_key(run_id)).await
            && let Some(Ended { report, bytes }) = state.ended.iter().find(|it| it.report.run_id == run_id)
            // Another process may have answered it since.
            && (report.status != Status::Waiting || self.project.record(run_id)?.questions == report.questions)
        {
            let mut report = Report::clone(report);
            if bytes.is_none() {
                let recorded = Report::from(self.project.record(run_id)?);
                (report.steps, report.output) = (recorded.steps, recorded.output);
            }
            return Ok(report);
        }
        self.project.record(run_id).map(Report::from)
    }
}
