//! The agents that definitions may name.

use schemars::JsonSchema;
use serde::Serialize;

const STOCK_CLAUDE_MODELS: [&str; 5] = ["default", "sonnet", "fable", "opus", "haiku"];
const STOCK_CODEX_MODELS: [&str; 5] =
    ["gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna", "gpt-6-astra", "gpt-5.5"];

/// An agent that definitions may name, and its models.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentProfile {
    /// The value of a definition's `agent`.
    pub name: String,
    /// The values that its `model` may have.
    pub models: Vec<String>,
    /// Whether the agent finds its own models, so that `models` are only suggestions.
    pub finds_models: bool,
    /// The model for definitions that name none.
    pub default_model: Option<String>,
    #[serde(skip)]
    pub(crate) replaces_stock: bool,
}

impl AgentProfile {
    /// A profile whose default model is its first.
    pub fn new(
        name: impl Into<String>,
        models: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let models: Vec<String> = models.into_iter().map(Into::into).collect();
        let default_model = models.first().cloned();
        Self {
            name: name.into(),
            models,
            finds_models: false,
            default_model,
            replaces_stock: false,
        }
    }

    pub(crate) fn stock() -> Vec<Self> {
        let stock = |name, models| Self { finds_models: true, ..Self::new(name, models) };
        vec![stock("claude", STOCK_CLAUDE_MODELS), stock("codex", STOCK_CODEX_MODELS)]
    }

    /// Whether a definition may name this model. An agent that finds its own takes what looks like
    /// the name of one, unless it is the other stock agent's.
    pub(crate) fn takes(&self, model: &str) -> bool {
        let is_foreign = match self.name.as_str() {
            "claude" => model.starts_with("gpt-"),
            _ => model.starts_with("claude-") || STOCK_CLAUDE_MODELS.contains(&model),
        };
        // A program would take a name with a dash at its start for an option.
        let is_name = model.starts_with(char::is_alphanumeric);
        let is_likely = model.contains(|c: char| c.is_ascii_digit())
            || self.models.iter().chain([&self.name]).any(|known| model.contains(known));
        self.models.iter().any(|known| known == model)
            || (self.finds_models && is_name && is_likely && !is_foreign)
    }

    /// Chooses another default model.
    #[must_use]
    pub fn with_default_model(self, model: impl Into<String>) -> Self {
        Self { default_model: Some(model.into()), ..self }
    }
}
