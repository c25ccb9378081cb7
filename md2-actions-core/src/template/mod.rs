//! Prompts and commands with `{{placeholders}}`.

mod command;
mod foreign;
mod placeholder;
mod shell;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use command::{CommandLine, PosixScript};
pub use placeholder::Placeholder;
pub(crate) use placeholder::{Dialect, Vocabulary};

use crate::{Action, Diagnostic, Host, Severity};

/// The most warnings for one template. Each may search all declared names for a suggestion.
const MAX_WARNINGS: usize = 50;

/// A prompt or a command, with its placeholders found.
///
/// It is filled in one pass: a value is never scanned again, and an unknown name stays as written.
#[derive(Clone, PartialEq, Eq)]
pub struct Template(Arc<Inner>);

#[derive(PartialEq, Eq)]
struct Inner {
    source: String,
    slots: Vec<(Range<usize>, Placeholder)>,
    /// For a command, the changes that make a shell treat each value as text.
    edits: Vec<shell::Edit>,
    /// Further placeholders that may lack a value here, beside those that are always optional.
    dispensable: HashSet<Placeholder>,
}

impl Template {
    pub(crate) fn prompt(source: &str, names: &Vocabulary, found: &mut Vec<Diagnostic>) -> Self {
        let prompt = Self::text(source, names, found);
        found.extend(foreign::warnings(source, names));
        prompt
    }

    pub(crate) fn text(source: &str, names: &Vocabulary, found: &mut Vec<Diagnostic>) -> Self {
        let slots = find_slots(source, names, found);
        Self::new(source, slots, Vec::new(), names)
    }

    fn new(
        source: &str,
        slots: Vec<(Range<usize>, Placeholder)>,
        edits: Vec<shell::Edit>,
        names: &Vocabulary,
    ) -> Self {
        let placeholders = slots.iter().map(|(_, placeholder)| placeholder);
        let dispensable =
            placeholders.filter(|placeholder| names.was_text(placeholder)).cloned().collect();
        Self(Arc::new(Inner { source: source.into(), slots, edits, dispensable }))
    }

    pub(crate) fn command(source: &str, names: &Vocabulary, found: &mut Vec<Diagnostic>) -> Self {
        let mut slots = find_slots(source, names, found);
        let edits = loop {
            let ranges: Vec<_> = slots.iter().map(|(range, _)| range.clone()).collect();
            let hazard = match shell::scan(source, &ranges) {
                Ok(edits) => break edits,
                Err(hazard) => hazard,
            };
            let (range, placeholder) = &slots[hazard.slot];
            let mut problem = hazard.diagnostic(&source[range.clone()]);
            if !names.was_text(placeholder) {
                found.push(problem);
                break Vec::new();
            }
            problem.severity = Severity::Warning;
            problem.message += ", so it will stay as written";
            found.push(problem);
            // Drop all uses of this placeholder (or all step details) at once, to limit rescans.
            let unsafe_one = placeholder.clone();
            slots.retain(|(_, other)| match (&unsafe_one, other) {
                (Placeholder::StepDetail { .. }, Placeholder::StepDetail { .. }) => false,
                _ => *other != unsafe_one,
            });
        };
        Self::new(source, slots, edits, names)
    }

    /// A prompt in another product's syntax, whose reader has found the placeholders.
    pub(crate) fn found(source: String, slots: Vec<(Range<usize>, Placeholder)>) -> Self {
        let dispensable = slots.iter().map(|(_, placeholder)| placeholder.clone()).collect();
        Self(Arc::new(Inner { source, slots, edits: Vec::new(), dispensable }))
    }

    /// Whether `placeholder` stays as written if it has no value. If not, the run is refused.
    #[doc(hidden)]
    pub fn can_lack(&self, placeholder: &Placeholder) -> bool {
        placeholder.is_optional() || self.0.dispensable.contains(placeholder)
    }

    /// Parses text that a person typed, with the placeholders that `action`'s prompt could use.
    #[doc(hidden)]
    pub fn typed(source: &str, action: &Action, host: &Host) -> Self {
        let names = Vocabulary {
            host,
            args: &action.args,
            params: &action.params,
            has_version: action.params.iter().any(|param| param.id == "version"),
            plugin: action.origin.plugin.as_deref(),
            dialect: Dialect::Released,
        };
        Self::prompt(source, &names, &mut Vec::new())
    }

    /// The text as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    /// Each known placeholder, in order.
    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.0.slots.iter().map(|(_, placeholder)| placeholder)
    }

    /// Each known placeholder, in order, with its text as it was written.
    #[doc(hidden)]
    pub fn written(&self) -> impl Iterator<Item = (&Placeholder, &str)> {
        self.0.slots.iter().map(|(range, placeholder)| (placeholder, &self.0.source[range.clone()]))
    }

    /// Fills in the placeholders as plain text. Several values for one are joined by line breaks.
    pub fn render(&self, mut values: impl FnMut(&Placeholder) -> Vec<String>) -> String {
        let Inner { source, slots, .. } = &*self.0;
        let fill = |(range, placeholder): &(Range<usize>, _)| {
            (range.clone(), values(placeholder).join("\n"))
        };
        splice(source, slots.iter().map(fill))
    }

    /// Fills in a command. The values are kept apart from the code.
    pub fn command_line(&self, values: impl FnMut(&Placeholder) -> Vec<String>) -> CommandLine {
        CommandLine::new(self.clone(), self.placeholders().map(values).collect())
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

fn find_slots(
    source: &str,
    names: &Vocabulary,
    found: &mut Vec<Diagnostic>,
) -> Vec<(Range<usize>, Placeholder)> {
    let mut slots = Vec::new();
    let mut unknown = HashSet::new();
    for (range, name) in braces(source) {
        match names.known(name) {
            Some(placeholder) => slots.push((range, placeholder)),
            None if found.len() < MAX_WARNINGS && unknown.insert(name) => {
                found.extend(names.warning(name).map(|warning| warning.about(&source[range])));
            }
            None => {}
        }
    }
    slots
}

/// Each `{{…}}` in `source`, and the name in it.
pub(crate) fn braces(source: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut from = 0;
    source.match_indices("}}").filter_map(move |(close, _)| {
        let start = std::mem::replace(&mut from, close + 2);
        // The innermost opening counts, so `{{{x}}}` is a value in braces.
        let open = start + source[start..close].rfind("{{")?;
        Some((open..close + 2, source[open + 2..close].trim()))
    })
}

/// Replaces ranges of `source`, which are in order and do not overlap.
fn splice(source: &str, changes: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let mut text = String::with_capacity(source.len());
    let mut copied = 0;
    for (range, replacement) in changes {
        text += &source[copied..range.start];
        text += &replacement;
        copied = range.end;
    }
    text + &source[copied..]
}
