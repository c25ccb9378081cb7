//! The inputs of a run.

use std::collections::HashSet;

use md2_actions_core::{Catalog, Generate, Kind, Param, ParamKind, Placeholder, Refusal, Type};
use md2_actions_plugin::{ParamValue, Request};
use md2_actions_schema::type_schema;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::program::{Program, ROOT};

/// The args and params of a whole chain, each once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Form {
    /// The typed arguments.
    pub args: Vec<FormArg>,
    /// The dialog values.
    pub params: Vec<Param>,
    /// The helper that can fill in a param.
    pub generate: Option<Generate>,
    /// Whether the action uses text that a person types for the run.
    pub takes_prompt: bool,
}

/// A typed argument in a [`Form`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FormArg {
    /// Its name.
    pub name: String,
    /// What it means.
    pub description: Option<String>,
    /// Whether any action of the chain requires it.
    pub required: bool,
    /// The value if none is given.
    pub default: Option<Value>,
    /// The default as a person would type it. Unlike a JSON number, it loses no digit in JavaScript.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_text: Option<String>,
    /// Its JSON Schema.
    pub schema: Value,
    /// Its type.
    #[serde(skip)]
    pub ty: Type,
}

impl Form {
    /// The form for the action called `name`.
    ///
    /// # Errors
    /// If there is no such action, or it is disabled.
    pub fn new(catalog: &Catalog, name: &str) -> Result<Self, Refusal> {
        let root = catalog.find(name)?;
        let program = Program::compile(catalog, root);
        let own_nodes = (0..program.nodes.len())
            .filter(|&node| program.units[program.info[node].unit].owner == ROOT);
        let mut templates = own_nodes.flat_map(|node| program.templates(node));
        let places_text = templates.any(|(_, template)| {
            template
                .placeholders()
                .any(|read| matches!(read, Placeholder::CardPrompt | Placeholder::TypedWord(_)))
        });
        let takes_prompt = places_text || root.kind() == Kind::Agent;
        let mut form = Self { generate: root.generate.clone(), takes_prompt, ..Self::default() };
        let args = program.linked_actions().flat_map(|action| &action.args);
        let params = program.actions().flat_map(|action| &action.params);
        let required_args: HashSet<_> =
            args.clone().filter(|arg| arg.required).map(|arg| &arg.name).collect();
        let required_params: HashSet<_> =
            params.clone().filter(|param| param.required).map(|param| &param.id).collect();
        let (mut seen_args, mut seen_params) = (HashSet::new(), HashSet::new());
        form.args.extend(args.filter(|arg| seen_args.insert(&arg.name)).map(|arg| FormArg {
            name: arg.name.clone(),
            description: arg.description.clone(),
            required: required_args.contains(&arg.name),
            default: arg.default.clone(),
            default_text: arg.default.as_ref().map(|value| match (&arg.ty, value) {
                (Type::String | Type::Enum(_), Value::String(text)) => text.clone(),
                _ => value.to_string(),
            }),
            schema: type_schema(&arg.ty),
            ty: arg.ty.clone(),
        }));
        form.params.extend(params.filter(|param| seen_params.insert(&param.id)).cloned());
        form.params
            .iter_mut()
            .for_each(|param| param.required = required_params.contains(&param.id));
        Ok(form)
    }

    /// Adds what a person typed for an arg, converted to its declared type.
    pub fn enter_arg(&self, request: &mut Request, name: &str, text: &str) {
        let ty = self.args.iter().find(|arg| arg.name == name).map_or(&Type::String, |arg| &arg.ty);
        request.args.insert(name.into(), ty.parse(text));
    }

    /// Adds what a person typed for a param. A `per-file-text` param takes one call for each file.
    pub fn enter_param(&self, request: &mut Request, id: &str, text: &str) {
        let is_list =
            self.params.iter().any(|param| param.id == id && param.kind == ParamKind::PerFileText);
        match request.params.get_mut(id) {
            Some(ParamValue::PerFile(texts)) if is_list => texts.push(text.into()),
            _ => drop(
                request.params.insert(id.into(), if is_list { [text].into() } else { text.into() }),
            ),
        }
    }
}
