//! What a run could do, as a graph of a few kinds of node.
//!
//! Links and flows both compile to it. Each action is compiled once, however often it is used, so
//! nothing grows with the number of paths. The machine, the preview, the form and the outline all
//! read this.

mod compile;
mod identity;
mod inheritance;
mod restart;
mod siblings;
mod steps;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use md2_actions_core::flow::{Budget, EnvironmentTemplate, Guard, Step, Task};
use md2_actions_core::{Action, Body, Kind, Phase, Placeholder, Template};
use md2_actions_plugin::journal::Name;

pub(crate) use compile::called_by;
pub(crate) use compile::counted_items;
pub use inheritance::Inheritance;
pub(crate) use siblings::Siblings;

/// The index of a node in its [`Program`].
pub type NodeId = usize;
/// An index into [`Program::units`].
pub type UnitId = usize;

/// The started action's unit.
pub(crate) const ROOT: UnitId = 0;

/// An action with all that it links to and uses, as a graph.
#[derive(Debug, Default)]
pub struct Program {
    pub(crate) nodes: Vec<Node>,
    /// What is known about each node, by the node's index.
    pub info: Vec<NodeInfo>,
    /// Each action that could run, once, the started one first. A step written inline counts as one.
    pub units: Vec<Unit>,
    /// The units that are actions of the catalog, by id.
    pub by_id: HashMap<String, UnitId>,
    /// Whether any template may read `{{card-body}}`.
    pub reads_card_body: bool,
    /// Whether any template reads `{{run-folder}}`.
    pub reads_run_folder: bool,
    /// Whether any template reads `{{base-branch}}`.
    pub reads_base_branch: bool,
    /// Whether any template has an `{{env.NAME}}`.
    pub reads_variables: bool,
    pub(crate) has_expressions: bool,
    /// The fields that the host has registered. Unlike other `x-` keys, they say what a step does.
    host_fields: Vec<String>,
    /// The steps and actions that any template reads. No other output has to be kept.
    pub(crate) read_ids: foldhash::HashSet<String>,
}

#[derive(Debug)]
pub struct Unit {
    pub action: Arc<Action>,
    /// The node that runs it, with its links.
    pub node: NodeId,
    /// The unit whose args, params and typed text it reads: the flow for an inline step, else itself.
    pub(crate) owner: UnitId,
    /// Whether a path with no `use` leads to it, so that it is offered the request's args.
    pub(crate) is_linked: bool,
    /// Whether it gets no typed text on at least one path to it.
    pub(crate) can_lack_text: bool,
    /// A variable that a flow around it adds to its environment, if any does.
    pub(crate) inherited_variable: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Node {
    /// One attempt at a command, a prompt or a tool call.
    Work,
    /// An action's own work between its links. Of the `rules`, those that matched run.
    Chain {
        before: NodeId,
        main: NodeId,
        rules: Vec<Child>,
        after: NodeId,
    },
    /// Another action, with its own links.
    Link {
        unit: UnitId,
        phase: Phase,
        condition: Option<String>,
    },
    /// Another action, with the inputs that a `use` step gives it.
    Use(UnitId),
    /// Runs the children in turn, up to the first failure.
    Sequence(Vec<Child>),
    /// Runs the children all at once.
    Parallel(Vec<Child>),
    /// `body` until it succeeds, with `between` after each failure but the last.
    Retry {
        attempts: u32,
        body: NodeId,
        between: NodeId,
    },
    /// Its child in rounds, until the step's `until` holds.
    Repeat(NodeId),
    /// Its child, unless the run's worktree has been set up.
    IfNotSetUp(NodeId),
    /// Notes that the run's worktree has been set up.
    MarkSetUp,
    /// One attempt at a flow, whose steps nothing outside can see.
    Flow(NodeId),
    /// `body`, then `on_failure` if it failed, and then `finally`.
    Endings {
        body: NodeId,
        on_failure: NodeId,
        finally: NodeId,
    },
    /// Runs its child, then works out the flow's output and checks it.
    Output(NodeId),
    /// A whole step, which later ones can read.
    Step {
        phase: Phase,
        body: NodeId,
    },
    /// One attempt at a step, which its `between` can read.
    Attempt(NodeId),
    /// `item` once for each item.
    Each {
        jobs: usize,
        item: NodeId,
    },
    Item(NodeId),
    /// Its child, unless the step's `if` or `unless` says otherwise.
    Guard(NodeId),
    /// Its child, with an environment and a folder.
    Environment(NodeId),
    Timeout {
        limit: Duration,
        body: NodeId,
    },
    Budget {
        budget: Budget,
        body: NodeId,
    },
    Ask,
    /// A step that needs no executor: `moveTo`, `value`, `stop`, `fail` or `removeWorkTree`.
    Instant,
}

/// Where a node comes from, and figures computed from the nodes under it.
#[derive(Debug)]
pub struct NodeInfo {
    pub unit: UnitId,
    /// The step of that unit's flow, if it is part of one.
    pub(crate) step: Option<Arc<Step>>,
    /// The steps and actions that its templates read.
    pub(crate) reads: Vec<Read>,
    /// The steps that it takes if every rule matches and every retry is needed. A list that is not
    /// written out counts as one item.
    pub(crate) max_steps: u64,
    /// How deeply the lists in its output can nest.
    pub(crate) list_depth: usize,
    /// How many of its steps can work at once.
    pub width: usize,
    /// A hash of what it does or decides, as it is written.
    pub(crate) digest: Option<Name>,
}

#[derive(Debug)]
pub(crate) struct Read {
    pub(crate) id: String,
    /// The numbers of the flow's steps with that id. With none, it is an action's id.
    pub(crate) numbers: Arc<[usize]>,
    /// Whether it is read in the round before.
    pub(crate) is_last: bool,
}

/// A node in a list, with a name that is unique among its siblings.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Child {
    pub(crate) name: Name,
    /// Its name in a run that began with a journal before version 3.
    pub(crate) imported_name: Name,
    pub(crate) node: NodeId,
}

/// What reports and events call a node.
#[derive(Debug)]
pub struct Subject<'a> {
    /// The action's id, or the step's name.
    pub name: &'a str,
    /// What people see it as.
    pub label: &'a str,
    /// What it runs.
    pub kind: Kind,
}

impl Program {
    /// The started action.
    pub fn root(&self) -> &Unit {
        &self.units[ROOT]
    }

    /// The action of each unit.
    pub fn actions(&self) -> impl Iterator<Item = &Arc<Action>> + Clone {
        self.units.iter().map(|unit| &unit.action)
    }

    /// The actions that are offered the request's args.
    pub(crate) fn linked_actions(&self) -> impl Iterator<Item = &Arc<Action>> + Clone {
        self.units.iter().filter(|unit| unit.is_linked).map(|unit| &unit.action)
    }

    /// The action that a node is part of.
    pub fn action_of(&self, node: NodeId) -> &Arc<Action> {
        &self.units[self.info[node].unit].action
    }

    pub(crate) fn step_of(&self, node: NodeId) -> Option<&Step> {
        self.info[node].step.as_deref()
    }

    /// What reports and events call a node.
    pub fn subject(&self, node: NodeId) -> Subject<'_> {
        let Some(step) = self.step_of(node) else {
            let action = self.action_of(node);
            return Subject { name: &action.id, label: &action.label, kind: action.kind() };
        };
        let kind = match &step.task {
            Task::Use { action, .. } => self.units[self.by_id[action]].action.kind(),
            task => task.kind(),
        };
        Subject { name: &step.name, label: &step.label, kind }
    }

    /// For a node that decides about a worktree's `setup`: whether it comes after that, and not before.
    pub fn is_after_setup(&self, node: NodeId) -> Option<bool> {
        match self.nodes[node] {
            Node::IfNotSetUp(_) => Some(false),
            Node::MarkSetUp => Some(true),
            _ => None,
        }
    }

    /// The session that a node's prompt is part of.
    pub(crate) fn session_of(&self, node: NodeId) -> Option<&str> {
        match &self.action_of(node).body {
            Body::Agent(agent) if self.is_work(node) => agent.session.as_deref(),
            _ => None,
        }
    }

    /// The step whose `need` and `failFast` are about this node's items or branches.
    pub(crate) fn fork_of(&self, node: NodeId) -> Option<&Step> {
        self.step_of(node)
            .filter(|step| step.each.is_some() == matches!(self.nodes[node], Node::Each { .. }))
    }

    /// Whether a node does work, asks or is another step with a report, and does not just decide or hold others.
    pub fn is_attempt(&self, node: NodeId) -> bool {
        matches!(self.nodes[node], Node::Work | Node::Ask | Node::Instant)
    }

    /// Whether a node is an attempt at a command, a prompt or a tool call.
    pub fn is_work(&self, node: NodeId) -> bool {
        matches!(self.nodes[node], Node::Work)
    }

    /// The secrets that a node names for itself and for all under it.
    pub(crate) fn secrets_of(&self, node: NodeId) -> &[String] {
        match (&self.nodes[node], self.step_of(node)) {
            (Node::Step { .. }, Some(step)) => &step.secrets,
            (Node::Flow(_) | Node::Work, _) => &self.action_of(node).secrets,
            _ => &[],
        }
    }

    /// Whether a run may be answered or cancelled later, by a process with other definitions.
    pub fn needs_stored_definitions(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Ask | Node::Endings { .. }))
    }

    /// Whether any flow in it has a `finally`.
    pub fn has_finally(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Step { phase: Phase::Finally, .. }))
    }

    /// What a [`Node::Environment`] asks for.
    pub(crate) fn environment_of(&self, node: NodeId) -> &EnvironmentTemplate {
        self.step_of(node).map_or(&self.action_of(node).environment, |step| &step.environment)
    }

    /// The templates that a node fills in, each with its field.
    pub(crate) fn templates(&self, node: NodeId) -> Vec<(&'static str, &Template)> {
        let action = self.action_of(node);
        match (&self.nodes[node], self.step_of(node)) {
            (Node::Work, _) => action.templates(),
            (Node::Environment(_), _) => self.environment_of(node).templates().collect(),
            (Node::Output(_), _) => {
                let returns = action.flow().and_then(|flow| flow.returns.as_ref());
                returns.map(|input| input.templates("returns")).unwrap_or_default()
            }
            (Node::Each { .. }, Some(Step { each: Some(each), .. })) => {
                each.items.templates("each")
            }
            (Node::Repeat(_), Some(Step { repeat: Some(repeat), .. })) => {
                repeat.until.templates().into_iter().collect()
            }
            (Node::Chain { .. }, _) => {
                let options = &action.worktree;
                options
                    .from
                    .iter()
                    .chain(&options.branch)
                    .map(|template| ("createWorkTree", template))
                    .collect()
            }
            (Node::Guard(_), Some(step)) => step.guards.iter().flat_map(Guard::templates).collect(),
            (Node::Use(_) | Node::Ask | Node::Instant, Some(step)) => step.task.templates(),
            _ => Vec::new(),
        }
    }

    /// Whether any template reads the context value with this key.
    pub(crate) fn reads_context(&self, key: &str) -> bool {
        (0..self.nodes.len()).any(|node| self.node_reads(node, key))
    }

    /// Like `reads_context`, but ignores what runs only after the started action has its output.
    pub(crate) fn output_depends_on(&self, key: &str) -> bool {
        let (mut seen, mut is_read) = (vec![false; self.nodes.len()], false);
        self.walk(self.root().node, (), |node, ()| match self.nodes[node] {
            Node::Link { phase: Phase::On | Phase::After, .. }
            | Node::Step { phase: Phase::Failure | Phase::Finally, .. } => None,
            _ if std::mem::replace(&mut seen[node], true) => None,
            _ => {
                is_read |= self.node_reads(node, key);
                Some(())
            }
        });
        is_read
    }

    fn node_reads(&self, node: NodeId, key: &str) -> bool {
        let is_wanted =
            |read: &Placeholder| matches!(read, Placeholder::Context(own) if own == key);
        self.templates(node).iter().any(|(_, template)| template.placeholders().any(is_wanted))
    }

    /// The nodes right under one, in running order.
    fn children(&self, node: NodeId) -> Vec<NodeId> {
        let nodes =
            |children: &[Child]| children.iter().map(|child| child.node).collect::<Vec<_>>();
        match self.nodes[node] {
            Node::Work | Node::Ask | Node::Instant | Node::MarkSetUp => Vec::new(),
            Node::Chain { before, main, ref rules, after } => {
                [vec![before, main], nodes(rules), vec![after]].concat()
            }
            Node::Link { unit, .. } | Node::Use(unit) => vec![self.units[unit].node],
            Node::Sequence(ref children) | Node::Parallel(ref children) => nodes(children),
            Node::Retry { body, between, .. } => vec![body, between],
            Node::Endings { body, on_failure, finally } => vec![body, on_failure, finally],
            Node::Flow(body)
            | Node::Output(body)
            | Node::Step { body, .. }
            | Node::Attempt(body)
            | Node::Each { item: body, .. }
            | Node::Item(body)
            | Node::Repeat(body)
            | Node::IfNotSetUp(body)
            | Node::Guard(body)
            | Node::Environment(body)
            | Node::Timeout { body, .. }
            | Node::Budget { body, .. } => vec![body],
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

    /// A unit and those that it links to, which are all offered the same args.
    pub(crate) fn linked_from(&self, unit: UnitId) -> Vec<UnitId> {
        let (mut units, mut seen) = (vec![unit], foldhash::HashSet::default());
        self.walk(self.units[unit].node, (), |node, ()| match self.nodes[node] {
            Node::Link { unit, .. } if seen.insert(unit) => {
                units.push(unit);
                Some(())
            }
            Node::Link { .. } | Node::Flow(_) => None,
            _ => Some(()),
        });
        units
    }
}
