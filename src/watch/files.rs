//! Which folders are watched, and what a change in one means.

use std::path::{Path, PathBuf};

use notify::{ErrorKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::{Notice, WatchControl};
use crate::{Code, Project, Refusal};

pub(super) struct FileWatch {
    watcher: RecommendedWatcher,
    root: PathBuf,
    actions: PathBuf,
    cards: PathBuf,
    /// Each folder of interest, and whether it is watched. One may not exist yet, or be replaced.
    folders: Vec<(PathBuf, bool)>,
}

impl FileWatch {
    pub(super) fn new(project: &Project, control: WatchControl) -> Result<Self, Refusal> {
        let root = project.root().to_owned();
        let everything = root.clone();
        let watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| match event {
                // Reading a file is an event too, and reloading on it would never end.
                Ok(event) if event.kind.is_access() => {}
                Ok(event) if !event.need_rescan() => control.send(Notice::Files(event.paths)),
                Ok(_) => control.send(Notice::Files(vec![everything.clone()])),
                Err(error) if is_gone(&error) => {}
                // Watching everything anew would only meet the same error, for ever.
                Err(error) => control.send(Notice::Problem(unwatchable(error))),
            });
        let (actions, cards) =
            (root.join(project.actions_folder()), project.folders().active_cards.clone());
        let folders = [&actions, &cards, &root.join("plugins"), &project.folders().diagrams]
            .map(|it| (it.clone(), false))
            .into();
        let mut watch =
            Self { watcher: watcher.map_err(unwatchable)?, root, actions, cards, folders };
        watch.watcher.watch(&watch.root, RecursiveMode::NonRecursive).map_err(unwatchable)?;
        watch.add_new_folders()?;
        Ok(watch)
    }

    /// Watches the folders that have appeared, and returns them.
    pub(super) fn add_new_folders(&mut self) -> Result<Vec<PathBuf>, Refusal> {
        let mut added = Vec::new();
        for (folder, is_watched) in &mut self.folders {
            if !std::mem::replace(is_watched, folder.is_dir()) && *is_watched {
                self.watcher.watch(folder, RecursiveMode::Recursive).map_err(unwatchable)?;
                added.push(folder.clone());
            }
        }
        Ok(added)
    }

    /// A watch ends with its folder, even if another takes its place at once.
    pub(super) fn note(&mut self, changed: &Path) {
        self.folders.iter_mut().filter(|it| it.0.starts_with(changed)).for_each(|it| it.1 = false);
    }

    pub(super) fn concerns_definitions(&self, path: &Path) -> bool {
        let at_root = path.parent() == Some(&self.root)
            && path.file_name().is_some_and(|name| {
                name == "MDLANG.md" || name.eq_ignore_ascii_case("filer-plugin.json")
            });
        at_root || concerns(&self.actions, path) || concerns(&self.root.join("plugins"), path)
    }

    pub(super) fn concerns_cards(&self, path: &Path) -> bool {
        concerns(&self.cards, path)
    }
}

fn concerns(folder: &Path, path: &Path) -> bool {
    let is_visible =
        |inner: &Path| !inner.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    folder.starts_with(path) || path.strip_prefix(folder).is_ok_and(is_visible)
}

/// A folder may be removed before it is watched, and that is an event of its own.
fn is_gone(error: &notify::Error) -> bool {
    match &error.kind {
        ErrorKind::Io(error) => error.kind() == std::io::ErrorKind::NotFound,
        kind => matches!(kind, ErrorKind::PathNotFound),
    }
}

fn unwatchable(error: notify::Error) -> Refusal {
    Refusal::new(Code::Io, format!("not all files can be watched: {error}"))
}
