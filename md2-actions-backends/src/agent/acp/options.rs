//! Sets a session's model, thinking level and mode.

use md2_actions_core::ThinkingLevel;
use md2_actions_plugin::StepError;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::config::Choice;
use super::{Conversation, modes};

/// What can be chosen in a session.
pub(super) struct Offer {
    options: Vec<Choice>,
    /// The session's modes, in the protocol's older form from before config options.
    modes: Option<Choice>,
    /// Whether the agent lists its models in the protocol's older form.
    lists_models: bool,
}

impl Offer {
    /// Reads the reply that opened a session, be it new, loaded or resumed.
    pub(super) fn read(reply: &Value) -> Self {
        Self {
            options: Choice::all_in(reply),
            modes: Choice::of_modes(&reply["modes"]),
            lists_models: reply["models"].is_object(),
        }
    }

    fn option(&self, category: &str) -> Option<Choice> {
        self.options.iter().find(|option| option.category.as_deref() == Some(category)).cloned()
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
        if let Some(option) = offer.option("model") {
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
        if let Some(option) = offer.option("thought_level")
            && let Some(name) = names.iter().find(|name| option.values().contains(name))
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
        for option in offer.options.clone().iter().filter(|option| option.is_mode()) {
            if let Some(mode) = modes::choose(wanted, &option.values()) {
                self.known_modes.insert(mode.into());
                offer.options = self.set(option, mode).await?;
                is_set = true;
            }
        }
        // An agent with both a mode option and the older `modes` keeps them equal, so setting one
        // is enough.
        if !is_set && let Some(state) = &offer.modes {
            if let Some(mode) = modes::choose(wanted, &state.values()) {
                self.known_modes.insert(mode.into());
                let request = json!({ "sessionId": self.id, "modeId": mode });
                return self.rpc.call::<IgnoredAny>("session/set_mode", request).await.map(drop);
            }
            self.check_mode(&state.current).await?;
        }
        self.check_mode_options(&offer.options).await
    }

    pub(super) async fn check_mode_options(&mut self, options: &[Choice]) -> Result<(), StepError> {
        for option in options.iter().filter(|option| option.is_mode()) {
            self.check_mode(&option.current).await?;
        }
        Ok(())
    }

    /// Sets an option, and returns all the options as they are afterwards.
    async fn set(&mut self, option: &Choice, value: &str) -> Result<Vec<Choice>, StepError> {
        let request = json!({ "sessionId": self.id, "configId": option.id, "value": value });
        Ok(Choice::all_in(&self.rpc.call("session/set_config_option", request).await?))
    }
}
