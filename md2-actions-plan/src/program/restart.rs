//! The names by which `resume --from` knows a step.

use foldhash::HashSet;
use md2_actions_core::flow::Step;

use super::{Node, NodeId, Program, ROOT};

impl Program {
    /// The steps or links that `name` stands for. A step of the started flow goes before one of a
    /// flow that it uses, and that before an action.
    pub(crate) fn nodes_called(&self, name: &str) -> HashSet<NodeId> {
        let name = name.trim();
        let step = |node: NodeId| {
            self.step_of(node).filter(|_| matches!(self.nodes[node], Node::Step { .. }))
        };
        let has_id = |step: &Step| step.id.as_deref() == Some(name);
        let is_own_step = |node: NodeId| {
            self.info[node].unit == ROOT
                && step(node).is_some_and(|step| has_id(step) || step.number.to_string() == name)
        };
        let has_full_name = |node| {
            step(node).is_some_and(|step| step.name == name || self.numbered(node, step) == name)
        };
        let is_any_step = |node| step(node).is_some_and(has_id);
        let runs_action = |node: NodeId| match self.nodes[node] {
            Node::Link { unit, .. } | Node::Use(unit) => self.units[unit].action.id == name,
            Node::Work | Node::Flow(_) => {
                self.info[node].unit == ROOT && self.root().action.id == name
            }
            _ => false,
        };
        let tests: [&dyn Fn(NodeId) -> bool; 4] =
            [&is_own_step, &has_full_name, &is_any_step, &runs_action];
        let mut found = tests
            .into_iter()
            .map(|test| (0..self.nodes.len()).filter(|&node| test(node)).collect::<HashSet<_>>());
        found.find(|nodes| !nodes.is_empty()).unwrap_or_default()
    }

    /// The shortest name for a step, a link or the started action's own work.
    pub(crate) fn name_for(&self, node: NodeId) -> String {
        match (&self.nodes[node], self.step_of(node)) {
            (&Node::Link { unit, .. }, _) => self.units[unit].action.id.clone(),
            (_, None) => self.action_of(node).id.clone(),
            (_, Some(step)) => {
                let is_unique = |id: &String| self.nodes_called(id) == HashSet::from_iter([node]);
                step.id.clone().filter(is_unique).unwrap_or_else(|| self.numbered(node, step))
            }
        }
    }

    fn numbered(&self, node: NodeId, step: &Step) -> String {
        format!("{}#{}", self.action_of(node).id, step.number)
    }
}
