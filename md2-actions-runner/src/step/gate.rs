//! The one gate that every tool call passes.

use futures::FutureExt;
use serde_json::Value;

use super::Step;
use crate::media::ToolReply;
use crate::watched::race;
use crate::{Event, OfferedTool, ToolError, ToolOutcome};

impl Step {
    /// The tools that the action's limit allows.
    pub fn tools(&self) -> &[OfferedTool] {
        self.0.assignment.tools()
    }

    /// Calls one of [`tools`](Self::tools) by its offered name, and reports the call and its result.
    ///
    /// # Errors
    /// If the tool is not allowed, the input does not fit its schema, the tool fails, or the step
    /// stops meanwhile. An agent should be told, and go on.
    pub async fn call_tool(&self, name: &str, input: Value) -> Result<Value, ToolError> {
        Ok(self.pass_gate(name, input, false).await?.value)
    }

    /// The same, for an executor that can show its model images. Only the value is reported.
    ///
    /// # Errors
    /// As for [`call_tool`](Self::call_tool).
    pub async fn call_tool_with_images(
        &self,
        name: &str,
        input: Value,
    ) -> Result<ToolReply, ToolError> {
        self.pass_gate(name, input, true).await
    }

    async fn pass_gate(
        &self,
        name: &str,
        input: Value,
        with_images: bool,
    ) -> Result<ToolReply, ToolError> {
        let id = {
            let mut record = self.0.record.lock();
            record.tool_calls += 1;
            format!("gate-{}", record.tool_calls)
        };
        self.emit(Event::ToolCall { id: id.clone(), name: name.into(), input: input.clone() })
            .await;
        let tool = self.tools().iter().find(|tool| tool.info.name == name);
        let result = match tool {
            Some(tool) => {
                let stopped =
                    self.cancelled().map(|()| Err(ToolError::new("the step has stopped")));
                let folder = &self.0.assignment.scene().folder();
                race(stopped, tool.call(input, folder, self.0.limits, self.mark(), with_images))
                    .await
            }
            None => {
                Err(ToolError::new(format!("the tool `{name}` is not allowed for this action")))
            }
        };
        let (outcome, output) = match result.as_ref().map(|reply| &reply.value) {
            Ok(value) if value["success"] == false => (ToolOutcome::Failed, value.clone()),
            Ok(value) => (ToolOutcome::Completed, value.clone()),
            Err(error) if tool.is_some() => (ToolOutcome::Failed, error.to_string().into()),
            Err(error) => (ToolOutcome::Denied, error.to_string().into()),
        };
        self.emit(Event::ToolResult { id, outcome, output }).await;
        result
    }
}
