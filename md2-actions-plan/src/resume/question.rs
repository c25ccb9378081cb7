//! Which question an answer is for.

use md2_actions_core::{Code, Diagnostic, Refusal};
use md2_actions_plugin::{JournalEntry, Question, QuestionKind, RunRecord, Status};

/// The most open questions that a refusal lists.
const SHOWN: usize = 10;

/// The one among a run's `open` questions that is `wanted`, by its id or a unique start of it.
///
/// A yes must not reach a question that its sender has not seen. So `wanted` can be left out only
/// for the run's first, or for a turn.
///
/// # Errors
/// If none fits, or several do.
pub fn choose_question<'a>(
    record: &RunRecord,
    open: &'a [Question],
    wanted: Option<&str>,
) -> Result<&'a Question, Refusal> {
    let run_id = &record.start.run_id;
    let mut ids: Vec<_> = open.iter().map(|question| question.id.clone()).collect();
    let mut has_had_approvals = false;
    for entry in record.entries() {
        match entry {
            JournalEntry::Asked { id, .. } => ids.push(id.to_string()),
            // An answer to a run that waits cannot have been meant for one.
            JournalEntry::Approval(_) => has_had_approvals |= record.status == Status::Running,
            _ => {}
        }
    }
    ids.sort_unstable();
    ids.dedup();

    let (code, message) = match (wanted.map(str::trim).filter(|it| !it.is_empty()), open) {
        (Some(wanted), _) => {
            let is_whole = ids.iter().any(|id| id == wanted);
            ids.retain(|id| id == wanted || (!is_whole && id.starts_with(wanted)));
            match &ids[..] {
                [id] if let Some(question) = open.iter().find(|question| question.id == *id) => {
                    return Ok(question);
                }
                [_] => (Code::Conflict, format!("the question {wanted} is no longer open")),
                _ => (Code::NotFound, format!("the run {run_id} has no question {wanted}")),
            }
        }
        (None, [only])
            if only.kind == QuestionKind::Turn || (ids.len() == 1 && !has_had_approvals) =>
        {
            return Ok(only);
        }
        (None, []) => (Code::NotFound, format!("no question of the run {run_id} is open")),
        (None, _) => (
            Code::MissingValue,
            format!("the run {run_id} has had several questions, so say which one is meant"),
        ),
    };
    let line =
        |it: &Question| format!("{} ({})", it.id, it.text.lines().next().unwrap_or_default());
    let listed = open.iter().take(SHOWN).map(line).collect::<Vec<_>>().join(", ");
    let help = match open {
        [] => (record.status != Status::Running).then(|| "`resume` goes on with it".into()),
        _ => Some(format!("open: {listed}; on the command line, give one to `--question`")),
    };
    Err(Diagnostic::error(code, message).with_optional_help(help).into())
}
