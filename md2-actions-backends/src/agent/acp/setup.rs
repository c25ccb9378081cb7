//! Opens a session, and sets its mode, model and thinking level.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest, LoadSessionResponse,
    NewSessionRequest, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory as Category, SessionConfigSelectOptions, SessionConfigValueId,
    SessionId, SessionModeState, SetSessionConfigOptionRequest, SetSessionConfigOptionResponse,
    SetSessionModeRequest,
};
use md2_actions_core::{PermissionMode, ThinkingLevel};
use md2_actions_runner::{Progress, StepError};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Conversation, Listener};
use crate::agent::{failure, rpc};

/// What can be chosen in a session.
pub(super) struct Offer {
    modes: Option<SessionModeState>,
    options: Vec<SessionConfigOption>,
    /// Whether it offers its models in the way that came before options.
    lists_models: bool,
}

impl Offer {
    fn read(reply: Value) -> Result<Self, StepError> {
        let lists_models = reply["models"].is_object();
        let reply: Option<LoadSessionResponse> = rpc::read(reply)?;
        let LoadSessionResponse { modes, config_options, .. } = reply.unwrap_or_default();
        Ok(Self { modes, options: config_options.unwrap_or_default(), lists_models })
    }
}

impl Conversation {
    pub(super) async fn open_session(&mut self) -> Result<Offer, StepError> {
        let client = Implementation::new("md2-actions", env!("CARGO_PKG_VERSION"));
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let InitializeResponse { protocol_version, agent_capabilities: can, .. } =
            self.rpc.call("initialize", hello).await?;
        if protocol_version != ProtocolVersion::V1 {
            return Err(failure(format!(
                "the agent speaks version {protocol_version} of the protocol, and this library version 1"
            )));
        }
        if self.job.added_tools().next().is_some() {
            if can.mcp_capabilities.http {
                self.listener = Some(Listener::open(self.job.clone()).await?);
            } else {
                self.warn("the agent takes no MCP server over HTTP, so it goes without the plugin's tools").await;
            }
        }
        let (folder, servers) =
            (&self.job.folder, Vec::from_iter(self.listener.as_ref().map(Listener::server)));

        // Few agents take a system prompt.
        self.opening.push(self.job.prompt.instructions());
        if let Some(id) = self.job.session_id().filter(|_| can.load_session) {
            self.id = SessionId::new(id);
            let request = LoadSessionRequest::new(self.id.clone(), folder).mcp_servers(servers);
            return Offer::read(self.rpc.call("session/load", request).await?);
        }
        self.opening.push(self.job.recap());
        let request = NewSessionRequest::new(folder).mcp_servers(servers);
        let reply: Value = self.rpc.call("session/new", request).await?;
        self.id = rpc::read(reply["sessionId"].clone())?;
        Offer::read(reply)
    }

    pub(super) async fn configure(
        &mut self,
        Offer { modes, mut options, lists_models }: Offer,
    ) -> Result<(), StepError> {
        let job = self.job.clone();
        if let Some(model) = job.model() {
            match options.iter().find(|it| it.category == Some(Category::Model)) {
                Some(option) => {
                    options = self.set(option, SessionConfigValueId::new(model)).await?
                }
                None if lists_models => {
                    let request = json!({ "sessionId": self.id, "modelId": model });
                    self.rpc.call::<IgnoredAny>("session/set_model", request).await?;
                }
                None => {
                    self.warn(&format!(
                        "the agent offers no choice of model, so `{model}` is not set"
                    ))
                    .await
                }
            }
        }
        if let Some(level) =
            job.prompt.choice.thinking_level.filter(|&it| it != ThinkingLevel::None)
        {
            let option = options.iter().find(|it| it.category == Some(Category::ThoughtLevel));
            match option.and_then(|option| Some((option, value_for(level, option)?))) {
                Some((option, value)) => _ = self.set(option, value).await?,
                None => self.warn(&format!("the agent has no thinking level `{level}`")).await,
            }
        }
        // An agent may start in a mode that asks for nothing. The protocol does not say what a mode
        // means, so these are the names that agents are known to use.
        let names: &[_] = match job.permission_mode() {
            PermissionMode::FullAccess => &["bypassPermissions"],
            PermissionMode::ApproveForMe => &["auto", "default"],
            _ => &["default"],
        };
        let available = modes.map(|modes| modes.available_modes).unwrap_or_default();
        if let Some(mode) =
            names.iter().find_map(|&name| available.iter().find(|it| *it.id.0 == *name))
        {
            let request = SetSessionModeRequest::new(self.id.clone(), mode.id.clone());
            self.rpc.call::<IgnoredAny>("session/set_mode", request).await?;
        }
        Ok(())
    }

    /// Returns the options that there are now. Another model may have other thinking levels.
    async fn set(
        &mut self,
        option: &SessionConfigOption,
        value: SessionConfigValueId,
    ) -> Result<Vec<SessionConfigOption>, StepError> {
        let request = SetSessionConfigOptionRequest::new(self.id.clone(), option.id.clone(), value);
        let reply: SetSessionConfigOptionResponse =
            self.rpc.call("session/set_config_option", request).await?;
        Ok(reply.config_options)
    }

    async fn warn(&self, message: &str) {
        self.job.report(Progress::Stderr(format!("{message}\n"))).await;
    }
}

fn value_for(level: ThinkingLevel, option: &SessionConfigOption) -> Option<SessionConfigValueId> {
    let SessionConfigKind::Select(select) = &option.kind else { return None };
    let values: Vec<_> = match &select.options {
        SessionConfigSelectOptions::Ungrouped(values) => values.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => {
            groups.iter().flat_map(|it| &it.options).collect()
        }
        _ => return None,
    };
    let own_name = level.to_string();
    let names: &[&str] =
        if level == ThinkingLevel::Max { &["max", "xhigh", "high"] } else { &[&own_name] };
    names
        .iter()
        .find_map(|&name| values.iter().find(|it| *it.value.0 == *name))
        .map(|it| it.value.clone())
}
