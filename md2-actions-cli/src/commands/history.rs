//! The `history` and `schedule` commands.

use std::io::{IsTerminal, stdout};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use md2_actions_project::{HistoryQuery, Project, RecurringRun, RunSummary, Schedule};
use md2_actions_runner::Usage;
use serde_json::json;

use super::CommandResult;
use crate::Exit;
use crate::arguments::{ContextArgs, HistoryArgs, ScheduleCommand};
use crate::view::{self, DIM, count, paint, with_labels};

/// How many runs a terminal gets without `--limit`.
const SCREENFUL: usize = 20;

pub(super) fn history(project: &Project, args: HistoryArgs, json: bool) -> CommandResult {
    if let Some(age) = args.prune {
        let pruned = project.prune_history(ago(age))?;
        if json {
            view::json(&json!({ "pruned": pruned }))
        } else {
            view::line(&format!("Deleted {}.", count(pruned, "run")))
        }
        return Ok(Exit::Success);
    }
    if let Some(name) = &args.run {
        let run_id = &project.find_run(name)?;
        let record = match args.full {
            true => project.record_within(run_id, u64::MAX)?,
            false => project.record(run_id)?,
        };
        if json {
            let mut object = json!(record);
            object["action"] = record.start.request.action.into();
            view::json(&object);
        } else {
            view::record(&project.catalog(), &record, args.full);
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
    if let Some(age) = args.since {
        query = query.since(ago(age));
    }
    if let Some(status) = args.status {
        query = query.status(status);
    }
    // The total of a period must be of all its runs.
    let is_open_ended = args.limit.is_none() && args.since.is_none();
    let screenful = (is_open_ended && !json && stdout().is_terminal()).then_some(SCREENFUL);
    if let Some(limit) = args.limit.or(screenful) {
        query = query.limit(limit);
    }
    let (runs, catalog) = (project.history(&query)?, project.catalog());
    let usage: Usage = runs.iter().map(|run| run.usage).sum();
    if json {
        #[derive(serde::Serialize)]
        struct Listed {
            runs: Vec<RunSummary>,
            usage: Usage,
        }
        view::json(&Listed { runs, usage });
        return Ok(Exit::Success);
    }
    let total = [Some(count(runs.len(), "run")), view::cost(usage)].into_iter().flatten();
    let (total, may_have_more) = (Vec::from_iter(total).join(", "), screenful == Some(runs.len()));
    view::table(runs.into_iter().map(|run| view::history_row(&catalog, run)));
    view::note(&paint(DIM, &format!("In all: {total}")));
    if may_have_more {
        view::note(&paint(
            DIM,
            &format!("These are the newest {SCREENFUL}; `--limit` shows more."),
        ));
    }
    Ok(Exit::Success)
}

fn ago(age: Duration) -> SystemTime {
    SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH)
}

pub(super) async fn schedule(
    project: &Project,
    command: ScheduleCommand,
    json: bool,
) -> CommandResult {
    let schedules = project.schedules();
    let (shown, is_list) = match command {
        ScheduleCommand::Add { at, request } => {
            (vec![project.schedule(request.resolve(project)?, &at).await?], false)
        }
        ScheduleCommand::Cancel { id } => (vec![schedules.cancel(&id)?], false),
        ScheduleCommand::List => {
            schedules
                .warnings()?
                .iter()
                .for_each(|warning| view::note(view::diagnostic(warning, None).trim_end()));
            super::inspect::mention_errors(&project.catalog());
            (schedules.list()?, true)
        }
    };
    let row = |schedule: &Schedule| {
        let action = with_labels(&project.catalog(), &schedule.action_id);
        let time = schedule.time().map_or_else(|| schedule.timestamp().into(), view::local_time);
        [schedule.id.clone(), action, time, schedule.status.to_string()]
    };
    let recurring = if is_list { project.recurring() } else { Vec::new() };
    let recurring_row = |run: &RecurringRun| {
        let when = [Some(&*run.cron), run.timezone.as_deref()].into_iter().flatten();
        let next = run.next.map(view::local_time).unwrap_or_default();
        [
            Vec::from_iter(when).join(" "),
            with_labels(&project.catalog(), &run.action),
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
