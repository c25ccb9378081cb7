//! What a caller gives an action's whole chain, and gets back.

use std::collections::HashMap;

use md2_actions_core::flow::Task;
use md2_actions_core::{Action, Body, Catalog, Field, Kind, Param, ParamKind, Scope, Type};
use serde_json::json;

use crate::values::{output_type, type_schema};

/// The types of the args, params and output of a call to an action.
#[derive(Debug, Clone)]
pub struct Signature {
    /// The args of the action, and of all the actions that it links to.
    pub args: Vec<Field>,
    /// The params of every action that the call can run, as fields.
    pub params: Vec<Field>,
    /// The type of a completed run's output.
    pub output: Type,
}

impl Signature {
    /// The signatures of these actions, and of all that they can run, by id.
    pub fn of_all<'a>(catalog: &'a Catalog, roots: &[&'a Action]) -> HashMap<&'a str, Self> {
        let mut done: HashMap<&str, Self> = HashMap::new();
        // Chains can be too deep for recursion. Usable actions form no cycle, so this ends.
        let mut stack = roots.to_vec();
        while let Some(&action) = stack.last() {
            let called = || {
                action
                    .callees()
                    .into_iter()
                    .filter_map(|id| catalog.get(id))
                    .map(|action| &**action)
            };
            let depth = stack.len();
            stack.extend(called().filter(|action| !done.contains_key(&*action.id)));
            if stack.len() > depth {
                continue;
            }
            let (mut args, mut params) =
                (action.args.clone(), action.params.iter().map(as_field).collect());
            let linked = action.links().filter_map(|(_, id)| done.get(id));
            linked.flat_map(|needs| &needs.args).for_each(|arg| merge(&mut args, arg));
            called()
                .flat_map(|action| &done[&*action.id].params)
                .for_each(|param| merge(&mut params, param));
            let output = passed_on(action, &done).unwrap_or_else(|| run_output(action));
            done.insert(&action.id, Self { args, params, output });
            stack.pop();
        }
        done
    }

    /// The signature as text. Equal types give equal text, whatever the order of their fields.
    ///
    /// Generated code contains this text, so its format must never change.
    pub fn text(&self) -> String {
        let (args, params) = (fields_text(&self.args), fields_text(&self.params));
        format!("args {args} params {params} output {}", type_text(&self.output))
    }
}

/// The JSON Schema of a completed run's output, as the bindings type it. Unlike
/// [`output_schema`](crate::output_schema), it knows what a flow passes on from its last step.
pub fn run_output_schema(catalog: &Catalog, action: &Action) -> serde_json::Value {
    let passed_on = passed_on(action, &Signature::of_all(catalog, &[action]));
    type_schema(passed_on.as_ref().unwrap_or(output_type(action)))
}

fn fields_text(fields: &[Field]) -> String {
    let text = |field: &Field| {
        let is_plain = field.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let name = if is_plain { field.name.clone() } else { json!(field.name).to_string() };
        let mark = if field.default.is_some() {
            "="
        } else if field.required {
            ""
        } else {
            "?"
        };
        format!("{name}{mark}: {}", type_text(&field.ty))
    };
    format!("{{{}}}", sorted(fields.iter().map(text)).join(", "))
}

fn type_text(ty: &Type) -> String {
    match ty {
        Type::String => "string".into(),
        Type::Number => "number".into(),
        Type::Integer => "integer".into(),
        Type::Boolean => "boolean".into(),
        Type::Map => "object".into(),
        Type::Enum(choices) => {
            sorted(choices.iter().map(|choice| json!(choice).to_string())).join(" | ")
        }
        Type::Array(item) => format!("[{}]", type_text(item)),
        Type::Object(fields) => fields_text(fields),
        _ => "any".into(),
    }
}

fn sorted(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut texts: Vec<_> = texts.collect();
    texts.sort();
    texts
}

fn as_field(param: &Param) -> Field {
    let mut seen = std::collections::HashSet::new();
    let options = param.options.iter().map(|option| option.value.clone());
    let mut field = Field::new(
        &param.id,
        match param.kind {
            ParamKind::Select => {
                Type::Enum(options.filter(|value| seen.insert(value.clone())).collect())
            }
            ParamKind::PerFileText => Type::Array(Type::String.into()),
            _ => Type::String,
        },
    );
    field.description = Some(param.label.clone());
    field.default = param.default.clone().filter(|text| !text.trim().is_empty()).map(Into::into);
    field.required = param.required && field.default.is_none();
    field
}

/// The output of a flow that declares and returns none: that of its last step, if that is sure to
/// have one.
fn passed_on(action: &Action, known: &HashMap<&str, Signature>) -> Option<Type> {
    let flow = action.flow().filter(|flow| flow.returns.is_none() && action.output.is_none())?;
    if flow.all_steps().iter().any(|step| matches!(step.task, Task::Stop(_))) {
        return None;
    }
    let mut steps = &flow.steps[..];
    loop {
        let last = steps.last().filter(|step| {
            step.guards.is_empty() && step.each.is_none() && !step.continue_on_error
        })?;
        let may_list = action.applies_to.scopes.contains(&Scope::MultiFile);
        return match &last.task {
            Task::Steps(inner) => {
                steps = inner;
                continue;
            }
            Task::InPlace(work) if !(may_list && work.kind() == Kind::Tool) => {
                Some(output_type(work).clone())
            }
            Task::Use { action, .. } if !may_list => Some(known.get(&**action)?.output.clone()),
            _ => None,
        };
    }
}

/// A tool that is called for each of several files gives a list of results.
fn run_output(action: &Action) -> Type {
    let one = output_type(action).clone();
    let is_per_file = matches!(&action.body, Body::Tool(tool) if !tool.batch);
    match &action.applies_to.scopes[..] {
        [Scope::MultiFile] if is_per_file => Type::Array(one.into()),
        // One result or a list: the selection decides.
        scopes if is_per_file && scopes.contains(&Scope::MultiFile) => Type::Any,
        _ => one,
    }
}

/// Adds `field` unless its name is there. The first declaration gives the type, and any declaration
/// can make the field required.
fn merge(fields: &mut Vec<Field>, field: &Field) {
    match fields.iter_mut().find(|known| known.name == field.name) {
        Some(known) if field.required => (known.required, known.default) = (true, None),
        Some(_) => {}
        None => fields.push(field.clone()),
    }
}
