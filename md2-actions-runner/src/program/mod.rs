//! What a run could do, as a graph of a few kinds of node.
//!
//! Each action is compiled once, however often it is linked, so nothing grows with the number of
//! paths. The machine, the preview, the form and the outline all read this.

mod compile;
mod key;

use std::sync::Arc;

use md2_actions_core::{Action, Phase};

pub(crate) use key::{Key, Name};

/// A place in [`Program::nodes`].
pub(crate) type NodeId = usize;
/// A place in [`Program::units`].
pub(crate) type UnitId = usize;

/// The started action's unit.
pub(crate) const ROOT: UnitId = 0;

pub(crate) struct Program {
    pub(crate) nodes: Vec<Node>,
    /// Each action that could run, once, the started one first.
    pub(crate) units: Vec<Unit>,
    /// For each node, the steps that it takes if every rule matches and every retry is needed.
    pub(crate) most_steps: Vec<u64>,
}

pub(crate) struct Unit {
    pub(crate) action: Arc<Action>,
    /// The node that runs it, with its links.
    pub(crate) node: NodeId,
}

pub(crate) enum Node {
    /// One attempt at an action's command, prompt or tool call.
    Work(UnitId),
    /// An action's own work between its links. Of the `rules`, those that matched run.
    Chain { before: NodeId, main: NodeId, rules: Vec<Child>, after: NodeId },
    /// Another action, with its own links.
    Link { unit: UnitId, phase: Phase, condition: Option<String> },
    /// Each in turn, up to the first failure.
    Sequence(Vec<Child>),
    /// `body` until it succeeds, with `between` after each failure but the last.
    Retry { attempts: u32, body: NodeId, between: NodeId },
}

/// A node in a list, and what tells it from its siblings.
#[derive(Clone, Copy)]
pub(crate) struct Child {
    pub(crate) name: Name,
    pub(crate) node: NodeId,
}

impl Program {
    pub(crate) fn root(&self) -> &Unit {
        &self.units[ROOT]
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = &Arc<Action>> + Clone {
        self.units.iter().map(|unit| &unit.action)
    }

    /// The nodes right under one, in running order.
    fn children(&self, node: NodeId) -> Vec<NodeId> {
        let nodes =
            |children: &[Child]| children.iter().map(|child| child.node).collect::<Vec<_>>();
        match &self.nodes[node] {
            Node::Work(_) => Vec::new(),
            Node::Chain { before, main, rules, after } => {
                [vec![*before, *main], nodes(rules), vec![*after]].concat()
            }
            Node::Link { unit, .. } => vec![self.units[*unit].node],
            Node::Sequence(children) => nodes(children),
            Node::Retry { body, between, .. } => vec![*body, *between],
        }
    }

    /// Visits `top` and the nodes under it in running order, once for each way to them.
    ///
    /// `visit` gets what it returned for the node's parent, and returns `None` to go no deeper.
    /// This does not recurse, so a chain may be of any depth.
    pub(crate) fn walk<T: Clone>(
        &self,
        top: NodeId,
        start: T,
        mut visit: impl FnMut(NodeId, T) -> Option<T>,
    ) {
        let mut stack = vec![(top, start)];
        while let Some((node, inherited)) = stack.pop() {
            if let Some(passed_on) = visit(node, inherited) {
                let children = self.children(node).into_iter().rev();
                stack.extend(children.map(|child| (child, passed_on.clone())));
            }
        }
    }
}
