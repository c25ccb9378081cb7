//! A catalog's `.test.yaml` files.

use super::Catalog;
use crate::read::files::given_text;
use crate::read::{KnownNames, TestFile};

impl Catalog {
    /// The actions, steps and tools that a test can name, including disabled actions.
    pub fn known_names(&self) -> KnownNames {
        let of_host = self.host().custom_tools().map(String::from);
        let tools = self.plugin_tools().map(|tool| tool.id()).chain(of_host).collect();
        let mut known_names = KnownNames { tools, ..KnownNames::default() };
        self.entries().for_each(|entry| known_names.add(&entry.action));
        known_names
    }

    /// Reads and checks the `.test.yaml` files in the actions folder, by path.
    pub fn test_files(&self) -> Vec<TestFile> {
        let (source, known_names) =
            (&self.0.source, std::cell::LazyCell::new(|| self.known_names()));
        let read = |path| {
            TestFile::read(
                path,
                source.read(path, self.host().limits()),
                self.host(),
                &|name| Ok(self.entry(name)?.disabled.is_none()),
                &known_names,
            )
        };
        source.test_paths().into_iter().map(read).collect()
    }

    /// Reads and checks `text` as if it were a `.test.yaml` file in the actions folder.
    pub fn test_file(&self, text: &str) -> TestFile {
        self.test_file_at(&self.path_for("new.test.yaml"), text, &self.known_names())
    }

    pub(crate) fn test_file_at(
        &self,
        path: &str,
        text: &str,
        known_names: &KnownNames,
    ) -> TestFile {
        TestFile::read(
            path,
            given_text(text, self.host().limits()),
            self.host(),
            &|name| Ok(self.entry(name)?.disabled.is_none()),
            known_names,
        )
    }
}
