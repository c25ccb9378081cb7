//! Tools, and the backends that supply them.

mod function;
mod names;
mod offer;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use md2_actions_core::{Context, Host, Limits, ToolSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use function::Tool;
pub use names::{InputNames, hashed_model_name, model_name};
pub use offer::OfferedTool;
pub use offer::ToolResolver;

use crate::media::ToolReply;
use crate::{Attempt, ErrorKind, Progress, StepError};

/// Lists tools and calls them.
///
/// ```
/// use async_trait::async_trait;
/// use md2_actions_core::Host;
/// use md2_actions_plugin::{ToolBackend, ToolCall, ToolError, ToolInfo, Tools};
/// use serde_json::{Value, json};
///
/// struct Glossary(Value);
///
/// #[async_trait]
/// impl ToolBackend for Glossary {
///     async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
///         let schema = json!({
///             "type": "object", "properties": { "term": { "type": "string" } }, "required": ["term"],
///         });
///         Ok(vec![ToolInfo::new("define", "Explains a term of this project.").with_schema(schema)])
///     }
///
///     async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
///         let term = call.input["term"].as_str().unwrap_or_default();
///         self.0.get(term).cloned().ok_or(ToolError::new(format!("`{term}` is not in the glossary")))
///     }
/// }
///
/// let tools = Tools::new().server("Glossary", Glossary(json!({ "card": "A piece of work." })));
/// // Load the catalog with this, so that actions may name the server.
/// let host = tools.declare_in(Host::new());
/// ```
///
/// | Added with | Its tools are for |
/// |---|---|
/// | `Tools::server(name, …)` | `mcpTools`, and a `toolId` of `<server>/<tool>`. It is asked only when an action names it. |
/// | `Tools::backend` | `customTools`, `toolId` and plugins. Declare each name with `Host::custom_tool`. |
/// | `Tools::read_only` | `toolScope: "read-only"`, and actions with no limit |
///
/// The runner checks each input against the tool's schema first. It cancels a call by dropping the
/// future. The model gets to read a `ToolError`.
#[async_trait]
pub trait ToolBackend: Send + Sync {
    /// Lists the backend's tools. This is called before each run that might use them.
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError>;

    /// Calls a tool, with an input that fits its schema. Dropping the future cancels the call.
    async fn call(&self, call: ToolCall) -> Result<Value, ToolError>;

    /// Like `call`, for a model that can be shown images. The default returns no images.
    async fn call_with_images(&self, call: ToolCall) -> Result<ToolReply, ToolError> {
        Ok(ToolReply::new(self.call(call).await?, Vec::new()))
    }

    /// Gets the names of the project's secrets, before each `list`. A program that the backend keeps
    /// running for all steps must not inherit these variables.
    fn withhold(&self, secret_names: &BTreeSet<String>) {
        let _ = secret_names;
    }

    /// Ends whatever the backend keeps running between calls.
    async fn shutdown(&self) {}
}

#[async_trait]
impl<B: ToolBackend + ?Sized> ToolBackend for Arc<B> {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        B::list(self).await
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        B::call(self, call).await
    }

    async fn call_with_images(&self, call: ToolCall) -> Result<ToolReply, ToolError> {
        B::call_with_images(self, call).await
    }

    fn withhold(&self, secret_names: &BTreeSet<String>) {
        B::withhold(self, secret_names);
    }

    async fn shutdown(&self) {
        B::shutdown(self).await;
    }
}

/// What a model is told about a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolInfo {
    /// Its name.
    pub name: String,
    /// What it does.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its input.
    #[serde(default = "any_object")]
    pub input_schema: Value,
}

fn any_object() -> Value {
    serde_json::json!({ "type": "object" })
}

impl ToolInfo {
    /// A tool that takes any object.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), input_schema: any_object() }
    }

    /// Sets the schema of its input.
    #[must_use]
    pub fn with_schema(self, input_schema: Value) -> Self {
        Self { input_schema, ..self }
    }

    /// Sets the schema of its input to that of `T`.
    #[must_use]
    pub fn with_input<T: JsonSchema>(self) -> Self {
        let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
            settings.meta_schema = None;
            settings.inline_subschemas = true;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        // Model APIs insist on this, also for an input of any type.
        schema.ensure_object().entry("type").or_insert("object".into());
        self.with_schema(schema.to_value())
    }
}

/// One call to a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolCall {
    /// The name that the backend listed it under.
    pub name: String,
    /// Its input.
    pub input: Value,
    /// The step's folder.
    pub folder: PathBuf,
    /// The host's limits.
    #[serde(deserialize_with = "known_limits")]
    pub limits: Limits,
    /// Its run, step and attempt, unless it was made outside a run.
    pub attempt: Option<Attempt>,
    /// If the step's output is a list with the result of one call for each selected file, this
    /// call's index in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// What the run was started on.
    pub context: Arc<Context>,
    /// The absolute paths that the run was started on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selected: Vec<PathBuf>,
    /// The run's own folder, if the run uses `{{run-folder}}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_folder: Option<PathBuf>,
    /// The environment variables that the step adds for its programs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The environment variables to remove: the project's secrets that this step does not name.
    #[serde(default, rename = "withheldEnv", skip_serializing_if = "Vec::is_empty")]
    pub withheld_env: Vec<String>,
    /// The host's own fields of its step, over those of the flow that the step is written in.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub fields: serde_json::Map<String, Value>,
    #[serde(skip)]
    step: Link,
}

/// What a tool may ask of the step that calls it. A [`Step`](crate::Step) is one.
#[async_trait]
pub trait CallingStep: fmt::Debug + Send + Sync {
    /// Takes what [`ToolCall::report`] is given.
    async fn report(&self, progress: Progress);

    /// Answers [`ToolCall::cancelled`].
    async fn cancelled(&self);
}

/// It is no part of a call's value.
#[derive(Debug, Clone, Default)]
struct Link(Option<Arc<dyn CallingStep>>);

impl PartialEq for Link {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Link {}

/// Reads the limits that this release knows. The sender may be a later one, with more.
fn known_limits<'de, D: serde::Deserializer<'de>>(given: D) -> Result<Limits, D::Error> {
    let (mut given, known) =
        (serde_json::Map::deserialize(given)?, serde_json::json!(Limits::default()));
    given.retain(|name, _| known.get(name).is_some());
    Limits::deserialize(Value::Object(given)).map_err(serde::de::Error::custom)
}

impl ToolCall {
    /// A call outside any run, with the default limits, for use in a backend's tests.
    pub fn new(name: impl Into<String>, input: Value, folder: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            input,
            folder: folder.into(),
            limits: Limits::default(),
            attempt: None,
            index: None,
            context: Arc::default(),
            selected: Vec::new(),
            run_folder: None,
            env: BTreeMap::new(),
            withheld_env: Vec::new(),
            fields: serde_json::Map::new(),
            step: Link::default(),
        }
    }

    /// Reports progress, such as a line of `Progress::Stderr`, as that of the calling step.
    pub async fn report(&self, progress: Progress) {
        if let Some(step) = &self.step.0 {
            step.report(progress).await;
        }
    }

    /// Waits until the calling step has stopped. It is for work on another task or thread: the call's
    /// own future is dropped then.
    pub async fn cancelled(&self) {
        match &self.step.0 {
            Some(step) => step.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// Sets the step that makes the call.
    #[must_use]
    pub fn with_step(self, step: impl CallingStep + 'static) -> Self {
        Self { step: Link(Some(Arc::new(step))), ..self }
    }
}

/// Why a tool gave no result. A model gets to read it.
///
/// Any error converts to this, so `?` works in a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolError(String);

impl ToolError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl From<ToolError> for StepError {
    fn from(error: ToolError) -> Self {
        Self::new(ErrorKind::Tool, error.0)
    }
}

impl From<ToolError> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: ToolError) -> Self {
        error.0.into()
    }
}

impl From<ToolError> for Box<dyn std::error::Error> {
    fn from(error: ToolError) -> Self {
        error.0.into()
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The tools that a runner has. If two have the same name, the one added later is used.
///
/// ```
/// use md2_actions_plugin::Tools;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Text {
///     text: String,
/// }
///
/// let tools = Tools::new().function("countWords", "Counts the words of a text.", |input: Text| async move {
///     Ok(input.text.split_whitespace().count())
/// });
/// ```
#[derive(Clone, Default)]
pub struct Tools {
    custom: Vec<Arc<dyn ToolBackend>>,
    specs: Vec<ToolSpec>,
    /// Whether a backend has custom tools that only its list tells.
    has_undeclared: bool,
    servers: BTreeMap<String, Arc<dyn ToolBackend>>,
    read_only: Vec<Arc<dyn ToolBackend>>,
}

impl Tools {
    /// No tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a custom tool that runs in this process. Its schema is that of `I`.
    #[must_use]
    pub fn function<I, O, F, R>(
        self,
        name: impl Into<String>,
        description: impl Into<String>,
        call: F,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize,
        F: Fn(I) -> R + Send + Sync + 'static,
        R: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        self.tool(Tool::with_any_output(name, move |_, input| call(input)).description(description))
    }

    /// Adds a custom tool whose schemas are known.
    #[must_use]
    pub fn tool(mut self, tool: Tool) -> Self {
        self.specs.push(tool.spec.clone());
        self.custom.push(Arc::new(tool));
        self
    }

    /// Adds custom tools: those that `customTools`, a `toolId` or a plugin can name.
    #[must_use]
    pub fn backend(mut self, backend: impl ToolBackend + 'static) -> Self {
        self.has_undeclared = true;
        self.custom.push(Arc::new(backend));
        self
    }

    /// Adds a server that `mcpTools` can name. It is contacted only when an action names it.
    #[must_use]
    pub fn server(mut self, name: impl Into<String>, backend: impl ToolBackend + 'static) -> Self {
        self.servers.insert(name.into(), Arc::new(backend));
        self
    }

    /// Adds tools that change nothing, which `toolScope: "read-only"` allows.
    #[must_use]
    pub fn read_only(mut self, backend: impl ToolBackend + 'static) -> Self {
        self.read_only.push(Arc::new(backend));
        self
    }

    /// Adds all the tools of `other`.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.custom.extend(other.custom);
        self.specs.extend(other.specs);
        self.has_undeclared |= other.has_undeclared;
        self.servers.extend(other.servers);
        self.read_only.extend(other.read_only);
        self
    }

    /// Puts what `wrap` makes of each backend in its place. It is told the name of a server.
    #[must_use]
    pub fn wrap(
        mut self,
        wrap: impl Fn(Option<&str>, Arc<dyn ToolBackend>) -> Arc<dyn ToolBackend>,
    ) -> Self {
        let unnamed =
            self.custom.iter_mut().chain(&mut self.read_only).map(|backend| (None, backend));
        let servers = self.servers.iter_mut().map(|(name, backend)| (Some(name.as_str()), backend));
        for (server, backend) in unnamed.chain(servers) {
            *backend = wrap(server, backend.clone());
        }
        self
    }

    /// Tells `host` the tools whose schemas are known, and the names of the servers, so that
    /// definitions may use them.
    pub fn declare_in(&self, mut host: Host) -> Host {
        if self.has_undeclared {
            host = host.knows_all_tools(false);
        }
        let host = self.specs.iter().cloned().fold(host, Host::tool);
        self.servers().fold(host, Host::tool_server)
    }

    pub(crate) fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub(crate) fn servers(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    fn backends(&self) -> impl Iterator<Item = &Arc<dyn ToolBackend>> {
        self.custom.iter().chain(self.servers.values()).chain(&self.read_only)
    }

    /// Whether there is no backend.
    pub fn is_empty(&self) -> bool {
        self.backends().next().is_none()
    }

    /// Ends whatever the backends keep running between calls.
    pub async fn shutdown(&self) {
        futures::future::join_all(self.backends().map(|backend| backend.shutdown())).await;
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tools")
            .field("declared", &Vec::from_iter(self.specs.iter().map(|spec| &spec.id)))
            .field("servers", &self.servers.keys())
            .finish_non_exhaustive()
    }
}
