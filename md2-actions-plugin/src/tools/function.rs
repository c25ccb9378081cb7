use async_trait::async_trait;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ToolBackend, ToolCall, ToolError, ToolInfo};

type Pending = BoxFuture<'static, Result<Value, ToolError>>;

/// One in-process tool.
pub(super) struct Function {
    info: ToolInfo,
    start: Box<dyn Fn(Value) -> Result<Pending, ToolError> + Send + Sync>,
}

impl Function {
    pub(super) fn new<I, O, F, R>(info: ToolInfo, call: F) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Fn(I) -> R + Send + Sync + 'static,
        R: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let start = move |input| -> Result<Pending, ToolError> {
            let result = call(serde_json::from_value(input)?);
            Ok(Box::pin(async move { Ok(serde_json::to_value(result.await?)?) }))
        };
        Self { info, start: Box::new(start) }
    }
}

#[async_trait]
impl ToolBackend for Function {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(vec![self.info.clone()])
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        (self.start)(call.input)?.await
    }
}
