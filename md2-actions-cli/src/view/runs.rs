//! A run as it goes. Steps' output goes to stdout and stderr, and all else to stderr.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io::{IsTerminal, Write, stderr, stdout};

use md2_actions_core::flow::Task;
use md2_actions_core::{Catalog, Diagnostic, Kind};
use md2_actions_project::Project;
use md2_actions_runner::flow::Outline;
use md2_actions_runner::{Channel, Event, Report, Status, StepReport, ToolOutcome};

use serde_json::Value;

use super::escape_filter::{EscapeFilter, RESET};
use super::{
    BOLD, DIM, Spinners, YELLOW, clean, clean_lines, conclusion, diagnostic, has_colour,
    is_live_terminal, is_quiet, note, outcome, output_text, paint, place, raw, step_line,
    with_item, with_labels,
};

const MAX_DETAIL_BYTES: usize = 120;
const MAX_NOTES: usize = 200;
/// The most bytes of a line that are held back to be prefixed. A longer line is shown in parts.
const MAX_LINE_BYTES: usize = 64 << 10;

/// What an action's definition means for how its runs are shown.
#[derive(Default)]
pub(crate) struct RunStyle {
    project: Option<Project>,
    /// The prefix of each line, if the output of several runs is mixed.
    subject: String,
    /// Whether steps can mix their output, so that each line names its step.
    has_branches: bool,
    /// Whether the flow has `returns`, so that its output is not that of any step.
    has_returns: bool,
}

impl RunStyle {
    pub(crate) fn of(project: &Project, action: &str) -> Self {
        let parts = Outline::new(&project.catalog(), action)
            .map(|outline| outline.parts)
            .unwrap_or_default();
        Self {
            project: Some(project.clone()),
            subject: String::new(),
            has_branches: parts.iter().any(|part| part.is_parallel || part.each.is_some()),
            has_returns: has_returns(&project.catalog(), action).unwrap_or(false),
        }
    }

    /// Has each line say what the run is about.
    pub(crate) fn about(self, subject: &str) -> Self {
        Self { subject: format!("{}: ", clean(subject)), ..self }
    }

    fn with_labels(&self, text: &str) -> String {
        self.project
            .as_ref()
            .map_or_else(|| text.into(), |project| with_labels(&project.catalog(), text))
    }
}

/// Whether a flow has `returns`, or ends by using one that has.
fn has_returns(catalog: &Catalog, action: &str) -> Option<bool> {
    let mut flow = catalog.get(action)?.flow()?;
    let mut steps = &flow.steps[..];
    while flow.returns.is_none() {
        steps = match &steps.last()?.task {
            Task::Steps(inner) => inner,
            Task::Use { action, .. } => {
                flow = catalog.get(action)?.flow()?;
                &flow.steps
            }
            _ => return Some(false),
        };
    }
    Some(true)
}

/// Shows one run.
pub(crate) struct RunView {
    style: RunStyle,
    /// Whether stdout and stderr are terminals, which get only harmless control characters.
    terminals: (bool, bool),
    running: HashMap<String, Running>,
    /// The step that has the live session.
    live_session: String,
    /// The channel whose last line is not finished.
    open_line: Option<Channel>,
    /// Whether a command may have left a colour on.
    is_tinted: bool,
    spinners: Option<Spinners>,
    shown_warnings: usize,
    /// The first lines that agents have written to stderr. Their warnings come that way too, and sooner.
    agents_notes: HashSet<String>,
}

struct Running {
    label: String,
    /// The prefix of this step's lines, after the subject, in a run with branches.
    prefix: String,
    kind: Kind,
    has_streamed: bool,
    /// For stdout and stderr, the start of a line whose end has not come.
    unfinished: [String; 2],
    filters: [EscapeFilter; 2],
}

impl RunView {
    pub(crate) fn new(style: RunStyle, may_animate: bool) -> Self {
        Self {
            style,
            terminals: (stdout().is_terminal(), stderr().is_terminal()),
            running: HashMap::new(),
            live_session: String::new(),
            open_line: None,
            is_tinted: false,
            spinners: (may_animate && is_live_terminal()).then(Spinners::default),
            shown_warnings: 0,
            agents_notes: HashSet::new(),
        }
    }

    /// Draws the spinners if `is_wanted`, unless that would wipe an unfinished line.
    pub(crate) fn animate(&self, is_wanted: bool) {
        match &self.spinners {
            Some(spinners) if is_wanted && self.open_line.is_none() => spinners.show(),
            Some(spinners) => spinners.hide(),
            None => {}
        }
    }

    pub(crate) fn show(&mut self, event: &Event) {
        let step = event.step_id().unwrap_or_default();
        match event {
            Event::UserTurn { live: true, .. } => self.live_session = step.into(),
            Event::Queued => self.say(&paint(YELLOW, "waiting for another run to end")),
            Event::Started { warnings, .. } => self.warn(warnings),
            Event::StepStarted { action, label, item, kind, phase, attempt, path, .. } => {
                let title = with_item(label, *item);
                match &mut self.spinners {
                    _ if is_quiet()
                        || !matches!(kind, Kind::Command | Kind::Agent | Kind::Tool) => {}
                    Some(spinners) => {
                        let round = path
                            .round()
                            .map(|round| format!(" (round {round})"))
                            .unwrap_or_default();
                        spinners.add(step, clean(&title) + &round);
                    }
                    None => {
                        let place = match place(*phase, path.round(), *attempt).join(", ") {
                            facts if facts.is_empty() => facts,
                            facts => paint(DIM, &format!(" ({facts})")),
                        };
                        self.say(&format!("▸ {}{place}", paint(BOLD, &title)));
                    }
                }
                let running = Running {
                    label: label.clone(),
                    prefix: match self.style.has_branches {
                        true => format!(
                            "{} | ",
                            clean(&with_item(&self.style.with_labels(action), *item))
                        ),
                        false => String::new(),
                    },
                    kind: *kind,
                    has_streamed: false,
                    unfinished: Default::default(),
                    filters: Default::default(),
                };
                self.running.insert(step.into(), running);
            }
            Event::Output { channel, text, .. } => self.echo(step, *channel, text),
            Event::ToolCall { name, input, .. }
                if self.running.get(step).is_some_and(|running| running.kind == Kind::Agent) =>
            {
                self.detail(step, &format!("{name} {}", gist(input)));
            }
            Event::ToolResult { outcome: ToolOutcome::Denied, output, .. } => match output {
                Value::Array(nothing) if nothing.is_empty() => self.detail(step, "denied"),
                _ => self.detail(step, &format!("denied: {output}")),
            },
            Event::FilesChanged { files, .. } => {
                self.detail(step, &format!("changed {}", files.join(", ")))
            }
            Event::CommitMade { commit, .. } => {
                self.detail(step, &format!("commit {:.8} {}", commit.id, commit.subject))
            }
            Event::ApprovalAsked { tool, .. } => {
                self.end_lines(step);
                self.detail(step, &format!("{tool} needs approval"));
                self.animate(false);
            }

            Event::WaitingForInput | Event::QuestionAsked { .. } => {
                self.end_lines(&self.live_session.clone());
                self.animate(false);
            }
            Event::StepEnded { step: report, .. } => self.step_ended(step, report),
            Event::RunEnded { report, .. } => self.run_ended(report),
            _ => {}
        }
    }

    fn step_ended(&mut self, step: &str, report: &StepReport) {
        let is_unseen = |running: &Running| match running.kind {
            Kind::Ask | Kind::Move | Kind::RemoveWorktree => false,
            Kind::Value | Kind::End => !self.style.has_returns,
            _ => !running.has_streamed,
        };
        // The output of a failed step may be just the stderr that was shown.
        if report.output != report.stderr.as_deref().unwrap_or_default()
            && report.output != ""
            && self.running.get(step).is_some_and(is_unseen)
        {
            self.echo(step, Channel::Answer, &output_text(&report.output));
        }
        self.end_lines(step);
        if let Some(spinners) = &mut self.spinners {
            spinners.remove(step);
        }
        let is_shown = !is_quiet() || report.error.is_some();
        if let Some(running) = self.running.remove(step).filter(|_| is_shown) {
            self.say(&step_line(&running.label, report));
        }
    }

    fn run_ended(&mut self, report: &Report) {
        if self.style.has_returns && report.status == Status::Completed {
            let break_first = if self.open_line == Some(Channel::Stdout) { "\n" } else { "" };
            let text = self.cleaned(Channel::Answer, &output_text(&report.output)).into_owned();
            let text = self.with_subject(text.trim_end_matches('\n'));
            self.write(Channel::Answer, &format!("{break_first}{text}\n"));
        }
        self.warn(&report.warnings);
        if !is_quiet() || report.status != Status::Completed {
            let project = self.style.project.as_ref();
            self.say(
                &project.map_or_else(|| outcome(report), |project| conclusion(project, report)),
            );
        }
    }

    fn warn(&mut self, warnings: &[Diagnostic]) {
        // A run only adds to the warnings that it started with.
        for warning in warnings.iter().skip(self.shown_warnings) {
            if !self.agents_notes.contains(&warning.message) {
                self.say(diagnostic(warning, None).trim_end());
            }
        }
        self.shown_warnings = warnings.len();
    }

    fn detail(&mut self, step: &str, text: &str) {
        if is_quiet() {
            return;
        }
        let named = self.running.get(step).filter(|_| self.style.has_branches);
        let lead = named.map_or("  ", |running| &running.prefix);
        self.say(&paint(
            DIM,
            &format!("{lead}{}", &text[..text.floor_char_boundary(MAX_DETAIL_BYTES)]),
        ));
    }

    fn echo(&mut self, step: &str, channel: Channel, text: &str) {
        let (is_terminal, stream) =
            (self.is_terminal(channel), usize::from(channel == Channel::Stderr));
        let is_command =
            self.running.get(step).is_some_and(|running| running.kind == Kind::Command);
        if channel == Channel::Stderr && !is_command && self.agents_notes.len() < MAX_NOTES {
            self.agents_notes.insert(text.trim_end().into());
        }
        let mut text = if is_command { text.into() } else { self.cleaned(channel, text) };
        let Some(running) = self.running.get_mut(step) else { return };
        running.has_streamed |= channel != Channel::Stderr || is_command;
        if is_command && is_terminal {
            text = running.filters[stream].pass(&text, has_colour()).into();
            self.is_tinted |= has_colour() && text.contains('\x1b');
        }
        if !self.style.has_branches && self.style.subject.is_empty() {
            return self.write(channel, &text);
        }
        let (unfinished, mut lines) = (&mut running.unfinished[stream], String::new());
        for piece in text.split_inclusive('\n') {
            *unfinished += piece;
            if piece.ends_with('\n') || unfinished.len() > MAX_LINE_BYTES {
                let mut line = unfinished.strip_suffix('\n').unwrap_or(unfinished);
                if is_terminal {
                    // A progress bar's `\r` would overwrite the step's name, so only the text after
                    // the last one is shown.
                    line = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
                }
                let reset = if is_terminal && self.is_tinted { RESET } else { "" };
                lines.extend([&self.style.subject, &running.prefix, line, reset, "\n"]);
                unfinished.clear();
            }
        }
        self.write(channel, &lines);
    }

    fn is_terminal(&self, channel: Channel) -> bool {
        if channel == Channel::Stderr { self.terminals.1 } else { self.terminals.0 }
    }

    fn cleaned<'a>(&self, channel: Channel, text: &'a str) -> Cow<'a, str> {
        if self.is_terminal(channel) { clean_lines(text).into() } else { text.into() }
    }

    /// Ends a step's unfinished lines. A command's output in a run without branches is left alone,
    /// since it is passed on byte for byte.
    fn end_lines(&mut self, step: &str) {
        for (index, channel) in [Channel::Stdout, Channel::Stderr].into_iter().enumerate() {
            if self.running.get(step).is_some_and(|running| !running.unfinished[index].is_empty()) {
                self.echo(step, channel, "\n");
            }
        }
        if self.open_line == Some(Channel::Answer) {
            self.write(Channel::Answer, "\n");
        }
        // A command may have left on the background's colour, which would hide a question.
        if std::mem::take(&mut self.is_tinted) {
            let _ = stderr().write_all(RESET.as_bytes());
        }
    }

    fn write(&mut self, channel: Channel, text: &str) {
        if text.is_empty() {
            return;
        }
        self.open_line = (!text.ends_with('\n')).then_some(channel);
        if self.open_line.is_some() {
            self.animate(false);
        }
        self.above_spinners(|| match channel {
            Channel::Stderr => drop(stderr().write_all(text.as_bytes())),
            _ => raw(text),
        });
    }

    fn with_subject(&self, text: &str) -> String {
        let subject = &self.style.subject;
        format!("{subject}{}", text.replace('\n', &format!("\n{subject}")))
    }

    pub(crate) fn say(&mut self, text: &str) {
        let text = self.with_subject(&self.style.with_labels(text));
        let shares_line = self
            .open_line
            .take()
            .is_some_and(|open| open == Channel::Stderr || self.terminals == (true, true));
        self.above_spinners(|| note(&format!("{}{text}", if shares_line { "\n" } else { "" })));
    }

    fn above_spinners(&self, write: impl FnOnce()) {
        match &self.spinners {
            Some(spinners) => spinners.above(write),
            None => write(),
        }
    }
}

/// A tool's input without its keys and quotes, such as just the command or the path.
fn gist(input: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match input.as_object() {
        Some(fields) => {
            Vec::from_iter(fields.values().filter(|value| !value.is_null()).map(plain)).join(" ")
        }
        None => plain(input),
    }
}
