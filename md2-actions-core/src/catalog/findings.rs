//! What one link leaves for the next, so that a keystroke does not check every action again.

use std::collections::BTreeSet;
use std::iter::zip;
use std::sync::Arc;

use foldhash::HashMap;

use super::cycles::Graph;
use super::link::Linked;
use crate::Diagnostic;
use crate::read::File;

/// The first node with a key, and a later one.
pub(super) type Collision = (usize, usize);

/// Its nodes are the definitions, in the order of their files.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) collisions: Vec<Collision>,
    /// What each node runs.
    pub(super) links: Graph,
    /// What each node names in any way.
    pub(super) mentions: Graph,
    /// The nodes that have a problem with a reference, or between their steps.
    pub(super) troubled: BTreeSet<usize>,
    /// The problem with each unknown id that got a suggestion.
    pub(super) unknown: HashMap<String, Diagnostic>,
}

/// An earlier link of the same ids in the same files.
pub(super) struct Earlier<'a> {
    pub(super) linked: &'a Linked,
    changed: BTreeSet<usize>,
    has_same_suggestions: bool,
}

impl<'a> Earlier<'a> {
    /// `linked` is the link of `old`. It is of no use if an id or a file has come or gone.
    pub(super) fn new(linked: &'a Linked, old: &[Arc<File>], new: &[Arc<File>]) -> Option<Self> {
        let mut earlier = Self { linked, changed: BTreeSet::new(), has_same_suggestions: true };
        if old.len() != new.len() {
            return None;
        }
        let mut first_node = 0;
        for (old, new) in zip(old, new) {
            let nodes = first_node..first_node + new.definitions.len();
            first_node = nodes.end;
            if Arc::ptr_eq(old, new) {
                continue;
            }
            let pairs = || zip(&old.definitions, &new.definitions);
            let is_alike = (&old.path, old.definitions.len()) == (&new.path, nodes.len())
                && pairs().all(|(old, new)| old.id == new.id);
            if !is_alike {
                return None;
            }
            earlier.changed.extend(nodes);
            earlier.has_same_suggestions &= old.is_unread() == new.is_unread()
                && pairs().all(|(old, new)| old.action.label == new.action.label);
        }
        Some(earlier)
    }

    /// Adds a node's edges to `found`, if it had no problem and can have none now.
    pub(super) fn carry_over(&self, node: usize, found: &mut Findings) -> bool {
        let Findings { links, mentions, troubled, .. } = &self.linked.findings;
        let is_affected = troubled.contains(&node)
            || self.changed.contains(&node)
            || mentions.edges(node).iter().any(|target| self.changed.contains(target));
        if !is_affected {
            found.links.add_node_with(links.edges(node));
            found.mentions.add_node_with(mentions.edges(node));
        }
        !is_affected
    }

    /// The nodes whose flows may have a problem now.
    pub(super) fn doubtful(&self, links: &Graph) -> BTreeSet<usize> {
        let affected = links.leading_to(self.changed.iter().copied().collect());
        affected.into_iter().chain(self.linked.findings.troubled.iter().copied()).collect()
    }

    pub(super) fn unknown(&self, id: &str) -> Option<Diagnostic> {
        self.linked.findings.unknown.get(id).filter(|_| self.has_same_suggestions).cloned()
    }
}
