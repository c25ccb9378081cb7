//! Makes a test of a recorded run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use md2_actions_core::test_file::TestFile;
use md2_actions_core::{Code, Diagnostic, Refusal};
use md2_actions_plan::program_of;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::case::play;
use super::expect::words;
use super::model::{Expect, ROOT_MARK, RUN_MARK, Test, read_with};
use super::replay::standing_steps;
use super::{Playback, Suite};
use crate::testing::world::{branch_for, worktree_on};
use crate::{Request, RunRecord, Status, StepReport, StepStatus};

/// The repository's root in a replay. No real run has this text, so it can safely be replaced by a
/// placeholder afterwards.
const REPLAY_ROOT: &str = "/root-of-a-replay";

/// An output with more bytes than this is left out of `expect`. It is in the replies already.
const LONG_OUTPUT: usize = 4096;

impl Suite {
    /// The text of a test file that plays a recorded run again, on today's definitions.
    ///
    /// The record holds neither the card's body nor the worktree's folder, so the caller passes them.
    ///
    /// # Errors
    /// If the run has not ended, or its replies make today's definitions end differently.
    pub fn test_from(
        &self,
        record: &RunRecord,
        card_body: &str,
        worktree: Option<&Path>,
    ) -> Result<String, Refusal> {
        if record.status.is_unfinished() && record.status != Status::Waiting {
            let problem = unfit(format!("it is {}", record.status));
            return Err(problem.with_help("let it end, or resume it, first").into());
        }
        let (mut record, root) = (record.clone(), &self.folders.repository);
        record.steps = standing_steps(&record);
        let request = &mut record.start.request;
        // A live session becomes one turn, so nobody has to be there.
        request.interactive = false;
        let program = program_of(&self.catalog, self.catalog.find(&request.action)?, request)?;
        if program.reads_card_body && request.context.get("cardBody").is_none() {
            request.context = request.context.clone().with("cardBody", card_body);
        }
        let branch = request.context.get("worktreeBranch").map(String::from);
        let kits_worktree = worktree_on(&branch.unwrap_or_else(|| branch_for(&request.context)));
        let moved = |text: &str| {
            let text = worktree
                .map_or(text.into(), |folder| with_folder_moved(text, folder, &kits_worktree));
            with_folder_moved(&text, root, Path::new(REPLAY_ROOT))
        };
        let record: RunRecord = changed(json!(record), moved)?;
        let test = self.replay(&record, false).or_else(|_| self.replay(&record, true))?;
        let marked = |text: &str| {
            text.replace(REPLAY_ROOT, ROOT_MARK).replace(&record.start.run_id, RUN_MARK)
        };
        let test: Test = changed(json!(test), marked)?;
        let text = TestFile::write(&BTreeMap::from([("tests", [test])]))?;

        let results = self.run_file(&self.catalog.test_file(&text), "", &mut BTreeSet::new());
        let Some(failure) = results.iter().flat_map(|result| &result.diagnostics).next() else {
            return Ok(text);
        };
        let help = match failure.code {
            Code::Limit => "a test holds each step's output; raise `limits` in the settings".into(),
            _ => format!("an output may hold `{ROOT_MARK}` or `{RUN_MARK}`, which a test fills in"),
        };
        Err(unfit(format!("the test would fail: {}", failure.message)).with_help(help).into())
    }

    fn replay(&self, record: &RunRecord, is_by_name: bool) -> Result<Test, Refusal> {
        let (request, kit) =
            (&record.start.whole_request(), self.kit(REPLAY_ROOT, &record.start.run_id));
        let steps = &record.steps;
        *kit.script.replay.lock() =
            Some(Playback::new(steps, is_by_name, record.status == Status::Cancelled));
        let help =
            "the definitions have changed since, or the run depended on more than its replies";
        let differs = |how: String| Refusal::from(unfit(how).with_help(help));
        let (run, fault) = play(&kit, request.clone()).map_err(|refusal| {
            let reasons: Vec<_> = refusal.diagnostics().iter().map(words).collect();
            differs(format!("it would be refused today: {}", reasons.join("; ")))
        })?;
        if let Some(fault) = fault {
            return Err(differs(format!("when it is played again, {}", fault.message)));
        }
        let report = run.report();
        if report.status != record.status {
            let (then, now) = (record.status, report.status);
            let why = report.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            return Err(differs(format!(
                "its status is {then}, and its replies lead to {now}{why}"
            )));
        }
        if let Some(step) = left_out(steps, &run.steps()) {
            return Err(differs(format!("`{step}` ran, and does not when it is played again")));
        }
        let called: BTreeSet<_> = run.log.sent.iter().flat_map(|sent| &sent.step).collect();
        let sent = |name: &String| {
            Vec::from_iter(run.log.calls_to(name).into_iter().map(|it| it.pinned()))
        };
        let mut warnings: Vec<_> = kit.warnings(&run).iter().map(|warning| warning.code).collect();
        warnings.sort_by_key(Code::to_string);
        warnings.dedup();
        let expect = Expect {
            status: Some(report.status),
            output: Some(report.output.clone())
                .filter(|output| !output.is_null() && output.to_string().len() <= LONG_OUTPUT),
            warnings,
            steps: Some(run.steps().into_iter().map(String::from).collect()),
            sent_exactly: called
                .into_iter()
                .map(|name| (name.clone(), sent(name).into()))
                .collect(),
            ..Expect::default()
        };
        let day: String = record.start.started_at.to_string().chars().take(10).collect();
        let replies = kit.script.replay.lock().take().unwrap_or_default().into_replies();
        let name = format!("{}, as it ran on {day}", request.action);
        Ok(Test { name, run: written(request), seed: None, replies, expect })
    }
}

/// Finds a step that ran to its own end more often in the recording than in the replay.
fn left_out<'a>(recorded: &'a [Arc<StepReport>], replayed: &[&str]) -> Option<&'a str> {
    let mut spare = BTreeMap::<_, isize>::new();
    replayed.iter().for_each(|name| *spare.entry(*name).or_default() += 1);
    let ended = recorded.iter().filter(|step_report| {
        step_report.status != StepStatus::Cancelled && !step_report.was_halted
    });
    ended.map(|step| &*step.action).find(|name| {
        spare.get_mut(*name).is_none_or(|spare| {
            *spare -= 1;
            *spare < 0
        })
    })
}

fn unfit(why: String) -> Diagnostic {
    Diagnostic::error(Code::Conflict, format!("this run cannot be made a test: {why}"))
}

fn changed<T: DeserializeOwned>(
    value: Value,
    change: impl Fn(&str) -> String,
) -> Result<T, Refusal> {
    read_with(value, change).map_err(|error| unfit(error.to_string()).into())
}

/// Replaces the folder `from` by `to` in a text. A longer name, such as `/workspace` for the folder
/// `/work`, is left alone.
fn with_folder_moved(text: &str, from: &Path, to: &Path) -> String {
    let Some(from) = from.to_str().filter(|_| from.parent().is_some()) else { return text.into() };
    let mut pieces = text.split(from);
    let mut moved = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        let is_longer = rest.starts_with(char::is_alphanumeric);
        moved += &if is_longer { from.into() } else { to.to_string_lossy() };
        moved += rest;
    }
    moved
}

/// A request as a test's `run`, without its defaults.
fn written(made: &Request) -> Value {
    let mut request = json!(made);
    if let Value::Object(fields) = &mut request {
        fields.extend(made.whole_prompt.clone().map(|text| ("wholePrompt".into(), text.into())));
        fields.retain(|key, value| match key.as_str() {
            "interactive" | "wait" => false,
            "followUp" => *value == true,
            "context" => *value != json!({ "kind": "project" }),
            _ => true,
        });
    }
    request
}
