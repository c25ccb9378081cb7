//! Completion and hover between `{{` and `}}`.

use std::ops::Range;

use super::completion::{Completion, CompletionKind};
use super::cursor::{Cursor, is_in_name};
use super::open_file::OpenFile;
use super::{Analysis, hover};
use crate::catalog::flows::FlowScope;
use crate::flow::Detail;
use crate::read::sketch;
use crate::syntax::{Document, Node};
use crate::template::{Dialect, FILTERS, Vocabulary};
use crate::{Action, Placeholder};

/// All that one template can read.
struct Scope<'a> {
    analysis: &'a Analysis,
    action: &'a Action,
    names: Vocabulary<'a>,
    flow_scope: FlowScope<'a>,
}

impl Analysis {
    /// The part of a placeholder's name that is being typed, and what it could be.
    pub(super) fn complete_placeholder(
        &self,
        open_file: &OpenFile,
        Cursor { document, node, span, .. }: &Cursor,
        offset: usize,
    ) -> Option<(Range<usize>, Vec<Completion>)> {
        let before = &open_file.text[span.start..offset];
        let inner = &before[before.rfind("{{").max(before.rfind("{%"))? + 2..];
        if inner.contains('}') {
            return None;
        }
        let typed = inner.rsplit(|c| !is_in_name(c)).next()?;
        let (head, part) = typed.split_at(typed.rfind('.').map_or(0, |dot| dot + 1));
        let rest = open_file.text[offset..span.end].split('.').next().unwrap_or_default();
        let item = |(name, detail): (String, String)| Completion {
            text: name.clone(),
            label: name,
            detail,
            kind: CompletionKind::Placeholder,
        };
        let items = match inner[..inner.len() - typed.len()].trim_end().ends_with('|') {
            true => FILTERS.map(|name| (name.into(), "A filter.".into())).into(),
            false => self.in_scope(document, node, |scope| scope.after(head))?,
        };
        Some((offset - part.len()..offset + rest.len(), items.into_iter().map(item).collect()))
    }

    /// What a placeholder in the template at `node` stands for.
    pub(super) fn describe_placeholder(
        &self,
        document: &Document,
        node: &Node,
        name: &str,
    ) -> Option<String> {
        self.in_scope(document, node, |scope| scope.describe(name))?
    }

    fn in_scope<T>(
        &self,
        document: &Document,
        node: &Node,
        read: impl FnOnce(&Scope) -> T,
    ) -> Option<T> {
        let (host, find) = (self.catalog.host(), |id: &str| self.action(id));
        let action = &*sketch(&document.to_value(), host)?;
        let flow_scope = FlowScope::new(action, &document.path_of(node).to_string(), &find);
        let names = Vocabulary {
            host,
            args: &action.args,
            params: &action.params,
            has_version: action.params.iter().any(|param| param.id == "version"),
            plugin: None,
            has_expressions: true,
            has_rounds: flow_scope.has_rounds(),
            dialect: if flow_scope.has_item() { Dialect::Item } else { Dialect::Action },
        };
        Some(read(&Scope { analysis: self, action, names, flow_scope }))
    }
}

impl Scope<'_> {
    /// What can follow `head`, which is empty or ends in a dot. Each comes with its meaning.
    fn after(&self, head: &str) -> Vec<(String, String)> {
        let names: Vec<String> = match head {
            "" => return self.first_parts(),
            "args." => self.action.args.iter().map(|arg| arg.name.clone()).collect(),
            "params." => self.action.params.iter().map(|param| param.id.clone()).collect(),
            _ if let Some(rest) = head.strip_prefix("last.").filter(|_| self.names.has_rounds) => {
                return self.after_last(rest);
            }
            _ => match (self.names.known(&head[..head.len() - 1]), head.strip_prefix("steps.")) {
                (Some(placeholder), _) => self.flow_scope.keys_of(&placeholder),
                (None, Some(head)) => return self.after_steps(head),
                (None, None) => Vec::new(),
            },
        };
        let describe = |name: &str| self.describe(&format!("{head}{name}")).unwrap_or_default();
        names.into_iter().map(|name| (name.clone(), describe(&name))).collect()
    }

    fn after_last(&self, head: &str) -> Vec<(String, String)> {
        let names = match head.matches('.').count() {
            0 => self.flow_scope.ids_in_round(),
            1 => ["output"]
                .into_iter()
                .chain(Detail::NAMES.map(|(name, _)| name))
                .map(String::from)
                .collect(),
            _ => self
                .names
                .known(&format!("last.{}", &head[..head.len() - 1]))
                .map(|it| self.flow_scope.keys_of(&it))
                .unwrap_or_default(),
        };
        names.into_iter().map(|name| (name, String::new())).collect()
    }

    fn first_parts(&self) -> Vec<(String, String)> {
        let groups = [
            ("args", "Its typed arguments.", !self.action.args.is_empty()),
            ("params", "The values of its dialog.", !self.action.params.is_empty()),
            ("steps", "What earlier steps gave.", true),
            ("last", "What the steps gave in the round before.", self.names.has_rounds),
        ];
        let groups = groups.into_iter().filter(|group| group.2);
        let names = self.names.fixed_names().chain(["item", "index", "round", "version", "data"]);
        let described = names.filter_map(|name| Some((name.to_owned(), self.describe(name)?)));
        groups.map(|(name, doc, _)| (name.into(), doc.into())).chain(described).collect()
    }

    /// The completions after `steps.` and `head`. An id may contain dots, so `head` may be a whole
    /// id, the start of longer ids, or both.
    fn after_steps(&self, head: &str) -> Vec<(String, String)> {
        let ids = match self.action.flow() {
            Some(_) => self.flow_scope.step_ids(),
            None => self.analysis.catalog.entries().map(|entry| &*entry.action.id).collect(),
        };
        let label =
            |id| self.analysis.action(id).map(|action| action.label.clone()).unwrap_or_default();
        let mut parts: Vec<_> = ids
            .iter()
            .filter_map(|id| Some((id.strip_prefix(head)?.to_owned(), label(id))))
            .collect();
        parts.sort();
        if head.strip_suffix('.').is_some_and(|id| ids.contains(&id)) {
            for name in ["output"].into_iter().chain(Detail::NAMES.map(|(name, _)| name)) {
                let meaning = self.describe(&format!("steps.{head}{name}")).unwrap_or_default();
                parts.push((name.into(), meaning));
            }
        }
        parts
    }

    fn describe(&self, name: &str) -> Option<String> {
        let placeholder = self.names.known(name)?;
        Some(match &placeholder {
            Placeholder::Arg(name) => {
                hover::of_arg(self.action.args.iter().find(|arg| arg.name == *name)?)
            }
            Placeholder::Param(id) => {
                self.action.params.iter().find(|param| param.id == *id)?.label.clone()
            }
            Placeholder::Step { .. } | Placeholder::Item(_) | Placeholder::Last(_) => {
                self.flow_scope.type_of(&placeholder)?
            }
            Placeholder::Computed(name) => self.names.host.computed().get(name)?.clone(),
            other => meaning(other).into(),
        })
    }
}

fn meaning(placeholder: &Placeholder) -> &'static str {
    match placeholder {
        Placeholder::CardFile => "The card or file, from the repository's root.",
        Placeholder::CardTitle => "The card's title.",
        Placeholder::CardPrompt => "The text typed for this run.",
        Placeholder::TypedWord(_) => "One word of the typed text, counted from 0.",
        Placeholder::CardId => "The card's id.",
        Placeholder::CardBody => "What follows the card's header.",
        Placeholder::CardBranch => "The branch of the card's worktree.",
        Placeholder::RepositoryFolder => "The repository's root.",
        Placeholder::ProjectFolder => "The project's folder.",
        Placeholder::ActiveCardsFolder => "The folder of the cards.",
        Placeholder::ReleasesFolder => "The folder of the releases.",
        Placeholder::ActionsFolder => "The folder of the definitions.",
        Placeholder::WorktreeFolder => "The folder that the step runs in.",
        Placeholder::Paths => "The selected files or folder.",
        Placeholder::Path(_) => "One of the selected paths, counted from 0.",
        Placeholder::PathCount => "How many paths are selected.",
        Placeholder::ConflictFile => "The selected file of a merge conflict.",
        Placeholder::ConflictFiles => "All the files of a merge conflict.",
        Placeholder::Data(_) => "The current record of a for-each.",
        Placeholder::RunId => "The run's id.",
        Placeholder::RunFolder => "A folder of the run's own, which git does not track.",
        Placeholder::BaseBranch => "The branch that the run's worktree was made from.",
        Placeholder::Round => "Which round this is, from 1.",
        Placeholder::Env(_) => "An environment variable.",
        Placeholder::Index => "The place of the current item, from 0.",
        Placeholder::StepDetail { detail, .. } => match detail {
            Detail::Stdout => "What the step wrote to stdout.",
            Detail::Stderr => "What the step wrote to stderr.",
            Detail::ExitCode => "The step's exit code.",
            Detail::Error => "Why the step failed.",
            Detail::Status => "How the step ended.",
            Detail::ChangedFiles => "The files that the step changed.",
        },
        Placeholder::Context(key) => match key.as_str() {
            "selection" => "The selected text.",
            "document" => "The whole text of the editor's buffer, saved or not.",
            "language" => "The editor's language id.",
            "startLine" => "The first line of the selection, from 1.",
            "endLine" => "The last line of the selection, from 1.",
            _ => "A value of the context.",
        },
        Placeholder::Arg(_)
        | Placeholder::Computed(_)
        | Placeholder::Last(_)
        | Placeholder::Expression(_)
        | Placeholder::Param(_)
        | Placeholder::Step { .. }
        | Placeholder::Item(_) => "",
    }
}
