//! Gives a step the exact outputs of earlier ones, or says why it cannot.

use std::borrow::Cow;
use std::io;
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use md2_actions_core::Placeholder;
use md2_actions_core::flow::Detail;
use md2_actions_core::text::{text_of, value_at};
use md2_actions_plugin::journal::{Loss, Losses, StepEntry, Stored};
use md2_actions_plugin::secrets::Secrets;
use md2_actions_plugin::{Conversation, StepReport, StepStatus};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::machine::{Job, Produced, StepResult};
use crate::output::rounding_in;
use crate::program::{Node, Program};

/// What one job reads of the steps before it.
#[derive(Debug, Default)]
pub struct StepValues {
    /// By the placeholder's text. What is absent is empty.
    by_placeholder: HashMap<String, Value>,
    /// For a flow that passes on the output of its last step, that output.
    pub(super) body: Produced,
    /// The conversation of its session so far, and the id of the last attempt at that.
    pub session: Option<(Conversation, Option<String>)>,
    /// The text of each computed placeholder, by its name.
    pub computed: OnceLock<HashMap<String, String>>,
}

/// Loads the outputs that only the journal holds.
pub struct OutputLoader<'a> {
    /// Reads stored bytes.
    pub load: &'a (dyn Fn(Stored) -> io::Result<Vec<u8>> + Sync),
    /// What to put back in place of `[hidden]`.
    pub secrets: &'a Secrets,
    /// The most bytes to load for one list.
    pub limit: usize,
}

impl std::fmt::Debug for OutputLoader<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OutputLoader").finish_non_exhaustive()
    }
}

impl StepValues {
    pub(super) fn get(&self, placeholder: &Placeholder) -> Option<&Value> {
        self.by_placeholder.get(&placeholder.to_string())
    }
}

impl OutputLoader<'_> {
    /// The values that a job's templates read. The error is for a person.
    pub fn values_for(&self, program: &Program, job: &Job) -> Result<StepValues, String> {
        let mut values = StepValues::default();
        for attempt in job.visible.session.iter().flat_map(|session| session.iter()) {
            let whole = self.whole_step(attempt).map_err(|why| format!("its session {why}"))?;
            let mut conversation = whole.conversation.clone().unwrap_or_default();
            if let Some((mut earlier, _)) = values.session.take() {
                earlier.turns.append(&mut conversation.turns);
                conversation.turns = earlier.turns;
            }
            values.session = Some((conversation, attempt.id.clone()));
        }
        if !job.visible.is_stopped
            && (!job.visible.steps.is_empty() || !job.visible.last.is_empty())
        {
            let templates = program.templates(job.node);
            for placeholder in templates.iter().flat_map(|(_, template)| template.placeholders()) {
                let (read, results) = match placeholder {
                    Placeholder::Last(read) => (&**read, &job.visible.last),
                    read => (read, &job.visible.steps),
                };
                let Some(seen) = read.step().and_then(|id| results.get(id)) else {
                    continue;
                };
                let name = placeholder.to_string();
                if !values.by_placeholder.contains_key(&name)
                    && let Some(value) =
                        self.value(read, seen).map_err(|why| format!("`{name}` {why}"))?
                {
                    values.by_placeholder.insert(name, value);
                }
            }
        }
        let action = program.action_of(job.node);
        if let (Node::Output(_), Some(body)) = (&program.nodes[job.node], &job.visible.body)
            && body.status == StepStatus::Completed
            && action.flow().is_some_and(|flow| flow.returns.is_none() || job.visible.is_stopped)
        {
            // A pattern finds in a text what it would find in the bytes.
            let matters = |loss: &Loss| *loss != Loss::NotUtf8 || action.output.is_some();
            let exact = self.exact(&body.produced, |losses| losses.output.filter(matters));
            values.body = exact.map_err(|why| format!("the output of its last step {why}"))?;
        }
        Ok(values)
    }

    fn value(&self, placeholder: &Placeholder, seen: &StepResult) -> Result<Option<Value>, String> {
        match placeholder {
            Placeholder::Step { .. }
                if seen.is_left_out || matches!(seen.produced, Produced::Nothing) =>
            {
                Ok(None)
            }
            Placeholder::Step { path, .. } => {
                let Some((part, rest)) = descend(&seen.produced, path) else { return Ok(None) };
                let part = self.exact(part, |losses| losses.output)?;
                let value = match &part {
                    Produced::Step(step) => value_at(&step.output, rest).cloned(),
                    Produced::Value(value) => value_at(value, rest).cloned(),
                    _ => rest.is_empty().then(|| value_of(&part)),
                };
                if let Some(why) = value.as_ref().and_then(rounding_in) {
                    return Err(why);
                }
                Ok(value.map(|value| match value {
                    Value::String(text) if path.is_empty() => trimmed(&text).into(),
                    value => value,
                }))
            }
            Placeholder::StepDetail { detail, .. } => self.detail(seen, *detail),
            _ => Ok(None),
        }
    }

    /// A detail of a step, such as its exit code. For a group, the attempts' details are combined.
    fn detail(&self, seen: &StepResult, detail: Detail) -> Result<Option<Value>, String> {
        Ok(match detail {
            Detail::Status => Some(seen.status.to_string().into()),
            Detail::Error => seen.error.clone().map(Value::from),
            Detail::Stdout => Some(match self.exact(&seen.produced, |losses| losses.stdout)? {
                Produced::Value(value) => trimmed(&text_of(&value)).into(),
                produced => joined(&produced, stdout_of),
            }),
            Detail::Stderr => {
                let produced = self.exact(&seen.produced, |losses| losses.stderr)?;
                Some(joined(&produced, |step| step.stderr.as_deref().unwrap_or_default().into()))
            }
            Detail::ExitCode => {
                let codes = seen.produced.attempts().into_iter().filter_map(|step| step.exit_code);
                codes.reduce(|first, next| if first == 0 { next } else { first }).map(Value::from)
            }
            Detail::ChangedFiles => {
                check(&seen.produced, |losses| losses.changed_files)?;
                let attempts = seen.produced.attempts();
                let files = attempts.iter().flat_map(|step| step.changed_files.iter().flatten());
                let mut listed = HashSet::default();
                Some(files.filter(|file| listed.insert(*file)).map(String::as_str).collect())
            }
            _ => None,
        })
    }

    /// An output with all its parts loaded. It fails if one of them has the loss that `of` picks.
    fn exact(
        &self,
        produced: &Produced,
        of: impl Fn(Losses) -> Option<Loss>,
    ) -> Result<Produced, String> {
        check(produced, &of)?;
        let whole = self.whole(produced)?;
        // Whether its secrets can be put back shows only now.
        check(&whole, &of)?;
        Ok(whole)
    }

    /// An output with all its parts loaded.
    pub fn whole(&self, produced: &Produced) -> Result<Produced, String> {
        match produced {
            Produced::List(items)
                if items.len() > 1 && stored_bytes(produced) > self.limit as u64 =>
            {
                Err(format!(
                    "is larger than the limit `reportBytes` of {} bytes; have its steps write files",
                    self.limit
                ))
            }
            Produced::List(items) => items
                .iter()
                .map(|item| self.whole(item))
                .collect::<Result<_, _>>()
                .map(Produced::List),
            Produced::Step(step) => self.whole_step(step).map(Produced::Step),
            Produced::Stored(stored, masks) => {
                let mut value: Value = self.parse(*stored)?;
                self.secrets.unmask(&mut value, masks).map_err(|_| Loss::Hidden.to_string())?;
                Ok(Produced::Value(value.into()))
            }
            Produced::Nothing | Produced::Value(_) => Ok(produced.clone()),
        }
    }

    pub(crate) fn whole_step(&self, step: &Arc<StepEntry>) -> Result<Arc<StepEntry>, String> {
        match step.stored {
            Some(stored) => Ok(Arc::new(self.parse::<StepEntry>(stored)?).unmasked(self.secrets)),
            None => Ok(step.clone()),
        }
    }

    fn parse<T: DeserializeOwned>(&self, stored: Stored) -> Result<T, String> {
        let read = || io::Result::Ok(serde_json::from_slice(&(self.load)(stored)?)?);
        read().map_err(|error| format!("cannot be read from the journal: {error}"))
    }
}

fn check(produced: &Produced, of: impl Fn(Losses) -> Option<Loss>) -> Result<(), String> {
    let loss = produced.attempts().into_iter().find_map(|step| of(step.losses));
    loss.map_or(Ok(()), |loss| Err(loss.to_string()))
}

fn stored_bytes(produced: &Produced) -> u64 {
    match produced {
        Produced::Step(step) => step.stored.map_or(0, |stored| stored.length),
        Produced::Stored(stored, _) => stored.length,
        Produced::List(items) => items.iter().map(stored_bytes).sum(),
        Produced::Nothing | Produced::Value(_) => 0,
    }
}

/// Follows the indexes at the start of a path, so that no other item need be loaded.
fn descend<'a>(mut produced: &'a Produced, mut path: &'a str) -> Option<(&'a Produced, &'a str)> {
    while let Produced::List(items) = produced
        && !path.is_empty()
    {
        let index;
        (index, path) = path.split_once('.').unwrap_or((path, ""));
        produced = items.get(index.parse::<usize>().ok()?)?;
    }
    Some((produced, path))
}

/// An output as it is held. What did not run has `null`.
pub fn value_of(produced: &Produced) -> Value {
    match produced {
        Produced::Nothing => Value::Null,
        Produced::Step(step) => step.output.clone(),
        Produced::Value(value) => Value::clone(value),
        Produced::Stored(stored, _) => format!("[… {} bytes cut …]", stored.length).into(),
        Produced::List(items) => items.iter().map(value_of).collect(),
    }
}

fn joined(produced: &Produced, text: fn(&StepReport) -> Cow<str>) -> Value {
    let texts: Vec<_> = produced.attempts().into_iter().map(|step| text(step)).collect();
    let lines: Vec<_> =
        texts.iter().map(|text| trimmed(text)).filter(|text| !text.is_empty()).collect();
    lines.join("\n").into()
}

pub(super) fn stdout_of(report: &StepReport) -> Cow<'_, str> {
    let text = report.stdout.as_deref().or(report.output.as_str());
    text.map_or_else(|| report.output.to_string().into(), Cow::Borrowed)
}

fn trimmed(text: &str) -> &str {
    text.trim_end_matches(['\n', '\r'])
}
