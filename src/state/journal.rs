//! One file for each run, with one JSON object a line: a header, and then the entries.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::StateFolder;
use crate::{
    Journal, JournalEntry, JournalWriter, LockGuard, Locks, RunRecord, RunStart, Status, Timestamp,
    async_trait,
};

/// A run has the lowest version that can hold it.
const LATEST_VERSION: u64 = 2;

#[derive(Debug, Clone)]
pub(crate) struct FileJournal {
    pub(super) state: StateFolder,
}

#[derive(Serialize, Deserialize)]
struct Header<T> {
    version: u64,
    run: T,
}

struct Writer {
    file: File,
    /// The end of the last whole line.
    length: u64,
    lock_path: PathBuf,
    _lock: LockGuard,
}

pub(super) fn lock_name(run_id: &str) -> String {
    format!("run:{run_id}")
}

impl FileJournal {
    pub(crate) fn new(state: StateFolder) -> Self {
        Self { state }
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.state.0.join("runs")
    }

    pub(super) fn path(&self, run_id: &str) -> io::Result<PathBuf> {
        let is_id = run_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let path = Some(self.folder().join(format!("{run_id}.jsonl"))).filter(|_| is_id);
        path.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    pub(super) fn is_live(&self, run_id: &str) -> bool {
        self.state.is_locked(&lock_name(run_id))
    }

    pub(crate) fn record(&self, run_id: &str) -> io::Result<RunRecord> {
        // Asked first, or a run that ends meanwhile would look interrupted.
        let is_live = self.is_live(run_id);
        Ok(self.read_whole(run_id, is_live)?.0)
    }

    /// The record, and the length of its whole lines.
    pub(super) fn read_whole(&self, run_id: &str, is_live: bool) -> io::Result<(RunRecord, u64)> {
        let mut reader = BufReader::new(File::open(self.path(run_id)?)?);
        let (start, mut length) = read_header(&mut reader, run_id)?;
        let mut entries = Vec::new();
        while let Some(line) = whole_line(&mut reader)? {
            entries.push(serde_json::from_slice(&line)?);
            length += line.len() as u64;
        }
        Ok((RunRecord::new(start, entries, is_live), length))
    }

    fn claim(&self, run_id: &str) -> io::Result<LockGuard> {
        self.state
            .try_lock(&lock_name(run_id))?
            .ok_or_else(|| io::Error::other("it is still running"))
    }

    fn writer(&self, run_id: &str, file: File, length: u64, lock: LockGuard) -> Writer {
        Writer { file, length, lock_path: self.state.lock_path(&lock_name(run_id)), _lock: lock }
    }
}

/// The next line, unless a kill tore it.
fn whole_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then_some(line))
}

/// The run's start, and the length of its line.
pub(super) fn read_header(
    reader: &mut BufReader<File>,
    run_id: &str,
) -> io::Result<(RunStart, u64)> {
    let Some(line) = whole_line(reader)? else {
        // The process died as the run began, so all that is known is when.
        let started_at = Timestamp::from(reader.get_ref().metadata()?.modified()?);
        let start =
            json!({ "runId": run_id, "startedAt": started_at, "request": { "action": "" } });
        return Ok((serde_json::from_value(start)?, 0));
    };
    match serde_json::from_slice::<Header<serde_json::Value>>(&line)? {
        Header { version: 1..=LATEST_VERSION, run } => {
            Ok((serde_json::from_value(run)?, line.len() as u64))
        }
        Header { version, .. } => Err(io::Error::other(format!(
            "its journal has version {version}, from a later release"
        ))),
    }
}

#[async_trait]
impl Journal for FileJournal {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        let (lock, path) = (self.claim(&start.run_id)?, self.path(&start.run_id)?);
        let file = self.state.open(&path, File::options().create_new(true))?;
        let mut writer = self.writer(&start.run_id, file, 0, lock);
        writer
            .write_line(&Header { version: start.version(), run: start })
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Box::new(writer))
    }

    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        let file = File::options().write(true).open(self.path(run_id)?)?;
        let lock = self.claim(run_id)?;
        let (record, length) = self.read_whole(run_id, false)?;
        let mut writer = self.writer(run_id, file, length, lock);
        writer.drop_torn_line()?;
        Ok((record, Box::new(writer)))
    }

    async fn read(&self, run_id: &str) -> io::Result<RunRecord> {
        self.record(run_id)
    }
}

impl Writer {
    fn write_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let write = |file: &File| {
            let mut buffer = BufWriter::new(file);
            serde_json::to_writer(&mut buffer, value)?;
            buffer.write_all(b"\n")?;
            buffer.stream_position().and_then(|end| buffer.flush().map(|()| end))
        };
        // After a full disk, the next line must not be glued to the half of this one.
        self.length = write(&self.file).inspect_err(|_| drop(self.drop_torn_line()))?;
        Ok(())
    }

    fn drop_torn_line(&mut self) -> io::Result<()> {
        self.file.set_len(self.length)?;
        self.file.seek(SeekFrom::Start(self.length)).map(drop)
    }
}

#[async_trait]
impl JournalWriter for Writer {
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()> {
        self.write_line(entry)?;
        if matches!(entry, JournalEntry::Ended(end) if end.status == Status::Completed) {
            // Nobody can resume it, so nobody will race for its lock.
            let _ = fs::remove_file(&self.lock_path);
        }
        Ok(())
    }
}
