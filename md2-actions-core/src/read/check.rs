//! Checks a document against the [`shape`](crate::shape) tables.

use serde_json::Value;

use super::Reader;
use super::expected::{Expected, describe};
use super::foreign::{help_for_key, is_test_file, synonym};
use super::node::{Node, Path};
use crate::shape::{ALL_KINDS, ANY_OF, KIND_KEYS, Key, Names, Others, Shape};
use crate::text::{is_blank, nearest};
use crate::{Code, Diagnostic, Format, Kind};

/// md²'s retired top-level keys, and what to do instead.
const RETIRED: [(&str, &str); 4] = [
    ("after", "use `onAfter`"),
    ("before", "use `onBefore`"),
    ("runIn", "use `needsWorkTree`"),
    ("text", "use `prompt` or `command`"),
];

impl<'h> Reader<'h> {
    /// The format whose keys apply.
    pub(super) fn format(&self) -> Format {
        match self.origin.format {
            Format::Builtin => Format::Json,
            Format::Custom => Format::Yaml,
            format => format,
        }
    }

    /// The kind of the action at `node`, unless it is misspelt.
    pub(super) fn kind_of(&self, node: &Node) -> Option<Kind> {
        match self.format() {
            Format::Markdown => Some(Kind::Agent),
            Format::Manifest => match node.get("kind").value.map(Value::as_str) {
                None if node.get("toolId").exists() && !node.get("prompt").exists() => None,
                None | Some(Some("prompt")) => Some(Kind::Agent),
                Some(kind) => (kind == Some("tool")).then_some(Kind::Tool),
            },
            Format::Yaml if !node.get("type").exists() => {
                KIND_KEYS.iter().find(|(key, _)| node.get(key).exists()).map(|&(_, kind)| kind)
            }
            _ => node.get("type").parse().filter(|kind| ALL_KINDS.contains(kind)),
        }
    }

    /// Whether the file's syntax turns text without quotes into other values.
    fn is_yaml(&self) -> bool {
        matches!(self.origin.format, Format::Markdown | Format::Yaml)
    }

    pub(super) fn check(&mut self, node: &Node, shape: &Shape) {
        let Some(value) = node.value else { return };
        match (*shape, value) {
            (Shape::Any, _) | (Shape::Flag, Value::Bool(_)) | (Shape::Text, Value::String(_)) => {}
            (Shape::FlagOr(_), Value::Bool(_)) => {}
            (Shape::FlagOr(shape), Value::Object(_)) => self.check(node, shape),
            (Shape::Amount, Value::Number(number)) if number.as_f64() > Some(0.0) => {}
            // `if: true` and `each: 3` were likely meant as text, so check them as text.
            (Shape::TextOr(shape, other), Value::Bool(_) | Value::Number(_))
                if node.is_in_flow() || matches!(other, Shape::List(Shape::NonEmpty)) =>
            {
                self.check(node, shape);
            }
            (Shape::List(shape) | Shape::OneOrMany(shape), Value::Array(_)) => {
                node.items().for_each(|item| self.check(&item, shape))
            }
            (Shape::Recursive(_, shape) | Shape::OneOrMany(shape), _)
            | (Shape::TextOr(shape, _), Value::String(_))
            | (Shape::TextOr(_, shape), _) => self.check(node, shape),
            (Shape::NonEmpty, Value::String(text)) if !text.is_empty() => {}
            (Shape::NonBlank, Value::String(text)) if !is_blank(text) => {}
            (Shape::NonEmpty | Shape::NonBlank, Value::String(_)) => {
                self.report.error(Code::InvalidValue, node, "must not be blank");
            }
            (Shape::Choice(choices), Value::String(text)) => self.check_choice(node, text, choices),
            (Shape::Name(names), Value::String(text)) => self.check_name(node, text, names),
            (Shape::Count(least, most), Value::Number(number))
                if number.as_f64().is_some_and(|amount| {
                    amount.fract() == 0.0 && (f64::from(least)..=f64::from(most)).contains(&amount)
                }) => {}
            (Shape::Map(shape), Value::Object(_)) => {
                node.entries().for_each(|(_, entry)| self.check(&entry, shape));
            }
            (Shape::Object(keys, others), Value::Object(_)) => {
                self.check_object(node, keys, others)
            }
            _ => self.wrong_type(node, value, shape),
        }
    }

    fn wrong_type(&mut self, node: &Node, value: &Value, shape: &Shape) {
        let expected = Expected::of(shape);
        let key = if let Path::Key(_, key) = node.path { key } else { "" };
        let help = match (expected, value) {
            (Expected::Text, Value::Number(_)) if matches!(key, "timeout" | "after") => {
                Some("give it a unit, as in `30s`")
            }
            (Expected::Text, Value::Number(_)) if key == "each" => {
                Some("write the items, as in `[1, 2, 3]`")
            }
            (Expected::Object, Value::Number(_)) if key == "retry" => {
                Some("write `{ attempts: … }`")
            }
            (Expected::Text, Value::Bool(_)) if matches!(key, "if" | "unless") => {
                Some("write a placeholder in quotes, such as \"{{args.NAME}}\"")
            }
            (Expected::Text, Value::Number(_) | Value::Bool(_)) => Some("quote it"),
            (Expected::Text, Value::Object(_) | Value::Array(_)) if self.is_yaml() => {
                Some("quote it")
            }
            (Expected::List, Value::String(_)) => Some("put it in brackets"),
            (_, Value::Null) => Some("give it a value, or leave it out"),
            _ => None,
        };
        let subject = match node.path {
            Path::Root if self.origin.file.as_deref().is_some_and(is_test_file) => "the file ",
            Path::Root => "the definition ",
            _ => "",
        };
        let found = match self.written_number(node) {
            Some(written) => format!("the number {written}"),
            None => describe(value),
        };
        let message = format!("{subject}must be {expected}, not {found}");
        let problem = Diagnostic::error(Code::InvalidValue, message).at(node);
        self.report.add(problem.with_optional_help(help.map(String::from)));
    }

    fn check_choice(&mut self, node: &Node, text: &str, choices: &[&str]) {
        if choices.contains(&text) {
            return;
        }
        let problem = if text == "cmd" && choices.contains(&"command") {
            let problem = Diagnostic::error(Code::Retired, "the type `cmd` is retired");
            problem.with_help("use `command`").replacing(text, "command")
        } else {
            Diagnostic::error(Code::InvalidValue, format!("`{text}` is not allowed here"))
                .offering(text, choices.iter().copied())
        };
        self.report.add(problem.at(node));
    }

    fn check_name(&mut self, node: &Node, text: &str, names: Names) {
        let (host, is_move) = (self.host, matches!(node.path, Path::Key(_, "moveTo")));
        let (code, noun, known): (_, _, Vec<_>) = match names {
            _ if text.is_empty() => {
                return self.report.error(Code::InvalidValue, node, "must not be blank");
            }
            // `agent_choice` checks the agent and the model together.
            Names::Agents | Names::Models => return,
            Names::States if is_move && text.contains("{{") => return,
            Names::States => (Code::UnknownState, "state", host.states().collect()),
            Names::ContextKinds => {
                (Code::UnknownContextKind, "context kind", host.context_kinds().collect())
            }
            Names::FileTypes => (Code::UnknownFileType, "file type", host.file_types().collect()),
            Names::CustomTools => (Code::UnknownTool, "custom tool", host.custom_tools().collect()),
        };
        if known.contains(&text)
            || (names == Names::CustomTools && known.contains(&&*self.custom_tool_id(text)))
        {
            return;
        }
        let message = format!("there is no {noun} `{text}`");
        // An unknown name in a filter or trigger is only a warning, as md² accepts it. In
        // `autoFinish` it is an error, since the session could never end.
        let fatal = names == Names::CustomTools
            || is_move
            || matches!(node.path, Path::Key(Path::Key(_, "autoFinish"), _));
        let problem = if fatal {
            Diagnostic::error(code, message)
        } else {
            Diagnostic::warning(code, message)
        };
        self.report.add(problem.at(node).offering(text, known));
    }

    fn check_object(&mut self, node: &Node, keys: &'static [Key], others: Others) {
        let (format, kind) = (self.format(), self.kind_of(node));
        let keys = keys.iter().filter(move |key| key.formats.contains(&format));
        for (name, child) in node.entries() {
            if others.takes_extra() && self.host.takes_extra(name) {
                self.check_extra(name, &child);
                continue;
            }
            if self.step_keys(node).any(|key| key == name) {
                continue;
            }
            match keys.clone().find(|key| key.name == name) {
                None => self.check_other_key(node, name, keys.clone(), others),
                Some(key) => match kind.filter(|kind| !key.kinds.contains(kind)) {
                    Some(kind) => {
                        let message = format!("{kind} actions cannot have `{name}`");
                        self.report.error(Code::Conflict, &child, message);
                    }
                    None if self.host.portable
                        && format != Format::Yaml
                        && !key.native.contains(&format)
                        && !node.is_in_flow() =>
                    {
                        self.not_portable(&child)
                    }
                    None => self.check(&child, &key.shape),
                },
            }
        }
        for key in keys.filter(|key| key.required) {
            let applies = kind.map_or(key.kinds == ALL_KINDS, |kind| key.kinds.contains(&kind));
            if applies && !node.get(key.name).exists() {
                let problem =
                    Diagnostic::error(Code::MissingField, format!("`{}` is missing", key.name));
                self.report.add(problem.at(node.get(key.name)));
            }
        }
    }

    /// If `node` is a flow's step, the keys of the kinds of step that the host adds.
    fn step_keys(&self, node: &Node) -> impl Iterator<Item = &'h str> + use<'h> {
        let is_step = node.is_step();
        self.host.step_kinds().map(|(key, _)| key).filter(move |_| is_step)
    }

    fn check_extra(&mut self, name: &str, node: &Node) {
        self.not_portable(node);
        let Some((field, value)) = self.host.field_called(name).zip(node.value) else { return };
        for (path, message) in field.check(value) {
            let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
            let problem = Diagnostic::error(Code::InvalidValue, message);
            self.report.add(problem.at(format_args!("{node}{dot}{path}")));
        }
    }

    fn check_other_key(
        &mut self,
        node: &Node,
        name: &str,
        keys: impl Iterator<Item = &'static Key>,
        others: Others,
    ) {
        let child = node.get(name);
        let filters = self.host.filters().filter(|_| others == Others::Filters);
        let fields = self.host.fields().filter(|_| others.takes_extra()).map(|field| field.name());
        let known: Vec<_> = keys
            .map(|key| key.name)
            .chain(filters)
            .chain(fields)
            .chain(self.step_keys(node))
            .collect();
        if others == Others::Ignored {
            return;
        }
        if known.contains(&name) {
            self.not_portable(&child);
            return self.check(&child, &ANY_OF);
        }
        let is_top_of_json = matches!(node.path, Path::Root) && self.format() == Format::Json;
        if let Some((_, help)) = RETIRED.iter().find(|retired| is_top_of_json && retired.0 == name)
        {
            let problem = Diagnostic::error(Code::Retired, format!("`{name}` is retired"));
            self.report.add(problem.at(child).with_help(*help));
            let replaced = ["prompt", "command"]
                .into_iter()
                .filter(|key| name == "text" && !node.get(key).exists());
            return replaced.for_each(|field| self.report.settle(field.into()));
        }
        let message = format!("there is no field `{name}`");
        let of_step = self
            .host
            .step_kind(name)
            .map(|_| "this is a kind of step, so put it in a list under `steps`".into());
        if let Some(help) = help_for_key(name).or(of_step).filter(|_| {
            matches!(node.path, Path::Root)
                || (node.get("prompt").exists() && name.ends_with("tools"))
        }) {
            let problem = Diagnostic::error(Code::UnknownField, message);
            return self.report.add(problem.at(child).with_help(help));
        }
        let synonym =
            synonym(name).filter(|ours| self.format() == Format::Yaml && known.contains(ours));
        let near = synonym.or_else(|| nearest(name, known));
        let problem = match near {
            Some(near) => Diagnostic::error(Code::UnknownField, message).meaning(name, near),
            None if matches!(others, Others::Suspect | Others::ExtraOrSuspect) => {
                Diagnostic::warning(Code::UnknownField, message + "; it is ignored")
            }
            None => Diagnostic::error(Code::UnknownField, message),
        };
        self.report.add(problem.at(child));
        if let Some(meant) = near.map(|near| node.get(near)).filter(|meant| !meant.exists()) {
            self.report.settle(meant.to_string());
        }
    }

    /// In portable mode, reports something that only this library reads.
    pub(super) fn not_portable(&mut self, node: &Node) {
        let product = match self.origin.format {
            Format::Json => "md²",
            Format::Markdown => "mdlang",
            _ => return,
        };
        // A flow is reported once, as a whole.
        if self.host.portable && !node.is_in_flow() {
            self.report.error(Code::NotPortable, node, format!("{product} would refuse this"));
        }
    }
}
