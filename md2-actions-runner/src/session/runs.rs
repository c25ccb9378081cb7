//! The runs of one client.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use futures::{Stream, StreamExt};
use md2_actions_core::{Code, Refusal};

use super::Inquiry;
use crate::watched::Watched;
use crate::{Control, Event, Report, Run, RunRecord, Status};

/// How many reports stay in memory. Those of older runs are rebuilt from their journals.
const KEPT_REPORTS: usize = 32;
/// The most output that the kept reports hold in all. The rest is read from the journals again.
const KEPT_BYTES: usize = 8 << 20;

/// The runs that a server has under way, and the last that have ended. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Runs(Arc<Watched<State>>);

/// The events of a run that matter to a server that does not show its output.
#[derive(Debug)]
pub enum News {
    /// A line about what the run does now.
    Progress(String),
    /// The run waits for a person.
    Inquiry(Inquiry),
    /// The run has ended. No news follows this.
    Ended(Box<Report>),
}

#[derive(Debug, Default)]
struct State {
    live: HashMap<String, Live>,
    ended: VecDeque<Ended>,
    is_closing: bool,
}

#[derive(Debug)]
struct Live {
    control: Control,
    /// Whether a watcher started it, and so cancels it when the session ends.
    is_watched: bool,
}

#[derive(Debug, Clone)]
struct Ended {
    report: Box<Report>,
    /// The size of its outputs, unless they have been let go.
    bytes: Option<usize>,
}

/// Takes a run off the list when its events are dropped.
struct Listed(Runs, String);

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.0.update(|state| state.live.remove(&self.1));
    }
}

impl Runs {
    /// Registers a run whose events the caller reads. The caller must also call [`end`](Self::end).
    pub fn add(&self, run_id: &str, control: Control, is_watched: bool) {
        self.0.update(|state| {
            if state.is_closing && !is_watched {
                control.cancel();
            }
            state.ended.retain(|ended| ended.report.run_id != run_id);
            state.live.insert(run_id.into(), Live { control, is_watched });
        });
    }

    /// Takes a run off the list, and keeps its report for a while.
    pub fn end(&self, report: Box<Report>) {
        self.0.update(|state| {
            state.live.remove(&report.run_id);
            state.keep(report);
        });
    }

    /// Registers a run until the returned stream of its news is dropped. Nobody is there to send
    /// messages, so a live session is finished after its first turn.
    pub fn follow(&self, run: Run) -> impl Stream<Item = News> + Send + Unpin + use<> {
        let control = run.control();
        self.add(run.id(), control.clone(), false);
        let listed = Listed(self.clone(), run.id().into());
        run.events().filter_map(move |event| {
            let _keep_listed = &listed;
            std::future::ready(match event {
                Event::Queued => Some(News::Progress("Waiting for its turn".into())),
                Event::StepStarted { label, .. } => Some(News::Progress(label)),
                Event::WaitingForInput => {
                    control.finish();
                    None
                }
                Event::RunEnded { report, .. } => Some(News::Ended(report)),
                event => Inquiry::of(event, &control).map(News::Inquiry),
            })
        })
    }

    /// The control of a run that is under way.
    ///
    /// # Errors
    /// If no such run is registered.
    pub fn control(&self, run_id: &str) -> Result<Control, Refusal> {
        let control = self.0.read(|state| Some(state.live.get(run_id)?.control.clone()));
        control.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("no run {run_id} is under way in this session"))
        })
    }

    /// Cancels each run that no watcher started, including any added later.
    pub fn cancel_all(&self) {
        self.0.update(|state| {
            state.is_closing = true;
            let own = state.live.values().filter(|live| !live.is_watched);
            own.for_each(|live| live.control.cancel());
        });
    }

    /// Waits until no run is under way.
    pub async fn all_ended(&self) {
        self.0.wait(|state| state.live.is_empty().then_some(())).await;
    }

    /// Waits for a run's report. What is no longer kept comes from its `record`.
    ///
    /// # Errors
    /// If `record` is needed, and fails.
    pub async fn wait(
        &self,
        run_id: &str,
        record: impl Fn() -> Result<RunRecord, Refusal>,
    ) -> Result<Report, Refusal> {
        let once_ended = |state: &mut State| {
            let kept = || state.ended.iter().find(|ended| ended.report.run_id == run_id).cloned();
            (!state.live.contains_key(run_id)).then(kept)
        };
        match self.0.wait(once_ended).await {
            // Another process may have answered the run's questions since.
            Some(Ended { report, .. })
                if report.status == Status::Waiting && record()?.questions != report.questions =>
            {
                record().map(Report::from)
            }
            Some(Ended { report, bytes: Some(_) }) => Ok(*report),
            Some(Ended { bytes: None, .. }) => record().map(Report::from),
            None => record().map(Report::from),
        }
    }
}

impl State {
    fn keep(&mut self, report: Box<Report>) {
        let largest = report.steps.iter().map(|step| step.bytes()).max().unwrap_or(0);
        let proposed = report.proposal.as_ref().map_or(0, |proposal| proposal.text.len());
        // The run's own output is about as large as one step's.
        let bytes =
            report.steps.iter().map(|step| step.bytes()).sum::<usize>() + largest + proposed;
        self.ended.truncate(KEPT_REPORTS - 1);
        self.ended.push_front(Ended { report, bytes: Some(bytes) });
        let mut room = KEPT_BYTES;
        for Ended { report, bytes } in &mut self.ended {
            *bytes = bytes.filter(|&bytes| bytes <= room);
            match bytes {
                Some(bytes) => room -= *bytes,
                None => (report.steps, report.output, report.proposal) = Default::default(),
            }
        }
    }
}
