//! A call of a tool, from its request to its result.
//!
//! From MCP revision 2026-07-28 on, a server asks a person by ending the request, and the client
//! sends it again with the answer. So a run has a task of its own, and can outlive the request that
//! started it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use md2_actions_core::Refusal;
use md2_actions_project::wording::activity;
use md2_actions_project::{Backpressure, Followed, Follower, Project, Runs};
use md2_actions_runner::{Answer, Control, Event, Question, QuestionKind};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, InputRequest, InputRequiredResult,
    ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use crate::elicitation;
use crate::results::failure;
use crate::tools::{Tool, Toolset};

/// After this long, a question that the client has not come back for is left waiting.
const PATIENCE: Duration = Duration::from_secs(60 * 60);
/// How often a call sends progress, even with no news. Clients give up after a silence of 30 to 60 s.
const HEARTBEAT: Duration = Duration::from_secs(10);
const INPUT_KEY: &str = "answer";

pub(super) struct Calls {
    project: Project,
    runs: Runs,
    /// The calls that wait for the client to send an answer, by their `requestState`.
    paused: Arc<Mutex<HashMap<String, (Call, Question)>>>,
}

struct Call {
    tool: Arc<Tool>,
    control: Control,
    follower: Follower,
    /// How many notifications of progress were sent, and the text of the last.
    notifications: u32,
    progress: String,
}

impl Calls {
    pub(super) fn new(project: Project, runs: Runs) -> Self {
        Self { project, runs, paused: Arc::default() }
    }

    pub(super) async fn answer(
        &self,
        toolset: &Toolset,
        params: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let invalid = |why: String| ErrorData::invalid_params(why, None);
        if let Some(state) = &params.request_state {
            let paused = self.paused.lock().remove(state);
            let (call, question) =
                paused.ok_or_else(|| invalid("no call waits with this `requestState`".into()))?;
            let result = params.input_responses.and_then(|mut all| all.remove(INPUT_KEY));
            let result = result.and_then(|reply| serde_json::from_value(reply).ok());
            settle(&call.control, &question, result.and_then(elicitation::answer));
            return self.attend(call, context).await;
        }
        let tool = toolset
            .find(&params.name)
            .ok_or_else(|| invalid(format!("there is no tool `{}`", params.name)))?;
        let starting = self.start(toolset, tool, params.arguments.unwrap_or_default(), context);
        match context.ct.run_until_cancelled(starting).await {
            Some(Ok(call)) => self.attend(call, context).await,
            Some(Err(refusal)) => Ok(failure(refusal).into()),
            None => Ok(failure("the call was cancelled").into()),
        }
    }

    async fn start(
        &self,
        toolset: &Toolset,
        tool: &Arc<Tool>,
        arguments: rmcp::model::JsonObject,
        context: &RequestContext<RoleServer>,
    ) -> Result<Call, Refusal> {
        let request =
            tool.request(arguments, &self.project)?.interactive(elicitation::is_offered(context));
        let run = self.project.runner().start(&toolset.catalog, request).await?;
        let control = run.control();
        let follower = self.runs.spawn(run, Backpressure::Skip);
        Ok(Call {
            tool: tool.clone(),
            control,
            follower,
            notifications: 0,
            progress: String::new(),
        })
    }

    /// Passes the run's news on, until it ends or needs another request.
    async fn attend(
        &self,
        mut call: Call,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let can_send_requests = context
            .protocol_version()
            .is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str());
        let control = &call.control.clone();
        let (mut forms, mut closed) = (elicitation::Forms::default(), Vec::<Question>::new());
        // Output is no progress to the client, so it must not put the heartbeat off.
        let mut heartbeat =
            tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        loop {
            // Any sooner, the run would stop to wait while the person fills in another form.
            if forms.is_empty() {
                closed.drain(..).for_each(|question| control.dismiss(&question));
            }
            let news = tokio::select! {
                () = context.ct.cancelled(), if !call.control.is_cancelled() => {
                    call.control.cancel();
                    continue;
                }
                Some((question, answer)) = forms.next() => {
                    match answer {
                        None if question.kind == QuestionKind::Question => closed.push(question),
                        answer => settle(control, &question, answer),
                    }
                    continue;
                }
                _ = heartbeat.tick() => {
                    call.report(context).await;
                    continue;
                }
                news = call.follower.next() => news.ok().flatten(),
            };
            match news.ok_or_else(|| ErrorData::internal_error("the run was lost", None))? {
                Followed::Event(Event::RunEnded { report, .. }) => {
                    forms.withdraw(&context.peer, None).await;
                    return Ok(call.tool.result(&report).into());
                }
                Followed::Closed(id) => {
                    closed.retain(|question| question.id != id);
                    forms.withdraw(&context.peer, Some(&id)).await;
                }
                Followed::Event(ref event) if let Some(text) = activity(event) => {
                    call.progress = text.into();
                    call.report(context).await;
                }
                Followed::Asked(_) if control.is_cancelled() => {}
                Followed::Asked(question)
                    if question.kind == QuestionKind::Turn || !elicitation::is_offered(context) =>
                {
                    control.dismiss(&question);
                }
                Followed::Asked(question) if can_send_requests => {
                    forms.show(&context.peer, question).await
                }
                Followed::Asked(question) => return Ok(self.pause(call, question).into()),
                _ => {}
            }
        }
    }

    fn pause(&self, call: Call, question: Question) -> InputRequiredResult {
        let request = InputRequest::Elicitation(elicitation::request(&question));
        let state = format!("{:032x}", fastrand::u128(..));
        self.paused.lock().insert(state.clone(), (call, question));
        let paused = self.paused.clone();
        let key = state.clone();
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            if let Some((call, question)) = paused.lock().remove(&key) {
                call.control.dismiss(&question);
            }
        });
        InputRequiredResult::new(Some([(INPUT_KEY.into(), request)].into()), Some(state))
    }
}

fn settle(control: &Control, question: &Question, answer: Option<Answer>) {
    match answer.and_then(|answer| question.accept(answer).ok()) {
        Some(answer) => {
            control.reply(&question.id, answer);
        }
        None => control.dismiss(question),
    }
}

impl Call {
    async fn report(&mut self, context: &RequestContext<RoleServer>) {
        self.notifications += 1;
        if let Some(token) =
            context.meta.get_progress_token().filter(|_| !context.ct.is_cancelled())
        {
            let progress = ProgressNotificationParam::new(token, self.notifications.into())
                .with_message(&self.progress);
            // A failure is ignored: if the client is gone, the server is about to end.
            let _ = context.peer.notify_progress(progress).await;
        }
    }
}
