# Made from the protocol's schema: run `UPDATE=1 cargo test --test project wire_types`.

import typing as t
from collections.abc import Callable, Mapping


class Wire:
    """The messages of `md2-actions serve`. A later server may add keys and values."""

    class ActionIn(t.TypedDict):
        action: str
        context: t.NotRequired["Wire.Context"]

    class AddSchedule(t.TypedDict):
        """What to run, on what, and with which inputs."""
        action: str
        """An id or, where only one action fits, a label or a plugin's bare id."""
        agent: t.NotRequired[str | None]
        """The name of an agent profile."""
        answers: t.NotRequired[Mapping[str, str]]
        """Answers that are given beforehand, by the id of the `ask` step: `yes`, `no` or one of its options."""
        args: t.NotRequired[Mapping[str, t.Any]]
        """Typed arguments, offered by name to every action in the chain."""
        at: str
        """An ISO 8601 time. Without an offset it is local."""
        context: t.NotRequired["Wire.Context"]
        """What the action is started on, such as a card or a file. The default is the project."""
        conversation: t.NotRequired["Wire.Conversation | None"]
        """An earlier conversation that the started action's prompt is added to."""
        data: t.NotRequired[t.Any]
        """The record that `{{data}}` reads."""
        followUp: t.NotRequired[bool]
        """Whether to send only the typed text to that conversation, and run no links."""
        interactive: t.NotRequired[bool]
        """Whether someone will answer approvals and take turns in a live session."""
        model: t.NotRequired[str | None]
        """One of the profile's models."""
        params: t.NotRequired["Mapping[str, Wire.ParamValue]"]
        """Dialog values, offered by id to every action in the chain."""
        permissionMode: t.NotRequired["Wire.PermissionMode | None"]
        """What the agent may do without asking."""
        prompt: t.NotRequired[str]
        """The text that a person typed for this run, which `{{card-prompt}}` reads."""
        signature: t.NotRequired["Wire.ExpectedSignature"]
        """The types that generated bindings expect of the action. If it has others by now, the run is refused."""
        speedMode: t.NotRequired["Wire.SpeedMode | None"]
        """The service tier that Codex asks for."""
        step: t.NotRequired[str | None]
        """In a flow's follow-up, the prompt whose conversation goes on, as reports name it."""
        thinkingLevel: t.NotRequired["Wire.ThinkingLevel | None"]
        """How much the model should reason."""
        wait: t.NotRequired[bool]
        """Whether to queue if the card is busy, in place of being refused. The default is true."""

    class AgentChoice(t.TypedDict):
        """Which agent runs a prompt, and how. What is `None` is left to the next level of defaults."""
        agent: t.NotRequired[str | None]
        """The name of an agent profile."""
        model: t.NotRequired[str | None]
        """One of the profile's models."""
        permissionMode: t.NotRequired["Wire.PermissionMode | None"]
        """What the agent may do without asking."""
        speedMode: t.NotRequired["Wire.SpeedMode | None"]
        """The service tier that Codex asks for."""
        thinkingLevel: t.NotRequired["Wire.ThinkingLevel | None"]
        """How much the model should reason."""

    class AgentProfile(t.TypedDict):
        """An agent that definitions may name, and its models."""
        defaultModel: t.NotRequired[str | None]
        """The model for definitions that name none."""
        findsModels: bool
        """Whether the agent finds its own models, so that `models` are only suggestions."""
        models: list[str]
        """The values that its `model` may have."""
        name: str
        """The value of a definition's `agent`."""

    class Answer(t.TypedDict):
        allow: bool
        always: t.NotRequired[bool]
        """Whether the yes holds for later calls like it, if the event `offersAlways`."""
        id: int
        """The id in the `approvalAsked` event."""
        reason: t.NotRequired[str]
        """A remark, such as the reason for a no."""
        runId: str

    Apply: t.TypeAlias = t.Literal["show", "replace", "insert"]
    """What an editor does with an action's output once the run has completed."""

    class Approval(t.TypedDict):
        """A request for approval, and what came of it."""
        at: "Wire.Timestamp"
        """When it came to its end."""
        outcome: "Wire.ApprovalOutcome"
        """What came of it."""
        preview: "Wire.Preview"
        """The call. A long one lacks its middle."""
        stepId: str
        """The id of the attempt that asked."""
        text: t.NotRequired[str]
        """The remark that came with the answer."""
        tool: str
        """The tool that needed approval."""

    ApprovalOutcome: t.TypeAlias = t.Literal["allowed", "alwaysAllowed", "denied", "unanswered", "withdrawn"]
    """What came of a request for approval."""

    class ApprovalRequest(t.TypedDict):
        """An agent's wish to use one of its own tools, for `Step::request_approval`."""
        canLast: bool
        """Whether the answer may be "always"."""
        input: t.Any
        """The input that it would get."""
        mustLast: t.NotRequired[bool]
        """Whether a yes must be "always", since the agent cannot allow the call just once."""
        reason: t.NotRequired[str | None]
        """Why a person is asked."""
        tool: str
        """The tool that needs approval."""

    class Automation(t.TypedDict):
        """Turns triggers and schedules on or off. Both start off; one left out stays as it is."""
        schedules: t.NotRequired[bool | None]
        triggers: t.NotRequired[bool | None]

    Blocker: t.TypeAlias = t.Literal["disabled", "does-not-apply", "hidden", "cannot-run", "busy"]
    """What keeps an action from starting now."""

    class BusyChanged(t.TypedDict):
        busy: bool
        card: "Wire.Context"

    class Cancel(t.TypedDict):
        force: t.NotRequired[bool]
        """Whether to stop its `finally` too."""
        runId: str

    class Cards(t.TypedDict):
        cards: "list[Wire.Context]"

    Cause: t.TypeAlias = t.Literal["trigger", "schedule"]
    """What started a run."""

    Channel: t.TypeAlias = t.Literal["stdout", "stderr", "answer"]
    """Where a piece of output came from."""

    class Checked(t.TypedDict):
        actions: int
        """The number of usable actions, built-in ones aside."""
        diagnostics: "list[Wire.Diagnostic]"

    class ChosenTests(t.TypedDict):
        tests: t.NotRequired["list[Wire.NamedTest] | None"]
        """The tests to run. The default is all of them."""
        unsaved: t.NotRequired["list[Wire.UnsavedText]"]
        """Texts to take in the place of their files."""

    Code: t.TypeAlias = t.Literal["io", "encoding", "syntax", "limit", "no-front-matter", "duplicate-key", "unknown-field", "retired", "missing-field", "invalid-value", "conflict", "not-portable", "duplicate-id", "unknown-action", "ambiguous-action", "cycle", "invalid-condition", "unknown-placeholder", "unsafe-placeholder", "empty-command", "unknown-state", "unknown-context-kind", "unknown-file-type", "unknown-agent", "unknown-model", "unknown-tool", "path-escape", "invalid-settings", "disabled", "does-not-apply", "missing-value", "invalid-argument", "invalid-param", "worktree", "unsupported", "busy", "read-only", "changed-on-disk", "not-found", "cannot-resume", "trigger-loop", "unread-file", "test-failed"]
    """The stable name of a kind of problem. It displays and serializes in kebab-case."""

    class Commit(t.TypedDict):
        """A git commit."""
        id: str
        """Its hash."""
        subject: str
        """The first line of its message."""

    Context: t.TypeAlias = Mapping[str, str | list[str]]
    """What an action is started on: a kind, some named values, and the selected paths."""

    class ContextKind(t.TypedDict):
        """A kind of context that a host adds to the stock ones."""
        filters: t.NotRequired[list[str]]
        """Further keys that `appliesTo` may test."""
        name: str
        """The value of `appliesTo.kind`."""
        placeholders: t.NotRequired[list[str]]
        """Context values that templates may use."""
        queueBy: t.NotRequired[str | None]
        """Runs wait for each other if their contexts have the same value at this key."""

    class Conversation(t.TypedDict):
        """The turns of an agent step, and what is needed to continue the conversation later."""
        agent: t.NotRequired[str | None]
        """The name of the agent. A different agent that continues it gets `turns`, but not `session`."""
        session: t.NotRequired[str | None]
        """The agent's own id for the conversation, if the agent keeps sessions."""
        turns: t.NotRequired["list[Wire.Turn]"]
        """The turns, with those of the conversation that this one continued. The report of a step with a `session` has only its own."""

    class Diagnosed(t.TypedDict):
        diagnostics: "list[Wire.RangedDiagnostic]"

    class Diagnostic(t.TypedDict):
        """One problem, with where it is and how it might be fixed."""
        action: t.NotRequired[str | None]
        """The id of the definition, if that was given as a value and so has no file."""
        code: "Wire.Code"
        """The kind of problem."""
        column: t.NotRequired[int | None]
        """The column in characters, from 1."""
        field: t.NotRequired[str | None]
        """The path of the field, such as `on[1].condition`."""
        file: t.NotRequired[str | None]
        """The file, from the project's root and with forward slashes."""
        help: t.NotRequired[str | None]
        """A likely fix."""
        line: t.NotRequired[int | None]
        """The line, from 1."""
        message: str
        """What is wrong."""
        severity: "Wire.Severity"
        """Whether it stops anything."""

    class Done(t.TypedDict):
        pass

    class Draft(t.TypedDict):
        """A change to one JSON, YAML or Markdown definition that has not been saved."""
        base: t.NotRequired[str | None]
        """What the file held when it was read, or nothing for a new file."""
        path: str
        """The file, from the project's root."""
        text: t.NotRequired[str | None]
        """What the file should hold, or nothing to delete it."""

    class Drafted(t.TypedDict):
        draft: "Wire.Draft"

    class EditOf(t.TypedDict):
        current: t.NotRequired[str | None]
        """The buffer's text now, if it has changed."""
        document: str
        """The buffer's text when the run was started."""
        range: "Wire.Range"
        """The selection in `document`. For a run on a file or a card, its end is the cursor."""
        runId: str
        saved: t.NotRequired[bool]
        """Whether that text was saved."""

    class Edited(t.TypedDict):
        """An edit, or else a text to show."""
        edit: t.NotRequired["Wire.TextEdit | None"]
        """A change to `current`."""
        reason: t.NotRequired[str | None]
        """`withheld`, as a message for a person."""
        text: str
        """The run's output."""
        withheld: t.NotRequired["Wire.NotApplied | None"]
        """Why there is no edit, though the action has `apply`."""

    ErrorKind: t.TypeAlias = t.Literal["start", "exit", "signal", "timeout", "cancelled", "agent", "tool", "invalid-output", "fail-when", "limit", "declined", "denied", "fail", "other"]
    """The ways in which an attempt can fail."""

    class QueuedEvent(t.TypedDict):
        """The card is busy, and the run waits for its turn."""
        type: t.Literal["queued"]

    class StartedEvent(t.TypedDict):
        """The run has started."""
        type: t.Literal["started"]
        warnings: "list[Wire.Diagnostic]"
        """Problems that were found and do not stop the run."""

    class StepStartedEvent(t.TypedDict):
        """An attempt has started."""
        action: str
        """The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`."""
        attempt: int
        """Which attempt this is, from 1."""
        depth: int
        """How many links lie between it and the started action."""
        id: t.NotRequired[str]
        """The attempt's id, which is unique within the run."""
        item: t.NotRequired[int | None]
        """Under an `each`, the index of its item."""
        kind: "Wire.Kind"
        """What it runs."""
        label: str
        """Its label."""
        path: t.NotRequired["Wire.StepPath"]
        """The steps and links that lead to it."""
        phase: "Wire.Phase"
        """The kind of link or step that led to this attempt."""
        type: t.Literal["stepStarted"]

    class UserTurnEvent(t.TypedDict):
        """A message was sent to the agent."""
        live: t.NotRequired[bool]
        """Whether it belongs to a live session. A run has one such session at a time."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        text: str
        """The message."""
        type: t.Literal["userTurn"]

    class OutputEvent(t.TypedDict):
        """A piece of output."""
        channel: "Wire.Channel"
        """Where it came from."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        text: str
        """The piece, which may end in the middle of a line."""
        type: t.Literal["output"]

    class ReasoningEvent(t.TypedDict):
        """A piece of the agent's reasoning."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        text: str
        """The piece."""
        type: t.Literal["reasoning"]

    class ToolCallEvent(t.TypedDict):
        """A tool was called."""
        id: str
        """Pairs the call with its result."""
        input: t.Any
        """Its input."""
        name: str
        """The tool."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        type: t.Literal["toolCall"]

    class ToolResultEvent(t.TypedDict):
        """A tool call ended."""
        id: str
        """Pairs the result with its call."""
        outcome: "Wire.ToolOutcome"
        """How it ended."""
        output: t.Any
        """The result, or the error's text."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        type: t.Literal["toolResult"]

    class ApprovalAskedEvent(t.TypedDict):
        """The agent, or a policy, waits for `Control::answer`."""
        id: int
        """The id to pass back with the answer."""
        input: t.Any
        """The input that the tool would get."""
        offersAlways: t.NotRequired[bool]
        """Whether the answer may be "always", which also approves later calls like this one."""
        preview: t.NotRequired["Wire.Preview"]
        """The input as a command, a diff or lines of text."""
        reason: t.NotRequired[str | None]
        """Why a person is asked, if the agent or a policy says."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        tool: str
        """The tool that needs approval."""
        type: t.Literal["approvalAsked"]

    class WaitingForInputEvent(t.TypedDict):
        """A live session waits for `Control::send` or `Control::finish`. It is the session of the last `live` `Event::UserTurn`."""
        type: t.Literal["waitingForInput"]

    class FilesChangedEvent(t.TypedDict):
        """The step changed files."""
        files: list[str]
        """Their paths, from the run's folder."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        type: t.Literal["filesChanged"]

    class CommitMadeEvent(t.TypedDict):
        """A commit was made during the step."""
        commit: "Wire.Commit"
        """The commit."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        type: t.Literal["commitMade"]

    class UsageEvent(t.TypedDict):
        """An agent has used more tokens or money. The figures add to those of earlier events."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        type: t.Literal["usage"]
        usage: "Wire.Usage"
        """What was used."""

    class StepEndedEvent(t.TypedDict):
        """An attempt has ended."""
        step: "Wire.StepReport"
        """The attempt's report."""
        type: t.Literal["stepEnded"]

    class RunEndedEvent(t.TypedDict):
        """The run has ended. This is its last event, and comes exactly once."""
        report: "Wire.Report"
        """The run's report."""
        type: t.Literal["runEnded"]

    class ApprovalWithdrawnEvent(t.TypedDict):
        """A request for approval needs no answer any more, and its step goes on. The agent has taken it back, or it was answered through `Control::reply`."""
        id: int
        """The id of the request."""
        stepId: t.NotRequired[str]
        """The id of its attempt."""
        type: t.Literal["approvalWithdrawn"]

    class QuestionAskedEvent(t.TypedDict):
        """A flow waits for `Control::reply`."""
        action: str
        """The step: `FLOW#ID`, or else `FLOW#N`."""
        id: str
        """The id to pass back with the answer."""
        options: t.NotRequired[list[str]]
        """The answers to choose from. If there are any, a yes must name one."""
        path: t.NotRequired["Wire.StepPath"]
        """The steps and links that lead to it."""
        text: str
        """The question."""
        type: t.Literal["questionAsked"]

    class UnknownEvent(t.TypedDict):
        """An event of a type that only a later release knows. This release never sends it."""
        type: t.Literal["unknown"]

    Event: t.TypeAlias = "Wire.QueuedEvent | Wire.StartedEvent | Wire.StepStartedEvent | Wire.UserTurnEvent | Wire.OutputEvent | Wire.ReasoningEvent | Wire.ToolCallEvent | Wire.ToolResultEvent | Wire.ApprovalAskedEvent | Wire.WaitingForInputEvent | Wire.FilesChangedEvent | Wire.CommitMadeEvent | Wire.UsageEvent | Wire.StepEndedEvent | Wire.RunEndedEvent | Wire.ApprovalWithdrawnEvent | Wire.QuestionAskedEvent | Wire.UnknownEvent"
    """Something that happened in a run."""

    ExpectedSignature: t.TypeAlias = str | None
    """The signature that a request's bindings were generated for. Comparing requests ignores it."""

    class FilledForm(t.TypedDict):
        request: "Wire.Request"
        typed: t.NotRequired[Mapping[str, str]]
        """Args as a person has typed them, which the server converts to their types."""

    class Follow(t.TypedDict):
        runId: str
        token: str
        """Any text. Each `run/followed` has it."""

    class FollowHistory(t.TypedDict):
        limit: int
        """How many ended runs to list."""

    class FollowUp(t.TypedDict):
        agent: t.NotRequired[str | None]
        """Another agent, which gets the transcript."""
        interactive: t.NotRequired[bool]
        prompt: str
        runId: str
        step: t.NotRequired[str | None]
        """In a flow, the step whose conversation goes on. The default is its last prompt."""

    class Form(t.TypedDict):
        """The args and params of a whole chain, each once."""
        args: "list[Wire.FormArg]"
        """The typed arguments."""
        generate: t.NotRequired["Wire.Generate | None"]
        """The helper that can fill in a param."""
        params: "list[Wire.Param]"
        """The dialog values."""
        takesPrompt: bool
        """Whether the action uses text that a person types for the run."""

    class FormArg(t.TypedDict):
        """A typed argument in a `Form`."""
        default: t.NotRequired[t.Any]
        """The value if none is given."""
        defaultText: t.NotRequired[str | None]
        """The default as a person would type it. Unlike a JSON number, it loses no digit in JavaScript."""
        description: t.NotRequired[str | None]
        """What it means."""
        name: str
        """Its name."""
        required: bool
        """Whether any action of the chain requires it."""
        schema: t.Any
        """Its JSON Schema."""

    class Generate(t.TypedDict):
        """A tool action that drafts the values of a `per-file-text` param."""
        action: str
        """The id of the tool action."""
        forwards: list[str]
        """The params that the tool action is given."""
        label: str
        """What its button shows."""
        populates: str
        """The param to fill in, which is also the field of the result that holds the values."""

    class Generated(t.TypedDict):
        params: "Mapping[str, Wire.ParamValue]"

    class History(t.TypedDict):
        runs: "list[Wire.RunSummary]"

    class HistoryChanged(t.TypedDict):
        runs: "list[Wire.ListedRun]"

    class HistoryQuery(t.TypedDict):
        """Which runs to list. The default is all."""
        action: t.NotRequired[str | None]
        """Only runs that were started with this action, by its id or its label."""
        context: t.NotRequired["Wire.Context | None"]
        """Only runs on this card, under any file name, or on one of these files or this folder."""
        limit: t.NotRequired[int | None]
        """At most this many."""
        since: t.NotRequired["Wire.Timestamp | None"]
        """Only runs that started at this time or later."""
        status: t.NotRequired["Wire.Status | None"]
        """Only runs with this status."""

    class Initialize(t.TypedDict):
        bare: t.NotRequired[bool]
        """Whether to leave out the stock agents, states and built-in actions."""
        contextKinds: t.NotRequired["list[Wire.ContextKind]"]
        """The client's own kinds of context."""
        detach: t.NotRequired[bool]
        """Whether its runs outlive the client. Their events then come only through `run/follow`."""
        fields: t.NotRequired[Mapping[str, t.Any]]
        """The client's own fields of an action, each with its JSON Schema."""
        tools: t.NotRequired["list[Wire.ToolInfo]"]
        """The tools that the client supplies, through `tool/call`."""

    class Initialized(t.TypedDict):
        actionsFolder: str
        """The folder of the definitions, from the root."""
        protocolVersion: int
        root: str
        states: list[str]
        """The states that a card can be in, in board order."""
        version: str
        """The version of the library."""

    Kind: t.TypeAlias = t.Literal["agent", "command", "tool", "flow", "ask", "move", "value", "end", "removeWorkTree"]
    """What an action or a step does."""

    class Link(t.TypedDict):
        """A linked action, and whether it could run here."""
        apply: t.NotRequired["Wire.Apply"]
        """What an editor does with its output."""
        available: bool
        """Whether the action can start now."""
        blocker: t.NotRequired["Wire.Blocker | None"]
        """What keeps it from starting, if anything does."""
        condition: t.NotRequired[str | None]
        """The pattern of an `on` rule."""
        description: str
        """What it does."""
        extra: t.NotRequired[Mapping[str, t.Any]]
        """The host's own fields, and those that start with `x-`."""
        icon: t.NotRequired[str | None]
        """Its icon."""
        id: str
        """The action's id."""
        kind: "Wire.Kind"
        """What it runs."""
        label: str
        """Its label."""
        phase: "Wire.Phase"
        """The kind of link."""
        reason: t.NotRequired[str | None]
        """The blocker, explained for a person."""

    class ListActions(t.TypedDict):
        all: t.NotRequired[bool]
        """Whether to add the actions that the menu leaves out."""
        context: t.NotRequired["Wire.Context"]

    class ListTests(t.TypedDict):
        unsaved: t.NotRequired["list[Wire.UnsavedText]"]
        """Texts to take in the place of their files."""

    class ListedQuestion(t.TypedDict):
        id: str
        kind: "Wire.QuestionKind"
        text: str
        """One line, which may lack its middle. `run/follow` has the whole question."""

    class ListedRun(t.TypedDict):
        action: str
        endedAt: t.NotRequired["Wire.Timestamp | None"]
        file: t.NotRequired[str | None]
        """The card's or the selection's file, from the project's root."""
        label: str
        """The action's label."""
        questions: "list[Wire.ListedQuestion]"
        runId: str
        startedAt: "Wire.Timestamp"
        status: "Wire.Status"
        subject: str
        """What it runs on: a card's id, or the names of files. It is empty for the project."""
        title: t.NotRequired[str | None]
        """The card's title."""
        usage: "Wire.Usage"
        """It is not added up while the run is under way."""

    class ListedTest(t.TypedDict):
        file: str
        line: int
        """The test's line in its file, from 1."""
        name: str

    class Menu(t.TypedDict):
        actions: "list[Wire.MenuEntry]"

    class MenuEntry(t.TypedDict):
        """An action as a menu shows it."""
        apply: t.NotRequired["Wire.Apply"]
        """What an editor does with its output."""
        available: bool
        """Whether the action can start now."""
        blocker: t.NotRequired["Wire.Blocker | None"]
        """What keeps it from starting, if anything does."""
        description: str
        """What it does."""
        extra: t.NotRequired[Mapping[str, t.Any]]
        """The host's own fields, and those that start with `x-`."""
        icon: t.NotRequired[str | None]
        """Its icon."""
        id: str
        """The action's id."""
        kind: "Wire.Kind"
        """What it runs."""
        label: str
        """Its label."""
        reason: t.NotRequired[str | None]
        """The blocker, explained for a person."""

    class Message(t.TypedDict):
        runId: str
        text: str

    class MoveCard(t.TypedDict):
        context: "Wire.Context"
        state: str

    class NamedAction(t.TypedDict):
        action: str

    class NamedCard(t.TypedDict):
        context: "Wire.Context"

    class NamedRun(t.TypedDict):
        runId: str

    class NamedSchedule(t.TypedDict):
        id: str

    class NamedTest(t.TypedDict):
        file: str
        name: str

    class NewPrompt(t.TypedDict):
        label: str
        prompt: str

    class OpenedNews(t.TypedDict):
        """It comes first, and again after each resume. All of the run follows it, from its start."""
        earlier: "list[Wire.Turn]"
        """The turns of the conversation that this run continues."""
        outline: "list[Wire.Part]"
        """The action's steps and links, which the paths of attempts name."""
        phrases: "list[Wire.Phrase]"
        """Ready-made messages for its agent."""
        resumes: "list[Wire.Timestamp]"
        """When it was resumed."""
        run: "Wire.ListedRun"
        running: "list[Wire.StepStart]"
        """The attempts that are under way."""
        type: t.Literal["opened"]

    class EventNews(t.TypedDict):
        """One of its events. A `runEnded` comes whenever it stops, and leaves out the report's steps."""
        event: "Wire.Event"
        type: t.Literal["event"]

    class GapNews(t.TypedDict):
        """Some output is left out here."""
        type: t.Literal["gap"]

    class AskedNews(t.TypedDict):
        """A question, an approval or a turn waits for `run/reply`."""
        preview: t.NotRequired["Wire.Preview | None"]
        question: "Wire.Question"
        type: t.Literal["asked"]

    class ClosedNews(t.TypedDict):
        """That needs no answer any more."""
        id: str
        type: t.Literal["closed"]

    News: t.TypeAlias = "Wire.OpenedNews | Wire.EventNews | Wire.GapNews | Wire.AskedNews | Wire.ClosedNews"
    """What a follower learns of a run."""

    class NoParams(t.TypedDict):
        pass

    NotApplied: t.TypeAlias = t.Literal["empty", "no-result", "cut", "not-utf8", "secret", "touched", "unsaved"]
    """Why an output is to be shown, and not applied."""

    Obstacle = t.TypedDict("Obstacle", {"from": t.NotRequired[str | None], "reason": t.NotRequired[str | None]})

    class Offer(t.TypedDict):
        action: "Wire.MenuEntry"
        context: int
        """The index of the context to run it in."""

    class Offers(t.TypedDict):
        contexts: "list[Wire.Context]"
        """The buffer's contexts: its card, its file and its selection, as far as it has them."""
        offers: "list[Wire.Offer]"

    class OpenBuffer(t.TypedDict):
        document: str
        """The buffer's whole text."""
        file: t.NotRequired[str | None]
        """The buffer's file, which need not be on disk."""
        language: t.NotRequired[str | None]
        """The editor's language id."""
        range: "Wire.Range"
        """The selection, which may be empty."""

    class OutputSkipped(t.TypedDict):
        bytes: int
        runId: str

    class Param(t.TypedDict):
        """A value that an action's dialog asks for."""
        default: t.NotRequired[str | None]
        """The value if none is given."""
        id: str
        """Its name in `{{params.ID}}` and in a tool's input."""
        label: str
        """What the dialog calls it."""
        options: "list[Wire.ParamOption]"
        """The choices of a select."""
        placeholder: t.NotRequired[str | None]
        """A hint for an empty control."""
        required: bool
        """Whether a blank value refuses the run."""
        type: "Wire.ParamKind"
        """The control to draw."""

    ParamKind: t.TypeAlias = t.Literal["text", "select", "per-file-text"]
    """The control that asks for a `Param`."""

    class ParamOption(t.TypedDict):
        """One choice of a select."""
        label: str
        """What the dialog shows."""
        value: str
        """The param's value."""

    ParamValue: t.TypeAlias = str | list[str]
    """The value of a param."""

    class Part(t.TypedDict):
        """One line of an `Outline`: an action or a step."""
        attempts: int
        """How often it is tried, at most."""
        condition: t.NotRequired[str | None]
        """The pattern of an `on` rule."""
        continueOnError: bool
        """Whether the flow goes on if it fails."""
        depth: int
        """How many ancestors it has."""
        each: t.NotRequired[str | None]
        """Its `each`, as it is written."""
        failFast: bool
        """Whether the first failure of an item or a branch cancels the others."""
        guards: list[str]
        """Its `if` and `unless`, in words."""
        id: str
        """The id of its action. A step that uses none is `FLOW#ID`, or else `FLOW#N`."""
        isParallel: bool
        """Whether the steps under it start together."""
        isRepeat: bool
        """Whether an earlier part has the same action. Only the first such part lists the children."""
        isStep: bool
        """Whether it is a step of a flow, and not a link."""
        kind: "Wire.Kind"
        """What the part runs. A group of steps counts as a flow."""
        label: str
        """The name to show to people."""
        need: t.NotRequired[int | None]
        """How many of its items or branches must succeed, if not all."""
        parent: t.NotRequired[int | None]
        """The index of its parent among the outline's parts."""
        phase: "Wire.Phase"
        """The link, or the list of its parent's steps, that leads to it."""
        repeat: t.NotRequired[str | None]
        """Its `repeat`, in words."""

    PermissionMode: t.TypeAlias = t.Literal["ask-for-approval", "approve-for-me", "full-access"]
    """What an agent may do without asking."""

    Phase: t.TypeAlias = t.Literal["before", "main", "on", "after", "retry", "step", "failure", "finally", "setup"]
    """The link that led to a step."""

    class Phrase(t.TypedDict):
        """A ready-made thing to say in a conversation."""
        text: str
        """What is sent."""
        title: str
        """What its button shows: the definition's title, or the text if that is empty."""

    class Planned(t.TypedDict):
        steps: "list[Wire.PlannedStep]"

    class PlannedStep(t.TypedDict):
        """A step that a run might take. A tool action has one planned step for each call of its tool."""
        action: str
        """The id of the action."""
        command: t.NotRequired[str | None]
        """The command, with its values quoted in place. Outputs of steps stay placeholders."""
        conditional: bool
        """Whether it runs only if a rule or a guard lets it, or something fails."""
        cwd: t.NotRequired[str | None]
        """Its folder, if that is not the run's."""
        depth: int
        """How many links lie between it and the started action."""
        each: t.NotRequired[str | None]
        """If it runs once for each item of a list, that list as it is written."""
        env: t.NotRequired[Mapping[str, str]]
        """The environment variables that it gets."""
        input: t.NotRequired[t.Any]
        """The tool's input."""
        kind: "Wire.Kind"
        """What it runs."""
        phase: "Wire.Phase"
        """The kind of link or step that leads to this step."""
        prompt: t.NotRequired[str | None]
        """The prompt. Outputs of steps stay placeholders."""
        repeat: t.NotRequired[str | None]
        """If it runs in rounds, what ends them, in words."""
        stdin: t.NotRequired[str | None]
        """What the command reads on stdin."""
        text: t.NotRequired[str | None]
        """The text of an `ask`, a `value`, a `stop` or a `fail`, or the state of a `moveTo`."""
        tool: t.NotRequired[str | None]
        """The tool."""

    class Popup(t.TypedDict):
        """All that an editor needs to draw the dialog for starting an action."""
        agents: "list[Wire.AgentProfile]"
        """The agents to choose from, if it is an agent action."""
        apply: t.NotRequired["Wire.Apply"]
        """What an editor does with its output."""
        available: bool
        """Whether the action can start now."""
        blocker: t.NotRequired["Wire.Blocker | None"]
        """What keeps it from starting, if anything does."""
        defaults: "Wire.AgentChoice"
        """The agent and the settings that are used if the person chooses none."""
        description: str
        """What it does."""
        extra: t.NotRequired[Mapping[str, t.Any]]
        """The host's own fields, and those that start with `x-`."""
        form: "Wire.Form"
        """The inputs of the whole chain."""
        icon: t.NotRequired[str | None]
        """Its icon."""
        id: str
        """The action's id."""
        kind: "Wire.Kind"
        """What it runs."""
        label: str
        """Its label."""
        links: "list[Wire.Link]"
        """The actions that it links to, in running order."""
        phrases: "list[Wire.Phrase]"
        """Ready-made messages that a person can pick to send to the agent."""
        reason: t.NotRequired[str | None]
        """The blocker, explained for a person."""
        steps: t.NotRequired["list[Wire.Part]"]
        """If it is a flow, its outline."""
        thinkingLevels: "list[Wire.ThinkingLevel]"
        """The thinking levels to choose from, if it is an agent action."""

    class Position(t.TypedDict):
        """As in the Language Server Protocol: both count from 0, and `character` in UTF-16 units."""
        character: int
        line: int

    class Preview(t.TypedDict):
        """The input of a tool that waits for approval, as plain text. `text` and `details` together hold the whole input."""
        details: str
        """Beside a command or a diff, a line for each other property. May be empty."""
        kind: "Wire.PreviewKind"
        """What `text` is."""
        text: str
        """The command, the diff, or a line for each property."""

    PreviewKind: t.TypeAlias = t.Literal["command", "diff", "text"]
    """What a `Preview` shows."""

    class Problem(t.TypedDict):
        diagnostics: "list[Wire.Diagnostic]"

    class Proposal(t.TypedDict):
        """The text that a completed run proposes for an editor's buffer. `Target::edit` turns it into an edit."""
        apply: "Wire.Apply"
        """Where the text goes."""
        text: str
        """A command's stdout, or an agent's answer without its code fence. Secrets are hidden in it."""
        withheld: t.NotRequired["Wire.NotApplied | None"]
        """If set, why `text` must only be shown and not applied, whatever the buffer holds by now."""

    class Question(t.TypedDict):
        """Something that waits for a person: the question of an `ask` step, an approval, or a turn."""
        call: t.NotRequired["Wire.ApprovalRequest | None"]
        """For an approval, the call that `text` describes."""
        id: str
        """The id to answer with. It stays the same while the run waits, and each attempt has a new one."""
        kind: t.NotRequired["Wire.QuestionKind"]
        """What it is. Only a run that is under way has approvals and turns."""
        options: t.NotRequired[list[str]]
        """The answers to choose from. If there are any, a yes must name one."""
        text: str
        """What the person is shown. For a turn, it is the agent's last answer."""

    QuestionKind: t.TypeAlias = t.Literal["question", "approval", "turn"]
    """What a `Question` is."""

    class Range(t.TypedDict):
        end: "Wire.Position"
        start: "Wire.Position"

    class RangedDiagnostic(t.TypedDict):
        """One problem, with where it is and how it might be fixed."""
        action: t.NotRequired[str | None]
        """The id of the definition, if that was given as a value and so has no file."""
        code: "Wire.Code"
        """The kind of problem."""
        column: t.NotRequired[int | None]
        """The column in characters, from 1."""
        field: t.NotRequired[str | None]
        """The path of the field, such as `on[1].condition`."""
        file: t.NotRequired[str | None]
        """The file, from the project's root and with forward slashes."""
        help: t.NotRequired[str | None]
        """A likely fix."""
        line: t.NotRequired[int | None]
        """The line, from 1."""
        message: str
        """What is wrong."""
        range: "Wire.Range"
        severity: "Wire.Severity"
        """Whether it stops anything."""

    class RecurringRun(t.TypedDict):
        """An action that has a `schedule`."""
        action: str
        """The action's id."""
        cron: str
        """The schedule's cron expression."""
        next: t.NotRequired["Wire.Timestamp | None"]
        """When the schedule is next due."""
        timezone: t.NotRequired[str | None]
        """The schedule's time zone, or `None` for the local one."""

    class ReplyTo(t.TypedDict):
        always: t.NotRequired[bool]
        """For an approval whose call `canLast`, whether the yes holds for later calls like it."""
        approved: bool
        choice: t.NotRequired[str | None]
        """With a yes to a question that has options, the one that is chosen."""
        interactive: t.NotRequired[bool]
        """If the run was waiting, whether the rest of it is interactive."""
        question: t.NotRequired[str | None]
        """The question's id. It is optional for a waiting run that has asked only one."""
        runId: str
        text: t.NotRequired[str]
        """A remark, which later steps can read."""

    class Report(t.TypedDict):
        """How a run ended."""
        action: str
        """The id of the action that was started."""
        error: t.NotRequired[str | None]
        """Why the run failed."""
        failedStep: t.NotRequired[str | None]
        """The id of the attempt that `error` is about, if it is about one."""
        output: t.Any
        """The started action's output: text, or a typed value. `null` if it did not run."""
        proposal: t.NotRequired["Wire.Proposal | None"]
        """The text that a completed run proposes for an editor's buffer, if its action has `apply`."""
        questions: t.NotRequired["list[Wire.Question]"]
        """The questions that a waiting run waits for."""
        runId: str
        """The run's id."""
        status: "Wire.Status"
        """The outcome."""
        steps: "list[Wire.StepReport]"
        """Each attempt, in the order in which they ended. A resumed run includes its earlier ones."""
        truncated: t.NotRequired[bool]
        """Whether parts of the output were cut to fit a limit."""
        warnings: t.NotRequired["list[Wire.Diagnostic]"]
        """Problems that were found and did not stop the run."""

    class Request(t.TypedDict):
        """What to run, on what, and with which inputs."""
        action: str
        """An id or, where only one action fits, a label or a plugin's bare id."""
        agent: t.NotRequired[str | None]
        """The name of an agent profile."""
        answers: t.NotRequired[Mapping[str, str]]
        """Answers that are given beforehand, by the id of the `ask` step: `yes`, `no` or one of its options."""
        args: t.NotRequired[Mapping[str, t.Any]]
        """Typed arguments, offered by name to every action in the chain."""
        context: t.NotRequired["Wire.Context"]
        """What the action is started on, such as a card or a file. The default is the project."""
        conversation: t.NotRequired["Wire.Conversation | None"]
        """An earlier conversation that the started action's prompt is added to."""
        data: t.NotRequired[t.Any]
        """The record that `{{data}}` reads."""
        followUp: t.NotRequired[bool]
        """Whether to send only the typed text to that conversation, and run no links."""
        interactive: t.NotRequired[bool]
        """Whether someone will answer approvals and take turns in a live session."""
        model: t.NotRequired[str | None]
        """One of the profile's models."""
        params: t.NotRequired["Mapping[str, Wire.ParamValue]"]
        """Dialog values, offered by id to every action in the chain."""
        permissionMode: t.NotRequired["Wire.PermissionMode | None"]
        """What the agent may do without asking."""
        prompt: t.NotRequired[str]
        """The text that a person typed for this run, which `{{card-prompt}}` reads."""
        signature: t.NotRequired["Wire.ExpectedSignature"]
        """The types that generated bindings expect of the action. If it has others by now, the run is refused."""
        speedMode: t.NotRequired["Wire.SpeedMode | None"]
        """The service tier that Codex asks for."""
        step: t.NotRequired[str | None]
        """In a flow's follow-up, the prompt whose conversation goes on, as reports name it."""
        thinkingLevel: t.NotRequired["Wire.ThinkingLevel | None"]
        """How much the model should reason."""
        wait: t.NotRequired[bool]
        """Whether to queue if the card is busy, in place of being refused. The default is true."""

    Resume = t.TypedDict("Resume", {"from": t.NotRequired[str | None], "interactive": t.NotRequired[bool], "keep": t.NotRequired[bool], "runId": str})

    class RunEvent(t.TypedDict):
        event: "Wire.Event"
        runId: str
        step: t.NotRequired[str | None]
        """The `id` of the step attempt that the event belongs to."""

    class RunFollowed(t.TypedDict):
        news: "Wire.News"
        token: str

    class RunRecord(t.TypedDict):
        """All that is recorded of a run."""
        approvals: t.NotRequired["list[Wire.Approval]"]
        """Each request for approval, and what came of it."""
        damage: t.NotRequired[str | None]
        """Which part of the journal cannot be read. Such a run cannot go on."""
        endedAt: t.NotRequired["Wire.Timestamp | None"]
        """When it ended."""
        error: t.NotRequired[str | None]
        """Why it failed."""
        failedStep: t.NotRequired[str | None]
        """The id of the attempt that `error` is about, if it is about one."""
        output: t.NotRequired[t.Any]
        """The output of a flow. Any other action's output is in the report of its step."""
        proposal: t.NotRequired["Wire.Proposal | None"]
        """The text that a completed run proposes for an editor's buffer, if its action has `apply`."""
        questions: t.NotRequired["list[Wire.Question]"]
        """All that waits for a person."""
        request: "Wire.Request"
        """The request, with the action's exact id."""
        runId: str
        """The run's id. Ids sort by time."""
        running: t.NotRequired["list[Wire.StepStart]"]
        """The attempts that are under way, or were when the run was interrupted."""
        startedAt: "Wire.Timestamp"
        """When it started."""
        status: "Wire.Status"
        """Its state."""
        steps: "list[Wire.StepReport]"
        """Each attempt that ended."""
        truncated: t.NotRequired[bool]
        """Whether parts of a flow's output were cut to fit a limit."""
        warnings: t.NotRequired["list[Wire.Diagnostic]"]
        """Problems that were found and did not stop the run."""

    class RunStarted(t.TypedDict):
        action: str
        cause: "Wire.Cause"
        context: "Wire.Context"
        runId: str

    class RunSummary(t.TypedDict):
        """A run in a list."""
        action: str
        """The id of the action that was started."""
        context: "Wire.Context"
        """The context that the run was started on."""
        endedAt: t.NotRequired["Wire.Timestamp | None"]
        """When the run ended, if it has."""
        runId: str
        """The run's id."""
        startedAt: "Wire.Timestamp"
        """When the run started."""
        status: "Wire.Status"
        """The run's status."""
        usage: "Wire.Usage"
        """What its agents have used, in the attempts that have ended."""

    class SaveDraft(t.TypedDict):
        draft: "Wire.Draft"

    class Schedule(t.TypedDict):
        """An entry of the schedule file that starts an action at a time."""
        actionId: str
        """The action to run."""
        id: str
        """Its id."""
        status: "Wire.ScheduleStatus"
        """The schedule's status."""
        trigger: "Wire.ScheduleTrigger"
        """When it is due."""

    class ScheduleList(t.TypedDict):
        recurring: t.NotRequired["list[Wire.RecurringRun]"]
        schedules: "list[Wire.Schedule]"

    ScheduleStatus: t.TypeAlias = t.Literal["pending", "running", "completed", "failed", "cancelled"]
    """The status of a `Schedule`."""

    class AtScheduleTrigger(t.TypedDict):
        """At one moment."""
        timestamp: str
        """The moment, in ISO 8601."""
        type: t.Literal["at"]

    ScheduleTrigger: t.TypeAlias = "Wire.AtScheduleTrigger"
    """When a `Schedule` is due."""

    class Segment(t.TypedDict):
        """One step or link on the way to an attempt."""
        attempt: int
        """Which attempt at it this is, from 1."""
        branch: t.NotRequired[int | None]
        """If the step is in a `parallel`, its index there."""
        id: t.NotRequired[str]
        """Tells it from every other step and link of the run. Its items and attempts share it."""
        item: t.NotRequired[int | None]
        """If the step has an `each`, the index of the item."""
        name: str
        """The id of the linked action, or the name of the step."""
        phase: "Wire.Phase"
        """The kind of link, or the list that the step is in."""
        round: t.NotRequired[int | None]
        """If the step has a `repeat`, which round this is, from 1."""

    class SetField(t.TypedDict):
        draft: "Wire.Draft"
        field: str
        value: t.NotRequired[t.Any]
        """Without a value, the field is removed."""

    Severity: t.TypeAlias = t.Literal["error", "warning"]
    """Whether a `Diagnostic` stops anything."""

    SpeedMode: t.TypeAlias = t.Literal["default", "standard", "fast"]
    """The service tier that Codex asks for."""

    class Started(t.TypedDict):
        runId: str

    Status: t.TypeAlias = t.Literal["completed", "failed", "okButNotAfter", "cancelled", "running", "interrupted", "waiting", "damaged"]
    """The state of a run."""

    StepPath: t.TypeAlias = "list[Wire.Segment]"

    class StepReport(t.TypedDict):
        """How one attempt ended."""
        action: str
        """The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`."""
        agent: t.NotRequired[str | None]
        """The name of an agent profile."""
        attempt: int
        """Which attempt this was, from 1."""
        changedFiles: t.NotRequired[list[str] | None]
        """The files that it added, changed or removed, if the action tracks them."""
        commits: t.NotRequired["list[Wire.Commit]"]
        """The commits that were made while it ran."""
        conversation: t.NotRequired["Wire.Conversation | None"]
        """The conversation with the agent."""
        durationMs: int
        """How long it took."""
        error: t.NotRequired[str | None]
        """Why it failed."""
        errorKind: t.NotRequired["Wire.ErrorKind | None"]
        """The way in which it failed."""
        exitCode: t.NotRequired[int | None]
        """A command's exit code."""
        final: t.NotRequired[bool]
        """Whether its failure ends the run, whatever `retry` and `continueOnError` say."""
        halted: t.NotRequired[bool]
        """Whether it was stopped by the timeout of a flow or a step around it."""
        id: t.NotRequired[str | None]
        """The attempt's id, which is unique within the run. A journal of version 1 may lack it."""
        inEnding: t.NotRequired[bool]
        """Whether the attempt was part of an `onFailure` or a `finally`."""
        item: t.NotRequired[int | None]
        """Under an `each`, the index of its item."""
        matched: t.NotRequired[list[str]]
        """The actions of the `on` rules that its output matched."""
        model: t.NotRequired[str | None]
        """One of the profile's models."""
        output: t.Any
        """Text, or the typed value."""
        permissionMode: t.NotRequired["Wire.PermissionMode | None"]
        """What the agent may do without asking."""
        phase: "Wire.Phase"
        """The kind of link or step that led to this attempt."""
        round: t.NotRequired[int | None]
        """Under a `repeat`, its round, from 1."""
        speedMode: t.NotRequired["Wire.SpeedMode | None"]
        """The service tier that Codex asks for."""
        startedAt: "Wire.Timestamp"
        """When it started."""
        status: "Wire.StepStatus"
        """The outcome."""
        stderr: t.NotRequired[str | None]
        """What it wrote to stderr."""
        stdout: t.NotRequired[str | None]
        """A command's stdout, if that is not the same as its output."""
        thinkingLevel: t.NotRequired["Wire.ThinkingLevel | None"]
        """How much the model should reason."""
        truncated: bool
        """Whether the middle of the output was cut to fit the limit."""
        usage: t.NotRequired["Wire.Usage | None"]
        """What its turns used, in all."""

    class StepStart(t.TypedDict):
        """An attempt that has begun."""
        action: str
        """The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`."""
        id: str
        """The attempt's id, as its report has it."""
        label: t.NotRequired[str | None]
        """Its label at the time, unless that was `action`. Older journals have none."""
        path: "Wire.StepPath"
        """The steps and links that lead to it from the started action."""
        startedAt: "Wire.Timestamp"
        """When it began."""

    StepStatus: t.TypeAlias = t.Literal["completed", "failed", "cancelled", "skipped"]
    """The outcome of one attempt."""

    class SuiteReport(t.TypedDict):
        """What came of a `Suite`. It prints as its failures and a count."""
        tests: "list[Wire.TestResult]"
        """The results, by file and in written order. A file that is broken as a whole is one failed test."""
        unreached: list[str]
        """The ids of the actions that no test ran, leaving out the built-in ones."""

    class TestList(t.TypedDict):
        tests: "list[Wire.ListedTest]"

    class TestResult(t.TypedDict):
        """What came of one test."""
        diagnostics: t.NotRequired["list[Wire.Diagnostic]"]
        """Why it failed, with places in its file."""
        file: str
        """Its file, from the project's root."""
        message: t.NotRequired[str | None]
        """If the test failed: its diagnostics and the steps that ran, as text."""
        name: str
        """Its name."""
        status: "Wire.TestStatus"
        """Whether the test passed."""

    TestStatus: t.TypeAlias = t.Literal["passed", "failed"]
    """Whether a test passed."""

    class TextEdit(t.TypedDict):
        newText: str
        range: "Wire.Range"

    ThinkingLevel: t.TypeAlias = t.Literal["none", "low", "medium", "high", "max"]
    """How much a model should reason."""

    Timestamp: t.TypeAlias = str

    class ToolCancelled(t.TypedDict):
        id: int
        """The id of the `tool/call` request."""

    class ToolInfo(t.TypedDict):
        """What a model is told about a tool."""
        description: t.NotRequired[str]
        """What it does."""
        inputSchema: t.NotRequired[t.Any]
        """The JSON Schema of its input."""
        name: str
        """Its name."""

    ToolOutcome: t.TypeAlias = t.Literal["completed", "failed", "denied"]
    """How a tool call ended."""

    class ToolRequest(t.TypedDict):
        folder: str
        """The folder that the run works in."""
        input: t.Any
        name: str

    class Turn(t.TypedDict):
        """A message, and the agent's answer."""
        answer: t.NotRequired[str | None]
        """The last thing that the agent said, unless the turn was cut short."""
        user: str
        """What was sent."""

    class Unfollow(t.TypedDict):
        token: str

    class UnsavedText(t.TypedDict):
        path: str
        """The file. A relative path starts at the project's root."""
        text: str

    class Usage(t.TypedDict):
        """The tokens that a model used, and their price."""
        costUsd: t.NotRequired[float | None]
        """The price in US dollars, if the agent says."""
        inputTokens: t.NotRequired[int]
        """Tokens read, cached ones included."""
        outputTokens: t.NotRequired[int]
        """Tokens written, reasoning included."""

    class Methods(t.Protocol):
        """Calls a method."""

        @t.overload
        async def __call__(self, method: t.Literal["actions/check"], params: "Wire.NoParams", /) -> "Wire.Checked": ...
        @t.overload
        async def __call__(self, method: t.Literal["actions/diagnose"], params: "Wire.UnsavedText", /) -> "Wire.Diagnosed": ...
        @t.overload
        async def __call__(self, method: t.Literal["actions/generate"], params: "Wire.Request", /) -> "Wire.Generated": ...
        @t.overload
        async def __call__(self, method: t.Literal["actions/list"], params: "Wire.ListActions", /) -> "Wire.Menu": ...
        @t.overload
        async def __call__(self, method: t.Literal["actions/offers"], params: "Wire.OpenBuffer", /) -> "Wire.Offers": ...
        @t.overload
        async def __call__(self, method: t.Literal["actions/popup"], params: "Wire.ActionIn", /) -> "Wire.Popup": ...
        @t.overload
        async def __call__(self, method: t.Literal["automation/set"], params: "Wire.Automation", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["cards/list"], params: "Wire.NoParams", /) -> "Wire.Cards": ...
        @t.overload
        async def __call__(self, method: t.Literal["cards/move"], params: "Wire.MoveCard", /) -> "Wire.Context": ...
        @t.overload
        async def __call__(self, method: t.Literal["cards/report"], params: "Wire.NamedCard", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["draft/fromPrompt"], params: "Wire.NewPrompt", /) -> "Wire.Drafted": ...
        @t.overload
        async def __call__(self, method: t.Literal["draft/open"], params: "Wire.NamedAction", /) -> "Wire.Drafted": ...
        @t.overload
        async def __call__(self, method: t.Literal["draft/save"], params: "Wire.SaveDraft", /) -> "Wire.Checked": ...
        @t.overload
        async def __call__(self, method: t.Literal["draft/set"], params: "Wire.SetField", /) -> "Wire.Drafted": ...
        @t.overload
        async def __call__(self, method: t.Literal["form/check"], params: "Wire.FilledForm", /) -> "Wire.Problem": ...
        @t.overload
        async def __call__(self, method: t.Literal["form/submit"], params: "Wire.FilledForm", /) -> "Wire.Started": ...
        @t.overload
        async def __call__(self, method: t.Literal["history/follow"], params: "Wire.FollowHistory", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["history/get"], params: "Wire.NamedRun", /) -> "Wire.RunRecord": ...
        @t.overload
        async def __call__(self, method: t.Literal["history/list"], params: "Wire.HistoryQuery", /) -> "Wire.History": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/answer"], params: "Wire.Answer", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/cancel"], params: "Wire.Cancel", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/continue"], params: "Wire.FollowUp", /) -> "Wire.Started": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/dryRun"], params: "Wire.Request", /) -> "Wire.Planned": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/edit"], params: "Wire.EditOf", /) -> "Wire.Edited": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/finish"], params: "Wire.NamedRun", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/follow"], params: "Wire.Follow", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/obstacle"], params: "Wire.NamedRun", /) -> "Wire.Obstacle": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/postpone"], params: "Wire.NamedRun", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/reply"], params: "Wire.ReplyTo", /) -> "Wire.Started": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/resume"], params: "Wire.Resume", /) -> "Wire.Started": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/send"], params: "Wire.Message", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/start"], params: "Wire.Request", /) -> "Wire.Started": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/unfollow"], params: "Wire.Unfollow", /) -> "Wire.Done": ...
        @t.overload
        async def __call__(self, method: t.Literal["run/wait"], params: "Wire.NamedRun", /) -> "Wire.Report": ...
        @t.overload
        async def __call__(self, method: t.Literal["schedules/add"], params: "Wire.AddSchedule", /) -> "Wire.Schedule": ...
        @t.overload
        async def __call__(self, method: t.Literal["schedules/cancel"], params: "Wire.NamedSchedule", /) -> "Wire.Schedule": ...
        @t.overload
        async def __call__(self, method: t.Literal["schedules/list"], params: "Wire.NoParams", /) -> "Wire.ScheduleList": ...
        @t.overload
        async def __call__(self, method: t.Literal["tests/list"], params: "Wire.ListTests", /) -> "Wire.TestList": ...
        @t.overload
        async def __call__(self, method: t.Literal["tests/run"], params: "Wire.ChosenTests", /) -> "Wire.SuiteReport": ...

    class Notifications(t.Protocol):
        """Listens to a notification."""

        @t.overload
        def __call__(self, name: t.Literal["busy/changed"], listener: Callable[["Wire.BusyChanged"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["cards/changed"], listener: Callable[["Wire.Cards"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["catalog/changed"], listener: Callable[["Wire.Checked"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["history/changed"], listener: Callable[["Wire.HistoryChanged"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["problem"], listener: Callable[["Wire.Problem"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["run/event"], listener: Callable[["Wire.RunEvent"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["run/followed"], listener: Callable[["Wire.RunFollowed"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["run/outputSkipped"], listener: Callable[["Wire.OutputSkipped"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["run/started"], listener: Callable[["Wire.RunStarted"], object], /) -> Callable[[], None]: ...
        @t.overload
        def __call__(self, name: t.Literal["tool/cancelled"], listener: Callable[["Wire.ToolCancelled"], object], /) -> Callable[[], None]: ...
