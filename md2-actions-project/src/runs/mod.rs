//! The run service: it spawns runs, and lets anyone follow a run of any process.
//!
//! Starting, finding, answering and cancelling a run are methods of [`Project`].

mod list;
mod recorded;
mod spawned;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_channel::Receiver;
use md2_actions_core::Refusal;
use md2_actions_runner::{Control, Event, Proposal, Question, Report, Run};
use tokio::sync::watch;

use crate::Project;
pub use list::{ListedRun, RunList};
use recorded::Recorded;

/// How many events may be unread before a follower counts as behind.
const BACKLOG: usize = 32;
/// How many proposals stay in memory.
const KEPT_PROPOSALS: usize = 32;
const POLL: Duration = Duration::from_millis(40);

/// The runs that one part of a program has spawned, such as a window or a client. Clones share them.
///
/// ```
/// use md2_actions_project::{Backpressure, Followed, Project, Runs};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # std::fs::create_dir(folder.path().join("actions"))?;
/// # std::fs::write(folder.path().join("actions/ship.action.yaml"), "steps: [ask: Ship it?]")?;
/// let project = Project::open(folder.path())?;
/// let run = project.start(md2_actions_runner::Request::new("ship").interactive(true)).await?;
/// let control = run.control();
///
/// let mut follower = Runs::new().spawn(run, Backpressure::Skip);
/// while let Some(news) = follower.next().await? {
///     if let Followed::Asked(question) = news {
///         control.reply(&question.id, true.into());
///     }
/// }
/// assert_eq!(project.wait(follower.run_id()).await?.error, None);
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default)]
pub struct Runs(Arc<watch::Sender<State>>);

#[derive(Debug, Default)]
struct State {
    live: HashMap<String, Control>,
    /// Whether all runs are cancelled, and if so whether by force.
    stop: Option<bool>,
    /// The last proposals, by run. Unlike those in the journals, they have their secrets.
    proposals: VecDeque<(String, Box<Proposal>)>,
}

/// What a spawned run does while its [`Follower`] is behind with reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backpressure {
    /// A step that prints waits, so no output is lost. Timeouts and cancels still work.
    Wait,
    /// It goes on, and the follower gets a [`Followed::Gap`] in place of the output.
    Skip,
}

/// What a [`Follower`] learns.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "nearly all are events")]
pub enum Followed {
    /// One of the run's events. An attempt that ended before it could be followed has only its
    /// start, its output and its end. [`Event::RunEnded`] comes whenever the run stops.
    Event(Event),
    /// Some output is left out here, because it came too fast or too long ago.
    Gap,
    /// A question, an approval or a turn waits for a person. [`Control::reply`] and
    /// [`Project::answer`] take the answer.
    Asked(Question),
    /// The question with this id needs no answer any more.
    Closed(String),
}

/// Reads a run's events from its start. Dropping it leaves the run alone.
#[derive(Debug)]
pub struct Follower {
    run_id: String,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Spawned(Receiver<Followed>),
    Recorded(Box<Recorded>),
}

impl Runs {
    /// No runs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Drives a run on a tokio task of its own, until it ends or stops to wait for an answer.
    pub fn spawn(&self, run: Run, backpressure: Backpressure) -> Follower {
        self.spawn_with(run, backpressure, Box::new(|| {}))
    }

    /// Like `spawn`, and calls `on_start` before the run's first step.
    pub(crate) fn spawn_with(
        &self,
        run: Run,
        backpressure: Backpressure,
        on_start: Box<dyn FnOnce() + Send>,
    ) -> Follower {
        let run_id = run.id().to_owned();
        let (sender, receiver) = match backpressure {
            Backpressure::Wait => async_channel::bounded(BACKLOG),
            Backpressure::Skip => async_channel::unbounded(),
        };
        self.0.send_modify(|state| {
            if let Some(force) = state.stop {
                cancel(&run.control(), force);
            }
            state.live.insert(run_id.clone(), run.control());
        });
        let listed = Listed { runs: self.clone(), run_id: run_id.clone() };
        tokio::spawn(spawned::drive(run, sender, listed, on_start));
        Follower { run_id, source: Source::Spawned(receiver) }
    }

    /// Cancels each of these runs, and any that is spawned later. `force` stops their `finally` too.
    pub fn cancel_all(&self, force: bool) {
        self.0.send_modify(|state| {
            state.stop = state.stop.max(Some(force));
            state.live.values().for_each(|control| cancel(control, force));
        });
    }

    /// Whether [`cancel_all`](Self::cancel_all) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.borrow().stop.is_some()
    }

    /// Waits until none of these runs is under way.
    pub async fn all_ended(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.live.is_empty()).await;
    }

    /// As [`Project::wait`]. If the run is one of the last of these, its proposal can be applied even
    /// if that holds a secret.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub async fn wait(&self, project: &Project, run_id: &str) -> Result<Report, Refusal> {
        let _ = self.0.subscribe().wait_for(|state| !state.live.contains_key(run_id)).await;
        let mut report = project.wait(run_id).await?;
        let state = self.0.borrow();
        let kept = state.proposals.iter().find(|(id, _)| id == run_id);
        if let Some(((_, kept), recorded)) = kept.zip(report.proposal.as_mut())
            && kept.text == recorded.text
        {
            recorded.clone_from(kept);
        }
        Ok(report)
    }
}

fn cancel(control: &Control, force: bool) {
    if force { control.force_cancel() } else { control.cancel() }
}

/// Takes a run off the list when it is dropped.
struct Listed {
    runs: Runs,
    run_id: String,
}

impl Listed {
    fn keep_proposal(&self, report: &Report) {
        let Some(proposal) = &report.proposal else { return };
        self.runs.0.send_modify(|state| {
            state.proposals.truncate(KEPT_PROPOSALS - 1);
            state.proposals.push_front((self.run_id.clone(), proposal.clone()));
        });
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.runs.0.send_modify(|state| {
            state.live.remove(&self.run_id);
        });
    }
}

impl Project {
    /// Follows a run, whichever process has it. This never holds the run up. A run that stops to wait
    /// is followed on, once any process has given the answer.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub fn follow(&self, run_id: &str) -> Result<Follower, Refusal> {
        let source = Source::Recorded(Recorded::new(self, run_id)?.into());
        Ok(Follower { run_id: run_id.into(), source })
    }

    /// Waits until a run of any process has ended or stopped to wait, and returns its report.
    ///
    /// # Errors
    /// If there is no such run, or its journal cannot be read.
    pub async fn wait(&self, run_id: &str) -> Result<Report, Refusal> {
        while self.journal().is_live(run_id) {
            tokio::time::sleep(POLL).await;
        }
        self.record(run_id).map(Report::from)
    }
}

impl Follower {
    /// The id of its run.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// Waits for the next news. It is `None` after the run's end. Dropping the future loses nothing.
    ///
    /// # Errors
    /// If the journal of another process's run can no longer be read.
    pub async fn next(&mut self) -> Result<Option<Followed>, Refusal> {
        match &mut self.source {
            Source::Spawned(news) => Ok(news.recv().await.ok()),
            Source::Recorded(recorded) => recorded.next().await,
        }
    }

    /// After the run's end, waits until any process has resumed it. A new
    /// [`Project::follow`] then has all of it. For a spawned run's follower, it never returns.
    pub async fn resumed(&self) {
        match &self.source {
            Source::Spawned(_) => std::future::pending().await,
            Source::Recorded(recorded) => recorded.resumed().await,
        }
    }
}
