//! The runs of a for-each.

use std::collections::HashSet;
use std::io::{IsTerminal, stdout};

use md2_actions_core::{Catalog, Refusal};
use md2_actions_runner::{Report, Status, Usage};

use indicatif::ProgressBar;

use super::progress::{is_live_terminal, ticking};
use super::{
    GREEN, RED, YELLOW, clean_lines, cost, count, diagnostic, is_quiet, note, open_questions,
    output_text, paint, raw, usage_of, with_labels,
};

/// Shows the runs of a for-each: each one's output when it ends, above a progress bar.
#[derive(Debug)]
pub struct BatchView {
    catalog: Catalog,
    bar: ProgressBar,
    failures: usize,
    has_waiting: bool,
    usage: Usage,
    /// The warnings shown so far. Most are the same for every record, and are shown once.
    warned: HashSet<String>,
}

impl BatchView {
    /// A view of this many records. A silent one draws no bar.
    pub fn new(catalog: Catalog, records: usize, is_silent: bool) -> Self {
        let bar = match !is_silent && is_live_terminal() {
            true => ticking(
                ProgressBar::with_draw_target(Some(records as u64), super::progress::draw_target()),
                "{bar:30.cyan} {pos}/{len} {elapsed:.dim}",
            ),
            false => ProgressBar::hidden(),
        };
        Self {
            catalog,
            bar,
            failures: 0,
            has_waiting: false,
            usage: Usage::default(),
            warned: HashSet::new(),
        }
    }

    /// Shows a record's output, and how its run ended.
    pub fn record_ended(&mut self, index: usize, ended: Result<&Report, &Refusal>) {
        let waiting = ended.ok().filter(|report| report.status == Status::Waiting);
        self.has_waiting |= waiting.is_some();
        let failure = match ended {
            Ok(report) if matches!(report.status, Status::Completed | Status::Waiting) => None,
            Ok(report) => Some(report.error.clone().unwrap_or_else(|| report.status.to_string())),
            Err(refusal) => Some(refusal.to_string()),
        };
        self.failures += usize::from(failure.is_some());
        if let Ok(report) = ended {
            self.usage += usage_of(&report.steps);
        }
        self.bar.inc(1);
        self.bar.suspend(|| {
            if let Some(output) = ended
                .ok()
                .map(|report| &report.output)
                .filter(|output| !output.is_null() && **output != "")
            {
                let text = format!("{}\n", output_text(output).trim_end_matches('\n'));
                raw(&if stdout().is_terminal() { clean_lines(&text) } else { text });
            }
            let warnings = ended.iter().flat_map(|report| &report.warnings);
            for warning in warnings.filter(|warning| self.warned.insert(warning.message.clone())) {
                note(diagnostic(warning, None).trim_end());
            }
            if is_quiet() && failure.is_none() && waiting.is_none() {
                return;
            }
            note(&match failure {
                None if let Some(report) = waiting => {
                    let questions = open_questions(&report.run_id, &report.questions);
                    format!("{} record {index} waits\n{questions}", paint(YELLOW, "■"))
                }
                None => format!("{} record {index}", paint(GREEN, "✓")),
                Some(why) => format!(
                    "{} record {index} {}",
                    paint(RED, "✗"),
                    paint(RED, &with_labels(&self.catalog, &why))
                ),
            });
        });
    }

    /// Shows the totals.
    pub fn conclude(&self, was_cancelled: bool) {
        let status = match self.failures {
            _ if was_cancelled => Status::Cancelled,
            0 if self.has_waiting => Status::Waiting,
            0 => Status::Completed,
            _ => Status::Failed,
        };
        self.bar.finish_and_clear();
        if is_quiet() && status == Status::Completed {
            return;
        }
        let cost = cost(self.usage).map(|cost| format!(", {cost}")).unwrap_or_default();
        note(&format!(
            "{status}: {}, {} failed{cost}",
            count(self.bar.position() as usize, "record"),
            self.failures
        ));
    }
}

/// The status of a for-each once one more record has ended.
pub fn status_after(before: Status, record: Result<&Report, &Refusal>) -> Status {
    match record.map(|report| report.status) {
        Ok(Status::Completed) => before,
        Ok(Status::Waiting) if before != Status::Failed => Status::Waiting,
        _ => Status::Failed,
    }
}
