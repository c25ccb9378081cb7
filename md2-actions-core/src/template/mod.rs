//! Prompts and commands with `{{placeholders}}`.

mod command;
mod expression;
mod foreign;
mod interpreter;
mod placeholder;
mod shell;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use command::{CommandLine, PosixScript};
pub use expression::Expression;
pub(crate) use expression::{FILTERS, section_tags};
pub(crate) use interpreter::Interpreter;
pub use placeholder::{Detail, Placeholder};
pub(crate) use placeholder::{Dialect, HostNames, Vocabulary};

use crate::{Code, Diagnostic};
use expression::Leaf;

/// The most warnings for one template. Each may search all declared names for a suggestion.
const MAX_WARNINGS: usize = 50;

/// A prompt or a command, with its placeholders found.
///
/// It is filled in one pass: a value is never scanned again, and an unknown name stays as written.
#[derive(Clone, PartialEq, Eq)]
pub struct Template(Arc<Inner>);

#[derive(Default, PartialEq, Eq)]
struct Inner {
    source: String,
    slots: Vec<(Range<usize>, Placeholder)>,
    /// For a command, the changes that make a shell treat each value as text.
    edits: Vec<shell::Edit>,
    /// For a command: whether its first failing line ends it.
    stops_at_failure: bool,
    interpreter: Option<Interpreter>,
    /// Whether it is a prompt in another product's syntax.
    is_imported: bool,
}

impl Template {
    pub(crate) fn prompt(source: &str, names: &Vocabulary, found: &mut Vec<Diagnostic>) -> Self {
        let prompt = Self::with_sections(source, names, found);
        found.extend(foreign::warnings(source, names));
        prompt
    }

    pub(crate) fn with_sections(
        source: &str,
        names: &Vocabulary,
        found: &mut Vec<Diagnostic>,
    ) -> Self {
        let sections = match names.has_expressions && source.contains("{%") {
            true => expression::find_sections(source, names),
            false => Ok(Vec::new()),
        };
        let Ok(sections) = sections.map_err(|problem| found.push(*problem)) else {
            return Self(Arc::new(Inner { source: source.into(), ..Inner::default() }));
        };
        let (mut slots, mut from) = (Vec::new(), 0);
        for (range, section) in sections {
            slots.extend(find_slots(source, from..range.start, names, found));
            from = range.end;
            slots.push((range, Placeholder::Expression(section)));
        }
        slots.extend(find_slots(source, from..source.len(), names, found));
        Self(Arc::new(Inner { source: source.into(), slots, ..Inner::default() }))
    }

    pub(crate) fn text(source: &str, names: &Vocabulary, found: &mut Vec<Diagnostic>) -> Self {
        let slots = find_slots(source, 0..source.len(), names, found);
        Self(Arc::new(Inner { source: source.into(), slots, ..Inner::default() }))
    }

    /// A command as md² runs it: the exit code is that of its last line.
    pub(crate) fn command(source: &str, names: &Vocabulary, found: &mut Vec<Diagnostic>) -> Self {
        Self(Arc::new(scan_command(source, None, names, found)))
    }

    /// A command that stops at its first failing line, if it has several.
    pub(crate) fn script(
        source: &str,
        interpreter: Option<Interpreter>,
        names: &Vocabulary,
        found: &mut Vec<Diagnostic>,
    ) -> Self {
        let Some(other) = interpreter.as_ref().filter(|interpreter| !interpreter.is_shell()) else {
            let stops_at_failure = source.trim().contains('\n');
            return Self(Arc::new(Inner {
                stops_at_failure,
                ..scan_command(source, interpreter, names, found)
            }));
        };
        for (range, _) in find_slots(source, 0..source.len(), names, found) {
            let written = &source[range];
            let message = format!(
                "`{written}` stands in a script for {}, where its value would be code",
                other.name()
            );
            found.push(
                Diagnostic::error(Code::UnsafePlaceholder, message)
                    .about(written)
                    .with_help("pass it in `stdin` or `env`"),
            );
        }
        Self(Arc::new(Inner { source: source.into(), interpreter, ..Inner::default() }))
    }

    /// A prompt in another product's syntax, whose reader has found the placeholders.
    pub(crate) fn found(source: String, slots: Vec<(Range<usize>, Placeholder)>) -> Self {
        Self(Arc::new(Inner { source, slots, is_imported: true, ..Inner::default() }))
    }

    /// Whether it is a prompt in another product's syntax. There, a placeholder with no value stays
    /// as written. Anywhere else, it refuses the run.
    pub fn is_imported(&self) -> bool {
        self.0.is_imported
    }

    /// The text as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    /// Each placeholder that it reads, in order. Those in an expression stand for that.
    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.leaves().map(|leaf| leaf.placeholder)
    }

    /// Like `placeholders`, with the text of each as it was written.
    pub fn written(&self) -> impl Iterator<Item = (&Placeholder, &str)> {
        self.leaves().map(|leaf| (leaf.placeholder, leaf.written))
    }

    /// Like `written`, without those that may have no value: under a `default`, or in an `if` section.
    pub fn required(&self) -> impl Iterator<Item = (&Placeholder, &str)> {
        self.leaves().filter(|leaf| !leaf.is_optional).map(|leaf| (leaf.placeholder, leaf.written))
    }

    /// Each part that is filled in, as it was written: a placeholder, an expression or a section.
    pub fn slots(&self) -> impl Iterator<Item = (&Placeholder, &str)> {
        self.0.slots.iter().map(|(range, placeholder)| (placeholder, &self.0.source[range.clone()]))
    }

    /// An error if it has an `if` or a `for` that is taken as text, so that its body always counts.
    pub(crate) fn misplaced_section(&self, names: &Vocabulary) -> Option<Diagnostic> {
        if !names.has_expressions || !self.as_str().contains("{%") {
            return None;
        }
        let mut sections = expression::find_sections(self.as_str(), names)
            .ok()?
            .into_iter()
            .map(|(_, section)| section);
        let section = sections.find(|it| {
            it.placeholders().next().is_some() && self.expressions().all(|own| own != it)
        })?;
        let problem =
            Diagnostic::error(Code::Syntax, "a section can stand only in a prompt or a question");
        let tag = section.as_str().trim().split_inclusive("%}").next()?;
        Some(
            problem
                .about(tag)
                .with_help("write `{{ a if test else b }}`, or give the step an `if` or an `each`"),
        )
    }

    /// Its expressions and sections.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.slots().filter_map(|(placeholder, _)| match placeholder {
            Placeholder::Expression(expression) => Some(expression),
            _ => None,
        })
    }

    fn leaves(&self) -> impl Iterator<Item = Leaf<'_>> {
        self.slots().flat_map(|(placeholder, written)| match placeholder {
            Placeholder::Expression(expression) => None.into_iter().chain(expression.leaves()),
            _ => Some(Leaf { placeholder, written, is_optional: false })
                .into_iter()
                .chain(Vec::new()),
        })
    }

    /// The placeholder, if the template is one and nothing else.
    pub(crate) fn sole_placeholder(&self) -> Option<&Placeholder> {
        let (placeholder, written) = self.slots().next()?;
        // Ignore the line break that a YAML block scalar adds.
        (written == self.as_str().trim_end_matches('\n')).then_some(placeholder)
    }

    /// The text before, between and after its placeholders.
    pub(crate) fn literal_parts(&self) -> impl Iterator<Item = &str> {
        let Inner { source, slots, .. } = &*self.0;
        let starts = [0].into_iter().chain(slots.iter().map(|(range, _)| range.end));
        let ends = slots.iter().map(|(range, _)| range.start).chain([source.len()]);
        starts.zip(ends).map(|(start, end)| &source[start..end])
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
        CommandLine::new(
            self.clone(),
            self.slots().map(|(placeholder, _)| placeholder).map(values).collect(),
        )
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

fn scan_command(
    source: &str,
    interpreter: Option<Interpreter>,
    names: &Vocabulary,
    found: &mut Vec<Diagnostic>,
) -> Inner {
    let slots = find_slots(source, 0..source.len(), names, found);
    let ranges: Vec<_> = slots.iter().map(|(range, _)| range.clone()).collect();
    let is_zsh = interpreter.as_ref().is_some_and(|it| it.name() == "zsh");
    let edits = shell::scan(source, &ranges, is_zsh).unwrap_or_else(|hazard| {
        found.push(hazard.diagnostic(&source[ranges[hazard.slot].clone()]));
        Vec::new()
    });
    Inner { source: source.into(), slots, edits, interpreter, ..Inner::default() }
}

fn find_slots(
    source: &str,
    part: Range<usize>,
    names: &Vocabulary,
    found: &mut Vec<Diagnostic>,
) -> Vec<(Range<usize>, Placeholder)> {
    let mut slots = Vec::new();
    let mut unknown = HashSet::new();
    for (range, name) in braces(&source[part.clone()]) {
        let range = part.start + range.start..part.start + range.end;
        // `${{ env.NAME }}` and `${{ a == b }}` are GitHub's.
        let names = &Vocabulary {
            has_expressions: names.has_expressions && !source[..range.start].ends_with('$'),
            ..*names
        };
        let written = &source[range.clone()];
        if let Some(parsed) =
            names.has_expressions.then(|| expression::of_braces(written, name, names)).flatten()
        {
            match parsed {
                Ok(expression) => slots.push((range, Placeholder::Expression(expression))),
                Err(problem) => found.push(problem.about(written)),
            }
            continue;
        }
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
