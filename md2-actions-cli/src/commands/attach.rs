//! `history RUN --follow`: shows a run that another process has, and passes on what the person says.

use std::ffi::OsString;
use std::sync::Arc;

use futures::StreamExt;
use md2_actions_core::Refusal;
use md2_actions_project::{Followed, Project};
use md2_actions_runner::flow::{Answer, Question};
use md2_actions_runner::{Event, Status};

use super::follow::{can_ask, conclude};
use super::input_queue::InputQueue;
use super::stopping::{BACKLOG, signals};
use super::{CommandResult, detach};
use crate::Exit;
use crate::view::{self, RunStyle, RunView};

pub(super) async fn attach(
    project: &Project,
    run_id: &str,
    style: RunStyle,
    json: bool,
) -> CommandResult {
    let (mut follower, mut signals) = (project.follow(run_id)?, signals()?);
    let (answers, answered) = async_channel::unbounded();
    let input_queue = (can_ask() && !json).then(|| InputQueue::for_follower(answers));
    let asks = input_queue.is_some();

    // A full pipe must not keep a signal waiting, so the screen has a thread.
    let (screen, shown) = async_channel::bounded(BACKLOG);
    let showing = tokio::task::spawn_blocking({
        let run_id = Arc::from(run_id);
        move || show(std::iter::from_fn(|| shown.recv_blocking().ok()), &run_id, style, input_queue)
    });
    let following = async {
        let mut last = Status::Interrupted;
        loop {
            let news = tokio::select! {
                news = follower.next() => news?,
                Ok(answer) = answered.recv() => match answer {
                    (id, Some(answer)) => {
                        if let Err(refusal) = pass_on(project, run_id, id, answer).await {
                            view::note(&view::clean_lines(&refusal.to_string()));
                        }
                        continue;
                    }
                    (_, None) => return Ok(Exit::Waiting),
                },
            };
            let Some(news) = news else { return Ok(last.into()) };
            if let Followed::Event(Event::RunEnded { report, .. }) = &news {
                last = report.status;
                if json {
                    return Ok(conclude(project, report, json));
                }
                if last == Status::Waiting && asks {
                    continue;
                }
            }
            if !json {
                let _ = screen.send(news).await;
            }
            if last == Status::Waiting && !asks {
                return Ok(Exit::Waiting);
            }
        }
    };
    let to_the_end = async {
        let exit: CommandResult = following.await;
        screen.close();
        let _ = showing.await;
        exit
    };
    tokio::select! {
        exit = to_the_end => exit,
        _ = signals.next() => Ok(Exit::Cancelled),
    }
}

fn show(
    news: impl Iterator<Item = Followed>,
    run_id: &str,
    style: RunStyle,
    input_queue: Option<InputQueue>,
) {
    let (mut view, mut known) = (RunView::new(style, true), Vec::<Question>::new());
    for news in news {
        match (news, &input_queue) {
            (Followed::Event(event), _) => view.show(&event),
            (Followed::Questions(open), Some(input_queue)) => {
                view.animate(false);
                input_queue.set_questions(&known, &open);
                known = open;
            }
            // The conclusion of a run that stops to wait lists its questions.
            (Followed::Questions(mut open), None) => {
                open.retain(|question| {
                    question.kind != md2_actions_runner::flow::QuestionKind::Question
                });
                if !open.is_empty() {
                    view.say(&view::open_questions(run_id, &open));
                }
            }
            _ => view.say("[… some output is left out …]"),
        }
        view.animate(!input_queue.as_ref().is_some_and(InputQueue::is_occupied));
    }
}

/// Gives an answer through a process of its own, which goes on with a run that was waiting. So the
/// follower never has the run, and Ctrl-C cannot cancel it.
async fn pass_on(
    project: &Project,
    run_id: &str,
    question: String,
    answer: Answer,
) -> Result<(), Refusal> {
    let verdict = if answer.approved { "--yes" } else { "--no" };
    let mut arguments = vec!["-C".into(), OsString::from(project.root())];
    arguments.extend(
        ["answer", run_id, verdict, "--question", &question, "--text", &answer.text]
            .map(OsString::from),
    );
    let started = tokio::task::spawn_blocking(move || detach::start(arguments)).await;
    started.map_or(Ok(()), |started| started.map(drop))
}
