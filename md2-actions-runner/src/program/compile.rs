//! From a catalog's actions to a program.

use std::sync::Arc;

use foldhash::HashMap;
use md2_actions_core::{Action, Catalog, Phase};

use super::{Child, Name, Node, NodeId, Program, Unit, UnitId};

struct Compiler {
    program: Program,
    by_id: HashMap<String, UnitId>,
}

impl Program {
    /// The program of an action with all that it links to.
    pub(crate) fn compile(catalog: &Catalog, root: &Arc<Action>) -> Self {
        let mut compiler = Compiler::new();
        // An action is compiled after those that it links to, and without recursion.
        let mut path = vec![(compiler.declare(root), root.links())];
        while let Some((unit, links)) = path.last_mut() {
            match links.next() {
                Some((_, id)) if compiler.by_id.contains_key(id) => {}
                Some((_, id)) => {
                    path.extend(catalog.get(id).map(|next| (compiler.declare(next), next.links())));
                }
                None => {
                    compiler.program.units[*unit].node = compiler.chain(*unit);
                    path.pop();
                }
            }
        }
        compiler.program
    }

    /// The program of one attempt at an action, with none of its links.
    pub(crate) fn alone(action: &Arc<Action>) -> Self {
        let mut compiler = Compiler::new();
        let unit = compiler.declare(action);
        compiler.program.units[unit].node = compiler.add(Node::Work(unit));
        compiler.program
    }
}

impl Compiler {
    fn new() -> Self {
        let program = Program { nodes: Vec::new(), units: Vec::new(), most_steps: Vec::new() };
        Self { program, by_id: HashMap::default() }
    }

    fn declare(&mut self, action: &Arc<Action>) -> UnitId {
        let unit = self.program.units.len();
        self.by_id.insert(action.id.clone(), unit);
        self.program.units.push(Unit { action: action.clone(), node: 0 });
        unit
    }

    /// Adds a node whose children are there already.
    fn add(&mut self, node: Node) -> NodeId {
        let program = &mut self.program;
        let id = program.nodes.len();
        program.nodes.push(node);
        let steps_of = |node: NodeId| program.most_steps[node];
        let steps = match program.nodes[id] {
            Node::Work(_) => 1,
            Node::Retry { attempts, body, between } => {
                let attempts = u64::from(attempts);
                let mending = steps_of(between).saturating_mul(attempts - 1);
                steps_of(body).saturating_mul(attempts).saturating_add(mending)
            }
            _ => program.children(id).into_iter().map(steps_of).fold(0, u64::saturating_add),
        };
        program.most_steps.push(steps);
        id
    }

    fn chain(&mut self, unit: UnitId) -> NodeId {
        let action = self.program.units[unit].action.clone();
        let mut main = self.add(Node::Work(unit));
        if action.retry.attempts > 1 || !action.retry.between.is_empty() {
            let between = self.sequence_of_links(Phase::Retry, &action.retry.between);
            main = self.add(Node::Retry { attempts: action.retry.attempts, body: main, between });
        }
        let rules = action.on.iter().map(|rule| (&rule.action, Some(rule.when.condition.as_str())));
        let chain = Node::Chain {
            before: self.sequence_of_links(Phase::Before, &action.on_before),
            main,
            rules: self.links(Phase::On, rules),
            after: self.sequence_of_links(Phase::After, &action.on_after),
        };
        self.add(chain)
    }

    fn sequence_of_links(&mut self, phase: Phase, ids: &[String]) -> NodeId {
        let links = self.links(phase, ids.iter().map(|id| (id, None)));
        self.add(Node::Sequence(links))
    }

    fn links<'a>(
        &mut self,
        phase: Phase,
        targets: impl Iterator<Item = (&'a String, Option<&'a str>)>,
    ) -> Vec<Child> {
        let mut siblings = Siblings::default();
        let link = |(id, condition): (&String, Option<&str>)| {
            let (unit, condition) = (self.by_id[id], condition.map(String::from));
            let node = self.add(Node::Link { unit, phase, condition });
            Child { name: siblings.name(&format!("{phase} {id}")), node }
        };
        targets.map(link).collect()
    }
}

/// Names the children of one list by what they are, so that adding one renames no other.
#[derive(Default)]
struct Siblings(HashMap<Name, usize>);

impl Siblings {
    fn name(&mut self, identity: &str) -> Name {
        let name = Name::of(identity);
        let count = self.0.entry(name).or_default();
        *count += 1;
        name.numbered(*count)
    }
}
