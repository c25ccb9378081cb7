//! Templates, and the fields that actions and steps share: `env`, `cwd`, `secrets` and `budget`.

use std::collections::HashSet;

use serde_json::Value;

use super::node::{Node, Path};
use super::variables::unexpanded_reference;
use super::{Reader, Reference, Role};
use crate::flow::{Budget, EnvironmentTemplate, Input};
use crate::template::{Dialect, Vocabulary};
use crate::{Code, Diagnostic, Placeholder, Template, Type};

/// What becomes of a number such as `3.10`, which would print as `3.1`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbers {
    /// It is text, which is converted where a number is wanted.
    KeepText,
    /// It is an error, since nothing says whether text or a number is wanted.
    MustBeExact,
}

impl Reader<'_> {
    /// Parses the template of a field, and notes the actions that it reads.
    pub(super) fn template(
        &mut self,
        field: &Node,
        source: &str,
        names: &Vocabulary,
        parse: impl FnOnce(&str, &Vocabulary, &mut Vec<Diagnostic>) -> Template,
    ) -> Template {
        // These hold one name, so what follows a `#` there is a comment.
        if !matches!(field.path, Path::Key(_, "cwd" | "moveTo")) {
            self.check_uncut(field);
        }
        let mut found = Vec::new();
        let template = parse(source, names, &mut found);
        found.extend(template.misplaced_section(names));
        found.retain(|problem| self.trusts_names || problem.code == Code::UnsafePlaceholder);
        self.report.extend(found.into_iter().map(|problem| problem.at(field)));
        // A flow reads its own steps, which are checked once all of them are known.
        if !names.dialect.is_flow() {
            self.note_steps(field, &template);
            let type_of = |placeholder: &Placeholder| match placeholder {
                Placeholder::Arg(name) => names
                    .args
                    .iter()
                    .find(|arg| arg.name == *name)
                    .map_or(Type::Any, |arg| arg.ty.clone()),
                _ => Type::Any,
            };
            let faults =
                template.expressions().filter_map(|expression| expression.check(&type_of).err());
            self.report.extend(faults.map(|problem| problem.at(field)));
        }
        template
    }

    pub(super) fn note_steps(&mut self, field: &Node, template: &Template) {
        #[allow(clippy::mutable_key_type, reason = "an expression is hashed by its text alone")]
        let mut seen = HashSet::new();
        for (placeholder, written) in
            template.written().filter(|(placeholder, _)| seen.insert(*placeholder))
        {
            let role = match placeholder {
                Placeholder::Step { path, .. } => Role::Output(path.clone()),
                _ => Role::Output(String::new()),
            };
            if let Some(action) = placeholder.step() {
                let (field, placeholder) = (field.to_string(), Some(written.into()));
                self.note_reference(Reference { field, placeholder, target: action.into(), role });
            }
        }
    }

    pub(super) fn text_template(&mut self, field: &Node, names: &Vocabulary) -> Option<Template> {
        Some(self.template(field, field.text()?, names, Template::text))
    }

    pub(super) fn input(
        &mut self,
        node: &Node,
        names: &Vocabulary,
        numbers: Numbers,
    ) -> Option<Input> {
        if let Some(text) = self.written_number(node).filter(|_| numbers == Numbers::KeepText) {
            return Some(Input::Text(self.template(node, &text, names, Template::text)));
        }
        self.check_number_is_exact(node);
        Some(match node.value? {
            Value::String(_) => Input::Text(self.text_template(node, names)?),
            Value::Array(_) => Input::List(
                node.items().filter_map(|item| self.input(&item, names, numbers)).collect(),
            ),
            Value::Object(_) => Input::Object(self.inputs(node, names, numbers)),
            literal => Input::Literal(literal.clone()),
        })
    }

    pub(super) fn inputs(
        &mut self,
        node: &Node,
        names: &Vocabulary,
        numbers: Numbers,
    ) -> Vec<(String, Input)> {
        node.entries()
            .filter_map(|(key, entry)| Some((key.into(), self.input(&entry, names, numbers)?)))
            .collect()
    }

    pub(super) fn environment(&mut self, owner: &Node, names: &Vocabulary) -> EnvironmentTemplate {
        let mut environment = EnvironmentTemplate {
            env: Vec::new(),
            cwd: self.text_template(&owner.get("cwd"), names),
        };
        for (name, value) in owner.get("env").entries() {
            self.check_variable(name, &value);
            let Some(template) = self.text_template(&value, names) else { continue };
            if let Some(problem) = unexpanded_reference(name, &template) {
                self.report.add(problem.at(value));
            }
            environment.env.push((name.into(), template));
        }
        if let Some(key) = ["ask", "moveTo", "value", "stop", "fail", "removeWorkTree"]
            .into_iter()
            .find(|key| owner.get(key).exists())
        {
            for field in [owner.get("env"), owner.get("cwd")].into_iter().filter(Node::exists) {
                let message = format!("`{key}` starts no program, so this has no effect");
                self.report.add(Diagnostic::warning(Code::Conflict, message).at(field));
            }
        }
        environment
    }

    pub(super) fn secrets(&mut self, owner: &Node) -> Vec<String> {
        let list = owner.get("secrets");
        for item in list.items() {
            if let Some(name) = item.text() {
                self.check_variable(name, &item);
            }
        }
        list.strings()
    }

    fn check_variable(&mut self, name: &str, node: &Node) {
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if !name.starts_with(|c: char| is_part(c) && !c.is_ascii_digit())
            || !name.chars().all(is_part)
        {
            let problem =
                Diagnostic::error(Code::InvalidValue, "is not the name of an environment variable");
            self.report
                .add(problem.at(node).with_help("write only the name: letters, digits and `_`"));
        }
    }

    pub(super) fn budget(&mut self, owner: &Node) -> Option<Budget> {
        let node = Some(owner.get("budget")).filter(Node::is_object)?;
        if node.entries().next().is_none() {
            self.report.error(Code::MissingField, &node, "needs `tokens` or `usd`");
        }
        let tokens = node.get("tokens").parse::<f64>().map(|tokens| tokens as u64);
        Some(Budget { tokens, usd: node.get("usd").parse() })
    }
}

impl Template {
    /// Parses text that a person typed, with the placeholders that `action`'s prompt could use.
    pub fn typed(source: &str, action: &crate::Action, host: &crate::Host) -> Self {
        let names = Vocabulary {
            host,
            args: &action.args,
            params: &action.params,
            has_version: action.params.iter().any(|param| param.id == "version"),
            plugin: action.origin.plugin.as_deref(),
            dialect: Dialect::Action,
            has_expressions: false,
            has_rounds: false,
        };
        Self::prompt(source, &names, &mut Vec::new())
    }
}
