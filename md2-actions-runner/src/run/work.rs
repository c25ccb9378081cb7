//! The work of an attempt: past the policies, through the layers, to an executor or a tool.

use async_trait::async_trait;
use futures::FutureExt;
use md2_actions_core::{Body, ToolBody};
use md2_actions_plan::ToolInputs;
use parking_lot::Mutex;
use serde_json::Value;

use super::JobContext;
use super::outcome::WorkResult;
use super::step::LiveStep;
use crate::layered::Layered;
use crate::policy::Operation;
use crate::watched::race;
use crate::{Call, ErrorKind, Executor, Output, Step, StepError, Support, Unsupported, Work};

pub(super) async fn work(job_context: &JobContext, step: &LiveStep) -> WorkResult {
    let mut innermost =
        Innermost { job_context, step, lists_results: false, last: Mutex::default() };
    let result = attempt(&mut innermost).await;
    let (last, lists_results) = (innermost.last.into_inner(), innermost.lists_results);
    let (output, error) = match result {
        Ok(Output::Printed { stdout, stderr, exact }) => {
            step.set_printed(stdout, stderr, exact, last.is_none()).await;
            (Output::Streamed, None)
        }
        Ok(output) => (output, None),
        // A failed tool step has the results of its calls as its output.
        Err(error) => (last.unwrap_or(Output::Streamed), Some(error)),
    };
    WorkResult { output, error, lists_results }
}

async fn attempt(innermost: &mut Innermost<'_>) -> Result<Output, StepError> {
    let Innermost { job_context, step, .. } = *innermost;
    let handle = step.handle();
    let stopped = handle.cancelled().map(|()| Err(StepError::cancelled()));
    race(job_context.compute_placeholders(), stopped).await?;
    let mut call = match &job_context.action().body {
        Body::Tool(body) => {
            let ToolInputs { inputs, lists_results } = tool_inputs(job_context, body)?;
            innermost.lists_results = lists_results;
            job_context.eval().call_for(Work::Tool { tool: body.tool.clone(), inputs })
        }
        _ => program_call(job_context, step)?,
    };
    call.attempt = Some(job_context.attempt());
    call.withheld_env = job_context.withheld_env();
    job_context.add_file_secrets(&mut call.env)?;

    let operation = || match &call.work {
        Work::Tool { tool, inputs } => {
            Operation::ToolAction { tool: tool.clone(), inputs: inputs.clone() }
        }
        _ => Operation::Call(call.clone()),
    };
    step.consult(operation).await?;

    let mut _session = None;
    if let Some(prompt) = call.prompt() {
        if prompt.live {
            _session = Some(job_context.run.session.lock().await);
        }
        step.begin_conversation(prompt).await;
    }
    Layered { layers: &job_context.run.services.layers, inner: innermost }
        .execute(call, step.handle())
        .await
}

fn unstarted(why: impl Into<String>) -> StepError {
    StepError::new(ErrorKind::Start, why)
}

fn tool_inputs(job_context: &JobContext, body: &ToolBody) -> Result<ToolInputs, StepError> {
    let (claim, mut problems) =
        (|path: &std::path::Path| job_context.claim_output_path(path), Vec::new());
    let inputs =
        job_context.eval().tool_inputs(&job_context.tools()[0], body, claim, &mut problems);
    match problems.pop() {
        Some(problem) => {
            Err(unstarted(format!("{} {}", problem.field.unwrap_or_default(), problem.message)))
        }
        None => Ok(inputs),
    }
}

/// The call for a command or a prompt.
fn program_call(job_context: &JobContext, step: &LiveStep) -> Result<Call, StepError> {
    let mut call = job_context.eval().call().ok_or_else(|| unstarted("it has nothing to run"))?;
    if let Work::Prompt(prompt) = &mut call.work {
        let turns = prompt.conversation.iter_mut().flat_map(|earlier| &mut earlier.turns);
        let said = turns.flat_map(|turn| turn.answer.iter_mut().chain([&mut turn.user]));
        for text in said.chain(&mut prompt.system).chain([&mut prompt.text]) {
            step.hide_from_agent(text);
        }
    }
    let in_command = call.command().into_iter().flat_map(|line| line.values());
    if in_command.chain(call.env.values().map(String::as_str)).any(|value| value.contains('\0')) {
        return Err(unstarted("a value holds a NUL character, which no command can receive"));
    }
    Ok(call)
}

/// What the innermost layer has as its `next`.
struct Innermost<'a> {
    job_context: &'a JobContext,
    step: &'a LiveStep,
    lists_results: bool,
    /// Set once it has been called: to the output that the step has if it fails.
    last: Mutex<Option<Output>>,
}

impl Innermost<'_> {
    fn executor(&self) -> Result<&dyn Executor, Unsupported> {
        let executor = self.job_context.run.services.executor.as_deref();
        executor.ok_or_else(|| Unsupported::new("this host has no executor"))
    }

    /// Makes each call of a tool step, and goes on past a failure.
    async fn call_tool(
        &self,
        inputs: &[Value],
        call: &Call,
        handle: &Step,
    ) -> Result<Output, StepError> {
        let (mut results, mut failures) = (Vec::new(), Vec::new());
        for (index, input) in inputs.iter().enumerate().take_while(|_| !self.step.is_cancelled()) {
            let result = self
                .step
                .call_own_tool(handle, call, input.clone(), self.lists_results.then_some(index))
                .await;
            let result = result.unwrap_or_else(
                |error| serde_json::json!({ "error": error.to_string(), "success": false }),
            );
            if result["success"] == false {
                let why = ["error", "message"].into_iter().find_map(|key| result[key].as_str());
                failures.push(why.unwrap_or("the tool reported no success").to_owned());
            }
            results.push(result);
        }
        let error = failures.first().map(|first| match results.len() {
            1 => first.clone(),
            calls => format!("{} of {calls} calls failed, the first with: {first}", failures.len()),
        });
        let is_whole = results.len() == inputs.len();
        let output = Output::Value(if self.lists_results {
            results.into()
        } else {
            results.pop().unwrap_or(Value::Null)
        });
        let error = match error {
            Some(message) => StepError::new(ErrorKind::Tool, message),
            None if is_whole => return Ok(output),
            None => StepError::cancelled(),
        };
        *self.last.lock() = Some(output);
        Err(error)
    }
}

#[async_trait]
impl Executor for Innermost<'_> {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        match call.work {
            Work::Tool { .. } => Ok(call.needs().into_iter().collect()),
            _ => self.executor()?.check(call).await,
        }
    }

    async fn execute(&self, call: Call, handle: Step) -> Result<Output, StepError> {
        // A layer that tries again gets only what this call prints.
        if self.last.lock().replace(Output::Streamed).is_some() {
            self.step.clear_printed();
        }
        if let Work::Tool { inputs, .. } = &call.work {
            return self.call_tool(inputs, &call, &handle).await;
        }
        let executor = self.executor().map_err(|refusal| unstarted(refusal.reason))?;
        Ok(match executor.execute(call, handle).await? {
            Output::Streamed if !self.job_context.run.services.layers.is_empty() => {
                self.step.printed()
            }
            output => output,
        })
    }
}
