//! One tool, whose schemas are known before any run.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use md2_actions_core::{ToolSpec, Type};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ToolBackend, ToolCall, ToolError, ToolInfo};

type Pending = BoxFuture<'static, Result<Value, ToolError>>;

/// A tool with its schemas, which `check`, completion, bindings and tests all know.
#[derive(Clone)]
#[must_use]
pub struct Tool {
    pub(super) spec: ToolSpec,
    start: Arc<dyn Fn(ToolCall) -> Result<Pending, ToolError> + Send + Sync>,
}

impl Tool {
    /// A tool that is an async function. Its schemas are those of `I` and `O`.
    ///
    /// The [`ToolCall`] has the step's context and folder, and [takes](ToolCall::report)
    /// progress. After a cancel the future is dropped.
    pub fn new<I, O, F, R>(name: impl Into<String>, call: F) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize + JsonSchema,
        F: Fn(ToolCall, I) -> R + Send + Sync + 'static,
        R: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
        let output = settings.into_generator().into_root_schema_for::<O>();
        Self::with_any_output(name, call).output_schema(output.as_value())
    }

    pub(super) fn with_any_output<I, O, F, R>(name: impl Into<String>, call: F) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize,
        F: Fn(ToolCall, I) -> R + Send + Sync + 'static,
        R: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let start = move |tool_call: ToolCall| -> Result<Pending, ToolError> {
            let input = I::deserialize(&tool_call.input)?;
            let result = call(tool_call, input);
            Ok(Box::pin(async move { Ok(serde_json::to_value(result.await?)?) }))
        };
        Self { spec: spec_of(ToolInfo::new(name, "").with_input::<I>()), start: Arc::new(start) }
    }

    /// A tool that `info` describes, and whose calls go to `backend`. That is never asked for a list.
    pub fn served_by(info: ToolInfo, backend: impl ToolBackend + 'static) -> Self {
        let backend = Arc::new(backend);
        let start = move |call| {
            let backend = backend.clone();
            Ok(async move { backend.call(call).await }.boxed())
        };
        Self { spec: spec_of(info), start: Arc::new(start) }
    }

    /// Sets what people and models are told about it.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.spec.description = description.into();
        self
    }

    /// Makes it a kind of step: with the key `sql`, `- sql: …` calls it. A map there is its input, and
    /// any other value goes to its one required property.
    pub fn step(mut self, key: impl Into<String>) -> Self {
        self.spec.step = Some(key.into());
        self
    }

    /// Sets the JSON Schema of its result. That is the `output` of each step that declares none.
    pub fn output_schema(mut self, schema: &Value) -> Self {
        self.spec.output = Some(Type::of_schema(schema)).filter(|ty| *ty != Type::Any);
        self
    }

    pub(crate) fn of_plugin(mut self, plugin: &str) -> Self {
        self.spec.id = format!("{plugin}/{}", self.spec.id);
        self
    }
}

fn spec_of(info: ToolInfo) -> ToolSpec {
    ToolSpec::new(info.name, info.description, info.input_schema)
}

impl From<&ToolSpec> for ToolInfo {
    fn from(spec: &ToolSpec) -> Self {
        Self::new(&spec.id, &spec.description).with_schema(spec.input_schema.clone())
    }
}

#[async_trait]
impl ToolBackend for Tool {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(vec![ToolInfo::from(&self.spec)])
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        (self.start)(call)?.await
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}
