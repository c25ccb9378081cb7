//! Which of an agent's options answers its request for permission.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use md2_actions_plugin::ApprovalRequest;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::Job;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PermissionRequest {
    pub(super) tool_call: CallUpdate,
    pub(super) options: Vec<PermissionOption>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallUpdate {
    pub(super) tool_call_id: String,
    #[serde(flatten)]
    pub(super) fields: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PermissionOption {
    option_id: String,
    kind: Kind,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Kind {
    AllowOnce,
    AllowAlways,
    RejectOnce,
    #[serde(other)]
    Other,
}

pub(super) struct Question {
    pub(super) job: Arc<Job>,
    pub(super) tool: String,
    pub(super) input: Value,
    pub(super) options: Vec<PermissionOption>,
    /// Whether the call is allowed without asking the host.
    pub(super) needs_no_approval: bool,
    pub(super) is_denied: Arc<AtomicBool>,
}

impl Question {
    /// The option to select, if any fits.
    pub(super) async fn decide(self) -> Option<String> {
        let allowing = if self.needs_no_approval {
            self.option(Kind::AllowOnce).or_else(|| self.option(Kind::AllowAlways))
        } else {
            self.ask_host().await
        };
        if self.job.step.is_cancelled() {
            return None;
        }
        self.is_denied.store(allowing.is_none(), Ordering::Relaxed);
        allowing.or_else(|| self.option(Kind::RejectOnce))
    }

    /// Asks the host. A plain yes never selects `AllowAlways`, which would allow later calls too.
    async fn ask_host(&self) -> Option<String> {
        let always = self.option(Kind::AllowAlways);
        let once = self.option(Kind::AllowOnce);
        let mut request =
            ApprovalRequest::new(&self.tool, self.input.clone()).can_last(always.is_some());
        request.must_last = request.can_last && once.is_none();
        let answer = self.job.approve_and_tell_later(request).await;
        if !answer.approved {
            return None;
        }
        if answer.always {
            return always;
        }
        if once.is_none() {
            let note =
                format!("`{}` is denied, because the agent cannot allow it just once", self.tool);
            self.job.warn(&note).await;
        }
        once
    }

    fn option(&self, kind: Kind) -> Option<String> {
        let option = self.options.iter().find(|option| option.kind == kind)?;
        Some(option.option_id.clone())
    }
}

/// The reply that selects an option, or else says that the request is cancelled.
pub(super) fn permission_reply(choice: Option<String>) -> Value {
    match choice {
        Some(id) => json!({ "outcome": { "outcome": "selected", "optionId": id } }),
        None => json!({ "outcome": { "outcome": "cancelled" } }),
    }
}
