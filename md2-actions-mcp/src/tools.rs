//! Actions as tools: their names and their schemas.

use std::collections::HashMap;
use std::sync::Arc;

use md2_actions_core::{Action, Catalog, Code, Field, Refusal, Type};
use md2_actions_project::Project;
use md2_actions_project::wording::output_text;
use md2_actions_runner::tools::{InputNames, hashed_model_name, model_name};
use md2_actions_runner::{Report, Request};
use md2_actions_schema::signature::Signature;
use md2_actions_schema::type_schema;
use rmcp::model::{self, CallToolResult, JsonObject};
use serde_json::{Value, json};

use crate::{context, results};

const PROMPT: &str = "_prompt";
const CONTEXT: &str = "_context";

/// The tools of one catalog.
pub(super) struct Toolset {
    pub(super) catalog: Catalog,
    tools: Vec<Arc<Tool>>,
}

pub(super) struct Tool {
    name: String,
    action: Arc<Action>,
    signature: Signature,
}

impl Toolset {
    pub(super) fn of(catalog: Catalog, ids: Option<&[String]>) -> Self {
        let is_offered = |action: &&Arc<Action>| match ids {
            _ if action.for_people_only => false,
            None => !action.hidden && !action.is_builtin(),
            Some(ids) => ids.contains(&action.id),
        };
        let actions: Vec<_> = catalog.actions().filter(is_offered).collect();
        let signatures =
            Signature::of_all(&catalog, &Vec::from_iter(actions.iter().map(|action| &***action)));
        let mut namesakes: HashMap<String, usize> = HashMap::new();
        for action in &actions {
            *namesakes.entry(model_name(&action.id)).or_default() += 1;
        }
        // A client may have allowed a tool by its name, so a name must never pass to another action.
        // It is plain only while it is one action's alone, and spells out all of its id.
        let name = |id: &str| match model_name(id) {
            plain if id.is_ascii() && plain.len() == id.len() && namesakes[&plain] == 1 => plain,
            _ => hashed_model_name(id),
        };
        let tool = |action: &Arc<Action>| Tool {
            name: name(&action.id),
            action: action.clone(),
            signature: signatures[&*action.id].clone(),
        };
        let tools = actions.into_iter().map(tool).map(Arc::new).collect();
        Self { catalog, tools }
    }

    pub(super) fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub(super) fn described(&self) -> Vec<model::Tool> {
        self.tools.iter().map(|tool| tool.described()).collect()
    }
}

impl Tool {
    fn described(&self) -> model::Tool {
        let Action { label, description, applies_to, .. } = &*self.action;
        let mut about =
            if description.trim().is_empty() { label.clone() } else { description.clone() };
        if let Some(needs) = context::describe(applies_to) {
            about = format!("{about}\nIt needs `{CONTEXT}` with {needs}.");
        }
        let mut schema = self.input_schema();
        InputNames::rename(&mut schema);
        let tool = model::Tool::new(self.name.clone(), about, object(schema)).with_title(label);
        match self.output_schema() {
            Some(schema) => tool.with_raw_output_schema(object(schema).into()),
            None => tool,
        }
    }

    fn input_schema(&self) -> Value {
        let Signature { args, params, .. } = &self.signature;
        let own_params = params.iter().filter(|param| !has(args, &param.name));
        let mut schema =
            type_schema(&Type::Object(args.iter().chain(own_params).cloned().collect()));
        let prompt = json!({ "type": "string", "description": "Free text for this run, as a person would type it." });
        for (name, property) in [(PROMPT, prompt), (CONTEXT, context::schema())] {
            if !has(args, name) && !has(params, name) {
                schema["properties"][name] = property;
            }
        }
        schema
    }

    /// Whether the output must be wrapped in an object. Up to MCP revision 2025-11-25, structured
    /// content must be one.
    fn wraps_output(&self) -> bool {
        !matches!(self.signature.output, Type::Object(_) | Type::Map)
    }

    fn output_schema(&self) -> Option<Value> {
        let schema = self.action.output.as_ref().map(|_| type_schema(&self.signature.output))?;
        let wrapped =
            json!({ "type": "object", "properties": { "result": schema }, "required": ["result"] });
        Some(if self.wraps_output() { wrapped } else { schema })
    }

    /// A name that is both an arg and a param is given to both. The runner checks the values.
    pub(super) fn request(
        &self,
        mut arguments: JsonObject,
        project: &Project,
    ) -> Result<Request, Refusal> {
        InputNames::rename(&mut self.input_schema()).restore(&mut arguments);
        let (Signature { args, params, .. }, mut request) =
            (&self.signature, Request::new(&self.action.id));
        for (name, value) in arguments.into_iter().filter(|(_, value)| !value.is_null()) {
            let (is_arg, is_param) = (has(args, &name), has(params, &name));
            let not_text = |code| Refusal::new(code, format!("`{name}` must be text"));
            if is_param {
                let text = if is_arg && !value.is_array() {
                    output_text(&value).into()
                } else {
                    value.clone()
                };
                request.params.insert(
                    name.clone(),
                    serde_json::from_value(text).map_err(|_| not_text(Code::InvalidParam))?,
                );
            }
            match name.as_str() {
                _ if is_arg => drop(request.args.insert(name, value)),
                _ if is_param => {}
                PROMPT => {
                    request.prompt =
                        value.as_str().ok_or_else(|| not_text(Code::InvalidValue))?.into()
                }
                CONTEXT => request.context = context::admit(context::read(value)?, project)?,
                _ => drop(request.args.insert(name, value)),
            }
        }
        Ok(request)
    }

    pub(super) fn result(&self, report: &Report) -> CallToolResult {
        let structured = self.action.output.as_ref().map(|_| match self.wraps_output() {
            true => json!({ "result": report.output }),
            false => report.output.clone(),
        });
        results::of_run(report, structured)
    }
}

fn has(fields: &[Field], name: &str) -> bool {
    fields.iter().any(|field| field.name == name)
}

fn object(schema: Value) -> JsonObject {
    match schema {
        Value::Object(keywords) => keywords,
        _ => JsonObject::new(),
    }
}
