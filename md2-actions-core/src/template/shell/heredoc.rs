//! Here-documents.

use std::mem::take;
use std::ops::Range;

use super::{Change, Hazard, Quoting, Scanner, State};

pub(super) struct HereDocument {
    /// The delimiter as it is written after `<<`.
    word: Range<usize>,
    delimiter: Vec<u8>,
    quoted: bool,
    strips_tabs: bool,
}

impl Scanner<'_> {
    /// Reads the delimiter that follows `<<`.
    pub(super) fn announce_here_document(&mut self) -> Result<(), Hazard> {
        let strips_tabs = self.eat("-");
        while self.eat(" ") || self.eat("\t") {}
        let start = self.at;
        let (mut delimiter, mut quote, mut escaped) = (Vec::new(), None, false);
        while let Some(&byte) = self.source.as_bytes().get(self.at) {
            if self.slot_at(self.at) {
                return Err(Hazard { slot: self.slot, place: "in a here-document's delimiter" });
            }
            match (byte, quote) {
                _ if take(&mut escaped) => delimiter.push(byte),
                (b'\\', None) => escaped = true,
                (b'\'' | b'"', None) => quote = Some(byte),
                (_, Some(open)) if byte == open => quote = None,
                (_, None) if b" \t\n;&|()<>".contains(&byte) => break,
                _ => delimiter.push(byte),
            }
            self.at += 1;
        }
        let quoted = delimiter.len() != self.at - start;
        self.pending.push(HereDocument { word: start..self.at, delimiter, quoted, strips_tabs });
        Ok(())
    }

    /// Reads the bodies that start here, as far as the first one that expands variables.
    pub(super) fn enter_here_documents(
        &mut self,
        documents: Vec<HereDocument>,
    ) -> Result<(), Hazard> {
        let mut documents = documents.into_iter();
        while let Some(document) = documents.next() {
            let terminator = self.find_terminator(&document);
            let resume = self.source.len().min(terminator.end + 1);
            if !document.quoted {
                let following = documents.collect();
                return self
                    .push(State::HereDocument { end: terminator.start, resume, following }, None);
            }
            if self.slots.get(self.slot).is_some_and(|slot| slot.start < terminator.start) {
                self.unquote(document.word, terminator)?;
            }
            self.skip_to(resume);
        }
        Ok(())
    }

    /// Steps over the terminator if a body ends here, whatever is still open inside it.
    pub(super) fn leave_here_document(&mut self) -> Result<bool, Hazard> {
        let ends =
            |state: &State| matches!(state, State::HereDocument { end, .. } if self.at >= *end);
        let Some(depth) = self.frames.iter().position(|frame| ends(&frame.state)) else {
            return Ok(false);
        };
        let body = self.frames.drain(depth..).next().map(|frame| frame.state);
        if let Some(State::HereDocument { resume, following, .. }) = body {
            self.skip_to(resume);
            self.enter_here_documents(following)?;
        }
        Ok(true)
    }

    fn skip_to(&mut self, at: usize) {
        self.at = self.at.max(at);
        while let Some(slot) = self.slots.get(self.slot).filter(|slot| slot.start < self.at) {
            self.at = self.at.max(slot.end);
            self.slot += 1;
        }
    }

    /// The line that ends the body, or the end of the source.
    fn find_terminator(&self, document: &HereDocument) -> Range<usize> {
        let mut start = self.at;
        let mut continued = false;
        for line in self.source.as_bytes()[self.at..].split(|&byte| byte == b'\n') {
            let tabs =
                line.iter().take_while(|&&byte| document.strips_tabs && byte == b'\t').count();
            if !continued && line[tabs..] == document.delimiter {
                return start..start + line.len();
            }
            let backslashes = line.iter().rev().take_while(|&&byte| byte == b'\\').count();
            continued = !document.quoted && backslashes % 2 == 1;
            start += line.len() + 1;
        }
        self.source.len()..self.source.len()
    }

    /// A quoted here-document expands nothing, so it becomes an unquoted one with its text escaped.
    fn unquote(&mut self, word: Range<usize>, terminator: Range<usize>) -> Result<(), Hazard> {
        if let Some(place) = self.hazard() {
            return Err(Hazard { slot: self.slot, place });
        }
        let body = &self.source[self.at..terminator.start];
        let mut delimiter = String::from("MD2_END");
        let longest_run = body
            .split("MD2_END")
            .skip(1)
            .map(|rest| rest.len() - rest.trim_start_matches('_').len());
        delimiter += &"_".repeat(longest_run.max().map_or(0, |run| run + 1));
        while self.at < terminator.start {
            match self.slots.get(self.slot).filter(|slot| slot.start == self.at).cloned() {
                Some(slot) if slot.end > terminator.start => {
                    return Err(Hazard { slot: self.slot, place: "across a here-document's end" });
                }
                Some(slot) => {
                    self.edit(slot.clone(), Change::Slot(self.slot, Quoting::HereDocument));
                    self.skip_to(slot.end);
                }
                None => {
                    if b"\\$`".contains(&self.source.as_bytes()[self.at]) {
                        self.escape(self.at);
                    }
                    self.at += 1;
                }
            }
        }
        if !terminator.is_empty() || terminator.start < self.source.len() {
            self.edit(terminator, Change::Code(delimiter.clone()));
        }
        self.edit(word, Change::Code(delimiter));
        Ok(())
    }
}
