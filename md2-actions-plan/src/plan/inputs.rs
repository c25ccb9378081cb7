//! The inputs that one action gets from a request: its args, params and agent.

use std::collections::BTreeMap;

use md2_actions_core::text::{did_you_mean, measure};
use md2_actions_core::{
    Action, AgentChoice, Code, Diagnostic, Host, Kind, Param, ParamKind, Placeholder, Refusal, Type,
};
use md2_actions_plugin::{ParamValue, Request};
use md2_actions_schema::{Violation, conform, fit};
use serde_json::{Map, Value};

use super::MAX_RECORDED_DEPTH;
use crate::output::rounding_in;
use crate::program::{Program, ROOT};

/// Reports each arg and param that no action in the chain declares.
pub(super) fn check_declared(request: &Request, program: &Program, problems: &mut Vec<Diagnostic>) {
    let mut check = |code, group: &str, name: &str, declared: &[&str]| {
        if !declared.contains(&name) {
            let problem = Diagnostic::error(code, "no action in this chain declares it")
                .at(format!("{group}.{name}"));
            problems.push(problem.with_optional_help(did_you_mean(name, declared.iter().copied())));
        }
    };
    let args = program.linked_actions().flat_map(|action| &action.args);
    let args: Vec<_> = args.map(|arg| &*arg.name).collect();
    let params = program.actions().flat_map(|action| &action.params);
    let params: Vec<_> = params.map(|param| &*param.id).collect();
    request.args.keys().for_each(|name| check(Code::InvalidArgument, "args", name, &args));
    request.params.keys().for_each(|id| check(Code::InvalidParam, "params", id, &params));
}

/// Reports an input that a journal could not read back.
pub(super) fn check_depth(request: &Request, problems: &mut Vec<Diagnostic>) {
    if request.args.values().chain(&request.data).any(|value| measure(value).1 > MAX_RECORDED_DEPTH)
    {
        let message = format!("an input is nested past the limit of {MAX_RECORDED_DEPTH} levels");
        problems.push(Diagnostic::error(Code::Limit, message));
    }
}

/// Reports each input that no step would get as it was given.
pub(super) fn check_used(request: &Request, program: &Program, problems: &mut Vec<Diagnostic>) {
    let (root, overrides) = (&program.root().action, &request.overrides);
    let mut unused = |field, message: String, help| {
        problems.push(Diagnostic::warning(Code::InvalidValue, message).at(field).with_help(help));
    };
    if !program.units.iter().any(|unit| unit.owner == ROOT && unit.action.kind() == Kind::Agent) {
        for (field, is_given) in [
            ("agent", overrides.agent.is_some()),
            ("model", overrides.model.is_some()),
            ("thinkingLevel", overrides.thinking_level.is_some()),
            ("permissionMode", overrides.permission_mode.is_some()),
        ] {
            if is_given {
                let message =
                    format!("`{}` has no prompt of its own, so this changes nothing", root.id);
                unused(field, message, "an action that it links to or uses keeps its own choice");
            }
        }
    }
    let own_nodes = (0..program.nodes.len())
        .filter(|&node| program.units[program.info[node].unit].owner == ROOT);
    let mut read = own_nodes
        .flat_map(|node| program.templates(node))
        .flat_map(|(_, template)| template.placeholders());
    if !request.prompt.trim().is_empty()
        && root.kind() != Kind::Agent
        && !read.any(|placeholder| *placeholder == Placeholder::CardPrompt)
    {
        let message = format!("`{}` does not read the typed text", root.id);
        unused("prompt", message, "only the started action gets it, as `{{card-prompt}}`");
    }
    let args = request.args.values().map(|value| (value, "an arg"));
    for (value, place) in args.chain(request.data.iter().map(|value| (value, "the record"))) {
        let refusal = |why| Diagnostic::error(Code::InvalidArgument, format!("{place} {why}"));
        problems.extend(rounding_in(value).map(refusal));
    }
}

pub(super) fn bind_args(
    action: &Action,
    offered: &Map<String, Value>,
    problems: &mut Vec<Diagnostic>,
) -> Map<String, Value> {
    if action.args.is_empty() {
        return Map::new();
    }
    let offered = action
        .args
        .iter()
        .filter_map(|arg| Some((arg.name.clone(), offered.get(&arg.name)?.clone())));
    let args = conform(&Type::Object(action.args.clone()), offered.collect(), true);
    problems.extend(check_args(action, &args));
    if let Value::Object(args) = args { args } else { Map::new() }
}

pub(super) fn check_args(action: &Action, args: &Value) -> Vec<Diagnostic> {
    let problem = |violation: Violation| {
        let field = violation.path_in("args");
        Diagnostic::error(Code::InvalidArgument, violation.message).at(field)
    };
    fit::violations(&Type::Object(action.args.clone()), args).into_iter().map(problem).collect()
}

/// An action's args from what a `with` offers, with its defaults. They are not checked yet.
pub(super) fn given_args(action: &Action, offered: &Map<String, Value>) -> Map<String, Value> {
    let converted = action.args.iter().filter_map(|arg| {
        Some((arg.name.clone(), convert(&arg.ty, offered.get(&arg.name)?.clone())))
    });
    match conform(&Type::Object(action.args.clone()), converted.collect(), false) {
        Value::Object(args) => args,
        _ => Map::new(),
    }
}

/// Converts what a template gave to a declared type. What does not convert is left for the check.
pub(super) fn convert(ty: &Type, value: Value) -> Value {
    match (ty, value) {
        (Type::String | Type::Enum(_), value @ (Value::Number(_) | Value::Bool(_))) => {
            value.to_string().into()
        }
        (Type::String | Type::Any, value) => value,
        // The output of a step that did not run is empty text. As null, it omits an optional value.
        (_, Value::String(text)) if text.is_empty() => Value::Null,
        (_, Value::String(text)) => ty.parse(text.trim_end_matches(['\n', '\r'])),
        (Type::Array(item), Value::Array(items)) => {
            items.into_iter().map(|value| convert(item, value)).collect()
        }
        (Type::Object(fields), Value::Object(mut given)) => {
            for field in fields {
                if let Some(value) = given.get_mut(&field.name) {
                    *value = convert(&field.ty, value.take());
                }
            }
            given.into()
        }
        (_, value) => value,
    }
}

pub(super) fn bind_params(
    action: &Action,
    request: &Request,
    files: usize,
    problems: &mut Vec<Diagnostic>,
) -> BTreeMap<String, ParamValue> {
    let bind = |param: &Param| {
        let value = value_of(param, request.params.get(&param.id), files);
        if let Some(message) = fault_in(param, &value, files) {
            problems.push(
                Diagnostic::error(Code::InvalidParam, message).at(format!("params.{}", param.id)),
            );
        }
        (param.id.clone(), value)
    };
    action.params.iter().map(bind).collect()
}

fn value_of(param: &Param, given: Option<&ParamValue>, files: usize) -> ParamValue {
    let default = || param.default.clone().unwrap_or_default();
    match (param.kind, given.map(ParamValue::as_slice)) {
        (ParamKind::PerFileText, None | Some([])) => vec![default(); files].into(),
        (ParamKind::PerFileText, Some(texts)) => texts.to_vec().into(),
        (_, None | Some([])) => default().into(),
        (_, Some([text])) => text.clone().into(),
        (_, Some(texts)) => texts.to_vec().into(),
    }
}

fn fault_in(param: &Param, value: &ParamValue, files: usize) -> Option<String> {
    let texts = value.as_slice();
    let options: Vec<_> = param.options.iter().map(|option| option.value.as_str()).collect();
    match param.kind {
        ParamKind::PerFileText if texts.len() != files => Some(format!(
            "needs one value for each of the {files} selected files, and has {}",
            texts.len()
        )),
        ParamKind::Text | ParamKind::Select if texts.len() != 1 => {
            Some("takes one value, not a list".into())
        }
        _ if param.required && texts.iter().any(|text| text.trim().is_empty()) => {
            Some("is required".into())
        }
        ParamKind::Select if !value.is_blank() && !options.contains(&&*texts[0]) => {
            Some(format!("must be one of `{}`", options.join("`, `")))
        }
        _ => None,
    }
}

/// Chooses the agent and its settings. Overrides win over the definition, and that over defaults.
pub fn choose_agent(
    declared: &AgentChoice,
    overrides: &AgentChoice,
    host: &Host,
) -> Result<AgentChoice, Refusal> {
    let mut choice = declared.clone();
    if overrides.agent.is_some() && overrides.agent != declared.agent {
        // The definition's model belongs to another agent.
        (choice.agent, choice.model) = (overrides.agent.clone(), None);
    }
    choice.agent = choice.agent.or_else(|| host.default_agent().map(String::from));
    choice.model = overrides.model.clone().or(choice.model);
    choice.thinking_level = overrides.thinking_level.or(choice.thinking_level);
    choice.permission_mode = overrides.permission_mode.or(choice.permission_mode);
    if let Some(agent) = &choice.agent {
        let profile = host.profile(agent, choice.model.as_deref())?;
        choice.model = choice.model.or_else(|| profile.default_model.clone());
    }
    Ok(choice)
}

/// Drops the model override if another agent takes over a conversation, and lacks that model.
pub(super) fn drop_foreign_model(request: &mut Request, host: &Host) {
    let earlier =
        request.conversation.as_ref().and_then(|conversation| conversation.agent.as_ref());
    let (Some(earlier), Some(chosen)) = (earlier, &request.overrides.agent) else { return };
    let Some(model) = &request.overrides.model else { return };
    // An agent that lists a model has a better claim to it than one that takes any name.
    let claim = |agent| host.profile(agent, Some(model)).ok().map(|it| it.models.contains(model));
    if claim(earlier) > claim(chosen) {
        request.overrides.model = None;
    }
}
