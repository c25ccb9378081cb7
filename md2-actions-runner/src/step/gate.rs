//! The one gate that every tool call passes.

use futures::FutureExt;
use md2_actions_core::Kind;
use serde_json::Value;

use super::Step;
use crate::media::ToolReply;
use crate::policy::Operation;
use crate::watched::race;
use crate::{OfferedTool, Progress, ToolCall, ToolError, ToolOutcome};

impl Step {
    /// The tools that the action's limit allows.
    pub fn tools(&self) -> &[OfferedTool] {
        self.0.job_context.tools()
    }

    /// Calls one of [`tools`](Self::tools) by its offered name, and reports the call and its result.
    ///
    /// The reply is for a model, so secrets are hidden in it. Its images are not reported.
    ///
    /// # Errors
    /// If the tool is not allowed, the input does not fit its schema, the tool fails, or the step
    /// stops meanwhile. An agent should be told, and go on.
    pub async fn call_tool(&self, name: &str, input: Value) -> Result<ToolReply, ToolError> {
        match self.pass_gate(name, input, true).await {
            Ok(mut reply) => {
                let has_secret = self.run().secrets().hide_in(&mut reply.value);
                self.0.record.lock().has_masked_input |= has_secret;
                Ok(reply)
            }
            Err(error) => Err(ToolError::new(self.hidden(&error.to_string()))),
        }
    }

    /// Makes one call of a tool action, whose result later steps get as it is.
    pub(crate) async fn call_own_tool(&self, input: Value) -> Result<Value, ToolError> {
        Ok(self.pass_gate(&self.tools()[0].info.name, input, false).await?.value)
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
        self.report(Progress::ToolCall { id: id.clone(), name: name.into(), input: input.clone() })
            .await;
        let (result, outcome) = match self.admit(name, &input).await {
            Ok(tool) => {
                let stopped =
                    self.cancelled().map(|()| Err(ToolError::new("the step has stopped")));
                let result = race(stopped, tool.call(self.tool_call(input), with_images)).await;
                let has_failed =
                    result.as_ref().map_or(true, |reply| reply.value["success"] == false);
                (result, if has_failed { ToolOutcome::Failed } else { ToolOutcome::Completed })
            }
            Err(refusal) => (Err(refusal), ToolOutcome::Denied),
        };
        let output = match &result {
            Ok(reply) => reply.value.clone(),
            Err(error) => error.to_string().into(),
        };
        self.report(Progress::ToolResult { id, outcome, output }).await;
        result
    }

    /// The tool, if the action's limit and the host's policies allow this call.
    async fn admit(&self, name: &str, input: &Value) -> Result<&OfferedTool, ToolError> {
        let tool = self.tools().iter().find(|tool| tool.info.name == name).ok_or_else(|| {
            ToolError::new(format!("the tool `{name}` is not allowed for this action"))
        })?;
        // All the calls of a tool action were allowed together.
        if self.0.job_context.action().kind() != Kind::Tool {
            self.consult(|| Operation::AgentTool { tool: name.into(), input: input.clone() })
                .await?;
        }
        Ok(tool)
    }

    /// A call with this input. Its name is filled in when the tool is called.
    fn tool_call(&self, input: Value) -> ToolCall {
        let job_context = &self.0.job_context;
        let eval = job_context.eval();
        ToolCall {
            limits: self.0.limits,
            attempt: Some(job_context.attempt()),
            context: job_context.location.context.clone(),
            selected: eval.paths(),
            env: eval.environment().env,
            withheld_env: job_context.withheld_env(),
            ..ToolCall::new("", input, eval.folder())
        }
    }
}
