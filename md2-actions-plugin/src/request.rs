//! What starts a run.

use std::collections::BTreeMap;

use md2_actions_core::{
    Action, AgentChoice, Catalog, Code, Context, Diagnostic, PermissionMode, Refusal, ThinkingLevel,
};
use md2_actions_schema::signature::Signature;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::Conversation;

/// What to run, on what, and with which inputs.
///
/// ```
/// use md2_actions_core::Context;
/// use md2_actions_plugin::Request;
///
/// let request = Request::new("release").context(Context::card("cards/F_1.md")).param("version", "1.2.0");
/// # assert_eq!(request.action, "release");
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Request {
    /// An id or, where only one action fits, a label or a plugin's bare id.
    pub action: String,
    /// What the action is started on, such as a card or a file. The default is the project.
    #[serde(default)]
    pub context: Context,
    /// Typed arguments, offered by name to every action in the chain.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub args: Map<String, Value>,
    /// Dialog values, offered by id to every action in the chain.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, ParamValue>,
    /// The text that a person typed for this run, which `{{card-prompt}}` reads.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prompt: String,
    /// Choices that replace those of the started action, for this run only.
    #[serde(flatten)]
    pub overrides: AgentChoice,
    /// The record that `{{data}}` reads.
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// Whether someone will answer approvals and take turns in a live session.
    #[serde(default)]
    pub interactive: bool,
    /// Whether to queue if the card is busy, in place of being refused. The default is true.
    #[serde(default = "yes")]
    pub wait: bool,
    /// An earlier conversation that the started action's prompt is added to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Conversation>,
    /// Whether to send only the typed text to that conversation, and run no links.
    #[serde(default)]
    pub follow_up: bool,
    /// In a flow's follow-up, the prompt whose conversation goes on, as reports name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Answers that are given beforehand, by the id of the `ask` step: `yes`, `no` or one of its options.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub answers: BTreeMap<String, String>,
    /// A template that replaces the started action's prompt. Schedules written by md² have one.
    #[serde(skip)]
    pub whole_prompt: Option<String>,
    /// In a for-each, the index of the record after this one, if there is one.
    #[serde(skip)]
    pub next_record: Option<usize>,
    /// The types that generated bindings expect of the action. If it has others by now, the run is
    /// refused.
    #[serde(default, skip_serializing)]
    pub signature: ExpectedSignature,
}

fn yes() -> bool {
    true
}

/// Reads `null` as a value that is there.
fn even_null<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}

/// The value of a param.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ParamValue {
    /// The value of a text or select param.
    Text(String),
    /// The values of a `per-file-text` param, one for each selected file, in selection order.
    PerFile(Vec<String>),
}

impl ParamValue {
    /// Its texts.
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::PerFile(texts) => texts,
        }
    }

    /// Whether it has nothing but white space.
    pub fn is_blank(&self) -> bool {
        self.as_slice().iter().all(|text| text.trim().is_empty())
    }
}

impl From<&str> for ParamValue {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for ParamValue {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Vec<String>> for ParamValue {
    fn from(texts: Vec<String>) -> Self {
        Self::PerFile(texts)
    }
}

impl<const N: usize> From<[&str; N]> for ParamValue {
    fn from(texts: [&str; N]) -> Self {
        Self::PerFile(texts.map(String::from).into())
    }
}

impl Request {
    /// A request to run an action on the project, with nobody there to answer.
    pub fn new(action: impl Into<String>) -> Self {
        Self {
            action: action.into(),
            context: Context::project(),
            args: Map::new(),
            params: BTreeMap::new(),
            prompt: String::new(),
            overrides: AgentChoice::default(),
            data: None,
            interactive: false,
            wait: true,
            conversation: None,
            follow_up: false,
            step: None,
            answers: BTreeMap::new(),
            whole_prompt: None,
            next_record: None,
            signature: ExpectedSignature::default(),
        }
    }

    /// Sets what the action is started on, such as a card or a file.
    #[must_use]
    pub fn context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// Adds a typed argument.
    #[must_use]
    pub fn arg(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.args.insert(name.into(), value.into());
        self
    }

    /// Adds a dialog value.
    #[must_use]
    pub fn param(mut self, id: impl Into<String>, value: impl Into<ParamValue>) -> Self {
        self.params.insert(id.into(), value.into());
        self
    }

    /// Sets the text that a person typed for this run, which `{{card-prompt}}` reads.
    #[must_use]
    pub fn prompt(self, text: impl Into<String>) -> Self {
        Self { prompt: text.into(), ..self }
    }

    /// Answers the `ask` step with this id beforehand: `yes`, `no` or one of its options.
    #[must_use]
    pub fn answer(mut self, step: impl Into<String>, answer: impl Into<String>) -> Self {
        self.answers.insert(step.into(), answer.into());
        self
    }

    /// Overrides the agent.
    #[must_use]
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.overrides.agent = Some(name.into());
        self
    }

    /// Overrides the model.
    #[must_use]
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.overrides.model = Some(name.into());
        self
    }

    /// Overrides the thinking level.
    #[must_use]
    pub fn thinking(mut self, level: ThinkingLevel) -> Self {
        self.overrides.thinking_level = Some(level);
        self
    }

    /// Overrides the permission mode.
    #[must_use]
    pub fn permission(mut self, mode: PermissionMode) -> Self {
        self.overrides.permission_mode = Some(mode);
        self
    }

    /// Sets the record that `{{data}}` reads.
    #[must_use]
    pub fn data(self, record: impl Into<Value>) -> Self {
        Self { data: Some(record.into()), ..self }
    }

    /// Says whether someone will answer through the run's `Control`.
    ///
    /// If not, approvals are denied, a live session finishes after its first turn, and a question
    /// leaves the run waiting.
    #[must_use]
    pub fn interactive(self, interactive: bool) -> Self {
        Self { interactive, ..self }
    }

    /// Says whether to queue if the card is busy, or be refused.
    #[must_use]
    pub fn wait(self, wait: bool) -> Self {
        Self { wait, ..self }
    }
}

impl From<&str> for Request {
    fn from(action: &str) -> Self {
        Self::new(action)
    }
}

/// The signature that a request's bindings were generated for. Comparing requests ignores it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ExpectedSignature(pub Option<String>);

impl PartialEq for ExpectedSignature {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl ExpectedSignature {
    /// Compares it with the action as it is now.
    ///
    /// # Errors
    /// If they differ.
    pub fn check(&self, catalog: &Catalog, action: &Action) -> Result<(), Refusal> {
        let Some(expected) = self.0.as_deref() else { return Ok(()) };
        let now = Signature::of_all(catalog, &[action])[&*action.id].text();
        if now == expected {
            return Ok(());
        }
        let message = format!(
            "`{}` has changed since its bindings were generated: they have `{expected}`, and it has `{now}`",
            action.id
        );
        Err(Diagnostic::error(Code::Conflict, message).with_help("generate them again").into())
    }
}
