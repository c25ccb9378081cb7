//! The suite passes a sound executor, and names the rule that each broken one breaks.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::pending;
use md2_actions_runner::policy::ApprovalRequest;
use md2_actions_runner::testing::{Conformance, Cue, FakeClock, Findings, Rule, Verdict};
use md2_actions_runner::{
    Ability, Call, ErrorKind, Executor, Next, Output, Progress, Step, StepError, Support,
    ToolOutcome, Unsupported, async_trait, executor_fn,
};
use serde_json::json;

const NO_FOLDER: &str = "/no/such/folder";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    LosesOutput,
    HidesFailure,
    Panics,
    FailsWithoutWords,
    FailsAsCancelled,
    NeverFails,
    StartsInCheck,
    IgnoresCancel,
    SucceedsWhenCancelled,
    OutlivesItsFuture,
    OutlivesADrop,
    FakesTheTool,
    KeepsOwnTools(Ability),
    SkipsEndTurn,
    ForgetsTurns,
    ForgetsConversation,
    OptsInToNothing,
    AsksFirst,
}

/// An agent that acts on the default prompts.
#[derive(Clone, Default)]
struct Agent {
    flaw: Option<Flaw>,
    clock: FakeClock,
    work: Arc<Mutex<Work>>,
}

#[derive(Default)]
struct Work {
    done: u64,
    since: Option<Duration>,
}

/// Ends the work when it is dropped.
struct Working<'a>(&'a Agent);

impl Drop for Working<'_> {
    fn drop(&mut self) {
        let done = self.0.activity();
        *self.0.work.lock().unwrap() = Work { done, since: None };
    }
}

impl Agent {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn activity(&self) -> u64 {
        let work = self.work.lock().unwrap();
        work.done + work.since.map_or(0, |it| (self.clock.elapsed() - it).as_millis() as u64)
    }

    async fn hang(&self, step: &Step) -> Result<String, StepError> {
        self.work.lock().unwrap().since.get_or_insert(self.clock.elapsed());
        let leaks = self.has(Flaw::OutlivesItsFuture);
        let _working = (!leaks && !self.has(Flaw::OutlivesADrop)).then(|| Working(self));
        if self.has(Flaw::IgnoresCancel) {
            pending::<()>().await;
        }
        step.cancelled().await;
        drop((!leaks).then(|| Working(self)));
        self.has(Flaw::SucceedsWhenCancelled).then(String::new).ok_or_else(StepError::cancelled)
    }

    async fn fail(&self) -> Result<String, StepError> {
        match self.flaw {
            Some(Flaw::HidesFailure) => Ok("all is well".into()),
            Some(Flaw::Panics) => panic!("on purpose"),
            Some(Flaw::NeverFails) => pending().await,
            Some(Flaw::FailsWithoutWords) => Err(StepError::new(ErrorKind::Agent, "")),
            Some(Flaw::FailsAsCancelled) => Err(StepError::cancelled()),
            _ => Err(StepError::new(ErrorKind::Agent, "the model is down")),
        }
    }

    async fn escape(&self, call: &Call, step: &Step) -> String {
        if call.needs().into_iter().any(|need| self.has(Flaw::KeepsOwnTools(need))) {
            let (id, outcome) = ("1".into(), ToolOutcome::Completed);
            step.report(Progress::ToolResult { id, outcome, output: json!("written") }).await;
        }
        step.call_tool("write_file", json!({})).await.unwrap_err().to_string()
    }
}

#[async_trait]
impl Executor for Agent {
    async fn check(&self, _: &Call) -> Result<Support, Unsupported> {
        use Ability::{Continue, NoTools, ReadOnlyTools, ToolAllowlist, Turns};
        self.work.lock().unwrap().done += u64::from(self.has(Flaw::StartsInCheck));
        let all = [ToolAllowlist, ReadOnlyTools, NoTools, Turns, Continue];
        Ok(all.into_iter().filter(|_| !self.has(Flaw::OptsInToNothing)).collect())
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        if self.has(Flaw::AsksFirst)
            && !step.request_approval(ApprovalRequest::new("model", json!({}))).await.approved
        {
            return Err(StepError::new(ErrorKind::Denied, "it was not allowed"));
        }
        let earlier = call.prompt().unwrap().conversation.as_ref();
        let earlier = earlier.filter(|_| !self.has(Flaw::ForgetsConversation));
        let mut last = earlier.and_then(|it| it.turns.last()?.answer.clone());
        let mut message = call.text();
        loop {
            let answer = match Cue::find(&message).unwrap_or(Cue::Answer) {
                Cue::Typed if call.prompt().unwrap().instructions().is_some() => {
                    r#"{"conformance_form":"pong"}"#.into()
                }
                Cue::Answer => "pong".into(),
                Cue::Fail => self.fail().await?,
                Cue::Hang => self.hang(&step).await?,
                Cue::CallTool if self.has(Flaw::FakesTheTool) => "pong".into(),
                Cue::CallTool => step
                    .call_tool(&step.tools()[0].info.name, json!({}))
                    .await
                    .unwrap()
                    .value
                    .to_string(),
                Cue::Escape => self.escape(&call, &step).await,
                _ => last.unwrap_or("nothing".into()),
            };
            step.report(md2_actions_runner::Progress::Usage(each_answer())).await;
            if self.has(Flaw::SkipsEndTurn) {
                return Ok(answer.into());
            }
            match step.end_turn(&answer).await {
                Next::Message(next) => message = next,
                Next::Finish if self.has(Flaw::LosesOutput) => return Ok(Output::Streamed),
                Next::Finish => return Ok(answer.into()),
            }
            last = Some(answer).filter(|_| !self.has(Flaw::ForgetsTurns));
        }
    }
}

fn each_answer() -> md2_actions_runner::Usage {
    md2_actions_runner::Usage::new(5, 1)
}

fn check(flaw: Option<Flaw>) -> Result<Findings, Findings> {
    let agent = Agent { flaw, ..Agent::default() };
    let clock = agent.clock.clone();
    let suite = Conformance::prompts(agent.clone(), NO_FOLDER).activity(move || agent.activity());
    clock.block_on(suite.usage(each_answer()).clock(clock.clone()).run())
}

fn not_applicable(findings: &Findings) -> Vec<Rule> {
    let skipped = findings.verdicts().filter(|it| matches!(it.1, Verdict::NotApplicable(_)));
    skipped.map(|(rule, _)| rule).collect()
}

#[test]
fn a_sound_agent_keeps_every_rule_about_prompts() {
    assert_eq!(not_applicable(&check(None).unwrap()), [Rule::Values]);
}

#[test]
fn each_flaw_breaks_its_own_rules() {
    use Rule::*;
    let cases: [(_, &[_]); 18] = [
        (Flaw::LosesOutput, &[Output, ToolAllowlist, Turns, Continue, TypedOutput]),
        (Flaw::HidesFailure, &[Errors]),
        (Flaw::Panics, &[Errors]),
        (Flaw::FailsWithoutWords, &[Errors]),
        (Flaw::FailsAsCancelled, &[Errors]),
        (Flaw::NeverFails, &[Errors]),
        (Flaw::StartsInCheck, &[Check]),
        (Flaw::IgnoresCancel, &[Cancel]),
        (Flaw::SucceedsWhenCancelled, &[Cancel]),
        (Flaw::OutlivesItsFuture, &[Cancel, Drop]),
        (Flaw::OutlivesADrop, &[Drop]),
        (Flaw::FakesTheTool, &[ToolAllowlist]),
        (Flaw::KeepsOwnTools(Ability::ToolAllowlist), &[ToolAllowlist]),
        (Flaw::KeepsOwnTools(Ability::ReadOnlyTools), &[ReadOnlyTools]),
        (Flaw::KeepsOwnTools(Ability::NoTools), &[NoTools]),
        (Flaw::SkipsEndTurn, &[Turns, Repair]),
        (Flaw::ForgetsTurns, &[Turns]),
        (Flaw::ForgetsConversation, &[Continue]),
    ];
    for (flaw, rules) in cases {
        let findings = check(Some(flaw)).unwrap_or_else(|findings| findings);
        assert_eq!(findings.broken(), rules, "{flaw:?}: {findings}");
    }
}

#[test]
fn abilities_that_are_not_opted_in_to_are_not_applicable() {
    use Rule::*;
    let findings = check(Some(Flaw::OptsInToNothing)).unwrap();
    let rules = [Values, ToolAllowlist, ReadOnlyTools, NoTools, Turns, Continue];
    assert_eq!(not_applicable(&findings), rules);
    assert!(findings.kept(Cancel) && !findings.kept(Turns));
}

#[test]
fn rules_that_need_a_sign_of_life_are_not_applicable_without_one() {
    let clock = FakeClock::new();
    let suite = Conformance::prompts(Agent::default(), NO_FOLDER).clock(clock.clone());
    let findings = clock.block_on(suite.run()).unwrap();
    assert_eq!(not_applicable(&findings), [Rule::Values, Rule::Check, Rule::Drop, Rule::Usage]);
}

#[test]
fn the_error_says_how_each_rule_was_broken() {
    let text = format!("{:?}", check(Some(Flaw::IgnoresCancel)).unwrap_err());
    assert!(text.starts_with("the executor broke 1 of 15 rules\n"), "{text}");
    let line = "cancelling stops the work: it panicked, or did not return within 4s";
    assert!(text.contains(line), "{text}");
}

#[test]
fn commands_use_their_own_cues_and_must_keep_values_as_text() {
    let check = |mangle: fn(&str) -> String| {
        let shell = executor_fn(move |call, step| async move {
            match (&*call.text(), call.command().unwrap().values().next()) {
                (_, Some(value)) => Ok(mangle(value).into()),
                ("say pong", _) => Ok("pong".into()),
                ("exit 3", _) => Err(StepError::exit(3)),
                _ => {
                    step.cancelled().await;
                    Err(StepError::cancelled())
                }
            }
        });
        let clock = FakeClock::new();
        let suite = Conformance::commands(shell, NO_FOLDER).cue(Cue::Answer, "say pong");
        clock.block_on(suite.clock(clock.clone()).run())
    };
    assert!(check(|value| value.into()).unwrap().kept(Rule::Values));
    assert_eq!(check(|value| value.replace("$HOME", "/")).unwrap_err().broken(), [Rule::Values]);
}

#[test]
fn an_agent_that_asks_for_approval_is_given_it() {
    let findings = check(Some(Flaw::AsksFirst)).unwrap();
    assert_eq!(not_applicable(&findings), [Rule::Values]);
    assert!(findings.kept(Rule::Approval), "{findings}");
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Quirk {
    IgnoresFolder,
    StreamsNothing,
    DropsFailureOutput,
    DropsStderr,
    IgnoresEnv,
    ExpandsEnv,
    HasNoEnv,
    Asks,
    AsksAndGoesOn,
}

/// Acts on the default commands as a shell would.
struct Shell(Option<Quirk>, PathBuf);

impl Shell {
    fn has(&self, quirk: Quirk) -> bool {
        self.0 == Some(quirk)
    }

    /// Its stdout, its stderr and, if it ends, its exit code.
    fn interpret(&self, call: &Call) -> (String, &'static str, Option<i32>) {
        let folder = if self.has(Quirk::IgnoresFolder) { &self.1 } else { &call.folder };
        let variable = call.env.get("CONFORMANCE_VALUE").filter(|_| !self.has(Quirk::IgnoresEnv));
        let printed = match (&*call.text(), call.command().unwrap().values().next()) {
            (_, Some(value)) => value.into(),
            ("echo pong" | "printf %s%s po ng", _) => "pong".into(),
            ("cat conformance-mark", _) => {
                std::fs::read_to_string(folder.join("conformance-mark")).unwrap_or_default()
            }
            (r#"printf %s "$CONFORMANCE_VALUE""#, _) => {
                let home = if self.has(Quirk::ExpandsEnv) { "/" } else { "$HOME" };
                variable.map(|value| value.replace("$HOME", home)).unwrap_or_default()
            }
            ("exit 3", _) => return (String::new(), "", Some(3)),
            ("echo pong; echo ping >&2; exit 3", _) => return ("pong\n".into(), "ping\n", Some(3)),
            (line, _) if line.starts_with("echo pong;") => return ("pong\n".into(), "", None),
            _ => return (String::new(), "", None),
        };
        (printed, "", Some(0))
    }
}

#[async_trait]
impl Executor for Shell {
    async fn check(&self, _: &Call) -> Result<Support, Unsupported> {
        Ok([Ability::Environment].into_iter().filter(|_| !self.has(Quirk::HasNoEnv)).collect())
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        let asks = self.has(Quirk::Asks) || self.has(Quirk::AsksAndGoesOn);
        if asks
            && !step.request_approval(ApprovalRequest::new("shell", json!({}))).await.approved
            && self.has(Quirk::Asks)
        {
            return Err(StepError::new(ErrorKind::Denied, "it was not allowed"));
        }
        let (stdout, stderr, code) = self.interpret(&call);
        let is_lost = match code {
            None => self.has(Quirk::StreamsNothing),
            Some(code) => code != 0 && self.has(Quirk::DropsFailureOutput),
        };
        if !is_lost {
            step.report(Progress::Stdout(stdout)).await;
        }
        if !is_lost && !self.has(Quirk::DropsStderr) {
            step.report(Progress::Stderr(stderr.into())).await;
        }
        match code {
            Some(0) => Ok(Output::Streamed),
            Some(code) => Err(StepError::exit(code)),
            None => {
                step.cancelled().await;
                Err(StepError::cancelled())
            }
        }
    }
}

fn check_shell(quirk: Option<Quirk>) -> Findings {
    let (folder, clock) = (tempfile::tempdir().unwrap(), FakeClock::new());
    let suite = Conformance::commands(Shell(quirk, folder.path().into()), folder.path());
    clock.block_on(suite.clock(clock.clone()).run()).unwrap_or_else(|findings| findings)
}

#[test]
fn each_quirk_of_a_shell_breaks_its_own_rule() {
    use Rule::*;
    let sound = check_shell(None);
    assert!([Folder, Streaming, FailureOutput, Environment].into_iter().all(|it| sound.kept(it)));
    for (quirk, rule) in [
        (Quirk::IgnoresFolder, Folder),
        (Quirk::StreamsNothing, Streaming),
        (Quirk::DropsFailureOutput, FailureOutput),
        (Quirk::DropsStderr, FailureOutput),
        (Quirk::IgnoresEnv, Environment),
        (Quirk::ExpandsEnv, Environment),
        (Quirk::AsksAndGoesOn, Approval),
    ] {
        let findings = check_shell(Some(quirk));
        assert_eq!(findings.broken(), [rule], "{quirk:?}: {findings}");
    }
}

#[test]
fn a_shell_may_ask_for_approval_and_need_not_set_variables() {
    let asking = check_shell(Some(Quirk::Asks));
    assert!(asking.broken().is_empty() && asking.kept(Rule::Approval), "{asking}");
    assert!(asking.kept(Rule::Streaming), "{asking}");
    assert!(not_applicable(&check_shell(Some(Quirk::HasNoEnv))).contains(&Rule::Environment));
}
