//! What a step gets from the way that leads to it, in the actions that it uses too.

use std::sync::Arc;

use foldhash::HashMap;
use md2_actions_core::{Action, AgentChoice};

use serde_json::{Map, Value};

use super::{Node, NodeId, Program};

/// What the flows and steps around a node have set for it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inheritance {
    /// What the nearest `use` changes of its action's choice.
    pub(crate) agent: AgentChoice,
    pub(crate) denied_tools: Vec<String>,
    /// The outermost comes first.
    pub(crate) env_files: Vec<String>,
    /// The host's own fields. The innermost counts.
    pub(crate) fields: Map<String, Value>,
    /// Those of the nearest `use`, which go before its action's own.
    given_fields: Map<String, Value>,
}

impl Program {
    /// What holds at and under a node, if that is not just `outer`.
    pub(crate) fn inherit(&self, node: NodeId, outer: &Inheritance) -> Option<Arc<Inheritance>> {
        let none = Map::new();
        let giving = |agent: AgentChoice, fields: &Map<_, _>| {
            (agent != outer.agent || *fields != outer.given_fields).then(|| {
                Inheritance { agent, given_fields: fields.clone(), ..outer.clone() }.into()
            })
        };
        let action = self.action_of(node);
        let (bounds, fields, given) = match (&self.nodes[node], self.step_of(node)) {
            (Node::Use(_), Some(step)) => return giving(step.agent.clone(), &step.extra),
            (Node::Link { .. }, _) => return giving(AgentChoice::default(), &none),
            (Node::Step { .. }, Some(step)) => (&step.bounds, &step.extra, &none),
            (Node::Flow(_) | Node::Work, None) => {
                (&action.bounds, &action.extra, &outer.given_fields)
            }
            _ => return None,
        };
        let joined = |outer: &[String], own: &[String]| {
            outer.iter().filter(|it| !own.contains(it)).chain(own).cloned().collect()
        };
        (*bounds != Default::default() || !fields.is_empty()).then(|| {
            Arc::new(Inheritance {
                denied_tools: joined(&outer.denied_tools, &bounds.denied_tools),
                env_files: joined(&outer.env_files, &bounds.env_files),
                fields: [&outer.fields, fields, given].into_iter().flat_map(Map::clone).collect(),
                ..outer.clone()
            })
        })
    }

    /// Each inheritance that a node can have, by its index.
    pub fn inheritances(&self) -> Vec<Vec<Arc<Inheritance>>> {
        let mut found = vec![Vec::new(); self.nodes.len()];
        self.walk(self.root().node, Arc::default(), |node, outer: Arc<Inheritance>| {
            let own = self.inherit(node, &outer).unwrap_or(outer);
            (!found[node].contains(&own)).then(|| {
                found[node].push(own.clone());
                own
            })
        });
        found
    }

    /// A prompt of this program as an action by itself, with the limits and the surroundings that it
    /// has here. A variable or a folder that only the run could tell is left out.
    pub(crate) fn prompt_alone(&self, name: &str) -> Option<Arc<Action>> {
        let work = (0..self.nodes.len())
            .find(|&node| self.is_work(node) && self.action_of(node).id == name)?;
        let mut parents = HashMap::default();
        self.walk(self.root().node, None, |node, parent| match parents.contains_key(&node) {
            true => None,
            false => parents.insert(node, parent).or(Some(Some(node))),
        });
        let mut action = Action::clone(self.action_of(work));
        for node in std::iter::successors(Some(work), |node| *parents.get(node)?) {
            action.secrets.extend_from_slice(self.secrets_of(node));
            match self.nodes[node] {
                Node::Budget { budget, .. } => action.budget = action.budget.or(Some(budget)),
                Node::Environment(_) => {
                    let (outer, own) = (self.environment_of(node).clone(), &mut action.environment);
                    let is_known = |template: &md2_actions_core::Template| {
                        !template.placeholders().any(|read| read.is_of_run())
                    };
                    own.env.splice(..0, outer.env.into_iter().filter(|(_, value)| is_known(value)));
                    own.cwd = own.cwd.take().or(outer.cwd.filter(is_known));
                }
                _ => {}
            }
        }
        let all = self.inheritances().swap_remove(work);
        action.bounds.env_files.clone_from(&all.first()?.env_files);
        action.extra.clone_from(&all.first()?.fields);
        action.bounds.denied_tools = all.iter().flat_map(|it| it.denied_tools.clone()).collect();
        Some(action.into())
    }
}
