//! Adds to the files of one run.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use md2_actions_runner::journal::{JournalEntry, JournalWriter, RunRecord, RunStart, Stored};
use md2_actions_runner::{LockGuard, async_trait};

use super::journal::{FileJournal, outputs_of};

use super::{RUNS, at};

pub(super) struct Writer {
    journal: FileJournal,
    run_id: String,
    /// A run that waits for its turn keeps no file open.
    file: Option<File>,
    /// The end of the last whole line.
    length: u64,
    /// A record in an earlier version, which is written anew before anything is added to it.
    outdated: Option<RunRecord>,
    /// Whether a file has been made since the last sync, whose name must reach the disk too.
    has_new_file: bool,
    has_new_outputs: bool,

    _lock: LockGuard,
}

/// Options to write a file that only its owner can read.
pub(super) fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Writes one line of JSON, and returns the file position after it.
fn write_line(file: &File, entry: &JournalEntry) -> io::Result<u64> {
    let mut buffer = BufWriter::new(file);
    serde_json::to_writer(&mut buffer, entry)?;
    buffer.write_all(b"\n")?;
    buffer.stream_position()
}

impl Writer {
    pub(super) fn new(journal: FileJournal, run_id: &str, length: u64, lock: LockGuard) -> Self {
        Self {
            journal,
            run_id: run_id.into(),
            file: None,
            length,
            outdated: None,
            has_new_file: true,
            has_new_outputs: false,

            _lock: lock,
        }
    }

    /// Writes the first line to an empty file.
    pub(super) fn begin(&mut self, mut file: impl Write, start: &RunStart) -> io::Result<()> {
        let line = start.to_line() + "\n";
        self.length = line.len() as u64;
        file.write_all(line.as_bytes())
    }

    pub(super) fn rewrite_first(&mut self, record: RunRecord) {
        self.outdated = Some(record);
    }

    /// Replaces the journal with one in today's version, or else leaves it as it is.
    fn rewrite(&mut self, path: &Path, record: &RunRecord) -> io::Result<()> {
        let draft = path.with_extension("new");
        let mut write = || {
            let file = private_file().create(true).truncate(true).open(&draft)?;
            self.begin(&file, &record.start)?;
            for entry in record.entries() {
                self.length = write_line(&file, entry)?;
            }
            file.sync_data()?;
            fs::rename(&draft, path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft))).map_err(at(&draft))
    }

    /// Opens the file after its last whole line, and cuts off an incomplete one.
    fn open(&mut self) -> io::Result<File> {
        let path = self.journal.path(&self.run_id)?;
        if let Some(record) = self.outdated.take()
            && let Err(error) = self.rewrite(&path, &record)
        {
            self.outdated = Some(record);
            return Err(error);
        }
        let mut file = File::options().write(true).open(&path).map_err(at(&path))?;
        file.set_len(self.length)?;
        file.seek(SeekFrom::Start(self.length))?;
        Ok(file)
    }
}

#[async_trait]
impl JournalWriter for Writer {
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        // After a full disk, the next line must not be glued to the half of this one.
        self.length = write_line(&file, entry).inspect_err(|_| drop(file.set_len(self.length)))?;
        match entry {
            // A step such as `git clean` may have removed the link to the journals, so it is made
            // again.
            JournalEntry::Ended(_) => drop(self.journal.state.make(RUNS)),
            JournalEntry::Resumed(_) => {}
            _ => self.file = Some(file),
        }
        Ok(())
    }

    async fn store(&mut self, bytes: &[u8]) -> io::Result<Option<Stored>> {
        let path = outputs_of(&self.journal.path(&self.run_id)?);
        let mut file = private_file().create(true).append(true).open(&path).map_err(at(&path))?;
        let offset = file.metadata()?.len();
        let written = file.write_all(bytes).and_then(|()| file.write_all(b"\n"));
        written.inspect_err(|_| drop(file.set_len(offset))).map_err(at(&path))?;
        self.has_new_file |= offset == 0;
        self.has_new_outputs = true;
        Ok(Some(Stored { offset, length: bytes.len() as u64 }))
    }

    async fn sync(&mut self) -> io::Result<()> {
        let path = self.journal.path(&self.run_id)?;
        let has_new_file = std::mem::take(&mut self.has_new_file);
        let has_new_outputs = std::mem::take(&mut self.has_new_outputs);
        let sync = move || {
            // The outputs go first, since the journal refers to them.
            for path in has_new_outputs.then(|| outputs_of(&path)).iter().chain([&path]) {
                let file = File::options().write(true).open(path);
                file.and_then(|file| file.sync_data()).map_err(at(path))?;
            }
            if let Some(folder) = path.parent().filter(|_| has_new_file) {
                // Not every system can sync a folder.
                let _ = File::open(folder).and_then(|folder| folder.sync_all());
            }
            Ok(())
        };
        // A slow disk must not hold up other runs. A run of tools alone may have no runtime.
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => runtime.spawn_blocking(sync).await?,
            Err(_) => sync(),
        }
    }
}
