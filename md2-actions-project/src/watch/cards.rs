//! The cards as a watcher last read them. Only those whose files changed are read again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use md2_actions_core::{Code, Context, Diagnostic, Refusal};

use crate::Project;
use crate::cards::relative;
use crate::project::unreadable_card;
use crate::state::Move;

/// How long after a renamed card's old file goes its new file may be noticed.
const RENAME_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct KnownCards {
    by_path: BTreeMap<PathBuf, Context>,
    paths_by_id: HashMap<String, BTreeSet<PathBuf>>,
    /// When cards without an internal id were last found gone.
    departed: HashMap<Likeness, Instant>,
    /// The last error for each card that cannot be read, so that it is reported once.
    unreadable: HashMap<PathBuf, Refusal>,
    pub(super) warnings: Vec<Diagnostic>,
    pub(super) has_changed: bool,
}

/// A card's `cardId` and state, by which a card without an internal id is recognized after a
/// rename.
type Likeness = [Option<String>; 2];

/// A card as it was read at some moment between `began` and `ended`.
pub(super) struct Sighting {
    pub(super) card: Context,
    pub(super) began: SystemTime,
    pub(super) ended: SystemTime,
    /// The moves that this library made before the card was read.
    pub(super) moves: Vec<Move>,
    /// Whether it is a known card that has got its first internal id or, lacking one, a new name.
    pub(super) has_new_identity: bool,
    /// The card as last read from this same file, if another file has the same id. The state last
    /// seen for that id may then be the other file's.
    pub(super) own_past: Option<Context>,
}

impl Sighting {
    pub(super) fn now(card: Context) -> Self {
        let now = SystemTime::now();
        Self {
            card,
            began: now,
            ended: now,
            moves: Vec::new(),
            has_new_identity: false,
            own_past: None,
        }
    }

    fn read(
        project: &Project,
        read: impl Fn() -> Result<Context, Refusal>,
    ) -> Result<Self, Refusal> {
        loop {
            let (began, sighting) = (SystemTime::now(), Self::now(read()?));
            let moves =
                sighting.card.card_id().map(|id| project.state().moves(id)).unwrap_or_default();
            // If a move came during the read, it is unknown which was first, so the card is read
            // again.
            if moves.iter().all(|moved| moved.at <= began) {
                return Ok(Self { began, moves, ..sighting });
            }
        }
    }
}

impl KnownCards {
    pub(super) fn all(&self) -> Vec<Context> {
        self.by_path.values().cloned().collect()
    }

    pub(super) fn with_id(&self, id: &str) -> Option<&Context> {
        self.by_path.get(self.paths_by_id.get(id)?.first()?)
    }

    /// Reads cards that have just been written, before another edit hides what they say.
    pub(super) fn glance(&mut self, project: &Project, paths: BTreeSet<PathBuf>) -> Vec<Sighting> {
        let (read, mut sightings) = (project.card_reader(), Vec::new());
        for path in paths
            .into_iter()
            .filter(|path| path.is_file() && !project.card_paths_at(path).is_empty())
        {
            let sighting = Sighting::read(project, || read(&relative(project.root(), &path)));
            // A new file without an internal id may be a renamed card whose old file is not yet
            // known to be gone, so it is left for `update`.
            let is_clear =
                |sighting: &Sighting| self.by_path.contains_key(&path) || !lacks_id(&sighting.card);
            if let Some(sighting) = sighting.ok().filter(is_clear) {
                sightings.push(self.insert(path, sighting));
            }
        }
        sightings
    }

    /// Reads all that is at these paths, or below them.
    pub(super) fn update<'a>(
        &mut self,
        project: &Project,
        changed: impl IntoIterator<Item = &'a Path>,
    ) -> Vec<Sighting> {
        let read = project.card_reader();
        self.departed.retain(|_, when| when.elapsed() < RENAME_TIME);
        let mut found = Vec::new();
        for (path, is_there) in self.concerned(project, changed) {
            let file = relative(project.root(), &path);
            match is_there.then(|| Sighting::read(project, || read(&file))) {
                Some(Ok(sighting)) => found.push((path, sighting)),
                Some(Err(refusal)) if !refusal.has(Code::NotFound) => self.set_aside(path, refusal),
                _ => {
                    self.unreadable.remove(&path);
                    self.remove(&path);
                }
            }
        }
        // Cards are inserted after all removals, so that a renamed card is known to have left its
        // old name.
        found.into_iter().map(|(path, sighting)| self.insert(path, sighting)).collect()
    }

    /// The paths to look at, and whether each has a card's file.
    fn concerned<'a>(
        &self,
        project: &Project,
        changed: impl IntoIterator<Item = &'a Path>,
    ) -> BTreeMap<PathBuf, bool> {
        let top = &project.folders().active_cards;
        // A worktree that was missing may be there by now.
        let in_doubt = self.by_path.iter().filter(|(_, card)| card.get("worktreeError").is_some());
        let mut paths: BTreeMap<_, _> = in_doubt.map(|(path, _)| (path.clone(), true)).collect();
        for path in changed {
            let path = if top.starts_with(path) { top } else { path };
            let known = self.by_path.range(path.to_owned()..).map(|(known, _)| known);
            paths.extend(
                known
                    .take_while(|known| known.starts_with(path))
                    .map(|known| (known.clone(), false)),
            );
            paths.extend(project.card_paths_at(path).into_iter().map(|path| (path, true)));
        }
        paths
    }

    fn insert(&mut self, path: PathBuf, mut sighting: Sighting) -> Sighting {
        let (card, id) = (&sighting.card, sighting.card.card_id().unwrap_or_default());
        let known = self.paths_by_id.get(id).map_or(0, BTreeSet::len);
        sighting.own_past =
            self.by_path.get(&path).filter(|old| known > 1 && old.card_id() == Some(id)).cloned();
        if self.by_path.get(&path) == Some(card) {
            return sighting;
        }
        let was_here = self
            .forget(&path)
            .is_some_and(|old| lacks_id(&old) && likeness(&old) == likeness(card));
        sighting.has_new_identity =
            known == 0 && (was_here || self.departed.contains_key(&likeness(card)));
        self.has_changed = true;
        self.unreadable.remove(&path);
        self.paths_by_id.entry(id.into()).or_default().insert(path.clone());
        self.by_path.insert(path, card.clone());
        sighting
    }

    fn forget(&mut self, path: &Path) -> Option<Context> {
        let card = self.by_path.remove(path)?;
        let id = card.card_id()?;
        if self.paths_by_id.get_mut(id).is_some_and(|paths| paths.remove(path) && paths.is_empty())
        {
            self.paths_by_id.remove(id);
        }
        Some(card)
    }

    fn remove(&mut self, path: &Path) {
        let Some(card) = self.forget(path) else { return };
        self.has_changed = true;
        if lacks_id(&card) {
            self.departed.insert(likeness(&card), Instant::now());
        }
    }

    fn set_aside(&mut self, path: PathBuf, refusal: Refusal) {
        self.remove(&path);
        if self.unreadable.insert(path, refusal.clone()).as_ref() != Some(&refusal) {
            self.warnings.extend(unreadable_card(refusal));
        }
    }
}

fn lacks_id(card: &Context) -> bool {
    card.internal_id().is_none()
}

fn likeness(card: &Context) -> Likeness {
    ["cardId", "state"].map(|key| card.get(key).map(String::from))
}
