//! Builds an action from its fields, and checks the rules that tie fields together.

use std::mem::take;
use std::sync::Arc;

use serde_json::Value;

use super::node::Node;
use super::{Definition, Reader, Reference, Role, collision_key, yaml_name};
use crate::flow::Task;
use crate::host::dotted_extension;
use crate::recurrence::{cron_fault, is_zone};
use crate::template::{Dialect, Vocabulary};
use crate::text::{is_blank, is_space};
use crate::{
    Action, AppliesTo, Apply, Code, Diagnostic, Format, Kind, Placeholder, Recurrence, Retry, Rule,
    WorktreeOptions,
};

/// The id, label and prompt of an action, which each format stores under different keys.
pub(super) struct Identity<'a> {
    pub(super) id: String,
    pub(super) id_field: String,
    pub(super) label: Option<String>,
    pub(super) prompt: &'a str,
}

impl Reader<'_> {
    /// Reads a JSON or YAML action, or a Markdown one with this body.
    pub(super) fn definition(&mut self, root: &Node, body: Option<&str>) -> Option<Definition> {
        let id_node = root.get(if body.is_some() { "name" } else { "id" });
        let file_name = self.id_from_file_name();
        let id = id_node.text().or(file_name.as_deref()).unwrap_or_default();
        if self.format() == Format::Yaml && root.is_object() {
            self.check_yaml(root, id);
        }
        let body = body.map(|body| body.trim().replace("\r\n", "\n"));
        if let Some(body) = body.as_ref().filter(|_| root.is_object()) {
            self.check_name_field(&id_node);
            if body.is_empty() {
                let problem = Diagnostic::error(
                    Code::MissingField,
                    "the body, which is the prompt, is empty",
                );
                self.report
                    .add(problem.at("prompt").with_help("write the task after the closing `---`"));
            }
        }
        if root.get("type").text().is_some_and(|kind| matches!(kind, "tool" | "flow")) {
            self.not_portable(&root.get("type"));
        }
        let prompt = root.get("prompt");
        let identity = Identity {
            id: match &self.origin.plugin {
                Some(plugin) if !id.is_empty() => format!("{plugin}/{id}"),
                _ => id.to_owned(),
            },
            id_field: id_node.to_string(),
            label: root.get("label").string().or_else(|| Some(id.to_owned())),
            prompt: body.as_deref().or(prompt.text()).unwrap_or_default(),
        };
        self.check_id(&id_node);
        let definition = self.action(root, identity);
        root.is_object().then_some(definition)
    }

    fn id_from_file_name(&self) -> Option<String> {
        let path = self.origin.file.as_deref()?;
        let name = match self.origin.format {
            Format::Custom => path.rsplit('/').next()?.split('.').next(),
            _ => yaml_name(path),
        };
        name.map(String::from)
    }

    fn check_yaml(&mut self, root: &Node, id: &str) {
        if self.host.portable && self.origin.format == Format::Yaml {
            let message = "neither md² nor mdlang would read a YAML action";
            self.report.add(Diagnostic::error(Code::NotPortable, message));
        }
        if !id.contains(char::is_alphanumeric) && !root.get("id").exists() {
            let has_file = self.origin.file.is_some();
            let message = if has_file { "the file's name makes no id" } else { "`id` is missing" };
            let problem = Diagnostic::error(Code::MissingField, message);
            self.report.add(problem.at("id").with_help("give it an `id`"));
        }
        let is_meant = |key| self.report.is_meant(&root.get(key));
        if !["type", "prompt", "command", "toolId", "steps"].into_iter().any(is_meant) {
            let message = "it needs one of `prompt`, `command`, `toolId` and `steps`";
            self.report.add(Diagnostic::error(Code::MissingField, message));
        }
    }

    fn check_name_field(&mut self, node: &Node) {
        let is_part = |c: char| {
            c.is_alphanumeric()
                || "-_".contains(c)
                || unicode_normalization::char::is_combining_mark(c)
        };
        match node.text() {
            Some(name) if !name.starts_with(char::is_alphabetic) || !name.chars().all(is_part) => {
                let message =
                    "must start with a letter, and hold only letters, digits, `-` and `_`";
                self.report.error(Code::InvalidValue, node, message);
            }
            Some(name) if !name.is_ascii() => self.not_portable(node),
            _ => {}
        }
    }

    pub(super) fn check_id(&mut self, node: &Node) {
        let Some(id) = node.text() else { return };
        if id.starts_with(is_space) || id.ends_with(is_space) {
            self.report.error(Code::InvalidValue, node, "must not start or end with white space");
        } else if !id.contains(char::is_alphanumeric) {
            self.report.error(Code::InvalidValue, node, "needs a letter or a digit");
        } else if self.host.portable && collision_key(id, self.host).is_empty() {
            self.not_portable(node);
        }
    }

    /// Builds the action at `node`, as far as its fields allow.
    pub(super) fn action(&mut self, node: &Node, identity: Identity) -> Definition {
        let Identity { id, id_field, label, prompt } = identity;
        let (args, params) = (self.fields(&node.get("args"), false), self.params(node));
        let (plugin, kind) = (self.origin.plugin.clone(), self.kind_of(node));
        let apply = self.apply(node);
        let names = Vocabulary {
            host: self.host,
            args: &args,
            params: &params,
            has_version: node.get("userInput").exists(),
            plugin: plugin.as_deref(),
            dialect: if kind == Some(Kind::Flow) { Dialect::Flow } else { Dialect::Action },
            has_expressions: kind == Some(Kind::Flow) || self.format() == Format::Yaml,
            has_rounds: false,
        };
        // A broken declaration makes its placeholders look undeclared.
        let declarations = ["args", "params", "userInput"];
        self.trusts_names =
            !declarations.iter().any(|key| self.report.has_error_under(&node.get(key)));
        let label = label.unwrap_or_else(|| id.clone());
        let action = self.work(node, kind, id, label, prompt, &names);
        let worktree = self.worktree(&node.get("createWorkTree"), &names);
        let (retry, rules) = (node.get("retry"), node.get("on"));
        let mut action = Action {
            description: node.get("description").string().unwrap_or_default(),
            icon: node.get("icon").string(),
            applies_to: self.applies_to(node),
            hidden: node.get("hidden").is_true(),
            on_before: self.links(&node.get("onBefore")),
            on_after: self.links(&node.get("onAfter")),
            on_state: node.get("onState").string(),
            retry: Retry { attempts: attempts(&retry), between: self.links(&retry.get("between")) },
            generate: self.generate(node, &params),
            args,
            params,
            creates_worktree: node.get("createWorkTree").is_true()
                || node.get("createWorkTree").is_object(),
            worktree,
            secrets: self.secrets(node),
            budget: self.budget(node),
            apply,
            schedule: self.schedule(&node.get("schedule")),
            ..action
        };
        self.check_applied_output(node, &action);
        for rule in rules.items() {
            let when = self.matcher(&rule, node, &action);
            let target = self.refer(&rule.get("actionId"), Role::Link);
            action.on.extend(when.zip(target).map(|(when, action)| Rule { when, action }));
        }
        Definition {
            id: action.id.as_str().into(),
            key: collision_key(&action.id, self.host),
            has_session: has_session(&action),
            action: Arc::new(action),
            id_field,
            references: take(&mut self.references),
            unknown_tools: take(&mut self.unknown_tools),
            part: 0,
        }
    }

    fn worktree(&mut self, node: &Node, names: &Vocabulary) -> WorktreeOptions {
        let [from, branch] = ["from", "branch"].map(|key| {
            let template = self.text_template(&node.get(key), names)?;
            if let Some((_, written)) = template
                .written()
                .find(|(read, _)| read.is_of_run() && **read != Placeholder::RunId)
            {
                self.report.error(
                    Code::UnknownPlaceholder,
                    &node.get(key),
                    format!("`{written}` has no value before the first step"),
                );
            }
            Some(template)
        });
        let copy =
            node.get("copy").items().filter_map(|path| self.inside_repository(&path)).collect();
        WorktreeOptions { from, branch, copy, setup: self.refer(&node.get("setup"), Role::Link) }
    }

    fn apply(&self, node: &Node) -> Apply {
        if self.format() == Format::Manifest {
            return Apply::Show;
        }
        node.get("apply").parse().unwrap_or_default()
    }

    fn schedule(&mut self, node: &Node) -> Option<Recurrence> {
        if self.format() == Format::Manifest {
            return None;
        }
        let (cron, zone) = (node.get("cron"), node.get("timezone"));
        if self.report.has_error_under(node) {
            return None;
        }
        let mut faults = Vec::new();
        if let Some(fault) = cron.text().and_then(cron_fault) {
            faults.push((&cron, fault.message, fault.help));
        }
        if let Some(name) = zone.text().filter(|name| !is_zone(name.trim())) {
            let message = format!("this machine knows no time zone `{name}`");
            faults.push((&zone, message, "write it like `Europe/Paris`, or `UTC`"));
        }
        let recurrence = Recurrence::new(cron.text()?, zone.text());
        let is_sound = faults.is_empty();
        for (field, message, help) in faults {
            self.report
                .add(Diagnostic::error(Code::InvalidValue, message).at(field).with_help(help));
        }
        is_sound.then_some(recurrence)
    }

    fn check_applied_output(&mut self, node: &Node, action: &Action) {
        let flow = action.flow().filter(|flow| flow.returns.is_none() && !action.apply.is_show());
        let last = flow.and_then(|flow| flow.steps.last());
        if last.is_some_and(|step| matches!(step.task, Task::Ask(_) | Task::MoveTo(_))) {
            let problem =
                Diagnostic::warning(Code::Conflict, "the last step gives no text to apply");
            let help = "name one that does, as in `returns: \"{{steps.ID.stdout}}\"`";
            self.report.add(problem.at(node.get("apply")).with_help(help));
        }
    }

    /// The project-wide id of something that a plugin names. Outside a Filer manifest, an id with a
    /// slash is one already.
    pub(super) fn qualify(&self, id: &str) -> String {
        let is_local = self.origin.format == Format::Manifest || !id.contains('/');
        self.origin
            .plugin
            .as_ref()
            .filter(|_| is_local)
            .map_or_else(|| id.to_owned(), |plugin| format!("{plugin}/{id}"))
    }

    pub(super) fn refer(&mut self, node: &Node, role: Role) -> Option<String> {
        let target = self.qualify(node.text().filter(|id| !is_blank(id))?);
        let field = node.to_string();
        self.note_reference(Reference { field, placeholder: None, target: target.clone(), role });
        Some(target)
    }

    pub(super) fn note_reference(&mut self, reference: Reference) {
        if !self.report.is_settled(&reference.field) {
            self.references.push(reference);
        }
    }

    fn applies_to(&mut self, node: &Node) -> AppliesTo {
        let (filters, mut any_of) = (node.get("appliesTo"), Vec::new());
        for (key, list) in
            filters.entries().filter(|(_, filter)| filter.value.is_some_and(Value::is_array))
        {
            if list.items().next().is_none() {
                self.report.error(Code::InvalidValue, &list, "needs at least one value");
            }
            any_of.push((key.to_owned(), list.strings()));
        }
        AppliesTo { any_of, ..applies_to(node) }
    }

    fn links(&mut self, node: &Node) -> Vec<String> {
        node.items().filter_map(|item| self.refer(&item, Role::Link)).collect()
    }
}

fn has_session(action: &Action) -> bool {
    match &action.body {
        crate::Body::Agent(agent) => agent.session.is_some(),
        crate::Body::Flow(flow) => flow
            .all_steps()
            .iter()
            .any(|step| matches!(&step.task, Task::InPlace(work) if has_session(work))),
        _ => false,
    }
}

pub(super) fn attempts(retry: &Node) -> u32 {
    retry.get("attempts").parse::<f64>().map_or(1, |count| (count as u32).max(1))
}

fn applies_to(node: &Node) -> AppliesTo {
    let (filters, scope) = (node.get("appliesTo"), node.get("scope"));
    let mut filters: Vec<_> = filters
        .entries()
        .filter_map(|(key, value)| Some((key.to_owned(), value.string()?)))
        .collect();
    // Test `kind` first: it best explains why an action is missing from a menu.
    filters.sort_by(|(a, _), (b, _)| (a != "kind", a).cmp(&(b != "kind", b)));
    AppliesTo {
        filters,
        any_of: Vec::new(),
        scopes: scope
            .items()
            .chain([scope])
            .filter(|scope| scope.text().is_some())
            .filter_map(|scope| scope.parse())
            .collect(),
        file_types: node.get("fileTypes").strings(),
        file_extensions: node
            .get("fileExtensions")
            .strings()
            .iter()
            .map(|name| dotted_extension(name))
            .collect(),
    }
}
