//! Checks between files: id collisions, broken links and cycles, and which actions they disable.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::cycles::find_cycles;
use super::findings::{Collision, Earlier, Findings};
use super::flows::FlowChecker;
use super::{Entry, scheduled};
use crate::flow::{Flow, Task};
use crate::read::{Definition, File, Reference, Role, UnknownTool, locate};
use crate::{Body, Code, Diagnostic, Format, Host, Kind};

/// Only this many unknown ids get a suggestion, since each one searches all ids.
const MAX_SUGGESTIONS: usize = 20;
/// The message for a cycle with more actions than this shows only its start and its end.
const MAX_SPELLED: usize = 12;
/// The most characters of a file's first error that are copied to each action that it disables.
const MAX_REASON: usize = 1000;

#[derive(Debug)]
pub(super) struct Linked {
    pub(super) entries: Vec<Entry>,
    /// For each entry, the index of its file.
    pub(super) file_of: Vec<usize>,
    /// The first entry with each id.
    pub(super) by_id: Arc<HashMap<Arc<str>, usize>>,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) findings: Findings,
}

struct Linker<'a> {
    host: &'a Host,
    files: &'a [Arc<File>],
    /// Each definition, with the index of its file.
    nodes: Vec<(usize, &'a Definition)>,
    earlier: Option<Earlier<'a>>,
    by_id: Arc<HashMap<Arc<str>, usize>>,
    found: Findings,
    disabled: Vec<Option<String>>,
    problems: BTreeMap<usize, Vec<Diagnostic>>,
    suggestions: usize,
}

/// Links the files, and reuses the results of an `earlier` pass that no change can affect.
pub(super) fn link<'a>(
    files: &'a [Arc<File>],
    host: &'a Host,
    has_system_prompt: bool,
    earlier: Option<Earlier<'a>>,
) -> Linked {
    let mut nodes = Vec::with_capacity(files.len());
    for (index, file) in files.iter().enumerate() {
        nodes.extend(file.definitions.iter().map(|definition| (index, definition)));
    }
    let mut linker = Linker {
        host,
        files,
        earlier,
        by_id: Arc::default(),
        found: Findings::default(),
        disabled: vec![None; nodes.len()],
        problems: BTreeMap::new(),
        suggestions: 0,
        nodes,
    };
    linker.index();
    linker.resolve();
    for cycle in find_cycles(&linker.found.links) {
        linker.report_cycle(&cycle);
    }
    linker.check_tools();
    linker.check_flows();
    linker.check_schedules();
    linker.disable_broken_files(has_system_prompt);
    linker.disable_linkers();
    linker.finish()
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
        (self.by_id, self.found.collisions) = match &self.earlier {
            Some(Earlier { linked, .. }) => {
                (linked.by_id.clone(), linked.findings.collisions.clone())
            }
            None => self.new_index(),
        };
        for (first, node) in self.found.collisions.clone() {
            self.report_collision(first, node);
        }
    }

    fn new_index(&self) -> (Arc<HashMap<Arc<str>, usize>>, Vec<Collision>) {
        // Built-in actions are last in `nodes`, but are indexed first so that they win collisions.
        let count = self.nodes.len();
        let builtins =
            (0..count).rev().take_while(|&node| self.file(node).format == Format::Builtin);
        let others = count - builtins.count();
        let (mut by_id, mut by_key) =
            (HashMap::with_capacity(count), HashMap::with_capacity(count));
        let mut by_path = HashMap::new();
        let mut collisions = Vec::new();
        for node in (others..count).chain(0..others) {
            let definition = self.nodes[node].1;
            by_id.entry(definition.id.clone()).or_insert(node);
            let first = *by_key.entry(&*definition.key).or_insert(node);
            if first != node && !definition.key.is_empty() {
                collisions.push((first, node));
            } else if definition.id.contains('/') {
                // The key of an imported id keeps its punctuation, so it equals no other format's.
                let first = *by_path.entry(definition.id.to_lowercase()).or_insert(node);
                let is_imported = |node| self.file(node).format == Format::Custom;
                if is_imported(first) != is_imported(node) {
                    collisions.push((first, node));
                }
            }
        }
        (by_id.into(), collisions)
    }

    fn report_collision(&mut self, first: usize, node: usize) {
        let owner = if self.file(first).format == Format::Builtin {
            "which is built in".to_owned()
        } else {
            self.disabled[first] =
                Some(format!("its id collides with one in {}", self.file(node).name()));
            format!("in {}", self.file(first).name())
        };
        let message =
            format!("`{}` collides with the id `{}` {owner}", self.id(node), self.id(first));
        let problem = Diagnostic::error(Code::DuplicateId, message)
            .at(&self.nodes[node].1.id_field)
            .with_help("ids must differ by more than letter case and punctuation");
        self.report(node, problem);
    }

    fn resolve(&mut self) {
        for node in 0..self.nodes.len() {
            if self
                .earlier
                .as_ref()
                .is_some_and(|earlier| earlier.carry_over(node, &mut self.found))
            {
                continue;
            }
            self.found.links.add_node();
            self.found.mentions.add_node();
            for reference in &self.nodes[node].1.references {
                self.resolve_reference(node, reference);
            }
        }
    }

    fn resolve_reference(&mut self, node: usize, reference: &Reference) {
        let problem = match self.by_id.get(&*reference.target).copied() {
            Some(target) => {
                self.found.mentions.add_edge(target);
                if reference.role == Role::Link {
                    self.found.links.add_edge(target);
                }
                self.check_target(node, reference, target)
            }
            None => Some(self.unknown(&reference.target)),
        };
        let Some(mut problem) = problem else { return };
        if let Some(placeholder) = &reference.placeholder {
            problem = problem.about(placeholder);
        }
        self.found.troubled.insert(node);
        self.report(node, problem.at(&reference.field));
    }

    fn unknown(&mut self, target: &str) -> Diagnostic {
        self.suggestions += 1;
        let problem =
            Diagnostic::error(Code::UnknownAction, format!("no action has the id `{target}`"));
        if self.suggestions > MAX_SUGGESTIONS {
            return problem;
        }
        let known = self.earlier.as_ref().and_then(|earlier| earlier.unknown(target));
        let problem = known.unwrap_or_else(|| self.with_suggestion(problem, target));
        self.found.unknown.insert(target.into(), problem.clone());
        problem
    }

    fn with_suggestion(&self, problem: Diagnostic, target: &str) -> Diagnostic {
        let definitions = || self.nodes.iter().map(|(_, definition)| definition);
        if let Some(Definition { id, .. }) =
            definitions().find(|definition| definition.action.label == target)
        {
            let help = format!("that is a label; its id is `{id}`");
            return problem.with_help(help).replacing(target, id);
        }
        let unread = self.files.iter().filter(|file| file.is_unread());
        match unread.min_by_key(|file| !file.path.contains(target)) {
            Some(file) => {
                problem.with_help(format!("it may be in {}, which cannot be read", file.name()))
            }
            None => problem.suggesting(target, definitions().map(|definition| &*definition.id)),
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

    /// Reports each `toolId` that neither the host nor a Filer manifest declares.
    fn check_tools(&mut self) {
        let (files, host, declared) = (self.files, self.host, OnceCell::new());
        for node in 0..self.nodes.len() {
            for UnknownTool { field, id } in &self.nodes[node].1.unknown_tools {
                let declared: &BTreeSet<_> = declared.get_or_init(|| {
                    let of_manifests =
                        files.iter().flat_map(|file| &file.tools).map(|tool| tool.id());
                    of_manifests.chain(host.custom_tools().map(String::from)).collect()
                });
                if declared.contains(id) {
                    continue;
                }
                let mut problem =
                    Diagnostic::error(Code::UnknownTool, format!("there is no tool `{id}`"))
                        .with_help("declare it in a plugin, or under `tools` in the settings");
                self.suggestions += 1;
                if self.suggestions <= MAX_SUGGESTIONS {
                    problem = match declared
                        .iter()
                        .find(|full| full.split_once('/').is_some_and(|(_, own)| own == id))
                    {
                        Some(full) => problem.meaning(id, full),
                        None => problem.suggesting(id, declared.iter().map(String::as_str)),
                    };
                }
                self.report(node, problem.at(field));
            }
        }
    }

    fn check_flows(&mut self) {
        let is_flow = |&node: &usize| self.nodes[node].1.action.flow().is_some();
        let flows: Vec<_> = match &self.earlier {
            Some(earlier) => {
                earlier.doubtful(&self.found.links).into_iter().filter(is_flow).collect()
            }
            None => (0..self.nodes.len()).filter(is_flow).collect(),
        };
        // What a broken file declares is not known.
        let sound =
            |node: usize| (!self.file(node).is_broken()).then(|| &*self.nodes[node].1.action);
        let find = |id: &str| sound(*self.by_id.get(id)?);
        let askers = OnceCell::new();
        let asks = |id: &str| {
            self.by_id
                .get(id)
                .is_some_and(|node| askers.get_or_init(|| self.askers()).contains(node))
        };
        let has_sessions =
            !flows.is_empty() && self.nodes.iter().any(|(_, definition)| definition.has_session);
        let (mut checker, mut problems) =
            (FlowChecker::new(self.host, &find, &asks, has_sessions), Vec::new());
        for (node, action) in flows.into_iter().filter_map(|node| Some((node, sound(node)?))) {
            problems.extend(checker.check(action).into_iter().map(|problem| (node, problem)));
        }
        for (node, problem) in problems {
            self.found.troubled.insert(node);
            self.report(node, problem);
        }
    }

    fn check_schedules(&mut self) {
        if self.nodes.iter().all(|(_, definition)| definition.action.schedule.is_none()) {
            return;
        }
        let actions: Vec<_> =
            self.nodes.iter().map(|(_, definition)| &*definition.action).collect();
        for (node, problem) in scheduled::faults(&actions, &self.found.links, self.host) {
            self.report(node, problem);
        }
    }

    /// The nodes of the actions that have an `ask` step, or run an action that has one.
    fn askers(&self) -> HashSet<usize> {
        let has_ask =
            |flow: &Flow| flow.all_steps().iter().any(|step| matches!(step.task, Task::Ask(_)));
        let asking = (0..self.nodes.len())
            .filter(|&node| self.nodes[node].1.action.flow().is_some_and(has_ask));
        self.found.links.leading_to(asking.collect())
    }

    fn report_cycle(&mut self, cycle: &[usize]) {
        let mut ids: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|&node| self.id(node)).collect();
        let (next, skipped) =
            (ids[1], format!("… {} more …", ids.len().saturating_sub(MAX_SPELLED)));
        if ids.len() > MAX_SPELLED + 1 {
            ids.splice(MAX_SPELLED / 2..ids.len() - MAX_SPELLED / 2, [&*skipped]);
        }
        let references = &self.nodes[cycle[0]].1.references;
        let link = references
            .iter()
            .find(|reference| matches!(reference.role, Role::Link) && reference.target == next);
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
            (0..self.nodes.len()).filter(|&node| self.disabled[node].is_some()).collect();
        if queue.is_empty() {
            return;
        }
        let linkers = self.found.links.reversed();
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
        let file_of = self.nodes.iter().map(|&(file, _)| file).collect();
        Linked { entries, file_of, by_id: self.by_id, diagnostics, findings: self.found }
    }
}
