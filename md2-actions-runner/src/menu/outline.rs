//! A run as a tree, for people to look at.

use std::collections::HashSet;
use std::sync::Arc;

use md2_actions_core::{Action, Catalog, Phase, Refusal};

use crate::program::{Node, Program};

/// An action with all that it links to.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outline {
    /// Depth first, starting with the action itself.
    pub parts: Vec<Part>,
}

/// One line of an [`Outline`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// The place of the part that holds it.
    pub parent: Option<usize>,
    /// How many parts lie around it.
    pub depth: usize,
    /// The link that leads to it.
    pub phase: Phase,
    /// The pattern of an `on` rule.
    pub condition: Option<String>,
    /// The action that it runs.
    pub action: Option<Arc<Action>>,
    /// Whether an earlier part has that action too. Only the first one lists what is under it.
    pub is_repeat: bool,
}

impl Outline {
    /// The outline of the action called `name`.
    ///
    /// # Errors
    /// If there is no such action, or it is disabled.
    pub fn new(catalog: &Catalog, name: &str) -> Result<Self, Refusal> {
        let root = catalog.find(name)?;
        let (program, mut seen) = (Program::compile(catalog, root), HashSet::new());
        let mut parts = vec![Part {
            parent: None,
            depth: 0,
            phase: Phase::Main,
            condition: None,
            action: Some(root.clone()),
            is_repeat: false,
        }];
        program.walk(program.root().node, 0, |node, parent| {
            let Node::Link { unit, phase, condition } = &program.nodes[node] else {
                return Some(parent);
            };
            let is_repeat = !seen.insert(*unit);
            parts.push(Part {
                parent: Some(parent),
                depth: parts[parent].depth + 1,
                phase: *phase,
                condition: condition.clone(),
                action: Some(program.units[*unit].action.clone()),
                is_repeat,
            });
            (!is_repeat).then_some(parts.len() - 1)
        });
        Ok(Self { parts })
    }
}
