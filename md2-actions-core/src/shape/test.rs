//! A `.test.yaml` file.

use super::Others::{Ignored, Refused};
use super::Shape::{
    Amount, Any, Choice, Count, Flag, List, Map, Name, NonBlank, Object, OneOrMany, Recursive, Text,
};
use super::{Key, Names, Shape, definition, key};

/// A file of tests.
pub static TESTS: Shape = Object(&FILE, Refused);

static FILE: [Key; 3] = [
    key("$schema", Text, "The JSON Schema that an editor checks this file with."),
    key("replies", REPLIES, "The replies of each test here that has none of its own for a name."),
    key("tests", List(&ONE_TEST), "The tests.").required(),
];

static ONE_TEST: Shape = Object(&TEST, Refused);
static TEST: [Key; 5] = [
    key("name", NonBlank, "What it shows.").required(),
    key("run", Object(REQUEST, Refused), "The request.").required(),
    key(
        "seed",
        OneOrMany(&NUMBER),
        "Varies which branch ends first. A list runs the test for each.",
    ),
    key(
        "replies",
        REPLIES,
        "By action, step or tool: a reply for all calls, or a list with one each.",
    ),
    key("expect", Object(EXPECT, Refused), "What must hold. Without this, the run must complete."),
];

const NUMBER: Shape = Count(0, u32::MAX);

const REQUEST: &[Key] = &[
    key("action", NonBlank, "The action to start.").required(),
    key("context", Object(CONTEXT, Ignored), "What it is started on. No file is read for it."),
    key("args", Map(&Any), "Typed arguments."),
    key("params", Map(&OneOrMany(&Text)), "Dialog values."),
    key("prompt", Text, "The typed text."),
    key("data", Any, "The record that `{{data}}` reads."),
    key("agent", NonBlank, "Another agent for the started action."),
    key("model", NonBlank, "Another model."),
    definition::THINKING_LEVEL.in_step(),
    definition::PERMISSION_MODE.in_step(),
    key("interactive", Flag, "Whether a person is there, to take turns and to approve."),
    key("wait", Flag, "Whether to queue for a busy card. In a test, none is busy."),
    key("conversation", Map(&Any), "An earlier conversation to go on with."),
    key("followUp", Flag, "Whether to send only the typed text to that conversation."),
    key("step", NonBlank, "In a flow's follow-up, the prompt whose conversation goes on."),
    key("answers", Map(&Text), "Answers that are given beforehand, by the id of the `ask` step."),
    key("wholePrompt", Text, "What a schedule of md²'s sends in place of the action's prompt."),
];

const CONTEXT: &[Key] = &[
    key("kind", Name(Names::ContextKinds), "Such as `project`, `card`, `file` or `folder`.")
        .required(),
    key("file", Text, "The card, or the selected file."),
    key("folder", Text, "The selected folder."),
    key("paths", List(&Text), "The selection."),
    key("title", Text, "The value of `{{card-title}}`."),
    key("cardId", Text, "The value of `{{card-id}}`."),
    key("cardBody", Text, "The value of `{{card-body}}`."),
    key("state", Text, "The card's state."),
    key("type", Text, "The card's type."),
    key("worktreeBranch", Text, "The branch of the card's worktree."),
    key("selection", Text, "The selected text."),
    key("document", Text, "The whole text of the editor's buffer."),
    key("language", Text, "The editor's language id."),
];

static REPLIES: Shape = Map(&SOME_REPLIES);
static SOME_REPLIES: Shape = OneOrMany(&ONE_REPLY);
static ONE_REPLY: Shape = Recursive("reply", &REPLY);
static REPLY: Shape = Object(&REPLY_KEYS, Refused);
static REPLY_KEYS: [Key; 17] = [
    key("ok", Any, "Succeeds: a command prints this, an agent answers it, a tool returns it."),
    key("fail", Any, "Fails: a command prints this, and an agent or a tool has it as its error."),
    key("hang", Any, "Goes on until it is stopped: `true`, or what a command has printed by then."),
    key("cancel", Any, "The same, and someone cancels the run meanwhile."),
    key("exitCode", Any, "A program's exit code. That of `fail` is 1."),
    key("error", NonBlank, "Why a command fails that has no exit code, as after a signal."),
    key("stderr", Text, "What a program writes to stderr."),
    key("after", NonBlank, "How much fake time it takes, such as `90s`."),
    key("usage", Object(USAGE, Refused), "What the agent reports that it used."),
    key("changedFiles", List(&NonBlank), "The files that the agent changes."),
    key("calling", OneOrMany(&TOOL_USE), "The offered tools that the agent calls first."),
    key("asking", OneOrMany(&TOOL_USE), "Tools of its own that the agent asks approval for."),
    key("then", ONE_REPLY, "The agent's next turn."),
    key("say", NonBlank, "In a `then`: the person's message that this turn answers."),
    key("approve", Flag, "The answer to an `ask`."),
    key("choice", NonBlank, "The choice at an `ask` with `options`."),
    key("text", Text, "A remark with that answer."),
];

const USAGE: &[Key] = &[
    key("inputTokens", NUMBER, "Tokens read."),
    key("outputTokens", NUMBER, "Tokens written."),
    key("costUsd", Amount, "The price in US dollars."),
];

const TOOL_USE: Shape = Object(
    &[
        key("tool", NonBlank, "The name that the agent knows it by.").required(),
        key("input", Any, "Its input. The default is an empty object."),
    ],
    Refused,
);

const STATUS: Shape = Choice(&["completed", "failed", "okButNotAfter", "cancelled", "waiting"]);
const OUTCOME: Shape = Choice(&["completed", "failed", "denied"]);

/// A map in `sentExactly`, for a command or a prompt. What it leaves out is not compared.
pub(crate) const SENT_CALL: Shape = Object(
    &[
        key("text", Text, "The whole command or prompt."),
        key("stdin", Text, "What the command reads on stdin, or empty text for nothing."),
        key("model", Text, "The model, or empty text for none."),
        key("system", Text, "The whole system prompt, or empty text for none."),
        key("env", Map(&Text), "All the variables that the step adds."),
        key("cwd", Text, "The folder, from the run's folder."),
    ],
    Refused,
);

const EXPECT: &[Key] = &[
    key("status", STATUS, "How the run ends."),
    key("output", Any, "The started action's output."),
    key("error", Text, "A part of the run's error."),
    key("steps", List(&NonBlank), "Each attempt, with branches and items in written order."),
    key("notRun", List(&NonBlank), "Actions, steps and tools that must not run."),
    key(
        "sent",
        Map(&OneOrMany(&Text)),
        "A text that some call holds, or a list with one for each.",
    ),
    key(
        "sentExactly",
        Map(&Any),
        "Each call's whole text, a tool's input, or `{text, model, system, env, cwd}`.",
    ),
    key("toolCalls", Map(&OneOrMany(&OUTCOME)), "How each of an agent's calls of a tool ends."),
    key("refused", NonBlank, "The field or the code of a reason why the run does not start."),
    key("warnings", List(&NonBlank), "The codes of the warnings that do not fail the test."),
];
