//! Keeps the head and the tail of a step's output.

use std::sync::Arc;

use crate::Output;
use crate::journal::Loss;
use crate::secrets::Secrets;

/// A step's stdout and stderr, each within the output limit.
#[derive(Default)]
pub(crate) struct Capture {
    limit: usize,
    /// A cut must not leave a part of one of these, which could not be hidden any more.
    secrets: Arc<Secrets>,
    pub(super) stdout: Ends,
    pub(super) stderr: Ends,
}

/// A text without its middle.
#[derive(Clone, Default)]
pub(super) struct Ends {
    half: usize,
    head: String,
    cut: usize,
    tail: String,
    pub(super) is_not_utf8: bool,
    /// Whether it had lost something before it came here.
    was_cut: bool,
}

impl Capture {
    pub(crate) fn new(limit: usize, secrets: Arc<Secrets>) -> Self {
        Self { limit, secrets, stdout: Ends::new(limit), stderr: Ends::new(limit) }
    }

    pub(super) fn printed(&self) -> Output {
        Output::Printed {
            stdout: self.stdout_text(),
            stderr: self.stderr_text(),
            exact: self.losses() == [None; 2],
        }
    }

    pub(super) fn replace(&mut self, stdout: &str, stderr: &str, exact: bool) {
        for (ends, text) in [(&mut self.stdout, stdout), (&mut self.stderr, stderr)] {
            *ends = Ends { was_cut: !exact, ..Ends::new(self.limit) };
            ends.push(text);
        }
    }

    pub(crate) fn whole_stdout(&self) -> Result<String, String> {
        match self.stdout.loss() {
            None => Ok([self.stdout.head.as_str(), &self.stdout.tail].concat()),
            Some(Loss::NotUtf8) => Err("it is not UTF-8".into()),
            Some(_) => Err(format!("it is larger than the output limit of {} bytes", self.limit)),
        }
    }

    pub(crate) fn stdout_text(&self) -> String {
        self.stdout.clone().into_text(&self.secrets).0
    }

    pub(crate) fn stderr_text(&self) -> String {
        self.stderr.clone().into_text(&self.secrets).0
    }

    /// Why stdout and stderr are not exact, if they are not.
    pub(crate) fn losses(&self) -> [Option<Loss>; 2] {
        [self.stdout.loss(), self.stderr.loss()]
    }

    /// Stdout followed by stderr, and whether the middle was cut.
    pub(crate) fn into_text(self) -> (String, bool) {
        let (mut all, stderr) = (self.stdout, self.stderr);
        all.push(&stderr.head);
        if stderr.cut > 0 {
            all.cut += all.tail.len() + stderr.cut;
            all.tail.clear();
        }
        all.push(&stderr.tail);
        all.into_text(&self.secrets)
    }

    /// Any other text within the limit, and whether the middle was cut.
    pub(crate) fn cap(&self, text: String) -> (String, bool) {
        if text.len() <= self.limit {
            return (text, false);
        }

        let mut ends = Ends::new(self.limit);
        ends.push(&text);
        ends.into_text(&self.secrets)
    }
}

impl Ends {
    fn new(limit: usize) -> Self {
        Self { half: limit.div_ceil(2), ..Self::default() }
    }

    pub(super) fn push(&mut self, text: &str) {
        let room =
            if self.tail.is_empty() && self.cut == 0 { self.half - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head += head;
        // What would be trimmed at once is not copied.
        let skipped =
            tail.floor_char_boundary(tail.len().saturating_sub(self.half.saturating_mul(2)));
        if skipped > 0 {
            self.cut += std::mem::take(&mut self.tail).len() + skipped;
        }
        self.tail += &tail[skipped..];
        // Trimming only at twice the size keeps the copying linear.
        if self.tail.len() / 2 > self.half {
            self.trim_tail(self.half);
        }
    }

    fn trim_tail(&mut self, length: usize) {
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(length));
        self.tail.drain(..excess);
        self.cut += excess;
    }

    fn is_whole(&self) -> bool {
        self.cut == 0 && (self.head.len() + self.tail.len()).div_ceil(2) <= self.half
    }

    fn loss(&self) -> Option<Loss> {
        match self.is_whole() && !self.was_cut {
            true => self.is_not_utf8.then_some(Loss::NotUtf8),
            false => Some(Loss::Cut),
        }
    }

    fn into_text(mut self, secrets: &Secrets) -> (String, bool) {
        const ROOM_FOR_MARK: usize = 64;

        if self.is_whole() {
            // The text is kept for long, and growing has left it with up to twice the room that it needs.
            let mut text = self.head + &self.tail;
            text.shrink_to_fit();
            return (text, self.was_cut);
        }
        self.trim_tail(self.half.saturating_sub(ROOM_FOR_MARK).max(self.half / 2));
        let total = self.head.len() + self.cut + self.tail.len();
        secrets.remove_fragments(&mut self.head, &mut self.tail);
        let cut = total - self.head.len() - self.tail.len();
        (format!("{}\n[… {cut} bytes cut …]\n{}", self.head, self.tail), true)
    }
}
