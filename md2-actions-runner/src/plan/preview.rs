//! Dry runs.

use md2_actions_core::{Body, Kind, Phase, Placeholder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Bound, Outputs, Plan};

/// A step that a run might take. A tool action has one for each call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlannedStep {
    /// The id of the action.
    pub action: String,
    /// The link that leads to it.
    pub phase: Phase,
    /// What it runs.
    pub kind: Kind,
    /// Whether it runs only if a rule matches or an attempt fails.
    pub conditional: bool,
    /// How many links lie between it and the started action.
    pub depth: usize,
    /// The command, with its values quoted in place. Outputs of steps stay placeholders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The prompt. Outputs of steps stay placeholders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The tool's input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
}

#[derive(Clone, Copy)]
struct Visit<'a> {
    bound: &'a Bound,
    phase: Phase,
    conditional: bool,
    depth: usize,
    /// Whether its links are on the stack already, so that only its own step is left.
    expanded: bool,
}

impl Plan {
    /// Every step that could run, in order, with each retry shown once.
    pub(crate) fn preview(&self) -> Vec<PlannedStep> {
        let mut steps = Vec::new();
        let bound = &self.actions[&self.root.id];
        let mut stack = vec![Visit {
            bound,
            phase: Phase::Main,
            conditional: false,
            depth: 0,
            expanded: self.request.follow_up,
        }];
        while let Some(visit) = stack.pop() {
            if visit.expanded {
                steps.extend(self.planned(visit));
                continue;
            }
            let action = &visit.bound.action;
            let links =
                action.links().filter(|link| link.0 != Phase::Retry || action.retry.attempts > 1);
            let linked = |(phase, id): (Phase, &str)| Visit {
                bound: &self.actions[id],
                phase,
                conditional: visit.conditional || matches!(phase, Phase::On | Phase::Retry),
                depth: visit.depth + 1,
                expanded: false,
            };
            let mut order: Vec<_> = links.map(linked).collect();
            order.insert(action.on_before.len(), Visit { expanded: true, ..visit });
            stack.extend(order.into_iter().rev());
        }
        steps
    }

    fn planned(&self, Visit { bound, phase, conditional, depth, .. }: Visit) -> Vec<PlannedStep> {
        let call = self.call_with(bound, |placeholder| match placeholder {
            Placeholder::Step { .. } => Some(vec![placeholder.to_string()]),
            _ => self.values(bound, placeholder, &Outputs::default()),
        });
        let step = PlannedStep {
            action: bound.action.id.clone(),
            phase,
            kind: bound.action.kind(),
            conditional,
            depth,
            command: call.as_ref().and_then(|call| call.command()).map(ToString::to_string),
            prompt: call.as_ref().and_then(|call| call.prompt()).map(|prompt| prompt.text.clone()),
            tool: None,
            input: None,
        };
        let Body::Tool(body) = &bound.action.body else { return vec![step] };
        let with_input = |input: &Value| PlannedStep {
            tool: Some(body.tool.clone()),
            input: Some(input.clone()),
            ..step.clone()
        };
        bound.inputs.iter().map(with_input).collect()
    }
}
