//! Builds the inputs of a tool action from the tool's schema.

use std::path::{Path, PathBuf};

use md2_actions_core::{Code, Diagnostic};
use serde_json::{Map, Value};

use super::Scene;
use crate::{OfferedTool, ParamValue};

const OUTPUT_PATH: &str = "outputPath";

/// The calls of a tool action.
#[derive(Clone, Default)]
pub(crate) struct ToolInputs {
    pub(crate) inputs: Vec<Value>,
    /// Whether the output is a list with the result of each call.
    pub(crate) lists_results: bool,
}

struct InputBuilder<'a> {
    scene: Scene<'a>,
    tool: &'a OfferedTool,
    claim: &'a mut dyn FnMut(&Path) -> bool,
}

impl Scene<'_> {
    /// `claim` says whether an output path is free, and takes it if so.
    pub(crate) fn tool_inputs(
        &self,
        tool: &OfferedTool,
        batch: bool,
        mut claim: impl FnMut(&Path) -> bool,
        problems: &mut Vec<Diagnostic>,
    ) -> ToolInputs {
        let inputs = InputBuilder { scene: *self, tool, claim: &mut claim }.build(batch, problems);
        let is_per_file = !batch && !self.paths().is_empty() && self.action().output.is_none();
        ToolInputs { lists_results: is_per_file || inputs.len() > 1, inputs }
    }
}

impl<'a> InputBuilder<'a> {
    /// The input of each call.
    fn build(&mut self, batch: bool, problems: &mut Vec<Diagnostic>) -> Vec<Value> {
        let paths = self.scene.paths();
        let inputs: Vec<_> = if batch || paths.is_empty() {
            vec![self.input(&paths, None)]
        } else {
            paths
                .iter()
                .enumerate()
                .map(|(index, path)| self.input(std::slice::from_ref(path), Some(index)))
                .collect()
        };
        for input in &inputs {
            match self.tool.check(input) {
                Ok(violations) => problems.extend(violations.into_iter().map(|violation| {
                    let name = violation.path.split(['.', '[']).next().unwrap_or_default();
                    let (code, group) = match name {
                        _ if self.scene.params().contains_key(name) => {
                            (Code::InvalidParam, "params")
                        }
                        _ if self.scene.args().contains_key(name) => {
                            (Code::InvalidArgument, "args")
                        }
                        _ => (Code::MissingValue, "input"),
                    };
                    let message =
                        format!("{}, for the tool `{}`", violation.message, self.tool.info.name);
                    Diagnostic::error(code, message).at(violation.path_in(group))
                })),
                Err(error) => problems.push(
                    Diagnostic::error(Code::InvalidValue, format!("the tool's schema is {error}"))
                        .at("toolId"),
                ),
            }
        }
        inputs
    }

    fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.tool.info.input_schema["properties"].as_object().into_iter().flatten()
    }

    /// The input for these paths. `file` is their place in the selection, if each gets a call.
    fn input(&mut self, paths: &[PathBuf], file: Option<usize>) -> Value {
        let schema = &self.tool.info.input_schema;
        // A schema that lists no properties takes whatever there is.
        let is_open = schema.get("properties").is_none();
        let mut input: Map<_, _> = self.scene.args().clone();
        input.retain(|name, _| is_open || schema["properties"].get(name).is_some());
        for (id, value) in self.scene.params().iter().filter(|(_, value)| !value.is_blank()) {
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
        let Some(source) = paths.first() else { return input.into() };
        let list = || paths.iter().map(|path| path_value(path)).collect();
        let (one, many) = (self.path_property(), self.list_property());
        let selection = match (file, one, many) {
            (None, _, Some(name)) | (_, None, Some(name)) => Some((name, list())),
            (None, ..) if is_open => Some(("paths", list())),
            (_, Some(name), _) if paths.len() == 1 => Some((name, path_value(source))),
            _ => is_open.then(|| ("path", path_value(source))),
        };
        input.extend(selection.map(|(name, value)| (name.to_owned(), value)));
        if self.requires(OUTPUT_PATH) && !input.contains_key(OUTPUT_PATH) {
            input.insert(OUTPUT_PATH.into(), path_value(&self.fresh_output_path(source)));
        }
        input.into()
    }

    fn requires(&self, name: &str) -> bool {
        self.tool.info.input_schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|it| it == name))
    }

    /// Of the properties that fit and are no input of the action, the required one that comes first.
    fn first_property(&self, fits: impl Fn(&Value) -> bool) -> Option<&'a str> {
        let is_free = |name: &str| {
            !self.scene.params().contains_key(name) && !self.scene.args().contains_key(name)
        };
        let names = self
            .properties()
            .filter(|(name, it)| fits(it) && is_free(name) && *name != OUTPUT_PATH);
        // serde_json may not keep the order of the properties, but a list keeps its own.
        let required = self.tool.info.input_schema["required"].as_array();
        let rank = |name: &str| {
            required.and_then(|names| names.iter().position(|it| it == name)).unwrap_or(usize::MAX)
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

    /// What does not convert stays text, and the schema check then names the param.
    fn convert(&self, text: &str, property: &Value, paths: &[PathBuf]) -> Value {
        if is_file_path(property) {
            let selected = paths.first().map(PathBuf::as_path);
            let folder = if self.scene.site.context.kind() == "folder" {
                selected
            } else {
                selected.and_then(Path::parent)
            };
            return path_value(&folder.unwrap_or(&self.scene.site.folder).join(text));
        }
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

    fn fresh_output_path(&mut self, source: &Path) -> PathBuf {
        let format = self.scene.params().get("targetFormat").and_then(|it| it.as_slice().first());
        // A format is an extension, never a way to another folder.
        let format = format
            .map(|it| it.trim().trim_start_matches('.').replace(['/', '\\'], "_"))
            .filter(|it| !it.is_empty());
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

fn has_type(property: &Value, name: &str) -> bool {
    let declared = &property["type"];
    declared == name || declared.as_array().is_some_and(|names| names.iter().any(|it| it == name))
}

fn is_file_path(property: &Value) -> bool {
    property["format"] == "file-path"
}

fn path_value(path: &Path) -> Value {
    path.to_string_lossy().into()
}
