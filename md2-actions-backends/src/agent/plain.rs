//! Any program: the prompt goes to its stdin, and its stdout is the answer. Each turn is a process.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_runner::{Ability, ErrorKind, Progress, StepError, Unsupported};
use serde_json::Value;

use super::child::Program;
use super::job::{preface, recap};
use super::{Agent, AgentSettings, Child, Job, Session};
use crate::process::Piece;

const MODEL: &str = "{{model}}";
const SESSION_ID: &str = "{{sessionId}}";

struct Plain {
    first: Program,
    resume: Option<Program>,
    model_argument: Option<String>,
    is_toolless: bool,
}

pub(super) fn prepare(
    settings: &AgentSettings,
    root: &Path,
) -> Result<Box<dyn Agent>, Unsupported> {
    let resume = Some(&settings.resume_command).filter(|line| !line.is_empty());
    Ok(Box::new(Plain {
        first: Program::find(&settings.command, root)?,
        resume: resume.map(|line| Program::find(line, root)).transpose()?,
        model_argument: settings.model_argument.clone(),
        is_toolless: settings.toolless,
    }))
}

impl Agent for Plain {
    fn limits(&self) -> &'static [Ability] {
        if self.is_toolless { &[Ability::NoTools] } else { &[] }
    }

    fn start(self: Box<Self>, job: Arc<Job>) -> Result<Box<dyn Session>, StepError> {
        let turns = job.earlier_turns().iter().map(|it| (it.user.clone(), it.answer.clone()));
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
    fn fill_in(&self, program: &Program, id: &str) -> Program {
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

    async fn run(&mut self, program: &Program, input: String) -> Result<String, StepError> {
        let child = self.child.insert(program.spawn(&self.job.folder, |_| {})?);
        child.write(input);
        child.close_input();
        let (mut answer, limit) = (String::new(), self.job.step.limits().output_bytes);
        loop {
            match child.next().await? {
                Piece::Stdout(text) if answer.len() + text.len() > limit => {
                    let message =
                        format!("the answer is larger than the output limit of {limit} bytes");
                    return Err(StepError::new(ErrorKind::Limit, message));
                }
                Piece::Stdout(text) => {
                    answer += &text;
                    self.job.report(Progress::Answer(text)).await;
                }
                Piece::Stderr(text) => self.job.report(Progress::Stderr(text)).await,
                Piece::Exit(status) => break child.check(status)?,
            }
        }
        child.release();
        self.child = None;
        Ok(answer)
    }
}

#[async_trait]
impl Session for Conversation {
    async fn turn(&mut self, message: &str) -> Result<String, StepError> {
        let id = self.id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let (program, input) = match &self.agent.resume {
            Some(resume) if self.id.is_some() => (resume, message.to_owned()),
            _ => {
                let recap = recap(self.turns.iter().map(|(it, answer)| (&**it, answer.as_deref())));
                (&self.agent.first, preface([self.job.prompt.instructions(), recap], message))
            }
        };
        let answer = self.run(&self.fill_in(program, &id), input).await?;
        if self.agent.resume.is_some() {
            let id = announced_id(&answer).unwrap_or(id);
            self.job.report(Progress::Session(self.id.insert(id).clone())).await;
        } else {
            self.turns.push((message.into(), Some(answer.clone())));
        }
        Ok(answer)
    }

    fn child(&mut self) -> Option<&mut Child> {
        self.child.as_mut()
    }
}

/// The id that a program names in a line of JSON.
fn announced_id(output: &str) -> Option<String> {
    // It becomes an argument, and a model may have written it.
    let is_word = |id: &&str| {
        id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find_map(|line| {
        let keys = ["sessionId", "session_id", "thread_id"];
        keys.iter().find_map(|&key| line[key].as_str()).filter(is_word).map(String::from)
    })
}
