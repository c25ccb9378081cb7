//! What an approval is about, in the form that a person reads best.

use std::time::{Duration, Instant};

use md2_actions_core::text::text_of;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use similar::{Algorithm, ChangeTag};

/// The input of a tool that waits for approval, as plain text. `text` and `details` together hold
/// the whole input.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Preview {
    /// What `text` is.
    pub kind: PreviewKind,
    /// The command, the diff, or a line for each property.
    pub text: String,
    /// Beside a command or a diff, a line for each other property. May be empty.
    pub details: String,
}

/// What a [`Preview`] shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PreviewKind {
    /// A command line.
    Command,
    /// Changes to files, with `-` and `+` before their lines.
    Diff,
    /// Anything else.
    #[default]
    Text,
}

type Properties = Map<String, Value>;

impl Preview {
    /// A request for approval of this call, as plain text.
    pub fn question(&self, tool: &str, reason: Option<&str>) -> String {
        let parts =
            [&format!("Allow {tool}?"), reason.unwrap_or_default(), &self.text, &self.details];
        let lines: Vec<_> =
            parts.into_iter().map(str::trim_end).filter(|part| !part.is_empty()).collect();
        lines.join("\n")
    }

    /// Agents name their tools differently, so the kind is chosen by the input's properties.
    pub(super) fn of(tool: &str, input: &Value) -> Self {
        let Some(mut rest) = input.as_object().cloned() else {
            let kind = if tool == "command" { PreviewKind::Command } else { PreviewKind::Text };
            let text = if input.is_null() { String::new() } else { text_of(input) };
            return Self { kind, text, details: String::new() };
        };
        let (kind, text) = if let Some(diff) = versions(&mut rest) {
            // The tool's own input may say the same again.
            edit(&mut rest).or_else(|| patch(&mut rest));
            (PreviewKind::Diff, diff)
        } else if let Some(command) = take(&mut rest, &["command"]) {
            (PreviewKind::Command, command)
        } else if let Some(diff) = patch(&mut rest).or_else(|| edit(&mut rest)) {
            (PreviewKind::Diff, diff)
        } else {
            return Self { text: lines(&rest), ..Self::default() };
        };
        Self { kind, text, details: lines(&rest) }
    }
}

/// Removes the first of these properties that is text.
fn take(properties: &mut Properties, keys: &[&str]) -> Option<String> {
    let key = keys.iter().find(|key| properties.get(**key).is_some_and(Value::is_string))?;
    properties.remove(*key).as_ref().map(text_of)
}

/// A diff from the input of Claude Code's `Edit` or `Write`, or of a tool modelled on them.
fn edit(properties: &mut Properties) -> Option<String> {
    let mut rest = properties.clone();
    let path = take(&mut rest, &["file_path", "filePath", "filepath", "path"])?;
    let diff = match take(&mut rest, &["diff"]) {
        Some(diff) => format!("{}{diff}", header(&path)),
        None => {
            let new = take(&mut rest, &["new_string", "newString", "content"])?;
            let old = take(&mut rest, &["old_string", "oldString"]).unwrap_or_default();
            format!("{}{}{}", header(&path), marked('-', &old), marked('+', &new))
        }
    };
    *properties = rest;
    Some(diff)
}

/// A diff from the input of Codex's `apply_patch`. For an added or deleted file, the input's `diff`
/// is the file's text.
fn patch(properties: &mut Properties) -> Option<String> {
    let change = |change: &Value| {
        let (path, diff, kind) =
            (change["path"].as_str()?, change["diff"].as_str()?, &change["kind"]);
        Some(match (kind["type"].as_str(), kind["move_path"].as_str()) {
            (Some("add"), _) => format!("--- /dev/null\n+++ {path}\n{}", marked('+', diff)),
            (Some("delete"), _) => format!("--- {path}\n+++ /dev/null\n{}", marked('-', diff)),
            (_, moved) => format!(
                "--- {path}\n+++ {}\n{}\n",
                moved.unwrap_or(path),
                diff.trim_end_matches('\n')
            ),
        })
    };
    let diff =
        properties.get("changes")?.as_array()?.iter().map(change).collect::<Option<String>>()?;
    properties.remove("changes");
    Some(diff)
}

/// A diff from the old and new texts that an ACP agent sends. They may be those of a whole file.
fn versions(properties: &mut Properties) -> Option<String> {
    let change = |change: &Value| {
        let (path, new) = (change["path"].as_str()?, change["newText"].as_str()?);
        Some(match change["oldText"].as_str() {
            Some(old) => header(path) + &changed_lines(old, new),
            None => format!("--- /dev/null\n+++ {path}\n{}", marked('+', new)),
        })
    };
    let diff =
        properties.get("diffs")?.as_array()?.iter().map(change).collect::<Option<String>>()?;
    properties.remove("diffs");
    Some(diff)
}

/// The lines that differ, with a few of those around them.
fn changed_lines(old: &str, new: &str) -> String {
    const CONTEXT: usize = 3;
    /// After this, what is left counts as replaced, which is true but longer.
    const PATIENCE: Duration = Duration::from_millis(500);

    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    // In a browser, there is no such clock.
    let deadline = (!cfg!(target_family = "wasm")).then(|| Instant::now() + PATIENCE);
    let changes = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    let mut diff = String::new();
    for hunk in similar::group_diff_ops(changes, CONTEXT) {
        if !diff.is_empty() {
            diff += &format!("@@ line {} @@\n", hunk[0].new_range().start + 1);
        }
        for change in hunk.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            let mark = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            diff += &marked(mark, change.value());
        }
    }
    diff
}

fn header(path: &str) -> String {
    format!("--- {path}\n+++ {path}\n")
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}

fn lines(properties: &Properties) -> String {
    let given = properties.iter().filter(|(_, value)| !value.is_null());
    let mut lines: Vec<_> =
        given.map(|(key, value)| format!("{key}: {}", text_of(value))).collect();
    lines.sort();
    lines.join("\n")
}
