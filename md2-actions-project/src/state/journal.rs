//! One file for each run, with one JSON object a line, and one beside it for the run's large outputs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use md2_actions_runner::journal::{
    Journal, JournalReader, JournalWriter, RunRecord, RunStart, Stored,
};
use md2_actions_runner::{LockGuard, Locks, Request, Status, async_trait};

use super::writer::{Writer, private_file};
use super::{RUNS, StateFolder, at};

#[derive(Debug, Clone)]
pub(crate) struct FileJournal {
    pub(super) state: StateFolder,
}

/// All that a journal's file holds.
struct Contents {
    record: RunRecord,
    /// The end of its last whole line.
    length: u64,
    is_outdated: bool,
}

pub(super) fn lock_name(run_id: &str) -> String {
    format!("run:{run_id}")
}

impl FileJournal {
    pub(crate) fn new(state: StateFolder) -> Self {
        Self { state }
    }

    pub(super) fn path(&self, run_id: &str) -> io::Result<PathBuf> {
        path_in(&self.state.find(RUNS), run_id)
    }

    /// The size of a run's journal, which grows whenever the run goes on.
    pub(crate) fn length(&self, run_id: &str) -> io::Result<u64> {
        Ok(self.path(run_id)?.metadata()?.len())
    }

    pub(crate) fn is_live(&self, run_id: &str) -> bool {
        self.state.is_locked(&lock_name(run_id))
    }

    /// A run's record, without the outputs that are stored apart.
    pub(crate) fn record(&self, run_id: &str) -> io::Result<RunRecord> {
        // The lock is checked before the file is read, or a run that ends in between would look
        // interrupted.
        Ok(self.contents(run_id, self.is_live(run_id))?.record)
    }

    /// Whether a run whose lock the caller holds must be kept.
    pub(super) fn is_needed(&self, run_id: &str) -> io::Result<bool> {
        match self.summary_of_held(run_id)?.status {
            Status::Waiting => Ok(true),
            Status::Interrupted => {
                Ok(super::records::is_needed(&self.contents(run_id, false)?.record))
            }
            _ => Ok(false),
        }
    }

    pub(super) fn remove(&self, run_id: &str) -> io::Result<()> {
        let path = self.path(run_id)?;
        match fs::remove_file(outputs_of(&path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => fs::remove_file(path),
        }
    }

    fn contents(&self, run_id: &str, is_live: bool) -> io::Result<Contents> {
        let path = self.path(run_id)?;
        let mut file = BufReader::new(File::open(&path)?);
        let (mut reader, mut length) = (JournalReader::new(), 0);
        while let Some(line) = whole_line(&mut file)? {
            reader.add_line(&line).map_err(io::Error::other)?;
            length += line.len() as u64;
        }
        let is_outdated = reader.is_outdated();
        let mut record = reader.into_record(|| unknown_start(run_id, file.get_ref()), is_live);
        if length == 0 {
            record.set_damage("its journal has no whole line".into());
        }
        if let Some(damage) = &mut record.damage {
            *damage += &format!(" ({})", path.display());
        }
        Ok(Contents { record, length, is_outdated })
    }

    fn claim(&self, run_id: &str) -> io::Result<LockGuard> {
        let lock = self.state.try_lock(&lock_name(run_id), None)?;
        lock.ok_or_else(|| io::Error::other("it is still running"))
    }
}

pub(super) fn path_in(runs: &Path, run_id: &str) -> io::Result<PathBuf> {
    let is_id = run_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let path = Some(runs.join(format!("{run_id}.jsonl"))).filter(|_| is_id);
    path.ok_or_else(|| io::ErrorKind::NotFound.into())
}

/// The file of the large outputs that belong to a journal.
pub(super) fn outputs_of(journal: &Path) -> PathBuf {
    journal.with_extension("outputs")
}

/// The next line, or `None` at the end or if a killed process left it incomplete.
pub(super) fn whole_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then_some(line))
}

/// The start of a run whose first line is missing or damaged. All that is known is about when.
pub(super) fn unknown_start(run_id: &str, file: &File) -> RunStart {
    let time = file.metadata().and_then(|it| it.created().or_else(|_| it.modified()));
    RunStart::new(run_id, time.unwrap_or(UNIX_EPOCH).into(), Request::new(""))
}

#[async_trait]
impl Journal for FileJournal {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        let (run_id, runs) = (&start.run_id, self.state.make(RUNS)?);
        let (lock, path) = (self.claim(run_id)?, path_in(&runs, run_id)?);
        let create = || private_file().create_new(true).open(&path).map_err(at(&path));
        let file = self.state.add_run(&runs, run_id, create)?;
        let mut writer = Writer::new(self.clone(), run_id, 0, lock);
        writer.begin(file, start).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Box::new(writer))
    }

    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        // An unknown run must leave no lock behind.
        File::options().write(true).open(self.path(run_id)?)?;
        let lock = self.claim(run_id)?;

        let Contents { record, length, is_outdated } = self.contents(run_id, false)?;
        let mut writer = Writer::new(self.clone(), run_id, length, lock);
        // A line that cannot be read must stay, for whoever wants to mend it.
        if length == 0 || (is_outdated && record.damage.is_none()) {
            writer.rewrite_first(record.clone());
        }
        Ok((record, Box::new(writer)))
    }

    async fn read(&self, run_id: &str) -> io::Result<RunRecord> {
        self.record(run_id)
    }

    fn load(&self, run_id: &str, Stored { offset, length }: Stored) -> io::Result<Vec<u8>> {
        let path = outputs_of(&self.path(run_id)?);
        let mut file = File::open(&path).map_err(at(&path))?;
        let mut bytes = Vec::with_capacity(length.min(file.metadata()?.len()) as usize);
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
