//! From a catalog's actions to a program.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use md2_actions_core::flow::{Input, Step, Task};
use md2_actions_core::{Action, Catalog, Phase, Placeholder};

use md2_actions_plugin::journal::Name;

use super::{Child, Node, NodeId, NodeInfo, Program, ROOT, Read, Siblings, Unit, UnitId};

/// Adds the nodes of one action, once those of the actions that it runs are there.
pub(super) struct Compiler<'a> {
    pub(super) program: &'a mut Program,
    /// What the next nodes are part of.
    pub(super) unit: UnitId,
    pub(super) step: Option<Arc<Step>>,
    /// If the action is a flow, the numbers of its steps by id.
    step_numbers: HashMap<String, Arc<[usize]>>,
}

impl Program {
    /// The program of an action with all that it links to and uses.
    pub(crate) fn compile(catalog: &Catalog, root: &Arc<Action>) -> Self {
        let host_fields = catalog.host().fields().map(|field| field.name().into()).collect();
        let mut program = Self { host_fields, ..Self::default() };
        // This does not recurse, so a chain may be of any depth.
        let mut path = vec![(program.declare(root, None), called_by(root))];
        while let Some((unit, called)) = path.last_mut() {
            match called.next() {
                Some(id) if program.by_id.contains_key(id) => {}
                Some(id) => {
                    path.extend(
                        catalog.get(id).map(|next| (program.declare(next, None), called_by(next))),
                    );
                }
                None => {
                    program.units[*unit].node = Compiler::new(&mut program, *unit).chain();
                    path.pop();
                }
            }
        }
        program.note_ways();
        program
    }

    /// The program of one attempt at an action, with none of its links.
    pub(crate) fn alone(action: &Arc<Action>) -> Self {
        let mut program = Self::default();
        program.declare(action, None);
        let mut compiler = Compiler::new(&mut program, ROOT);
        let work = compiler.add(Node::Work);
        program.units[ROOT].node = compiler.within_budget(action.budget, work);
        program.note_ways();
        program
    }

    /// Adds a unit. For a step written inline, `flow` is the unit of its flow.
    pub(super) fn declare(&mut self, action: &Arc<Action>, flow: Option<UnitId>) -> UnitId {
        let unit = self.units.len();
        if flow.is_none() {
            self.by_id.insert(action.id.clone(), unit);
        }
        // A phrase or a custom prompt is a template too, and may read the card's body.
        self.reads_card_body |= !action.phrases.is_empty() || action.id == Action::CUSTOM_PROMPT;
        self.units.push(Unit {
            action: action.clone(),
            node: 0,
            owner: flow.unwrap_or(unit),
            is_linked: false,
            can_lack_text: false,
            inherited_variable: None,
        });
        unit
    }

    /// Sets each unit's `is_linked`, `can_lack_text` and `inherited_variable` from the paths to it.
    fn note_ways(&mut self) {
        #[derive(Clone, Copy)]
        struct Way<'a> {
            is_linked: bool,
            has_text: bool,
            variable: Option<&'a String>,
        }
        let (mut seen, mut found) = (HashSet::default(), Vec::new());
        let start = Way { is_linked: true, has_text: true, variable: None };
        self.walk(self.root().node, start, |node, way| match self.nodes[node] {
            Node::Link { .. } => Some(Way { has_text: false, ..way }),
            Node::Use(_) => {
                let has_text = matches!(self.step_of(node)?.task, Task::Use { text: Some(_), .. });
                Some(Way { is_linked: false, has_text, ..way })
            }
            Node::Environment(_) => {
                let own = self.environment_of(node).env.first().map(|(name, _)| name);
                Some(Way { variable: own.or(way.variable), ..way })
            }
            Node::Chain { .. } | Node::Work => {
                let is_new =
                    seen.insert((node, way.is_linked, way.has_text, way.variable.is_some()));
                found.push((
                    self.info[node].unit,
                    way.is_linked,
                    way.has_text,
                    way.variable.cloned(),
                ));
                is_new.then_some(way)
            }
            _ => Some(way),
        });
        for (unit, is_linked, has_text, variable) in found {
            let unit = &mut self.units[unit];
            unit.is_linked |= is_linked;
            unit.can_lack_text |= !has_text;
            unit.inherited_variable = unit.inherited_variable.take().or(variable);
        }
    }
}

/// The ids of the actions that one links to or uses.
pub(crate) fn called_by(action: &Action) -> std::vec::IntoIter<&str> {
    action.callees().into_iter()
}

impl<'a> Compiler<'a> {
    fn new(program: &'a mut Program, unit: UnitId) -> Self {
        let mut numbers = HashMap::<_, Vec<_>>::default();
        for step in program.units[unit].action.flow().iter().flat_map(|flow| flow.all_steps()) {
            if let Some(id) = &step.id {
                numbers.entry(id.clone()).or_default().push(step.number);
            }
        }
        let step_numbers = numbers.into_iter().map(|(id, numbers)| (id, numbers.into())).collect();
        Self { program, unit, step: None, step_numbers }
    }

    /// Adds a node whose children are there already.
    pub(super) fn add(&mut self, node: Node) -> NodeId {
        let id = self.program.nodes.len();
        self.program.nodes.push(node);
        let (max_steps, list_depth) = self.measure(id);
        let info = NodeInfo {
            unit: self.unit,
            step: self.step.clone(),
            reads: Vec::new(),
            max_steps,
            list_depth,
            width: self.width(id),
            digest: None,
        };
        self.program.info.push(info);
        self.program.info[id].digest = self.program.digest_of(id);
        self.note_reads(id);
        id
    }

    /// A new node's [`NodeInfo::max_steps`] and [`NodeInfo::list_depth`].
    fn measure(&self, node: NodeId) -> (u64, usize) {
        let (info, children) = (&self.program.info, self.program.children(node));
        let sum = children.iter().map(|&child| info[child].max_steps).fold(0, u64::saturating_add);
        let depth = children.iter().map(|&child| info[child].list_depth).max().unwrap_or(0);
        match self.program.nodes[node] {
            Node::Work | Node::Ask | Node::Instant => (1, 0),
            Node::Retry { attempts, body, .. } => {
                let failures = sum.saturating_mul(u64::from(attempts) - 1);
                (failures.saturating_add(info[body].max_steps), depth)
            }
            Node::Each { .. } => {
                (sum.saturating_mul(self.step.as_deref().map_or(1, counted_items)), depth + 1)
            }
            Node::Repeat(_) => {
                let rounds = self
                    .step
                    .as_ref()
                    .and_then(|step| step.repeat.as_ref())
                    .map_or(1, |repeat| repeat.max);
                (sum.saturating_mul(rounds.into()), depth)
            }
            Node::Parallel(_) => (sum, depth + 1),
            _ => (sum, depth),
        }
    }

    fn width(&self, node: NodeId) -> usize {
        let widths =
            self.program.children(node).into_iter().map(|child| self.program.info[child].width);
        match self.program.nodes[node] {
            Node::Parallel(_) => widths.fold(0, usize::saturating_add),
            Node::Each { jobs, .. } => widths.fold(jobs, usize::saturating_mul),
            _ => widths.max().unwrap_or(1),
        }
    }

    fn note_reads(&mut self, node: NodeId) {
        let templates = self.program.templates(node);
        let has_expressions =
            templates.iter().any(|(_, template)| template.expressions().next().is_some());
        let placeholders: Vec<_> =
            templates.iter().flat_map(|(_, template)| template.placeholders()).cloned().collect();
        let (program, mut seen) = (&mut *self.program, HashSet::default());
        program.has_expressions |= has_expressions;
        for placeholder in &placeholders {
            program.reads_card_body |= *placeholder == Placeholder::CardBody;
            program.reads_run_folder |= *placeholder == Placeholder::RunFolder;
            program.reads_base_branch |= *placeholder == Placeholder::BaseBranch;
            program.reads_variables |= matches!(placeholder, Placeholder::Env(_));
            let (step, is_last) = match placeholder {
                Placeholder::Last(step) => (&**step, true),
                other => (other, false),
            };
            if let Some(id) = step.step().filter(|id| seen.insert((*id, is_last))) {
                let numbers = self.step_numbers.get(id).cloned().unwrap_or_default();
                program.info[node].reads.push(Read { id: id.into(), numbers, is_last });
                program.read_ids.insert(id.into());
            }
        }
    }

    fn chain(&mut self) -> NodeId {
        let action = self.program.units[self.unit].action.clone();
        let mut main = match action.flow() {
            Some(flow) => self.flow(&action, flow),
            None => self.add(Node::Work),
        };
        if action.retry.attempts > 1 || !action.retry.between.is_empty() {
            let between = self.sequence_of_links(Phase::Retry, &action.retry.between);
            main = self.add(Node::Retry { attempts: action.retry.attempts, body: main, between });
        }
        let rules = action.on.iter().map(|rule| (&rule.action, Some(rule.when.condition.as_str())));
        let mut before =
            Vec::from_iter(action.worktree.setup.as_ref().map(|id| self.worktree_setup(id)));
        before.extend(self.links(Phase::Before, action.on_before.iter().map(|id| (id, None))));
        let chain = Node::Chain {
            before: self.add(Node::Sequence(before)),
            main,
            rules: self.links(Phase::On, rules),
            after: self.sequence_of_links(Phase::After, &action.on_after),
        };
        let chain = self.add(chain);
        self.within_budget(action.budget, chain)
    }

    fn worktree_setup(&mut self, id: &String) -> Child {
        let child =
            |name: &str, node| Child { name: Name::of(name), imported_name: Name::of(name), node };
        let mut parts = self.links(Phase::Setup, [(id, None)].into_iter());
        parts.push(child("set up", self.add(Node::MarkSetUp)));
        let body = self.add(Node::Sequence(parts));
        child("worktree", self.add(Node::IfNotSetUp(body)))
    }

    fn sequence_of_links(&mut self, phase: Phase, ids: &[String]) -> NodeId {
        let links = self.links(phase, ids.iter().map(|id| (id, None)));
        self.add(Node::Sequence(links))
    }

    fn links<'t>(
        &mut self,
        phase: Phase,
        targets: impl Iterator<Item = (&'t String, Option<&'t str>)>,
    ) -> Vec<Child> {
        let mut siblings = Siblings::default();
        let link = |(id, condition): (&String, Option<&str>)| {
            let (unit, condition) = (self.program.by_id[id], condition.map(String::from));
            let node = self.add(Node::Link { unit, phase, condition });
            let name = siblings.name(&format!("{phase} {id}"));
            Child { name, imported_name: name, node }
        };
        targets.map(link).collect()
    }
}

/// How many items of a step's `each` count toward [`NodeInfo::max_steps`].
pub(crate) fn counted_items(step: &Step) -> u64 {
    match step.each.as_ref().map(|each| &each.items) {
        Some(Input::List(items)) => items.len() as u64,
        _ => 1,
    }
}
