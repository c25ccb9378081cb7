//! What one run has done, in an order that does not depend on which branch was first.

use std::collections::BTreeSet;

use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use crate::Call;
use crate::machine::Machine;
use crate::program::{Key, Node, NodeId};
use crate::run::JobContext;

/// A position in a run. Positions sort in written order: by branch and item, and then by time.
pub(super) type Position = Vec<usize>;

/// Whether a call's position is in a branch or an item. Any other has only its job and its number.
pub(super) fn is_in_branch(call: &Position) -> bool {
    call.len() > 2
}

#[derive(Debug, Clone, Default)]
pub(super) struct Log {
    lanes: Vec<Lane>,
    lane_of_stage: HashMap<(Key, NodeId), usize>,
    /// The position of each fork in its lane, by that lane and the fork's key.
    forks: HashMap<(usize, Key), usize>,
    /// By attempt: its position, and how many calls it has made.
    attempts: HashMap<String, (Position, usize)>,
    /// The stages that have led to work, a question or a move.
    entered: HashSet<(Key, NodeId)>,
    /// The actions, steps and tools that have run.
    pub(super) ran: BTreeSet<String>,
    pub(super) sent: Vec<Sent>,
}

/// A branch or an item, in which one thing happens after another.
#[derive(Debug, Clone, Default)]
struct Lane {
    position: Position,
    turns: usize,
}

/// A prompt, a command, a tool's input, a question, or the state of a move.
#[derive(Debug, Clone)]
pub(super) struct Sent {
    /// The action or step that it was sent to. A tool that an agent calls has none.
    pub(super) step: Option<String>,
    pub(super) tool: Option<String>,
    pub(super) content: Value,
    /// For a command or a prompt, all that `sentExactly` can pin.
    pub(super) details: Option<Value>,
    pub(super) position: Position,
}

impl Log {
    /// Gives a job its position.
    pub(super) fn place(&mut self, job_context: &JobContext, machine: &Machine) {
        if self.lanes.is_empty() {
            self.lanes.push(Lane::default());
        }
        let (mut lane, mut new_stages) = (0, Vec::new());
        for stage in machine.way_to(job_context.job.id) {
            if let Some(&known) = self.lane_of_stage.get(&stage.name) {
                lane = known;
                break;
            }
            new_stages.push(stage);
        }
        for stage in new_stages.into_iter().rev() {
            if let Some((fork, index)) = stage.branch {
                let outer = &mut self.lanes[lane];
                let turn = *self.forks.entry((lane, fork)).or_insert_with(|| outer.next_turn());
                let position = [&outer.position[..], &[turn, index]].concat();
                lane = self.lanes.len();
                self.lanes.push(Lane { position, turns: 0 });
            }
            self.lane_of_stage.insert(stage.name, lane);
        }
        let lane = &mut self.lanes[lane];
        let turn = lane.next_turn();
        let position = [&lane.position[..], &[turn]].concat();
        self.attempts.insert(job_context.job.id.to_string(), (position, 0));
    }

    /// Notes that a job runs, and with it each flow and step around it.
    pub(super) fn enter(&mut self, job_context: &JobContext, machine: &Machine) {
        let program = job_context.program();
        self.ran.insert(job_context.subject().name.into());
        for stage in machine.way_to(job_context.job.id) {
            if !self.entered.insert(stage.name) {
                break;
            }
            let (_, node) = stage.name;
            if matches!(program.nodes[node], Node::Flow(_) | Node::Step { .. }) {
                self.ran.insert(program.subject(node).name.into());
            }
        }
    }

    pub(super) fn position_of(&self, attempt: &str) -> Position {
        self.attempts.get(attempt).map(|(position, _)| position.clone()).unwrap_or_default()
    }

    /// Notes an attempt's next call, and returns the call's position.
    pub(super) fn send(
        &mut self,
        attempt: &str,
        step: Option<&str>,
        tool: Option<&str>,
        content: Value,
    ) -> Position {
        let (position, calls) = self.attempts.entry(attempt.into()).or_default();
        *calls += 1;
        let position = [&position[..], &[*calls]].concat();
        self.ran.extend(tool.map(String::from));
        let (step, tool) = (step.map(String::from), tool.map(String::from));
        self.sent.push(Sent { step, tool, content, details: None, position: position.clone() });
        position
    }

    /// Like `send`, for a command or a prompt of a run in `folder`.
    pub(super) fn send_call(&mut self, attempt: &str, call: &Call, folder: &Path) -> Position {
        let position = self.send(attempt, Some(&call.action.id), None, call.text().into());
        let cwd = call.folder.strip_prefix(folder).unwrap_or(&call.folder).to_string_lossy();
        let details = json!({
            "text": call.text(),
            "model": call.prompt().and_then(|it| it.choice.model.as_deref()).unwrap_or_default(),
            "system": call.prompt().and_then(|it| it.system.as_deref()).unwrap_or_default(),
            "env": call.env,
            "cwd": if cwd.is_empty() { ".".into() } else { cwd.replace('\\', "/") },
        });
        self.sent.last_mut().expect("it was just added").details = Some(details);
        position
    }

    /// What was sent to an action, a step or else a tool, in written order.
    pub(super) fn sent_to(&self, name: &str) -> Vec<&Value> {
        self.calls_to(name).into_iter().map(|sent| &sent.content).collect()
    }

    pub(super) fn calls_to(&self, name: &str) -> Vec<&Sent> {
        let with = |key: fn(&Sent) -> &Option<String>| -> Vec<_> {
            self.sent.iter().filter(|sent| key(sent).as_deref() == Some(name)).collect()
        };
        let mut calls = with(|sent| &sent.step);
        if calls.is_empty() {
            calls = with(|sent| &sent.tool);
        }
        calls.sort_by_key(|sent| &sent.position);
        calls
    }
}

impl Lane {
    fn next_turn(&mut self) -> usize {
        self.turns += 1;
        self.turns
    }
}

/// Whether `content` contains `part`. For a tool's input, its JSON and each string in it count.
pub(super) fn holds(content: &Value, part: &str) -> bool {
    fn in_texts(content: &Value, part: &str) -> bool {
        match content {
            Value::String(text) => text.contains(part),
            Value::Array(items) => items.iter().any(|item| in_texts(item, part)),
            Value::Object(entries) => entries.values().any(|value| in_texts(value, part)),
            _ => false,
        }
    }
    in_texts(content, part) || !content.is_string() && content.to_string().contains(part)
}
