//! The agent's own tool calls, which arrive in pieces, and its requests to make them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol_schema::v1::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, ToolCall, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolKind,
};
use md2_actions_core::PermissionMode;
use md2_actions_runner::{Progress, ToolOutcome};
use serde_json::{Value, json};

use crate::agent::{Job, bridge};

/// The calls of the current turn.
pub(super) struct Calls {
    job: Arc<Job>,
    calls: HashMap<ToolCallId, Call>,
}

struct Call {
    state: ToolCall,
    /// Its title changes as it goes, and the first is closest to a name.
    name: String,
    is_reported: bool,
    has_ended: bool,
    is_denied: Arc<AtomicBool>,
}

impl Calls {
    pub(super) fn new(job: Arc<Job>) -> Self {
        Self { job, calls: HashMap::new() }
    }

    pub(super) async fn update(&mut self, update: ToolCallUpdate) {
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

    /// Reports the call, and returns the decision on it, which may take a person's time.
    pub(super) async fn permission(
        &mut self,
        request: RequestPermissionRequest,
    ) -> impl Future<Output = Value> + use<> {
        let job = self.job.clone();
        let call = self.merge(request.tool_call);
        let is_gated = call.is_gated(&job);
        if !is_gated {
            call.announce(&job).await;
        }
        let (name, input, is_denied) = (call.name.clone(), call.input(), call.is_denied.clone());
        async move {
            let is_allowed = is_gated
                || job.permission_mode() == PermissionMode::FullAccess
                || job.approve(&name, input).await;
            is_denied.store(!is_allowed, Ordering::Relaxed);
            // The host answered for this call only, so an option for good would say too much.
            let kind = if is_allowed {
                PermissionOptionKind::AllowOnce
            } else {
                PermissionOptionKind::RejectOnce
            };
            let outcome = match request.options.into_iter().find(|option| option.kind == kind) {
                Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                    option.option_id,
                )),
                None => RequestPermissionOutcome::Cancelled,
            };
            json!(RequestPermissionResponse::new(outcome))
        }
    }

    /// Forgets the turn's calls. Returns whether one of them was denied.
    pub(super) fn end_turn(&mut self) -> bool {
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
        });
        call.state.update(fields);
        call
    }
}

impl Call {
    /// A command's title is its text, which the model could make look like one of our names.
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
