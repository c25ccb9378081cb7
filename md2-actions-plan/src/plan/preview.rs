//! Dry runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use md2_actions_core::{Body, Kind, Phase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{EvalContext, EvalMode, Location, Plan};
use crate::machine::Visible;
use crate::program::{Node, NodeId};

/// A step that a run might take. A tool action has one planned step for each call of its tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlannedStep {
    /// The id of the action.
    pub action: String,
    /// The kind of link or step that leads to this step.
    pub phase: Phase,
    /// What it runs.
    pub kind: Kind,
    /// Whether it runs only if a rule or a guard lets it, or something fails.
    pub conditional: bool,
    /// How many links lie between it and the started action.
    pub depth: usize,
    /// The command, with its values quoted in place. Outputs of steps stay placeholders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// What the command reads on stdin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// The prompt. Outputs of steps stay placeholders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The tool's input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// The text of an `ask`, a `value`, a `stop` or a `fail`, or the state of a `moveTo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// If it runs once for each item of a list, that list as it is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub each: Option<String>,
    /// If it runs in rounds, what ends them, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    /// The environment variables that it gets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Its folder, if that is not the run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

/// What a node inherits from the nodes above it during the preview's walk.
#[derive(Clone)]
struct Way {
    phase: Phase,
    conditional: bool,
    depth: usize,
    /// Whether the nearest retry has a second attempt, and so runs its `between`.
    retries: bool,
    each: Option<Arc<str>>,
    repeat: Option<String>,
    visible: Visible,
}

impl Plan {
    /// Every step that could run, in order, with each retry and each list shown once.
    ///
    /// `inputs` returns the input of each call that a tool action would make.
    pub fn preview(
        &self,
        location: &Location,
        mut inputs: impl FnMut(&EvalContext, NodeId) -> Vec<Value>,
    ) -> Vec<PlannedStep> {
        let (program, mut steps) = (&self.program, Vec::new());
        let visible = Visible { has_text: true, ..Visible::default() };
        let start = Way {
            phase: Phase::Main,
            conditional: false,
            depth: 0,
            retries: false,
            each: None,
            repeat: None,
            visible,
        };
        program.walk(program.root().node, start, |node, mut way| {
            if let Some(inheritance) = program.inherit(node, &way.visible.inheritance) {
                way.visible.inheritance = inheritance;
            }
            let eval = || EvalContext::new(self, location, node, EvalMode::Preview(&way.visible));
            match program.nodes[node] {
                Node::Work | Node::Ask | Node::Instant => {
                    let eval = eval();
                    steps.extend(planned(&eval, &way, inputs(&eval, node)));
                }
                Node::Retry { attempts, .. } => way.retries = attempts > 1,
                Node::Link { phase: Phase::Retry, .. } | Node::Step { phase: Phase::Retry, .. }
                    if !way.retries =>
                {
                    return None;
                }
                Node::Link { phase, .. } | Node::Step { phase, .. } => {
                    way.conditional |= matches!(phase, Phase::On | Phase::Retry | Phase::Failure);
                    way.visible.has_text &= program.step_of(node).is_some();
                    (way.phase, way.depth) = (phase, way.depth + 1);
                }
                Node::Use(_) => {
                    (way.visible.given, way.visible.has_text) = (Some(eval().given().into()), true)
                }
                Node::Environment(_) => {
                    let own = eval().fill_in(program.environment_of(node));
                    way.visible.environment =
                        Arc::unwrap_or_clone(way.visible.environment).with(own).into();
                }
                Node::Repeat(_) => {
                    way.repeat = program.step_of(node)?.repeat.as_ref().map(ToString::to_string)
                }
                Node::Guard(_) | Node::IfNotSetUp(_) => way.conditional = true,
                Node::Each { .. } => {
                    way.each = Some(program.step_of(node)?.each.as_ref()?.items.to_string().into())
                }
                _ => {}
            }
            Some(way)
        });
        steps
    }
}

fn planned(eval: &EvalContext, way: &Way, inputs: Vec<Value>) -> Vec<PlannedStep> {
    let (subject, call) = (eval.plan.program.subject(eval.node), eval.call());
    let is_work = eval.plan.program.is_work(eval.node);
    let environment = if is_work { eval.environment() } else { Default::default() };
    let step = PlannedStep {
        action: subject.name.into(),
        phase: way.phase,
        kind: subject.kind,
        conditional: way.conditional,
        depth: way.depth,
        command: call.as_ref().and_then(|call| call.command()).map(ToString::to_string),
        stdin: call.as_ref().and_then(|call| call.command()?.stdin()).map(String::from),
        prompt: call.as_ref().and_then(|call| call.prompt()).map(|prompt| prompt.text.clone()),
        tool: None,
        input: None,
        text: eval.step_text(),
        each: way.each.as_deref().map(String::from),
        repeat: way.repeat.clone(),
        env: environment.env,
        cwd: environment.cwd,
    };
    let Body::Tool(body) = &eval.action().body else { return vec![step] };
    let with_input =
        |input| PlannedStep { tool: Some(body.tool.clone()), input: Some(input), ..step.clone() };
    inputs.into_iter().map(with_input).collect()
}
