//! Leaves a run to a process of its own.
//!
//! The program starts itself again with the same arguments. That process makes the checks, prints
//! one line with the run's id or the refusal, and then goes on alone.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use md2_actions_core::{Code, Diagnostic, Refusal};
use md2_actions_project::Project;
use md2_actions_runner::{Answer, Question, QuestionKind, Status};
use md2_actions_terminal::io_refusal;
use serde::{Deserialize, Serialize};

use super::CommandResult;
use crate::Exit;
use crate::view::{self, DIM, paint};

static IS_DETACHED: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Started {
    run_id: String,
    status: Status,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FirstLine {
    Started(Started),
    Refused { diagnostics: Vec<Diagnostic> },
}

pub(super) fn mark_as_detached() {
    IS_DETACHED.store(true, Ordering::Relaxed);
}

pub(super) fn is_detached() -> bool {
    IS_DETACHED.load(Ordering::Relaxed)
}

/// Hands this program's own command to a new process.
pub(super) fn hand_over(json: bool) -> CommandResult {
    let started = start(std::env::args_os().skip(1))?;
    if json {
        view::json(&started);
    } else {
        view::line(&started.run_id);
        view::note(&paint(
            DIM,
            &format!("To follow it: {} history {} --follow", view::program(), started.run_id),
        ));
    }
    Ok(Exit::Success)
}

/// Gives a follower's answer. A run that waits goes on in a process of its own, so the follower never
/// has the run, and Ctrl-C cannot cancel it.
pub(super) async fn answer(
    project: &Project,
    run_id: &str,
    question: &Question,
    answer: Answer,
) -> Result<(), Refusal> {
    if question.kind != QuestionKind::Question {
        return project.answer(run_id, Some(&question.id), answer, true).await.map(drop);
    }
    let choice = answer.choice.map(|choice| format!("--choice={choice}"));
    let verdict = choice.as_deref().unwrap_or(if answer.approved { "--yes" } else { "--no" });
    let mut arguments = vec!["-C".into(), OsString::from(project.root())];
    let text = format!("--text={}", answer.text);
    arguments
        .extend(["answer", run_id, verdict, "--question", &question.id, &text].map(OsString::from));
    let started = tokio::task::spawn_blocking(move || start(arguments)).await;
    started.map_or(Ok(()), |started| started.map(drop))
}

/// Starts a detached process with these arguments, and waits until its run is under way.
fn start(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Started, Refusal> {
    let unstarted = io_refusal("the run's process");
    let mut command = Command::new(std::env::current_exe().map_err(&unstarted)?);
    command.arg("--detached").args(arguments);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    #[cfg(windows)]
    {
        const NEW_GROUP_WITHOUT_WINDOW: u32 = 0x200 | 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            NEW_GROUP_WITHOUT_WINDOW,
        );
    }
    let mut child = command.spawn().map_err(&unstarted)?;
    let line = child.stdout.take().and_then(|stdout| BufReader::new(stdout).lines().next());
    std::thread::spawn(move || child.wait());
    match serde_json::from_str(&line.transpose().map_err(&unstarted)?.unwrap_or_default()) {
        Ok(FirstLine::Started(started)) => Ok(started),
        Ok(FirstLine::Refused { diagnostics }) => Err(diagnostics.into()),
        Err(_) => Err(Refusal::new(Code::Io, "the run's process ended before the run began")),
    }
}

/// Says that a run is under way. A detached process then leaves its terminal: until now, Ctrl-C there
/// had to stop it too.
pub(super) fn announce(run_id: &str) {
    #[cfg(unix)]
    if is_detached() {
        let _ = rustix::process::setsid();
    }
    view::json(&Started { run_id: run_id.into(), status: Status::Running });
}
