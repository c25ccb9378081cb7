//! From paths to contexts.

use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};

use md2_actions_core::internal::read_text;

use super::Project;
use crate::git::Worktrees;
use crate::{Card, Code, Context, Diagnostic, Refusal, in_file};

/// Cards are prose, so this is far more than any needs.
const MAX_CARD_BYTES: usize = 16 << 20;

pub(crate) fn read_card(path: &Path) -> Result<Card, Refusal> {
    read_text(path, MAX_CARD_BYTES).map(|text| Card::parse(&text))
}

/// The Markdown files in and under `folder`, by path.
pub(crate) fn card_files(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
                && path.is_file()
            {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}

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
        let files = card_files(&self.folders().active_cards);
        files
            .iter()
            .filter_map(|path| self.card_context(&relative(self.root(), path), &worktrees).ok())
            .collect()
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
    pub(crate) fn current(&self, stored: Context) -> Context {
        if stored.kind() != "card" {
            return self.complete(stored.clone()).unwrap_or(stored);
        }
        let id = stored.get("cardInternalId");
        let is_same = |card: &Context| id.is_none() || card.get("cardInternalId") == id;
        let in_place = stored.get("file").and_then(|file| self.card(file).ok()).filter(is_same);
        let renamed = || id.and_then(|_| self.cards().into_iter().find(is_same));
        let Some(card) = in_place.or_else(renamed) else { return stored };
        let added = stored
            .values()
            .filter(|(key, _)| !key.starts_with("worktree") && card.get(key).is_none());
        added.fold(card.clone(), |card, (key, value)| card.with(key, value))
    }

    fn card_context(
        &self,
        file: &str,
        worktrees: &LazyCell<Worktrees, impl FnOnce() -> Worktrees>,
    ) -> Result<Context, Refusal> {
        let card = read_card(&self.root().join(file)).map_err(|refusal| in_file(refusal, file))?;
        let branch = card.branch.as_deref().filter(|_| card.worktree.is_some());
        let error = branch
            .and_then(|branch| worktrees.on_branch(branch).err())
            .map(|error| error.to_string());
        let values = [
            ("type", self.0.board.type_of(&card)),
            ("state", card.status.as_deref()),
            ("title", card.title.as_deref()),
            ("cardId", card.id.as_deref()),
            ("cardInternalId", card.internal_id.as_deref()),
            ("worktree", card.worktree.as_deref()),
            ("worktreeBranch", branch),
            ("worktreeError", error.as_deref()),
        ];
        let present = values.into_iter().filter_map(|(key, value)| Some((key, value?)));
        Ok(present.fold(Context::card(file), |context, (key, value)| context.with(key, value)))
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

/// A path from the root with forward slashes, or the absolute path of something outside it.
pub(crate) fn relative(root: &Path, path: &Path) -> String {
    match path.strip_prefix(root) {
        Ok(inner) if inner.as_os_str().is_empty() => ".".into(),
        Ok(inner) => inner.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"),
        Err(_) => path.to_string_lossy().into_owned(),
    }
}
