//! Reads the call of a tool, and checks it against what the host knows of that tool.

use serde_json::Value;

use super::Reader;
use super::environment::Numbers;
use super::node::Node;
use crate::flow::Input;
use crate::template::Vocabulary;
use crate::text::nearest;
use crate::{Code, Diagnostic, Format, ToolBody, ToolSpec, Type};

/// A `toolId` that the host does not know. A Filer manifest may still declare it.
#[derive(Debug)]
pub(crate) struct UnknownTool {
    pub(crate) field: String,
    pub(crate) id: String,
}

impl Reader<'_> {
    /// The call at `node`: by `toolId` and `input`, or by the key of an added kind of step.
    pub(super) fn tool_call(&mut self, node: &Node, names: &Vocabulary) -> ToolBody {
        let host = self.host;
        let kind = host.step_kinds().find(|(key, _)| node.is_in_flow() && node.get(key).exists());
        let (tool, given) = match kind {
            Some((key, tool)) => (tool.id.clone(), node.get(key)),
            None => (self.tool_named(&node.get("toolId")), node.get("input")),
        };
        let input = match kind {
            Some((_, tool)) if !given.is_object() => self.main_input(&given, tool, names),
            _ => self.inputs(&given, names, Numbers::MustBeExact),
        };
        if let Some(tool) = host.tool_spec(&tool) {
            self.check_input(&given, &input, tool);
            // An action without `input` may be a helper, which is given the params of another.
            if given.exists() || node.is_in_flow() {
                self.check_required(&given, &input, tool, names);
            }
        }
        ToolBody { tool, batch: node.get("multiFileMode").text() == Some("batch"), input }
    }

    /// The project-wide id of a custom tool. A plugin's actions name its tools without its prefix.
    pub(super) fn custom_tool_id(&self, name: &str) -> String {
        let own = self.qualify(name);
        if self.host.tool_spec(&own).is_some() { own } else { name.into() }
    }

    fn tool_named(&mut self, field: &Node) -> String {
        let name = field.text().unwrap_or_default();
        if self.origin.format == Format::Manifest {
            return self.qualify(name);
        }
        let (id, host) = (self.custom_tool_id(name), self.host);
        let is_served = id
            .split_once('/')
            .is_some_and(|(server, _)| host.tool_servers().any(|known| known == server));
        let is_known = is_served || host.custom_tools().any(|known| known == id);
        if host.knows_all_tools
            && !is_known
            && field.exists()
            && !self.report.is_settled(&field.to_string())
        {
            self.unknown_tools.push(UnknownTool { field: field.to_string(), id: id.clone() });
        }
        id
    }

    fn main_input(
        &mut self,
        given: &Node,
        tool: &ToolSpec,
        names: &Vocabulary,
    ) -> Vec<(String, Input)> {
        if given.value == Some(&Value::Null) {
            return Vec::new();
        }
        let Some(property) = tool.main_property() else {
            let message = format!("must be a map, which is the input of `{}`", tool.id);
            self.report.error(Code::InvalidValue, given, message);
            return Vec::new();
        };
        Vec::from_iter(
            self.input(given, names, Numbers::MustBeExact).map(|input| (property.into(), input)),
        )
    }

    fn check_input(&mut self, given: &Node, input: &[(String, Input)], tool: &ToolSpec) {
        let schema = &tool.input_schema;
        let known = || {
            schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
        };
        for (name, value) in input {
            let field = if given.is_object() { given.get(name) } else { *given };
            if let Some(property) = schema["properties"].get(name) {
                self.report.extend(misfit(value, property).map(|problem| problem.at(field)));
                continue;
            }
            let message = format!("the tool `{}` has no input `{name}`", tool.id);
            let meant = nearest(name, known());
            let has = |keyword| schema.get(keyword).is_some();
            // A plugin's function ignores what its input type lacks.
            let is_whole = tool.id.contains('/')
                && has("properties")
                && !["additionalProperties", "allOf", "anyOf", "oneOf"].into_iter().any(has);
            let is_closed =
                (is_whole || schema["additionalProperties"] == false) && !has("patternProperties");
            let problem = match meant {
                _ if is_closed => Diagnostic::error(Code::UnknownField, message),
                Some(meant)
                    if tool.required().any(|name| name == meant) && !given.get(meant).exists() =>
                {
                    Diagnostic::error(Code::UnknownField, message)
                }
                Some(_) => Diagnostic::warning(Code::UnknownField, message),
                None => continue,
            };
            self.report.add(problem.at(field).offering(name, known()));
        }
    }

    fn check_required(
        &mut self,
        given: &Node,
        input: &[(String, Input)],
        tool: &ToolSpec,
        names: &Vocabulary,
    ) {
        if self.report.has_error_under(given) || !self.trusts_names {
            return;
        }
        let is_supplied = |name: &str| {
            let property = &tool.input_schema["properties"][name];
            let takes_selection = matches!(name, "path" | "outputPath")
                || [property, &property["items"]]
                    .iter()
                    .any(|schema| schema["format"] == "file-path");
            takes_selection
                || input.iter().any(|(key, _)| key == name)
                || names.args.iter().any(|arg| arg.name == name)
                || names.params.iter().any(|param| param.id == name)
        };
        if let Some(name) = tool.required().find(|name| !is_supplied(name)) {
            let message = format!("the tool `{}` needs the input `{name}`", tool.id);
            self.report.error(Code::MissingField, given, message);
        }
    }
}

/// Why a written value can never fit its property. What placeholders give is left to the run.
fn misfit(value: &Input, property: &Value) -> Option<Diagnostic> {
    let has_placeholder =
        value.templates("").iter().any(|(_, text)| text.placeholders().next().is_some());
    if has_placeholder && property["x-code"] == true {
        let problem =
            Diagnostic::error(Code::UnsafePlaceholder, "this is code, so it takes no placeholder");
        return Some(problem.with_help("give the value in another of the tool's inputs"));
    }
    // An `Option` has `null` as a second type.
    let (types, mut required) =
        (property["type"].as_array().map_or(&[][..], Vec::as_slice), property.clone());
    let takes_null = types.len() == 2 && types.contains(&"null".into());
    if let Some(ty) = types.iter().find(|ty| takes_null && *ty != "null") {
        required["type"] = ty.clone();
    }
    let wanted = Type::of_schema(&required);
    let fits = match (value, &wanted) {
        (Input::Literal(Value::Null), _) if takes_null => true,
        (_, Type::Any)
        | (Input::List(_), Type::Array(_))
        | (Input::Object(_), Type::Object(_) | Type::Map) => true,
        (Input::List(_) | Input::Object(_), _) => false,
        (Input::Text(_), _) if has_placeholder => true,
        (Input::Text(text), Type::Object(_)) => Type::Map.accepts(&wanted.parse(text.as_str())),
        (Input::Text(text), _) => wanted.accepts(&wanted.parse(text.as_str())),
        // A number or a boolean becomes text where that is wanted.
        (Input::Literal(value), _) => {
            wanted.accepts(value) || (!value.is_null() && wanted.accepts(&value.to_string().into()))
        }
    };
    let problem = || Diagnostic::error(Code::InvalidValue, format!("must be of type {wanted}"));
    (!fits).then(|| match (value, &wanted) {
        (Input::Text(text), Type::Enum(choices)) => {
            problem().suggesting(text.as_str(), choices.iter().map(String::as_str))
        }
        _ => problem(),
    })
}
