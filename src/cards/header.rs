//! Changes to a card's header.

use super::Cards;
use crate::rewrite::rewrite;
use crate::{Card, Code, Context, Refusal};

impl Cards {
    /// Sets a card's `status`, in the opened repository. Returns its file.
    pub(crate) fn set_state<'a>(&self, card: &'a Context, state: &str) -> Result<&'a str, Refusal> {
        let file = file_of(card)?;
        if !self.states.iter().any(|known| known == state) {
            return Err(Refusal::new(Code::UnknownState, format!("there is no state `{state}`")));
        }
        self.set(file, &[("status", state)], |card| card.status.as_deref() == Some(state))?;
        Ok(file)
    }

    /// Assigns a card to a worktree, in the opened repository.
    pub(crate) fn assign(
        &self,
        card: &Context,
        branch: &str,
        number: usize,
    ) -> Result<(), Refusal> {
        let values = [("worktree", &*number.to_string()), ("branch", branch)];
        self.set(file_of(card)?, &values, |card| card.branch.as_deref() == Some(branch))
    }

    /// Writes values, unless the card would then not read as `is_right` expects.
    fn set(
        &self,
        file: &str,
        values: &[(&str, &str)],
        is_right: impl FnOnce(&Card) -> bool,
    ) -> Result<(), Refusal> {
        rewrite(&self.folders.repository, file, |text| {
            let text =
                text.ok_or_else(|| Refusal::new(Code::NotFound, "the card does not exist"))?;
            let mut values = values.iter();
            let changed = values
                .try_fold(text.to_owned(), |text, (key, value)| with_value(&text, key, value));
            let changed = changed.filter(|text| is_right(&Card::parse(text)));
            changed
                .map(Some)
                .ok_or_else(|| Refusal::new(Code::NoFrontMatter, "the card has no header"))
        })
    }
}

fn file_of(card: &Context) -> Result<&str, Refusal> {
    card.get("file")
        .ok_or_else(|| Refusal::new(Code::MissingValue, "the context names no card's file"))
}

fn with_value(text: &str, key: &str, value: &str) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let entry = format!("{key}: {value}{newline}");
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
