//! Gives a run the replies that a recorded one had.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use md2_actions_core::{Action, Kind};
use md2_actions_plan::typed_answer;
use serde_json::Value;

use super::model::{Replies, WrittenReply};
use crate::journal::{JournalEntry, Key, StepId};
use crate::testing::Reply;
use crate::testing::log::Position;
use crate::testing::script::Target;
use crate::{Answer, ErrorKind, RunRecord, StepReport, StepStatus, ToolCall, Usage};

#[derive(Debug, Default)]
pub(in crate::testing) struct Playback {
    recorded: HashMap<Match, VecDeque<Arc<StepReport>>>,
    is_by_name: bool,
    /// Whether it matters how long each step took: a timeout around several has run out.
    keeps_time: bool,
    /// Whether the whole run was cancelled.
    is_cancelled: bool,
    /// By attempt: the replies for its calls.
    ready: HashMap<String, (Kind, VecDeque<WrittenReply>)>,
    given: BTreeMap<String, Vec<(Position, WrittenReply)>>,
}

/// What wants a reply.
#[derive(Clone, Copy)]
pub(in crate::testing) enum Asker<'a> {
    /// The `ask` with this name.
    Question(&'a str),
    /// A command or a prompt.
    Program(&'a Action),
    Tool(&'a ToolCall),
}

/// What a recorded attempt is found by.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Match {
    Place(Key),
    /// By step name, for when keys do not match: a journal of version 1 may have none, and editing a
    /// definition can change them.
    Name(String),
}

impl Playback {
    pub(super) fn new(steps: &[Arc<StepReport>], is_by_name: bool, is_cancelled: bool) -> Self {
        let keeps_time = steps.iter().any(|step| step.was_halted);
        let mut replay = Self { is_by_name, keeps_time, is_cancelled, ..Self::default() };
        for step in steps {
            let found_by = id_of(step).filter(|_| !is_by_name).map(|id| Match::Place(id.key));
            let found_by = found_by.unwrap_or(Match::Name(step.action.clone()));
            replay.recorded.entry(found_by).or_default().push_back(step.clone());
        }
        replay
    }

    /// Works out the replies for all the calls of an attempt.
    fn prepare(&mut self, asker: Asker, attempt: &str) -> Option<(Kind, VecDeque<WrittenReply>)> {
        let (name, kind) = match asker {
            Asker::Question(step) => (step, Kind::Ask),
            Asker::Program(action) => (&*action.id, action.kind()),
            Asker::Tool(call) => (&*call.attempt.as_ref()?.action, Kind::Tool),
        };
        let found_by = match self.is_by_name {
            true => Match::Name(name.into()),
            false => Match::Place(StepId::parse(attempt)?.key),
        };
        let step = self.recorded.get_mut(&found_by)?.pop_front()?;
        let mut replies = match asker {
            Asker::Question(_) => vec![answer(&step)],
            // What `failFast` has cancelled must wait for that again, and not cancel the run.
            _ if step.status == StepStatus::Cancelled && !self.is_cancelled => {
                vec![WrittenReply { hang: Some(true.into()), ..WrittenReply::default() }]
            }
            Asker::Program(action) => vec![program_reply(&step, action)],
            Asker::Tool(call) => tool_replies(&step, call.index.is_some()),
        };
        let is_timed = self.keeps_time && kind != Kind::Ask && step.duration_ms > 0;
        if let Some(reply) = replies.first_mut().filter(|reply| is_timed && reply.hang.is_none()) {
            reply.after = Some(format!("{}ms", step.duration_ms));
        }
        Some((kind, replies.into()))
    }

    pub(in crate::testing) fn reply(
        &mut self,
        target: &Target,
        asker: Asker,
        attempt: &str,
        position: Position,
    ) -> Option<Reply> {
        if !self.ready.contains_key(attempt) {
            let replies = self.prepare(asker, attempt)?;
            self.ready.insert(attempt.into(), replies);
        }
        let (kind, replies) = self.ready.get_mut(attempt)?;
        let written = replies.pop_front()?;
        let reply = written.for_kit(*kind);
        self.given.entry(target.name().into()).or_default().push((position, written));
        Some(reply)
    }

    /// The replies that were given, in written order.
    pub(super) fn into_replies(self) -> Replies {
        let in_order = |(name, mut given): (String, Vec<(Position, WrittenReply)>)| {
            given.sort_by(|a, b| a.0.cmp(&b.0));
            (name, given.into_iter().map(|(_, reply)| reply).collect::<Vec<_>>().into())
        };
        self.given.into_iter().map(in_order).collect()
    }
}

fn id_of(step: &StepReport) -> Option<StepId> {
    StepId::parse(step.id.as_ref()?)
}

/// The attempts that ran, except those that a resume has discarded.
pub(super) fn standing_steps(record: &RunRecord) -> Vec<Arc<StepReport>> {
    let mut forgotten = HashSet::<StepId>::default();
    let mut linear = 0;
    for entry in record.entries() {
        match entry {
            JournalEntry::Forgotten(ids) => forgotten.extend(ids),
            JournalEntry::Step(step) => linear += usize::from(step.is_linear),
            _ => {}
        }
    }
    // A resume in version 1 recorded no `Forgotten`: the last attempt just appears twice.
    let is_repeated = |index: usize, step: &StepReport| {
        let next = record.steps.get(index + 1).filter(|_| index < linear);
        step.status != StepStatus::Completed
            && next.is_some_and(|next| {
                (&next.action, next.phase, next.attempt) == (&step.action, step.phase, step.attempt)
            })
    };
    let stands = |(index, step): &(usize, &Arc<StepReport>)| {
        step.status != StepStatus::Skipped
            && id_of(step).is_none_or(|id| !forgotten.contains(&id))
            && !is_repeated(*index, step)
    };
    record.steps.iter().enumerate().filter(stands).map(|(_, step)| step.clone()).collect()
}

/// The reply of an attempt that was stopped from outside, if this is one.
fn stopped(step: &StepReport, printed: Option<Value>) -> Option<WrittenReply> {
    let ending = printed.filter(|text| text.as_str().is_some_and(|text| !text.is_empty()));
    let ending = ending.or(Some(true.into()));
    match step.error_kind? {
        ErrorKind::Timeout => Some(WrittenReply { hang: ending, ..WrittenReply::default() }),
        ErrorKind::Cancelled => Some(WrittenReply { cancel: ending, ..WrittenReply::default() }),
        _ => None,
    }
}

fn answer(step: &StepReport) -> WrittenReply {
    match serde_json::from_value(step.output.clone()) {
        Ok(Answer { choice: choice @ Some(_), text, .. }) => {
            WrittenReply { choice, text, ..WrittenReply::default() }
        }
        Ok(Answer { approved, text, .. }) => {
            WrittenReply { approve: Some(approved), text, ..WrittenReply::default() }
        }
        Err(_) => WrittenReply { cancel: Some(true.into()), ..WrittenReply::default() },
    }
}

/// The reply for a command or an agent. A live session counts as one turn, with its last answer.
fn program_reply(step: &StepReport, action: &Action) -> WrittenReply {
    let (is_command, output) = (action.kind() == Kind::Command, Some(raw_output(step, action)));
    let ok = WrittenReply { ok: output.clone(), ..WrittenReply::default() };
    let ending = match step.error_kind {
        _ if let Some(reply) = stopped(step, output.clone().filter(|_| is_command)) => reply,
        Some(ErrorKind::InvalidOutput) if !is_command => {
            WrittenReply { then: Some(Box::new(ok.clone())), ..ok }
        }
        // The runner derives these errors from the output, and will do so again in the replay.
        None | Some(ErrorKind::FailWhen | ErrorKind::InvalidOutput) => ok,
        Some(ErrorKind::Limit) if step.is_final => ok,
        Some(_) => WrittenReply {
            fail: if is_command { output } else { Some(step.error.clone().into()) },
            error: step
                .error
                .clone()
                .filter(|_| is_command && step.exit_code.is_none_or(|code| code == 0)),
            exit_code: step.exit_code.filter(|&code| code != 0 && (code != 1 || !is_command)),
            ..WrittenReply::default()
        },
    };
    let priced = |mut usage: Usage| {
        usage.cost_usd = usage.cost_usd.filter(|&usd| usd > 0.0);
        usage
    };
    WrittenReply {
        stderr: step.stderr.clone(),
        usage: step.usage.filter(|_| !is_command).map(priced),
        changed_files: step.changed_files.clone(),
        ..ending
    }
}

/// What must be printed or answered for the step to have its output again.
fn raw_output(step: &StepReport, action: &Action) -> Value {
    let reads_otherwise = |text: &str| {
        action.output.as_ref().is_some_and(|ty| match typed_answer(ty, text) {
            Ok(value) => value != step.output,
            Err(_) => step.status == StepStatus::Completed,
        })
    };
    match (&step.stdout, &step.output) {
        (Some(stdout), _) => stdout.as_str().into(),
        (_, Value::String(text)) if reads_otherwise(text) => step.output.to_string().into(),
        (_, Value::Null) => "null".into(),
        (_, output) => output.clone(),
    }
}

fn tool_replies(step: &StepReport, lists_results: bool) -> Vec<WrittenReply> {
    let results = match &step.output {
        Value::Array(results) if lists_results => &results[..],
        result => std::slice::from_ref(result),
    };
    let reply = |result: &Value| match result.as_object().filter(|result| result.len() == 2) {
        Some(_) if result["success"] == false && result["error"].is_string() => {
            WrittenReply { fail: Some(result["error"].clone()), ..WrittenReply::default() }
        }
        _ => WrittenReply { ok: Some(result.clone()), ..WrittenReply::default() },
    };
    let mut replies: Vec<_> = results.iter().map(reply).collect();
    if let Some(stopped) = stopped(step, None) {
        replies.pop();
        replies.push(stopped);
    }
    replies
}
