use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The placeholders of the stock kind `selection`.
pub(crate) const SELECTION_VALUES: [&str; 5] =
    ["selection", "document", "language", "startLine", "endLine"];

/// What an action is started on: a kind, some named values, and the selected paths.
///
/// The stock values are `type`, `state`, `file`, `folder`, `title`, `cardInternalId`, `worktree`,
/// `worktreeBranch` and `worktreeError`. An editor adds `language`, `document`, `selection`,
/// `startLine` and `endLine`, and a [`ContextKind`] may add more.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    /// Such as `project`, `card`, `file` or `folder`.
    kind: String,
    /// The selection, absolute or from the repository's root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    paths: Vec<String>,
    #[serde(flatten)]
    values: BTreeMap<String, String>,
}

impl Context {
    /// An empty context of the given kind.
    pub fn new(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), paths: Vec::new(), values: BTreeMap::new() }
    }

    /// The project as a whole.
    pub fn project() -> Self {
        Self::new("project")
    }

    /// The card in the file at this path from the repository's root.
    pub fn card(file: impl Into<String>) -> Self {
        let file = file.into();
        Self::new("card").with("file", &file).select([file])
    }

    /// Selected files. The first is also the value `file`.
    pub fn files(paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let context = Self::new("file").select(paths);
        match context.paths.first().cloned() {
            Some(first) => context.with("file", first),
            None => context,
        }
    }

    /// A selected folder.
    pub fn folder(path: impl Into<String>) -> Self {
        let path = path.into();
        Self::new("folder").with("folder", &path).select([path])
    }

    /// Sets a value. The key `kind` sets the kind, and `paths` selects one path per line.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let (key, value) = (key.into(), value.into());
        match key.as_str() {
            "kind" => self.kind = value,
            "paths" => return self.select(value.lines()),
            _ => drop(self.values.insert(key, value)),
        }
        self
    }

    /// Removes a value.
    pub fn remove(&mut self, key: &str) {
        self.values.remove(key);
    }

    /// Replaces the selection.
    #[must_use]
    pub fn select(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..self }
    }

    /// The kind of context, such as `project`, `card` or `file`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// A value, or the kind for the key `kind`.
    pub fn get(&self, key: &str) -> Option<&str> {
        if key == "kind" { Some(&self.kind) } else { self.values.get(key).map(String::as_str) }
    }

    /// Every value, by key.
    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The selected paths, absolute or from the repository's root.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    /// Whether it is a card.
    pub fn is_card(&self) -> bool {
        self.kind == "card"
    }

    /// The id that its card keeps under any file name.
    pub fn internal_id(&self) -> Option<&str> {
        self.get("cardInternalId")
    }

    /// The branch of the worktree that it is assigned to.
    pub fn worktree_branch(&self) -> Option<&str> {
        self.get("worktreeBranch").filter(|branch| !branch.is_empty())
    }

    /// Why the worktree that it is assigned to cannot be used.
    pub fn worktree_error(&self) -> Option<&str> {
        self.get("worktreeError").filter(|error| !error.is_empty())
    }

    /// Whether it has no worktree assigned, not even a faulty one.
    pub fn lacks_worktree(&self) -> bool {
        self.worktree_error().or(self.worktree_branch()).is_none()
    }

    /// What identifies the context's card, if it has one: its internal id, or else its path.
    pub fn card_id(&self) -> Option<&str> {
        self.internal_id().or_else(|| self.get("file").filter(|_| self.kind == "card"))
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::project()
    }
}

/// A kind of context that a host adds to the stock ones.
///
/// ```
/// use md2_actions_core::{ContextKind, Host};
///
/// let symbol = ContextKind::new("symbol").filter("language").placeholder("symbol-name");
/// let host = Host::new().context_kind(symbol);
/// assert!(host.context_kinds().any(|kind| kind == "symbol"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContextKind {
    /// The value of `appliesTo.kind`.
    pub(crate) name: String,
    /// Further keys that `appliesTo` may test.
    #[serde(default)]
    pub(crate) filters: Vec<String>,
    /// Context values that templates may use.
    #[serde(default)]
    pub(crate) placeholders: Vec<String>,
    /// Runs wait for each other if their contexts have the same value at this key.
    #[serde(default, rename = "queueBy", skip_serializing_if = "Option::is_none")]
    pub(crate) queue_key: Option<String>,
}

impl ContextKind {
    /// A kind with no filter keys or placeholders of its own.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), filters: Vec::new(), placeholders: Vec::new(), queue_key: None }
    }

    /// The value of `appliesTo.kind`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The keys that templates may use.
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.placeholders.iter().map(String::as_str)
    }

    /// The keys that `appliesTo` may test.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        self.filters.iter().map(String::as_str)
    }

    /// Adds what another declaration of this kind says.
    pub(crate) fn extend(&mut self, other: Self) {
        for (own, added) in
            [(&mut self.filters, other.filters), (&mut self.placeholders, other.placeholders)]
        {
            for key in added {
                if !own.contains(&key) {
                    own.push(key);
                }
            }
        }
        self.queue_key = other.queue_key.or(self.queue_key.take());
    }

    /// The key that [`queue_by`](Self::queue_by) has set.
    pub fn queue_key(&self) -> Option<&str> {
        self.queue_key.as_deref()
    }

    /// Lets `appliesTo` test the context value with this key.
    #[must_use]
    pub fn filter(mut self, key: impl Into<String>) -> Self {
        self.filters.push(key.into());
        self
    }

    /// Makes runs wait for each other if their contexts have the same value at this key, as runs on
    /// one card do.
    #[must_use]
    pub fn queue_by(self, key: impl Into<String>) -> Self {
        Self { queue_key: Some(key.into()), ..self }
    }

    /// Lets templates use the context value with this key as `{{key}}`.
    #[must_use]
    pub fn placeholder(mut self, key: impl Into<String>) -> Self {
        self.placeholders.push(key.into());
        self
    }
}
