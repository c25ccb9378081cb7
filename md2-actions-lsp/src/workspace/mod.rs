//! The project as the editor has it: the saved files, overlaid with the texts of the open buffers.

mod authoring;
mod diagnostics;
mod offers;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use gen_lsp_types::{MessageType, Uri};
use md2_actions_core::analysis::Analysis;
use md2_actions_core::text::read_text;
use md2_actions_core::{Catalog, Code, Diagnostic, Host, Limits, Refusal};
use md2_actions_project::Project;
use serde_json::Value;

use crate::Opener;
use crate::editor::Editor;
use crate::positions::Positions;
use crate::root::{Root, path_of};
use diagnostics::Published;
pub(crate) use offers::{Pick, code_action};

pub(crate) struct Workspace {
    pub(crate) root: Root,
    pub(crate) editor: Arc<Editor>,
    opener: Opener,
    /// The project as it was last opened successfully. It is kept if the settings break later.
    pub(crate) project: Option<Project>,
    /// Why the saved settings cannot be used.
    pub(crate) fault: Option<Refusal>,
    pub(crate) changes: BoxStream<'static, ()>,
    settings: BTreeMap<String, SettingsFile>,
    saved: Analysis,
    /// The name of each saved definition and test, by its canonical path.
    real_paths: OnceLock<HashMap<PathBuf, String>>,
    pub(crate) analysis: Analysis,
    /// The buffers that the analysis reads, by path.
    uris: HashMap<String, Uri>,
    /// The buffers that have changed since the analysis last read them.
    unread: HashSet<Uri>,
    pub(crate) published: Published,
}

struct SettingsFile {
    schema: Arc<Value>,
    saved: Result<String, Refusal>,
}

impl Workspace {
    pub(crate) fn open(root: Root, editor: Arc<Editor>, opener: Opener) -> Self {
        let mut workspace = Self {
            settings: BTreeMap::new(),
            root,
            editor,
            opener,
            project: None,
            fault: None,
            changes: stream::pending().boxed(),
            saved: Analysis::new(no_actions()),
            analysis: Analysis::new(no_actions()),
            real_paths: OnceLock::new(),
            uris: HashMap::new(),
            unread: HashSet::new(),
            published: Published::default(),
        };
        workspace.look_at_settings();
        workspace
    }

    /// Opens the project again if its settings have changed. Returns the one that it replaces.
    pub(crate) fn look_at_settings(&mut self) -> Option<Project> {
        let mut earlier = std::mem::take(&mut self.settings);
        let mut has_changed = false;
        for (file, schema) in md2_actions_project::settings_files(&self.root.path) {
            let (saved, known) = (read_settings(&self.root, &file), earlier.remove(&file));
            has_changed |= known.as_ref().is_none_or(|known| known.saved != saved);
            let schema = known.map_or_else(|| schema().into(), |known| known.schema);
            self.settings.insert(file, SettingsFile { schema, saved });
        }
        if has_changed || !earlier.is_empty() { self.reopen() } else { None }
    }

    fn reopen(&mut self) -> Option<Project> {
        let opened = (self.opener)(&self.root.path).open();
        self.fault = opened.as_ref().err().cloned();
        let replaced = match opened {
            Ok(project) => {
                self.watch(&project);
                self.project.replace(project)
            }
            Err(refusal) => {
                self.editor.tell(MessageType::Error, &format!("No action can run: {refusal}"));
                None
            }
        };
        self.read_saved();
        replaced
    }

    fn watch(&mut self, project: &Project) {
        let changes = project.reloads().unwrap_or_else(|refusal| {
            self.editor.tell(MessageType::Warning, &refusal.to_string());
            stream::empty().boxed()
        });
        self.changes = changes.map(drop).chain(stream::pending()).boxed();
    }

    /// Starts again from the definitions as the project last read them.
    pub(crate) fn read_saved(&mut self) {
        let catalog = self.project.as_ref().map_or_else(no_actions, |project| project.catalog());
        let (tests, mut saved) = (catalog.test_files(), Analysis::new(catalog));
        for (file, settings) in &self.settings {
            saved = saved.with_settings(file, settings.schema.clone());
        }
        let settings = self
            .settings
            .iter()
            .filter_map(|(file, settings)| Some((file.as_str(), settings.saved.as_deref().ok()?)));
        self.saved =
            saved.with_texts(tests.iter().map(|test| (test.path(), test.text())).chain(settings));
        self.real_paths.take();
        self.forget_buffers();
    }

    fn forget_buffers(&mut self) {
        self.analysis = self.saved.clone();
        self.uris.clear();
        self.unread = self.editor.buffers.uris().into_iter().collect();
        self.published.doubt_all();
    }

    pub(crate) fn buffer_changed(&mut self, uri: Uri) {
        self.unread.insert(uri);
    }

    pub(crate) fn buffer_closed(&mut self, uri: &Uri) {
        if self.uris.values().any(|read| read == uri) {
            self.forget_buffers();
        }
    }

    /// Reloads without waiting for the file watcher, since the person may open the menu right away.
    pub(crate) fn buffer_saved(&mut self, uri: &Uri) {
        let is_read = self.reads(uri);
        if let Some(project) = self.project.as_ref().filter(|_| is_read) {
            project.reload();
            self.read_saved();
        }
    }

    /// Whether a file is one of the project's definitions, tests or settings.
    pub(crate) fn reads(&self, uri: &Uri) -> bool {
        self.name_of(uri).is_some_and(|path| self.analysis.reads(&path))
    }

    /// Takes its diagnostics back from the editor, and returns the project.
    pub(crate) fn close(mut self) -> Option<Project> {
        self.unpublish();
        self.project
    }

    pub(crate) fn is_behind(&self) -> bool {
        !self.unread.is_empty() || self.published.is_behind()
    }

    /// Updates the analysis with the buffers that have changed.
    pub(crate) fn catch_up(&mut self) {
        let mut texts = Vec::new();
        for uri in std::mem::take(&mut self.unread) {
            let Some((path, buffer)) = self.name_of(&uri).zip(self.editor.buffers.get(&uri)) else {
                continue;
            };
            // Without the settings, the names in a definition cannot be checked.
            let is_known = self.project.is_some() || self.is_settings(&path);
            if is_known && self.analysis.reads(&path) {
                self.published.doubt(&path, self.analysis.is_test(&path));
                self.uris.insert(path.clone(), uri);
                texts.push((path, buffer.text));
            }
        }
        if !texts.is_empty() {
            self.analysis =
                self.analysis.with_texts(texts.iter().map(|(path, text)| (&**path, &**text)));
        }
    }

    pub(crate) fn is_settings(&self, path: &str) -> bool {
        self.settings.contains_key(path)
    }

    pub(crate) fn settings_diagnostics(&self) -> Vec<Diagnostic> {
        let mut all = Vec::new();
        for (file, settings) in &self.settings {
            let mut found = match (self.analysis.text(file), &settings.saved) {
                (Some(text), _) => (self.opener)(&self.root.path).check_settings(file, text),
                (None, Err(refusal)) if !refusal.has(Code::NotFound) => refusal.diagnostics.clone(),
                (None, _) => Vec::new(),
            };
            found
                .iter_mut()
                .for_each(|diagnostic| self.analysis.place_in_settings(file, diagnostic));
            all.extend(found.into_iter().map(|diagnostic| diagnostic.in_file(file)));
        }
        all
    }

    /// What the project calls the file of a buffer, if it has one.
    pub(crate) fn name_of(&self, uri: &Uri) -> Option<String> {
        let path = path_of(uri)?;
        let inner = path.strip_prefix(&self.root.path).unwrap_or(&path);
        let Some(project) = &self.project else { return Some(inner.to_string_lossy().into()) };
        let name = project.name_of(inner);
        if self.analysis.reads(&name) {
            return Some(name);
        }
        // The file may be the target of a symlink in the actions folder: Neovim sends resolved
        // paths.
        let linked =
            path.canonicalize().ok().and_then(|real| self.real_paths().get(&real).cloned());
        Some(linked.unwrap_or(name))
    }

    fn real_paths(&self) -> &HashMap<PathBuf, String> {
        let real =
            |name: &str| Some((self.root.path.join(name).canonicalize().ok()?, name.to_owned()));
        self.real_paths.get_or_init(|| self.saved.paths().filter_map(real).collect())
    }

    pub(crate) fn uri_of(&self, path: &str) -> Uri {
        self.uris.get(path).cloned().unwrap_or_else(|| self.root.uri_of(path))
    }

    /// Converts positions for the text that the analysis has of this file.
    pub(crate) fn positions(&self, path: &str) -> Positions<'_> {
        let buffer = self.uris.get(path).and_then(|uri| self.editor.buffers.get(uri));
        let has_mark = buffer.is_some_and(|buffer| buffer.text.starts_with('\u{feff}'));
        Positions::of(self.analysis.text(path).unwrap_or_default()).after_mark(has_mark)
    }
}

fn no_actions() -> Catalog {
    Catalog::from_values(Host::bare(), [])
}

fn read_settings(root: &Root, file: &str) -> Result<String, Refusal> {
    read_text(&root.path.join(file), Limits::default().file_bytes)
}
