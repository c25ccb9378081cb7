//! The given files, as the workspace of menus and dry runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use md2_actions_runner::flow::{Worktree, WorktreeRequest};
use md2_actions_runner::{Folders, Workspace, async_trait};

#[derive(Debug, Clone)]
pub(crate) struct Texts {
    pub(crate) files: Arc<BTreeMap<String, Arc<str>>>,
    pub(crate) folders: Folders,
    /// The names of the secrets, which all count as set.
    pub(crate) secrets: BTreeSet<String>,
    /// The names of the other variables that templates need, which count as set too.
    pub(crate) variables: BTreeSet<String>,
}

impl Texts {
    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, text)| (&**path, &**text))
    }

    pub(crate) fn with_file(&self, path: &str, text: Option<&str>) -> Self {
        let mut changed = self.clone();
        let files = Arc::make_mut(&mut changed.files);
        match text {
            Some(text) => files.insert(path.into(), text.into()),
            None => files.remove(path),
        };
        changed
    }

    fn text_at(&self, path: &Path) -> Option<&str> {
        let path = path.strip_prefix(&self.folders.repository).ok()?.to_str()?;
        self.files.get(path).map(|text| &**text)
    }
}

/// Values that need git or the environment stay placeholders, as step outputs do in a dry run.
#[async_trait]
impl Workspace for Texts {
    fn folders(&self) -> &Folders {
        &self.folders
    }

    async fn worktree(&self, _branch: &str) -> io::Result<PathBuf> {
        Ok("{{worktree-folder}}".into())
    }

    async fn planned_worktree(&self, _wanted: &WorktreeRequest) -> io::Result<Worktree> {
        Ok(Worktree::new("{{card-branch}}", "{{worktree-folder}}"))
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let variables =
            self.variables.iter().map(|name| (name.clone(), format!("{{{{env.{name}}}}}")));
        variables
            .chain(
                self.secrets.iter().map(|name| (name.clone(), format!("{{{{secrets.{name}}}}}"))),
            )
            .collect()
    }

    fn exists(&self, path: &Path) -> bool {
        self.text_at(path).is_some()
    }

    fn read(&self, path: &Path) -> Option<String> {
        self.text_at(path).map(String::from)
    }
}
