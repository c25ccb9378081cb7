//! Changes to a card's header.

use std::path::Path;

use md2_actions_core::{Card, Code, Context, Refusal};

use super::{Cards, is_markdown};
use crate::io_refusal;
use crate::rewrite::rewrite;

impl Cards {
    /// Sets a card's `status`, in the opened repository. Returns its file.
    pub(crate) fn set_state(&self, card: &Context, state: &str) -> Result<String, Refusal> {
        let file = self.file_of(card)?;
        if !self.states.iter().any(|known| known == state) {
            return Err(Refusal::new(Code::UnknownState, format!("there is no state `{state}`")));
        }
        let _turn = self.state.lock("editing").map_err(unlockable)?;
        let moved = self
            .set(&file, &[("status", Some(state))], |card| card.status.as_deref() == Some(state))?;
        // A failure here is ignored, since the card has moved. Watchers need the note only if a
        // second move follows before they read the card.
        let _ = self.state.add_move(moved.internal_id.as_ref().unwrap_or(&file), state);
        Ok(file)
    }

    /// Assigns a card to a worktree, in the opened repository.
    pub(super) fn assign(
        &self,
        card: &Context,
        branch: &str,
        number: usize,
    ) -> Result<(), Refusal> {
        let (file, number) = (self.file_of(card)?, number.to_string());
        let values = [("worktree", Some(&*number)), ("branch", Some(branch))];
        let _turn = self.state.lock("editing").map_err(unlockable)?;
        self.set(&file, &values, |card| card.branch.as_deref() == Some(branch)).map(drop)
    }

    /// Takes a card's assignment to a worktree out of its header.
    pub(super) fn unassign(&self, card: &Context) -> Result<(), Refusal> {
        let file = self.file_of(card)?;
        let _turn = self.state.lock("editing").map_err(unlockable)?;
        self.set(&file, &[("worktree", None), ("branch", None)], |card| card.worktree.is_none())
            .map(drop)
    }

    /// Writes or removes values, unless the card would then not read as `is_right` expects.
    fn set(
        &self,
        file: &str,
        values: &[(&str, Option<&str>)],
        is_right: impl Fn(&Card) -> bool,
    ) -> Result<Card, Refusal> {
        let mut written = Card::default();
        rewrite(&self.folders.repository, file, |text| {
            let text =
                text.ok_or_else(|| Refusal::new(Code::NotFound, "the card does not exist"))?;
            let mut values = values.iter();
            let changed = values
                .try_fold(text.to_owned(), |text, (key, value)| with_value(&text, key, *value));
            written = changed.as_deref().map(Card::parse).unwrap_or_default();
            changed
                .filter(|_| is_right(&written))
                .map(Some)
                .ok_or_else(|| Refusal::new(Code::NoFrontMatter, "the card has no header"))
        })?;
        Ok(written)
    }

    /// The file that a context names, if it is a card of this project.
    fn file_of(&self, card: &Context) -> Result<String, Refusal> {
        let missing = || Refusal::new(Code::MissingValue, "the context names no card's file");
        let (file, folders) =
            (self.name_of(Path::new(card.get("file").ok_or_else(missing)?)), &self.folders);
        let path = folders.repository.join(&file);
        if !path.starts_with(&folders.repository) || path.iter().any(|part| part == "..") {
            return Err(Refusal::new(Code::PathEscape, format!("{file} is outside the project")));
        }
        // Many other Markdown files have a header too.
        let is_card = |card: Context| {
            let has_state = self.states.iter().any(|state| card.get("state") == Some(state));
            let real = dunce::canonicalize(&path);
            has_state
                && card.get("cardId").is_some()
                && real.is_ok_and(|real_path| real_path.starts_with(&folders.repository))
        };
        if self.paths_at(&path).contains(&path)
            || (is_markdown(&path) && is_card(self.read(&folders.repository, &file)?))
        {
            return Ok(file);
        }
        let message = format!(
            "{file} is no card: that is a Markdown file in the cards' folder, or one with an `id` and a state of the board"
        );
        Err(Refusal::new(Code::InvalidValue, message))
    }
}

fn unlockable(error: std::io::Error) -> Refusal {
    io_refusal("the project cannot be locked", &error)
}

fn with_value(text: &str, key: &str, value: Option<&str>) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let entry = value.map(|value| format!("{key}: {value}{newline}")).unwrap_or_default();
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut fences = (0..lines.len()).filter(|&index| lines[index].trim_end() == "---");
    let header = fences.next()?..fences.next()?;
    let has_key = |line: &str| {
        line.split_once(':').is_some_and(|(own, _)| own.trim_end().eq_ignore_ascii_case(key))
    };
    match header.clone().rfind(|&index| has_key(lines[index])) {
        Some(index) => lines[index] = &entry,
        None => lines.insert(header.end, &entry),
    }
    Some(lines.concat())
}
