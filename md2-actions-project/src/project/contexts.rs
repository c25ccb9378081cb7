//! From paths to contexts.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::time::Instant;

use md2_actions_core::{Code, Context, Diagnostic, Refusal};

use super::Project;
use crate::cards::{relative, with_worktree};
use crate::git::Worktrees;

impl Project {
    /// The context of the card in this file. A relative path starts at the root.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn card(&self, path: impl AsRef<Path>) -> Result<Context, Refusal> {
        let file = self.existing(path.as_ref(), "file", Path::is_file)?;
        self.card_reader()(&file)
    }

    /// The card in this file or, if there is no such file, the card with this id.
    ///
    /// # Errors
    /// If there is neither, or several cards have the id.
    pub fn find_card(&self, name: impl AsRef<Path>) -> Result<Context, Refusal> {
        let name = name.as_ref();
        let missing = match self.card(name) {
            Err(refusal) if refusal.has(Code::NotFound) => refusal,
            found => return found,
        };
        let mut cards = self.cards();
        cards.retain(|card| {
            card.get("cardId").is_some_and(|id| name.as_os_str().eq_ignore_ascii_case(id))
        });
        if let [first, second, ..] = &cards[..] {
            let [first, second] = [first, second].map(|card| card.get("file").unwrap_or_default());
            let message = format!("both {first} and {second} have the id {}", name.display());
            return Err(Diagnostic::error(Code::DuplicateId, message)
                .with_help("give the card's path")
                .into());
        }
        cards.pop().ok_or(missing)
    }

    /// Like `card`, but `None` unless the file is one of the project's cards and can be read.
    pub fn card_in(&self, file: &str) -> Option<Context> {
        let path = self.root().join(file);
        let is_card = path.is_file() && !self.card_paths_at(&path).is_empty();
        is_card.then(|| self.card(file).ok())?
    }

    /// The contexts of all cards that can be read, by path.
    pub fn cards(&self) -> Vec<Context> {
        let read = self.card_reader();
        self.0.cards.files(self.root()).iter().filter_map(|file| read(file).ok()).collect()
    }

    /// The paths of the cards that are at an absolute path, or below it.
    pub(crate) fn card_paths_at(&self, path: &Path) -> Vec<PathBuf> {
        self.0.cards.paths_at(path)
    }

    /// The context of a selection of files. Relative paths start at the root.
    ///
    /// # Errors
    /// If one of the paths is not a file.
    pub fn files(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Context, Refusal> {
        let files =
            paths.into_iter().map(|path| self.existing(path.as_ref(), "file", Path::is_file));
        Ok(Context::files(files.collect::<Result<Vec<_>, _>>()?))
    }

    /// The context of a selected folder. A relative path starts at the root.
    ///
    /// # Errors
    /// If it is not a folder.
    pub fn folder(&self, path: impl AsRef<Path>) -> Result<Context, Refusal> {
        self.existing(path.as_ref(), "folder", Path::is_dir).map(Context::folder)
    }

    /// Fills in the values that a context implies. A card gets the values in its `file`. A `file`
    /// or `folder` value is derived from the selected paths, or the paths from it. Values that the
    /// context already has are kept.
    ///
    /// # Errors
    /// If the context names a card, file or folder that does not exist. A card that is given with
    /// its `state` need not exist, nor the file of a `selection`: the host may not have saved it
    /// yet.
    pub fn complete(&self, context: Context) -> Result<Context, Refusal> {
        let key = if context.kind() == "folder" { "folder" } else { "file" };
        let paths = if context.paths().is_empty() {
            Vec::from_iter(context.get(key).map(String::from))
        } else {
            context.paths().to_vec()
        };
        let implied = match (context.kind(), paths.first()) {
            ("card", Some(path)) => match self.card(path) {
                Err(it) if it.has(Code::NotFound) && context.get("state").is_some() => {
                    Context::card(path)
                }
                card => card?,
            },
            ("file", Some(_)) => self.files(&paths)?,
            ("folder", Some(path)) => self.folder(path)?,
            (_, Some(path)) if context.kind() == "selection" => {
                Context::files([self.name_of(path.as_ref())])
            }
            _ => return Ok(context),
        };
        Ok(context
            .values()
            .filter(|given| given.0 != key)
            .fold(implied.with("kind", context.kind()), |all, (key, value)| all.with(key, value)))
    }

    /// Brings a stored context up to date: its card may now have another file, title and state.
    pub(crate) fn current(&self, stored: Context, asked_at: Instant) -> Result<Context, Refusal> {
        if !stored.is_card() {
            return Ok(self.complete(stored.clone()).unwrap_or(stored));
        }
        let Some(file) = stored.get("file") else { return Ok(stored) };
        let found = self.0.cards.find_as_of(asked_at, self.root(), &stored);
        let file_now = found.as_ref().and_then(|card| card.get("file"));
        let gone = || Refusal::new(Code::NotFound, format!("the card {file} is no longer there"));
        let card = self.card(file_now.ok_or_else(gone)?)?;
        let added = stored.values().filter(|(key, _)| {
            !key.starts_with("worktree")
                && !matches!(*key, "cardReferences" | "cardBranch")
                && card.get(key).is_none()
        });
        Ok(added.fold(card.clone(), |card, (key, value)| card.with(key, value)))
    }

    /// Reads cards by their files. It asks git at most once, and only if one has a worktree.
    pub(crate) fn card_reader(&self) -> impl Fn(&str) -> Result<Context, Refusal> {
        let worktrees = LazyCell::new(|| Worktrees::list(self.root()));
        move |file| {
            let card = self.0.cards.read(self.root(), file)?;
            match card.get("worktreeBranch") {
                Some(_) => Ok(with_worktree(card, &worktrees)),
                None => Ok(card),
            }
        }
    }

    fn existing(
        &self,
        path: &Path,
        noun: &str,
        is_right_kind: fn(&Path) -> bool,
    ) -> Result<String, Refusal> {
        let full = self.root().join(path);
        if !is_right_kind(&full) {
            return Err(Diagnostic::error(
                Code::NotFound,
                format!("there is no {noun} {}", path.display()),
            )
            .into());
        }
        let resolved = self.0.cards.resolve(&full);
        if resolved.to_str().is_none() {
            let message = format!("the name {} is not valid Unicode", path.display());
            return Err(Refusal::new(Code::Encoding, message));
        }
        Ok(relative(self.root(), &resolved))
    }

    /// A file's canonical name from the project's root.
    pub fn name_of(&self, path: &Path) -> String {
        self.0.cards.name_of(path)
    }
}
