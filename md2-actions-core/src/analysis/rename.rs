//! Renames an action or a step in all definitions and tests.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::mentions::Symbol;
use super::{Analysis, Location};
use crate::diagnostic::Fix;
use crate::{Code, Diagnostic, Format, Refusal};

impl Analysis {
    /// The span and the text of the action or step id at `offset`.
    ///
    /// # Errors
    /// If there is nothing there that can be renamed.
    pub fn renamable(&self, path: &str, offset: usize) -> Result<(Range<usize>, String), Refusal> {
        let (symbol, span) = self.renamed(path, offset)?;
        Ok((span, symbol.name().into()))
    }

    /// The edits that rename the action or step at `offset`, by file and in written order.
    ///
    /// # Errors
    /// If nothing there can be renamed, or the edits would cause a new problem.
    pub fn rename(
        &self,
        path: &str,
        offset: usize,
        name: &str,
    ) -> Result<BTreeMap<String, Vec<Fix>>, Refusal> {
        let (symbol, _) = self.renamed(path, offset)?;
        // Other characters might need quoting at some mention, or be invalid in a Markdown `name`.
        let is_plain = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        if !name.starts_with(char::is_alphabetic) || !name.chars().all(is_plain) {
            let message =
                "a new id must start with a letter, and hold only letters, digits, `-` and `_`";
            return Err(Refusal::new(Code::InvalidValue, message));
        }
        let mut changes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        if let Some(Location { path, .. }) =
            self.declaration(&symbol).filter(|place| place.span.is_empty())
        {
            changes.entry(path.clone()).or_default().extend(self.new_id(&path, name));
        }
        for (path, mention) in self.mentions_of(&symbol) {
            changes
                .entry(path.into())
                .or_default()
                .push(Fix { span: mention.span, text: name.into() });
        }
        changes.values_mut().for_each(|fixes| fixes.sort_by_key(|fix| fix.span.start));
        let changed = self.with_changes(&changes);
        self.check_no_new_problem(&changed)?;
        self.check_same_meaning(&changed, &symbol, name)?;
        Ok(changes)
    }

    fn renamed(&self, path: &str, offset: usize) -> Result<(Symbol, Range<usize>), Refusal> {
        let mention = self
            .subject_at(path, offset)
            .filter(|mention| !matches!(mention.symbol, Symbol::Arg { .. }));
        let mention = mention.ok_or_else(|| {
            Refusal::new(Code::NotFound, "only the id of an action or a step can be renamed")
        })?;
        let id = mention.symbol.owner();
        match self.action(id).map(|action| action.origin.format) {
            Some(Format::Json | Format::Markdown | Format::Yaml) => {
                Ok((mention.symbol, mention.span))
            }
            Some(_) => Err(Refusal::new(
                Code::ReadOnly,
                format!("`{id}` is not in a JSON, Markdown or YAML definition"),
            )),
            None => Err(Refusal::new(Code::UnknownAction, format!("no action has the id `{id}`"))),
        }
    }

    /// Writes an `id` before the first key of a YAML file.
    fn new_id(&self, path: &str, name: &str) -> Option<Fix> {
        let open_file = self.open_file(path)?;
        let (top, (_, first)) =
            (open_file.document.nodes().first()?, open_file.document.fields().next()?);
        let at = first.key.start;
        let text = if open_file.text[top.value.start..].starts_with('{') {
            format!("\"id\": \"{name}\", ")
        } else {
            let indent = open_file.text[..at].rsplit('\n').next().unwrap_or_default();
            let line_end = if open_file.text.contains("\r\n") { "\r\n" } else { "\n" };
            format!("id: {name}{line_end}{indent}")
        };
        Some(Fix { span: at..at, text })
    }

    fn with_changes(&self, changes: &BTreeMap<String, Vec<Fix>>) -> Self {
        let mut texts = Vec::new();
        for (path, fixes) in changes {
            let mut text = self.text(path).unwrap_or_default().to_owned();
            fixes.iter().rev().for_each(|fix| text.replace_range(fix.span.clone(), &fix.text));
            texts.push((path.as_str(), text));
        }
        self.with_texts(texts.iter().map(|(path, text)| (*path, text.as_str())))
    }

    /// Refuses a rename that changes what a placeholder refers to: in `{{steps.ID…}}`, a step hides
    /// an action with the same id.
    fn check_same_meaning(&self, changed: &Self, old: &Symbol, name: &str) -> Result<(), Refusal> {
        let uses = |analysis: &Self, symbol: &Symbol| {
            analysis
                .mentions_of(symbol)
                .iter()
                .filter(|(_, mention)| !mention.is_declaration)
                .count()
        };
        let is_same = match old {
            Symbol::Step { flow, .. } => {
                uses(changed, &Symbol::Step { flow: flow.clone(), id: name.into() })
                    == uses(self, old)
            }
            // The count may grow: a link to an unknown id may match the new name.
            _ => uses(changed, &Symbol::Action(name.into())) >= uses(self, old),
        };
        let message = format!("a step and an action would both be called `{name}` in one flow");
        if is_same { Ok(()) } else { Err(Refusal::new(Code::DuplicateId, message)) }
    }

    /// Refuses a rename that adds a diagnostic, as when the new name is taken, or the old one is
    /// used in a place that cannot be edited.
    fn check_no_new_problem(&self, changed: &Self) -> Result<(), Refusal> {
        let mut known: HashMap<_, usize> = HashMap::new();
        for problem in self.all_diagnostics() {
            *known.entry((problem.file, problem.code)).or_default() += 1;
        }
        let mut problems: Vec<_> = changed.all_diagnostics().collect();
        // Report a duplicate id first: the other problems that it causes explain less.
        problems.sort_by_key(|problem| problem.code != Code::DuplicateId);
        for problem in problems {
            match known.get_mut(&(problem.file.clone(), problem.code)) {
                Some(count @ 1..) => *count -= 1,
                _ => {
                    let file = problem.file.unwrap_or_else(|| "a definition of the host's".into());
                    let message = format!("that would break {file}: {}", problem.message);
                    return Err(Refusal::new(problem.code, message));
                }
            }
        }
        Ok(())
    }

    fn all_diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        let of_tests = self.test_paths().flat_map(|path| self.test_diagnostics(path));
        self.catalog.diagnostics().iter().cloned().chain(of_tests)
    }
}
