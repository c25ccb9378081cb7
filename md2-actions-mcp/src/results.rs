//! The result of a call, at a size that a model's context can take.

use md2_actions_project::wording::{explain, output_text};
use md2_actions_runner::{Report, Status};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

/// About 15,000 tokens. Claude Code takes 25,000 from a tool.
const MAX_BYTES: usize = 50_000;

/// The result of a run. `structured` is its output, if the tool has an output schema.
pub(super) fn of_run(report: &Report, structured: Option<Value>) -> CallToolResult {
    let whole = format!(
        "`{} history {} --full` has all of it",
        md2_actions_project::wording::program(),
        report.run_id
    );
    let text = |text: String| ContentBlock::text(shortened(text, &whole));
    let mut result = match (report.status, structured) {
        (Status::Completed, None) => {
            CallToolResult::success(vec![text(output_text(&report.output))])
        }
        // A value cannot be cut and still match its schema, and only an error may go without one.
        (Status::Completed, Some(output)) if output.to_string().len() > MAX_BYTES => {
            let note = "The run has completed, so do not start it again. Its output is too large to return whole:";
            CallToolResult::error(vec![ContentBlock::text(note), text(output.to_string())])
        }
        (Status::Completed, Some(output)) => CallToolResult::structured(output),
        (Status::Waiting, _) => {
            let note = "Do not answer for them: tell them the question and the run's id.";
            CallToolResult::error(vec![text(format!("{}\n{note}", explain(report)))])
        }
        _ => CallToolResult::error(vec![text(explain(report))]),
    };
    let warnings =
        report.warnings.iter().map(ToString::to_string).reduce(|all, next| all + "\n" + &next);
    result.content.extend(warnings.map(text));
    result
}

/// The result of a call that started no run.
pub(super) fn failure(why: impl ToString) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(shortened(why.to_string(), "they are not kept"))])
}

/// Keeps the start and more of the end, where a log says what went wrong.
fn shortened(text: String, where_to_find: &str) -> String {
    if text.len() <= MAX_BYTES {
        return text;
    }
    let start = text.floor_char_boundary(MAX_BYTES / 4);
    let end = text.ceil_char_boundary(text.len() - MAX_BYTES / 4 * 3);
    format!(
        "{}\n[… {} bytes are left out: {where_to_find} …]\n{}",
        &text[..start],
        end - start,
        &text[end..]
    )
}
