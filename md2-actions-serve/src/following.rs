//! Tells the client about the runs of any process: their list, and all that happens in one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use md2_actions_core::text::without_middle;
use md2_actions_core::{Catalog, Refusal};
use md2_actions_project::wording::{subject, with_lists};
use md2_actions_project::{Followed, Follower};
use md2_actions_runner::flow::Outline;
use md2_actions_runner::journal::{JournalEntry, RunRecord};
use md2_actions_runner::{Event, Question, QuestionKind, Status, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::Session;
use super::messages::{HistoryChanged, ListedQuestion, ListedRun, News, RunFollowed};

const LIST_INTERVAL: Duration = Duration::from_millis(300);
/// The list is read no more often than this, however much happens.
const LIST_PAUSE: Duration = Duration::from_millis(30);
/// How much of a question a list has.
const GIST_BYTES: usize = 200;
/// How much of the end of a recorded output a follower gets. `history/get` has all of it.
const OUTPUT_BYTES: usize = 256 << 10;

/// What the client follows.
#[derive(Default)]
pub(super) struct Following {
    /// By the client's token. The list has none.
    tasks: Mutex<HashMap<Option<String>, AbortHandle>>,
    /// Has the list read at once.
    pub(super) hurry: Notify,
}

impl Following {
    fn start(&self, token: Option<String>, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(earlier) = self.tasks.lock().insert(token, tokio::spawn(task).abort_handle()) {
            earlier.abort();
        }
    }

    pub(super) fn stop(&self, token: String) {
        if let Some(task) = self.tasks.lock().remove(&Some(token)) {
            task.abort();
        }
    }

    pub(super) fn stop_all(&self) {
        self.tasks.lock().drain().for_each(|(_, task)| task.abort());
    }
}

impl Session {
    pub(super) fn follow_history(self: &Arc<Self>, ended: usize) -> Result<(), Refusal> {
        let mut list = self.project.run_list(ended);
        list.refresh()?;
        let session = self.clone();
        self.following.start(None, async move {
            let mut told = None;
            loop {
                // A history that cannot be read just now is tried again.
                if let Ok(runs) = list.refresh() {
                    let catalog = session.project.catalog();
                    let runs = runs.into_iter().map(|run| listed(&catalog, run)).collect();
                    let changed = serde_json::json!(HistoryChanged { runs });
                    if told.as_ref() != Some(&changed) && !session.client.is_behind() {
                        session.client.notify("history/changed", told.insert(changed));
                    }
                }
                tokio::time::sleep(LIST_PAUSE).await;
                let _ =
                    tokio::time::timeout(LIST_INTERVAL, session.following.hurry.notified()).await;
            }
        });
        Ok(())
    }

    pub(super) fn follow_run(self: &Arc<Self>, run_id: &str, token: String) -> Result<(), Refusal> {
        let mut opened = self.open_run(run_id)?;
        let session = self.clone();
        self.following.start(Some(token.clone()), async move {
            let tell =
                |news| session.client.notify("run/followed", &RunFollowed { token: &token, news });
            loop {
                let (head, mut follower) = opened;
                tell(head);
                while let Ok(Some(followed)) = follower.next().await {
                    while session.client.is_behind() {
                        tokio::time::sleep(LIST_PAUSE).await;
                    }
                    news_of(followed).into_iter().for_each(tell);
                }
                follower.resumed().await;
                let Ok(again) = session.open_run(follower.run_id()) else { return };
                opened = again;
            }
        });
        Ok(())
    }

    fn open_run(&self, run_id: &str) -> Result<(News, Follower), Refusal> {
        let (project, catalog) = (&self.project, self.project.catalog());
        let record = project.record_within(run_id, 0)?;
        let request = &record.start.request;
        let head = News::Opened {
            run: listed(&catalog, &project.listed_run(run_id)?),
            // The action may be gone, or have an error by now.
            outline: Outline::new(&catalog, &request.action).map(|it| it.parts).unwrap_or_default(),
            phrases: catalog.get(&request.action).map(|it| it.phrases.clone()).unwrap_or_default(),
            earlier: request.conversation.clone().unwrap_or_default().turns,
            resumes: resumes(&record),
            running: record.running,
        };
        Ok((head, project.follow(run_id)?))
    }
}

fn listed(catalog: &Catalog, run: &md2_actions_project::ListedRun) -> ListedRun {
    let summary = &run.summary;
    let entry = catalog.entry(&summary.action);
    let brief = |question: &Question| {
        let words: Vec<_> =
            with_lists(&question.text).split_whitespace().map(String::from).collect();
        let text = without_middle(&words.join(" "), GIST_BYTES).replace('\n', " ");
        ListedQuestion { id: question.id.clone(), kind: question.kind, text }
    };
    ListedRun {
        run_id: summary.run_id.clone(),
        action: summary.action.clone(),
        label: entry.map_or_else(|_| summary.action.clone(), |entry| entry.action.label.clone()),
        subject: subject(&summary.context),
        title: summary.context.get("title").map(String::from),
        file: summary.context.get("file").map(String::from),
        status: summary.status,
        started_at: summary.started_at,
        ended_at: summary.ended_at,
        usage: summary.usage,
        questions: run.questions.iter().map(brief).collect(),
    }
}

/// When the run was resumed. To go on after an answer does not count.
fn resumes(record: &RunRecord) -> Vec<Timestamp> {
    let (mut times, mut was_waiting) = (Vec::new(), false);
    for entry in record.entries() {
        match entry {
            JournalEntry::Ended(end) => was_waiting = end.status == Status::Waiting,
            JournalEntry::Resumed(time) if !std::mem::take(&mut was_waiting) => times.push(*time),
            _ => {}
        }
    }
    times
}

fn news_of(followed: Followed) -> Vec<News> {
    match followed {
        Followed::Event(mut event) => {
            let is_cut = keep_ends(&mut event);
            is_cut.then_some(News::Gap).into_iter().chain([News::Event { event }]).collect()
        }
        Followed::Asked(mut question) => {
            if question.kind == QuestionKind::Question {
                question.text = with_lists(&question.text);
            }
            let preview = question.call.as_ref().map(|call| call.preview());
            vec![News::Asked { question, preview }]
        }
        Followed::Closed(id) => vec![News::Closed { id }],
        _ => vec![News::Gap],
    }
}

/// Keeps only the ends of large outputs. Returns whether that leaves a gap in the output's events.
fn keep_ends(event: &mut Event) -> bool {
    match event {
        Event::Output { text, .. } if text.len() > OUTPUT_BYTES => {
            text.drain(..text.ceil_char_boundary(text.len() - OUTPUT_BYTES));
            return true;
        }
        Event::StepEnded { .. } => *event = event.within(OUTPUT_BYTES),
        // The follower has had each of them.
        Event::RunEnded { report, .. } => report.steps.clear(),
        _ => {}
    }
    false
}
