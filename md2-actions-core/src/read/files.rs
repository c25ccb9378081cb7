//! Where a catalog's files come from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::{is_test_file, unread_file, yaml_name};
use crate::format::SharedReader;
use crate::text::{check_size, read_text, unreadable};
use crate::{Code, Diagnostic, Format, Host, Limits, Refusal};

const MANIFEST: &str = "filer-plugin.json";
const PLUGINS: &str = "plugins";
pub(crate) const SYSTEM_PROMPT: &str = "MDLANG.md";

/// The source of a catalog's files: an optional folder on disk, and texts that override its files.
#[derive(Debug, Clone)]
pub(crate) struct Files {
    pub(crate) root: Option<PathBuf>,
    pub(crate) actions_folder: String,
    /// `None` stands for a deleted file.
    pub(crate) texts: BTreeMap<String, Option<Arc<str>>>,
    readers: Vec<SharedReader>,
    plugin_folders: BTreeMap<String, String>,
    /// The test files that were there when the folder was listed.
    listed_tests: Arc<[String]>,
}

/// The host's reader that claims a file, and where the file is in that reader's folders.
pub(crate) struct Claim<'a> {
    pub(crate) reader: &'a SharedReader,
    /// The index of the reader, and that of the folder among the reader's.
    pub(crate) rank: (usize, usize),
    /// The path from that folder.
    pub(crate) name: &'a str,
}

/// A file to read, or the reason why a file or folder is not read.
pub(crate) struct Found {
    pub(crate) path: String,
    pub(crate) format: Format,
    pub(crate) error: Option<Refusal>,
}

impl Found {
    fn unread(path: String, why: impl Into<Refusal>) -> Self {
        Self { path, format: Format::Json, error: Some(why.into()) }
    }
}

impl Files {
    pub(crate) fn new(host: &Host, root: Option<PathBuf>, actions_folder: String) -> Self {
        Self {
            root,
            actions_folder,
            texts: host
                .bundled
                .iter()
                .map(|(path, text)| (path.clone(), Some(text.clone())))
                .collect(),
            readers: host.readers.clone(),
            plugin_folders: host.plugin_folders.clone(),
            listed_tests: Arc::default(),
        }
    }

    pub(crate) fn claim<'a>(&'a self, path: &'a str) -> Option<Claim<'a>> {
        self.readers.iter().enumerate().rev().find_map(|(index, reader)| {
            let (folder, name) = match &reader.folders()[..] {
                [] => (0, self.in_actions_folder(path)?),
                folders => folders
                    .iter()
                    .enumerate()
                    .find_map(|(at, folder)| Some((at, inside(folder, path)?)))?,
            };
            reader.claims(name).then_some(Claim { reader, rank: (index, folder), name })
        })
    }

    /// The format that a file at this path would be read in.
    pub(crate) fn format_of(&self, path: &str) -> Option<Format> {
        let parts: Vec<_> = path.split('/').collect();
        if matches!(parts[..], [name] | [PLUGINS, _, name] if name.eq_ignore_ascii_case(MANIFEST)) {
            return Some(Format::Manifest).filter(|_| !path.starts_with("plugins/."));
        }
        if self.claim(path).is_some() {
            return Some(Format::Custom);
        }
        definition_format(self.in_actions_folder(path)?)
    }

    /// The path from the project's or a plugin's actions folder, if the file is in one and not hidden.
    fn in_actions_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        if let Some((_, inner)) = in_plugin_folder(&self.plugin_folders, path) {
            return Some(inner);
        }
        let is_taken = self.actions_folder.is_empty() && is_beside_actions(path);
        inside(&self.actions_folder, path).filter(|_| !is_taken)
    }

    /// The format to read this path in, or a warning that it is not read. `None` if it is ignored.
    pub(crate) fn classify(&self, path: String) -> Option<Found> {
        if let Some(format) = self.format_of(&path) {
            return Some(Found { path, format, error: None });
        }
        // A folder may hold unrelated files, but texts passed in directly are all meant to be read,
        // so warn about those that no format claims.
        let has_no_folder = self.root.is_none() && self.actions_folder.is_empty();
        let unclaimed = || has_no_folder.then(|| unclaimed_name(&path)).flatten();
        let warning = self.in_actions_folder(&path).and_then(unread_file).or_else(unclaimed)?;
        Some(Found::unread(path, warning))
    }

    pub(crate) fn read(&self, path: &str, limits: Limits) -> Result<String, Refusal> {
        match (self.texts.get(path), &self.root) {
            (Some(Some(text)), _) => given_text(text, limits),
            (None, Some(root)) => read_text(&root.join(path), limits.file_bytes),
            _ => Err(unreadable(&io::ErrorKind::NotFound.into())),
        }
    }

    /// Reads a regular file, unless a link leads it out of `folder`.
    pub(crate) fn read_inside(
        &self,
        folder: &str,
        path: &str,
        limits: Limits,
    ) -> Result<String, Refusal> {
        if let Some(root) = self.root.as_ref().filter(|_| !self.texts.contains_key(path)) {
            let real = |path| root.join(path).canonicalize().map_err(|error| unreadable(&error));
            let file = real(path)?;
            if !file.starts_with(real(folder)?) {
                return Err(leaves_plugin());
            }
            if !file.is_file() {
                return Err(Refusal::new(Code::Io, "this is not a file"));
            }
        }
        self.read(path, limits)
    }

    /// Joins a path that a manifest gives to its folder, which it may not leave.
    pub(crate) fn join_inside(folder: &str, relative: &str) -> Result<String, Refusal> {
        if relative.starts_with(['/', '\\']) || relative.get(1..2) == Some(":") {
            return Err(leaves_plugin());
        }
        let mut parts = Vec::new();
        for part in relative.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop().ok_or_else(leaves_plugin)?),
                name => parts.push(name),
            }
        }
        Ok(join(folder, &parts.join("/")))
    }

    /// Every definition and manifest, by path. Test files are only noted.
    pub(crate) fn list(&mut self) -> Vec<Found> {
        let mut found = Vec::new();
        let mut paths: Vec<_> = self.texts.keys().cloned().collect();
        if let Some(root) = &self.root {
            walk(root, &self.actions_folder, usize::MAX, &mut paths, &mut found);
            for folder in self.plugin_folders.keys() {
                walk(root, folder, usize::MAX, &mut paths, &mut found);
            }
            for reader in &self.readers {
                for folder in reader.folders() {
                    walk(root, folder, reader.depth(), &mut paths, &mut found);
                }
            }
            let plugins = names_in(&root.join(PLUGINS)).map(|name| join(PLUGINS, &name));
            for folder in plugins.chain([String::new()]) {
                let manifests = names_in(&root.join(&folder))
                    .filter(|name| name.eq_ignore_ascii_case(MANIFEST));
                paths.extend(manifests.map(|name| join(&folder, &name)));
            }
        }
        self.listed_tests = paths.iter().filter(|path| is_test_file(path)).cloned().collect();
        found.extend(paths.into_iter().filter_map(|path| self.classify(path)));
        found.extend(self.missing_folder().filter(|_| found.is_empty()));
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        found.dedup_by(|a, b| a.path == b.path);
        found
    }

    pub(crate) fn is_test(&self, path: &str) -> bool {
        is_test_file(path)
            && self.in_actions_folder(path).is_some()
            && self.format_of(path).is_none()
    }

    pub(crate) fn test_paths(&self) -> BTreeSet<&str> {
        let is_test = |path: &&str| self.is_test(path) && self.texts.get(*path) != Some(&None);
        self.listed_tests
            .iter()
            .chain(self.texts.keys())
            .map(String::as_str)
            .filter(is_test)
            .collect()
    }

    pub(crate) fn is_actions_folder(&self, path: &str) -> bool {
        !path.is_empty() && path == self.actions_folder
    }

    fn missing_folder(&self) -> Option<Found> {
        let folder = &self.actions_folder;
        let warning = Diagnostic::warning(Code::NotFound, "the actions folder does not exist");
        let name = if folder.is_empty() { "." } else { folder };
        (!self.root.as_ref()?.join(folder).exists()).then(|| Found::unread(name.into(), warning))
    }
}

/// The path from a folder, if the file is in there and not hidden.
fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let inner =
        if folder.is_empty() { path } else { path.strip_prefix(folder)?.strip_prefix('/')? };
    Some(inner).filter(|_| !inner.split('/').any(|name| name.starts_with('.')))
}

/// The plugin whose folder of actions holds a file, and the file's path from there.
pub(super) fn in_plugin_folder<'f, 'p>(
    folders: &'f BTreeMap<String, String>,
    path: &'p str,
) -> Option<(&'f str, &'p str)> {
    folders.iter().find_map(|(folder, plugin)| Some((plugin.as_str(), inside(folder, path)?)))
}

fn is_beside_actions(path: &str) -> bool {
    path.split('/').next() == Some(PLUGINS) || path == SYSTEM_PROMPT
}

fn unclaimed_name(path: &str) -> Option<Diagnostic> {
    let warning = Diagnostic::warning(Code::UnreadFile, "no format has a file of this name")
        .with_help("end it in `.action.yaml`, `.md` or `.json`, or add a format that claims it");
    let is_known = is_beside_actions(path) || is_test_file(path);
    (!is_known).then_some(warning)
}

/// Applies the size limit and strips a byte-order mark, as reading the text from disk would.
pub(crate) fn given_text(text: &str, limits: Limits) -> Result<String, Refusal> {
    check_size(text.len(), limits.file_bytes)?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn leaves_plugin() -> Refusal {
    Refusal::new(Code::PathEscape, "the path leaves the plugin's folder")
}

fn definition_format(name: &str) -> Option<Format> {
    if yaml_name(name).is_some() {
        return Some(Format::Yaml);
    }
    let (_, extension) = name.rsplit_once('.')?;
    let formats = [("json", Format::Json), ("md", Format::Markdown)];
    formats.into_iter().find(|known| extension.eq_ignore_ascii_case(known.0)).map(|known| known.1)
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
}

fn walk(
    root: &Path,
    start: &str,
    depth: usize,
    paths: &mut Vec<String>,
    failures: &mut Vec<Found>,
) {
    let mut folders = vec![(start.to_owned(), depth)];
    // Links can lead back to a folder that is being read.
    let mut visited = HashSet::new();
    while let Some((folder, depth)) = folders.pop() {
        let listed = root.join(&folder).canonicalize().and_then(|real| {
            if !visited.insert(real.clone()) {
                return Ok(());
            }
            for entry in fs::read_dir(real)? {
                let entry = entry?;
                let (name, kind) = (entry.file_name(), entry.file_type()?);
                let kind = if kind.is_symlink() {
                    fs::metadata(entry.path()).map(|metadata| metadata.file_type())
                } else {
                    Ok(kind)
                };
                let name = name.to_string_lossy();
                match kind {
                    _ if name.starts_with('.') => {}
                    Ok(kind) if kind.is_dir() && depth > 0 => {
                        folders.push((join(&folder, &name), depth - 1))
                    }
                    // Reading a pipe or a device might never end.
                    Ok(kind) if !kind.is_file() => {}
                    _ => paths.push(join(&folder, &name)),
                }
            }
            Ok(())
        });
        if let Some(error) = listed.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            failures.push(Found::unread(folder, unreadable(&error)));
        }
    }
}
