//! The actions, steps and tools that a test can name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::flow::Task;
use crate::{Action, Body, Kind, ToolLimit};

/// A catalog's actions, the steps of its flows, and the tools that they name.
#[derive(Debug, Default)]
pub struct KnownNames {
    /// The actions by id, and the steps by `FLOW#ID` or `FLOW#N`.
    pub members: BTreeMap<String, Member>,
    /// The tools, as `name`, `server/name` or `plugin/name`.
    pub tools: BTreeSet<String>,
}

/// An action, or a step of a flow.
#[derive(Debug)]
pub struct Member {
    /// What it does itself. A step that uses an action or holds other steps counts as a flow.
    pub kind: Kind,
    /// The action that it uses.
    pub uses: Option<String>,
    /// For a step, the id of its flow.
    pub flow: Option<String>,
}

impl KnownNames {
    /// The kind of the action or step with this name.
    pub fn kind_of(&self, name: &str) -> Option<Kind> {
        self.members.get(name).map(|member| member.kind)
    }

    /// Adds the prefix to the names of a plugin's own actions, steps and tools in one of its test files.
    pub(super) fn qualify_in_tests(&self, plugin: &str, file: &mut Value) {
        let qualified = |name: String| {
            let own = format!("{plugin}/{name}");
            if self.members.contains_key(&own) || self.tools.contains(&own) { own } else { name }
        };
        let in_text = |value: &mut Value| {
            if let Value::String(name) = value {
                *name = qualified(std::mem::take(name));
            }
        };
        let rename = |owner: &mut Value, pointer| match owner.pointer_mut(pointer) {
            Some(Value::Object(entries)) => {
                *entries = std::mem::take(entries)
                    .into_iter()
                    .map(|(name, value)| (qualified(name), value))
                    .collect();
            }
            Some(Value::Array(names)) => names.iter_mut().for_each(in_text),
            Some(name) => in_text(name),
            None => {}
        };
        rename(file, "/replies");
        for test in file.get_mut("tests").and_then(Value::as_array_mut).into_iter().flatten() {
            for pointer in [
                "/run/action",
                "/replies",
                "/expect/steps",
                "/expect/notRun",
                "/expect/sent",
                "/expect/sentExactly",
            ] {
                rename(test, pointer);
            }
        }
    }

    pub(crate) fn add(&mut self, action: &Arc<Action>) {
        self.members
            .insert(action.id.clone(), Member { kind: action.kind(), uses: None, flow: None });
        match &action.body {
            Body::Tool(body) => self.tools.extend([body.tool.clone()]),
            Body::Agent(agent) if let ToolLimit::Only(names) = &agent.tools => {
                self.tools.extend(names.iter().map(ToString::to_string));
            }
            _ => {}
        }
        for step in action.flow().map(|flow| flow.all_steps()).unwrap_or_default() {
            let (kind, uses) = match &step.task {
                Task::InPlace(action) => {
                    self.add(action);
                    (action.kind(), None)
                }
                Task::Use { action, .. } => (Kind::Flow, Some(action.clone())),
                task => (task.kind(), None),
            };
            self.members
                .insert(step.name.clone(), Member { kind, uses, flow: Some(action.id.clone()) });
        }
    }
}
