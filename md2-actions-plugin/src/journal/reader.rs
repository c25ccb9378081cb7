//! From a journal's lines to its record.

use serde::Deserialize;
use serde_json::Value;

use super::import::{self, Importer};
use super::{JournalEntry, RunRecord, RunStart, VERSION};

/// Reads the lines of one journal, in any version up to this release's.
///
/// A line that cannot be read is passed over, and the record then has [`damage`](RunRecord::damage).
///
/// ```
/// use md2_actions_plugin::journal::{JournalReader, RunStart};
/// use md2_actions_plugin::{Request, Status};
///
/// let start = RunStart::new("first", std::time::UNIX_EPOCH.into(), Request::new("greet"));
/// let mut reader = JournalReader::new();
/// reader.add_line(start.to_line().as_bytes())?;
/// reader.add_line(br#"{"ended":{"status":"cancelled","endedAt":"2030-01-01T00:00:00Z"}}"#)?;
///
/// let record = reader.into_record(|| unreachable!(), false);
/// assert_eq!((record.start, record.status), (start, Status::Cancelled));
/// # Ok::<(), md2_actions_plugin::journal::LaterVersion>(())
/// ```
#[derive(Debug, Default)]
pub struct JournalReader {
    start: Option<RunStart>,
    entries: Vec<JournalEntry>,
    /// Present if the first line has an earlier version.
    importer: Option<Importer>,
    lines: usize,
    damaged_line: Option<usize>,
}

/// A journal that only a later release can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("its journal has version {0}, from a later release")]
pub struct LaterVersion(u64);

#[derive(Deserialize)]
struct Header {
    version: u64,
    #[serde(default)]
    run: Value,
}

impl JournalReader {
    /// A reader that has had no line.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the next line, which must be whole.
    ///
    /// # Errors
    /// If it is the first, and is from a later release.
    pub fn add_line(&mut self, line: &[u8]) -> Result<(), LaterVersion> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        let is_first = self.start.is_none() && self.damaged_line.is_none();
        self.lines += 1;
        let read = match &mut self.importer {
            _ if line.is_empty() => Ok(()),
            _ if is_first => self.read_header(line)?,
            Some(importer) => importer.read(line, &mut self.entries),
            None => serde_json::from_slice(line).map(|entry| self.entries.push(entry)),
        };
        if read.is_err() {
            self.damaged_line.get_or_insert(self.lines);
        }
        Ok(())
    }

    fn read_header(&mut self, line: &[u8]) -> Result<serde_json::Result<()>, LaterVersion> {
        let header = serde_json::from_slice(line).or_else(|_| {
            let run = serde_json::from_slice(line)?;
            Ok(Header { version: import::version_of_bare_start(&run), run })
        });
        let start = match header {
            Ok(Header { version: VERSION, run }) => serde_json::from_value(run),
            Ok(Header { version: version @ ..VERSION, run }) => {
                self.importer = Some(Importer::new(version));
                import::start(run, version)
            }
            Ok(Header { version, .. }) => return Err(LaterVersion(version)),
            Err(error) => Err(error),
        };
        Ok(start.map(|start| self.start = Some(start)))
    }

    /// The run's start, once its line has been read.
    pub fn start(&self) -> Option<&RunStart> {
        self.start.as_ref()
    }

    /// The entries that have been read.
    pub fn entries(&self) -> &[JournalEntry] {
        &self.entries
    }

    /// Whether the journal's first line has an earlier version than the one that is written.
    pub fn is_outdated(&self) -> bool {
        self.importer.is_some()
    }

    /// The record. `unknown_start` stands in for a first line that is missing or damaged.
    pub fn into_record(self, unknown_start: impl FnOnce() -> RunStart, is_live: bool) -> RunRecord {
        let start = self.start.unwrap_or_else(unknown_start);
        let mut record = RunRecord::new(start, self.entries, is_live);
        if let Some(line) = self.damaged_line {
            record.set_damage(format!("line {line} of its journal is damaged"));
        }
        record
    }
}
