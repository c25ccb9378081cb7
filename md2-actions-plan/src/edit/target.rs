//! The text that an action is started on.

use std::ops::Range;
use std::sync::Arc;

use md2_actions_core::{Apply, Context};

use super::tracking::follow;
use super::{Edit, NotApplied, Proposal};

/// An editor's text at one moment. Cloning it is cheap.
#[derive(Debug, Clone)]
#[must_use]
pub struct Buffer {
    text: Arc<str>,
    file: Option<String>,
    language: Option<String>,
    is_saved: bool,
}

/// A selection in a [`Buffer`], or its whole text. Keep it until the run has ended.
#[derive(Debug, Clone)]
pub struct Target {
    buffer: Buffer,
    /// The selected bytes or, if `is_whole`, an empty range at the cursor.
    range: Range<usize>,
    is_whole: bool,
}

impl Buffer {
    /// A text that has no file, and counts as unsaved.
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        Self { text: text.into(), file: None, language: None, is_saved: false }
    }

    /// Sets the buffer's path, relative to the project's root. The file need not exist.
    pub fn file(self, path: impl Into<String>) -> Self {
        Self { file: Some(path.into()), ..self }
    }

    /// Sets the editor's language id.
    pub fn language(self, id: impl Into<String>) -> Self {
        Self { language: Some(id.into()), ..self }
    }

    /// Says whether its file holds the same text.
    pub fn saved(self, is_saved: bool) -> Self {
        Self { is_saved, ..self }
    }

    /// Targets the selection of these bytes. The range may be empty, or run backwards.
    pub fn selection(self, range: Range<usize>) -> Target {
        let [start, end] = [range.start, range.end].map(|offset| self.place(offset));
        Target { buffer: self, range: start.min(end)..start.max(end), is_whole: false }
    }

    /// Targets the whole text, with the cursor at this byte.
    pub fn whole(self, cursor: usize) -> Target {
        Target { is_whole: true, ..self.selection(cursor..cursor) }
    }

    /// The nearest offset that splits neither a character nor a CRLF.
    fn place(&self, offset: usize) -> usize {
        let offset = self.text.floor_char_boundary(offset);
        let (before, after) = self.text.split_at(offset);
        offset - usize::from(before.ends_with('\r') && after.starts_with('\n'))
    }
}

impl Target {
    /// The context to start a run in: of the kind `selection`, or else `file`.
    pub fn context(&self) -> Context {
        let file = Context::files(self.buffer.file.clone());
        if self.is_whole {
            return self.added_to(file);
        }
        let (text, Range { start, end }) = (&self.buffer.text, self.range.clone());
        let selection = &text[start..end];
        let first_line = 1 + text[..start].matches('\n').count();
        let last_line = first_line + selection.lines().count().saturating_sub(1);
        self.added_to(file.with("kind", "selection"))
            .with("selection", selection)
            .with("startLine", first_line.to_string())
            .with("endLine", last_line.to_string())
    }

    /// Adds `document` and `language` to another context, such as that of the card in this buffer.
    pub fn added_to(&self, context: Context) -> Context {
        let context = context.with("document", &*self.buffer.text);
        match &self.buffer.language {
            Some(language) => context.with("language", language),
            None => context,
        }
    }

    /// The edit that applies `proposal` to the buffer, whose text is now `current`. If text outside
    /// the target has changed, the edit's range is shifted to match.
    ///
    /// # Errors
    /// If the edit could lose any of the person's text. Show the proposal's text instead.
    pub fn edit(&self, proposal: &Proposal, current: &str) -> Result<Edit, NotApplied> {
        let (earlier, mut text) =
            (&*self.buffer.text, proposal.exact_text()?.replace("\r\n", "\n"));
        let range = if proposal.apply == Apply::Insert {
            let end = follow(earlier, self.range.clone(), current).ok_or(NotApplied::Touched)?.end;
            end..end
        } else {
            let range = self.replaced_range(proposal, current)?;
            if !current[range.clone()].ends_with('\n') {
                text.truncate(text.trim_end_matches('\n').len());
            } else if !text.ends_with('\n') {
                text.push('\n');
            }
            range
        };
        // In a text with both kinds of line ending, the one at this place counts.
        let line_end = current[range.start..].find('\n').map(|at| range.start + at);
        let has_crlf =
            line_end.or(current.rfind('\n')).is_some_and(|at| current[..at].ends_with('\r'));
        Ok(Edit { range, text: if has_crlf { text.replace('\n', "\r\n") } else { text } })
    }

    fn replaced_range(
        &self,
        proposal: &Proposal,
        current: &str,
    ) -> Result<Range<usize>, NotApplied> {
        let earlier = &*self.buffer.text;
        if !self.is_whole {
            return follow(earlier, self.range.clone(), current).ok_or(NotApplied::Touched);
        }
        if !self.buffer.is_saved && !proposal.read_document && !earlier.is_empty() {
            return Err(NotApplied::Unsaved);
        }
        if earlier == current { Ok(0..current.len()) } else { Err(NotApplied::Touched) }
    }
}
