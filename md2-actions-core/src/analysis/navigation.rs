//! Go to definition, and references.

use super::mentions::{Mention, Symbol};
use super::{Analysis, Location};
use crate::Action;

impl Analysis {
    /// Where the action, step or arg at this byte is declared.
    pub fn definition(&self, path: &str, offset: usize) -> Option<Location> {
        self.declaration(&self.mention_at(path, offset)?.symbol)
    }

    /// Each place that names the action, step or arg at this byte.
    pub fn references(&self, path: &str, offset: usize, with_declaration: bool) -> Vec<Location> {
        let Some(Mention { symbol, .. }) = self.subject_at(path, offset) else { return Vec::new() };
        let all = self.mentions_of(&symbol).into_iter();
        let wanted = all.filter(|(_, mention)| with_declaration || !mention.is_declaration);
        wanted.map(|(path, mention)| Location { path: path.into(), span: mention.span }).collect()
    }

    /// The action whose definition contains this byte.
    pub fn action_around(&self, path: &str, offset: usize) -> Option<&Action> {
        let definitions = &self.catalog.file(path)?.definitions;
        if let [only] = &definitions[..] {
            return Some(&only.action);
        }
        let open_file = self.open_file(path)?;
        let mut declarations =
            open_file.nodes().filter(|(keys, _)| keys.len() == 4 && keys[3] == "id");
        let (_, id) = declarations.find(|(_, id)| {
            open_file
                .document
                .parent(id)
                .is_some_and(|node| (node.key.start..=node.end).contains(&offset))
        })?;
        self.action(&open_file.qualify(id.text()?))
    }

    pub(super) fn mention_at(&self, path: &str, offset: usize) -> Option<Mention> {
        let mut mentions = self.mentions(&self.open_file(path)?).into_iter();
        mentions.find(|Mention { span, .. }| (span.start..=span.end).contains(&offset))
    }

    /// Like `mention_at`, but falls back to the file's own action if its id comes from the file's
    /// name, since such an id is written nowhere for the cursor to be on.
    pub(super) fn subject_at(&self, path: &str, offset: usize) -> Option<Mention> {
        self.mention_at(path, offset).or_else(|| {
            let open_file =
                self.open_file(path).filter(|open_file| open_file.text.is_char_boundary(offset))?;
            let symbol = Symbol::Action(open_file.action()?.id.clone());
            let is_unwritten = self.declaration(&symbol)?.span.is_empty();
            is_unwritten.then_some(Mention { symbol, span: offset..offset, is_declaration: true })
        })
    }

    /// Where a symbol is declared. For an action with no written id, that is the start of its file.
    pub(super) fn declaration(&self, symbol: &Symbol) -> Option<Location> {
        let path = self.action(symbol.owner())?.origin.file.clone()?;
        let mentions =
            self.open_file(&path).map(|open_file| self.mentions(&open_file)).unwrap_or_default();
        let found = mentions
            .into_iter()
            .find(|mention| mention.is_declaration && mention.symbol == *symbol);
        let span = found
            .map(|mention| mention.span)
            .or(matches!(symbol, Symbol::Action(_)).then_some(0..0))?;
        Some(Location { path, span })
    }

    /// Every mention of a symbol with the path of its file, by file and in written order.
    pub(super) fn mentions_of(&self, symbol: &Symbol) -> Vec<(&str, Mention)> {
        // Parse only the definitions that contain the name. A manifest writes ids without the
        // `plugin/` prefix, so search for the last part.
        let name = symbol.name().rsplit('/').next().unwrap_or_default();
        let definitions = self.catalog.files().iter().filter(|file| {
            let mut references =
                file.definitions.iter().flat_map(|definition| &definition.references);
            file.text.contains(name)
                || references.any(|reference| reference.target == symbol.name())
        });
        let mut found = Vec::new();
        for path in definitions.map(|file| &*file.path).chain(self.test_paths()) {
            let mentions =
                self.open_file(path).map(|open_file| self.mentions(&open_file)).unwrap_or_default();
            found.extend(
                mentions
                    .into_iter()
                    .filter(|mention| mention.symbol == *symbol)
                    .map(|mention| (path, mention)),
            );
        }
        found
    }
}
