//! `show`: an action's contract, and its chain.

use std::collections::HashMap;

use md2_actions::flow::Outline;
use md2_actions::{Action, Body, Form, Phase, Project, ToolLimit, schema};
use serde_json::json;

use super::Outcome;
use crate::Exit;
use crate::view::{self, BOLD, DIM, clean, paint};

/// A deeper chain is drawn no further to the right.
const MAX_INDENT: usize = 20;

pub(super) fn show(project: &Project, name: &str, mermaid: bool, json: bool) -> Outcome {
    let catalog = project.catalog();
    let (action, form) = (catalog.find(name)?, Form::new(&catalog, name)?);
    let outline = Outline::new(&catalog, name)?;
    let chain = chain(&outline);
    if json {
        let link = |it: &Visit| json!({ "from": it.from, "action": it.action.id, "phase": it.phase, "condition": it.condition });
        view::json(&json!({
            "id": action.id,
            "label": action.label,
            "description": action.description,
            "kind": action.kind(),
            "file": action.origin.file,
            "form": form,
            "args": schema::args_schema(action),
            "output": schema::output_schema(action),
            "links": chain.iter().filter(|it| it.from.is_some()).map(link).collect::<Vec<_>>(),
        }));
    } else if mermaid {
        view::raw(&flowchart(&chain));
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
        chain.iter().for_each(|visit| view::line(&tree_line(visit)));
    }
    Ok(Exit::Success)
}

fn contract(action: &Action, form: &Form) -> Vec<(&'static str, String)> {
    let applies = &action.applies_to;
    let filters = applies.filters.iter().map(|(key, value)| format!("{key}={value}"));
    let scopes = applies.scopes.iter().filter_map(|scope| json!(scope).as_str().map(String::from));
    let contexts: Vec<_> = filters
        .chain(scopes)
        .chain(applies.file_types.iter().chain(&applies.file_extensions).cloned())
        .collect();
    let mut rows = vec![
        ("file", action.origin.file.clone().unwrap_or_default()),
        ("applies to", contexts.join(", ")),
    ];
    match &action.body {
        Body::Command(command) => rows.push(("command", command.line.as_str().into())),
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
    rows.extend(form.args.iter().map(|it| {
        (
            "arg",
            format!(
                "{}: {}{}",
                it.name,
                it.ty,
                need(it.required, it.default.as_ref().map(ToString::to_string))
            ),
        )
    }));
    rows.extend(form.params.iter().map(|it| {
        ("param", format!("{}: {}{}", it.id, it.label, need(it.required, it.default.clone())))
    }));
    rows.extend([
        ("output", action.output.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("on state", action.on_state.clone().unwrap_or_default()),
        (
            "timeout",
            action.timeout.map(|it| humantime::format_duration(it).to_string()).unwrap_or_default(),
        ),
        (
            "fails when",
            action
                .fail_when
                .as_ref()
                .map(|it| format!("/{}/", it.condition.as_str()))
                .unwrap_or_default(),
        ),
    ]);
    rows
}

/// A part of the outline, with the action that links to it.
struct Visit<'a> {
    action: &'a Action,
    from: Option<&'a str>,
    phase: Phase,
    condition: Option<&'a str>,
    depth: usize,
    is_repeat: bool,
}

fn chain(outline: &Outline) -> Vec<Visit<'_>> {
    let visits = outline.parts.iter().filter_map(|part| {
        let from = part.parent.and_then(|parent| outline.parts[parent].action.as_ref());
        Some(Visit {
            action: part.action.as_ref()?,
            from: from.map(|action| &*action.id),
            phase: part.phase,
            condition: part.condition.as_deref(),
            depth: part.depth,
            is_repeat: part.is_repeat,
        })
    });
    visits.collect()
}

fn link_text(visit: &Visit) -> String {
    visit.condition.map_or_else(|| visit.phase.to_string(), |condition| format!("on /{condition}/"))
}

fn tree_line(visit: &Visit) -> String {
    let action = visit.action;
    let lead = match visit.depth {
        0 => String::new(),
        depth => format!("{}└ {} ", "  ".repeat(depth.min(MAX_INDENT) - 1), link_text(visit)),
    };
    let remark = match action.retry.attempts {
        _ if visit.is_repeat && action.links().next().is_some() => ", as above".into(),
        1 => String::new(),
        attempts => format!(", up to {attempts} attempts"),
    };
    format!(
        "{}{} {}",
        paint(DIM, &lead),
        paint(BOLD, &action.label),
        paint(DIM, &format!("({}{remark})", action.id))
    )
}

fn flowchart(chain: &[Visit]) -> String {
    // Mermaid reads a numeric entity as the character, and never as syntax.
    let escape = |text: &str| -> String {
        text.chars()
            .map(|c| {
                if c.is_alphanumeric() || c == ' ' {
                    c.into()
                } else {
                    format!("#{};", u32::from(c))
                }
            })
            .collect()
    };
    let (mut text, mut numbers) = (String::from("flowchart TD\n"), HashMap::new());
    for visit in chain {
        let next = numbers.len();
        let number = *numbers.entry(&*visit.action.id).or_insert(next);
        if !visit.is_repeat {
            text += &format!("    n{number}[\"{}\"]\n", escape(&visit.action.label));
        }
        if let Some(from) = visit.from {
            text += &format!(
                "    n{} -->|\"{}\"| n{number}\n",
                numbers[from],
                escape(&link_text(visit))
            );
        }
    }
    text
}
