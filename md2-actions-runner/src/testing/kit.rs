use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use md2_actions_core::{Action, Body, Catalog, Context, Host, Refusal};

use super::script::{Part, Role, Script, in_place, tool_ids};
use super::transcript::Chain;
use super::{FakeClock, MemoryJournal, Reply, Transcript};
use crate::flow::{Answer, Task, Worktree};
use crate::{Call, Control, Event, Folders, Request, Run, Runner, RunnerBuilder, Workspace};

/// Runs actions through the real runner, with scripted [`Reply`]s in place of the world.
///
/// Time is fake, and jumps ahead whenever a run is idle. The repository is at `/project`, and the
/// worktree of any branch at `/worktrees/<branch>`. Secrets count as set, and cards can be moved.
///
/// A flow's step in place goes by `FLOW#ID`, or else `FLOW#N`. A question that has no
/// [answer](Self::answer) leaves the run waiting.
///
/// # Panics
/// Each method fails the test by panicking: on a name that the catalog does not have, on a call
/// that nobody scripted, and on a run that can never go on.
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
    script: Arc<Script>,
    journal: MemoryJournal,
}

impl Kit {
    /// A kit for a catalog, which must have no errors.
    #[track_caller]
    pub fn new(catalog: Catalog) -> Self {
        let errors: Vec<_> =
            catalog.diagnostics().iter().filter(|it| it.is_error()).cloned().collect();
        assert!(errors.is_empty(), "the actions have errors:\n{}", Refusal::from(errors));
        let (script, journal) = (Arc::default(), MemoryJournal::new());
        Self { runner: builder(&catalog, &script, &journal).build(), catalog, script, journal }
    }

    /// A kit for files that are given as paths and texts, on the stock [`Host`].
    #[track_caller]
    pub fn from_texts(
        files: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>,
    ) -> Self {
        Self::new(Catalog::from_texts(Host::new(), files))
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
    /// Each call starts again from the kit's parts.
    #[must_use]
    pub fn with_runner(self, change: impl FnOnce(RunnerBuilder) -> RunnerBuilder) -> Self {
        Self { runner: change(builder(&self.catalog, &self.script, &self.journal)).build(), ..self }
    }

    /// Adds a reply for each of an action's next calls.
    ///
    /// A tool action takes one for each file, and shares them with whatever else calls its tool.
    #[track_caller]
    pub fn script(&self, action: &str, replies: impl IntoIterator<Item = Reply>) -> &Self {
        self.cast(self.role_of(action), |part| part.replies.extend(replies))
    }

    /// Sets the reply for each call of an action once its [`script`](Self::script) has run out.
    #[track_caller]
    pub fn always(&self, action: &str, reply: Reply) -> &Self {
        self.cast(self.role_of(action), |part| part.fallback = Some(reply))
    }

    /// Sets the reply for each call of a tool: a custom one, `<server>/<tool>` or `<plugin>/<tool>`.
    #[track_caller]
    pub fn tool(&self, tool: &str, reply: Reply) -> &Self {
        let known = tool_ids(&self.catalog);
        assert!(known.contains(tool), "no action names the tool `{tool}`; they name {known:?}");
        self.cast(Role::Tool(tool.into()), |part| part.fallback = Some(reply))
    }

    /// Adds an answer for each of the next questions of an `ask`.
    #[track_caller]
    pub fn answer(&self, step: &str, answers: impl IntoIterator<Item = Answer>) -> &Self {
        let mut steps = self
            .catalog
            .actions()
            .filter_map(|action| action.flow())
            .flat_map(|flow| flow.all_steps());
        assert!(
            steps.any(|known| known.name == step && matches!(known.task, Task::Ask(_))),
            "no `ask` is called `{step}`"
        );
        self.script.answers.lock().entry(step.into()).or_default().extend(answers);
        self
    }

    #[track_caller]
    fn role_of(&self, name: &str) -> Role {
        let role = |action: &Action| match &action.body {
            Body::Tool(body) => Role::Tool(body.tool.clone()),
            _ => Role::Action(action.id.clone()),
        };
        match self.catalog.find(name) {
            Ok(action) => role(action),
            Err(_) if let Some(step) = in_place(&self.catalog).find(|step| step.id == name) => {
                role(step)
            }
            Err(refusal) => panic!("{refusal}"),
        }
    }

    fn cast(&self, role: Role, change: impl FnOnce(&mut Part)) -> &Self {
        change(self.script.parts.lock().entry(role).or_default());
        self
    }

    /// Runs an action and its chain to the end. A refusal fails the test.
    #[track_caller]
    pub fn run(&self, request: impl Into<Request>) -> Transcript {
        self.drive(self.start(request), |_, _| {})
    }

    /// Runs an action with a person present, who sees each event and can steer the run.
    #[track_caller]
    pub fn run_with(
        &self,
        request: impl Into<Request>,
        person: impl FnMut(&Event, &Control),
    ) -> Transcript {
        self.drive(self.start(request.into().interactive(true)), person)
    }

    /// Why a request is refused. If it is not, that fails the test.
    #[track_caller]
    pub fn refusal(&self, request: impl Into<Request>) -> Refusal {
        let checked = self.block_on(self.runner.check(&self.catalog, request));
        checked.expect_err("the run should have been refused; its warnings are")
    }

    /// Starts a run, which moves once it is [driven](Self::drive). A refusal fails the test.
    #[track_caller]
    pub fn start(&self, request: impl Into<Request>) -> Run {
        match self.block_on(self.runner.start(&self.catalog, request)) {
            Ok(run) => run,
            Err(refusal) => panic!("the run was refused:\n{refusal}"),
        }
    }

    /// Takes a run of this kit's [`runner`](Self::runner), such as a resumed one, to its end.
    #[track_caller]
    pub fn drive(&self, run: Run, mut person: impl FnMut(&Event, &Control)) -> Transcript {
        let (control, mut stream, mut events) = (run.control(), run.events(), Vec::new());
        let (earlier_calls, script) = (self.script.calls.lock().len(), self.script.clone());
        control.answer_with(move |step| script.answers.lock().get_mut(step)?.pop_front());
        let ended = self.clock().try_block_on(async {
            while let Some(event) = stream.next().await {
                person(&event, &control);
                events.push(event);
            }
        });
        let calls = self.script.calls.lock()[earlier_calls..].to_vec();
        let stuck = || "the run can never go on: nothing will end what it waits for".into();
        if let Some(fault) = self.script.mistake.lock().take().or(ended.is_none().then(stuck)) {
            panic!("{fault}\n{}", Chain { events: &events, calls: &calls });
        }
        Transcript { events, calls }
    }

    /// Runs any future on the fake clock, such as one of the [`runner`](Self::runner)'s.
    #[track_caller]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let value = self.clock().block_on(future);
        if let Some(mistake) = self.script.mistake.lock().take() {
            panic!("{mistake}");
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

fn builder(catalog: &Catalog, script: &Arc<Script>, journal: &MemoryJournal) -> RunnerBuilder {
    Runner::builder()
        .executor(script.clone())
        .tools(script.tools(catalog))
        .workspace(Obliging(Folders::new("/project")))
        .clock(script.clock.clone())
        .journal(journal.clone())
}

/// A workspace in which all that a run asks for is there.
struct Obliging(Folders);

#[async_trait]
impl Workspace for Obliging {
    fn folders(&self) -> &Folders {
        &self.0
    }

    async fn worktree(&self, branch: &str) -> io::Result<PathBuf> {
        Ok(PathBuf::from("/worktrees").join(branch))
    }

    async fn planned_worktree(&self, card: &Context) -> io::Result<Worktree> {
        let branch = format!("card/{}", card.get("cardId").unwrap_or("unnamed"));
        Ok(Worktree::new(&branch, self.worktree(&branch).await?))
    }

    async fn create_worktree(&self, card: &Context) -> io::Result<Worktree> {
        self.planned_worktree(card).await
    }

    async fn move_card(&self, _: &Context, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn secret(&self, name: &str) -> Option<String> {
        Some(format!("the value of {name}"))
    }
}
