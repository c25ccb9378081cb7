//! Commands for a run that another process has under way.
//!
//! The sender writes `RUN.TOKEN.sent`. Whoever removes that file first decides: the owner, to carry
//! the command out, or the sender, to take it back. The owner then writes `RUN.TOKEN.reply`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use md2_actions_runner::flow::Answer;
use serde::{Deserialize, Serialize};

use super::{LiveRun, replace};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Command {
    Cancel { force: bool },
    Answer { question: String, answer: Answer, always: bool },
}

#[derive(Serialize, Deserialize)]
struct Message {
    sent: SystemTime,
    command: Command,
}

/// What came of a command.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Delivery {
    Done,
    /// The question is not open.
    Refused,
    /// The run's owner has gone, or is another by now, and nothing was done.
    Missed,
}

/// A command that was sent. Dropping this takes it back, unless the owner has it.
#[derive(Debug)]
pub(crate) struct Sent(PathBuf);

impl Sent {
    pub(crate) fn reply(&self) -> Option<Delivery> {
        serde_json::from_slice(&fs::read(reply_to(&self.0)).ok()?).ok()
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
        let _ = fs::remove_file(reply_to(&self.0));
    }
}

fn reply_to(message: &Path) -> PathBuf {
    message.with_extension("reply")
}

pub(super) fn send(folder: &Path, run_id: &str, command: Command) -> io::Result<Sent> {
    let path = folder.join(format!("{run_id}.{:016x}.sent", fastrand::u64(..)));
    replace(&path, &serde_json::to_vec(&Message { sent: SystemTime::now(), command })?)?;
    Ok(Sent(path))
}

/// Carries out the commands for these runs. A run's files in `live` are updated before each reply,
/// so that the sender finds the run as the command has left it.
pub(super) fn serve(folder: &Path, live: &Path, runs: &HashMap<String, Arc<LiveRun>>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        let run_id = name.to_str().and_then(|name| name.strip_suffix(".sent")?.split('.').next());
        let Some(run) = run_id.and_then(|run_id| runs.get(run_id)) else { continue };
        let Some(files) = &mut *run.files.lock() else { continue };
        let Ok(bytes) = fs::read(&path).and_then(|bytes| fs::remove_file(&path).map(|()| bytes))
        else {
            continue;
        };
        let delivery = serde_json::from_slice(&bytes)
            .map_or(Delivery::Refused, |message| carry_out(run, message));
        run.publish(files, live);
        let _ = replace(&reply_to(&path), &serde_json::to_vec(&delivery).unwrap_or_default());
    }
}

fn carry_out(run: &LiveRun, Message { sent, command }: Message) -> Delivery {
    match command {
        _ if sent < run.since => return Delivery::Missed,
        Command::Cancel { force: false } => run.control.cancel(),
        Command::Cancel { force: true } => run.control.force_cancel(),
        Command::Answer { question, mut answer, always } => {
            answer.always = always;
            if !run.control.reply(&question, answer) {
                return Delivery::Refused;
            }
        }
    }
    Delivery::Done
}
