//! One picked action: its inputs, its run, and what becomes of its output.

mod inputs;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use gen_lsp_types::{MessageType, Uri};
use md2_actions_core::{Action, Context, Kind, Refusal};
use md2_actions_project::wording::{activity, explain, output_text};
use md2_actions_project::{Backpressure, Followed, Project, Runs};
use md2_actions_runner::edit::Target;
use md2_actions_runner::{
    Control, Event, Form, Question, QuestionKind, Report, Request, Run, Status,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::editor::Editor;

/// The action that a person has picked, with its context and the buffer that its output may edit.
pub(crate) struct Order {
    pub(crate) project: Project,
    pub(crate) action: String,
    pub(crate) context: Context,
    pub(crate) uri: Uri,
    pub(crate) target: Option<Target>,
}

/// The jobs that are under way. Dropping this ends them.
#[derive(Default)]
pub(crate) struct Jobs {
    pub(crate) runs: Runs,
    tasks: JoinSet<()>,
    /// A handle for each job, by its progress token.
    handles: BTreeMap<String, Handle>,
    started: usize,
}

struct Handle {
    label: String,
    /// Cancels the job. The channel is closed once the run has ended.
    cancels: mpsc::UnboundedSender<()>,
}

struct Job {
    editor: Arc<Editor>,
    runs: Runs,
    order: Order,
    token: String,
    label: String,
}

impl Jobs {
    pub(crate) fn start(&mut self, editor: Arc<Editor>, order: Order) {
        while self.tasks.try_join_next().is_some() {}
        self.handles.retain(|_, handle| !handle.cancels.is_closed());
        self.started += 1;
        let catalog = order.project.catalog();
        let label =
            catalog.get(&order.action).map_or(&order.action, |action| &action.label).clone();
        let (token, (cancels, cancelled)) =
            (format!("md2-actions/{}", self.started), mpsc::unbounded_channel());
        self.handles.insert(token.clone(), Handle { label: label.clone(), cancels });
        self.tasks
            .spawn(Job { editor, runs: self.runs.clone(), order, token, label }.perform(cancelled));
    }

    /// The token and the label of each job that can be cancelled.
    pub(crate) fn live(&self) -> impl Iterator<Item = (&str, &str)> {
        let live = self.handles.iter().filter(|(_, handle)| !handle.cancels.is_closed());
        live.map(|(token, handle)| (token.as_str(), handle.label.as_str()))
    }

    pub(crate) fn cancel(&self, token: &str) {
        if let Some(handle) = self.handles.get(token) {
            let _ = handle.cancels.send(());
        }
    }

    /// Ends the tool servers of a project that was replaced, once no run can need them.
    pub(crate) fn retire(&mut self, project: Project) {
        let runs = self.runs.clone();
        self.tasks.spawn(async move {
            runs.all_ended().await;
            project.shutdown().await;
        });
    }
}

impl Job {
    async fn perform(self, mut cancels: mpsc::UnboundedReceiver<()>) {
        let started = tokio::select! {
            started = self.start() => started,
            _ = cancels.recv() => return,
        };
        match started {
            Ok(Some((run, action))) => {
                if let Some(report) = self.follow(run, cancels).await {
                    self.conclude(&report, &action).await;
                }
            }
            Ok(None) => {
                self.editor.tell(MessageType::Info, &format!("{} was not started.", self.label))
            }
            Err(refusal) => self
                .editor
                .tell(MessageType::Error, &format!("{} was refused: {refusal}", self.label)),
        }
    }

    /// `None` if the person gives no answer for an input.
    async fn start(&self) -> Result<Option<(Run, Arc<Action>)>, Refusal> {
        let Order { project, action, context, .. } = &self.order;
        let catalog = project.reload();
        let mut request = Request::new(action).context(context.clone()).interactive(true);
        if !inputs::ask(&self.editor, &self.label, &Form::new(&catalog, action)?, &mut request)
            .await
        {
            return Ok(None);
        }
        let run = project.runner().start(&catalog, request).await?;
        Ok(Some((run, catalog.find(action)?.clone())))
    }

    async fn follow(
        &self,
        run: Run,
        mut cancels: mpsc::UnboundedReceiver<()>,
    ) -> Option<Box<Report>> {
        let control = run.control();
        let mut follower = self.runs.spawn(run, Backpressure::Skip);
        // The run must go on, and be able to end, even if the editor never answers this.
        let mut begun = std::pin::pin!(self.editor.begin_progress(&self.token, &self.label));
        let (mut progress, mut doing) = (None, String::new());
        let mut inquiries = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                begun = &mut begun, if progress.is_none() => progress.insert(begun).report(&doing),
                Some(()) = cancels.recv() => control.cancel(),
                Some(()) = inquiries.next() => {}
                news = follower.next() => match news.ok()?? {
                    Followed::Event(Event::RunEnded { report, .. }) => return Some(report),
                    Followed::Event(ref event) if let Some(text) = activity(event) => {
                        doing = text.into();
                        progress.iter().for_each(|progress| progress.report(&doing));
                    }
                    Followed::Asked(question) => inquiries.push(self.inquire(question, &control)),
                    _ => {}
                },
            }
        }
    }

    async fn inquire(&self, question: Question, control: &Control) {
        // An editor's dialog has a yes and a no, and no place for a message.
        if question.kind != QuestionKind::Turn
            && let Some(answer) = self
                .editor
                .confirm(&format!("{}: {}", self.label, question.text), &question.options)
                .await
        {
            control.reply(&question.id, answer);
        } else {
            control.dismiss(&question);
        }
    }

    async fn conclude(&self, report: &Report, action: &Action) {
        let (editor, label, run_id) = (&self.editor, &self.label, &report.run_id);
        let output = match (report.status, &report.proposal, &self.order.target) {
            (Status::Completed, Some(proposal), Some(target)) => {
                let Err(why) = editor.apply(&self.order.uri, target, proposal, label).await else {
                    return;
                };
                editor.tell(
                    MessageType::Warning,
                    &format!("{label} was not applied: {why} (run {run_id})."),
                );
                &proposal.text
            }
            (Status::Completed, ..) => &output_text(&report.output),
            (Status::Cancelled, ..) => return editor.tell(MessageType::Info, &explain(report)),
            (Status::Waiting, ..) => return editor.tell(MessageType::Warning, &explain(report)),
            _ => return editor.show(report, &explain(report), "txt").await,
        };
        for warning in &report.warnings {
            editor.tell(MessageType::Warning, &format!("{label}: {}", warning.message));
        }
        let extension = match action.kind() {
            _ if !report.output.is_string() => "json",
            Kind::Agent => "md",
            _ => "txt",
        };
        if !output.trim().is_empty() {
            editor.show(report, output, extension).await;
        } else if report.proposal.is_none() {
            editor.tell(
                MessageType::Info,
                &format!("{label} has completed, with no output (run {run_id})."),
            );
        }
    }
}
