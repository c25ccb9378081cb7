//! `run`, and the commands that go on with a run: `resume`, `answer`, `cancel` and `history --follow`.

use futures::StreamExt;
use inquire::InquireError;
use md2_actions_core::{Action, Code, Diagnostic, Refusal};
use md2_actions_project::Project;

use md2_actions_runner::{Blocker, ForEach, Form, Request, Resume, RunError};
use serde_json::json;

use super::batch::for_each;
use super::follow::{conclude, follow, stopped_early};
use super::{CommandResult, ask, detach, hints};
use crate::Exit;
use crate::arguments::{AnswerArgs, ContextArgs, ForEachArgs, ResumeArgs, RunArgs};
use crate::view::{self, RunStyle, records, signals};

pub(super) async fn run(project: &Project, mut args: RunArgs, json: bool) -> CommandResult {
    if args.request.action.is_empty() {
        let Some(action) = pick(project, &args.request.context, json).await? else {
            return Ok(Exit::Cancelled);
        };
        args.request.action = action;
    }
    let mut outcome = run_named(project, &args, json).await;
    if let Err(refusal) = &mut outcome
        && !json
    {
        hints::add_to(refusal, project, &args.request);
    }
    outcome
}

async fn run_named(project: &Project, args: &RunArgs, json: bool) -> CommandResult {
    let catalog = project.catalog();
    let mut request = request_of(project, args).await?;
    let each = list_of(project, &args.each)?;
    if args.dry_run {
        return dry_run(project, request, each, json).await;
    }
    let mut signals = signals()?;
    if args.generate {
        request = tokio::select! {
            _ = signals.next() => return Ok(stopped_early(json)),
            generated = project.generate(request) => match generated {
                Ok(request) => request,
                Err(RunError::Refused(refusal)) => return Err(refusal),
                Err(RunError::Failed(report)) => return Ok(conclude(project, &report, json)),
                Err(error) => return Err(Refusal::new(Code::InvalidParam, error.to_string())),
            },
        };
    }
    if ask::is_terminal() && !json {
        // Only an interrupted prompt ends the command. After any other error, the run's checks name
        // what is still missing.
        let needs_text = catalog.find(&request.action)?.id == Action::CUSTOM_PROMPT;
        let asked =
            ask::missing_values(&Form::new(&catalog, &request.action)?, needs_text, &mut request);
        if matches!(
            asked,
            Err(InquireError::OperationInterrupted | InquireError::OperationCanceled)
        ) {
            return Ok(Exit::Cancelled);
        }
    }
    if let Some(each) = each {
        let is_parallel = args.each.jobs.is_some_and(|jobs| jobs.get() > 1);
        return for_each(project, request, each, is_parallel, signals, json).await;
    }
    let style = if json { RunStyle::default() } else { RunStyle::of(project, &request.action) };
    follow(project, project.start(request.interactive(true)), style, signals, json).await
}

/// The id of the action that the person picks, if any.
async fn pick(
    project: &Project,
    context: &ContextArgs,
    json: bool,
) -> Result<Option<String>, Refusal> {
    if json || !ask::is_terminal() {
        let problem = Diagnostic::error(Code::InvalidValue, "say which action to run");
        return Err(problem.with_help(format!("`{} list` shows them", view::program())).into());
    }
    let mut menu = project.runner().menu(&project.catalog(), &context.resolve(project)?).await;
    menu.retain(|entry| entry.available || entry.blocker == Some(Blocker::Busy));
    if menu.is_empty() {
        let problem = Diagnostic::error(Code::UnknownAction, "no action can run here");
        return Err(problem.with_help(format!("`{} list --all` says why", view::program())).into());
    }
    Ok(ask::action(&menu).ok().map(|entry| entry.id.clone()))
}

pub(super) async fn resume(project: &Project, args: ResumeArgs, json: bool) -> CommandResult {
    let run_id = &match &args.run {
        Some(name) => project.find_run(name)?,
        None => project.last_resumable()?,
    };
    let style = style_of_run(project, run_id, json);
    let may_ask = args.from.is_none() && !args.keep && !json && ask::is_terminal();
    let mut how = args.from.into_iter().fold(Resume::new().keep(args.keep), Resume::from_step);
    if may_ask && let Some(obstacle) = project.resume_obstacle(run_id).await {
        match ask::way_past(obstacle) {
            Ok(Some(chosen)) => how = chosen,
            Ok(None)
            | Err(InquireError::OperationInterrupted | InquireError::OperationCanceled) => {
                return Ok(Exit::Cancelled);
            }
            // The refusal names the flags.
            Err(_) => {}
        }
    }
    follow(project, project.resume(run_id, how.interactive(true)), style, signals()?, json).await
}

pub(super) async fn answer(project: &Project, args: AnswerArgs, json: bool) -> CommandResult {
    let (run_id, mut signals) = (&project.find_run(&args.run)?, signals()?);
    let answer = args.answer();
    let taken_up = tokio::select! {
        _ = signals.next() => return Ok(stopped_early(json)),
        run = project.answer(run_id, args.question.as_deref(), answer, true) => run?,
    };
    match taken_up {
        Some(run) => {
            return follow(
                project,
                async { Ok(run) },
                style_of_run(project, run_id, json),
                signals,
                json,
            )
            .await;
        }
        None if json => detach::announce(run_id),
        None => view::note(&format!(
            "The run {run_id} has taken the answer, and goes on in its own process."
        )),
    }
    Ok(Exit::Success)
}

pub(super) async fn cancel(
    project: &Project,
    name: &str,
    force: bool,
    json: bool,
) -> CommandResult {
    let run_id = &project.find_run(name)?;
    follow(
        project,
        project.cancel(run_id, force),
        style_of_run(project, run_id, json),
        signals()?,
        json,
    )
    .await
}

pub(super) async fn attach(project: &Project, name: &str, json: bool) -> CommandResult {
    let run_id = &project.find_run(name)?;
    super::follow::attach(project, run_id, style_of_run(project, run_id, json), json).await
}

fn list_of(project: &Project, args: &ForEachArgs) -> Result<Option<ForEach>, Refusal> {
    let Some(file) = &args.for_each else { return Ok(None) };
    let each = records(project, file, args.list_path.as_deref().unwrap_or_default())?
        .start(args.start.unwrap_or(0))
        .stop_on_failure(args.stop_on_failure)
        .jobs(args.jobs.map_or(1, Into::into))
        .one_conversation(args.one_conversation);
    Ok(Some(each))
}

fn style_of_run(project: &Project, run_id: &str, json: bool) -> RunStyle {
    let record = (!json).then(|| project.record_within(run_id, 0).ok()).flatten();
    record.map(|record| RunStyle::of(project, &record.start.request.action)).unwrap_or_default()
}

async fn dry_run(
    project: &Project,
    request: Request,
    each: Option<ForEach>,
    json: bool,
) -> CommandResult {
    let requests = match each {
        Some(each) => {
            each.records().iter().map(|record| request.clone().data(record.clone())).collect()
        }
        None => vec![request],
    };
    let mut steps = Vec::new();
    for request in requests {
        steps.extend(project.dry_run(request).await?);
    }
    if json {
        view::json(&json!({ "steps": steps }))
    } else {
        view::dry_run(&project.catalog(), &steps)
    }
    Ok(Exit::Success)
}

async fn request_of(project: &Project, args: &RunArgs) -> Result<Request, Refusal> {
    let Some(name) = &args.follow_up else {
        return Ok(args.request.resolve(project)?.wait(!args.no_wait));
    };
    let run_id = &project.find_run(name)?;
    let earlier = project.runner().follow_up_at(run_id, args.step.as_deref(), "").await?;
    if project.catalog().find(&args.request.action)?.id != earlier.action {
        let message = format!("the run {run_id} was of `{}`", earlier.action);
        return Err(Refusal::new(Code::CannotResume, message));
    }
    Ok(args.request.add_to(earlier, project)?.wait(!args.no_wait))
}
