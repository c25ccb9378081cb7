//! The rules that are about an agent's typed answers, and what they cost.

use serde_json::{Value, json};

use super::Verdict::NotApplicable;
use super::cue::{FORM_KEY, PONG, UNSEEN};
use super::rules::{Checked, require};
use super::trial::Trial;
use super::{Conformance, Cue};
use crate::{Report, Status, Usage};

fn typed() -> Value {
    json!({ "output": { "type": "object", "items": [{ "name": FORM_KEY, "type": "string", "required": true }] } })
}

fn answers(report: &Report) -> Vec<&str> {
    let turns = report
        .steps
        .iter()
        .flat_map(|step| &step.conversation)
        .flat_map(|conversation| &conversation.turns);
    turns.map(|turn| turn.answer.as_deref().unwrap_or_default()).collect()
}

impl Conformance {
    pub(super) async fn typed_output(&self) -> Checked {
        let report = self.finish(&Trial::new(self, Cue::Typed, typed())).await?;
        let answers = answers(&report);
        require(
            !answers.first().is_some_and(|answer| answer.contains(UNSEEN)),
            "the model was not told the answer's form",
        )?;
        if report.status != Status::Completed
            && !answers.iter().any(|answer| answer.contains(FORM_KEY))
        {
            return Err(NotApplicable("the model does not act on `Cue::Typed`".into()));
        }
        require(report.output[FORM_KEY] == PONG, format!("the output is {}", report.output))
    }

    /// `pong` is not of the type, so the runner asks for a repair.
    pub(super) async fn repair(&self) -> Checked {
        let trial = Trial::new(self, Cue::Answer, typed());
        let report = self.finish(&trial).await?;
        // An agent that checks the type by itself may give up with an error.
        let gave_up = matches!(trial.returned(), Some(Err(_)));
        let was_repaired = matches!(answers(&report)[..], [_, second] if !second.is_empty());
        require(gave_up || was_repaired, "it did not send the message that `end_turn` gave it")
    }

    pub(super) async fn usage_adds_up(&self) -> Checked {
        let each =
            self.usage.ok_or_else(|| NotApplicable("`Conformance::usage` was not set".into()))?;
        for definition in [json!({}), typed()] {
            let report = self.finish(&Trial::new(self, Cue::Answer, definition)).await?;
            let (turns, found) = (
                answers(&report).len() as u64,
                report.steps.iter().filter_map(|step| step.usage).sum::<Usage>(),
            );
            let (wanted, found) = (
                (each.input_tokens * turns, each.output_tokens * turns),
                (found.input_tokens, found.output_tokens),
            );
            require(
                found == wanted,
                format!("{turns} turns used {wanted:?} tokens, and it reported {found:?}"),
            )?;
        }
        Ok(())
    }
}
