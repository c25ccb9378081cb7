//! From a flow's steps to nodes.

use std::sync::Arc;
use std::time::Duration;

use md2_actions_core::flow::{Budget, EnvironmentTemplate, Flow, Step, Task};
use md2_actions_core::{Action, Phase};

use super::compile::Compiler;
use super::identity::{identity, imported_identity};
use super::{Child, Node, NodeId, Siblings};

impl Compiler<'_> {
    pub(super) fn flow(&mut self, action: &Action, flow: &Flow) -> NodeId {
        let mut children = self.steps(&flow.setup, Phase::Setup);
        for child in &mut children {
            // Nothing keeps a step of `setup` from reading like one of `steps`.
            child.name = child.name.numbered(0);
            child.imported_name = child.name;
        }
        children.extend(self.steps(&flow.steps, Phase::Step));
        let mut node = self.add(Node::Sequence(children));
        node = self.within_time(action.timeout, node);
        let has_output_rules = flow.returns.is_some()
            || action.output.is_some()
            || action.fail_when.is_some()
            || !action.on.is_empty();
        // A rejected output must trigger `onFailure`, so the output is checked before the endings,
        // unless `returns` reads one of their steps.
        let waits_for_endings = returns_an_ending(flow);
        if has_output_rules && !waits_for_endings {
            node = self.add(Node::Output(node));
        }
        if !flow.on_failure.is_empty() || !flow.finally.is_empty() {
            let on_failure = self.sequence(&flow.on_failure, Phase::Failure);
            let finally = self.sequence(&flow.finally, Phase::Finally);
            node = self.add(Node::Endings { body: node, on_failure, finally });
        }
        if waits_for_endings {
            node = self.add(Node::Output(node));
        }
        node = self.in_environment(&action.environment, node);
        self.add(Node::Flow(node))
    }

    fn sequence(&mut self, steps: &[Step], phase: Phase) -> NodeId {
        let children = self.steps(steps, phase);
        self.add(Node::Sequence(children))
    }

    fn steps(&mut self, steps: &[Step], phase: Phase) -> Vec<Child> {
        let mut names = Siblings::default();
        let mut imported_names = Siblings::default();
        let child = |step: &Step| {
            let outer = self.step.replace(Arc::new(step.clone()));
            let node = self.whole_step(step, phase);
            self.step = outer;
            let imported_name = imported_names.name(&imported_identity(step));
            Child { name: names.name(&identity(step)), imported_name, node }
        };
        steps.iter().map(child).collect()
    }

    /// Wraps a step's task in what its other keys ask for, from the inside out.
    fn whole_step(&mut self, step: &Step, phase: Phase) -> NodeId {
        let mut node = self.task(&step.task, phase);
        node = self.within_time(step.timeout, node);
        if step.attempts > 1 || !step.between.is_empty() {
            let body = self.add(Node::Attempt(node));
            let between = self.sequence(&step.between, Phase::Retry);
            node = self.add(Node::Retry { attempts: step.attempts, body, between });
        }
        node = self.in_environment(&step.environment, node);
        if step.repeat.is_some() {
            node = self.add(Node::Repeat(node));
        }
        if !step.guards.is_empty() {
            node = self.add(Node::Guard(node));
        }
        if let Some(each) = &step.each {
            let item = self.add(Node::Item(node));
            node = self.add(Node::Each { jobs: each.jobs, item });
        }
        let body = self.within_budget(step.budget, node);
        self.add(Node::Step { phase, body })
    }

    fn task(&mut self, task: &Task, phase: Phase) -> NodeId {
        let node = match task {
            Task::Use { action, .. } => Node::Use(self.program.by_id[action]),
            Task::InPlace(action) => {
                let flow = self.unit;
                self.unit = self.program.declare(action, Some(flow));
                let work = self.add(Node::Work);
                self.program.units[self.unit].node = work;
                self.unit = flow;
                return work;
            }
            Task::Steps(steps) => Node::Sequence(self.steps(steps, phase)),
            Task::Parallel(steps) => Node::Parallel(self.steps(steps, phase)),
            Task::Ask(_) => Node::Ask,
            Task::MoveTo(_)
            | Task::Value(_)
            | Task::Stop(_)
            | Task::Fail(_)
            | Task::RemoveWorktree => Node::Instant,
        };
        self.add(node)
    }

    fn within_time(&mut self, limit: Option<Duration>, body: NodeId) -> NodeId {
        limit.map_or(body, |limit| self.add(Node::Timeout { limit, body }))
    }

    pub(super) fn within_budget(&mut self, budget: Option<Budget>, body: NodeId) -> NodeId {
        budget.map_or(body, |budget| self.add(Node::Budget { budget, body }))
    }

    fn in_environment(&mut self, environment: &EnvironmentTemplate, body: NodeId) -> NodeId {
        if environment.is_empty() { body } else { self.add(Node::Environment(body)) }
    }
}

/// Whether `returns` reads a step of `onFailure` or `finally`.
fn returns_an_ending(flow: &Flow) -> bool {
    let last_of_body = flow.steps.last().map_or(0, |step| step.last_number);
    let endings: Vec<_> =
        flow.all_steps().into_iter().filter(|step| step.number > last_of_body).collect();
    let templates = flow.returns.iter().flat_map(|input| input.templates("returns"));
    let mut read =
        templates.flat_map(|(_, template)| template.placeholders()).filter_map(|read| read.step());
    read.any(|id| endings.iter().any(|step| step.id.as_deref() == Some(id)))
}
