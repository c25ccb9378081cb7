//! Changes to definitions and cards.

use std::{fs, io};

use md2_actions_core::internal::decode;

use super::Project;
use crate::state::{StateFolder, write_atomically};
use crate::{Card, Catalog, Code, Context, Diagnostic, Draft, Refusal, in_file, io_refusal};

impl Project {
    /// Checks a draft against the definitions as they are on disk now, and writes it.
    ///
    /// The file is replaced whole or not at all, and keeps its encoding.
    ///
    /// # Errors
    /// If the draft has an error, would break another action, or its file changed after it was read.
    pub fn save(&self, draft: &Draft) -> Result<Catalog, Refusal> {
        let _lock = StateFolder::new(self.root())
            .lock("editing")
            .map_err(|it| io_refusal("the project cannot be locked", &it))?;
        self.reload().apply(draft)?;
        self.rewrite(draft.path(), |now| match now == draft.base() {
            true => Ok(draft.text().map(String::from)),
            false => Err(Refusal::new(Code::ChangedOnDisk, "the file changed after it was read")),
        })?;
        Ok(self.reload())
    }

    /// Sets the `status` in a card's header, and returns the card as it then is.
    ///
    /// A [`Watcher`](crate::Watcher) sees the change, and fires the triggers of the new state.
    ///
    /// # Errors
    /// If there is no such state, or the card cannot be read or written.
    pub fn move_card(&self, card: &Context, state: &str) -> Result<Context, Refusal> {
        let file = card
            .get("file")
            .ok_or_else(|| Refusal::new(Code::MissingValue, "the context names no card's file"))?;
        if !self.0.host.states().any(|known| known == state) {
            return Err(Refusal::new(Code::UnknownState, format!("there is no state `{state}`")));
        }
        self.rewrite(file, |text| {
            let text =
                text.ok_or_else(|| Refusal::new(Code::NotFound, "the card does not exist"))?;
            let moved = with_status(text, state)
                .filter(|text| Card::parse(text).status.as_deref() == Some(state));
            moved.map(Some).ok_or_else(|| {
                Diagnostic::error(Code::NoFrontMatter, "the card has no header").into()
            })
        })?;
        self.card(file)
    }

    /// Replaces a file's text, where `None` stands for no file.
    fn rewrite(
        &self,
        file: &str,
        change: impl FnOnce(Option<&str>) -> Result<Option<String>, Refusal>,
    ) -> Result<(), Refusal> {
        let path = self.root().join(file);
        let rewrite = || {
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                bytes => Some(bytes.map_err(|error| io_refusal("cannot be read", &error))?),
            };
            let written = match change(bytes.as_deref().map(decode).transpose()?.as_deref())? {
                Some(text) => write_atomically(
                    &path,
                    &encode_like(bytes.as_deref().unwrap_or_default(), &text),
                ),
                None => fs::remove_file(&path),
            };
            written.map_err(|error| io_refusal("cannot be written", &error))
        };
        rewrite().map_err(|refusal| in_file(refusal, file))
    }
}

/// Encodes `text` with the byte-order mark that `old` has.
fn encode_like(old: &[u8], text: &str) -> Vec<u8> {
    let text = text.trim_start_matches('\u{feff}');
    let marked = format!("\u{feff}{text}");
    match old {
        [0xFF, 0xFE, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xEF, 0xBB, 0xBF, ..] => marked.into(),
        _ => text.into(),
    }
}

fn with_status(text: &str, state: &str) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let status = format!("status: {state}{newline}");
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut fences = (0..lines.len()).filter(|&index| lines[index].trim_end() == "---");
    let header = fences.next()?..fences.next()?;
    let is_status = |line: &str| {
        line.split_once(':').is_some_and(|(key, _)| key.trim_end().eq_ignore_ascii_case("status"))
    };
    match header.clone().rfind(|&index| is_status(lines[index])) {
        Some(index) => lines[index] = &status,
        None => lines.insert(header.end, &status),
    }
    Some(lines.concat())
}
