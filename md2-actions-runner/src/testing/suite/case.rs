//! Runs one test.

use std::collections::{BTreeMap, BTreeSet};

use md2_actions_core::{Catalog, Code, Context, Diagnostic, Kind};
use md2_actions_plan::program_of;
use serde_json::Value;

use super::expect::failure;
use super::model::{OneOrMany, ROOT_MARK, RUN_MARK, Replies, Test, read_with};
use super::{RUN_ID, Suite};
use crate::testing::log::Position;
use crate::testing::script::{ReplyList, Target, about_replies};
use crate::testing::world::{ROOT, branch_for};
use crate::testing::{Failure, Kit, Transcript};
use crate::{Event, Request, Status};

pub(super) struct Case<'a> {
    suite: &'a Suite,
    test: Test,
    request: Request,
    /// The replies that all tests of the file share.
    shared: Replies,
}

#[derive(Default)]
pub(super) struct CaseResult {
    /// The failures, with field paths relative to the test.
    pub(super) failures: Vec<Diagnostic>,
    pub(super) chain: Option<String>,
    pub(super) ran: BTreeSet<String>,
}

/// A run, and how it went off script.
type Played = Result<(Transcript, Option<Diagnostic>), Failure>;

impl<'a> Case<'a> {
    pub(super) fn run(suite: &'a Suite, test: &Value, shared: &Value) -> CaseResult {
        let case = match Self::read(suite, test, shared) {
            Ok(case) => case,
            Err(error) => {
                let failure = Diagnostic::error(Code::InvalidValue, error.to_string());
                return CaseResult { failures: vec![failure], ..CaseResult::default() };
            }
        };
        let Some(seeds) = &case.test.seed else { return case.run_with(None) };
        let mut ran = BTreeSet::new();
        for &seed in seeds.as_slice() {
            let mut outcome = case.run_with(Some(seed));
            ran.append(&mut outcome.ran);
            if !outcome.failures.is_empty() {
                outcome
                    .failures
                    .iter_mut()
                    .for_each(|failure| failure.message += &format!(" (seed {seed})"));
                return CaseResult { ran, ..outcome };
            }
        }
        CaseResult { ran, ..CaseResult::default() }
    }

    fn read(suite: &'a Suite, test: &Value, shared: &Value) -> serde_json::Result<Self> {
        let filled_in = |text: &str| text.replace(ROOT_MARK, ROOT).replace(RUN_MARK, RUN_ID);
        let test: Test = read_with(test.clone(), filled_in)?;
        let mut request: Request = serde_json::from_value(test.run.clone())?;
        request.whole_prompt = test.run["wholePrompt"].as_str().map(String::from);
        request.context = with_selection(request.context);
        if test.expect.refused.is_none() {
            grant_worktree(&suite.catalog, &mut request);
        }
        let shared = read_with::<Option<_>>(shared.clone(), filled_in)?.unwrap_or_default();
        Ok(Self { suite, test, request, shared })
    }

    fn run_with(&self, seed: Option<u64>) -> CaseResult {
        let (kit, played) = self.play_in_written_order(seed);
        let (transcript, fault) = match played {
            Ok(played) => played,
            Err(refusal) => {
                let failures = self.test.expect.check_refusal(refusal.diagnostics());
                return CaseResult { failures, ..CaseResult::default() };
            }
        };
        let failures = match fault {
            Some(fault) => vec![fault],
            None => self.judge(&kit, &transcript),
        };
        let chain = (!failures.is_empty()).then(|| transcript.to_string());
        CaseResult { failures, chain, ran: transcript.log.ran }
    }

    /// Plays the run, repeatedly if need be, until listed replies have gone to calls in written
    /// order.
    ///
    /// If parallel branches mix the replies up, a run with one call at a time finds the calls'
    /// positions. If timing decides what runs, those can be wrong too, and each further run corrects
    /// the first wrong one.
    fn play_in_written_order(&self, seed: Option<u64>) -> (Kit, Played) {
        let listed = self.shared.values().chain(self.test.replies.values());
        let max_tries: usize = listed.map(|replies| replies.as_slice().len() + 1).sum();
        let (mut positions, mut tries) = (BTreeMap::new(), 0);
        loop {
            let mut kit = self.kit(positions);
            if let Some(seed) = seed {
                kit = kit.seed(seed);
            }
            let played = play(&kit, self.request.clone());
            if !kit.script.is_out_of_order() {
                return (kit, played);
            }
            if tries > max_tries {
                let message = "the replies change which branch makes which call, in a circle";
                let fault = failure("replies", message.into());
                return (kit, played.map(|(transcript, _)| (transcript, Some(fault))));
            }
            positions =
                if tries == 0 { self.positions_one_at_a_time() } else { kit.script.positions() };
            tries += 1;
        }
    }

    fn positions_one_at_a_time(&self) -> BTreeMap<Target, Vec<Position>> {
        let kit = self.kit(BTreeMap::new());
        kit.script.queue.get_or_init(Default::default);
        drop(play(&kit, self.request.clone()));
        kit.script.positions()
    }

    fn kit(&self, mut positions: BTreeMap<Target, Vec<Position>>) -> Kit {
        let kit = self.suite.kit(ROOT, RUN_ID);
        let all: BTreeMap<_, _> = self.shared.iter().chain(&self.test.replies).collect();
        for (name, replies) in all {
            let (target, kind) = match self.suite.known_names().kind_of(name) {
                Some(kind) => (Target::Step(name.clone()), kind),
                None => (Target::Tool(name.clone()), Kind::Tool),
            };
            let mut part = ReplyList::default();
            match replies {
                OneOrMany::One(reply) => part.fallback = Some(reply.for_kit(kind)),
                OneOrMany::Many(replies) => {
                    part.listed = replies.iter().map(|reply| reply.for_kit(kind)).collect();
                    part.expected = Some(positions.remove(&target).unwrap_or_default());
                }
            }
            kit.script.parts.lock().insert(target, part);
        }
        kit
    }

    fn judge(&self, kit: &Kit, transcript: &Transcript) -> Vec<Diagnostic> {
        let expect = &self.test.expect;
        if let Some(step) =
            unanswered(transcript).filter(|_| expect.status != Some(Status::Waiting))
        {
            let message = format!("no answer is scripted for this question of `{step}`");
            let reply = match &transcript.report().questions[0].options[..] {
                [] => "`{ approve: true }`".into(),
                options => format!("a `choice` of `{}`", options.join("` or `")),
            };
            let help = format!("give it {reply}, or expect the status `waiting`");
            return vec![about_replies(step, message).with_help(help)];
        }
        // A test need not use the replies of its file.
        kit.script.parts.lock().retain(|target, _| self.test.replies.contains_key(target.name()));
        let warnings = expect.check_warnings(kit.warnings(transcript));
        [expect.check(transcript), kit.script.unused(), warnings].concat()
    }
}

/// Runs a request with a person who allows whatever an agent asks for.
pub(super) fn play(kit: &Kit, request: Request) -> Played {
    let run = kit.try_start(request)?;
    run.control().postpone_questions();
    Ok(kit.play(run, |event, control| {
        if let Event::ApprovalAsked { id, .. } = event {
            control.answer(*id, true);
        }
    }))
}

/// Fills in `paths` and the `file` or `folder` from each other, as a project does.
fn with_selection(context: Context) -> Context {
    let key = match context.kind() {
        "card" | "file" => "file",
        "folder" => "folder",
        _ => return context,
    };
    match (context.get(key).map(String::from), context.paths().first().cloned()) {
        (Some(path), None) => context.select([path]),
        (None, Some(path)) => context.with(key, path),
        _ => context,
    }
}

/// Assigns the context a worktree, if an action needs one and no action creates one.
fn grant_worktree(catalog: &Catalog, request: &mut Request) {
    let root = catalog.find(&request.action);
    let Ok(program) = root.and_then(|root| program_of(catalog, root, request)) else { return };
    if request.context.lacks_worktree()
        && program.actions().any(|action| action.needs_worktree)
        && !program.actions().any(|action| action.creates_worktree)
    {
        let branch = branch_for(&request.context);
        request.context = request.context.clone().with("worktreeBranch", branch);
    }
}

/// The first step whose question the run waits for.
fn unanswered(transcript: &Transcript) -> Option<&str> {
    let question = transcript.report().questions.first()?;
    transcript.events().iter().find_map(|event| match event {
        Event::QuestionAsked { id, action, .. } if *id == question.id => Some(&**action),
        _ => None,
    })
}
