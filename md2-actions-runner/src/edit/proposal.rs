//! Works out the text that a completed run proposes for an editor's buffer.

use std::collections::HashMap;
use std::fmt;

use md2_actions_core::{Apply, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::NotApplied;
use crate::journal::Loss;
use crate::machine::Produced;
use crate::plan::value_of;
use crate::prepare::Prepared;
use crate::{StepReport, StepStatus};

/// The text that a completed run proposes for an editor's buffer.
/// [`Target::edit`](super::Target::edit) turns it into an edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Proposal {
    /// Where the text goes.
    pub apply: Apply,
    /// A command's stdout, or an agent's answer without its code fence. Secrets are hidden in it.
    pub text: String,
    /// If set, why `text` must only be shown and not applied, whatever the buffer holds by now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<NotApplied>,
    #[serde(default)]
    #[schemars(skip)]
    pub(super) read_document: bool,
    /// The text with its secrets, if it has any. It never leaves the process.
    #[serde(skip)]
    with_secrets: Option<Unprintable>,
}

#[derive(Clone, PartialEq, Eq)]
struct Unprintable(String);

impl fmt::Debug for Unprintable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}

impl Proposal {
    pub(super) fn exact_text(&self) -> Result<&str, NotApplied> {
        match (&self.with_secrets, self.withheld) {
            (Some(Unprintable(text)), _) => Ok(text),
            (None, Some(why)) => Err(why),
            (None, None) => Ok(&self.text),
        }
    }
}

/// The proposal of a run that has completed with this output.
///
/// With `has_masked_input`, an agent of the run was given `[hidden]`, and may have rewritten that.
pub(crate) fn propose(
    Prepared { plan, secrets, .. }: &Prepared,
    produced: &Produced,
    is_whole: bool,
    has_masked_input: bool,
) -> Proposal {
    let (program, last_steps) = (&plan.program, produced.attempts());
    let kinds: HashMap<_, _> =
        program.actions().map(|action| (action.id.as_str(), action.kind())).collect();
    let kind_of = |step: &StepReport| kinds.get(step.action.as_str()).copied();
    let mut text = if last_steps.is_empty() { as_text(&value_of(produced)) } else { String::new() };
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
    let mut shown = text.clone();
    let has_secret = secrets.hidden.hide(&mut shown);
    Proposal {
        apply: program.root().action.apply,
        text: shown,
        withheld: withheld.or(has_secret.then_some(NotApplied::Secret)),
        read_document: plan.request.context.get("document").is_some()
            && program.output_depends_on("document"),
        with_secrets: (has_secret && withheld.is_none()).then_some(Unprintable(text)),
    }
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
