//! The agent's own tool calls, which arrive in pieces, and its requests to make them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use md2_actions_core::PermissionMode;
use md2_actions_plugin::{Progress, ToolOutcome};
use serde_json::{Map, Value, json};

use super::config::{items, text};
use super::permission::{PermissionRequest, Question, permission_reply};
use crate::agent::{Approvals, Job, bridge};

/// The protocol's kinds of tool. Any other kind means `other`.
const KINDS: [&str; 9] =
    ["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"];

/// The calls of the current turn.
pub(super) struct Calls {
    job: Arc<Job>,
    calls: HashMap<String, Call>,
    pub(super) approvals: Approvals,
}

struct Call {
    id: String,
    /// The latest value that the agent has sent for each field.
    state: Map<String, Value>,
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

    pub(super) async fn update(&mut self, update: &Value) {
        let Some(id) = update["toolCallId"].as_str() else { return };
        if let Some("completed" | "failed") = update["status"].as_str()
            && let Some(Call { request: Some(request), .. }) = self.calls.get(id)
        {
            self.approvals.withdraw(request).await;
        }
        let job = self.job.clone();
        let call = self.merge(id, update);
        let outcome = match call.text("status") {
            _ if call.has_ended || call.is_gated(&job) => return,
            "in_progress" => None,
            "completed" => Some(ToolOutcome::Completed),
            "failed" if call.is_denied.load(Ordering::Relaxed) => Some(ToolOutcome::Denied),
            "failed" => Some(ToolOutcome::Failed),
            // It is pending, so its input is not complete yet.
            _ => return,
        };
        call.announce(&job).await;
        if let Some(outcome) = outcome {
            call.has_ended = true;
            let output = call.state.remove("rawOutput").or_else(|| call.state.remove("content"));
            let output = output.unwrap_or_else(|| json!([]));
            job.report(Progress::ToolResult { id: id.into(), outcome, output }).await;
        }
    }

    /// Reports the call, and returns a future of the reply, which may wait for a person to decide.
    pub(super) async fn permission(
        &mut self,
        id: Value,
        request: PermissionRequest,
    ) -> impl Future<Output = Option<Value>> + use<> {
        let job = self.job.clone();
        let call = self.merge(&request.tool_call.tool_call_id, &request.tool_call.fields);
        call.request = Some(id.clone());
        let is_gated = call.is_gated(&job);
        if !is_gated {
            call.announce(&job).await;
        }
        let question = Question {
            needs_no_approval: is_gated
                || call.is_in_run_folder(&job)
                || job.permission_mode() == PermissionMode::FullAccess,
            tool: call.name.clone(),
            input: call.input_to_approve(),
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

    fn merge(&mut self, id: &str, update: &Value) -> &mut Call {
        let call = self.calls.entry(id.into()).or_insert_with(|| Call {
            id: id.into(),
            state: Map::new(),
            name: text(&update["name"]).or(text(&update["title"])).unwrap_or_else(|| "tool".into()),
            is_reported: false,
            has_ended: false,
            is_denied: Arc::default(),
            request: None,
        });
        for field in ["title", "kind", "status", "content", "rawInput", "rawOutput"] {
            if !update[field].is_null() {
                call.state.insert(field.into(), update[field].clone());
            }
        }
        call
    }
}

impl Call {
    fn text(&self, field: &str) -> &str {
        self.state.get(field).and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether this calls one of the runner's tools. The kind is checked too, because a command's
    /// title is its text, which the model could make look like one of our tool names.
    fn is_gated(&self, job: &Job) -> bool {
        !KINDS.contains(&self.text("kind")) && bridge::serves(job, &self.name)
    }

    /// Whether it only reads or edits files in the run's own folder.
    fn is_in_run_folder(&self, job: &Job) -> bool {
        let Some(folder) = job.run_folder.as_ref().and_then(|folder| folder.canonicalize().ok())
        else {
            return false;
        };
        let is_inside = |path: &Value| {
            let path = std::path::Path::new(path.as_str().unwrap_or_default());
            // The file may be new, and a link on the way to it may lead elsewhere.
            let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok());
            path.is_absolute()
                && path.iter().all(|part| part != "..")
                && existing
                    .and_then(|part| part.canonicalize().ok())
                    .is_some_and(|real| real.starts_with(&folder))
        };
        let listed = |field| self.state.get(field).map_or(&[][..], items).iter();
        let diffs = listed("content").filter(|part| part["type"] == "diff");
        let paths: Vec<_> = listed("locations").chain(diffs).map(|part| &part["path"]).collect();
        matches!(self.text("kind"), "read" | "edit")
            && !paths.is_empty()
            && paths.into_iter().all(is_inside)
    }

    fn input(&self) -> Value {
        self.state
            .get("rawInput")
            .cloned()
            .unwrap_or_else(|| json!({ "title": self.text("title") }))
    }

    /// The input, with the call's content: some agents say only there what they would change.
    fn input_to_approve(&self) -> Value {
        let content = self.state.get("content").map_or(&[][..], items);
        let diffs = content.iter().filter(|part| part["type"] == "diff").map(|diff| {
        json!({ "path": diff["path"], "oldText": diff["oldText"], "newText": diff["newText"] })
    });
        let (diffs, mut input) = (diffs.collect::<Vec<_>>(), self.input());
        if !diffs.is_empty() {
            if !input.is_object() {
                input = json!({ "input": input });
            }
            input["diffs"] = diffs.into();
        }
        let texts = content.iter().filter_map(|part| part["content"]["text"].as_str());
        let texts: Vec<_> = texts.collect();
        if !texts.is_empty() && !self.state.contains_key("rawInput") {
            input["description"] = texts.join("\n").into();
        }
        input
    }

    async fn announce(&mut self, job: &Job) {
        if !std::mem::replace(&mut self.is_reported, true) {
            let (id, name) = (self.id.clone(), self.name.clone());
            job.report(Progress::ToolCall { id, name, input: self.input() }).await;
        }
    }
}
