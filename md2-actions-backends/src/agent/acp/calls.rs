//! The agent's own tool calls, which arrive in pieces, and its requests to make them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol_schema::v1::{
    RequestPermissionRequest, ToolCall, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use md2_actions_core::PermissionMode;
use md2_actions_runner::{Progress, ToolOutcome};
use serde_json::{Value, json};

use super::permission::{Question, permission_reply};
use crate::agent::{Approvals, Job, bridge};

/// The calls of the current turn.
pub(super) struct Calls {
    job: Arc<Job>,
    calls: HashMap<ToolCallId, Call>,
    pub(super) approvals: Approvals,
}

struct Call {
    state: ToolCall,
    /// The tool's name, or else the call's first title. The title changes while the call runs.
    name: String,
    is_reported: bool,
    has_ended: bool,
    is_denied: Arc<AtomicBool>,
    /// The id of the agent's latest request for permission to make this call.
    request: Option<Value>,
}

impl Calls {
    pub(super) fn new(job: Arc<Job>) -> Self {
        Self { job, calls: HashMap::new(), approvals: Approvals::default() }
    }

    pub(super) async fn update(&mut self, update: ToolCallUpdate) {
        if let Some(ToolCallStatus::Completed | ToolCallStatus::Failed) = update.fields.status
            && let Some(Call { request: Some(request), .. }) = self.calls.get(&update.tool_call_id)
        {
            self.approvals.withdraw(request).await;
        }
        let job = self.job.clone();
        let call = self.merge(update);
        let outcome = match call.state.status {
            _ if call.has_ended || call.is_gated(&job) => return,
            // Its input is not complete yet.
            ToolCallStatus::Pending => return,
            ToolCallStatus::Completed => Some(ToolOutcome::Completed),
            ToolCallStatus::Failed if call.is_denied.load(Ordering::Relaxed) => {
                Some(ToolOutcome::Denied)
            }
            ToolCallStatus::Failed => Some(ToolOutcome::Failed),
            _ => None,
        };
        call.announce(&job).await;
        if let Some(outcome) = outcome {
            call.has_ended = true;
            let output = call.state.raw_output.take().unwrap_or_else(|| json!(call.state.content));
            job.report(Progress::ToolResult {
                id: call.state.tool_call_id.to_string(),
                outcome,
                output,
            })
            .await;
        }
    }

    /// Reports the call, and returns a future of the reply, which may wait for a person to decide.
    pub(super) async fn permission(
        &mut self,
        id: Value,
        request: RequestPermissionRequest,
    ) -> impl Future<Output = Option<Value>> + use<> {
        let job = self.job.clone();
        let call = self.merge(request.tool_call);
        call.request = Some(id.clone());
        let is_gated = call.is_gated(&job);
        if !is_gated {
            call.announce(&job).await;
        }
        let question = Question {
            needs_no_approval: is_gated || job.permission_mode() == PermissionMode::FullAccess,
            tool: call.name.clone(),
            input: call.input(),
            options: request.options,
            is_denied: call.is_denied.clone(),
            job,
        };
        let choice = self.approvals.open(id, question.decide());
        // A request that was withdrawn needs a reply too.
        async { Some(permission_reply(choice.await.flatten())) }
    }

    /// Forgets the turn's calls. Returns whether one of them was denied.
    pub(super) async fn end_turn(&mut self) -> bool {
        self.approvals.withdraw_all().await;
        self.calls.drain().any(|(_, call)| call.is_denied.load(Ordering::Relaxed))
    }

    fn merge(
        &mut self,
        ToolCallUpdate { tool_call_id: id, fields, .. }: ToolCallUpdate,
    ) -> &mut Call {
        let call = self.calls.entry(id.clone()).or_insert_with(|| Call {
            state: ToolCall::new(id, ""),
            name: fields.name.clone().or(fields.title.clone()).unwrap_or_else(|| "tool".into()),
            is_reported: false,
            has_ended: false,
            is_denied: Arc::default(),
            request: None,
        });
        call.state.update(fields);
        call
    }
}

impl Call {
    /// Whether this calls one of the runner's tools. The kind is checked too, because a command's
    /// title is its text, which the model could make look like one of our tool names.
    fn is_gated(&self, job: &Job) -> bool {
        self.state.kind == ToolKind::Other && bridge::serves(job, &self.name)
    }

    fn input(&self) -> Value {
        self.state.raw_input.clone().unwrap_or_else(|| json!({ "title": self.state.title }))
    }

    async fn announce(&mut self, job: &Job) {
        if !std::mem::replace(&mut self.is_reported, true) {
            let (id, name) = (self.state.tool_call_id.to_string(), self.name.clone());
            job.report(Progress::ToolCall { id, name, input: self.input() }).await;
        }
    }
}
