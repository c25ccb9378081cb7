//! The executor that all agent protocols share. It handles turns, cancellation and hiding API keys.

use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_plugin::{
    Ability, Call, ErrorKind, Executor, Next, Output, Prompt, Step, StepError, Support, Unsupported,
};

use super::{Agent, AgentSettings, Job, Protocol, Session, failure, login, thinking};

pub(super) struct Driver {
    pub(super) settings: AgentSettings,
    pub(super) root: PathBuf,
}

impl Driver {
    fn prepare<'a>(&self, call: &'a Call) -> Result<(Box<dyn Agent>, &'a Prompt), Unsupported> {
        let prompt = call.prompt().ok_or_else(|| Unsupported::new("an agent runs only prompts"))?;
        if let Some((key, fault)) = self.settings.faults().first() {
            let name = &self.settings.name;
            return Err(Unsupported::new(format!(
                "the agent `{name}` has a fault at `{key}`: {fault}"
            )));
        }
        Ok((self.agent()?, prompt))
    }

    fn agent(&self) -> Result<Box<dyn Agent>, Unsupported> {
        match self.settings.effective_protocol() {
            #[cfg(feature = "acp")]
            Protocol::Acp => super::acp::prepare(&self.settings, &self.root),
            #[cfg(feature = "api")]
            Protocol::Api => super::api::prepare(&self.settings, &self.root),
            #[cfg(feature = "claude")]
            Protocol::Claude => super::claude::prepare(&self.settings, &self.root),
            #[cfg(feature = "codex")]
            Protocol::Codex => super::codex::prepare(&self.settings, &self.root),
            #[cfg(feature = "plain")]
            Protocol::Plain => super::plain::prepare(&self.settings, &self.root),
            Protocol::Other(name) => {
                Err(Unsupported::new(format!("the protocol `{name}` is no stock one")))
            }
            #[allow(unreachable_patterns, reason = "it is, with every feature on")]
            protocol => Err(Unsupported::new(format!(
                "the agent `{}` needs the feature `{protocol}`, and this program was built without it",
                self.settings.name
            ))),
        }
    }
}

#[async_trait]
impl Executor for Driver {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        let limits = self.prepare(call)?.0.limits();
        // Even an API agent supports `Environment`: it runs no program that could lack the
        // variables.
        let always = [Ability::Turns, Ability::Continue, Ability::Environment];
        Ok(limits.iter().copied().chain(always).collect())
    }

    async fn execute(&self, mut call: Call, step: Step) -> Result<Output, StepError> {
        call.withheld_env.retain(|name| !login::is_login(name, &self.settings));
        let (agent, prompt) = self
            .prepare(&call)
            .map_err(|refusal| StepError::new(ErrorKind::Start, refusal.reason))?;
        let job = Arc::new(Job::new(prompt, &call, step, agent.secrets()));
        let mut session = agent.start(job.clone())?;
        let result = tokio::select! {
            biased;
            () = job.step.cancelled() => Err(StepError::cancelled()),
            result = converse(&mut *session, &job) => result,
        };
        if job.step.is_cancelled() {
            session.interrupt().await;
        }
        if let Some(child) = session.child() {
            if result.is_ok() { child.finish().await } else { child.stop().await }
        }
        job.end_message().await;

        result.map(Output::Text).map_err(|mut error| {
            job.secrets.hide(&mut error.message);
            error
        })
    }
}

async fn converse(session: &mut dyn Session, job: &Job) -> Result<String, StepError> {
    session.open().await?;
    let mut message = job.prompt.text.clone();
    loop {
        // A budget may have run out with the last turn.
        if job.step.is_cancelled() {
            return Err(StepError::cancelled());
        }
        let said = session.turn(&message).await?;
        job.end_message().await;
        if job.has_untold_reasons() {
            job.note("telling the agent why its call was denied").await;
            message = job.take_untold_reasons();
            continue;
        }
        let mut answer = thinking::answer_of(&said)
            .ok_or_else(|| failure("the model gave no answer: its `<think>` was never closed"))?
            .to_owned();
        job.secrets.hide_own(&mut answer);
        let death = async {
            match session.child() {
                Some(child) if job.prompt.live => child.death().await,
                _ => pending().await,
            }
        };
        let next = tokio::select! {
            biased;
            next = job.step.end_turn(&answer) => next,
            error = death => return Err(error),
        };
        match next {
            Next::Message(text) => message = text,
            Next::Finish if job.step.is_cancelled() => return Err(StepError::cancelled()),
            Next::Finish => return Ok(answer),
        }
    }
}
