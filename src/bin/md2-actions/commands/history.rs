//! `history` and `schedule`: runs that were, and runs to come.

use std::time::{SystemTime, UNIX_EPOCH};

use md2_actions::{HistoryQuery, Project, RunRecord, Schedule, Status};
use serde_json::json;

use super::Outcome;
use crate::Exit;
use crate::arguments::{ContextArgs, HistoryArgs, ScheduleCommand};
use crate::view::{self, BOLD, DIM, clean_lines, count, paint};

pub(super) fn history(project: &Project, args: HistoryArgs, json: bool) -> Outcome {
    if let Some(age) = args.prune {
        let pruned =
            project.prune_history(SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH))?;
        if json {
            view::json(&json!({ "pruned": pruned }))
        } else {
            view::line(&format!("Deleted {}.", count(pruned, "run")))
        }
        return Ok(Exit::Success);
    }
    if let Some(run_id) = &args.run {
        let record = project.record(run_id)?;
        if json {
            let mut object = json!(record);
            object["action"] = record.start.request.action.into();
            view::json(&object);
        } else {
            show_record(&record);
        }
        return Ok(Exit::Success);
    }
    let mut query = HistoryQuery::new();
    if args.context != ContextArgs::default() {
        query = query
            .context(args.context.resolve(project).unwrap_or_else(|_| args.context.unchecked()));
    }
    if let Some(name) = args.action {
        query = query.action(name);
    }
    let runs = project.history(&query)?;
    if json {
        view::json(&json!({ "runs": runs }));
    } else {
        view::table(runs.into_iter().map(|run| {
            [run.run_id, run.action, run.status.to_string(), run.context.paths().join(", ")]
        }));
    }
    Ok(Exit::Success)
}

fn show_record(record: &RunRecord) {
    let start = &record.start;
    view::line(&format!(
        "{} {}, started {}",
        paint(BOLD, &start.request.action),
        record.status,
        start.started_at
    ));
    for step in &record.steps {
        view::line(&view::step_line(&step.action, step));
        match &step.conversation {
            Some(conversation) => conversation.turns.iter().for_each(|turn| {
                turn.user.lines().for_each(|line| view::line(&paint(DIM, &format!("> {line}"))));
                view::line(&clean_lines(turn.answer.as_deref().unwrap_or_default()));
            }),
            None if step.output == "" => {}
            None => view::line(clean_lines(&view::output_text(&step.output)).trim_end()),
        }
        step.commits
            .iter()
            .for_each(|it| view::line(&paint(DIM, &format!("commit {} {}", it.id, it.subject))));
    }
    if record.status == Status::Waiting {
        view::line(&view::open_questions(&start.run_id, &record.questions));
    }
    // A flow can fail with no failed step, by its timeout or its output.
    if let Some(error) = record.error.as_ref().filter(|_| record.start.version() > 1) {
        view::line(&view::clean(error));
    }
}

pub(super) async fn schedule(project: &Project, command: ScheduleCommand, json: bool) -> Outcome {
    let schedules = project.schedules();
    let (shown, is_list) = match command {
        ScheduleCommand::Add { at, request } => {
            (vec![schedules.add(&project.catalog(), request.resolve(project)?, &at).await?], false)
        }
        ScheduleCommand::Cancel { id } => (vec![schedules.cancel(&id)?], false),
        ScheduleCommand::List => (schedules.list()?, true),
    };
    let row = |it: &Schedule| {
        [it.id.clone(), it.action_id.clone(), it.timestamp().into(), it.status.to_string()]
    };
    match (json, is_list) {
        (true, true) => view::json(&json!({ "schedules": shown })),
        (true, false) => view::json(&shown[0]),
        (false, _) => view::table(shown.iter().map(row)),
    }
    Ok(Exit::Success)
}
