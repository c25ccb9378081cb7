//! How other processes see and steer a run while it is under way. There is no daemon: the run's own
//! process keeps these files beside the journals.
//!
//! | File | Written by | Holds |
//! |---|---|---|
//! | `live/RUN.events` | the owner | the latest [events](feed) |
//! | `live/RUN.questions` | the owner | what waits for a person |
//! | `inbox/RUN.TOKEN.sent` | anyone | a [cancel or an answer](inbox) |
//!
//! One thread serves all of a project's runs, at intervals. So a run that is over within the first
//! interval costs no file, and no reader or slow disk can hold a run up.

mod feed;
mod inbox;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use md2_actions_runner::Control;
use md2_actions_runner::Observer;
use md2_actions_runner::flow::Question;
use parking_lot::Mutex;

pub(crate) use feed::{FeedLine, FeedReader};
pub(crate) use inbox::{Command, Delivery};

use super::writer::private_file;
use super::{RUNS, StateFolder};
use feed::{Backlog, FeedWriter};
use inbox::Sent;

const INTERVAL: Duration = Duration::from_millis(100);
const LIVE: &str = "live";
const INBOX: &str = "inbox";

/// The runs of one project that this process has under way.
#[derive(Debug, Clone)]
pub(crate) struct LiveRuns {
    state: StateFolder,
    registry: Arc<Mutex<Registry>>,
}

#[derive(Debug, Default)]
struct Registry {
    runs: HashMap<String, Arc<LiveRun>>,
    has_thread: bool,
}

#[derive(Debug)]
struct LiveRun {
    id: String,
    control: Control,
    /// A command from before this was meant for an earlier owner of the run.
    since: SystemTime,
    backlog: Mutex<Backlog>,
    /// `None` once the run has stopped. It is locked while a command is carried out, so that the
    /// process cannot end before it has replied.
    files: Mutex<Option<Files>>,
}

#[derive(Debug, Default)]
struct Files {
    feed: FeedWriter,
    questions: Vec<Question>,
}

/// Takes a run off the list, and removes its files, when it is dropped.
struct Shared(LiveRuns, Arc<LiveRun>);

impl LiveRuns {
    pub(super) fn new(state: StateFolder) -> Self {
        Self { state, registry: Arc::default() }
    }

    /// Keeps a run within reach of other processes, until the result is dropped.
    pub(crate) fn add(&self, run_id: &str, control: &Control) -> Observer {
        let run = Arc::new(LiveRun {
            id: run_id.into(),
            control: control.clone(),
            since: SystemTime::now(),
            backlog: Mutex::default(),
            files: Mutex::new(Some(Files::default())),
        });
        let mut registry = self.registry.lock();
        registry.runs.insert(run_id.into(), run.clone());
        if !registry.has_thread {
            let runs = self.clone();
            // Without a thread the run still works, and whoever sends it a command is told so.
            registry.has_thread = std::thread::Builder::new().spawn(move || runs.serve()).is_ok();
        }
        let shared = Shared(self.clone(), run);
        Box::new(move |event| shared.push(event))
    }

    fn serve(&self) {
        loop {
            std::thread::sleep(INTERVAL);
            let runs = {
                let mut registry = self.registry.lock();
                registry.has_thread = !registry.runs.is_empty();
                registry.runs.clone()
            };
            if runs.is_empty() {
                return;
            }
            let folder = self.state.find(RUNS);
            let live = folder.join(LIVE);
            inbox::serve(&folder.join(INBOX), &live, &runs);
            for run in runs.values() {
                if let Some(files) = &mut *run.files.lock() {
                    run.publish(files, &live);
                }
            }
        }
    }

    pub(crate) fn control(&self, run_id: &str) -> Option<Control> {
        Some(self.registry.lock().runs.get(run_id)?.control.clone())
    }

    /// What waits for a person in a run that any process has under way.
    pub(crate) fn questions(&self, run_id: &str) -> Vec<Question> {
        if let Some(control) = self.control(run_id) {
            return control.questions();
        }
        let bytes = fs::read(questions_file(&self.folder(LIVE), run_id)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// The runs that have files here: those under way for more than a moment, and killed ones.
    pub(crate) fn ids(&self) -> impl Iterator<Item = String> + use<> {
        let files = fs::read_dir(self.folder(LIVE)).into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".events")?.into()))
    }

    pub(crate) fn feed(&self, run_id: &str) -> FeedReader {
        FeedReader::new(feed_file(&self.folder(LIVE), run_id))
    }

    pub(crate) fn send(&self, run_id: &str, command: Command) -> io::Result<Sent> {
        inbox::send(&self.folder(INBOX), run_id, command)
    }

    /// Removes what a killed owner has left. The caller must hold the run's lock.
    pub(super) fn clear(&self, run_id: &str) {
        let live = self.folder(LIVE);
        for file in [feed_file(&live, run_id), questions_file(&live, run_id)] {
            let _ = fs::remove_file(file);
        }
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.state.find(RUNS).join(name)
    }
}

impl LiveRun {
    /// Brings the run's files up to date. A failure costs only the view from elsewhere.
    fn publish(&self, files: &mut Files, folder: &Path) {
        let lines = self.backlog.lock().take(feed::BYTES_PER_INTERVAL);
        let _ = files.feed.append(&feed_file(folder, &self.id), lines);

        let questions = self.control.questions();
        if questions != files.questions {
            let text = serde_json::to_vec(&questions).unwrap_or_default();
            if replace(&questions_file(folder, &self.id), &text).is_ok() {
                files.questions = questions;
            }
        }
    }
}

impl Shared {
    fn push(&self, event: &md2_actions_runner::Event) {
        // A follower takes the end from the journal, once the run has let go of that.
        if !matches!(event, md2_actions_runner::Event::RunEnded { .. }) {
            self.1.backlog.lock().push(event);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Self(runs, run) = self;
        runs.registry.lock().runs.remove(&run.id);
        let Some(mut files) = run.files.lock().take() else { return };
        if files.feed.has_file() {
            // A follower has the file open, and reads it to its end after it is removed.
            let _ = files.feed.close(
                &feed_file(&runs.folder(LIVE), &run.id),
                run.backlog.lock().take(usize::MAX),
            );
        }
        if files.feed.has_file() || !files.questions.is_empty() {
            runs.clear(&run.id);
        }
    }
}

fn feed_file(folder: &Path, run_id: &str) -> PathBuf {
    folder.join(format!("{run_id}.events"))
}

fn questions_file(folder: &Path, run_id: &str) -> PathBuf {
    folder.join(format!("{run_id}.questions"))
}

/// Writes a file whole, since its readers take no lock. The folder of journals must be there.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        let _ = fs::create_dir(folder);
    }
    let draft = path.with_added_extension("new");
    io::Write::write_all(&mut private_file().create(true).truncate(true).open(&draft)?, bytes)?;
    fs::rename(draft, path)
}
