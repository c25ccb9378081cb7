use std::collections::BTreeSet;
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;
use md2_actions_core::{Body, Catalog, Code, Diagnostic, Host, Kind, Refusal};

use super::reply::Ending;
use super::script::{ReplyList, Script, Target};
use super::{Failure, FakeClock, MemoryJournal, Reply, Transcript};
use crate::registry::Parts;
use crate::{
    Answer, Call, Control, Event, Plugin, Registry, Request, Run, Runner, RunnerBuilder, Status,
};

/// Runs actions through the real runner, with scripted [`Reply`]s in place of commands, agents and
/// tools.
///
/// Time is fake, and jumps ahead whenever a run is idle. The repository is at `/project`, and the
/// worktree of any branch at `/worktrees/<branch>`. Secrets count as set, and cards can be moved.
///
/// A step that is written inline in a flow is named `FLOW#ID`, or else `FLOW#N`. A question that
/// has no [answer](Self::answer) leaves the run waiting.
///
/// # Panics
/// A method fails the test by panicking: on a name that the catalog does not have, on a call that
/// nobody scripted, on a [scripted](Self::script) reply that a run leaves unused, on a warning of
/// the run or of an action that ran, and on a run that can never go on. [`try_new`](Self::try_new) and
/// [`try_run`](Self::try_run) return what they find instead.
///
/// ```
/// use md2_actions_runner::Status;
/// use md2_actions_runner::testing::{Kit, Reply};
///
/// let kit = Kit::from_texts([
///     ("review.md", "---\nname: review\nfailWhen: { condition: reject }\n\
///                    retry: { attempts: 2, between: [fix] }\n---\nReview the change."),
///     ("fix.md", "---\nname: fix\n---\nFix this: {{steps.review.output}}"),
/// ]);
/// kit.script("review", [Reply::ok("reject: no tests"), Reply::ok("accept")]);
/// kit.always("fix", Reply::ok("Added tests."));
///
/// kit.run("review")
///     .assert_status(Status::Completed)
///     .assert_steps(["review", "fix", "review"])
///     .assert_sent("fix", "Fix this: reject: no tests");
/// ```
#[derive(Debug)]
pub struct Kit {
    catalog: Catalog,
    runner: Runner,
    pub(super) script: Arc<Script>,
    journal: MemoryJournal,
    is_strict: bool,
    /// What its plugin has registered.
    parts: Parts,
}

impl Kit {
    /// A kit for a catalog, which must have no errors.
    #[track_caller]
    pub fn new(catalog: Catalog) -> Self {
        match Self::try_new(catalog) {
            Ok(kit) => kit,
            Err(errors) => panic!("the actions have errors:\n{errors}"),
        }
    }

    /// Like `new`, but returns the catalog's errors instead of panicking.
    ///
    /// # Errors
    /// The catalog's errors, if it has any.
    pub fn try_new(catalog: Catalog) -> Result<Self, Refusal> {
        let errors: Vec<_> =
            catalog.diagnostics().iter().filter(|problem| problem.is_error()).cloned().collect();
        if !errors.is_empty() {
            return Err(errors.into());
        }
        let script = Script { known_names: catalog.known_names().into(), ..Script::default() };
        Ok(Self::with_parts(catalog, script))
    }

    pub(super) fn with_parts(catalog: Catalog, script: Script) -> Self {
        let (script, journal) = (Arc::new(script), MemoryJournal::new());
        let runner = script.runner(&catalog, &journal, |runner| runner);
        Self { catalog, runner, script, journal, is_strict: true, parts: Parts::default() }
    }

    /// A kit for files that are given as paths and texts, on the stock [`Host`].
    #[track_caller]
    pub fn from_texts(
        files: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>,
    ) -> Self {
        Self::new(Catalog::from_texts(Host::new(), files))
    }

    /// Like `from_texts`, with a plugin. Its tools, placeholders, layers and policies are real.
    #[track_caller]
    pub fn from_plugin(
        plugin: impl Plugin,
        files: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>,
    ) -> Self {
        let mut registry = Registry::new();
        if let Err(faults) = registry.plugin(&plugin).check() {
            panic!("the plugin has faults:\n{faults}");
        }
        let host = registry.declare_in(Host::new().knows_all_tools(true));
        let kit =
            Self { parts: registry.take_parts(), ..Self::new(Catalog::from_texts(host, files)) };
        kit.with_runner(|runner| runner)
    }

    /// A kit for the definitions in a folder, on the stock [`Host`].
    #[track_caller]
    pub fn from_folder(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        assert!(folder.is_dir(), "there is no folder {}", folder.display());
        Self::new(Catalog::load(Host::new(), folder, ""))
    }

    /// Puts real parts in place of the kit's, such as the host's own tools.
    ///
    /// Calls of real tools are recorded too, and a scripted reply takes a real tool's place. Each call
    /// starts again from the kit's parts.
    #[must_use]
    pub fn with_runner(self, change: impl FnOnce(RunnerBuilder) -> RunnerBuilder) -> Self {
        let change =
            |runner: RunnerBuilder| change(runner.parts(|parts| parts.extend(self.parts.clone())));
        Self { runner: self.script.runner(&self.catalog, &self.journal, change), ..self }
    }

    /// Lets a run have warnings, and leave [scripted](Self::script) replies unused, as one does that
    /// is resumed later.
    #[must_use]
    pub fn lenient(self) -> Self {
        Self { is_strict: false, ..self }
    }

    /// Varies the order in which branches and items end. A seed always gives the same order.
    ///
    /// ```
    /// use md2_actions_runner::Status;
    /// use md2_actions_runner::flow::Answer;
    /// use md2_actions_runner::testing::{Kit, Reply};
    ///
    /// let flow = "
    /// steps:
    ///   - { id: build, command: 'make {{item}}', each: [app, docs], jobs: 2 }
    ///   - { id: agree, ask: Deploy? }
    ///   - { id: deploy, command: make deploy }";
    /// for seed in 0..10 {
    ///     let kit = Kit::from_texts([("release.action.yaml", flow)]).seed(seed);
    ///     kit.always("release#build", Reply::from_call(|call| Reply::ok(format!("ran {}", call.text()))));
    ///     kit.answer("release#agree", [Answer::new(false)]);
    ///
    ///     kit.run("release")
    ///         .assert_status(Status::Failed)
    ///         .assert_steps(["release#build", "release#build", "release#agree"])
    ///         .assert_nth_sent("release#build", 1, "docs")
    ///         .assert_not_run("release#deploy");
    /// }
    /// ```
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        *self.script.dice.lock() = Some(fastrand::Rng::with_seed(seed));
        self
    }

    /// Adds a reply for each of an action's next calls.
    ///
    /// A tool action takes one reply for each file, and shares the replies with all other callers
    /// of its tool. Branches and items take replies in written order. If a delay makes that
    /// impossible, the test fails: use [`Reply::from_call`] then.
    #[track_caller]
    pub fn script(&self, action: &str, replies: impl IntoIterator<Item = Reply>) -> &Self {
        self.add_replies(self.target_of(action), |part| part.listed.extend(replies))
    }

    /// Sets the reply for each call of an action once its [`script`](Self::script) has run out.
    #[track_caller]
    pub fn always(&self, action: &str, reply: Reply) -> &Self {
        self.add_replies(self.target_of(action), |part| part.fallback = Some(reply))
    }

    /// Sets the reply for each call of a tool: a custom one, `<server>/<tool>` or `<plugin>/<tool>`.
    ///
    /// ```
    /// use md2_actions_core::{Catalog, Host};
    /// use md2_actions_runner::testing::{Kit, Reply};
    /// use md2_actions_runner::{Request, ToolOutcome};
    /// use serde_json::json;
    ///
    /// let action = "---
    /// name: look-up
    /// args: [{ name: word, type: string, required: true }]
    /// customTools: [dictionary]
    /// output: { type: number }
    /// ---
    /// How many meanings has {{args.word}}?";
    /// let kit = Kit::new(Catalog::from_texts(Host::new().custom_tool("dictionary"), [("a.md", action)]));
    /// kit.tool("dictionary", Reply::ok(["a shore", "a lender"]));
    /// kit.script("look-up", [Reply::ok("Two, I think.")
    ///     .calling("dictionary", json!({ "word": "bank" }))
    ///     .calling("sendEmail", json!({}))
    ///     .then(Reply::ok(2))]);
    ///
    /// let run = kit.run(Request::new("look-up").arg("word", "bank"));
    /// run.assert_output(2);
    /// assert_eq!(run.tool_calls("sendEmail")[0].1, ToolOutcome::Denied);
    /// assert_eq!(kit.refusal("look-up").diagnostics[0].field.as_deref(), Some("args.word"));
    /// ```
    #[track_caller]
    pub fn tool(&self, tool: &str, reply: Reply) -> &Self {
        let known = &self.script.known_names.tools;
        assert!(known.contains(tool), "no action names the tool `{tool}`; they name {known:?}");
        self.add_replies(Target::Tool(tool.into()), |part| part.fallback = Some(reply))
    }

    /// Adds an answer for each of the next questions of an `ask`.
    #[track_caller]
    pub fn answer(&self, step: &str, answers: impl IntoIterator<Item = Answer>) -> &Self {
        assert!(
            self.script.known_names.kind_of(step) == Some(Kind::Ask),
            "no `ask` is called `{step}`"
        );
        let replies = answers.into_iter().map(|answer| Reply::new(Ending::Answer(answer)));
        self.add_replies(Target::Step(step.into()), |part| part.listed.extend(replies))
    }

    #[track_caller]
    fn target_of(&self, name: &str) -> Target {
        let kind = self.script.known_names.kind_of(name);
        match self.catalog.find(name) {
            Ok(action) if let Body::Tool(body) = &action.body => Target::Tool(body.tool.clone()),
            Ok(action) => Target::Step(action.id.clone()),
            Err(_) if matches!(kind, Some(Kind::Agent | Kind::Command | Kind::Tool)) => {
                Target::Step(name.into())
            }
            Err(refusal) => panic!("{refusal}"),
        }
    }

    fn add_replies(&self, target: Target, change: impl FnOnce(&mut ReplyList)) -> &Self {
        change(self.script.parts.lock().entry(target).or_default());
        self
    }

    /// Runs an action and its chain to the end. A refusal fails the test.
    #[track_caller]
    pub fn run(&self, request: impl Into<Request>) -> Transcript {
        self.drive(self.start(request), |_, _| {})
    }

    /// Like `run`, but returns the failure instead of panicking.
    ///
    /// # Errors
    /// What would have failed the test.
    pub fn try_run(&self, request: impl Into<Request>) -> Result<Transcript, Failure> {
        self.try_drive(self.try_start(request.into())?, |_, _| {})
    }

    /// Runs an action with a person present, who sees each event and can steer the run.
    ///
    /// ```
    /// use md2_actions_runner::Event;
    /// use md2_actions_runner::testing::{Kit, Reply};
    ///
    /// let kit = Kit::from_texts([("plan.md", "---\nname: plan\nstreaming: true\n---\nPlan the work.")]);
    /// kit.script("plan", [Reply::ok("Which database?").then(Reply::ok("Planned."))]);
    ///
    /// let mut messages = ["SQLite."].into_iter();
    /// let run = kit.run_with("plan", |event, control| {
    ///     if *event == Event::WaitingForInput {
    ///         match messages.next() {
    ///             Some(message) => control.send(message),
    ///             None => control.finish(),
    ///         }
    ///     }
    /// });
    /// run.assert_output("Planned.");
    /// ```
    #[track_caller]
    pub fn run_with(
        &self,
        request: impl Into<Request>,
        person: impl FnMut(&Event, &Control),
    ) -> Transcript {
        self.drive(self.start(request.into().interactive(true)), person)
    }

    /// Returns the refusal of a request. If the request is not refused, the test fails.
    #[track_caller]
    pub fn refusal(&self, request: impl Into<Request>) -> Refusal {
        let checked = self.block_on(self.runner.check(&self.catalog, request));
        checked.expect_err("the run should have been refused; its warnings are")
    }

    /// Starts a run, which moves once it is [driven](Self::drive). A refusal fails the test.
    #[track_caller]
    pub fn start(&self, request: impl Into<Request>) -> Run {
        match self.try_start(request.into()) {
            Ok(run) => run,
            Err(failure) => panic!("{failure}"),
        }
    }

    pub(super) fn try_start(&self, request: Request) -> Result<Run, Failure> {
        let (kind, host) = (request.context.kind(), self.catalog.host());
        if !host.context_kinds().any(|known| known == kind) {
            let problem = Diagnostic::error(
                Code::UnknownContextKind,
                format!("there is no context kind `{kind}`"),
            );
            return Err(Failure::refused(problem.offering(kind, host.context_kinds()).into()));
        }
        match self.clock().try_block_on(self.runner.start(&self.catalog, request)) {
            Some(started) => started.map_err(Failure::refused),
            None => Err(Failure { diagnostics: vec![stuck(&[])], chain: None, is_refusal: false }),
        }
    }

    /// Takes a run of this kit's [`runner`](Self::runner), such as a resumed one, to its end.
    #[track_caller]
    pub fn drive(&self, run: Run, person: impl FnMut(&Event, &Control)) -> Transcript {
        match self.try_drive(run, person) {
            Ok(transcript) => {
                if self.is_strict
                    && matches!(transcript.ending().status, Status::Failed | Status::Waiting)
                {
                    let chain = transcript.to_string();
                    *transcript.unseen.0.lock() = Some(chain);
                }
                transcript
            }
            Err(failure) => panic!("{failure}"),
        }
    }

    fn try_drive(
        &self,
        run: Run,
        person: impl FnMut(&Event, &Control),
    ) -> Result<Transcript, Failure> {
        let (transcript, fault) = self.play(run, person);
        let diagnostics = match fault.or_else(|| self.script.out_of_order()) {
            Some(fault) => vec![fault],
            None if self.is_strict => [self.script.unused(), self.warnings(&transcript)].concat(),
            None => Vec::new(),
        };
        if diagnostics.is_empty() {
            return Ok(transcript);
        }
        Err(Failure { diagnostics, chain: Some(transcript.to_string()), is_refusal: false })
    }

    /// Drives a run as far as it goes. The diagnostic says how it went off script or got stuck.
    pub(super) fn play(
        &self,
        run: Run,
        mut person: impl FnMut(&Event, &Control),
    ) -> (Transcript, Option<Diagnostic>) {
        let (control, mut stream, mut events) = (run.control(), run.events(), Vec::new());
        let (script, earlier_calls) = (&self.script, self.script.calls.lock().len());
        *script.log.lock() = Default::default();
        script.unused_turns.lock().clear();
        script.parts.lock().values_mut().for_each(|part| part.given.clear());
        let ended = self.clock().try_block_on(async {
            while let Some(event) = stream.next().await {
                person(&event, &control);
                events.push(event);
            }
        });
        let calls = script.calls.lock()[earlier_calls..].to_vec();
        let (log, known_names) = (take(&mut *script.log.lock()), script.known_names.clone());
        let fault = script.mistake.lock().take().or(ended.is_none().then(|| stuck(&events)));
        (Transcript { events, calls, log, known_names, unseen: Arc::default() }, fault)
    }

    /// The warnings of a run that has ended, and those about the files of the actions that ran.
    pub(super) fn warnings(&self, transcript: &Transcript) -> Vec<Diagnostic> {
        let ran = transcript.log.ran.iter().filter_map(|id| self.catalog.get(id));
        let files: BTreeSet<_> = ran.filter_map(|action| action.origin.file.as_ref()).collect();
        let of_files = self.catalog.diagnostics().iter().filter(|warning| {
            warning.file.as_ref().is_some_and(|file| files.contains(file))
                || warning.action.as_ref().is_some_and(|id| transcript.log.ran.contains(id))
        });
        // The usage and the approvals of a scripted reply say nothing about the real agent.
        let is_about_reply = |problem: &Diagnostic| {
            problem.code == Code::Unsupported
                && matches!(problem.field.as_deref(), Some("budget" | "approval"))
        };
        // The run repeats those of all files that it could have come to.
        let is_about_file = |problem: &Diagnostic| {
            let is_same =
                |known: &Diagnostic| known.message == problem.message && known.file == problem.file;
            self.catalog.diagnostics().iter().any(is_same)
        };
        let of_run = (transcript.report().warnings.iter())
            .filter(|problem| !is_about_reply(problem) && !is_about_file(problem));
        of_files.chain(of_run).cloned().collect()
    }

    /// Runs any future on the fake clock, such as one of the [`runner`](Self::runner)'s.
    #[track_caller]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let value = self.clock().block_on(future);
        if let Some(mistake) = self.script.mistake.lock().take() {
            panic!("{}", mistake.message);
        }
        value
    }

    /// Every command and prompt that has been sent so far, in all runs.
    pub fn calls(&self) -> Vec<Call> {
        self.script.calls.lock().clone()
    }

    /// The actions.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The runner, for menus, dry runs, resuming and the like.
    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// The runner's clock.
    pub fn clock(&self) -> &FakeClock {
        &self.script.clock
    }

    /// The runner's journal.
    pub fn journal(&self) -> &MemoryJournal {
        &self.journal
    }
}

fn stuck(events: &[Event]) -> Diagnostic {
    let mut running = Vec::new();
    for event in events {
        match event {
            Event::StepStarted { id, action, .. } => running.push((id, action)),
            Event::StepEnded { step, .. } => running.retain(|(id, _)| step.id.as_ref() != Some(id)),
            _ => {}
        }
    }
    let help = running.first().map(|(_, action)| format!("`{action}` has not ended"));
    let message = "the run can never go on: nothing will end what it waits for";
    Diagnostic::error(Code::TestFailed, message).at("run").with_optional_help(help)
}
