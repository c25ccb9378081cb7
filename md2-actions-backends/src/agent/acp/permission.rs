//! Which of an agent's options answers its request for permission.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionId, PermissionOptionKind as Kind, RequestPermissionOutcome,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde_json::{Value, json};

use crate::agent::Job;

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
    pub(super) async fn decide(self) -> Option<PermissionOptionId> {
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
    async fn ask_host(&self) -> Option<PermissionOptionId> {
        let always = self.option(Kind::AllowAlways);
        let answer = self.job.approve(&self.tool, self.input.clone(), None, always.is_some()).await;
        if !answer.approved {
            return None;
        }
        if answer.always {
            return always;
        }
        let once = self.option(Kind::AllowOnce);
        if once.is_none() {
            let note =
                format!("`{}` is denied, because the agent cannot allow it just once", self.tool);
            self.job.warn(&note).await;
        }
        once
    }

    fn option(&self, kind: Kind) -> Option<PermissionOptionId> {
        let option = self.options.iter().find(|option| option.kind == kind)?;
        Some(option.option_id.clone())
    }
}

/// The reply that selects an option, or else says that the request is cancelled.
pub(super) fn permission_reply(choice: Option<PermissionOptionId>) -> Value {
    let outcome = match choice {
        Some(id) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id)),
        None => RequestPermissionOutcome::Cancelled,
    };
    json!(RequestPermissionResponse::new(outcome))
}
