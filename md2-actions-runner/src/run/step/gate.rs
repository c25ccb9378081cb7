//! The one gate that every tool call passes.

use futures::FutureExt;
use md2_actions_core::Kind;
use serde_json::Value;

use super::LiveStep;
use crate::media::ToolReply;
use crate::policy::Operation;
use crate::watched::race;
use crate::{Call, OfferedTool, Progress, Step, StepLink, ToolCall, ToolError, ToolOutcome};

impl LiveStep {
    pub(super) async fn call_for_agent(
        &self,
        step: &Step,
        name: &str,
        input: Value,
    ) -> Result<ToolReply, ToolError> {
        let (eval, mut call) = (self.job_context.eval(), self.job_context.tool_call(input));
        (call.folder, call.env) = (eval.folder(), eval.environment().env);
        match self.pass_gate(step, name, call, true).await {
            Ok(mut reply) => {
                let has_secret = self.run().secrets().hide_in(&mut reply.value);
                self.record.lock().has_masked_input |= has_secret;
                Ok(reply)
            }
            Err(error) => Err(ToolError::new(self.hidden(&error.to_string()))),
        }
    }

    /// Makes one call of a tool action, whose result later steps get as it is.
    pub(crate) async fn call_own_tool(
        &self,
        step: &Step,
        of_step: &Call,
        input: Value,
        index: Option<usize>,
    ) -> Result<Value, ToolError> {
        let mut call = self.job_context.tool_call(input);
        call.index = index;
        call.folder.clone_from(&of_step.folder);
        call.env.clone_from(&of_step.env);
        call.withheld_env.clone_from(&of_step.withheld_env);
        Ok(self.pass_gate(step, &self.tools()[0].info.name, call, false).await?.value)
    }

    async fn pass_gate(
        &self,
        step: &Step,
        name: &str,
        call: ToolCall,
        with_images: bool,
    ) -> Result<ToolReply, ToolError> {
        let id = {
            let mut record = self.record.lock();
            record.tool_calls += 1;
            format!("gate-{}", record.tool_calls)
        };
        step.report(Progress::ToolCall {
            id: id.clone(),
            name: name.into(),
            input: call.input.clone(),
        })
        .await;
        let (result, outcome) = match self.admit(name, &call.input).await {
            Ok(tool) => {
                let stopped =
                    self.cancelled().map(|()| Err(ToolError::new("the step has stopped")));
                let result =
                    race(stopped, tool.call(call.with_step(step.clone()), with_images)).await;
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
        step.report(Progress::ToolResult { id, outcome, output }).await;
        result
    }

    /// The tool, if the action's limit and the host's policies allow this call.
    async fn admit(&self, name: &str, input: &Value) -> Result<&OfferedTool, ToolError> {
        let tool = self.tools().iter().find(|tool| tool.info.name == name).ok_or_else(|| {
            ToolError::new(format!("the tool `{name}` is not allowed for this action"))
        })?;
        // All the calls of a tool action were allowed together.
        if self.job_context.action().kind() != Kind::Tool {
            self.consult(|| Operation::AgentTool { tool: name.into(), input: input.clone() })
                .await?;
        }
        Ok(tool)
    }
}
