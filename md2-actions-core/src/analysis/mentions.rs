//! Each place in a file that names an action, a step or an arg.

use std::collections::HashSet;
use std::ops::Range;

use super::Analysis;
use super::open_file::{OpenFile, Purpose};
use crate::Format;
use crate::catalog::flows::offered_args;
use crate::flow::{Detail, Task};
use crate::shape::is_step;
use crate::syntax::{ITEM, Node};
use crate::template::{braces, section_tags};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Symbol {
    Action(String),
    /// A step with its own `id`. A step without one is named by the action that it uses.
    Step {
        flow: String,
        id: String,
    },
    Arg {
        action: String,
        name: String,
    },
}

pub(super) struct Mention {
    pub(super) symbol: Symbol,
    pub(super) span: Range<usize>,
    pub(super) is_declaration: bool,
}

impl Symbol {
    /// The id of the action in whose file it is declared.
    pub(super) fn owner(&self) -> &str {
        let (Self::Action(id) | Self::Step { flow: id, .. } | Self::Arg { action: id, .. }) = self;
        id
    }

    pub(super) fn name(&self) -> &str {
        let (Self::Action(name) | Self::Step { id: name, .. } | Self::Arg { name, .. }) = self;
        name
    }
}

struct Search<'a> {
    analysis: &'a Analysis,
    open_file: &'a OpenFile<'a>,
    /// The id of the file's action.
    own_id: &'a str,
    step_ids: HashSet<&'a str>,
    found: Vec<Mention>,
}

impl Analysis {
    pub(super) fn mentions(&self, open_file: &OpenFile) -> Vec<Mention> {
        let own_id = open_file.action().map_or("", |action| &action.id);
        let mut search = Search {
            analysis: self,
            open_file,
            own_id,
            step_ids: HashSet::new(),
            found: Vec::new(),
        };
        search.step_ids =
            open_file.nodes().filter_map(|(keys, node)| search.step_id(&keys, node)).collect();
        for (keys, node) in open_file.nodes() {
            search.in_key(&keys, node);
            search.in_value(&keys, node);
        }
        search.found
    }
}

impl<'a> Search<'a> {
    fn add(&mut self, symbol: Symbol, span: Range<usize>, is_declaration: bool) {
        self.found.push(Mention { symbol, span, is_declaration });
    }

    /// The text of a node, if it is the id of a step and not also what that step uses.
    fn step_id(&self, keys: &[&str], node: &'a Node) -> Option<&'a str> {
        let id = node.text().filter(|_| is_step_id(self.open_file, keys))?;
        (self.open_file.document.text_beside(node, "use") != Some(id)).then_some(id)
    }

    fn in_key(&mut self, keys: &[&str], node: &Node) -> Option<()> {
        let (name, document) = (node.name()?, &self.open_file.document);
        let start = node.key.start + self.open_file.text.get(node.key.clone())?.find(name)?;
        let outer = keys.split_last()?.1;
        if self.open_file.is_keyed_by_members(outer) {
            self.member(name, start);
        }
        let id = document.text_beside(document.parent(node)?, self.open_file.args_owner(outer)?)?;
        let args = offered_args(id, |id| self.analysis.action(id))?;
        let (action, _) = args.into_iter().find(|(_, arg)| arg.name == name)?;
        let symbol = Symbol::Arg { action: action.id.clone(), name: name.into() };
        self.add(symbol, start..start + name.len(), false);
        Some(())
    }

    fn in_value(&mut self, keys: &[&str], node: &'a Node) -> Option<()> {
        let (open_file, text) = (self.open_file, node.text()?);
        if open_file.is_template(keys, self.analysis.catalog.host()) {
            return self.in_template(node);
        }
        let (action, own_id) = (|| Symbol::Action(open_file.qualify(text)), self.own_id.to_owned());
        let span = || node.span_of(0..text.len(), open_file.text);
        let id_key = if open_file.format == Format::Markdown { "name" } else { "id" };
        match (open_file.purpose, keys) {
            (Purpose::Action, [key]) if *key == id_key => self.add(action(), span()?, true),
            (Purpose::Manifest, ["contributes", "actions", ITEM, "id"]) => {
                self.add(action(), span()?, true)
            }
            (Purpose::Action, ["args", ITEM, "name"]) => {
                self.add(Symbol::Arg { action: own_id, name: text.into() }, span()?, true);
            }
            _ if self.step_id(keys, node).is_some() => {
                self.add(Symbol::Step { flow: own_id, id: text.into() }, span()?, true);
            }
            _ if open_file.names_action(keys) || is_step_id(open_file, keys) => {
                self.add(action(), span()?, false)
            }
            _ if open_file.lists_members(keys) => {
                self.member(text, span().filter(|span| span.len() == text.len())?.start);
            }
            _ => {}
        }
        Some(())
    }

    fn in_template(&mut self, node: &Node) -> Option<()> {
        let written = self.open_file.text.get(node.value.clone())?;
        for (at, name) in names_in(written) {
            let (symbol, prefix) = match (name.strip_prefix("args."), step_in(name)) {
                (Some(arg), _) => {
                    (Symbol::Arg { action: self.own_id.into(), name: arg.into() }, "args.")
                }
                (_, Some((prefix, id))) if self.step_ids.contains(id) => {
                    (Symbol::Step { flow: self.own_id.into(), id: id.into() }, prefix)
                }
                (_, Some((prefix, id))) => (Symbol::Action(id.into()), prefix),
                _ => continue,
            };
            let start = node.value.start + at + prefix.len();
            let span = start..start + symbol.name().len();
            self.add(symbol, span, false);
        }
        Some(())
    }

    /// Records a name in a test, written at `start`: an action, a tool, or a step as `FLOW#ID`.
    fn member(&mut self, name: &str, start: usize) {
        // A tool's name is no mention of an action with the same id, so a rename leaves it alone.
        if self.analysis.known_names().tools.contains(name) {
            return;
        }
        let step = name.rsplit_once('#').filter(|_| self.analysis.action(name).is_none());
        let id = step.map_or(name, |(flow, _)| flow);
        let Some(action) = self.analysis.action(id) else { return };
        self.add(Symbol::Action(id.into()), start..start + id.len(), false);
        let Some(((_, step_id), flow)) = step.zip(action.flow()) else { return };
        let steps = flow.all_steps();
        let Some(step) = steps.iter().find(|step| step.id.as_deref() == Some(step_id)) else {
            return;
        };
        let symbol = match &step.task {
            Task::Use { action, .. } if action == step_id => Symbol::Action(action.clone()),
            _ => Symbol::Step { flow: id.into(), id: step_id.into() },
        };
        self.add(symbol, start + id.len() + 1..start + name.len(), false);
    }
}

fn is_step_id(open_file: &OpenFile, keys: &[&str]) -> bool {
    matches!((open_file.purpose, keys), (Purpose::Action, [step @ .., "id"]) if is_step(step))
}

/// Each name in the placeholders, expressions and section tags of a template, with its offset.
fn names_in(written: &str) -> Vec<(usize, &str)> {
    // Each has its start, the keyword of a tag, and the text that may hold names.
    let mut parts = Vec::from_iter(braces(written).map(|(range, inner)| (range.start, "", inner)));
    parts.extend(section_tags(written));
    parts.sort_unstable();
    let (mut names, mut is_raw) = (Vec::new(), false);
    for (from, keyword, inner) in parts {
        if matches!(keyword, "raw" | "endraw") {
            is_raw = keyword == "raw";
        }
        let Some(mut at) = written[from..].find(inner).map(|at| from + at).filter(|_| !is_raw)
        else {
            continue;
        };
        // An action's id may hold a space.
        if step_in(inner).is_some_and(|(_, id)| id.contains(' ') && !id.contains('.')) {
            names.push((at, inner));
            continue;
        }
        for word in inner.split(|c: char| c.is_ascii_whitespace() || "=!<>|()[],\\".contains(c)) {
            names.push((at, word));
            at += word.len() + 1;
        }
    }
    names
}

/// The prefix and the `ID` in a name such as `steps.ID.output` or `last.ID.stdout`.
fn step_in(name: &str) -> Option<(&'static str, &str)> {
    let prefix = ["steps.", "last."].into_iter().find(|prefix| name.starts_with(prefix))?;
    let rest = &name[prefix.len()..];
    if let Some((id, _)) = rest.split_once(".output.") {
        return Some((prefix, id));
    }
    let (id, last) = rest.rsplit_once('.')?;
    let is_part = last == "output" || Detail::NAMES.iter().any(|(detail, _)| *detail == last);
    is_part.then_some((prefix, id))
}
