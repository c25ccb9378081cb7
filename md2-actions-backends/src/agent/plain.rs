//! Any program: the prompt goes to its stdin, and its stdout is the answer. Each turn is a process.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_plugin::{Ability, ErrorKind, Progress, StepError, Unsupported};
use serde_json::Value;

use super::child::AgentProgram;
use super::job::{preface, recap};
use super::{Agent, AgentSettings, Child, Job, Session};
use crate::process::Piece;

const MODEL: &str = "{{model}}";
const SESSION_ID: &str = "{{sessionId}}";

struct Plain {
    first: AgentProgram,
    resume: Option<AgentProgram>,
    model_argument: Option<String>,
    is_toolless: bool,
}

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    let resume = Some(&settings.resume_command).filter(|line| !line.is_empty());
    Ok(Box::new(Plain {
        first: AgentProgram::find(&settings.command, settings, root)?,
        resume: resume.map(|line| AgentProgram::find(line, settings, root)).transpose()?,
        model_argument: settings.model_argument.clone(),
        is_toolless: settings.toolless,
    }))
}

impl Agent for Plain {
    fn limits(&self) -> &'static [Ability] {
        if self.is_toolless { &[Ability::NoTools] } else { &[] }
    }

    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        let turns = job.earlier_turns().iter().map(|turn| (turn.user.clone(), turn.answer.clone()));
        let (turns, id) = (turns.collect(), job.session_id().map(String::from));
        Ok(Box::new(Conversation { agent: *self, job, id, turns, child: None }))
    }
}

struct Conversation {
    agent: Plain,
    job: Arc<Job>,
    id: Option<String>,
    turns: Vec<(String, Option<String>)>,
    child: Option<Child>,
}

impl Conversation {
    /// Gives the session's id and the answer, if there is a session and the program still has it.
    async fn resume(&mut self, message: &str) -> Result<Option<(String, String)>, StepError> {
        let (Some(resume), Some(id)) = (&self.agent.resume, self.id.clone()) else {
            return Ok(None);
        };
        let program = self.fill_in(resume, &id);
        let mut answer = String::new();
        match self.run(&program, message.into(), &mut answer).await {
            Ok(()) => Ok(Some((id, answer))),
            // A program that has begun to answer may have acted too, and must not do so twice.
            Err(error) if answer.trim().is_empty() && is_lost(&error, &id) => {
                self.job.warn_of_lost_session(&error.message).await;
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Starts a session with what was said so far, and gives its id and the answer.
    async fn begin(&mut self, message: &str) -> Result<(String, String), StepError> {
        let id = uuid::Uuid::new_v4().to_string();
        let turns = self.turns.iter().map(|(message, answer)| (&**message, answer.as_deref()));
        let input = preface([self.job.prompt.instructions(), recap(turns)], message);
        let mut answer = String::new();
        self.run(&self.fill_in(&self.agent.first, &id), input, &mut answer).await?;
        Ok((id, answer))
    }

    fn fill_in(&self, program: &AgentProgram, id: &str) -> AgentProgram {
        let (mut program, model) = (program.clone(), self.job.prompt.choice.model.as_deref());
        let places_model = program.arguments.iter().any(|argument| argument.contains(MODEL));
        for argument in &mut program.arguments {
            *argument = argument.replace(MODEL, model.unwrap_or_default()).replace(SESSION_ID, id);
        }
        if let Some((flag, model)) = self.agent.model_argument.as_deref().zip(model)
            && !places_model
            && !flag.is_empty()
        {
            program.arguments.extend([flag.into(), model.into()]);
        }
        program
    }

    async fn run(
        &mut self,
        program: &AgentProgram,
        input: String,
        answer: &mut String,
    ) -> Result<(), StepError> {
        let child = self.child.insert(program.spawn(&self.job, |_| {})?);
        child.write(input);
        child.close_input();
        let limit = self.job.step.limits().output_bytes;
        loop {
            match child.next().await? {
                Piece::Stdout(text) if answer.len() + text.len() > limit => {
                    let message =
                        format!("the answer is larger than the output limit of {limit} bytes");
                    return Err(StepError::new(ErrorKind::Limit, message));
                }
                Piece::Stdout(text) => {
                    answer.push_str(&text);
                    self.job.report(Progress::Answer(text)).await;
                }
                Piece::Stderr(text) => self.job.report(Progress::Stderr(text)).await,
                Piece::Exit(status) => break child.check(status)?,
            }
        }
        child.release();
        if let Some(child) = self.child.take() {
            child.report_invalid_bytes(&self.job).await;
        }
        Ok(())
    }
}

#[async_trait]
impl Session for Conversation {
    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let (id, answer) = match self.resume(message).await? {
            Some(resumed) => resumed,
            None => self.begin(message).await?,
        };
        if self.agent.resume.is_some() {
            let id = announced_id(&answer).unwrap_or(id);
            self.id = Some(id.clone());
            self.job.report(Progress::Session(id)).await;
        }
        self.turns.push((message.into(), Some(answer.clone())));
        Ok(answer)
    }

    fn child(&mut self) -> Option<&mut Child> {
        self.child.as_mut()
    }
}

/// Whether a program's complaint has a line that says that the session is not there.
fn is_lost(error: &StepError, id: &str) -> bool {
    const ABSENT: [&str; 9] = [
        "not found",
        "not find",
        "no such",
        "not exist",
        "unknown",
        "expired",
        "invalid session",
        "no conversation",
        "no session",
    ];
    let subjects = ["session", "conversation", "thread", &id.to_lowercase()];
    let complaint = error.message.to_lowercase();
    error.kind == ErrorKind::Exit
        && complaint.lines().any(|line| {
            let has_any = |words: &[&str]| words.iter().any(|word| line.contains(word));
            has_any(&subjects) && has_any(&ABSENT) || line.contains("no rollout found")
        })
}

/// The id that a program names in a line of JSON.
fn announced_id(output: &str) -> Option<String> {
    // The id becomes a command-line argument and a model may have written it, so only a plain word
    // is accepted.
    let is_word = |id: &&str| {
        id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find_map(|line| {
        let keys = ["sessionId", "session_id", "thread_id"];
        keys.iter().find_map(|&key| line[key].as_str()).filter(is_word).map(String::from)
    })
}
