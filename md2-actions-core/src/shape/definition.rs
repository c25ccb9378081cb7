//! A JSON or YAML action, and the header of a Markdown one.

use super::Others::{Extra, Filters, Refused};
use super::Shape::{
    Any, Choice, Count, Flag, List, Map, Name, NonBlank, NonEmpty, Object, Recursive, Text, TextOr,
};
use super::{ANY_OF, Key, Names, Shape, flow, key, shared};
use crate::{Format, Kind};

const JSON: &[Format] = &[Format::Json];
const YAML: &[Format] = &[Format::Yaml];
const JSON_AND_YAML: &[Format] = &[Format::Json, Format::Yaml];
const FLOWS: &[Kind] = &[Kind::Flow];
const KIND: Shape = Choice(&["agent", "command", "tool", "flow"]);
const MARKDOWN: &[Format] = &[Format::Markdown];
const COMMANDS: &[Kind] = &[Kind::Command];
pub(super) const TOOL_SCOPES: Shape = Choice(&["default", "read-only", "none"]);
const LINKS: Shape = List(&NonBlank);

const FILTERS: &[Key] = &[
    key("kind", Name(Names::ContextKinds), "The kind of context."),
    key("type", NonEmpty, "The card's type."),
    key("state", Name(Names::States), "The card's state."),
    key("file", NonEmpty, "The file, from the repository's root."),
    key("folder", NonEmpty, "The folder, from the repository's root."),
    key("worktree", NonEmpty, "The card's worktree."),
    key("worktreeError", NonEmpty, "What is wrong with the card's worktree."),
    key("language", ANY_OF, "The editor's language id, or a list of those that will do.").ours(),
];

pub(super) const CONDITION: Key =
    key("condition", NonBlank, "A JavaScript regular expression, with the `u` flag.").required();
const PATH: Key = key("path", NonBlank, "The one field of the typed output to match.").ours();
const RULE: &[Key] = &[CONDITION, key("actionId", NonBlank, "The action to run.").required(), PATH];

pub(super) const ATTEMPTS: Key =
    key("attempts", Count(1, 100), "The number of attempts in all.").required();
const RETRY: &[Key] = &[
    ATTEMPTS,
    key("between", LINKS, "The actions to run after each failed attempt but the last."),
];

const SCHEDULE: &[Key] = &[
    key("cron", NonBlank, "Minute, hour, day, month and weekday. Seconds may come first.")
        .required(),
    key("timezone", NonBlank, "A name such as `Europe/Paris`. The default is the local one."),
];

const WORKTREE: &[Key] = &[
    key("from", NonBlank, "The branch that a new one starts from. It is a template."),
    key("branch", NonBlank, "The name of a new branch. It is a template."),
    key("copy", List(&NonBlank), "Files and folders that git ignores, to bring along."),
    key("setup", NonBlank, "An action to run in it first, until that has succeeded once."),
];

const AUTO_FINISH: &[Key] = &[
    key("when", Choice(&["card-state", "diagram-created"]), "What to wait for."),
    key("state", Name(Names::States), "The card state that finishes the session."),
];

const PHRASE: &[Key] = &[
    key("title", Text, "What the button shows. If empty, it shows the text.").required(),
    key("text", Text, "What is sent.").required(),
];

const USER_INPUT: &[Key] = &[
    key("type", Choice(&["version"]), "What to ask for.").required(),
    key("prompt", NonBlank, "The question."),
];

const TYPE_NAME: Shape = Choice(&["string", "number", "integer", "boolean", "object", "array"]);
const ENUM: Key = key("enum", List(&Text), "The values that a string may have.").ours();
const DESCRIPTION: Key = key("description", Text, "What it means.");
const ITEMS_DOC: &str =
    "An object's fields. For an array, one element's fields or its type's name.";

static FIELDS: Shape = List(&Recursive("field", &FIELD));
static FIELD: Shape = Object(
    &[
        key("name", NonBlank, "Its key.").required(),
        key("type", TYPE_NAME, "Its type.").required(),
        DESCRIPTION,
        key("required", Flag, "By default, args are optional and other fields are required."),
        key("default", Any, "The value if none is given. It makes the field optional."),
        key("items", TextOr(&TYPE_NAME, &FIELDS), ITEMS_DOC).ours(),
        ENUM,
    ],
    Refused,
);

static OUTPUT: [Key; 5] = [
    key("kind", Choice(&["diagram"]), "Marks an action that writes a diagram file.").md2(),
    key("type", TYPE_NAME, "The type of the output.").mdlang(),
    key("items", TextOr(&TYPE_NAME, &FIELDS), ITEMS_DOC).mdlang(),
    DESCRIPTION.ours(),
    ENUM,
];

// The keys that a flow's inline steps share with actions.
pub(super) const NEEDS_WORKTREE: Key =
    key("needsWorkTree", Flag, "Refuses to run outside the card's worktree.").md2();
pub(super) const TRACK_FILE_CHANGES: Key =
    key("trackFileChanges", Flag, "Records the files that the step changes.").md2().for_agents();
pub(super) const STREAMING: Key =
    key("streaming", Flag, "Keeps the session live between turns.").md2().for_agents();
pub(super) const FINISHES: Key =
    key("autoFinish", Object(AUTO_FINISH, Refused), "Finishes a live session without a person.")
        .md2()
        .for_agents();
pub(super) const AGENT: Key = key("agent", Name(Names::Agents), "The agent profile.").md2();
pub(super) const MODEL: Key = key("model", Name(Names::Models), "One of the agent's models.").md2();
pub(super) const THINKING_LEVEL: Key =
    key("thinkingLevel", Choice(&["none", "low", "medium", "high", "max"]), "How much to reason.")
        .md2();
pub(super) const PERMISSION_MODE: Key = key(
    "permissionMode",
    Choice(&["ask-for-approval", "approve-for-me", "full-access"]),
    "What the agent may do without asking.",
)
.md2();
pub(super) const PHRASES: Key =
    key("phrases", List(&Object(PHRASE, Refused)), "Ready-made things to say.").md2();
pub(super) const SHOW_WINDOW: Key =
    key("showCommandWindow", Flag, "Asks the executor to show the command in a window.")
        .only_in(JSON_AND_YAML)
        .for_kinds(COMMANDS);
pub(super) const OUTPUT_TYPE: Key =
    key("output", Object(&OUTPUT, Refused), "The type of its output, or that it is a diagram.");
pub(super) const MCP_TOOLS: Key =
    key("mcpTools", List(&Map(&List(&NonBlank))), "The MCP tools that it may use, by server.")
        .mdlang()
        .for_agents();
pub(super) const CUSTOM_TOOLS: Key =
    key("customTools", List(&Name(Names::CustomTools)), "The custom tools that it may use.")
        .mdlang()
        .for_agents();
pub(super) const TIMEOUT: Key =
    key("timeout", NonBlank, "The time that one attempt may take, such as `30s` or `5m`.").ours();
pub(super) const FAIL_WHEN: Key =
    key("failWhen", Object(&[CONDITION, PATH], Refused), "Fails the step if its output matches.")
        .ours();

/// A JSON or YAML action, or the header of a Markdown one.
pub static DEFINITION: Shape = Object(
    &[
        key("id", NonBlank, "What links and requests call it.").required().only_in(JSON),
        key("name", NonBlank, "Its id: a letter, then letters, digits, `-` or `_`.")
            .required()
            .only_in(MARKDOWN),
        key("label", NonBlank, "What menus call it.").required().only_in(JSON),
        key("label", NonBlank, "What menus call it, if not its name.").only_in(MARKDOWN).ours(),
        key("description", NonBlank, "What it does.").required().only_in(JSON),
        key("description", Text, "What it does.").only_in(MARKDOWN),
        key("type", KIND, "What it runs.").required().only_in(JSON),
        key("id", NonBlank, "What links and requests call it, if not its file's name.")
            .only_in(YAML),
        key("label", NonBlank, "What menus call it, if not its id.").only_in(YAML),
        key("description", Text, "What it does.").only_in(YAML),
        key("type", KIND, "What it runs. By default, that follows from its other keys.")
            .only_in(YAML),
        key("prompt", NonBlank, "The prompt, with placeholders.")
            .required()
            .only_in(JSON_AND_YAML)
            .for_agents(),
        key("command", Text, "The command line, with placeholders.")
            .required()
            .only_in(JSON_AND_YAML)
            .for_kinds(COMMANDS),
        key("icon", Text, "An icon, as the editor understands it.").md2(),
        key("appliesTo", Object(FILTERS, Filters), "The values that the context must have.").md2(),
        key("onBefore", LINKS, "The actions to run first.").md2(),
        key("on", List(&Object(RULE, Refused)), "Actions to run if the output matches.").md2(),
        key("onAfter", LINKS, "The actions to run last.").md2(),
        key("onState", Name(Names::States), "Starts it when a card enters this state.").md2(),
        NEEDS_WORKTREE,
        TRACK_FILE_CHANGES,
        STREAMING,
        FINISHES,
        AGENT,
        MODEL,
        THINKING_LEVEL,
        PERMISSION_MODE,
        key("speedMode", Choice(&["default", "standard", "fast"]), "Codex's service tier.").md2(),
        key("accountId", NonBlank, "The md² account to run as. No account is chosen here.").md2(),
        PHRASES,
        SHOW_WINDOW,
        key("userInput", Object(USER_INPUT, Refused), "Asks for a `{{version}}`.").md2(),
        OUTPUT_TYPE,
        key("args", List(&Recursive("field", &FIELD)), "Its typed arguments.").mdlang(),
        MCP_TOOLS,
        CUSTOM_TOOLS,
        shared::TOOL_ID.only_in(JSON_AND_YAML),
        shared::MULTI_FILE_MODE.only_in(JSON_AND_YAML).for_kinds(&[Kind::Tool]),
        key("toolScope", TOOL_SCOPES, "The agent's own tools, only reading, or no tools.")
            .filer()
            .for_agents(),
        shared::SCOPE,
        shared::FILE_TYPES,
        shared::FILE_EXTENSIONS,
        shared::HIDDEN,
        shared::PARAMS,
        shared::GENERATE,
        key(
            "apply",
            Choice(&["show", "replace", "insert"]),
            "What an editor does with its output.",
        )
        .ours(),
        key("schedule", Object(SCHEDULE, Refused), "When `watch` starts it, on the project.")
            .ours(),
        TIMEOUT,
        key("retry", Object(RETRY, Refused), "Tries again after a failure.").ours(),
        FAIL_WHEN,
        flow::ENV,
        flow::CWD,
        flow::SECRETS,
        flow::BUDGET,
        flow::SHELL.only_in(JSON_AND_YAML),
        flow::STDIN.only_in(JSON_AND_YAML),
        flow::ENV_FILE,
        flow::IDLE_TIMEOUT,
        flow::SESSION,
        flow::SYSTEM,
        flow::MAX_TURNS,
        flow::ALLOW,
        flow::DENY,
        flow::MCP_SERVERS,
        flow::INPUT.only_in(JSON_AND_YAML).for_kinds(&[Kind::Tool]),
        key(
            "createWorkTree",
            Shape::FlagOr(&Object(WORKTREE, Refused)),
            "Gives the card, or else the run, a worktree before the first step.",
        )
        .ours(),
        key(
            "setup",
            flow::STEPS,
            "The steps to run first, and again on a resume after a clean-up.",
        )
        .only_in(JSON_AND_YAML)
        .for_kinds(FLOWS),
        key("steps", flow::STEPS, "What it does, in order.")
            .required()
            .only_in(JSON_AND_YAML)
            .for_kinds(FLOWS),
        key("onFailure", flow::STEPS, "The steps to run after a failure.")
            .only_in(JSON_AND_YAML)
            .for_kinds(FLOWS),
        key("finally", flow::STEPS, "The steps to run last, after success, failure or a cancel.")
            .only_in(JSON_AND_YAML)
            .for_kinds(FLOWS),
        key("returns", Any, "Its output, if not that of its last step. Each string is a template.")
            .only_in(JSON_AND_YAML)
            .for_kinds(FLOWS),
        key("$schema", Text, "The JSON Schema that an editor checks this file with.").ours(),
    ],
    Extra,
);
