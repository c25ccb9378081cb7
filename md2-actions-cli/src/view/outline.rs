//! An action's outline, as a tree and as a Mermaid flowchart.

use std::collections::HashMap;

use md2_actions_core::{Body, Kind, Phase};
use md2_actions_runner::flow::Part;

use super::{BOLD, DIM, paint};

/// The deepest level that is indented further.
const MAX_INDENT: usize = 20;

/// The label of the link from a part's parent: its condition, or else its phase.
fn way_to(part: &Part) -> String {
    match (&part.condition, part.phase) {
        (Some(condition), _) => format!("on /{condition}/"),
        (_, Phase::Failure) => "on failure".into(),
        (_, phase) => phase.to_string(),
    }
}

/// What a part does beyond running once.
fn remarks(part: &Part) -> Vec<String> {
    let mut remarks = part.guards.clone();
    remarks.extend(part.each.iter().map(|items| format!("for each of {items}")));
    remarks.extend(part.repeat.clone());
    remarks.extend(part.need.map(|need| format!("{need} must succeed")));
    remarks.extend(part.fail_fast.then(|| "the first failure cancels the rest".into()));
    remarks.extend((part.attempts > 1).then(|| format!("up to {} attempts", part.attempts)));
    remarks.extend(part.continue_on_error.then(|| "may fail".into()));
    remarks
}

/// A line for each part.
pub(crate) fn tree(parts: &[Part]) -> Vec<String> {
    let parents = parts.iter().enumerate().filter_map(|(index, part)| Some((part.parent?, index)));
    let last_children: HashMap<_, _> = parents.collect();
    // For each level above the part, the line that passes it by.
    let mut passing = Vec::new();
    let mut lines = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let Some(parent) = part.parent else {
            lines.push(tree_line(part, ""));
            continue;
        };
        let is_last = last_children[&parent] == index;
        passing.truncate(part.depth - 1);
        let indent = passing[..passing.len().min(MAX_INDENT - 1)].concat();
        lines.push(tree_line(part, &format!("{indent}{} ", if is_last { '└' } else { '├' })));
        passing.push(if is_last { "  " } else { "│ " });
    }
    lines
}

fn tree_line(part: &Part, branch: &str) -> String {
    let lead = match part.phase {
        phase if part.depth == 0 || phase == Phase::Step => branch.into(),
        _ => format!("{branch}{} ", way_to(part)),
    };
    let has_parts = part.kind == Kind::Flow
        || part.action.as_ref().is_some_and(|action| action.links().next().is_some());
    let mut facts = vec![part.id.clone()];
    facts.extend((part.is_parallel && part.label != "parallel").then(|| "parallel".into()));
    if let Some(Body::Tool(call)) =
        part.action.as_ref().or(part.inline.as_ref()).map(|action| &action.body)
    {
        facts.push(format!("calls {}", call.tool));
    }
    facts.extend(remarks(part));
    facts.extend((part.is_repeat && has_parts).then(|| "as above".into()));
    format!(
        "{}{} {}",
        paint(DIM, &lead),
        paint(BOLD, &part.label),
        paint(DIM, &format!("({})", facts.join(", ")))
    )
}

/// Escapes a label with numeric entities, which Mermaid never reads as syntax.
fn escape(text: &str) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || c == ' ' { c.into() } else { format!("#{};", u32::from(c)) }
    };
    text.chars().map(escape).collect()
}

/// A flow and a group are boxes around their steps. An action that is linked to twice is drawn once.
pub(crate) fn flowchart(parts: &[Part]) -> String {
    let (mut text, nodes) = (String::from("flowchart TD\n"), node_numbers(parts));
    // The box that each part is drawn in. A step is inside its parent, and a linked action is in
    // the same box as its parent.
    let (mut boxes, mut contents) = (Vec::<Option<usize>>::new(), HashMap::<_, Vec<_>>::new());
    for (index, part) in parts.iter().enumerate() {
        let around = part.parent.and_then(|parent| {
            if part.phase == Phase::Step { Some(parent) } else { boxes[parent] }
        });
        boxes.push(around);
        contents.entry(around).or_default().push(index);
    }
    let mut open = vec![contents.remove(&None).unwrap_or_default().into_iter()];
    let mut last_in_list = HashMap::new();
    let mut late_edges = String::new();
    while let Some(members) = open.last_mut() {
        let Some(index) = members.next() else {
            open.pop();
            text.extend((!open.is_empty()).then_some("    end\n"));
            continue;
        };
        let (part, node, inner) = (&parts[index], nodes[index], contents.remove(&Some(index)));
        let remarks = remarks(part).into_iter().filter(|_| part.is_step);
        let label =
            escape(&[part.label.clone()].into_iter().chain(remarks).collect::<Vec<_>>().join(", "));
        match (inner, part.kind) {
            (Some(inner), _) => {
                text += &format!("    subgraph n{node} [\"{label}\"]\n");
                open.push(inner.into_iter());
            }
            (None, Kind::Ask) => text += &format!("    n{node}{{{{\"{label}\"}}}}\n"),
            (None, _) if part.is_step || !part.is_repeat => {
                text += &format!("    n{node}[\"{label}\"]\n")
            }
            (None, _) => {}
        }
        let Some(parent) = part.parent else { continue };
        let earlier =
            if part.is_step { last_in_list.insert((parent, part.phase), node) } else { None };
        let edge = match (earlier, part.phase) {
            (_, Phase::Step) if parts[parent].is_parallel => continue,
            (Some(earlier), _) => format!("    n{earlier} --> n{node}\n"),
            (None, Phase::Step) => continue,
            (None, _) => {
                format!("    n{} -->|\"{}\"| n{node}\n", nodes[parent], escape(&way_to(part)))
            }
        };
        // An edge inside a box would draw both of its ends into that box.
        if open.len() == 1 { text += &edge } else { late_edges += &edge }
    }
    text + &late_edges
}

/// Each step has a node of its own. Links to one action share the first node that it has.
fn node_numbers(parts: &[Part]) -> Vec<usize> {
    let (mut by_action, mut numbers, mut next) = (HashMap::new(), Vec::new(), 0);
    for part in parts {
        let first = part.action.as_ref().map(|action| *by_action.entry(&action.id).or_insert(next));
        match first {
            Some(first) if first < next && !part.is_step => numbers.push(first),
            _ => {
                numbers.push(next);
                next += 1;
            }
        }
    }
    numbers
}
