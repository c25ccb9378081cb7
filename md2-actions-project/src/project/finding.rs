//! From a folder to the project that it lies in.

use std::path::{Path, PathBuf};

use super::Project;
use crate::settings::{Board, manifest_files};

const ACTIONS: &str = "actions";
const SETTINGS: [&str; 2] = ["md2-actions.json", "md2.config.json"];
const PLUGIN_FILES: [&str; 2] = ["md2-actions-plugin.json", "filer-plugin.json"];
/// Like a settings file, any of these makes a folder a project's root.
const MARKS: [&str; 3] = [".md2-actions", "MDLANG.md", "filer-plugin.json"];

impl Project {
    /// The root of the project that `folder` lies in: the nearest folder, from there up to the top
    /// of its git repository, with settings, an actions folder or a plugin. An actions folder
    /// without a definition, as in a program's sources, counts only if there is no other project.
    pub fn find_root(folder: impl AsRef<Path>) -> Option<PathBuf> {
        let folder = dunce::canonicalize(folder).ok()?;
        let depth = folder.ancestors().position(|folder| folder.join(".git").exists());
        let mut candidates = folder.ancestors().take(depth.map_or(usize::MAX, |depth| depth + 1));
        let with_actions = candidates.clone().find(|folder| folder.join(ACTIONS).exists());
        let Some(nearest) = candidates.find(|folder| is_root(folder)) else {
            return with_actions.map(Path::to_owned);
        };
        if SETTINGS.iter().any(|settings| nearest.join(settings).exists()) {
            return Some(nearest.into());
        }
        if let Some(owner) =
            owner_of_plugin(nearest).filter(|it| candidates.clone().any(|up| up == *it))
        {
            return Some(owner.into());
        }
        // An md² project keeps its actions and cards in a folder below its root.
        let claims_nearest = |root: &&Path| {
            Board::read(root).is_ok_and(|board| board.folders(root).project == nearest)
        };
        Some(candidates.find(claims_nearest).unwrap_or(nearest).into())
    }
}

/// The project that has this folder as one of its plugins.
fn owner_of_plugin(folder: &Path) -> Option<&Path> {
    let owner = folder.parent().filter(|parent| parent.ends_with("plugins"))?.parent()?;
    let is_plugin = PLUGIN_FILES.iter().any(|manifest| folder.join(manifest).exists());
    let has_more = SETTINGS.iter().chain(&[ACTIONS]).any(|own| owner.join(own).exists());
    (is_plugin && has_more).then_some(owner)
}

fn is_root(folder: &Path) -> bool {
    let mut plugins = folder.join("plugins").read_dir().into_iter().flatten().flatten();
    SETTINGS.iter().chain(&MARKS).any(|mark| folder.join(mark).exists())
        || plugins.any(|plugin| plugin.path().join("filer-plugin.json").exists())
        || !manifest_files(folder).is_empty()
        || holds_definitions(&folder.join(ACTIONS), 2)
}

/// Whether a file with a definition's name lies at most `depth` folders below this one.
fn holds_definitions(folder: &Path, depth: u8) -> bool {
    folder.read_dir().into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_definition =
            [".action.yaml", ".action.yml", ".json", ".md"].iter().any(|end| name.ends_with(end));
        let is_other =
            ["readme.md", "package.json", "package-lock.json", "tsconfig.json", "node_modules"]
                .contains(&&*name);
        !is_other && (is_definition || (depth > 0 && holds_definitions(&entry.path(), depth - 1)))
    })
}
