//! The task that drives a spawned run, and tells its follower.

use std::collections::HashSet;

use async_channel::Sender;
use futures::StreamExt;
use md2_actions_runner::{Control, Event, Question, QuestionKind, Run};

use super::{BACKLOG, Followed, Listed};

pub(super) async fn drive(
    run: Run,
    follower: Sender<Followed>,
    listed: Listed,
    on_start: Box<dyn FnOnce() + Send>,
) {
    let mut on_start = Some(on_start);
    let mut questions = OpenQuestions::new(run.control());
    let mut events = run.events();
    let mut has_gap = false;
    while let Some(mut event) = events.next().await {
        if let Some(on_start) = on_start.take_if(|_| matches!(event, Event::Started { .. })) {
            on_start();
        }
        if follower.capacity().is_none() && follower.len() >= BACKLOG {
            if is_output(&event) {
                if !std::mem::replace(&mut has_gap, true) {
                    let _ = follower.try_send(Followed::Gap);
                }
                continue;
            }
            event = event.within(0);
        }
        has_gap = false;
        let changes = questions.changes_at(&event);
        if let Event::RunEnded { report, .. } = &event {
            listed.keep_proposal(report);
            // The run may be taken up again as soon as this is read.
            drop(listed);
            let _ = follower.send(Followed::Event(event)).await;
            return;
        }

        for news in std::iter::once(Followed::Event(event)).chain(changes) {
            // It fails once the follower is dropped, and the run goes on.
            tokio::select! {
                biased;
                _ = follower.send(news) => {}
                never = events.keep_running() => match never {},
            }
        }
    }
}

fn is_output(event: &Event) -> bool {
    matches!(
        event,
        Event::Output { .. }
            | Event::Reasoning { .. }
            | Event::ToolCall { .. }
            | Event::ToolResult { .. }
    )
}

/// What the follower has been told waits for a person.
struct OpenQuestions {
    control: Control,
    /// The ids of `ask` steps. There may be thousands, so they go by the events alone.
    of_steps: HashSet<String>,
    /// The ids of approvals and turns.
    of_agents: Vec<String>,
}

impl OpenQuestions {
    fn new(control: Control) -> Self {
        Self { control, of_steps: HashSet::new(), of_agents: Vec::new() }
    }

    fn changes_at(&mut self, event: &Event) -> Vec<Followed> {
        match event {
            Event::QuestionAsked { id, text, options, .. } => {
                self.of_steps.insert(id.clone());
                vec![Followed::Asked(Question::of_step(id.clone(), text.clone(), options.clone()))]
            }
            Event::StepEnded { .. }
                if let Some(id) = event.step_id().and_then(|id| self.of_steps.take(id)) =>
            {
                vec![Followed::Closed(id)]
            }
            Event::ApprovalAsked { .. } | Event::WaitingForInput => self.changes_of_agents(),
            _ if self.of_agents.is_empty() || is_output(event) => Vec::new(),
            _ => self.changes_of_agents(),
        }
    }

    fn changes_of_agents(&mut self) -> Vec<Followed> {
        let mut open = self.control.questions();
        open.retain(|question| question.kind != QuestionKind::Question);
        let known =
            std::mem::replace(&mut self.of_agents, open.iter().map(|it| it.id.clone()).collect());
        open.retain(|question| !known.contains(&question.id));
        let closed = known.into_iter().filter(|id| !self.of_agents.contains(id));
        closed.map(Followed::Closed).chain(open.into_iter().map(Followed::Asked)).collect()
    }
}
