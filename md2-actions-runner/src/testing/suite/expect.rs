//! Compares a run with a test's `expect`.

use std::fmt::Display;

use md2_actions_core::text::text_of;
use md2_actions_core::{Code, Diagnostic};
use serde_json::{Value, json};

use super::model::{Expect, OneOrMany};
use crate::testing::Transcript;
use crate::testing::log::{Sent, holds};
use crate::{Report, Status};

/// How much of one text, and how many items of one list, a message shows.
const SHOWN_BYTES: usize = 400;
const SHOWN_ITEMS: usize = 20;

pub(super) fn failure(field: impl Display, message: String) -> Diagnostic {
    Diagnostic::error(Code::TestFailed, message).at(field)
}

impl Expect {
    pub(super) fn check_refusal(&self, reasons: &[Diagnostic]) -> Vec<Diagnostic> {
        let Some(wanted) = &self.refused else {
            let refused =
                |reason| failure("run", format!("the run was refused: {}", words(reason)));
            return reasons
                .iter()
                .map(|reason| refused(reason).with_optional_help(reason.help.clone()))
                .collect();
        };
        let is_wanted = |problem: &Diagnostic| {
            problem.field.as_ref() == Some(wanted) || problem.code.to_string() == *wanted
        };
        if reasons.iter().any(is_wanted) {
            return Vec::new();
        }
        let reasons =
            listed(reasons.iter().map(|reason| format!("{} ({})", words(reason), reason.code)));
        vec![failure(
            "expect.refused",
            format!("the run was refused for another reason: {reasons}"),
        )]
    }

    pub(super) fn check_warnings(&self, warnings: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let unexpected = warnings.iter().filter(|warning| !self.warnings.contains(&warning.code));
        let failure = |warning: &Diagnostic| {
            let allow = format!("if that is meant, list `{}` in `expect.warnings`", warning.code);
            let help = warning.help.as_ref().map(|help| format!("{help}; {allow}"));
            let message = format!("the run has a warning: {}", words(warning));
            failure("run", message).with_help(help.unwrap_or(allow))
        };
        unexpected.map(failure).collect()
    }

    pub(super) fn check(&self, run: &Transcript) -> Vec<Diagnostic> {
        if self.refused.is_some() {
            return vec![failure("expect.refused", "the run was not refused".into())];
        }
        let mut failures = self.check_ending(run.report());
        failures.extend(self.steps.as_ref().and_then(|wanted| check_steps(wanted, &run.steps())));
        for (index, name) in
            self.not_run.iter().enumerate().filter(|named| run.log.ran.contains(named.1))
        {
            let field = format_args!("expect.notRun[{index}]");
            failures.push(failure(field, format!("`{name}` should not have run")));
        }
        for (name, wanted) in &self.sent {
            failures.extend(check_sent(name, wanted, &run.log.sent_to(name)));
        }
        for (name, wanted) in &self.sent_exactly {
            failures.extend(check_sent_exactly(name, wanted, &run.log.calls_to(name)));
        }
        for (tool, wanted) in &self.tool_calls {
            let found: Vec<_> = run.calls_of(tool).into_iter().map(|call| call.1).collect();
            if found != wanted.as_slice() {
                let message =
                    format!("expected {}, and found {}", json!(wanted.as_slice()), json!(found));
                failures.push(failure(format_args!("expect.toolCalls.{tool}"), message));
            }
        }
        failures
    }

    fn check_ending(&self, report: &Report) -> Vec<Diagnostic> {
        let (mut failures, error) = (Vec::new(), report.error.as_deref().unwrap_or_default());
        let status = self.status.or(self.error.is_none().then_some(Status::Completed));
        if let Some(wanted) = status.filter(|wanted| *wanted != report.status) {
            let why = if error.is_empty() { String::new() } else { format!(": {error}") };
            let message = format!("expected the status {wanted}, and found {}{why}", report.status);
            let help =
                self.status.is_none().then(|| "if that is meant, say so in `expect.status`".into());
            failures.push(failure("expect.status", message).with_optional_help(help));
        }
        if let Some(wanted) = self.output.as_ref().filter(|wanted| !is_same(wanted, &report.output))
        {
            let message = format!("the output {}", difference(wanted, &report.output));
            failures.push(failure("expect.output", message));
        }
        let has_error = |wanted: &&String| report.error.is_some() && error.contains(*wanted);
        if let Some(wanted) = self.error.as_ref().filter(|wanted| !has_error(wanted)) {
            let found = report.error.as_deref().map_or("there is none".into(), quoted);
            let message = format!("the error should hold {}: {found}", quoted(wanted));
            failures.push(failure("expect.error", message));
        }
        failures
    }
}

fn check_steps(wanted: &[String], found: &[&str]) -> Option<Diagnostic> {
    let index = wanted.iter().zip(found).take_while(|(wanted, found)| wanted == found).count();
    let number = index + 1;
    let message = match (wanted.get(index), found.get(index)) {
        (None, None) => return None,
        (Some(wanted), Some(found)) => format!("step {number} was `{found}`, not `{wanted}`"),
        (Some(wanted), None) => format!("step {number}, `{wanted}`, did not run"),
        (None, Some(found)) => format!("step {number}, `{found}`, ran as well"),
    };
    let help = format!("the steps were {}", listed(found.iter().map(ToString::to_string)));
    Some(failure(format_args!("expect.steps[{index}]"), message).with_help(help))
}

fn check_sent(name: &str, wanted: &OneOrMany<String>, sent: &[&Value]) -> Option<Diagnostic> {
    let field = format!("expect.sent.{name}");
    match wanted {
        OneOrMany::One(part) if sent.iter().any(|sent| holds(sent, part)) => None,
        OneOrMany::One(part) => {
            let sent = listed(sent.iter().map(|sent| shown(sent)));
            Some(failure(
                field,
                format!("`{name}` should have sent {}, and sent {sent}", quoted(part)),
            ))
        }
        OneOrMany::Many(parts) => check_each_call(&field, name, parts, sent, |part, sent| {
            (!holds(sent, part))
                .then(|| format!("should hold {}, and is {}", quoted(part), shown(sent)))
        }),
    }
}

fn check_sent_exactly(name: &str, wanted: &OneOrMany<Value>, sent: &[&Sent]) -> Option<Diagnostic> {
    let each: Vec<_> = match wanted {
        OneOrMany::One(every) => vec![every; sent.len().max(1)],
        OneOrMany::Many(each) => each.iter().collect(),
    };
    check_each_call(&format!("expect.sentExactly.{name}"), name, &each, sent, |wanted, sent| {
        let (Some(pinned), Some(details)) = (wanted.as_object(), &sent.details) else {
            return (!is_same(wanted, &sent.content)).then(|| difference(wanted, &sent.content));
        };
        let is_equal = |key: &str, wanted: &Value| match (key, wanted.as_str()) {
            ("cwd", Some(cwd)) => folder_names(cwd).eq(folder_names(&text_of(&details[key]))),
            _ => is_same(wanted, &details[key]),
        };
        let (key, wanted) = pinned.iter().find(|(key, wanted)| !is_equal(key, wanted))?;
        Some(format!("has another `{key}`, which {}", difference(wanted, &details[key])))
    })
}

fn folder_names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

fn check_each_call<T, S>(
    field: &str,
    name: &str,
    wanted: &[T],
    sent: &[&S],
    fault: impl Fn(&T, &S) -> Option<String>,
) -> Option<Diagnostic> {
    if wanted.len() != sent.len() {
        let (wanted, found) = (wanted.len(), sent.len());
        return Some(failure(field, format!("the calls of `{name}` number {found}, not {wanted}")));
    }
    wanted.iter().zip(sent).enumerate().find_map(|(index, (wanted, sent))| {
        let message = format!("call {} of `{name}` {}", index + 1, fault(wanted, sent)?);
        Some(failure(format_args!("{field}[{index}]"), message))
    })
}

/// Compares leniently: YAML reads `42` as a number where a command printed text, and a tool's input
/// may be written as a JSON string.
fn is_same(wanted: &Value, found: &Value) -> bool {
    let is_json_of =
        |text: &str, value| serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == value);
    match (wanted, found) {
        _ if wanted == found => true,
        (Value::Number(_) | Value::Bool(_), Value::String(text)) => text_of(wanted) == *text,
        (Value::Number(wanted), Value::Number(found)) if wanted.is_f64() != found.is_f64() => {
            wanted.as_f64() == found.as_f64()
        }
        (Value::String(text), Value::Object(_)) => is_json_of(text, found.clone()),
        _ => false,
    }
}

/// Describes how two values differ. For texts of several lines, it shows the first differing line.
fn difference(wanted: &Value, found: &Value) -> String {
    if let (Value::String(wanted), Value::String(found)) = (wanted, found) {
        let [wanted, found] =
            [wanted, found].map(|list| list.split_inclusive('\n').collect::<Vec<_>>());
        if wanted.len().max(found.len()) > 1 {
            let index = wanted.iter().zip(&found).take_while(|(a, b)| a == b).count();
            let [wanted, found] = [wanted, found]
                .map(|list| list.get(index).map_or("nothing".into(), |text| quoted(text)));
            return format!("should have {wanted} in line {}, and has {found}", index + 1);
        }
    }
    format!("should be {}, and is {}", shown(wanted), shown(found))
}

/// A diagnostic's place and message.
pub(super) fn words(diagnostic: &Diagnostic) -> String {
    let line = diagnostic.line.map(|line| format!(":{line}")).unwrap_or_default();
    let file = diagnostic.file.as_ref().map(|file| format!("{file}{line}"));
    let parts = [file, diagnostic.field.clone(), Some(diagnostic.message.clone())];
    parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| clipped(&text_of(value)), quoted)
}

fn quoted(text: &str) -> String {
    format!("{:?}", clipped(text))
}

fn clipped(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    format!("{shown}{}", if shown.len() < text.len() { "…" } else { "" })
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more =
        (items.len() > SHOWN_ITEMS).then(|| format!("and {} more", items.len() - SHOWN_ITEMS));
    let items: Vec<_> = items.take(SHOWN_ITEMS).chain(more).collect();
    if items.is_empty() { "nothing".into() } else { items.join(", ") }
}
