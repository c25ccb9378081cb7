//! Keeps the head and the tail of a step's output.

/// A step's stdout and stderr, each within the output limit.
#[derive(Default)]
pub(crate) struct Capture {
    limit: usize,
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
}

impl Capture {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, stdout: Ends::new(limit), stderr: Ends::new(limit) }
    }

    pub(crate) fn whole_stdout(&self) -> Result<String, String> {
        let Ends { head, cut, tail, .. } = &self.stdout;
        if *cut > 0 {
            return Err(format!("it is larger than the output limit of {} bytes", self.limit));
        }
        Ok([head.as_str(), tail].concat())
    }

    pub(crate) fn stdout_text(&self) -> String {
        self.stdout.clone().into_text().0
    }

    pub(crate) fn stderr_text(&self) -> String {
        self.stderr.clone().into_text().0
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
        all.into_text()
    }

    /// Any other text within the limit, and whether the middle was cut.
    pub(crate) fn cap(&self, text: String) -> (String, bool) {
        if text.len() <= self.limit {
            return (text, false);
        }
        let mut ends = Ends::new(self.limit);
        ends.push(&text);
        ends.into_text()
    }
}

/// Whether a line is the mark that replaces the cut middle of an output.
pub(crate) fn is_cut_mark(line: &str) -> bool {
    let count = line.strip_prefix("[… ").and_then(|rest| rest.strip_suffix(" bytes cut …]"));
    count.is_some_and(|count| count.parse::<usize>().is_ok())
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
        self.tail += tail;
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

    fn into_text(mut self) -> (String, bool) {
        const ROOM_FOR_MARK: usize = 64;
        if self.cut == 0 && (self.head.len() + self.tail.len()).div_ceil(2) <= self.half {
            return (self.head + &self.tail, false);
        }
        self.trim_tail(self.half.saturating_sub(ROOM_FOR_MARK).max(self.half / 2));
        (format!("{}\n[… {} bytes cut …]\n{}", self.head, self.cut, self.tail), true)
    }
}
