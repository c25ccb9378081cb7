//! From a journal's pages to its lines.

use md2_actions::journal::{JournalEntry, JournalReader, LaterVersion, RunRecord, RunStart};

use super::{Author, Fill, Piece, page_id};
use crate::server::{Attributes, Called, Server, decode, unreadable};

#[derive(Default)]
pub(crate) struct Contents {
    lines: JournalReader,
    /// The leg that wrote the last line.
    pub(crate) last_leg: Option<u32>,
    pub(super) fill: Fill,
    newest: Author,
    unfinished: String,
}

/// What the legs up to `last_leg` have written.
pub(crate) async fn read(server: &Server, run_id: &str, last_leg: u32) -> Called<Contents> {
    let mut contents = Contents::default();
    contents.update(server, run_id, last_leg).await?;
    Ok(contents)
}

impl Contents {
    /// Reads what has been written since the last call.
    pub(crate) async fn update(
        &mut self,
        server: &Server,
        run_id: &str,
        last_leg: u32,
    ) -> Called<()> {
        loop {
            let page = self.fill.page;
            // This is asked first, or the last pieces of this page could be missed.
            let has_next = server.describe(&page_id(run_id, page + 1)).await?.is_some();
            let events = server.events(&page_id(run_id, page)).await?;
            let signals = events.into_iter().filter_map(|event| match event {
                Attributes::WorkflowExecutionSignaledEventAttributes(signal) => Some(signal),
                _ => None,
            });
            for signal in signals.skip(self.fill.pieces) {
                let piece: Piece = decode(signal.input.as_ref())?;
                if piece.author.leg > last_leg {
                    return Ok(());
                }
                self.add(piece).map_err(unreadable)?;
            }
            if !has_next {
                return Ok(());
            }
            self.fill = Fill { page: page + 1, ..Fill::default() };
        }
    }

    pub(crate) fn entries(&self) -> &[JournalEntry] {
        self.lines.entries()
    }

    fn add(&mut self, Piece { author, text, ends_line }: Piece) -> Result<(), LaterVersion> {
        self.fill.pieces += 1;
        self.fill.bytes += text.len();
        // A worker that was taken for lost may still be writing.
        if author < self.newest {
            return Ok(());
        }
        if author > self.newest {
            self.newest = author;
            self.unfinished.clear();
        }
        self.unfinished += &text;
        if ends_line {
            self.lines.add_line(std::mem::take(&mut self.unfinished).as_bytes())?;
            self.last_leg = Some(author.leg);
        }
        Ok(())
    }

    pub(crate) fn into_record(self, is_live: bool) -> Option<RunRecord> {
        let start: RunStart = self.lines.start()?.clone();
        Some(self.lines.into_record(|| start, is_live))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_lost_worker_left_unfinished_or_wrote_late_does_not_count() {
        let start = r#"{"runId":"r","startedAt":"2027-01-01T00:00:00Z","request":{"action":"a"}}"#;
        let mut contents = Contents::default();
        for (attempt, text, ends_line) in [
            (1, start, true),
            (1, r#"{"resumed":"2001"#, false),
            (2, "", false),
            (1, r#"-01-01T00:00:00Z"}"#, true),
            (2, r#"{"resumed":"2002"#, false),
            (1, r#"{"resumed":"2003-01-01T00:00:00Z"}"#, true),
            (2, r#"-01-01T00:00:00Z"}"#, true),
        ] {
            let author = Author { attempt, ..Author::default() };
            contents.add(Piece { author, text: text.into(), ends_line }).unwrap();
        }
        assert_eq!(
            serde_json::json!(contents.into_record(false).unwrap().entries()),
            serde_json::json!([{ "resumed": "2002-01-01T00:00:00.000Z" }])
        );
    }
}
