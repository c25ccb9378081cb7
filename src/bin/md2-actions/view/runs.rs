//! Runs as they go. Steps' output goes to stdout and stderr, and all else to stderr.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use md2_actions::{
    Channel, Event, Kind, Phase, PlannedStep, Refusal, Report, Status, StepReport, StepStatus,
    ToolOutcome,
};

use super::{
    BOLD, DIM, GREEN, RED, YELLOW, clean, clean_lines, count, diagnostic, line, note, output_text,
    paint, raw,
};

const MAX_DETAIL_BYTES: usize = 120;

fn is_live_terminal() -> bool {
    stderr().is_terminal() && *super::HAS_COLOUR
}

fn progress_bar(bar: ProgressBar, template: &str) -> ProgressBar {
    let bar = bar.with_style(ProgressStyle::with_template(template).expect("a valid template"));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

fn place(phase: Phase, attempt: u32) -> String {
    if attempt == 1 { phase.to_string() } else { format!("{phase}, attempt {attempt}") }
}

pub(crate) fn step_line(label: &str, step: &StepReport) -> String {
    let mark = match step.status {
        StepStatus::Completed => paint(GREEN, "✓"),
        StepStatus::Cancelled => paint(YELLOW, "■"),
        _ => paint(RED, "✗"),
    };
    let facts =
        format!("({}, {:.2}s)", place(step.phase, step.attempt), step.duration_ms as f64 / 1000.0);
    let error =
        step.error.as_ref().map(|error| format!(" {}", paint(RED, error))).unwrap_or_default();
    format!("{mark} {} {}{error}", paint(BOLD, label), paint(DIM, &facts))
}

/// Shows one run.
pub(crate) struct RunView {
    is_silent: bool,
    is_animated: bool,
    /// Whether stdout and stderr are terminals, which get no control characters.
    terminals: (bool, bool),
    label: String,
    kind: Kind,
    has_streamed: bool,
    /// The channel whose last line is not finished.
    open_line: Option<Channel>,
    spinner: Option<ProgressBar>,
}

impl RunView {
    pub(crate) fn new(is_silent: bool, may_animate: bool) -> Self {
        Self {
            is_silent,
            is_animated: may_animate && is_live_terminal(),
            terminals: (stdout().is_terminal(), stderr().is_terminal()),
            label: String::new(),
            kind: Kind::Command,
            has_streamed: false,
            open_line: None,
            spinner: None,
        }
    }

    pub(crate) fn show(&mut self, event: &Event) {
        if self.is_silent {
            return;
        }
        let detail = |text: String| {
            paint(DIM, &format!("  {}", &text[..text.floor_char_boundary(MAX_DETAIL_BYTES)]))
        };
        match event {
            Event::Queued => self.say(&paint(YELLOW, "waiting for another run on this card")),
            Event::Started { warnings, .. } => {
                warnings.iter().for_each(|it| self.say(diagnostic(it, None).trim_end()))
            }
            Event::StepStarted { label, kind, phase, attempt, .. } => {
                (self.label, self.kind, self.has_streamed) = (label.clone(), *kind, false);
                if !self.is_animated {
                    self.say(&format!(
                        "▸ {} {}",
                        paint(BOLD, label),
                        paint(DIM, &format!("({})", place(*phase, *attempt)))
                    ));
                }
            }
            Event::Output { channel, text, .. } => self.echo(*channel, text),
            Event::ToolCall { name, input, .. } if self.kind == Kind::Agent => {
                self.say(&detail(format!("{name} {input}")))
            }
            Event::ToolResult { outcome: ToolOutcome::Denied, output, .. } => {
                self.say(&detail(format!("denied: {output}")))
            }
            Event::FilesChanged { files, .. } => {
                self.say(&detail(format!("changed {}", files.join(", "))))
            }
            Event::CommitMade { commit, .. } => {
                self.say(&detail(format!("commit {:.8} {}", commit.id, commit.subject)))
            }
            Event::ApprovalAsked { tool, .. } => {
                return self.say(&detail(format!("{tool} needs approval")));
            }
            Event::ApprovalWithdrawn { .. } => {
                self.say(&detail("the request was withdrawn, so an answer does nothing".into()))
            }
            Event::WaitingForInput => {
                self.end_answer();
                return self.say(&paint(DIM, "Your turn. The end of input (Ctrl-D) finishes."));
            }
            Event::StepEnded { step, .. } => {
                if !self.has_streamed && step.output != "" {
                    self.echo(Channel::Answer, &output_text(&step.output));
                }
                self.end_answer();
                return self.say(&step_line(&self.label.clone(), step));
            }
            Event::UserTurn { .. } | Event::ToolResult { .. } => {}
            _ => return,
        }
        if self.is_animated
            && self.open_line.is_none()
            && self.spinner.is_none()
            && !self.label.is_empty()
        {
            let spinner = ProgressBar::new_spinner().with_message(clean(&self.label));
            self.spinner =
                Some(progress_bar(spinner, "{spinner:.cyan} {msg:.bold} {elapsed:.dim}"));
        }
    }

    pub(crate) fn conclude(&mut self, report: &Report) {
        let steps = count(report.steps.len(), "step");
        self.say(&match (report.status, &report.error) {
            (Status::Completed, _) => format!(
                "{} {}",
                paint(GREEN, "completed"),
                paint(DIM, &format!("({steps}, run {})", report.run_id))
            ),
            (status, error) => {
                let why =
                    error.as_ref().map(|error| format!(": {}", clean(error))).unwrap_or_default();
                let resume = paint(
                    DIM,
                    &format!("To go on from there: md2-actions resume {}", report.run_id),
                );
                format!("{}{why}\n{resume}", paint(RED, &status.to_string()))
            }
        });
    }

    fn hide_spinner(&mut self) {
        self.spinner.take().inspect(ProgressBar::finish_and_clear);
    }

    fn echo(&mut self, channel: Channel, text: &str) {
        let is_terminal =
            if channel == Channel::Stderr { self.terminals.1 } else { self.terminals.0 };
        let cleaned = is_terminal.then(|| clean_lines(text));
        let text = cleaned.as_deref().unwrap_or(text);
        let write = || {
            if channel == Channel::Stderr {
                drop(stderr().write_all(text.as_bytes()))
            } else {
                raw(text)
            }
        };
        self.open_line = (!text.ends_with('\n')).then_some(channel);
        self.has_streamed |= channel != Channel::Stderr || self.kind == Kind::Command;
        if self.open_line.is_some() {
            // Drawing it again would wipe the unfinished line.
            self.hide_spinner();
        }
        match &self.spinner {
            Some(spinner) => spinner.suspend(write),
            None => write(),
        }
    }

    /// A command's output is passed on byte for byte, but an answer ends with a line break.
    fn end_answer(&mut self) {
        if self.open_line == Some(Channel::Answer) {
            self.echo(Channel::Answer, "\n");
        }
    }

    fn say(&mut self, text: &str) {
        self.hide_spinner();
        let shares_line = self
            .open_line
            .take()
            .is_some_and(|it| it == Channel::Stderr || self.terminals == (true, true));
        note(&format!("{}{text}", if shares_line { "\n" } else { "" }));
    }
}

/// Shows the runs of a for-each: each one's output when it ends, above a progress bar.
pub(crate) struct BatchView {
    bar: ProgressBar,
    failures: usize,
}

impl BatchView {
    pub(crate) fn new(records: usize, is_silent: bool) -> Self {
        let bar = match !is_silent && is_live_terminal() {
            true => progress_bar(
                ProgressBar::new(records as u64),
                "{bar:30.cyan} {pos}/{len} {elapsed:.dim}",
            ),
            false => ProgressBar::hidden(),
        };
        Self { bar, failures: 0 }
    }

    pub(crate) fn record_ended(&mut self, index: usize, ended: Result<&Report, &Refusal>) {
        let failure = match ended {
            Ok(report) if report.status == Status::Completed => None,
            Ok(report) => Some(report.error.clone().unwrap_or_else(|| report.status.to_string())),
            Err(refusal) => Some(refusal.to_string()),
        };
        self.failures += usize::from(failure.is_some());
        self.bar.inc(1);
        self.bar.suspend(|| {
            if let Some(output) =
                ended.ok().map(|report| &report.output).filter(|it| !it.is_null() && **it != "")
            {
                let text = format!("{}\n", output_text(output).trim_end_matches('\n'));
                raw(&if stdout().is_terminal() { clean_lines(&text) } else { text });
            }
            note(&match failure {
                None => format!("{} record {index}", paint(GREEN, "✓")),
                Some(why) => format!("{} record {index} {}", paint(RED, "✗"), paint(RED, &why)),
            });
        });
    }

    pub(crate) fn conclude(&self, was_cancelled: bool) {
        let status = match self.failures {
            _ if was_cancelled => Status::Cancelled,
            0 => Status::Completed,
            _ => Status::Failed,
        };
        self.bar.finish_and_clear();
        note(&format!(
            "{status}: {}, {} failed",
            count(self.bar.position() as usize, "record"),
            self.failures
        ));
    }
}

pub(crate) fn dry_run(steps: &[PlannedStep]) {
    for step in steps {
        let maybe = if step.conditional { ", conditional" } else { "" };
        line(&format!(
            "{} {}",
            paint(BOLD, &step.action),
            paint(DIM, &format!("({} {}{maybe})", step.phase, step.kind))
        ));
        let call = step
            .tool
            .as_ref()
            .zip(step.input.as_ref())
            .map(|(tool, input)| format!("{tool} {input}"));
        let text = step.command.as_ref().or(step.prompt.as_ref()).or(call.as_ref());
        text.into_iter()
            .flat_map(|text| text.lines())
            .for_each(|text| line(&format!("    {}", clean(text))));
    }
}
