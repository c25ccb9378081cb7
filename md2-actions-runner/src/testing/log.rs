//! What one run has done, in an order that does not depend on which branch was first.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use md2_actions_core::test_file::KnownNames;
use serde_json::{Value, json};

use crate::{Call, StepPath};

/// A position in a run. Positions sort in written order: by branch and item, and then by time.
pub(super) type Position = Vec<usize>;

/// Whether a call's position is in a branch or an item. Any other has only its job and its number.
pub(super) fn is_in_branch(call: &Position) -> bool {
    call.len() > 2
}

#[derive(Debug, Clone, Default)]
pub(super) struct Log {
    branches: Vec<Branch>,
    /// By the id of a segment, and the index of its item.
    branch_of_segment: HashMap<(String, Option<usize>), usize>,
    /// The turn of each `parallel` and `each` in the branch that it is in.
    forks: HashMap<Fork, usize>,
    /// By attempt: its position, and how many calls it has made.
    attempts: HashMap<String, (Position, usize)>,
    paths: HashMap<String, StepPath>,
    /// The segments that have led to work, a question or a move.
    entered: HashSet<String>,
    /// The actions, steps and tools that have run.
    pub(super) ran: BTreeSet<String>,
    pub(super) sent: Vec<Sent>,
}

/// The id, item, round and attempt of the segment that forks. All share the fork of an `each`.
type Fork = (String, Option<usize>, Option<u32>, u32);

/// A branch or an item, in which one thing happens after another.
#[derive(Debug, Clone, Default)]
struct Branch {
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
    /// Gives an attempt its position, unless it has one.
    pub(super) fn place(&mut self, attempt: &str, path: &StepPath) {
        if self.paths.insert(attempt.into(), path.clone()).is_none() {
            let branch = self.branch_of(path);
            let branch = &mut self.branches[branch];
            let turn = branch.next_turn();
            self.attempts.insert(attempt.into(), ([&branch.position[..], &[turn]].concat(), 0));
        }
    }

    fn branch_of(&mut self, mut path: &StepPath) -> usize {
        if self.branches.is_empty() {
            self.branches.push(Branch::default());
        }
        let mut branch = 0;
        let mut new_segments = Vec::new();
        while let Some((segment, parent)) = path.split_last() {
            if let Some(&known) = self.branch_of_segment.get(&(segment.id.clone(), segment.item)) {
                branch = known;
                break;
            }
            new_segments.push((segment, parent.split_last()));
            path = parent;
        }
        for (segment, parent) in new_segments.into_iter().rev() {
            let step = (segment.id.clone(), None);
            if let Some(&known) = self.branch_of_segment.get(&step) {
                branch = known;
            } else if let Some((index, (group, _))) = segment.branch.zip(parent) {
                branch = self.fork(
                    branch,
                    (group.id.clone(), group.item, group.round, group.attempt),
                    index,
                );
            }
            self.branch_of_segment.insert(step, branch);
            if let Some(index) = segment.item {
                branch = self.fork(branch, (segment.id.clone(), None, None, 0), index);
                self.branch_of_segment.insert((segment.id.clone(), segment.item), branch);
            }
        }
        branch
    }

    /// Adds the branch or item at `index` of a fork.
    fn fork(&mut self, outer: usize, fork: Fork, index: usize) -> usize {
        let outer = &mut self.branches[outer];
        let turn = *self.forks.entry(fork).or_insert_with(|| outer.next_turn());
        let position = [&outer.position[..], &[turn, index]].concat();
        self.branches.push(Branch { position, turns: 0 });
        self.branches.len() - 1
    }

    /// Notes that an attempt at `action` has run, and with it each flow and step around it.
    pub(super) fn enter(&mut self, attempt: &str, action: &str, names: &KnownNames) {
        self.ran.insert(action.into());
        let around = self.paths.get(attempt).into_iter().flat_map(StepPath::outwards);
        for segment in around.take_while(|segment| self.entered.insert(segment.id.clone())) {
            if let Some(flow) = names.members.get(&segment.name).and_then(|step| step.flow.clone())
            {
                self.ran.extend([segment.name.clone(), flow]);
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
            "stdin": call.command().and_then(|it| it.stdin()).unwrap_or_default(),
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

impl Sent {
    /// What a recorded test pins of it. The model is left out, since the machine may choose it.
    pub(super) fn pinned(&self) -> Value {
        let mut details =
            self.details.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        details.retain(|key, value| match key.as_str() {
            "text" => true,
            "cwd" => value != ".",
            _ => key != "model" && value != "" && *value != json!({}),
        });
        if details.len() > 1 { details.into() } else { self.content.clone() }
    }
}

impl Branch {
    fn next_turn(&mut self) -> usize {
        self.turns += 1;
        self.turns
    }
}

/// Whether the tool with this id may be offered to an agent under `name`.
pub(super) fn is_called(id: &str, name: &str) -> bool {
    let own = id.split_once('/').map_or(id, |(_, own)| own);
    id == name || [id, own].into_iter().any(|form| crate::tools::model_name(form) == name)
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
