//! The cards on disk.

mod header;
mod worktree;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use md2_actions_core::text::read_text;
use md2_actions_core::{Card, Context, Host, Refusal};
use md2_actions_runner::Folders;
use parking_lot::Mutex;

pub(crate) use worktree::{with_number, with_worktree};

use crate::settings::Board;
use crate::state::StateFolder;

/// Cards are prose, so this is far more than any needs.
const MAX_CARD_BYTES: usize = 16 << 20;

/// Finds cards, and makes their contexts.
#[derive(Debug, Clone)]
pub(crate) struct Cards {
    folders: Folders,
    board: Board,
    states: Vec<String>,
    state: StateFolder,
    /// For each checkout, when all its cards were last read, and where they were.
    last_seen: Arc<Mutex<HashMap<PathBuf, (Instant, FilesById)>>>,
}

/// Maps an id's key (`cardId` or `cardInternalId`) and its value to the card's file.
type FilesById = HashMap<(&'static str, String), String>;

impl Cards {
    pub(crate) fn new(folders: &Folders, board: &Board, host: &Host, state: StateFolder) -> Self {
        let states = host.states().map(String::from).collect();
        Self {
            folders: folders.clone(),
            board: board.clone(),
            states,
            state,
            last_seen: Arc::default(),
        }
    }

    /// The files of all cards in a checkout, from its root and sorted.
    pub(crate) fn files(&self, checkout: &Path) -> Vec<String> {
        let Folders { repository, active_cards, .. } = &self.folders;
        let top = checkout.join(active_cards.strip_prefix(repository).unwrap_or(active_cards));
        files_under(top).iter().map(|path| relative(checkout, path)).collect()
    }

    /// The paths of the opened repository's cards that are at `path` or below it.
    pub(crate) fn paths_at(&self, path: &Path) -> Vec<PathBuf> {
        let top = &self.folders.active_cards;
        let mut way = path.ancestors().take_while(|folder| folder != top);
        match path.strip_prefix(top) {
            Err(_) => Vec::new(),
            Ok(inner) if inner.iter().any(|name| name.as_encoded_bytes().starts_with(b".")) => {
                Vec::new()
            }
            Ok(_) if way.any(|path| path.is_symlink() && path.is_dir()) => Vec::new(),
            Ok(_) if is_markdown(path) && path.is_file() => vec![path.into()],
            Ok(_) => files_under(path.into()),
        }
    }

    /// The context of the card in this file of a checkout. Git is not asked about its worktree.
    pub(crate) fn read(&self, checkout: &Path, file: &str) -> Result<Context, Refusal> {
        let text = read_text(&checkout.join(file), MAX_CARD_BYTES);
        let card = Card::parse(&text.map_err(|refusal| refusal.in_file(file))?);
        let worktree_error = match (&card.worktree, &card.branch) {
            (Some(worktree), None) => Some(format!(
                "the card is assigned to the worktree {worktree}, and names no `branch` to find it by"
            )),
            _ => None,
        };
        let references = Some(card.references.join("\n")).filter(|lines| !lines.is_empty());
        let values = [
            ("type", self.board.type_of(&card)),
            ("state", card.status.as_deref().map(|status| self.state_called(status))),
            ("title", card.title.as_deref()),
            ("cardId", card.id.as_deref()),
            ("cardInternalId", card.internal_id.as_deref()),
            ("cardReferences", references.as_deref()),
            ("cardBranch", card.branch.as_deref().filter(|_| card.worktree.is_none())),
            ("worktree", card.worktree.as_deref()),
            ("worktreeBranch", card.branch.as_deref().filter(|_| card.worktree.is_some())),
            ("worktreeError", worktree_error.as_deref()),
        ];
        let present = values.into_iter().filter_map(|(key, value)| Some((key, value?)));
        Ok(present.fold(Context::card(file), |context, (key, value)| context.with(key, value)))
    }

    /// The state that a status stands for, in whichever letter case it was typed.
    fn state_called<'a>(&'a self, status: &'a str) -> &'a str {
        if self.states.iter().any(|state| state == status) {
            return status;
        }
        let lower = status.to_lowercase();
        self.states.iter().find(|state| state.to_lowercase() == lower).map_or(status, |state| state)
    }

    /// A card as it is now in a checkout, whatever its file is called: a new title renames it.
    pub(crate) fn find(&self, checkout: &Path, known: &Context) -> Option<Context> {
        self.find_as_of(Instant::now(), checkout, known)
    }

    /// Like `find`, but a card that a scan of all cards after `asked_at` did not find counts as
    /// gone, with no new scan.
    pub(crate) fn find_as_of(
        &self,
        asked_at: Instant,
        checkout: &Path,
        known: &Context,
    ) -> Option<Context> {
        let is_same =
            |key, card: &Context| known.get(key).is_some_and(|id| card.get(key) == Some(id));
        let in_place = self.read(checkout, known.get("file")?).ok();
        let has_changed = |key, card: &Context| known.get(key).is_some() && !is_same(key, card);
        match (known.internal_id(), in_place) {
            (None, Some(card)) if !has_changed("cardId", &card) => Some(card),
            (_, Some(card)) if is_same("cardInternalId", &card) => Some(card),
            (Some(id), _) => self.find_by(asked_at, checkout, "cardInternalId", id),
            // Another card has taken its file, or its id was edited. The title tells which.
            (None, in_place) => {
                let by_id = self.find_by(asked_at, checkout, "cardId", known.get("cardId")?);
                let mut candidates = by_id.iter().chain(&in_place);
                candidates.find(|card| !has_changed("title", card)).cloned().or(by_id)
            }
        }
    }

    fn find_by(
        &self,
        asked_at: Instant,
        checkout: &Path,
        key: &'static str,
        value: &str,
    ) -> Option<Context> {
        let id = (key, value.to_owned());
        let last_seen =
            self.last_seen.lock().get(checkout).map(|(at, files)| (*at, files.get(&id).cloned()));
        let last_file = match last_seen {
            Some((read_at, None)) if read_at > asked_at => return None,
            last_seen => last_seen.and_then(|(_, file)| file),
        };
        let card_in = |file: String| {
            self.read(checkout, &file).ok().filter(|card| card.get(key) == Some(value))
        };
        last_file.and_then(card_in).or_else(|| self.look_for(checkout, &id).and_then(card_in))
    }

    /// Scans all cards for `id`. It remembers every card's file, because renames often come in
    /// batches.
    fn look_for(&self, checkout: &Path, id: &(&'static str, String)) -> Option<String> {
        let (read_at, mut files) = (Instant::now(), FilesById::new());
        for file in self.files(checkout) {
            let Ok(card) = self.read(checkout, &file) else { continue };
            for key in ["cardInternalId", "cardId"] {
                if let Some(value) = card.get(key) {
                    files.entry((key, value.into())).or_insert_with(|| file.clone());
                }
            }
        }
        let file = files.get(id).cloned();
        self.last_seen.lock().insert(checkout.into(), (read_at, files));
        file
    }

    /// A file's canonical name from the project's root, however its path was spelt and whichever
    /// links it went through.
    pub(crate) fn name_of(&self, path: &Path) -> String {
        let root = &self.folders.repository;
        relative(root, &self.resolve(&root.join(path)))
    }

    pub(crate) fn resolve(&self, full: &Path) -> PathBuf {
        let Folders { repository, active_cards, actions, .. } = &self.folders;
        // Only the parent folder is resolved, so that a selected link keeps its own name.
        let real = match full.parent().zip(full.file_name()) {
            Some((folder, name)) => dunce::canonicalize(folder).map(|folder| folder.join(name)),
            None => dunce::canonicalize(full),
        };
        let Ok(real) = real else { return full.into() };
        // If the cards or actions folder is a link, its files are still named by their path under
        // the root.
        let in_own_folder = [active_cards, actions].into_iter().find_map(|folder| {
            Some(folder.join(real.strip_prefix(dunce::canonicalize(folder).ok()?).ok()?))
        });
        let leads_out = full.starts_with(repository)
            && !real.starts_with(repository)
            && !full.iter().any(|part| part == "..");
        in_own_folder.unwrap_or(if leads_out { full.into() } else { real })
    }
}

/// The Markdown files in a folder and its subfolders, sorted.
fn files_under(top: PathBuf) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![top]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if is_markdown(&path) && path.is_file() {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// A path from the root with forward slashes, or the absolute path of something outside it.
pub(crate) fn relative(root: &Path, path: &Path) -> String {
    match path.strip_prefix(root) {
        Ok(inner) if inner.as_os_str().is_empty() => ".".into(),
        Ok(inner) => inner.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"),
        Err(_) => path.to_string_lossy().into_owned(),
    }
}
