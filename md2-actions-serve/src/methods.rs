//! The methods of the protocol. One table makes both the dispatcher and the schema.

use std::sync::Arc;

use md2_actions_core::{Code, Context, Refusal};
use md2_actions_project::{HistoryQuery, Schedule};
use md2_actions_runner::journal::RunRecord;
use md2_actions_runner::testing::SuiteReport;
use md2_actions_runner::{Control, Popup, Report, Request, Run, flow};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::messages::*;
use super::wire::{RpcError, parse_params};
use super::{PROTOCOL_VERSION, Session};

/// What a method gives: a result, or a run to follow once its id has been sent.
enum MethodResult {
    Result(Value),
    Run(Box<Run>, Context),
}

macro_rules! methods {
    ($session:ident, $project:ident, $catalog:ident; $($name:literal ($params:pat_param, $input:ty) -> $output:ty $body:block)*) => {
        impl Session {
            async fn dispatch(self: &Arc<Self>, method: &str, params: Value) -> Result<MethodResult, RpcError> {
                let ($session, $project, $catalog) = (self, &self.project, self.project.catalog());
                match method {
                    $($name => {
                        let $params: $input = parse_params(params)?;
                        Ok(Reply::<$output>::into_result($body))
                    })*
                    "initialize" => Err(RpcError::invalid_request("the session is initialized already")),
                    _ => Err(RpcError::unknown_method(method)),
                }
            }
        }

        fn describe_methods(generator: &mut SchemaGenerator) -> Map<String, Value> {
            let initialize = ("initialize", describe_request::<Initialize, Initialized>(generator));
            let methods = [initialize, $(($name, describe_request::<$input, $output>(generator))),*];
            methods.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect()
        }
    };
}

methods! { session, project, catalog;
    "actions/list" (ListActions { context, all }, ListActions) -> Menu {
        let context = project.complete(context)?;
        let actions = match all {
            true => project.full_menu(&context).await,
            false => project.runner().menu(&catalog, &context).await,
        };
        Menu { actions }
    }
    "actions/offers" (buffer, OpenBuffer) -> Offers { session.offers(buffer).await }
    "actions/popup" (ActionIn { action, context }, ActionIn) -> Popup {
        project.popup(&action, &project.complete(context)?).await?
    }
    "actions/generate" (request, Request) -> Generated {
        Generated { params: project.generate(session.complete(request)?).await?.params }
    }
    "actions/check" (_, NoParams) -> Checked { Checked::of(&project.reload()) }
    "actions/diagnose" (UnsavedText { path, text }, UnsavedText) -> Diagnosed {
        let path = project.name_of(path.as_ref());
        Diagnosed::of(&catalog.with_file(&path, Some(&text)), &path)
    }
    "draft/open" (NamedAction { action }, NamedAction) -> Drafted { Drafted { draft: project.reload().edit(&action)? } }
    "draft/fromPrompt" (NewPrompt { label, prompt }, NewPrompt) -> Drafted {
        Drafted { draft: catalog.draft_prompt(&label, &prompt) }
    }
    "draft/set" (SetField { mut draft, field, value }, SetField) -> Drafted {
        match value {
            Some(value) => draft.set(&field, value)?,
            None => draft.remove(&field)?,
        }
        Drafted { draft }
    }
    "draft/save" (SaveDraft { draft }, SaveDraft) -> Checked { Checked::of(&project.save(&draft)?) }
    "form/check" (filled, FilledForm) -> Problem { Problem { diagnostics: session.check_form(filled).await } }
    "form/submit" (filled, FilledForm) -> Started { session.start(session.request_of(filled)?).await? }
    "run/start" (request, Request) -> Started { session.start(request).await? }
    "run/dryRun" (request, Request) -> Planned {
        Planned { steps: project.dry_run(session.complete(request)?).await? }
    }
    "run/resume" (Resume { run_id, from, keep, interactive }, Resume) -> Started {
        let how = from.into_iter().fold(md2_actions_runner::Resume::from(interactive).keep(keep), md2_actions_runner::Resume::from_step);
        let context = project.record(&run_id)?.start.request.context;
        (project.resume(&run_id, how).await?, context)
    }
    "run/obstacle" (NamedRun { run_id }, NamedRun) -> Obstacle {
        let (reason, from) = project.resume_obstacle(&run_id).await.map(|it| (it.reason, it.from)).unzip();
        Obstacle { reason, from: from.flatten() }
    }
    "run/continue" (FollowUp { run_id, step, prompt, agent, interactive }, FollowUp) -> Started {
        let mut request = project.runner().follow_up_at(&run_id, step.as_deref(), prompt).await?.interactive(interactive);
        if let Some(agent) = agent {
            request = request.agent(agent);
        }
        let context = request.context.clone();
        (project.start(request).await?, context)
    }
    "run/wait" (NamedRun { run_id }, NamedRun) -> Report { session.wait(&run_id).await? }
    "run/follow" (Follow { run_id, token }, Follow) -> Done {
        session.follow_run(&run_id, token)?;
        Done {}
    }
    "run/unfollow" (Unfollow { token }, Unfollow) -> Done {
        session.following.stop(token);
        Done {}
    }
    "run/edit" (params, EditOf) -> Edited { session.edit(params).await? }
    "run/send" (Message { run_id, text }, Message) -> Done { session.steer(&run_id, |run| run.send(text))? }
    "run/finish" (NamedRun { run_id }, NamedRun) -> Done { session.steer(&run_id, Control::finish)? }
    "run/postpone" (NamedRun { run_id }, NamedRun) -> Done { session.steer(&run_id, Control::postpone_questions)? }
    "run/cancel" (Cancel { run_id, force }, Cancel) -> Done { session.cancel(&run_id, force).await? }
    "run/answer" (Answer { run_id, id, allow, always, reason }, Answer) -> Done {
        let answer = if allow && always { flow::Answer::always() } else { flow::Answer::new(allow) };
        let was_open = project.control(&run_id)?.answer(id, answer.with_text(reason));
        was_open.then_some(Done {}).ok_or_else(|| Refusal::new(Code::NotFound, format!("no approval {id} is open")))?
    }
    "run/reply" (reply, ReplyTo) -> Started { session.reply(reply).await? }
    "history/list" (query, HistoryQuery) -> History { History { runs: project.history(&query)? } }
    "history/get" (NamedRun { run_id }, NamedRun) -> RunRecord { project.record(&run_id)? }
    "history/follow" (FollowHistory { limit }, FollowHistory) -> Done {
        session.follow_history(limit)?;
        Done {}
    }
    "tests/list" (ListTests { unsaved }, ListTests) -> TestList { session.list_tests(&unsaved) }
    "tests/run" (chosen, ChosenTests) -> SuiteReport { session.run_tests(chosen).await? }
    "schedules/list" (_, NoParams) -> ScheduleList {
        ScheduleList { schedules: project.schedules().list()?, recurring: project.recurring() }
    }
    "schedules/add" (AddSchedule { at, request }, AddSchedule) -> Schedule {
        project.schedule(session.complete(request)?, &at).await?
    }
    "schedules/cancel" (NamedSchedule { id }, NamedSchedule) -> Schedule { project.schedules().cancel(&id)? }
    "cards/list" (_, NoParams) -> Cards { Cards { cards: project.cards() } }
    "cards/move" (MoveCard { context, state }, MoveCard) -> Context { project.move_card(&context, &state)? }
    "cards/report" (NamedCard { context }, NamedCard) -> Done {
        session.watch.card_changed(project.complete(context)?);
        Done {}
    }
    "automation/set" (Automation { triggers, schedules }, Automation) -> Done {
        if let Some(on) = triggers {
            session.watch.triggers(on);
        }
        if let Some(on) = schedules {
            session.watch.schedules(on);
        }
        Done {}
    }
}

/// What a method's body may evaluate to, if its result is declared as `T`.
trait Reply<T> {
    fn into_result(self) -> MethodResult;
}

impl<T: serde::Serialize> Reply<T> for T {
    fn into_result(self) -> MethodResult {
        MethodResult::Result(json!(self))
    }
}

impl Reply<Started> for (Run, Context) {
    fn into_result(self) -> MethodResult {
        MethodResult::Run(self.0.into(), self.1)
    }
}

impl Reply<Started> for MethodResult {
    fn into_result(self) -> MethodResult {
        self
    }
}

impl Session {
    pub(super) async fn answer(self: Arc<Self>, id: Option<Value>, method: String, params: Value) {
        match self.dispatch(&method, params).await {
            Ok(MethodResult::Run(run, context)) => {
                self.client.reply(id, Ok(json!(Started { run_id: run.id().into() })));
                self.spawn(*run, context);
            }
            Ok(MethodResult::Result(result)) => self.client.reply(id, Ok(result)),
            Err(fault) => self.client.reply(id, Err(fault)),
        }
    }

    pub(super) fn complete(&self, request: Request) -> Result<Request, Refusal> {
        let context = self.project.complete(request.context.clone())?;
        Ok(request.context(context))
    }

    async fn start(&self, request: Request) -> Result<(Run, Context), Refusal> {
        let request = self.complete(request)?;
        let context = request.context.clone();
        Ok((self.project.start(request).await?, context))
    }

    /// Cancels a run. The client gets the end of another process's run as it does its own.
    async fn cancel(self: &Arc<Self>, run_id: &str, force: bool) -> Result<Done, Refusal> {
        let stop = if force { Control::force_cancel } else { Control::cancel };
        if self.steer(run_id, stop).is_err() {
            let context = self.project.record_within(run_id, 0)?.start.request.context;
            self.clone().spawn(self.project.cancel(run_id, force).await?, context);
        }
        Ok(Done {})
    }

    async fn reply(&self, reply: ReplyTo) -> Result<MethodResult, Refusal> {
        let ReplyTo { run_id, question, approved, always, choice, text, interactive } = reply;
        let mut answer = choice
            .filter(|_| approved)
            .map_or(flow::Answer::new(approved), flow::Answer::choose)
            .with_text(text);
        answer.always = always;

        Ok(match self.project.answer(&run_id, question.as_deref(), answer, interactive).await? {
            Some(run) => MethodResult::Run(
                run.into(),
                self.project.record_within(&run_id, 0)?.start.request.context,
            ),
            None => MethodResult::Result(json!(Started { run_id })),
        })
    }

    fn steer(&self, run_id: &str, act: impl FnOnce(&Control)) -> Result<Done, Refusal> {
        act(&self.project.control(run_id)?);
        Ok(Done {})
    }
}

fn describe_request<P: JsonSchema, R: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    json!({ "params": generator.subschema_for::<P>(), "result": generator.subschema_for::<R>() })
}

/// The JSON Schema of the protocol's messages.
///
/// Under `methods`, `callbacks` and `notifications` it has the `params` and `result` of each.
pub fn protocol_schema() -> Value {
    let mut generator = SchemaGenerator::default();
    let methods = describe_methods(&mut generator);
    let callbacks = json!({ "tool/call": describe_request::<ToolRequest, Value>(&mut generator) });
    let notifications = json!({
        "run/event": { "params": generator.subschema_for::<RunEvent>() },
        "run/outputSkipped": { "params": generator.subschema_for::<OutputSkipped>() },
        "run/followed": { "params": generator.subschema_for::<RunFollowed>() },
        "history/changed": { "params": generator.subschema_for::<HistoryChanged>() },
        "run/started": { "params": generator.subschema_for::<RunStarted>() },
        "catalog/changed": { "params": generator.subschema_for::<Checked>() },
        "cards/changed": { "params": generator.subschema_for::<Cards>() },
        "busy/changed": { "params": generator.subschema_for::<BusyChanged>() },
        "problem": { "params": generator.subschema_for::<Problem>() },
        "tool/cancelled": { "params": generator.subschema_for::<ToolCancelled>() },
    });
    let mut calls = Vec::from_iter(methods.clone());
    for group in [&callbacks, &notifications] {
        calls.extend(group.as_object().cloned().unwrap_or_default());
    }
    calls.sort_by(|a, b| a.0.cmp(&b.0));
    let call = |(name, schemas): (String, Value)| json!({ "properties": { "method": { "const": name }, "params": schemas["params"] }, "required": ["method"] });
    let replies = ["result", "error"].map(|key| json!({ "required": ["id", key] }));
    let mut schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A message of the md2-actions protocol",
        "protocolVersion": PROTOCOL_VERSION,
        "type": "object",
        "anyOf": calls.into_iter().map(call).chain(replies).collect::<Vec<_>>(),
        "methods": methods,
        "callbacks": callbacks,
        "notifications": notifications,
        "$defs": generator.take_definitions(true),
    });
    schema.sort_all_objects();
    schema
}
