//! The params and results of the protocol. Their doc comments are the descriptions in its schema.

use std::collections::BTreeMap;

use md2_actions_core::{Catalog, Context, ContextKind, Diagnostic, Draft, Phrase};
use md2_actions_project::{Cause, Project, RecurringRun, RunSummary, Schedule};
use md2_actions_runner::edit::NotApplied;
use md2_actions_runner::flow::Part;
use md2_actions_runner::journal::StepStart;
use md2_actions_runner::policy::Preview;
use md2_actions_runner::{
    Event, MenuEntry, ParamValue, PlannedStep, Question, QuestionKind, Request, Status, Timestamp,
    ToolInfo, Turn, Usage,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PROTOCOL_VERSION;

/// Declares structs that have camelCase keys and a schema, and whose fields the methods can use.
macro_rules! messages {
    ($direction:ident: $($(#[$about:meta])* $name:ident $(<$life:lifetime>)? { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$about])*
        #[derive($direction, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $name $(<$life>)? { $($(#[$meta])* pub(super) $field: $type),* }
    )*};
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Range {
    pub(super) start: Position,
    pub(super) end: Position,
}

/// As in the Language Server Protocol: both count from 0, and `character` in UTF-16 units.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Position {
    pub(super) line: usize,
    pub(super) character: usize,
}

messages! { Deserialize:
    NoParams {}
    Initialize {
        /// The tools that the client supplies, through `tool/call`.
        #[serde(default)]
        tools: Vec<ToolInfo>,
        /// The client's own kinds of context.
        #[serde(default)]
        context_kinds: Vec<ContextKind>,
        /// The client's own fields of an action, each with its JSON Schema.
        #[serde(default)]
        fields: BTreeMap<String, Value>,
        /// Whether to leave out the stock agents, states and built-in actions.
        #[serde(default)]
        bare: bool,
        /// Whether its runs outlive the client. Their events then come only through `run/follow`.
        #[serde(default)]
        detach: bool,
    }
    FilledForm {
        request: Request,
        /// Args as a person has typed them, which the server converts to their types.
        #[serde(default)]
        typed: BTreeMap<String, String>,
    }
    Follow {
        run_id: String,
        /// Any text. Each `run/followed` has it.
        token: String,
    }
    Unfollow { token: String }
    FollowHistory {
        /// How many ended runs to list.
        limit: usize,
    }
    ListTests {
        /// Texts to take in the place of their files.
        #[serde(default)]
        unsaved: Vec<UnsavedText>,
    }
    ListActions {
        #[serde(default)]
        context: Context,
        /// Whether to add the actions that the menu leaves out.
        #[serde(default)]
        all: bool,
    }
    ActionIn {
        action: String,
        #[serde(default)]
        context: Context,
    }
    UnsavedText {
        /// The file. A relative path starts at the project's root.
        path: String,
        text: String,
    }
    OpenBuffer {
        /// The buffer's file, which need not be on disk.
        file: Option<String>,
        /// The editor's language id.
        language: Option<String>,
        /// The buffer's whole text.
        document: String,
        /// The selection, which may be empty.
        range: Range,
    }
    ChosenTests {
        /// The tests to run. The default is all of them.
        tests: Option<Vec<NamedTest>>,
        /// Texts to take in the place of their files.
        #[serde(default)]
        unsaved: Vec<UnsavedText>,
    }
    NamedTest { file: String, name: String }
    NamedAction { action: String }
    NewPrompt { label: String, prompt: String }
    SetField {
        draft: Draft,
        field: String,
        /// Without a value, the field is removed.
        value: Option<Value>,
    }
    SaveDraft { draft: Draft }
    NamedRun { run_id: String }
    EditOf {
        run_id: String,
        /// The buffer's text when the run was started.
        document: String,
        /// The selection in `document`. For a run on a file or a card, its end is the cursor.
        range: Range,
        /// Whether that text was saved.
        #[serde(default)]
        saved: bool,
        /// The buffer's text now, if it has changed.
        current: Option<String>,
    }
    Message { run_id: String, text: String }
    Answer {
        run_id: String,
        /// The id in the `approvalAsked` event.
        id: u64,
        allow: bool,
        /// Whether the yes holds for later calls like it, if the event `offersAlways`.
        #[serde(default)]
        always: bool,
        /// A remark, such as the reason for a no.
        #[serde(default)]
        reason: String,
    }
    ReplyTo {
        run_id: String,
        /// The question's id. It is optional for a waiting run that has asked only one.
        question: Option<String>,
        approved: bool,
        /// For an approval whose call `canLast`, whether the yes holds for later calls like it.
        #[serde(default)]
        always: bool,
        /// With a yes to a question that has options, the one that is chosen.
        choice: Option<String>,
        /// A remark, which later steps can read.
        #[serde(default)]
        text: String,
        /// If the run was waiting, whether the rest of it is interactive.
        #[serde(default)]
        interactive: bool,
    }
    Cancel {
        run_id: String,
        /// Whether to stop its `finally` too.
        #[serde(default)]
        force: bool,
    }
    Resume {
        run_id: String,
        /// A step to run again, with all after it.
        from: Option<String>,
        /// Whether to take the finished steps as they are, whatever has changed.
        #[serde(default)]
        keep: bool,
        #[serde(default)]
        interactive: bool,
    }
    FollowUp {
        run_id: String,
        /// In a flow, the step whose conversation goes on. The default is its last prompt.
        step: Option<String>,
        prompt: String,
        /// Another agent, which gets the transcript.
        agent: Option<String>,
        #[serde(default)]
        interactive: bool,
    }
    AddSchedule {
        /// An ISO 8601 time. Without an offset it is local.
        at: String,
        #[serde(flatten)]
        request: Request,
    }
    NamedSchedule { id: String }
    NamedCard { context: Context }
    MoveCard { context: Context, state: String }
    /// Turns triggers and schedules on or off. Both start off; one left out stays as it is.
    Automation { triggers: Option<bool>, schedules: Option<bool> }
}

messages! { Serialize:
    Done {}
    Initialized {
        protocol_version: u32,
        /// The version of the library.
        version: &'static str,
        root: String,
        /// The folder of the definitions, from the root.
        actions_folder: String,
        /// The states that a card can be in, in board order.
        states: Vec<String>,
    }
    Menu { actions: Vec<MenuEntry> }
    Offers {
        /// The buffer's contexts: its card, its file and its selection, as far as it has them.
        contexts: Vec<Context>,
        offers: Vec<Offer>,
    }
    Offer {
        action: MenuEntry,
        /// The index of the context to run it in.
        context: usize,
    }
    TestList { tests: Vec<ListedTest> }
    ListedTest {
        file: String,
        name: String,
        /// The test's line in its file, from 1.
        line: usize,
    }
    Checked {
        /// The number of usable actions, built-in ones aside.
        actions: usize,
        diagnostics: Vec<Diagnostic>,
    }
    Diagnosed { diagnostics: Vec<RangedDiagnostic> }
    RangedDiagnostic {
        #[serde(flatten)]
        diagnostic: Diagnostic,
        range: Range,
    }
    /// An edit, or else a text to show.
    Edited {
        /// A change to `current`.
        edit: Option<TextEdit>,
        /// The run's output.
        text: String,
        /// Why there is no edit, though the action has `apply`.
        withheld: Option<NotApplied>,
        /// `withheld`, as a message for a person.
        reason: Option<String>,
    }
    TextEdit { range: Range, new_text: String }
    Drafted { draft: Draft }
    Generated { params: BTreeMap<String, ParamValue> }
    Started { run_id: String }
    Planned { steps: Vec<PlannedStep> }
    History { runs: Vec<RunSummary> }
    ScheduleList {
        schedules: Vec<Schedule>,
        #[serde(default)]
        recurring: Vec<RecurringRun>,
    }
    Cards { cards: Vec<Context> }
    RunEvent<'a> {
        run_id: &'a str,
        /// The `id` of the step attempt that the event belongs to.
        #[serde(skip_serializing_if = "Option::is_none")]
        step: Option<&'a str>,
        event: &'a Event,
    }
    OutputSkipped<'a> { run_id: &'a str, bytes: usize }
    RunFollowed<'a> { token: &'a str, news: News }
    HistoryChanged { runs: Vec<ListedRun> }
    ListedRun {
        run_id: String,
        action: String,
        /// The action's label.
        label: String,
        /// What it runs on: a card's id, or the names of files. It is empty for the project.
        subject: String,
        /// The card's title.
        title: Option<String>,
        /// The card's or the selection's file, from the project's root.
        file: Option<String>,
        status: Status,
        started_at: Timestamp,
        ended_at: Option<Timestamp>,
        /// It is not added up while the run is under way.
        usage: Usage,
        questions: Vec<ListedQuestion>,
    }
    ListedQuestion {
        id: String,
        kind: QuestionKind,
        /// One line, which may lack its middle. `run/follow` has the whole question.
        text: String,
    }
    /// Why a resume needs `from` or `keep`. With no `reason`, it needs neither.
    Obstacle {
        reason: Option<String>,
        /// A step with which `from` works.
        from: Option<String>,
    }
    RunStarted { run_id: String, action: String, context: Context, cause: Cause }
    BusyChanged { card: Context, busy: bool }
    Problem { diagnostics: Vec<Diagnostic> }
    ToolRequest {
        name: String,
        input: Value,
        /// The folder that the run works in.
        folder: String,
    }
    ToolCancelled {
        /// The id of the `tool/call` request.
        id: u64,
    }
}

/// What a follower learns of a run.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(super) enum News {
    /// It comes first, and again after each resume. All of the run follows it, from its start.
    Opened {
        run: ListedRun,
        /// The action's steps and links, which the paths of attempts name.
        outline: Vec<Part>,
        /// Ready-made messages for its agent.
        phrases: Vec<Phrase>,
        /// The turns of the conversation that this run continues.
        earlier: Vec<Turn>,
        /// When it was resumed.
        resumes: Vec<Timestamp>,
        /// The attempts that are under way.
        running: Vec<StepStart>,
    },
    /// One of its events. A `runEnded` comes whenever it stops, and leaves out the report's steps.
    Event { event: Event },
    /// Some output is left out here.
    Gap,
    /// A question, an approval or a turn waits for `run/reply`.
    Asked { question: Question, preview: Option<Preview> },
    /// That needs no answer any more.
    Closed { id: String },
}

impl Initialized {
    pub(super) fn of(project: &Project) -> Self {
        Self {
            protocol_version: PROTOCOL_VERSION,
            version: env!("CARGO_PKG_VERSION"),
            root: project.root().to_string_lossy().into(),
            actions_folder: project.actions_folder(),
            states: project.catalog().host().states().map(String::from).collect(),
        }
    }
}

impl Checked {
    pub(super) fn of(catalog: &Catalog) -> Self {
        Self {
            actions: catalog.actions().filter(|action| !action.is_builtin()).count(),
            diagnostics: catalog.diagnostics().to_vec(),
        }
    }
}
