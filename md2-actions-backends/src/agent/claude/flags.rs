//! Claude Code's command line.

use md2_actions_core::{PermissionMode, ThinkingLevel};
use tokio::process::Command;

use crate::agent::{Job, bridge};

const NO_BACKGROUND: &str = "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS";

pub(super) fn configure(command: &mut Command, job: &Job, session: Option<&str>) {
    command.args(["--print", "--verbose", "--include-partial-messages"]);
    command.args(["--input-format", "stream-json", "--output-format", "stream-json"]);
    // These make Claude Code report when it is idle. Older releases know only the second variable.
    command.env("CLAUDE_CODE_SDK_READS_SESSION_STATE", "1");
    command.env("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1");
    // A turn waits for its background tasks, and one such as a development server never ends.
    if std::env::var_os(NO_BACKGROUND).is_none() && !job.env.contains_key(NO_BACKGROUND) {
        command.env(NO_BACKGROUND, "1");
    }
    if let Some(model) = job.model() {
        command.args(["--model", model]);
    }
    if let Some(level) =
        job.prompt.choice.thinking_level.filter(|&level| level != ThinkingLevel::None)
    {
        command.args(["--effort", &level.to_string()]);
    }
    if let Some(id) = session {
        command.arg(format!("--resume={id}"));
    }
    // Claude Code reports a cost only at a turn's end, so it must stop by itself. It would count what
    // a resumed session had cost before.
    if let Some(usd) = job.step.usd_left().filter(|&usd| usd > 0.0 && session.is_none()) {
        command.arg(format!("--max-budget-usd={usd}"));
    }
    for tool in &job.prompt.denied_tools {
        command.arg(format!("--disallowedTools={tool}"));
    }
    if let Some(turns) = job.prompt.max_turns {
        command.arg(format!("--max-turns={turns}"));
    }
    if job.added_tools().next().is_some() {
        command.args(["--allowedTools", &format!("mcp__{}", bridge::NAME)]);
    }
    if job.is_limited() {
        return confine(command);
    }
    for file in &job.outside_files {
        command.args(["--allowedTools", &read_rule(file)]);
    }
    for tool in &job.prompt.allowed_tools {
        command.arg(format!("--allowedTools={tool}"));
    }
    if let Some(folder) = &job.run_folder {
        command.arg("--add-dir").arg(folder);
    }
    let mode = match job.permission_mode() {
        PermissionMode::FullAccess => "bypassPermissions",
        PermissionMode::ApproveForMe => "auto",
        _ => "acceptEdits",
    };
    command.args(["--permission-mode", mode, "--permission-prompt-tool", "stdio"]);
}

/// The permission rule for reading one file. Its path is a pattern as in `.gitignore`, and two
/// slashes make it absolute.
fn read_rule(file: &std::path::Path) -> String {
    let path = file.to_string_lossy().replace('\\', "/");
    // On Windows, `C:/a` is written `/c/a`.
    let path = match path.split_once(":/") {
        Some((drive, rest)) if cfg!(windows) => format!("/{}/{rest}", drive.to_lowercase()),
        _ => path,
    };
    // No character of the name may end the rule, or act as a pattern for more than one character.
    format!("Read(/{})", path.replace(['(', ')', '[', ']', '*', ','], "?"))
}

/// Takes away every tool but the runner's. `--allowedTools` alone takes no tool away.
fn confine(command: &mut Command) {
    command.args(["--tools", "", "--permission-mode", "dontAsk"]);
    // The project's `.mcp.json` would add its servers' tools.
    command.arg("--strict-mcp-config");
    // Hooks in the settings, and skills, would run commands.
    command.args(["--setting-sources", "", "--disable-slash-commands"]);
    // `@path` in an argument would send that file to the model, from anywhere on the disk.
    command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    // Claude Code's notes from other sessions would be sent to the model too.
    command.env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
}
