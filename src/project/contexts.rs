//! From paths to contexts.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::Project;
use crate::cards::relative;
use crate::git::Worktrees;
use crate::{Code, Context, Diagnostic, Refusal};

impl Project {
    /// The context of the card in this file. A relative path starts at the root.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn card(&self, path: impl AsRef<Path>) -> Result<Context, Refusal> {
        let file = self.existing(path.as_ref(), "file", Path::is_file)?;
        self.card_context(&file, &LazyCell::new(|| Worktrees::list(self.root())))
    }

    /// The contexts of all cards that can be read, by path.
    pub fn cards(&self) -> Vec<Context> {
        let worktrees = LazyCell::new(|| Worktrees::list(self.root()));
        let files = self.0.cards.files(self.root());
        files.iter().filter_map(|file| self.card_context(file, &worktrees).ok()).collect()
    }

    /// The context of a selection of files. Relative paths start at the root.
    ///
    /// # Errors
    /// If one is not a file.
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

    /// Fills in what a context implies: a card's values from its `file`, and a `file` or `folder`
    /// and the selection from each other. The values that it has are kept.
    ///
    /// # Errors
    /// If it names a card, file or folder that is not there. A card that is given with its `state`
    /// need not be: the host may not have saved it yet.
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
            _ => return Ok(context),
        };
        Ok(context
            .values()
            .filter(|it| it.0 != key)
            .fold(implied, |all, (key, value)| all.with(key, value)))
    }

    /// A stored context as it is by now: a card may have another file, title and state.
    pub(crate) fn current(&self, stored: Context) -> Result<Context, Refusal> {
        if stored.kind() != "card" {
            return Ok(self.complete(stored.clone()).unwrap_or(stored));
        }
        let Some(file) = stored.get("file") else { return Ok(stored) };
        let found = self.0.cards.find(self.root(), &stored);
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

    fn card_context(
        &self,
        file: &str,
        worktrees: &LazyCell<Worktrees, impl FnOnce() -> Worktrees>,
    ) -> Result<Context, Refusal> {
        let card = self.0.cards.read(self.root(), file)?;
        match card.get("worktreeBranch").map(|branch| worktrees.on_branch(branch)) {
            Some(Err(error)) => Ok(card.with("worktreeError", error.to_string())),
            _ => Ok(card),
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
        let resolved = self.resolve(&full);
        if resolved.to_str().is_none() {
            let message = format!("the name {} is not valid Unicode", path.display());
            return Err(Refusal::new(Code::Encoding, message));
        }
        Ok(relative(self.root(), &resolved))
    }

    /// The one name that a file goes by here, whichever links the way to it took.
    pub(crate) fn resolve(&self, full: &Path) -> PathBuf {
        // A link that was selected stays that link, so only the way to it is resolved.
        let real = match full.parent().zip(full.file_name()) {
            Some((folder, name)) => dunce::canonicalize(folder).map(|folder| folder.join(name)),
            None => dunce::canonicalize(full),
        };
        let Ok(real) = real else { return full.into() };
        // What is in a linked folder is still named from the root.
        let own_folders =
            [self.folders().active_cards.clone(), self.root().join(self.actions_folder())];
        let in_own_folder = own_folders.iter().find_map(|folder| {
            Some(folder.join(real.strip_prefix(dunce::canonicalize(folder).ok()?).ok()?))
        });
        let leads_out = full.starts_with(self.root())
            && !real.starts_with(self.root())
            && !full.iter().any(|part| part == "..");
        in_own_folder.unwrap_or(if leads_out { full.into() } else { real })
    }
}
