//! Reads journals of versions 1 and 2 as entries of today's.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Decided, Decision, JournalEntry, Loss, Losses, RunEnd, RunOutput, RunStart, StepEntry, StepId,
};
use crate::secrets::{HIDDEN, Masks};
use crate::{Proposal, Usage};

#[derive(Debug)]
pub(super) struct Importer {
    /// Whether the next attempts are of version 1.
    is_linear: bool,
}

/// The lines whose form has changed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum OldLine {
    Fact(Fact),
    Ended(Box<OldEnd>),
}

#[derive(Deserialize)]
struct OldEnd {
    output: Option<Value>,
    proposal: Option<Box<Proposal>>,
    #[serde(flatten)]
    end: RunEnd,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Fact {
    Decided {
        id: StepId,
        decision: Decision,
    },
    Asked {
        id: StepId,
        text: String,
    },
    Expired {
        id: StepId,
    },
    Paused {
        id: StepId,
        millis: u64,
    },
    Spent {
        id: StepId,
        usage: Usage,
    },
    Cancelled,
    Forgotten {
        ids: Vec<StepId>,
    },
    /// The run began in version 1, and goes on in version 2.
    Upgraded {},
}

/// On Temporal, the first line was the start alone.
pub(super) fn version_of_bare_start(start: &Value) -> u64 {
    if start["extended"] == true { 2 } else { 1 }
}

pub(super) fn start(run: Value, version: u64) -> serde_json::Result<RunStart> {
    let whole_prompt = run["request"]["wholePrompt"].as_str().map(String::from);
    let next_record = run["request"]["nextRecord"].as_u64().map(|index| index as usize);
    let start = serde_json::from_value(run)?;
    Ok(RunStart { whole_prompt, next_record, imported_from: Some(version), ..start })
}

impl Importer {
    pub(super) fn new(version: u64) -> Self {
        Self { is_linear: version == 1 }
    }

    /// Reads a line. It may be of today's version too, if the run has gone on since.
    pub(super) fn read(
        &mut self,
        line: &[u8],
        entries: &mut Vec<JournalEntry>,
    ) -> serde_json::Result<()> {
        match serde_json::from_slice(line) {
            Ok(OldLine::Fact(fact)) => entries.extend(self.entry_of(fact)),
            Ok(OldLine::Ended(ended)) => {
                let OldEnd { output, proposal, end } = *ended;
                if output.is_some() || proposal.is_some() {
                    let output = RunOutput { value: output, proposal, truncated: false };
                    entries.push(JournalEntry::Output(output));
                }
                entries.push(JournalEntry::Ended(end));
            }
            Err(_) => {
                let mut entry = serde_json::from_slice(line)?;
                if let JournalEntry::Step(step) = &mut entry
                    && step.digest.is_none()
                {
                    self.complete(Arc::make_mut(step));
                }
                entries.push(entry);
            }
        }
        Ok(())
    }

    fn entry_of(&mut self, fact: Fact) -> Option<JournalEntry> {
        Some(match fact {
            Fact::Decided { id, decision } => JournalEntry::Decided(Decided {
                id,
                decision,
                digest: None,
                masks: Masks::default(),
            }),
            Fact::Asked { id, text } => JournalEntry::Asked { id, text, options: Vec::new() },
            Fact::Expired { id } => JournalEntry::Expired(id),
            Fact::Paused { id, millis } => JournalEntry::Paused { id, millis },
            Fact::Spent { id, usage } => JournalEntry::Spent { id, usage },
            Fact::Cancelled => JournalEntry::Cancelled { force: false },
            Fact::Forgotten { ids } => JournalEntry::Forgotten(ids),
            Fact::Upgraded {} => {
                self.is_linear = false;
                return None;
            }
        })
    }

    /// Works out from an attempt's texts which of them are not exact, since its line does not say.
    fn complete(&self, step: &mut StepEntry) {
        step.is_linear = self.is_linear;
        if step.truncated {
            step.losses = Losses::of_texts(Loss::Cut);
        }
        let is_printed = step.exit_code.is_some() && step.output != "";
        if self.is_linear && is_printed && step.stdout.is_none() && step.stderr.is_none() {
            step.losses.stdout = Some(Loss::Mixed);
            step.losses.stderr = Some(Loss::Mixed);
        }
        let report = step.report.clone();
        step.lose_fields(|field| match field {
            "output" => report.output.to_string().contains(HIDDEN),
            "stdout" => report.stdout.iter().any(|text| text.contains(HIDDEN)),
            "stderr" => report.stderr.iter().any(|text| text.contains(HIDDEN)),
            _ => report.changed_files.iter().flatten().any(|file| file.contains(HIDDEN)),
        });
    }
}
