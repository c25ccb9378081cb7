//! The executor and the tools that act out a kit's replies.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::pending;
use md2_actions_core::{Action, Body, Catalog, ToolLimit};
use parking_lot::Mutex;
use serde_json::Value;

use super::FakeClock;
use super::reply::{Act, Ending, Reply, Turn};
use crate::flow::{Answer, Task};
use crate::plan::text_of;
use crate::watched::race;
use crate::{
    Call, Clock, ErrorKind, Executor, Next, Output, Progress, Step, StepError, Support,
    ToolBackend, ToolCall, ToolError, ToolInfo, ToolOutcome, Tools, Unsupported,
};

/// Who gives a reply.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Action(String),
    Tool(String),
}

#[derive(Debug, Default)]
pub(super) struct Part {
    pub(super) replies: VecDeque<Reply>,
    pub(super) fallback: Option<Reply>,
}

#[derive(Debug, Default)]
pub(super) struct Script {
    pub(super) clock: FakeClock,
    pub(super) parts: Mutex<HashMap<Role, Part>>,
    pub(super) answers: Mutex<HashMap<String, VecDeque<Answer>>>,
    pub(super) calls: Mutex<Vec<Call>>,
    /// The first thing that happened off script. A panic would only fail the step.
    pub(super) mistake: Mutex<Option<String>>,
}

impl Script {
    fn reply_of(&self, role: &Role) -> Option<Reply> {
        let mut parts = self.parts.lock();
        let part = parts.get_mut(role)?;
        part.replies.pop_front().or_else(|| part.fallback.clone())
    }

    /// Notes a mistake. The error's kind ends the run, whatever retries are left.
    fn off_script(&self, mistake: String) -> StepError {
        self.mistake.lock().get_or_insert(mistake);
        StepError::new(ErrorKind::Cancelled, "off script")
    }

    async fn perform(&self, call: &Call, step: &Step) -> Result<Output, StepError> {
        let id = &call.action.id;
        let Some(Reply(turns)) = self.reply_of(&Role::Action(id.clone())) else {
            return Err(self.off_script(format!("no reply is scripted for this call of `{id}`")));
        };
        for Turn { acts, ending } in turns {
            for act in acts {
                self.act(act, step).await;
            }
            let answer = match (ending, call.command()) {
                (Ending::Hang, _) => pending().await,
                (Ending::Succeed(output), Some(_)) => {
                    step.report(Progress::Stdout(text_of(&output))).await;
                    return Ok(Output::Streamed);
                }
                (Ending::Fail(output), Some(_)) => {
                    step.report(Progress::Stdout(text_of(&output))).await;
                    return Err(StepError::exit(1));
                }
                (Ending::Fail(why), None) => {
                    return Err(StepError::new(ErrorKind::Agent, text_of(&why)));
                }
                (Ending::Succeed(answer), None) => text_of(&answer),
            };
            step.report(Progress::Answer(answer.clone())).await;
            if step.end_turn(&answer).await == Next::Finish {
                return Ok(answer.into());
            }
        }
        Err(self.off_script(format!("no reply is scripted for this turn of `{id}`")))
    }

    async fn act(&self, act: Act, step: &Step) {
        match act {
            Act::Wait(time) => self.clock.sleep(time).await,
            Act::Use(usage) => step.report(Progress::Usage(usage)).await,
            // An agent is told of an error, and goes on.
            Act::CallTool(name, input) => drop(step.call_tool(&name, input).await),
            Act::AskToUse(name, input) => {
                let id = name.clone();
                let allowed = step.approve(&name, input.clone()).await;
                let outcome = if allowed { ToolOutcome::Completed } else { ToolOutcome::Denied };
                step.report(Progress::ToolCall { id: id.clone(), name, input }).await;
                step.report(Progress::ToolResult { id, outcome, output: Value::Null }).await;
            }
        }
    }

    /// A stand-in for every tool that the catalog names.
    pub(super) fn tools(self: &Arc<Self>, catalog: &Catalog) -> Tools {
        let ids = tool_ids(catalog);
        let backend = |prefix: String| StandIns {
            script: self.clone(),
            names: ids.iter().filter_map(|id| Some(id.strip_prefix(&prefix)?.into())).collect(),
            prefix,
        };
        let custom = Tools::new().backend(backend(String::new()));
        let servers = catalog.host().tool_servers();
        servers.fold(custom, |tools, server| tools.server(server, backend(format!("{server}/"))))
    }
}

/// The commands, prompts and tool calls that flows have in place.
pub(super) fn in_place(catalog: &Catalog) -> impl Iterator<Item = &Arc<Action>> {
    let steps =
        catalog.actions().filter_map(|action| action.flow()).flat_map(|flow| flow.all_steps());
    steps.filter_map(|step| match &step.task {
        Task::InPlace(action) => Some(action),
        _ => None,
    })
}

/// Each tool that the catalog names, as `name`, `server/name` or `plugin/name`.
pub(super) fn tool_ids(catalog: &Catalog) -> BTreeSet<String> {
    let mut ids: BTreeSet<_> = catalog.plugin_tools().map(|tool| tool.id()).collect();
    for action in catalog.actions().chain(in_place(catalog)) {
        match &action.body {
            Body::Tool(body) => ids.extend([body.tool.clone()]),
            Body::Agent(agent) if let ToolLimit::Only(names) = &agent.tools => {
                ids.extend(names.iter().map(ToString::to_string));
            }
            _ => {}
        }
    }
    ids
}

#[async_trait]
impl Executor for Script {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        Ok(call.needs().into_iter().collect())
    }

    async fn execute(&self, call: Call, step: Step) -> Result<Output, StepError> {
        self.calls.lock().push(call.clone());
        let cancelled = step.cancelled().map(|()| Err(StepError::cancelled()));
        race(self.perform(&call, &step), cancelled).await
    }
}

struct StandIns {
    script: Arc<Script>,
    /// What makes a name an id: a server's name and a slash, or nothing.
    prefix: String,
    names: Vec<String>,
}

#[async_trait]
impl ToolBackend for StandIns {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(self.names.iter().map(|name| ToolInfo::new(name, "")).collect())
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        let id = format!("{}{}", self.prefix, call.name);
        let reply = self.script.reply_of(&Role::Tool(id.clone()));
        let Some(Turn { acts, ending }) = reply.and_then(|reply| reply.0.into_iter().next()) else {
            let mistake = format!("no reply is scripted for this call of the tool `{id}`");
            return Err(self.script.off_script(mistake).into());
        };
        for act in acts {
            match act {
                Act::Wait(time) => self.script.clock.sleep(time).await,
                _ => drop(self.script.off_script(format!("the tool `{id}` cannot use tools"))),
            }
        }
        match ending {
            Ending::Succeed(result) => Ok(result),
            Ending::Fail(why) => Err(ToolError::new(text_of(&why))),
            Ending::Hang => pending().await,
        }
    }
}
