//! Renames an action or a step in all definitions and tests.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::mentions::Symbol;
use super::{Analysis, Location};
use crate::format::Fix;
use crate::{Code, Diagnostic, Format, Refusal};

impl Analysis {
    /// The bytes of the name at this byte, and that name.
    ///
    /// # Errors
    /// If there is nothing there that can be renamed.
    pub fn renamable(&self, path: &str, offset: usize) -> Result<(Range<usize>, String), Refusal> {
        let (symbol, span) = self.renamed(path, offset)?;
        Ok((span, symbol.name().into()))
    }

    /// The changes, by file and in written order, that give the name at this byte a new spelling.
    ///
    /// # Errors
    /// If that cannot be renamed, or the changes would cause a problem.
    pub fn rename(
        &self,
        path: &str,
        offset: usize,
        name: &str,
    ) -> Result<BTreeMap<String, Vec<Fix>>, Refusal> {
        let (symbol, _) = self.renamed(path, offset)?;
        // Any other might need quotes in one of the places, or be no name in a Markdown file.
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
        let sheet = self.sheet(path)?;
        let (top, (_, first)) = (sheet.document.nodes().first()?, sheet.document.fields().next()?);
        let at = first.key.start;
        let text = if sheet.text[top.value.start..].starts_with('{') {
            format!("\"id\": \"{name}\", ")
        } else {
            let indent = sheet.text[..at].rsplit('\n').next().unwrap_or_default();
            let line_end = if sheet.text.contains("\r\n") { "\r\n" } else { "\n" };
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

    /// In a placeholder, a step hides an action that has its id.
    fn check_same_meaning(&self, changed: &Self, old: &Symbol, name: &str) -> Result<(), Refusal> {
        let uses = |analysis: &Self, symbol: &Symbol| {
            analysis.mentions_of(symbol).iter().filter(|(_, it)| !it.is_declaration).count()
        };
        let is_same = match old {
            Symbol::Step { flow, .. } => {
                uses(changed, &Symbol::Step { flow: flow.clone(), id: name.into() })
                    == uses(self, old)
            }
            // A link that led nowhere may now lead to it too.
            _ => uses(changed, &Symbol::Action(name.into())) >= uses(self, old),
        };
        let message = format!("a step and an action would both be called `{name}` in one flow");
        if is_same { Ok(()) } else { Err(Refusal::new(Code::DuplicateId, message)) }
    }

    /// The new name may be taken, or the old one stand where it cannot be changed.
    fn check_no_new_problem(&self, changed: &Self) -> Result<(), Refusal> {
        let mut known: HashMap<_, usize> = HashMap::new();
        for problem in self.all_diagnostics() {
            *known.entry((problem.file, problem.code)).or_default() += 1;
        }
        let mut problems: Vec<_> = changed.all_diagnostics().collect();
        // A name that is taken causes other problems too, which say less.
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
