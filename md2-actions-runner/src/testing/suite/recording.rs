//! Makes a test of a recorded run.

use std::collections::BTreeSet;

use md2_actions_core::internal::TestFile;
use md2_actions_core::{Code, Diagnostic, Refusal};
use serde_json::{Value, json};

use super::case::play;
use super::expect::words;
use super::model::{Expect, ROOT_MARK, RUN_MARK, Test, read_with};
use super::{Replay, Suite};
use crate::plan::program_of;
use crate::{RunRecord, Status};

/// The root of a replay. No text of a real run has it, so each one that it is in must hold the root.
const REPLAY_ROOT: &str = "/root-of-a-replay";

impl Suite {
    /// The text of a test file that plays a recorded run again, on today's definitions.
    ///
    /// A record does not hold `{{card-body}}`, so that is `card_body` if any step reads it.
    ///
    /// # Errors
    /// If the run has not ended, or its replies lead today's definitions to another end.
    pub fn test_from(&self, record: &RunRecord, card_body: &str) -> Result<String, Refusal> {
        if matches!(record.status, Status::Running | Status::Interrupted) {
            let problem = unfit(format!("it is {}", record.status));
            return Err(problem.with_help("let it end, or resume it, first").into());
        }
        let (mut record, root) = (record.clone(), self.folders.repository.to_string_lossy());
        let request = &mut record.start.request;
        let program = program_of(&self.catalog, self.catalog.find(&request.action)?, request)?;
        if program.reads_card_body && request.context.get("cardBody").is_none() {
            request.context = request.context.clone().with("cardBody", card_body);
        }
        if self.folders.repository.parent().is_some() {
            record = replaced(json!(record), &[(&root, REPLAY_ROOT)])?;
        }
        let test = self.replay(&record, false).or_else(|_| self.replay(&record, true))?;
        let marks = [(REPLAY_ROOT, ROOT_MARK), (&*record.start.run_id, RUN_MARK)];
        let test: Test = replaced(json!(test), &marks)?;
        let text = TestFile::write(&std::collections::BTreeMap::from([("tests", [test])]))?;

        let results = self.run_file(&self.catalog.test_file(&text), "", &mut BTreeSet::new());
        match results.iter().flat_map(|result| &result.diagnostics).next() {
            Some(failure) => Err(unfit(format!("the test would fail: {}", failure.message)).into()),
            None => Ok(text),
        }
    }

    fn replay(&self, record: &RunRecord, is_by_name: bool) -> Result<Test, Diagnostic> {
        let (request, kit) = (&record.start.request, self.kit(REPLAY_ROOT, &record.start.run_id));
        *kit.script.replay.lock() = Some(Replay::new(&record.steps, is_by_name));
        let differs = |how: String| {
            unfit(how).with_help("the definitions may have changed since; make a new run")
        };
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
            return Err(differs(format!("its status is {then}, and its replies lead to {now}")));
        }
        let called: BTreeSet<_> = run.log.sent.iter().flat_map(|sent| &sent.step).collect();
        let sent = |name: &String| run.log.sent_to(name).into_iter().cloned().collect::<Vec<_>>();
        let mut warnings: Vec<_> = kit.warnings(&run).iter().map(|warning| warning.code).collect();
        warnings.sort_by_key(Code::to_string);
        warnings.dedup();
        let expect = Expect {
            status: Some(report.status),
            output: Some(report.output.clone()).filter(|output| !output.is_null()),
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
        Ok(Test { name, run: without_defaults(json!(request)), seed: None, replies, expect })
    }
}

fn unfit(why: String) -> Diagnostic {
    Diagnostic::error(Code::Conflict, format!("this run cannot be made a test: {why}"))
}

fn replaced<T: serde::de::DeserializeOwned>(
    value: Value,
    replacements: &[(&str, &str)],
) -> Result<T, Diagnostic> {
    read_with(value, replacements).map_err(|error| unfit(error.to_string()))
}

fn without_defaults(mut request: Value) -> Value {
    if let Value::Object(fields) = &mut request {
        fields.retain(|key, value| match key.as_str() {
            "wait" | "nextRecord" => false,
            "interactive" | "followUp" => *value == true,
            "context" => *value != json!({ "kind": "project" }),
            _ => true,
        });
    }
    request
}
