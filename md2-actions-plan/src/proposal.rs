//! Works out the text that a completed run proposes for an editor's buffer.

use std::collections::HashMap;

use md2_actions_core::Kind;
use md2_actions_core::text::readable;
use md2_actions_plugin::journal::Loss;
use md2_actions_plugin::{NotApplied, Proposal, Secrets, StepReport, StepStatus};
use serde_json::Value;

use crate::machine::Produced;
use crate::plan::{Plan, value_of};

/// The proposal of a run that has completed with this output.
///
/// With `has_masked_input`, an agent of the run was given `[hidden]`, and may have rewritten that.
pub fn propose(
    plan: &Plan,
    secrets: &Secrets,
    produced: &Produced,
    is_whole: bool,
    has_masked_input: bool,
) -> Proposal {
    let (program, last_steps) = (&plan.program, produced.attempts());
    let values = (0..program.nodes.len())
        .map(|node| program.subject(node))
        .filter(|step| step.kind == Kind::Value);
    let actions = program.actions().map(|action| (action.id.as_str(), action.kind()));
    let kinds: HashMap<_, _> = values.map(|step| (step.name, step.kind)).chain(actions).collect();
    let kind_of = |step: &StepReport| kinds.get(step.action.as_str()).copied();
    let mut text =
        if last_steps.is_empty() { readable(&value_of(produced)) } else { String::new() };
    for step in &last_steps {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &text_of_step(step, kind_of(step));
    }
    let has_results = last_steps
        .iter()
        .all(|step| step.status == StepStatus::Completed && kind_of(step).is_some());
    let loss = last_steps.iter().find_map(|step| match kind_of(step) {
        Some(Kind::Command) => step.losses.stdout,
        _ => step.losses.output,
    });
    let withheld = match loss {
        _ if !has_results => Some(NotApplied::NoResult),
        _ if text.trim().is_empty() => Some(NotApplied::Empty),
        _ if !is_whole => Some(NotApplied::Cut),
        Some(Loss::NotUtf8) => Some(NotApplied::NotUtf8),
        Some(Loss::Hidden) => Some(NotApplied::Secret),
        Some(_) => Some(NotApplied::Cut),
        None if text.contains(char::REPLACEMENT_CHARACTER) => Some(NotApplied::NotUtf8),
        None => has_masked_input.then_some(NotApplied::Secret),
    };
    let mut proposal = Proposal::new(program.root().action.apply, text, withheld, secrets);
    proposal.read_document =
        plan.request.context.get("document").is_some() && program.output_depends_on("document");
    proposal
}

fn text_of_step(step: &StepReport, kind: Option<Kind>) -> String {
    match (kind, &step.stdout, &step.output) {
        (Some(Kind::Command), Some(stdout), _) => stdout.clone(),
        (Some(Kind::Agent), _, Value::String(answer)) => unfenced(answer).unwrap_or(answer).into(),
        (_, _, output) => readable(output),
    }
}

/// What is inside the fence, if the answer is one code block and nothing else.
fn unfenced(answer: &str) -> Option<&str> {
    let (opening, rest) = answer.trim().split_once('\n')?;
    let mark = opening.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let length = opening.len() - opening.trim_start_matches(mark).len();
    let closes = |line: &str| line.trim().len() >= length && line.trim().chars().all(|c| c == mark);
    let (inside, closing) = rest.rsplit_once('\n').unwrap_or(("", rest));
    // A line that is indented by four spaces is code, whatever it holds.
    let closes_early = inside.lines().any(|line| closes(line) && !line.starts_with("    "));
    (length >= 3 && closes(closing) && !closes_early).then(|| inside.trim_end_matches('\r'))
}
