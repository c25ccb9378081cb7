//! Dry runs.

use md2_actions_core::{Body, Kind, Phase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Plan, Scene, Site};
use crate::program::{Node, UnitId};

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

/// The way to a node.
#[derive(Clone, Copy)]
struct Way {
    phase: Phase,
    conditional: bool,
    depth: usize,
    /// Whether the nearest retry has a second attempt, and so runs its `between`.
    retries: bool,
}

impl Plan {
    /// Every step that could run, in order, with each retry shown once.
    ///
    /// `inputs` gives those of a tool action's calls.
    pub(crate) fn preview<'a>(
        &self,
        site: &Site,
        inputs: impl Fn(UnitId) -> &'a [Value],
    ) -> Vec<PlannedStep> {
        let (program, mut steps) = (&self.program, Vec::new());
        let start = Way { phase: Phase::Main, conditional: false, depth: 0, retries: false };
        program.walk(program.root().node, start, |node, way| match program.nodes[node] {
            Node::Work(unit) => {
                let scene = Scene { plan: self, site, unit, outputs: None };
                steps.extend(planned(&scene, way, inputs(unit)));
                None
            }
            Node::Retry { attempts, .. } => Some(Way { retries: attempts > 1, ..way }),
            Node::Link { phase: Phase::Retry, .. } if !way.retries => None,
            Node::Link { phase, .. } => {
                let conditional = way.conditional || matches!(phase, Phase::On | Phase::Retry);
                Some(Way { phase, conditional, depth: way.depth + 1, ..way })
            }
            _ => Some(way),
        });
        steps
    }
}

fn planned(scene: &Scene, way: Way, inputs: &[Value]) -> Vec<PlannedStep> {
    let (action, call) = (scene.action(), scene.call());
    let step = PlannedStep {
        action: action.id.clone(),
        phase: way.phase,
        kind: action.kind(),
        conditional: way.conditional,
        depth: way.depth,
        command: call.as_ref().and_then(|call| call.command()).map(ToString::to_string),
        prompt: call.as_ref().and_then(|call| call.prompt()).map(|prompt| prompt.text.clone()),
        tool: None,
        input: None,
    };
    let Body::Tool(body) = &action.body else { return vec![step] };
    let with_input = |input: &Value| PlannedStep {
        tool: Some(body.tool.clone()),
        input: Some(input.clone()),
        ..step.clone()
    };
    inputs.iter().map(with_input).collect()
}
