//! What one linking pass keeps for the next, so that a keystroke does not check every action again.

use std::collections::BTreeSet;
use std::iter::zip;
use std::sync::Arc;

use foldhash::HashMap;

use super::cycles::Graph;
use super::link::Linked;
use crate::Diagnostic;
use crate::read::File;

/// Two nodes whose ids collide: the first with that collision key, and a later one.
pub(super) type Collision = (usize, usize);

/// The results of a linking pass. Nodes are the definitions, numbered in the order of their files.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) collisions: Vec<Collision>,
    /// An edge to each action that a node runs.
    pub(super) links: Graph,
    /// An edge to each action that a node refers to, whether it runs it or not.
    pub(super) mentions: Graph,
    /// The nodes that have a problem with a reference, or between their steps.
    pub(super) troubled: BTreeSet<usize>,
    /// The problem with each unknown id that got a suggestion.
    pub(super) unknown: HashMap<String, Diagnostic>,
}

/// An earlier linking pass over the same ids in the same files, and what has changed since.
pub(super) struct Earlier<'a> {
    pub(super) linked: &'a Linked,
    changed: BTreeSet<usize>,
    has_same_suggestions: bool,
}

impl<'a> Earlier<'a> {
    /// `linked` is the result of linking `old`. `None` if an id or a file was added or removed.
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

    /// Copies a node's edges to `found` if it had no problem and no change affects it. Returns
    /// whether it did.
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
