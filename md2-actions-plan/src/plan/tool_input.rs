//! Builds the inputs of a tool action from the tool's schema.

use std::path::{Path, PathBuf};

use md2_actions_core::flow::Input;
use md2_actions_core::{Code, Diagnostic, Placeholder, ToolBody};
use md2_actions_plugin::{OfferedTool, ParamValue};
use serde_json::{Map, Value};

use super::{EvalContext, EvalMode};

const OUTPUT_PATH: &str = "outputPath";

/// The calls of a tool action.
#[derive(Debug, Clone, Default)]
pub struct ToolInputs {
    /// The input of each call.
    pub inputs: Vec<Value>,
    /// Whether the output is a list with the result of each call.
    pub lists_results: bool,
}

struct InputBuilder<'a> {
    eval: &'a EvalContext<'a>,
    tool: &'a OfferedTool,
    body: &'a ToolBody,
    claim: &'a mut dyn FnMut(&Path) -> bool,
}

impl EvalContext<'_> {
    /// Builds and checks the input of each call. `claim` says whether an output path is free, and
    /// reserves it if so.
    pub fn tool_inputs(
        &self,
        tool: &OfferedTool,
        body: &ToolBody,
        mut claim: impl FnMut(&Path) -> bool,
        problems: &mut Vec<Diagnostic>,
    ) -> ToolInputs {
        let mut builder = InputBuilder { eval: self, tool, body, claim: &mut claim };
        let paths = self.paths();
        // With a written `input`, or as an inline step, the tool may have no use for the selected
        // files.
        let is_written = !body.input.is_empty() || self.is_in_place();
        let is_per_file =
            !body.batch && !paths.is_empty() && (!is_written || builder.takes_selection());
        let inputs: Vec<_> = if is_per_file {
            let each = paths.iter().enumerate();
            each.map(|(index, path)| builder.input(std::slice::from_ref(path), Some(index)))
                .collect()
        } else {
            vec![builder.input(&paths, None)]
        };
        inputs.iter().for_each(|input| builder.check(input, problems));
        let lists_one = is_per_file && !is_written && self.action().output.is_none();
        ToolInputs { lists_results: lists_one || inputs.len() > 1, inputs }
    }
}

impl<'a> InputBuilder<'a> {
    fn check(&self, input: &Value, problems: &mut Vec<Diagnostic>) {
        let violations = match self.tool.check(input) {
            Ok(violations) => violations,
            Err(error) => {
                let message = format!("the tool's schema is {error}");
                return problems.push(Diagnostic::error(Code::InvalidValue, message).at("toolId"));
            }
        };
        for violation in violations {
            let name = violation.path.split(['.', '[']).next().unwrap_or_default();
            let (code, group) = match name {
                _ if self.is_unknown_yet(name) => continue,
                _ if self.written(name).is_some() => (Code::InvalidValue, "input"),
                _ if self.eval.params().contains_key(name) => (Code::InvalidParam, "params"),
                _ if self.eval.args.contains_key(name) => (Code::InvalidArgument, "args"),
                _ => (Code::MissingValue, "input"),
            };
            let message = format!("{}, for the tool `{}`", violation.message, self.tool.info.name);
            problems.push(Diagnostic::error(code, message).at(violation.path_in(group)));
        }
    }

    fn written(&self, name: &str) -> Option<&'a Input> {
        self.body.input.iter().find(|(key, _)| key == name).map(|(_, input)| input)
    }

    /// Whether only the run will tell a property's value. It is checked when its step starts.
    fn is_unknown_yet(&self, name: &str) -> bool {
        let owner = &self.eval.plan.program.units[self.eval.unit().owner];
        let is_later = |placeholder: &Placeholder| match placeholder {
            Placeholder::Arg(_) | Placeholder::CardPrompt => !owner.is_linked,
            _ => placeholder.is_of_run(),
        };
        match (self.eval.mode, self.written(name)) {
            (EvalMode::Run { .. }, _) => false,
            (_, Some(input)) => {
                input.templates("").iter().any(|(_, text)| text.placeholders().any(is_later))
            }
            (_, None) => !owner.is_linked && owner.action.args.iter().any(|arg| arg.name == name),
        }
    }

    /// Whether the tool has a property for selected paths that the written `input` does not set.
    fn takes_selection(&self) -> bool {
        let is_open = self.tool.info.input_schema.get("properties").is_none();
        let place = self.path_property().or(self.list_property()).or(is_open.then_some("path"));
        place.is_some_and(|name| self.written(name).is_none())
    }

    /// What `input` says, with text converted to the type of its property.
    fn written_values(&self) -> Map<String, Value> {
        let mut values = self.eval.inputs(&self.body.input);
        for (name, value) in &mut values {
            let property = &self.tool.info.input_schema["properties"][name];
            match &*value {
                Value::String(text) => *value = parse(text, property),
                Value::Number(_) | Value::Bool(_) if property["type"] == "string" => {
                    *value = value.to_string().into()
                }
                _ => {}
            }
        }
        values
    }

    fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.tool.info.input_schema["properties"].as_object().into_iter().flatten()
    }

    /// The input for these paths. If each file gets its own call, `file` is its index in the
    /// selection.
    fn input(&mut self, paths: &[PathBuf], file: Option<usize>) -> Value {
        let schema = &self.tool.info.input_schema;
        // A schema that lists no properties takes whatever there is.
        let is_open = schema.get("properties").is_none();
        let mut input: Map<_, _> = Map::clone(&self.eval.args);
        input.retain(|name, _| is_open || schema["properties"].get(name).is_some());
        for (id, value) in self.eval.params().iter().filter(|(_, value)| !value.is_blank()) {
            let Some(property) = schema["properties"].get(id).or(is_open.then_some(&Value::Null))
            else {
                continue;
            };
            let converted = match (value, file) {
                (ParamValue::PerFile(texts), Some(file)) if !has_type(property, "array") => {
                    self.convert(texts.get(file).map_or("", String::as_str), property, paths)
                }
                (ParamValue::PerFile(texts), _) => {
                    let texts =
                        file.map_or(&texts[..], |file| texts.get(file..=file).unwrap_or_default());
                    texts.iter().map(|text| self.convert(text, &property["items"], paths)).collect()
                }
                (ParamValue::Text(text), _) => self.convert(text, property, paths),
            };
            input.insert(id.clone(), converted);
        }
        let written = self.written_values();
        let Some(source) = paths.first() else {
            input.extend(written);
            return input.into();
        };
        let list = || paths.iter().map(|path| path_value(path)).collect();
        let (one, many) = (self.path_property(), self.list_property());
        let selection = match (file, one, many) {
            (None, _, Some(name)) | (_, None, Some(name)) => Some((name, list())),
            (None, ..) if is_open => Some(("paths", list())),
            (_, Some(name), _) if paths.len() == 1 => Some((name, path_value(source))),
            _ => is_open.then(|| ("path", path_value(source))),
        };
        input.extend(selection.map(|(name, value)| (name.to_owned(), value)));
        input.extend(written);
        if self.requires(OUTPUT_PATH) && !input.contains_key(OUTPUT_PATH) {
            input.insert(OUTPUT_PATH.into(), path_value(&self.fresh_output_path(source)));
        }
        input.into()
    }

    fn requires(&self, name: &str) -> bool {
        self.tool.info.input_schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|known| known == name))
    }

    /// The first property that `fits`, and that no arg or param sets. Required properties come first.
    fn first_property(&self, fits: impl Fn(&Value) -> bool) -> Option<&'a str> {
        let is_free = |name: &str| {
            !self.eval.params().contains_key(name) && !self.eval.args.contains_key(name)
        };
        let names = self
            .properties()
            .filter(|(name, property)| fits(property) && is_free(name) && *name != OUTPUT_PATH);
        // serde_json may not keep the order of the properties, but a list keeps its own.
        let required = self.tool.info.input_schema["required"].as_array();
        let rank = |name: &str| {
            required
                .and_then(|names| names.iter().position(|known| known == name))
                .unwrap_or(usize::MAX)
        };
        names.map(|(name, _)| name.as_str()).min_by_key(|&name| (rank(name), name))
    }

    fn path_property(&self) -> Option<&'a str> {
        let named =
            self.properties().find(|(name, _)| *name == "path").map(|(name, _)| name.as_str());
        named.or_else(|| self.first_property(is_file_path))
    }

    fn list_property(&self) -> Option<&'a str> {
        self.first_property(|property| is_file_path(&property["items"]))
    }

    /// Converts a param's text to its property's type. A file path is resolved beside the selection.
    fn convert(&self, text: &str, property: &Value, paths: &[PathBuf]) -> Value {
        if is_file_path(property) {
            let selected = paths.first().map(PathBuf::as_path);
            let folder = if self.eval.location.context.kind() == "folder" {
                selected
            } else {
                selected.and_then(Path::parent)
            };
            return path_value(&folder.unwrap_or(&self.eval.location.folder).join(text));
        }
        parse(text, property)
    }

    fn fresh_output_path(&mut self, source: &Path) -> PathBuf {
        let format =
            self.eval.params().get("targetFormat").and_then(|value| value.as_slice().first());
        // The format is only an extension, so path separators in it are replaced.
        let format = format
            .map(|text| text.trim().trim_start_matches('.').replace(['/', '\\'], "_"))
            .filter(|text| !text.is_empty());
        let extension = format.or_else(|| Some(source.extension()?.to_string_lossy().into_owned()));
        let suffix = extension.map(|extension| format!(".{extension}")).unwrap_or_default();
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let mut path = source.with_file_name(format!("{stem}{suffix}"));
        let mut number = 1;
        while path == source || !(self.claim)(&path) {
            number += 1;
            path = source.with_file_name(format!("{stem}-{number}{suffix}"));
        }
        path
    }
}

/// Parses text as the property's type. Text that does not parse is left for the schema check.
fn parse(text: &str, property: &Value) -> Value {
    let parsed = match property.get("type") {
        None => None,
        _ if has_type(property, "string") => None,
        _ if has_type(property, "boolean") => {
            text.trim().to_lowercase().parse().ok().map(Value::Bool)
        }
        _ => serde_json::from_str(text).ok(),
    };
    parsed.unwrap_or_else(|| text.into())
}

fn has_type(property: &Value, name: &str) -> bool {
    let declared = &property["type"];
    declared == name
        || declared.as_array().is_some_and(|names| names.iter().any(|known| known == name))
}

fn is_file_path(property: &Value) -> bool {
    property["format"] == "file-path"
}

fn path_value(path: &Path) -> Value {
    path.to_string_lossy().into()
}
