//! The keys of a flow's steps, including those such as `env` and `budget` that actions have too.

use super::Others::{Extra, Refused};
use super::Shape::{
    Amount, Any, Count, Flag, List, Map, Name, NonBlank, Object, Recursive, Text, TextOr,
};
use super::{Key, Names, Shape, definition, key, shared};
use crate::Kind;
use crate::syntax::ITEM;

/// The top-level keys of a flow that hold steps.
pub(crate) const STEP_LISTS: [&str; 4] = ["setup", "steps", "onFailure", "finally"];

/// Whether these keys, with [`ITEM`] for each index, lead to a step of a flow.
pub(crate) fn is_step(keys: &[&str]) -> bool {
    match keys {
        [list, ITEM] => STEP_LISTS.contains(list),
        [outer @ .., "steps" | "parallel", ITEM] | [outer @ .., "retry", "between", ITEM] => {
            is_step(outer)
        }
        _ => false,
    }
}

/// The keys of which a step has exactly one.
pub const TASKS: [&str; 12] = [
    "use",
    "command",
    "prompt",
    "toolId",
    "steps",
    "parallel",
    "ask",
    "moveTo",
    "value",
    "stop",
    "fail",
    "removeWorkTree",
];

/// The task keys, out of `TASKS`, that a step may combine with `key`.
pub fn tasks_with(key: &str) -> &'static [&'static str] {
    match key {
        "with" | "text" => &["use"],
        "output" | "failWhen" | "needsWorkTree" => &["command", "prompt", "toolId"],
        "showCommandWindow" | "stdin" => &["command"],
        "options" => &["ask"],
        "shell" => &["command", "steps", "parallel"],
        "idleTimeout" => &["command", "prompt", "toolId", "steps", "parallel"],
        "envFile" => &["command", "prompt", "toolId", "use", "steps", "parallel"],
        "system" | "maxTurns" | "allow" | "mcpServers" => &["prompt", "steps", "parallel"],
        "agent" | "model" | "thinkingLevel" | "permissionMode" | "deny" => {
            &["prompt", "use", "steps", "parallel"]
        }
        "input" | "multiFileMode" => &["toolId"],
        "session" | "streaming" | "autoFinish" | "trackFileChanges" | "phrases" | "toolScope"
        | "mcpTools" | "customTools" => &["prompt"],
        _ => &TASKS,
    }
}

/// Whether a step with the task key `task` may have `key`. A task that is not in `TASKS` is an
/// added kind of step, whose value is the input of its tool.
pub fn goes_with(key: &str, task: &str) -> bool {
    match TASKS.contains(&task) {
        true => tasks_with(key).contains(&task),
        false => key != "input" && tasks_with(key).contains(&"toolId"),
    }
}

const AMOUNTS: &[Key] = &[
    key("tokens", Count(1, u32::MAX), "Tokens, read and written."),
    key("usd", Amount, "US dollars, as the agents report them."),
];

pub(super) const ENV: Key =
    key("env", Map(&Text), "Environment variables to add. Each value is a template.").ours();
pub(super) const CWD: Key =
    key("cwd", NonBlank, "The folder to work in, from the run's folder. It is a template.").ours();
pub(super) const SECRETS: Key =
    key("secrets", List(&NonBlank), "Environment variables that must be set, and are hidden.")
        .ours();
pub(super) const BUDGET: Key =
    key("budget", Object(AMOUNTS, Refused), "What it may use, with all that runs under it.").ours();
pub(super) const INPUT: Key =
    key("input", Map(&Any), "Properties of the tool's input. Each string is a template.").ours();

const AGENTS_AND_FLOWS: &[Kind] = &[Kind::Agent, Kind::Flow];

pub(super) const SHELL: Key = key(
    "shell",
    NonBlank,
    "The program that its commands are written for, such as `bash` or `python3`.",
)
.ours()
.for_kinds(&[Kind::Command, Kind::Flow]);
pub(super) const STDIN: Key =
    key("stdin", Text, "What the command reads on stdin. It is a template.")
        .ours()
        .for_kinds(&[Kind::Command]);
pub(super) const ENV_FILE: Key =
    key("envFile", NonBlank, "A `.env` file in the opened repository, whose variables it gets.")
        .ours();
pub(super) const IDLE_TIMEOUT: Key =
    key("idleTimeout", NonBlank, "The time that an attempt may go without output or progress.")
        .ours();
pub(super) const SESSION: Key =
    key("session", NonBlank, "Prompts with one name here hold one conversation.")
        .ours()
        .for_agents();
pub(super) const SYSTEM: Key = key("system", NonBlank, "A system prompt. It is a template.")
    .ours()
    .for_kinds(AGENTS_AND_FLOWS);
pub(super) const MAX_TURNS: Key =
    key("maxTurns", Count(1, 10_000), "The most requests to the model for one message.")
        .ours()
        .for_kinds(AGENTS_AND_FLOWS);
pub(super) const ALLOW: Key = key(
    "allow",
    List(&NonBlank),
    "The agent's own tools that need no approval, such as `Bash(make test)`.",
)
.ours()
.for_kinds(AGENTS_AND_FLOWS);
pub(super) const DENY: Key =
    key("deny", List(&NonBlank), "The agent's own tools that are taken away.")
        .ours()
        .for_kinds(AGENTS_AND_FLOWS);
pub(super) const MCP_SERVERS: Key =
    key("mcpServers", List(&NonBlank), "MCP servers whose tools the agent gets beside its own.")
        .ours()
        .for_kinds(AGENTS_AND_FLOWS);

const TEST: &[Key] = &[
    key("value", Text, "The template to test.").required(),
    key("equals", Any, "What it must be."),
    definition::CONDITION.in_step(),
];
const GUARD: Shape = TextOr(&Text, &Object(TEST, Refused));

const REPEAT: &[Key] = &[
    key("until", GUARD, "What ends the rounds. It is tested after each.").required(),
    key("max", Count(1, 10_000), "The most rounds.").required(),
    key(
        "atMax",
        Shape::Choice(&["fail", "continue"]),
        "What the step does if `until` does not hold by then. By default it fails.",
    ),
];

pub(super) static STEPS: Shape = List(&ONE_STEP);
static ONE_STEP: Shape = Recursive("step", &STEP);
static STEP: Shape = TextOr(&NonBlank, &Object(&STEP_KEYS, Extra));
static RETRY: [Key; 2] = [
    definition::ATTEMPTS,
    key("between", STEPS, "The steps to run after each failed attempt but the last."),
];

pub(super) static STEP_KEYS: [Key; 58] = [
    key("use", NonBlank, "Runs this action, with its links."),
    key("with", Map(&Any), "The args of the used action. Each string is a template."),
    key("text", Text, "The typed text of the used action. It is a template."),
    key("command", NonBlank, "Runs this command line."),
    key("prompt", NonBlank, "Sends this prompt to an agent."),
    shared::TOOL_ID.in_step(),
    key("steps", STEPS, "Runs these in order, up to the first failure."),
    key("parallel", STEPS, "Starts these together, and waits for all."),
    key("ask", NonBlank, "Puts this question to a person, and waits. A no is a failure."),
    key("moveTo", Name(Names::States), "Sets the card's state."),
    key("value", Any, "Has this value as its output. Each string is a template."),
    key("stop", Any, "Ends the flow as completed, with this output."),
    key("fail", NonBlank, "Fails with this message."),
    key("removeWorkTree", Flag, "Removes the run's worktree, and keeps its branch."),
    key("options", List(&NonBlank), "The answers to choose from. The output has the `choice`."),
    key("repeat", Object(REPEAT, Refused), "Runs it in rounds, until a guard holds."),
    key("need", Count(0, 10_000), "How many of its items or branches must succeed."),
    key("failFast", Flag, "The first failure of an item or a branch cancels the others."),
    SHELL.in_step(),
    STDIN.in_step(),
    ENV_FILE,
    IDLE_TIMEOUT,
    SESSION.in_step(),
    SYSTEM.in_step(),
    MAX_TURNS.in_step(),
    ALLOW.in_step(),
    DENY.in_step(),
    MCP_SERVERS.in_step(),
    key("id", NonBlank, "Its name in `{{steps.ID.output}}`."),
    key("label", NonBlank, "What people see it as."),
    key("if", GUARD, "Runs it only if this holds."),
    key("unless", GUARD, "Skips it if this holds."),
    key("each", TextOr(&NonBlank, &List(&Any)), "Runs it once for each item of a list, or line."),
    key("jobs", Count(1, 10_000), "How many items run at once. The default is 1."),
    key("retry", Object(&RETRY, Refused), "Tries again after a failure."),
    key("continueOnError", Flag, "Lets the flow go on if it fails."),
    definition::TIMEOUT,
    ENV,
    CWD,
    SECRETS,
    BUDGET,
    INPUT,
    definition::OUTPUT_TYPE,
    definition::FAIL_WHEN,
    definition::NEEDS_WORKTREE,
    definition::SHOW_WINDOW.in_step(),
    shared::MULTI_FILE_MODE,
    definition::AGENT,
    definition::MODEL,
    definition::THINKING_LEVEL,
    definition::PERMISSION_MODE,
    definition::STREAMING.in_step(),
    definition::FINISHES.in_step(),
    definition::TRACK_FILE_CHANGES.in_step(),
    definition::PHRASES,
    definition::MCP_TOOLS.in_step(),
    definition::CUSTOM_TOOLS.in_step(),
    key("toolScope", definition::TOOL_SCOPES, "The agent's own tools, only reading, or no tools."),
];
