//! Sets a session's model, thinking level and mode.

use agent_client_protocol_schema::v1::{
    LoadSessionResponse, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory as Category, SessionConfigSelectOptions, SessionConfigValueId,
    SessionModeId, SessionModeState, SetSessionConfigOptionRequest, SetSessionConfigOptionResponse,
    SetSessionModeRequest,
};
use md2_actions_core::ThinkingLevel;
use md2_actions_runner::StepError;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Conversation, modes};
use crate::agent::rpc;

/// What can be chosen in a session.
pub(super) struct Offer {
    options: Vec<SessionConfigOption>,
    /// The session's modes, in the protocol's older form from before config options.
    modes: Option<SessionModeState>,
    /// Whether the agent lists its models in the protocol's older form.
    lists_models: bool,
}

impl Offer {
    /// Reads the reply that opened a session, be it new, loaded or resumed.
    pub(super) fn read(reply: Value) -> Result<Self, StepError> {
        let lists_models = reply["models"].is_object();
        let reply: Option<LoadSessionResponse> = rpc::read(reply)?;
        let LoadSessionResponse { modes, config_options, .. } = reply.unwrap_or_default();
        Ok(Self { modes, options: config_options.unwrap_or_default(), lists_models })
    }

    fn option(&self, category: &Category) -> Option<SessionConfigOption> {
        self.options.iter().find(|option| option.category.as_ref() == Some(category)).cloned()
    }
}

impl Conversation {
    /// Sets the model first, because another model may have other thinking levels and modes.
    pub(super) async fn configure(&mut self, mut offer: Offer) -> Result<(), StepError> {
        let job = self.job.clone();
        if let Some(model) = job.model() {
            self.set_model(model, &mut offer).await?;
        }
        match job.prompt.choice.thinking_level {
            None | Some(ThinkingLevel::None) => {}
            Some(level) => self.set_thinking_level(level, &mut offer).await?,
        }
        self.set_mode(&mut offer).await
    }

    async fn set_model(&mut self, model: &str, offer: &mut Offer) -> Result<(), StepError> {
        if let Some(option) = offer.option(&Category::Model) {
            offer.options = self.set(&option, model).await?;
        } else if offer.lists_models {
            let request = json!({ "sessionId": self.id, "modelId": model });
            self.rpc.call::<IgnoredAny>("session/set_model", request).await?;
        } else {
            let note = format!("the agent offers no choice of model, so `{model}` is not set");
            self.job.warn(&note).await;
        }
        Ok(())
    }

    async fn set_thinking_level(
        &mut self,
        level: ThinkingLevel,
        offer: &mut Offer,
    ) -> Result<(), StepError> {
        let own_name = level.to_string();
        let names: &[&str] =
            if level == ThinkingLevel::Max { &["max", "xhigh", "high"] } else { &[&own_name] };
        if let Some(option) = offer.option(&Category::ThoughtLevel)
            && let Some(name) = names.iter().find(|name| values_of(&option).contains(name))
        {
            offer.options = self.set(&option, name).await?;
        } else {
            self.job.warn(&format!("the agent has no thinking level `{level}`")).await;
        }
        Ok(())
    }

    async fn set_mode(&mut self, offer: &mut Offer) -> Result<(), StepError> {
        let wanted = self.job.permission_mode();
        let mut is_set = false;
        for option in offer.options.clone().iter().filter(|option| modes::is_mode(option)) {
            if let Some(mode) = modes::choose(wanted, &values_of(option)) {
                self.known_modes.insert(mode.into());
                offer.options = self.set(option, mode).await?;
                is_set = true;
            }
        }
        // An agent with both a mode option and the older `modes` keeps them equal, so setting one
        // is enough.
        if !is_set && let Some(state) = &offer.modes {
            let offered: Vec<_> = state.available_modes.iter().map(|mode| &*mode.id.0).collect();
            if let Some(mode) = modes::choose(wanted, &offered) {
                self.known_modes.insert(mode.into());
                let request = SetSessionModeRequest::new(self.id.clone(), SessionModeId::new(mode));
                return self.rpc.call::<IgnoredAny>("session/set_mode", request).await.map(drop);
            }
            self.check_mode(&state.current_mode_id.0).await?;
        }
        self.check_mode_options(&offer.options).await
    }

    pub(super) async fn check_mode_options(
        &mut self,
        options: &[SessionConfigOption],
    ) -> Result<(), StepError> {
        for option in options.iter().filter(|option| modes::is_mode(option)) {
            if let SessionConfigKind::Select(select) = &option.kind {
                self.check_mode(&select.current_value.0).await?;
            }
        }
        Ok(())
    }

    /// Sets an option, and returns all the options as they are afterwards.
    async fn set(
        &mut self,
        option: &SessionConfigOption,
        value: &str,
    ) -> Result<Vec<SessionConfigOption>, StepError> {
        let value = SessionConfigValueId::new(value);
        let request = SetSessionConfigOptionRequest::new(self.id.clone(), option.id.clone(), value);
        let reply: SetSessionConfigOptionResponse =
            self.rpc.call("session/set_config_option", request).await?;
        Ok(reply.config_options)
    }
}

fn values_of(option: &SessionConfigOption) -> Vec<&str> {
    let SessionConfigKind::Select(select) = &option.kind else { return Vec::new() };
    let choices: Vec<_> = match &select.options {
        SessionConfigSelectOptions::Ungrouped(choices) => choices.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => {
            groups.iter().flat_map(|group| &group.options).collect()
        }
        _ => Vec::new(),
    };
    choices.into_iter().map(|choice| &*choice.value.0).collect()
}
