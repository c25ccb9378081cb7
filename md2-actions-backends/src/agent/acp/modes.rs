//! An agent's modes, as far as they are about permissions.
//!
//! The protocol does not say what a mode means, and an agent may start in one that never asks for
//! approval. So modes are recognized by the ids that agents are known to use.

use md2_actions_core::PermissionMode;
use md2_actions_plugin::StepError;

use super::Conversation;
use crate::agent::failure;

/// The modes that ask the user before a command leaves the agent's sandbox, or before any command.
const ASKING: [&str; 6] =
    ["default", "workspace-write", "approve", "acceptEdits", "autoEdit", "read-only"];
/// The modes in which the agent judges for itself when to ask.
const JUDGING: [&str; 2] = ["smart_approve", "auto"];
/// The modes that never ask for approval.
const UNRESTRICTED: [&str; 4] = ["bypassPermissions", "agent-full-access", "full-access", "yolo"];

/// The best of the `offered` modes that allows no more than `wanted`.
pub(super) fn choose<'a>(wanted: PermissionMode, offered: &[&'a str]) -> Option<&'a str> {
    let mut fitting = Vec::new();
    match wanted {
        PermissionMode::FullAccess => fitting.extend(UNRESTRICTED),
        PermissionMode::ApproveForMe => {
            fitting.extend(JUDGING);
            // In codex-acp, `agent` is the mode with automatic review. In other agents it allows
            // more.
            if offered.contains(&"agent-full-access") {
                fitting.push("agent");
            }
            fitting.extend(ASKING);
        }
        _ => fitting.extend(ASKING),
    }
    fitting.into_iter().find_map(|fit| offered.iter().copied().find(|&mode| mode == fit))
}

impl Conversation {
    /// Fails if the agent's mode is known to allow more than the action does, and warns once of an
    /// unknown mode.
    pub(super) async fn check_mode(&mut self, current: &str) -> Result<(), StepError> {
        let wanted = self.job.permission_mode();
        if wanted == PermissionMode::FullAccess || ASKING.contains(&current) || current == "plan" {
            return Ok(());
        }
        if UNRESTRICTED.contains(&current) {
            return Err(failure(format!(
                "the agent is in its mode `{current}`, which asks for nothing, and the action does \
                 not have `full-access`"
            )));
        }
        if self.known_modes.insert(current.into()) {
            let doubt = format!(
                "the agent is in its mode `{current}`, which may allow more than the action does"
            );
            self.job.warn(&doubt).await;
        }
        Ok(())
    }
}
