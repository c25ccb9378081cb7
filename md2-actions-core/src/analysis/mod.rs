//! What a language server says about definitions, tests and settings, even half-typed ones.
//!
//! It takes texts and gives byte ranges. It reads no file but those that a plugin's manifest names.
//! Start from [`Analysis::new`]. [`Lines`](crate::text::Lines) converts the ranges to an editor's.

mod completion;
mod cursor;
mod expected;
mod hover;
mod mentions;
mod navigation;
mod open_file;
mod placeholders;
mod rename;
mod settings;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

pub use completion::{Completion, CompletionKind, Completions};

use crate::test_file::KnownNames;
use crate::{Action, Catalog, Diagnostic};

/// A project's files as an editor has them. It never changes, and cloning one is cheap.
#[derive(Debug, Clone)]
pub struct Analysis {
    catalog: Catalog,
    /// The texts of tests and settings, by path.
    others: BTreeMap<String, Arc<str>>,
    /// The JSON Schemas of the settings files, by path.
    schemas: BTreeMap<String, Arc<Value>>,
    /// The names that tests can use. Computed on first use, and kept until a definition changes.
    known_names: Arc<OnceLock<KnownNames>>,
}

/// Some bytes of a file's [text](Analysis::text).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// The file, from the project's root.
    pub path: String,
    /// The bytes.
    pub span: Range<usize>,
}

impl Analysis {
    /// An analysis of a catalog's definitions. Tests are added [as texts](Self::with_texts).
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            others: BTreeMap::new(),
            schemas: BTreeMap::new(),
            known_names: Arc::default(),
        }
    }

    /// Says that the file at this path holds settings, as JSON of this schema.
    #[must_use]
    pub fn with_settings(mut self, path: &str, schema: Arc<Value>) -> Self {
        self.schemas.insert(path.into(), schema);
        self
    }

    /// Whether the text of the file at this path affects the analysis.
    pub fn reads(&self, path: &str) -> bool {
        self.is_other(path)
            || self.catalog.file(path).is_some()
            || self.catalog.is_affected_by(path)
    }

    /// Whether the file at this path holds tests.
    pub fn is_test(&self, path: &str) -> bool {
        self.catalog.is_test(path)
    }

    fn is_other(&self, path: &str) -> bool {
        self.is_test(path) || self.schemas.contains_key(path)
    }

    /// A copy of the analysis in which these paths hold these texts. No other file is read again.
    #[must_use]
    pub fn with_texts<'a>(&self, texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut changed, mut definitions) = (self.clone(), Vec::new());
        for (path, text) in texts {
            let text = text.trim_start_matches('\u{feff}');
            if self.is_other(path) {
                changed.others.insert(path.into(), text.into());
            } else if self.text(path) != Some(text) {
                definitions.push((path, Some(text)));
            }
        }
        if !definitions.is_empty() {
            (changed.catalog, changed.known_names) =
                (self.catalog.with_files(&definitions), Arc::default());
        }
        changed
    }

    /// The definitions.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The text of a definition, a test or a settings file, without a byte-order mark.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.others.get(path).map(|text| &**text).or_else(|| self.catalog.source(path))
    }

    /// The paths of the definitions and the tests.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let definitions = self.catalog.files().iter().map(|file| &*file.path);
        definitions.filter(|path| !path.is_empty()).chain(self.test_paths())
    }

    /// The paths of the test files.
    pub fn test_paths(&self) -> impl Iterator<Item = &str> {
        self.others.keys().map(String::as_str).filter(|path| self.is_test(path))
    }

    /// The diagnostics of one test file. The [`catalog`](Self::catalog) has those of definitions.
    pub fn test_diagnostics(&self, path: &str) -> Vec<Diagnostic> {
        let text = self.text(path).unwrap_or_default();
        self.catalog.test_file_at(path, text, self.known_names()).diagnostics().to_vec()
    }

    fn known_names(&self) -> &KnownNames {
        self.known_names.get_or_init(|| self.catalog.known_names())
    }

    /// The action with this id. A disabled action has only the fields that could be read.
    fn action(&self, id: &str) -> Option<&Action> {
        self.catalog.by_id(id).map(|entry| &*entry.action)
    }
}
