//! Works out the text that a completed run proposes for an editor's buffer.

use std::collections::HashMap;
use std::sync::Arc;

use md2_actions_core::{Apply, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Withheld;
use crate::machine::Produced;
use crate::prepare::Prepared;
use crate::secrets::HIDDEN;
use crate::{StepReport, StepStatus};

/// The text that a completed run proposes for an editor's buffer.
/// [`Target::edit`](super::Target::edit) turns it into an edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Proposal {
    /// Where the text goes.
    pub apply: Apply,
    /// A command's stdout, or an agent's answer without its code fence.
    pub text: String,
    /// If set, why the text must only be shown and not applied, whatever the buffer holds by now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Withheld>,
    #[serde(default)]
    #[schemars(skip)]
    pub(super) read_document: bool,
}

/// The proposal of a run that has completed, unless its action only shows its output.
pub(crate) fn propose(
    Prepared { plan, secrets, .. }: &Prepared,
    produced: &Produced,
    steps: &[Arc<StepReport>],
) -> Option<Proposal> {
    let apply = Some(plan.program.root().action.apply).filter(|apply| !apply.is_show())?;
    let (program, last_steps) = (&plan.program, produced.reports());
    let kinds: HashMap<_, _> =
        program.actions().map(|action| (action.id.as_str(), action.kind())).collect();
    let kind_of = |step: &StepReport| kinds.get(step.action.as_str()).copied();
    let mut text =
        if last_steps.is_empty() { as_text(&produced.to_value()) } else { String::new() };
    for step in &last_steps {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &text_of_step(step, kind_of(step));
    }
    let is_result =
        |step: &&StepReport| step.status == StepStatus::Completed && kind_of(step).is_some();
    let [document, selection] = ["document", "selection"]
        .map(|key| plan.request.context.get(key).filter(|_| program.output_depends_on(key)));
    // A step may have altered a `[hidden]` mark from an earlier step, so every output is searched.
    let has_secret = !secrets.variables.is_empty()
        && (steps.iter().any(|step| as_text(&step.output).contains(HIDDEN))
            || [document, selection, Some(&text)]
                .iter()
                .flatten()
                .any(|text| text.contains(HIDDEN)));
    let withheld = if !last_steps.iter().all(is_result) {
        Some(Withheld::NoResult)
    } else if text.trim().is_empty() {
        Some(Withheld::Empty)
    } else if steps.iter().any(|step| step.truncated) {
        Some(Withheld::Cut)
    } else if text.contains(char::REPLACEMENT_CHARACTER) {
        Some(Withheld::NotUtf8)
    } else {
        has_secret.then_some(Withheld::Secret)
    };
    Some(Proposal { apply, text, withheld, read_document: document.is_some() })
}

fn text_of_step(step: &StepReport, kind: Option<Kind>) -> String {
    match (kind, &step.stdout, &step.output) {
        (Some(Kind::Command), Some(stdout), _) => stdout.clone(),
        (Some(Kind::Agent), _, Value::String(answer)) => unfenced(answer).unwrap_or(answer).into(),
        (_, _, output) => as_text(output),
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => format!("{value:#}"),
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
