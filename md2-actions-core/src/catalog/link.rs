//! What only the whole catalog shows: collisions, broken links, cycles, and whom they disable.

use std::collections::BTreeMap;
use std::iter::zip;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::Entry;
use super::cycles::{Graph, find_cycles};
use super::flows::FlowChecker;
use crate::flow::{Flow, Task};
use crate::read::{Definition, File, Reference, Role, locate};
use crate::{Body, Code, Diagnostic, Format, Host, Kind, Severity};

/// A suggestion compares with every id, so only this many unknown ids get one.
const MAX_SUGGESTIONS: usize = 20;
/// A longer cycle is spelled out by its two ends.
const MAX_SPELLED: usize = 12;
/// Each action of a broken file holds a copy of this many characters of its first error.
const MAX_REASON: usize = 1000;

#[derive(Debug, Clone)]
pub(super) struct Linked {
    pub(super) entries: Vec<Entry>,
    /// The first entry with each id.
    pub(super) by_id: Arc<HashMap<Arc<str>, usize>>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

struct Linker<'a> {
    host: &'a Host,
    files: &'a [Arc<File>],
    /// Each definition, with the index of its file.
    nodes: Vec<(usize, &'a Definition)>,
    by_id: HashMap<Arc<str>, usize>,
    graph: Graph,
    disabled: Vec<Option<String>>,
    problems: BTreeMap<usize, Vec<Diagnostic>>,
    suggestions: usize,
}

pub(super) fn link(files: &[Arc<File>], host: &Host, has_system_prompt: bool) -> Linked {
    let mut nodes = Vec::with_capacity(files.len());
    for (index, file) in files.iter().enumerate() {
        nodes.extend(file.definitions.iter().map(|definition| (index, definition)));
    }
    let mut linker = Linker {
        host,
        files,
        by_id: HashMap::with_capacity(nodes.len()),
        graph: Graph::default(),
        disabled: vec![None; nodes.len()],
        problems: BTreeMap::new(),
        suggestions: 0,
        nodes,
    };
    linker.index();
    linker.resolve();
    for cycle in find_cycles(&linker.graph) {
        linker.report_cycle(&cycle);
    }
    linker.check_flows();
    linker.disable_broken_files(has_system_prompt);
    linker.disable_linkers();
    linker.finish()
}

impl Linked {
    /// These links with the actions of `new`, unless linking it in place of `old` might change them.
    pub(super) fn carried_over(&self, old: &[Arc<File>], new: &[Arc<File>]) -> Option<Self> {
        let changed: Vec<_> = zip(old, new).filter(|(old, new)| !Arc::ptr_eq(old, new)).collect();
        let is_clean = |file: &File| {
            file.diagnostics.is_empty()
                && self.diagnostics.iter().all(|it| it.file.as_ref() != Some(&file.path))
        };
        let is_alike = |old: &File, new: &File| {
            old.path == new.path
                && !new.is_value()
                && is_clean(new)
                && old.definitions.iter().map(outline).eq(new.definitions.iter().map(outline))
        };
        if old.len() != new.len() || !changed.iter().all(|(old, new)| is_alike(old, new)) {
            return None;
        }
        let mut linked = self.clone();
        for definition in changed.iter().flat_map(|(_, new)| &new.definitions) {
            linked.entries[*self.by_id.get(&definition.id)?].action = definition.action.clone();
        }
        Some(linked)
    }
}

/// All that the [`Linker`] reads of a definition.
fn outline(Definition { action, references, .. }: &Definition) -> impl PartialEq + '_ {
    let flow = action.flow().map(|_| action);
    (&action.id, &action.label, action.kind(), &action.args, &action.output, references, flow)
}

impl Linker<'_> {
    fn id(&self, node: usize) -> &str {
        &self.nodes[node].1.id
    }

    fn file(&self, node: usize) -> &File {
        &self.files[self.nodes[node].0]
    }

    fn report(&mut self, node: usize, problem: Diagnostic) {
        let (file, definition) = self.nodes[node];
        self.problems.entry(file).or_default().push(problem.in_part(definition.part));
    }

    fn index(&mut self) {
        // Built-in actions are last, and take their keys first.
        let builtins =
            (0..self.nodes.len()).rev().take_while(|&it| self.file(it).format == Format::Builtin);
        let others = self.nodes.len() - builtins.count();
        let mut by_key = HashMap::with_capacity(self.nodes.len());
        for node in (others..self.nodes.len()).chain(0..others) {
            let definition = self.nodes[node].1;
            self.by_id.entry(definition.id.clone()).or_insert(node);
            let first = *by_key.entry(&*definition.key).or_insert(node);
            if first == node || definition.key.is_empty() {
                continue;
            }
            let owner = if first < others {
                self.disabled[first] =
                    Some(format!("its id collides with one in {}", self.file(node).name()));
                format!("in {}", self.file(first).name())
            } else {
                "which is built in".to_owned()
            };
            let message =
                format!("`{}` collides with the id `{}` {owner}", self.id(node), self.id(first));
            let help = "ids must differ by more than letter case and punctuation";
            self.report(
                node,
                Diagnostic::error(Code::DuplicateId, message)
                    .at(&definition.id_field)
                    .with_help(help),
            );
        }
    }

    fn resolve(&mut self) {
        for node in 0..self.nodes.len() {
            self.graph.add_node();
            for reference in &self.nodes[node].1.references {
                let target = self.by_id.get(&*reference.target).copied();
                if let (Some(target), Role::Link) = (target, &reference.role) {
                    self.graph.add_edge(target);
                }
                let problem = match target {
                    Some(target) => self.check_target(node, reference, target),
                    None if reference.role == Role::Detail => {
                        Some(Diagnostic { severity: Severity::Warning, ..self.unknown(reference) })
                    }
                    None => Some(self.unknown(reference)),
                };
                if let Some(mut problem) = problem {
                    if let Some(placeholder) = &reference.placeholder {
                        problem = problem.about(placeholder);
                    }
                    self.report(node, problem.at(&reference.field));
                }
            }
        }
    }

    fn unknown(&mut self, reference: &Reference) -> Diagnostic {
        let target = &reference.target;
        self.suggestions += 1;
        let problem =
            Diagnostic::error(Code::UnknownAction, format!("no action has the id `{target}`"));
        if self.suggestions > MAX_SUGGESTIONS {
            return problem;
        }
        let actions = || self.nodes.iter().map(|node| &node.1.action);
        if let Some(action) = actions().find(|action| action.label == *target) {
            let help = format!("that is a label; its id is `{}`", action.id);
            return problem.with_help(help).replacing(target, &action.id);
        }
        let unread =
            self.files.iter().filter(|file| file.is_broken() && file.definitions.is_empty());
        match unread.min_by_key(|file| !file.path.contains(target)) {
            Some(file) => {
                problem.with_help(format!("it may be in {}, which cannot be read", file.name()))
            }
            None => problem.suggesting(target, actions().map(|action| &*action.id)),
        }
    }

    fn check_target(
        &self,
        node: usize,
        reference: &Reference,
        target: usize,
    ) -> Option<Diagnostic> {
        let (action, id) = (&self.nodes[target].1.action, &reference.target);
        let problem =
            match &reference.role {
                Role::Link
                    if self.host.portable
                        && !action.is_builtin()
                        && self.nodes[node].1.action.flow().is_none()
                        && self.file(node).format != Format::Custom
                        && action.origin.format != self.file(node).format =>
                {
                    Diagnostic::error(
                        Code::NotPortable,
                        format!("md² would not find `{id}`, which is in another format"),
                    )
                }
                Role::Helper if action.kind() != Kind::Tool => {
                    Diagnostic::error(Code::InvalidValue, format!("`{id}` is not a tool action"))
                }
                Role::Output(path)
                    if !path.is_empty()
                        && !action.output.as_ref().map_or(
                            matches!(action.kind(), Kind::Tool | Kind::Flow),
                            |output| output.has_path(path),
                        ) =>
                {
                    Diagnostic::error(
                        Code::UnknownPlaceholder,
                        format!("the output of `{id}` has no field `{path}`"),
                    )
                    .with_help("declare it in that action's `output`")
                }
                _ => return None,
            };
        // What a broken file declares is not known.
        (!self.file(target).is_broken()).then_some(problem)
    }

    fn check_flows(&mut self) {
        // What a broken file declares is not known.
        let sound =
            |node: usize| (!self.file(node).is_broken()).then(|| &*self.nodes[node].1.action);
        let find = |id: &str| sound(*self.by_id.get(id)?);
        let askers = self.askers();
        let asks = |id: &str| self.by_id.get(id).is_some_and(|node| askers.contains(node));
        let (mut checker, mut problems) = (FlowChecker::new(&find, &asks), Vec::new());
        let flows =
            (0..self.nodes.len()).filter(|&node| self.nodes[node].1.action.flow().is_some());
        for (node, action) in flows.filter_map(|node| Some((node, sound(node)?))) {
            problems.extend(checker.check(action).into_iter().map(|problem| (node, problem)));
        }
        problems.into_iter().for_each(|(node, problem)| self.report(node, problem));
    }

    /// The actions that can come to an `ask`.
    fn askers(&self) -> HashSet<usize> {
        let has_ask =
            |flow: &Flow| flow.all_steps().iter().any(|step| matches!(step.task, Task::Ask(_)));
        let mut queue: Vec<_> = (0..self.nodes.len())
            .filter(|&node| self.nodes[node].1.action.flow().is_some_and(has_ask))
            .collect();
        let mut askers: HashSet<_> = queue.iter().copied().collect();
        let linkers = if queue.is_empty() { Graph::default() } else { self.graph.reversed() };
        while let Some(node) = queue.pop() {
            queue.extend(linkers.edges(node).iter().filter(|&&linker| askers.insert(linker)));
        }
        askers
    }

    fn report_cycle(&mut self, cycle: &[usize]) {
        let mut ids: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|&node| self.id(node)).collect();
        let (next, skipped) =
            (ids[1], format!("… {} more …", ids.len().saturating_sub(MAX_SPELLED)));
        if ids.len() > MAX_SPELLED + 1 {
            ids.splice(MAX_SPELLED / 2..ids.len() - MAX_SPELLED / 2, [&*skipped]);
        }
        let references = &self.nodes[cycle[0]].1.references;
        let link = references.iter().find(|it| matches!(it.role, Role::Link) && it.target == next);
        let problem = Diagnostic::error(
            Code::Cycle,
            format!("these links form a cycle: {}", ids.join(" → ")),
        )
        .at(link.map_or("", |link| &link.field))
        .with_help("to repeat an action, use `retry`");
        self.report(cycle[0], problem);
    }

    fn disable_broken_files(&mut self, has_system_prompt: bool) {
        for (node, &(index, definition)) in self.nodes.iter().enumerate() {
            let file = &self.files[index];
            let mut problems =
                file.diagnostics.iter().chain(self.problems.get(&index).into_iter().flatten());
            if let Some(problem) = problems.find(|problem| problem.is_error()) {
                let field = problem.field.as_ref().map_or(["", ""], |field| [field, ": "]);
                let words = field.into_iter().chain([&*problem.message]).flat_map(str::chars);
                let reason: String = words.take(MAX_REASON).collect();
                self.disabled[node] = Some(format!("{} has an error: {reason}", file.name()));
            } else if !has_system_prompt
                && matches!(&definition.action.body, Body::Agent(agent) if agent.uses_system_prompt)
            {
                self.disabled[node] = Some("MDLANG.md, its system prompt, has an error".into());
            }
        }
    }

    fn disable_linkers(&mut self) {
        let mut queue: Vec<_> =
            (0..self.nodes.len()).filter(|&it| self.disabled[it].is_some()).collect();
        if queue.is_empty() {
            return;
        }
        let linkers = self.graph.reversed();
        while let Some(node) = queue.pop() {
            for &linker in linkers.edges(node) {
                if self.disabled[linker].is_none() {
                    self.disabled[linker] =
                        Some(format!("it links to `{}`, which is disabled", self.id(node)));
                    queue.push(linker);
                }
            }
        }
    }

    fn finish(mut self) -> Linked {
        let mut diagnostics = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let start = diagnostics.len();
            diagnostics.extend_from_slice(&file.diagnostics);
            if let Some(problems) = self.problems.remove(&index) {
                diagnostics.extend(problems);
                locate(file, &mut diagnostics[start..]);
            }
        }
        let entry = |(&(_, definition), disabled): (&(_, &Definition), _)| Entry {
            action: definition.action.clone(),
            disabled,
        };
        let entries = self.nodes.iter().zip(self.disabled).map(entry).collect();
        Linked { entries, by_id: self.by_id.into(), diagnostics }
    }
}
