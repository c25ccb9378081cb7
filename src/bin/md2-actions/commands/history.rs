//! `history` and `schedule`: runs that were, and runs to come.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stdout};
use std::time::{SystemTime, UNIX_EPOCH};

use md2_actions::{Catalog, HistoryQuery, Project, RecurringRun, RunRecord, Schedule, Status};
use serde_json::json;

use super::Outcome;
use crate::Exit;
use crate::arguments::{ContextArgs, HistoryArgs, ScheduleCommand};
use crate::view::{self, BOLD, DIM, clean_lines, count, paint, with_labels};

/// How many runs a terminal gets without `--limit`.
const SCREENFUL: usize = 20;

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
            show_record(&project.catalog(), &record);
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
    let screenful = (args.limit.is_none() && !json && stdout().is_terminal()).then_some(SCREENFUL);
    let query = args.limit.or(screenful).into_iter().fold(query, HistoryQuery::limit);
    let (runs, catalog) = (project.history(&query)?, project.catalog());
    if json {
        view::json(&BTreeMap::from([("runs", runs)]));
        return Ok(Exit::Success);
    }
    let may_have_more = screenful == Some(runs.len());
    view::table(runs.into_iter().map(|run| {
        let action = with_labels(&catalog, &run.action);
        [run.run_id, action, run.status.to_string(), run.context.paths().join(", ")]
    }));
    if may_have_more {
        view::note(&paint(
            DIM,
            &format!("These are the newest {SCREENFUL}; `--limit` shows more."),
        ));
    }
    Ok(Exit::Success)
}

fn show_record(catalog: &Catalog, record: &RunRecord) {
    let start = &record.start;
    view::line(&format!(
        "{} {}, started {}",
        paint(BOLD, &with_labels(catalog, &start.request.action)),
        record.status,
        start.started_at
    ));
    for step in &record.steps {
        view::line(&with_labels(catalog, &view::step_line(&step.action, step)));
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
        view::line(&with_labels(catalog, &view::clean(error)));
    }
}

pub(super) async fn schedule(project: &Project, command: ScheduleCommand, json: bool) -> Outcome {
    let schedules = project.schedules();
    let (shown, is_list) = match command {
        ScheduleCommand::Add { at, request } => {
            (vec![schedules.add(&project.catalog(), request.resolve(project)?, &at).await?], false)
        }
        ScheduleCommand::Cancel { id } => (vec![schedules.cancel(&id)?], false),
        ScheduleCommand::List => {
            schedules
                .warnings()?
                .iter()
                .for_each(|it| view::note(view::diagnostic(it, None).trim_end()));
            (schedules.list()?, true)
        }
    };
    let row = |it: &Schedule| {
        let action = with_labels(&project.catalog(), &it.action_id);
        [it.id.clone(), action, it.timestamp().into(), it.status.to_string()]
    };
    let recurring = if is_list { project.recurring() } else { Vec::new() };
    let recurring_row = |it: &RecurringRun| {
        let when = [Some(&*it.cron), it.timezone.as_deref()].into_iter().flatten();
        let next = it.next.map(|next| next.to_string()).unwrap_or_default();
        [
            Vec::from_iter(when).join(" "),
            with_labels(&project.catalog(), &it.action),
            next,
            "recurring".into(),
        ]
    };
    match (json, is_list) {
        (true, true) => view::json(&json!({ "schedules": shown, "recurring": recurring })),
        (true, false) => view::json(&shown[0]),
        (false, _) => view::table(shown.iter().map(row).chain(recurring.iter().map(recurring_row))),
    }
    Ok(Exit::Success)
}
