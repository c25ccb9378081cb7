//! Stores a run's journal in Temporal, as signals to workflows that do nothing else. Each such
//! workflow is a *page*.
//!
//! A long line is split over several signals, and a long journal over several pages, so none comes
//! near Temporal's limits. Pages stay open until the run ends, so no retention period removes them.

mod reading;

use std::io;
use std::sync::Arc;

use md2_actions::journal::{Journal, JournalEntry, JournalWriter, RunEnd, RunRecord, RunStart};
use md2_actions::storage::Timestamp;
use md2_actions::{Request, async_trait};
use serde::{Deserialize, Serialize};

use tokio::sync::{Mutex, mpsc};
use tonic::Status;

pub(crate) use reading::{Contents, read};

use crate::server::{Called, Purpose, Server};

/// Temporal warns of a payload over 256 KB, and escaping can double a piece.
const PIECE_BYTES: usize = 120_000;
/// Temporal warns of a history over 10 MB, and takes 10,000 signals at most.
const PAGE_BYTES: usize = 4_000_000;
const PAGE_PIECES: usize = 2_000;

/// Which try at which leg wrote a piece. A later try compares as greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Author {
    pub(crate) leg: u32,
    pub(crate) has_left_home: bool,
    pub(crate) attempt: u32,
}

/// One signal, which holds a line or part of one. A journal's first line is a `RunStart`, and each
/// later one a `JournalEntry`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Piece {
    author: Author,
    text: String,
    ends_line: bool,
}

fn page_id(run_id: &str, page: usize) -> String {
    format!("{run_id}/journal/{page}")
}

/// The start of a run that the runner has not begun.
pub(crate) fn unbegun(run_id: &str, request: &Request) -> RunStart {
    RunStart::new(run_id, now(), request.clone())
}

fn now() -> Timestamp {
    std::time::SystemTime::now().into()
}

async fn count_pages(server: &Server, run_id: &str) -> Called<usize> {
    let mut count = 0;
    while server.describe(&page_id(run_id, count)).await?.is_some() {
        count += 1;
    }
    Ok(count)
}

/// Closes a run's pages, so that Temporal deletes them after the namespace's retention period.
pub(crate) async fn close(server: &Server, run_id: &str) -> Called<()> {
    for page in 0..count_pages(server, run_id).await? {
        server.close(&page_id(run_id, page), "").await?;
    }
    Ok(())
}

/// How full the last page is.
#[derive(Debug, Clone, Copy, Default)]
struct Fill {
    page: usize,
    pieces: usize,
    bytes: usize,
}

/// Adds to one journal.
pub(crate) struct PageWriter {
    server: Server,
    run_id: String,
    author: Author,
    fill: Fill,
}

impl PageWriter {
    /// Takes a journal over, or starts it. What earlier authors write from now on does not count.
    pub(crate) async fn claim(
        server: &Server,
        run_id: &str,
        author: Author,
    ) -> Called<(Self, Contents)> {
        let mut contents = Contents::default();
        if !server.start(Purpose::Page, &page_id(run_id, 0), &()).await? {
            let last = count_pages(server, run_id).await?.saturating_sub(1);
            let mark = Piece { author, text: String::new(), ends_line: false };
            server.signal(&page_id(run_id, last), "piece", &mark).await?;
            contents = read(server, run_id, u32::MAX).await?;
        }
        Ok((
            Self { server: server.clone(), run_id: run_id.into(), author, fill: contents.fill },
            contents,
        ))
    }

    /// Writes the whole journal of a run that was cancelled before it began. This needs no
    /// definitions.
    pub(crate) async fn write_cancelled(&mut self, request: &Request) -> Called<()> {
        let end = JournalEntry::Ended(RunEnd::new(md2_actions::Status::Cancelled, now()));
        self.write(&unbegun(&self.run_id, request).to_line()).await?;
        self.write(&serde_json::json!(end).to_string()).await
    }

    async fn write(&mut self, mut line: &str) -> Called<()> {
        while !line.is_empty() {
            if self.fill.pieces >= PAGE_PIECES || self.fill.bytes >= PAGE_BYTES {
                self.fill = Fill { page: self.fill.page + 1, ..Fill::default() };
                self.server
                    .start(Purpose::Page, &page_id(&self.run_id, self.fill.page), &())
                    .await?;
            }
            let (text, rest) = line.split_at(line.floor_char_boundary(PIECE_BYTES));
            let piece =
                Piece { author: self.author, text: text.into(), ends_line: rest.is_empty() };
            if !self.server.signal(&page_id(&self.run_id, self.fill.page), "piece", &piece).await? {
                return Err(Status::failed_precondition("the journal was closed"));
            }
            self.fill.pieces += 1;
            self.fill.bytes += text.len();
            line = rest;
        }
        Ok(())
    }
}

/// The journal of the leg that the current task plays.
#[derive(Clone)]
pub(crate) struct Claimed {
    pub(crate) writer: Arc<Mutex<PageWriter>>,
    pub(crate) record: Option<RunRecord>,
    /// Gets the reason if a line cannot be written.
    pub(crate) faults: mpsc::UnboundedSender<Status>,
}

tokio::task_local! {
    pub(crate) static CLAIMED: Claimed;
}

/// The `Journal` that the runner is given. It uses the current task's [`CLAIMED`].
pub(crate) struct ClaimedJournal;

struct Writer {
    writer: Arc<Mutex<PageWriter>>,
    faults: mpsc::UnboundedSender<Status>,
}

impl Writer {
    fn current() -> Self {
        CLAIMED
            .with(|claimed| Self { writer: claimed.writer.clone(), faults: claimed.faults.clone() })
    }

    /// Writes a line. Returning an error would fail the run, so a failure goes to `faults` and this
    /// waits for ever. The leg then drops the run, and is tried again.
    async fn write(&self, line: String) {
        if let Err(fault) = self.writer.lock().await.write(&line).await {
            let _ = self.faults.send(fault);
            std::future::pending().await
        }
    }
}

#[async_trait]
impl Journal for ClaimedJournal {
    async fn create(&self, start: &RunStart) -> io::Result<Box<dyn JournalWriter>> {
        let writer = Writer::current();
        writer.write(start.to_line()).await;
        Ok(Box::new(writer))
    }

    async fn reopen(&self, run_id: &str) -> io::Result<(RunRecord, Box<dyn JournalWriter>)> {
        Ok((self.read(run_id).await?, Box::new(Writer::current())))
    }

    async fn read(&self, _run_id: &str) -> io::Result<RunRecord> {
        CLAIMED.with(|claimed| claimed.record.clone()).ok_or(io::ErrorKind::NotFound.into())
    }
}

#[async_trait]
impl JournalWriter for Writer {
    async fn append(&mut self, entry: &JournalEntry) -> io::Result<()> {
        self.write(serde_json::to_string(entry)?).await;
        Ok(())
    }
}
