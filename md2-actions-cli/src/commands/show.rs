//! `show`: an action's contract, and its chain.

use md2_actions_core::{Action, Body, ToolLimit};
use md2_actions_project::Project;
use md2_actions_runner::Form;
use md2_actions_runner::flow::{Outline, Part};
use md2_actions_schema as schema;
use serde_json::json;

use super::CommandResult;
use crate::Exit;
use crate::view::{self, BOLD, DIM, clean, paint};

pub(super) fn show(project: &Project, name: &str, mermaid: bool, json: bool) -> CommandResult {
    let catalog = project.catalog();
    let (action, form) = (catalog.find(name)?, Form::new(&catalog, name)?);
    let parts = Outline::new(&catalog, name)?.parts;
    if json {
        let link = |part: &Part| {
            let from = &parts[part.parent.filter(|_| !part.is_step)?].id;
            Some(
                json!({ "from": from, "action": part.id, "phase": part.phase, "condition": part.condition }),
            )
        };
        let mut shown = json!({
            "id": action.id,
            "label": action.label,
            "description": action.description,
            "kind": action.kind(),
            "file": action.origin.file,
            "extra": action.extra,
            "form": form,
            "args": schema::args_schema(action),
            "output": schema::run_output_schema(&catalog, action),
            "links": parts.iter().filter_map(link).collect::<Vec<_>>(),
        });
        if parts.iter().any(|part| part.is_step) {
            shown["steps"] = json!(parts);
        }
        view::json(&shown);
    } else if mermaid {
        view::raw(&view::flowchart(&parts));
    } else {
        view::line(&format!(
            "{} {}",
            paint(BOLD, &action.label),
            paint(DIM, &format!("({})", action.id))
        ));
        view::line(&format!("{}\n", clean(&action.description)));
        view::table(
            contract(action, &form)
                .into_iter()
                .filter(|row| !row.1.is_empty())
                .map(|(name, value)| [name.into(), value]),
        );
        view::line("");
        view::tree(&parts).iter().for_each(|text| view::line(text));
    }
    Ok(Exit::Success)
}

fn contract(action: &Action, form: &Form) -> Vec<(&'static str, String)> {
    let applies = &action.applies_to;
    let filters = applies.filters.iter().map(|(key, value)| format!("{key}={value}"));
    let lists = applies.any_of.iter().map(|(key, values)| format!("{key}={}", values.join("|")));
    let scopes = applies.scopes.iter().filter_map(|scope| json!(scope).as_str().map(String::from));
    let contexts: Vec<_> = filters
        .chain(lists)
        .chain(scopes)
        .chain(applies.file_types.iter().chain(&applies.file_extensions).cloned())
        .collect();
    let mut rows = vec![
        ("file", action.origin.file.clone().unwrap_or_default()),
        ("applies to", contexts.join(", ")),
    ];
    match &action.body {
        Body::Command(command) => rows.push(("command", command.line.as_str().into())),
        Body::Flow(flow) => rows
            .push(("returns", flow.returns.as_ref().map(ToString::to_string).unwrap_or_default())),
        Body::Tool(tool) => rows.push(("tool", tool.tool.clone())),
        Body::Agent(agent) => {
            let tools = match &agent.tools {
                ToolLimit::Only(names) => {
                    names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
                }
                limit => json!(limit).as_str().unwrap_or_default().into(),
            };
            rows.extend(
                agent
                    .prompt
                    .as_str()
                    .lines()
                    .enumerate()
                    .map(|(index, line)| (if index == 0 { "prompt" } else { "" }, line.into())),
            );
            rows.extend([
                ("agent", action.agent.agent.clone().unwrap_or_default()),
                ("tools", tools),
            ]);
        }
        _ => {}
    }
    let need = |required, default: Option<String>| match default {
        Some(default) => format!(" = {default}"),
        None if required => " (required)".into(),
        None => String::new(),
    };
    rows.extend(form.args.iter().map(|arg| {
        (
            "arg",
            format!(
                "{}: {}{}",
                arg.name,
                arg.ty,
                need(arg.required, arg.default.as_ref().map(ToString::to_string))
            ),
        )
    }));
    rows.extend(form.params.iter().map(|param| {
        (
            "param",
            format!("{}: {}{}", param.id, param.label, need(param.required, param.default.clone())),
        )
    }));
    let tokens =
        action.budget.and_then(|budget| budget.tokens).map(|tokens| format!("{tokens} tokens"));
    let limits = tokens
        .into_iter()
        .chain(action.budget.and_then(|budget| budget.usd).map(|usd| format!("${usd}")));
    rows.extend([
        ("output", action.output.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("budget", limits.collect::<Vec<_>>().join(", ")),
        ("secrets", action.secrets.join(", ")),
        (
            "worktree",
            if action.creates_worktree { "made if the card or the run has none" } else { "" }
                .into(),
        ),
        ("on state", action.on_state.clone().unwrap_or_default()),
        (
            "timeout",
            action
                .timeout
                .map(|duration| humantime::format_duration(duration).to_string())
                .unwrap_or_default(),
        ),
        (
            "fails when",
            action
                .fail_when
                .as_ref()
                .map(|matcher| format!("/{}/", matcher.condition.as_str()))
                .unwrap_or_default(),
        ),
    ]);
    rows
}
