//! The executor and the tools that act out a kit's replies.

use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::pending;
use md2_actions_core::text::{nearest, text_of};
use md2_actions_core::{Host, Kind};
use serde_json::Value;

use super::log::{Position, is_called, is_in_branch};
use super::race;
use super::reply::{Act, Computed, Ending, Reply, ReplyTurn};
use super::script::{Script, Target, about_replies};
use super::suite::Asker;
use crate::policy::ApprovalRequest;
use crate::{
    Call, Clock, Control, ErrorKind, Executor, Next, Output, Progress, Step, StepError, Support,
    ToolBackend, ToolCall, ToolError, ToolInfo, ToolOutcome, Tools, Unsupported,
};

/// How long a `cancel` reply waits before it cancels. Other branches end sooner, unless their
/// replies are delayed.
const BEFORE_A_CANCEL: Duration = Duration::from_millis(100);

/// Long enough for many of the random delays of a seed, and too short for a timeout.
const BETWEEN_TURNS: Duration = Duration::from_micros(100);

impl Script {
    async fn perform(&self, call: &Call, step: &Step) -> Result<Output, StepError> {
        let (id, attempt) =
            (&call.action.id, call.attempt.as_ref().map_or("", |attempt| &attempt.id));
        let target = Target::Step(id.clone());
        let position =
            self.log.lock().send_call(attempt, call, &self.world.folder_of(&call.context));
        self.wait_for_turn(&target, &position).await;
        let Some(Reply(turns)) =
            self.reply(&target, Asker::Program(&call.action), attempt, position)
        else {
            let mistake = format!("no reply is scripted for this call of `{id}`");
            return Err(self.off_script(&target, mistake));
        };
        self.take_a_moment().await;
        let mut turns = VecDeque::from(turns);
        while let Some(mut turn) = turns.pop_front() {
            if let Ending::OfCall(compute) = &turn.ending {
                let computed = self.compute(&target, compute, call)?;
                turns = turn.replaced_by(computed).into_iter().chain(turns).collect();
                continue;
            }
            let person =
                turn.person.take().filter(|_| call.prompt().is_some_and(|prompt| prompt.live));
            let answer = self.take_turn(turn, call, step, &target).await?;
            if call.command().is_some() {
                return Ok(Output::Streamed);
            }
            match person {
                Some(Next::Message(text)) => self.control_of(call.attempt.as_ref()).send(text),
                Some(Next::Finish) => self.control_of(call.attempt.as_ref()).finish(),
                None => {}
            }
            if step.end_turn(&answer).await == Next::Finish {
                if let Some(unused) = turns.front().filter(|_| !step.is_cancelled()) {
                    let message = format!("a later turn of `{id}` was not used: {}", unused.ending);
                    let help = "only an interactive run of a `streaming` action, or an answer of the wrong type, leads to one";
                    self.unused_turns.lock().push(about_replies(id, message).with_help(help));
                }
                return Ok(answer.into());
            }
        }
        Err(self.off_script(&target, format!("no reply is scripted for this turn of `{id}`")))
    }

    /// Returns what was printed or answered.
    async fn take_turn(
        &self,
        ReplyTurn { acts, ending, exit_code, .. }: ReplyTurn,
        call: &Call,
        step: &Step,
        target: &Target,
    ) -> Result<String, StepError> {
        for act in acts {
            self.act(act, step).await;
        }
        let (text, code) = match ending {
            Ending::Succeed(output) => (text_of(&output), exit_code.unwrap_or(0)),
            Ending::Fail(output) => (text_of(&output), exit_code.unwrap_or(1)),
            Ending::Hang => pending().await,
            Ending::Break(why) => return Err(StepError::new(ErrorKind::Other, why)),
            Ending::Cancel => self.cancel(&self.control_of(call.attempt.as_ref())).await,
            _ => {
                let mistake =
                    format!("`{}` is no tool, so its reply cannot be one's", target.name());
                return Err(self.off_script(target, mistake));
            }
        };
        match (call.command(), code) {
            (Some(_), _) => step.report(Progress::Stdout(text.clone())).await,
            (None, 0) => step.report(Progress::Answer(text.clone())).await,
            (None, _) if text.is_empty() && exit_code.is_some() => {}
            (None, _) => {
                let mut error = StepError::new(ErrorKind::Agent, text);
                error.exit_code = exit_code;
                return Err(error);
            }
        }
        if code == 0 { Ok(text) } else { Err(StepError::exit(code)) }
    }

    async fn act(&self, act: Act, step: &Step) {
        match act {
            Act::Wait(time) => self.wait(time).await,
            Act::Use(usage) => step.report(Progress::Usage(usage)).await,
            Act::Print(text) => step.report(Progress::Stdout(text)).await,
            Act::PrintError(text) => step.report(Progress::Stderr(text)).await,
            Act::Change(files) => step.report(Progress::FilesChanged(files)).await,
            // An agent is told of an error, and goes on.
            Act::CallTool(name, input) => {
                self.check_spelling(&name, step);
                drop(step.call_tool(&name, input).await);
            }
            Act::AskToUse(name, input) => {
                let id = name.clone();
                let allowed = step
                    .request_approval(ApprovalRequest::new(&name, input.clone()))
                    .await
                    .approved;
                let outcome = if allowed { ToolOutcome::Completed } else { ToolOutcome::Denied };
                step.report(Progress::ToolCall { id: id.clone(), name, input }).await;
                step.report(Progress::ToolResult { id, outcome, output: Value::Null }).await;
            }
        }
    }

    /// A reply may call a tool that its agent lacks, to see it denied. A slip for one that it has is
    /// a mistake.
    fn check_spelling(&self, name: &str, step: &Step) {
        let offered = || step.tools().iter().map(|tool| tool.info.name.as_str());
        if offered().all(|offered| offered != name)
            && !self.known_names.tools.iter().any(|id| is_called(id, name))
            && let Some(meant) = nearest(name, offered())
        {
            let mistake =
                format!("a reply calls `{name}`, which is no tool; did you mean `{meant}`?");
            self.off_script(&Target::Tool(name.into()), mistake);
        }
    }

    async fn wait_for_turn(&self, target: &Target, position: &Position) {
        if let Some(queue) = self.queue.get() {
            queue.pass(position, &self.clock, Duration::from_nanos(1)).await;
        } else if is_in_branch(position) && self.takes_turns(target) {
            self.listed_queue.pass(position, &self.clock, BETWEEN_TURNS).await;
        }
    }

    /// Lets fake time pass, except with a queue, where a delay would let later calls go first.
    async fn wait(&self, time: Duration) {
        if self.queue.get().is_none() {
            self.clock.sleep(time).await;
        }
    }

    /// If the kit has a seed, sleeps for a tiny random time, to vary the order in which branches end.
    async fn take_a_moment(&self) {
        let nanos = self.dice.lock().as_mut().map(|dice| dice.u64(1..1000));
        if let Some(nanos) = nanos {
            self.clock.sleep(Duration::from_nanos(nanos)).await;
        }
    }

    /// Cancels the run repeatedly until the calling step is stopped. If several branches do this at
    /// once, only one of them cancels in each round.
    async fn cancel<T>(&self, control: &Control) -> T {
        loop {
            let was_cancelled = control.is_cancelled();
            self.clock.sleep(BEFORE_A_CANCEL).await;
            if was_cancelled { control.force_cancel() } else { control.cancel() }
        }
    }

    fn compute<C>(
        &self,
        target: &Target,
        compute: &Computed<C>,
        call: &C,
    ) -> Result<Reply, StepError> {
        catch_unwind(AssertUnwindSafe(|| (compute.0.0)(call))).map_err(|_| {
            self.off_script(target, format!("computing the reply of `{}` panicked", target.name()))
        })
    }

    /// Records a call, and acts out its reply. `None` if it has none, and a real tool can take it.
    async fn call_tool(
        &self,
        id: &str,
        call: &ToolCall,
        is_real: bool,
    ) -> Option<Result<Value, ToolError>> {
        let attempt = call.attempt.as_ref().map_or("", |attempt| &attempt.id);
        let step = call.attempt.as_ref().map(|attempt| &*attempt.action);
        let step = step.filter(|step| self.known_names.kind_of(step) == Some(Kind::Tool));
        let position = self.log.lock().send(attempt, step, Some(id), call.input.clone());
        // A tool action without replies of its own takes those of its tool.
        let (own, shared) = (step.map(|step| Target::Step(step.into())), Target::Tool(id.into()));
        let parts = || self.parts.lock();
        let target = own.filter(|own| parts().contains_key(own) || !parts().contains_key(&shared));
        let target = target.unwrap_or(shared);
        if is_real && !parts().contains_key(&target) && self.replay.lock().is_none() {
            return None;
        }
        Some(self.act_as_tool(id, call, target, position).await)
    }

    async fn act_as_tool(
        &self,
        id: &str,
        call: &ToolCall,
        target: Target,
        position: Position,
    ) -> Result<Value, ToolError> {
        let attempt = call.attempt.as_ref().map_or("", |attempt| &attempt.id);
        self.wait_for_turn(&target, &position).await;
        let mut turns = self
            .reply(&target, Asker::Tool(call), attempt, position)
            .map(|reply| reply.0)
            .unwrap_or_default();
        self.take_a_moment().await;
        loop {
            let Some(turn) = turns.into_iter().next() else {
                let mistake = format!("no reply is scripted for this call of the tool `{id}`");
                return Err(self.off_script(&target, mistake).into());
            };
            let Ending::OfToolCall(compute) = &turn.ending else {
                return self.end_tool_call(turn, id, call, &target).await;
            };
            let computed = self.compute(&target, compute, call)?;
            turns = turn.replaced_by(computed);
        }
    }

    async fn end_tool_call(
        &self,
        turn: ReplyTurn,
        id: &str,
        call: &ToolCall,
        target: &Target,
    ) -> Result<Value, ToolError> {
        let cannot = |what| self.off_script(target, format!("the tool `{id}` cannot {what}"));
        for act in turn.acts {
            match act {
                Act::Wait(time) => self.wait(time).await,
                Act::CallTool(..) | Act::AskToUse(..) => drop(cannot("use tools")),
                _ => drop(cannot("print, report usage or change files")),
            }
        }
        match turn.ending {
            _ if turn.exit_code.is_some() => Err(cannot("have an exit code").into()),
            Ending::Succeed(result) => Ok(result),
            Ending::Fail(why) => Err(ToolError::new(text_of(&why))),
            Ending::Hang => pending().await,
            Ending::Cancel => self.cancel(&self.control_of(call.attempt.as_ref())).await,
            _ => Err(cannot("take `Reply::from_call`; use `from_tool_call`").into()),
        }
    }

    /// A stand-in for every tool that the catalog names, and then the `real` tools behind a gate.
    pub(super) fn tools(self: &Arc<Self>, host: &Host, real: Tools) -> Tools {
        let gate = |server: Option<&str>, real| {
            let prefix = server.map(|server| format!("{server}/")).unwrap_or_default();
            let info = |id: &String| {
                let name = id.strip_prefix(&prefix)?;
                Some(host.tool_spec(id).map_or_else(|| ToolInfo::new(name, ""), ToolInfo::from))
            };
            let stand_ins = self.known_names.tools.iter().filter_map(info).collect();
            Gate { script: self.clone(), stand_ins, prefix, real }
        };
        let custom = Tools::new().backend(gate(None, None));
        let stand_ins = host
            .tool_servers()
            .fold(custom, |tools, server| tools.server(server, gate(Some(server), None)));
        stand_ins.merge(real.wrap(|server, backend| Arc::new(gate(server, Some(backend)))))
    }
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

/// What each call of a tool passes, so that it is recorded, and gets its scripted reply.
struct Gate {
    script: Arc<Script>,
    /// What turns a tool's name into its id: the server's name and a slash, or nothing.
    prefix: String,
    /// What it lists if it has no real backend.
    stand_ins: Vec<ToolInfo>,
    real: Option<Arc<dyn ToolBackend>>,
}

#[async_trait]
impl ToolBackend for Gate {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        match &self.real {
            Some(real) => real.list().await,
            None => Ok(self.stand_ins.clone()),
        }
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        let id = format!("{}{}", self.prefix, call.name);
        match (self.script.call_tool(&id, &call, self.real.is_some()).await, &self.real) {
            (Some(scripted), _) => scripted,
            (None, real) => {
                real.as_ref().expect("only a real tool goes without a reply").call(call).await
            }
        }
    }

    fn withhold(&self, secret_names: &BTreeSet<String>) {
        self.real.iter().for_each(|real| real.withhold(secret_names));
    }

    async fn shutdown(&self) {
        if let Some(real) = &self.real {
            real.shutdown().await;
        }
    }
}
