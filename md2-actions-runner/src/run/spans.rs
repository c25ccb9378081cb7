//! A run as a tree of `tracing` spans: the run, its groups, attempts, model requests and tool calls.
//!
//! Names and fields follow OpenTelemetry's conventions for generative AI. None holds a prompt, an
//! output or an error's message, and none a step's label, which may be the start of its prompt.

use std::sync::Arc;

use foldhash::HashMap;
use md2_actions_core::{Body, Kind};
use parking_lot::Mutex;
use tracing::field::Empty;
use tracing::{Span, info_span};

use super::JobContext;
use crate::{Event, Observer, Segment, Status, StepReport, StepStatus, ToolOutcome, Usage};

const TARGET: &str = "md2_actions";

/// A chain may be of any depth, and only this many groups around an attempt get a span.
const MAX_GROUPS: usize = 32;

/// The spans of one run. It is empty if nothing listens to them, and once the run has stopped.
#[derive(Clone)]
pub(super) struct Spans(Arc<Mutex<Option<Tree>>>);

/// A segment's id, item, round and attempt.
type GroupKey = (String, Option<usize>, Option<u32>, u32);

struct Tree {
    /// By their ids.
    jobs: HashMap<String, JobSpans>,
    /// Each with the number of jobs in it.
    groups: HashMap<GroupKey, (Span, usize)>,
    /// The groups whose last job has ended. The machine may yet start another in them.
    idle: Vec<GroupKey>,
    run_id: String,
    run: Span,
}

struct JobSpans {
    request: Option<Span>,
    /// By the id of the call.
    tool_calls: HashMap<String, Span>,
    attempt: Span,
    /// For a prompt, the model that it asks for, which may be empty.
    model: Option<String>,
    groups: Vec<GroupKey>,
}

fn key_of(segment: &Segment) -> GroupKey {
    (segment.id.clone(), segment.item, segment.round, segment.attempt)
}

impl Spans {
    pub(super) fn new(run_id: &str, action: &str) -> Self {
        let run = info_span!(
            target: TARGET,
            "run",
            otel.name = format!("invoke_workflow {action}"),
            gen_ai.operation.name = "invoke_workflow",
            gen_ai.workflow.name = action,
            md2_actions.run.id = run_id,
            md2_actions.status = Empty,
            error.r#type = Empty,
        );
        let (jobs, groups, idle) = Default::default();
        let tree =
            (!run.is_disabled()).then(|| Tree { jobs, groups, idle, run_id: run_id.into(), run });
        Self(Arc::new(tree.into()))
    }

    /// What follows the run's events, if anything listens. Dropping it ends all spans.
    pub(super) fn observer(&self) -> Option<Observer> {
        struct EndOnDrop(Spans);

        impl Drop for EndOnDrop {
            fn drop(&mut self) {
                self.0.0.lock().take();
            }
        }

        self.0.lock().as_ref()?;
        let spans = EndOnDrop(self.clone());
        Some(Box::new(move |event| {
            let EndOnDrop(spans) = &spans;
            spans.with(|tree| tree.hear(event));
        }))
    }

    fn with<T>(&self, change: impl FnOnce(&mut Tree) -> T) -> Option<T> {
        self.0.lock().as_mut().map(change)
    }

    pub(super) fn begin(&self, job_context: &JobContext) {
        self.with(|tree| tree.begin(job_context));
    }

    /// The span that a job's work runs in.
    pub(super) fn of(&self, job_context: &JobContext) -> Span {
        let span =
            self.with(|tree| Some(tree.jobs.get(&job_context.job.id.to_string())?.attempt.clone()));
        span.flatten().unwrap_or_else(Span::none)
    }

    /// Ends a job that has no report.
    pub(super) fn end(&self, job_context: &JobContext) {
        self.with(|tree| tree.end(&job_context.job.id.to_string()));
    }

    /// Ends the groups that have no job. Call it once the machine has started all that it can.
    pub(super) fn end_idle_groups(&self) {
        self.with(|tree| {
            for key in std::mem::take(&mut tree.idle) {
                if tree.groups.get(&key).is_some_and(|(_, jobs)| *jobs == 0) {
                    tree.groups.remove(&key);
                }
            }
        });
    }
}

impl Tree {
    fn begin(&mut self, job_context: &JobContext) {
        let is_attempt = job_context.program().is_attempt(job_context.job.node);
        let segments: Vec<_> = job_context.job.path.outwards().take(MAX_GROUPS).collect();
        let (mut parent, mut groups) = (self.run.clone(), Vec::new());
        for (depth, segment) in segments.into_iter().enumerate().rev() {
            let key = key_of(segment);
            // The innermost segment is the attempt itself, and a decision only keeps groups open.
            if !self.groups.contains_key(&key) && is_attempt && depth > 0 {
                let span = info_span!(target: TARGET, parent: &parent, "group", otel.name = segment.name, md2_actions.item = segment.item);
                self.groups.insert(key.clone(), (span, 0));
            }
            if let Some((span, jobs)) = self.groups.get_mut(&key) {
                (parent, *jobs) = (span.clone(), *jobs + 1);
                groups.push(key);
            }
        }
        let choice = job_context.eval().choice().unwrap_or_default();
        let is_prompt = is_attempt && job_context.subject().kind == Kind::Agent;
        let job = JobSpans {
            request: None,
            tool_calls: HashMap::default(),
            attempt: if is_attempt {
                self.attempt_span(job_context, &parent)
            } else {
                Span::none()
            },
            model: is_prompt.then(|| choice.model.clone().unwrap_or_default()),
            groups,
        };
        self.jobs.insert(job_context.job.id.to_string(), job);
    }

    fn attempt_span(&self, job_context: &JobContext, parent: &Span) -> Span {
        let (attempt, kind) = (job_context.attempt(), job_context.subject().kind);
        let choice = job_context.eval().choice().unwrap_or_default();
        let agent = (kind == Kind::Agent).then(|| choice.agent.as_deref().unwrap_or_default());
        let name =
            agent.map(|agent| format!("invoke_agent {agent}")).unwrap_or(attempt.action.clone());
        let tool = match &job_context.action().body {
            Body::Tool(body) => Some(body.tool.as_str()),
            _ => None,
        };
        info_span!(
            target: TARGET,
            parent: parent,
            "attempt",
            otel.name = name.trim_end(),
            gen_ai.operation.name = agent.map(|_| "invoke_agent"),
            gen_ai.agent.name = agent.filter(|name| !name.is_empty()),
            gen_ai.request.model = agent.and(choice.model.as_deref()),
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            md2_actions.usage.cost_usd = Empty,
            md2_actions.run.id = self.run_id,
            md2_actions.step.id = attempt.id,
            md2_actions.step.name = attempt.action,
            md2_actions.step.kind = kind.to_string(),
            md2_actions.tool = tool,
            md2_actions.attempt = attempt.number,
            md2_actions.item = attempt.item,
            md2_actions.status = Empty,
            process.exit.code = Empty,
            error.r#type = Empty,
        )
    }

    fn end(&mut self, id: &str) {
        for key in self.jobs.remove(id).into_iter().flat_map(|job| job.groups) {
            if let Some((_, jobs)) = self.groups.get_mut(&key) {
                *jobs -= 1;
                self.idle.extend((*jobs == 0).then_some(key));
            }
        }
    }

    fn hear(&mut self, event: &Event) {
        if let Event::RunEnded { report, .. } = event {
            self.run.record("md2_actions.status", report.status.to_string());
            if !matches!(report.status, Status::Completed | Status::Waiting) {
                self.run.record("error.type", report.status.to_string());
            }
        }
        let Some((id, job)) = event.step_id().and_then(|id| Some((id, self.jobs.get_mut(id)?)))
        else {
            return;
        };
        match event {
            Event::UserTurn { .. } => job.begin_request(),
            Event::Usage { usage, .. } => {
                job.begin_request();
                job.request.take().inspect(|request| record_usage(request, usage));
            }
            Event::ToolCall { id, name, .. } => job.begin_tool_call(id, name),
            Event::ToolResult { id, outcome, .. } => job.end_tool_call(id, *outcome),
            Event::StepEnded { step, .. } => {
                record_end(&job.attempt, step);
                self.end(id);
            }
            _ => {}
        }
    }
}

impl JobSpans {
    /// A request lasts from a message, or from the last result of a tool, until its usage is reported.
    fn begin_request(&mut self) {
        let Some(model) = self.model.as_deref().filter(|_| self.request.is_none()) else { return };
        self.request = Some(info_span!(
            target: TARGET,
            parent: &self.attempt,
            "model request",
            otel.name = format!("chat {model}").trim_end(),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.request.model = Some(model).filter(|model| !model.is_empty()),
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            md2_actions.usage.cost_usd = Empty,
        ));
    }

    fn begin_tool_call(&mut self, id: &str, name: &str) {
        // Some agents name a call by what it does, as in `Read src/main.rs`.
        let name = name
            .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
            .next()
            .unwrap_or_default();
        let span = info_span!(
            target: TARGET,
            parent: &self.attempt,
            "tool call",
            otel.name = format!("execute_tool {name}"),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = name,
            gen_ai.tool.call.id = id,
            error.r#type = Empty,
        );
        self.tool_calls.insert(id.into(), span);
    }

    fn end_tool_call(&mut self, id: &str, outcome: ToolOutcome) {
        if let Some(span) = self.tool_calls.remove(id).filter(|_| outcome != ToolOutcome::Completed)
        {
            span.record(
                "error.type",
                if outcome == ToolOutcome::Denied { "denied" } else { "failed" },
            );
        }
        if self.tool_calls.is_empty() {
            self.begin_request();
        }
    }
}

fn record_usage(span: &Span, usage: &Usage) {
    span.record("gen_ai.usage.input_tokens", usage.input_tokens);
    span.record("gen_ai.usage.output_tokens", usage.output_tokens);
    span.record("md2_actions.usage.cost_usd", usage.cost_usd);
}

fn record_end(span: &Span, step: &StepReport) {
    step.usage.inspect(|usage| record_usage(span, usage));
    span.record("md2_actions.status", step.status.to_string());
    span.record("process.exit.code", step.exit_code);
    if step.status != StepStatus::Skipped {
        span.record("error.type", serde_json::json!(step.error_kind).as_str());
    }
}
