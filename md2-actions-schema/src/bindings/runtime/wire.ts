// Made from the protocol's schema: run `UPDATE=1 cargo test --test project wire_types`.

/** The messages of `md2-actions serve`. A later server may add keys and values. */
export declare namespace Wire {
  // oxlint-disable no-shadow
  type ActionIn = {
    action: string;
    context?: Context;
  };
  /** What to run, on what, and with which inputs. */
  type AddSchedule = {
    /** An id or, where only one action fits, a label or a plugin's bare id. */
    action: string;
    /** The name of an agent profile. */
    agent?: string | null;
    /** Answers that are given beforehand, by the id of the `ask` step: `yes`, `no` or one of its options. */
    answers?: Record<string, string>;
    /** Typed arguments, offered by name to every action in the chain. */
    args?: Record<string, unknown>;
    /** An ISO 8601 time. Without an offset it is local. */
    at: string;
    /** What the action is started on, such as a card or a file. The default is the project. */
    context?: Context;
    /** An earlier conversation that the started action's prompt is added to. */
    conversation?: Conversation | null;
    /** The record that `{{data}}` reads. */
    data?: unknown;
    /** Whether to send only the typed text to that conversation, and run no links. */
    followUp?: boolean;
    /** Whether someone will answer approvals and take turns in a live session. */
    interactive?: boolean;
    /** One of the profile's models. */
    model?: string | null;
    /** Dialog values, offered by id to every action in the chain. */
    params?: Record<string, ParamValue>;
    /** What the agent may do without asking. */
    permissionMode?: PermissionMode | null;
    /** The text that a person typed for this run, which `{{card-prompt}}` reads. */
    prompt?: string;
    /** The types that generated bindings expect of the action. If it has others by now, the run is refused. */
    signature?: ExpectedSignature;
    /** The service tier that Codex asks for. */
    speedMode?: SpeedMode | null;
    /** In a flow's follow-up, the prompt whose conversation goes on, as reports name it. */
    step?: string | null;
    /** How much the model should reason. */
    thinkingLevel?: ThinkingLevel | null;
    /** Whether to queue if the card is busy, in place of being refused. The default is true. */
    wait?: boolean;
  };
  /** Which agent runs a prompt, and how. What is `None` is left to the next level of defaults. */
  type AgentChoice = {
    /** The name of an agent profile. */
    agent?: string | null;
    /** One of the profile's models. */
    model?: string | null;
    /** What the agent may do without asking. */
    permissionMode?: PermissionMode | null;
    /** The service tier that Codex asks for. */
    speedMode?: SpeedMode | null;
    /** How much the model should reason. */
    thinkingLevel?: ThinkingLevel | null;
  };
  /** An agent that definitions may name, and its models. */
  type AgentProfile = {
    /** The model for definitions that name none. */
    defaultModel?: string | null;
    /** Whether the agent finds its own models, so that `models` are only suggestions. */
    findsModels: boolean;
    /** The values that its `model` may have. */
    models: string[];
    /** The value of a definition's `agent`. */
    name: string;
  };
  type Answer = {
    allow: boolean;
    /** Whether the yes holds for later calls like it, if the event `offersAlways`. */
    always?: boolean;
    /** The id in the `approvalAsked` event. */
    id: number;
    /** A remark, such as the reason for a no. */
    reason?: string;
    runId: string;
  };
  /** What an editor does with an action's output once the run has completed. */
  type Apply = "show" | "replace" | "insert";
  /** A request for approval, and what came of it. */
  type Approval = {
    /** When it came to its end. */
    at: Timestamp;
    /** What came of it. */
    outcome: ApprovalOutcome;
    /** The call. A long one lacks its middle. */
    preview: Preview;
    /** The id of the attempt that asked. */
    stepId: string;
    /** The remark that came with the answer. */
    text?: string;
    /** The tool that needed approval. */
    tool: string;
  };
  /** What came of a request for approval. */
  type ApprovalOutcome = "allowed" | "alwaysAllowed" | "denied" | "unanswered" | "withdrawn";
  /** An agent's wish to use one of its own tools, for `Step::request_approval`. */
  type ApprovalRequest = {
    /** Whether the answer may be "always". */
    canLast: boolean;
    /** The input that it would get. */
    input: unknown;
    /** Whether a yes must be "always", since the agent cannot allow the call just once. */
    mustLast?: boolean;
    /** Why a person is asked. */
    reason?: string | null;
    /** The tool that needs approval. */
    tool: string;
  };
  /** Turns triggers and schedules on or off. Both start off; one left out stays as it is. */
  type Automation = {
    schedules?: boolean | null;
    triggers?: boolean | null;
  };
  /** What keeps an action from starting now. */
  type Blocker = "disabled" | "does-not-apply" | "hidden" | "cannot-run" | "busy";
  type BusyChanged = {
    busy: boolean;
    card: Context;
  };
  type Cancel = {
    /** Whether to stop its `finally` too. */
    force?: boolean;
    runId: string;
  };
  type Cards = {
    cards: Context[];
  };
  /** What started a run. */
  type Cause = "trigger" | "schedule";
  /** Where a piece of output came from. */
  type Channel = "stdout" | "stderr" | "answer";
  type Checked = {
    /** The number of usable actions, built-in ones aside. */
    actions: number;
    diagnostics: Diagnostic[];
  };
  type ChosenTests = {
    /** The tests to run. The default is all of them. */
    tests?: NamedTest[] | null;
    /** Texts to take in the place of their files. */
    unsaved?: UnsavedText[];
  };
  /** The stable name of a kind of problem. It displays and serializes in kebab-case. */
  type Code = "io" | "encoding" | "syntax" | "limit" | "no-front-matter" | "duplicate-key" | "unknown-field" | "retired" | "missing-field" | "invalid-value" | "conflict" | "not-portable" | "duplicate-id" | "unknown-action" | "ambiguous-action" | "cycle" | "invalid-condition" | "unknown-placeholder" | "unsafe-placeholder" | "empty-command" | "unknown-state" | "unknown-context-kind" | "unknown-file-type" | "unknown-agent" | "unknown-model" | "unknown-tool" | "path-escape" | "invalid-settings" | "disabled" | "does-not-apply" | "missing-value" | "invalid-argument" | "invalid-param" | "worktree" | "unsupported" | "busy" | "read-only" | "changed-on-disk" | "not-found" | "cannot-resume" | "trigger-loop" | "unread-file" | "test-failed";
  /** A git commit. */
  type Commit = {
    /** Its hash. */
    id: string;
    /** The first line of its message. */
    subject: string;
  };
  /** What an action is started on: a kind, some named values, and the selected paths. */
  type Context = {
    /** Such as `project`, `card`, `file` or `folder`. */
    kind: string;
    /** The selection, absolute or from the repository's root. */
    paths?: string[];
    [key: string]: string | string[] | undefined;
  };
  /** A kind of context that a host adds to the stock ones. */
  type ContextKind = {
    /** Further keys that `appliesTo` may test. */
    filters?: string[];
    /** The value of `appliesTo.kind`. */
    name: string;
    /** Context values that templates may use. */
    placeholders?: string[];
    /** Runs wait for each other if their contexts have the same value at this key. */
    queueBy?: string | null;
  };
  /** The turns of an agent step, and what is needed to continue the conversation later. */
  type Conversation = {
    /** The name of the agent. A different agent that continues it gets `turns`, but not `session`. */
    agent?: string | null;
    /** The agent's own id for the conversation, if the agent keeps sessions. */
    session?: string | null;
    /** The turns, with those of the conversation that this one continued. The report of a step with a `session` has only its own. */
    turns?: Turn[];
  };
  type Diagnosed = {
    diagnostics: RangedDiagnostic[];
  };
  /** One problem, with where it is and how it might be fixed. */
  type Diagnostic = {
    /** The id of the definition, if that was given as a value and so has no file. */
    action?: string | null;
    /** The kind of problem. */
    code: Code;
    /** The column in characters, from 1. */
    column?: number | null;
    /** The path of the field, such as `on[1].condition`. */
    field?: string | null;
    /** The file, from the project's root and with forward slashes. */
    file?: string | null;
    /** A likely fix. */
    help?: string | null;
    /** The line, from 1. */
    line?: number | null;
    /** What is wrong. */
    message: string;
    /** Whether it stops anything. */
    severity: Severity;
  };
  type Done = Record<string, never>;
  /** A change to one JSON, YAML or Markdown definition that has not been saved. */
  type Draft = {
    /** What the file held when it was read, or nothing for a new file. */
    base?: string | null;
    /** The file, from the project's root. */
    path: string;
    /** What the file should hold, or nothing to delete it. */
    text?: string | null;
  };
  type Drafted = {
    draft: Draft;
  };
  type EditOf = {
    /** The buffer's text now, if it has changed. */
    current?: string | null;
    /** The buffer's text when the run was started. */
    document: string;
    /** The selection in `document`. For a run on a file or a card, its end is the cursor. */
    range: Range;
    runId: string;
    /** Whether that text was saved. */
    saved?: boolean;
  };
  /** An edit, or else a text to show. */
  type Edited = {
    /** A change to `current`. */
    edit?: TextEdit | null;
    /** `withheld`, as a message for a person. */
    reason?: string | null;
    /** The run's output. */
    text: string;
    /** Why there is no edit, though the action has `apply`. */
    withheld?: NotApplied | null;
  };
  /** The ways in which an attempt can fail. */
  type ErrorKind = "start" | "exit" | "signal" | "timeout" | "cancelled" | "agent" | "tool" | "invalid-output" | "fail-when" | "limit" | "declined" | "denied" | "fail" | "other";
  /** Something that happened in a run. */
  type Event = {
    type: "queued";
  } | {
    type: "started";
    /** Problems that were found and do not stop the run. */
    warnings: Diagnostic[];
  } | {
    /** The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`. */
    action: string;
    /** Which attempt this is, from 1. */
    attempt: number;
    /** How many links lie between it and the started action. */
    depth: number;
    /** The attempt's id, which is unique within the run. */
    id?: string;
    /** Under an `each`, the index of its item. */
    item?: number | null;
    /** What it runs. */
    kind: Kind;
    /** Its label. */
    label: string;
    /** The steps and links that lead to it. */
    path?: StepPath;
    /** The kind of link or step that led to this attempt. */
    phase: Phase;
    type: "stepStarted";
  } | {
    /** Whether it belongs to a live session. A run has one such session at a time. */
    live?: boolean;
    /** The id of its attempt. */
    stepId?: string;
    /** The message. */
    text: string;
    type: "userTurn";
  } | {
    /** Where it came from. */
    channel: Channel;
    /** The id of its attempt. */
    stepId?: string;
    /** The piece, which may end in the middle of a line. */
    text: string;
    type: "output";
  } | {
    /** The id of its attempt. */
    stepId?: string;
    /** The piece. */
    text: string;
    type: "reasoning";
  } | {
    /** Pairs the call with its result. */
    id: string;
    /** Its input. */
    input: unknown;
    /** The tool. */
    name: string;
    /** The id of its attempt. */
    stepId?: string;
    type: "toolCall";
  } | {
    /** Pairs the result with its call. */
    id: string;
    /** How it ended. */
    outcome: ToolOutcome;
    /** The result, or the error's text. */
    output: unknown;
    /** The id of its attempt. */
    stepId?: string;
    type: "toolResult";
  } | {
    /** The id to pass back with the answer. */
    id: number;
    /** The input that the tool would get. */
    input: unknown;
    /** Whether the answer may be "always", which also approves later calls like this one. */
    offersAlways?: boolean;
    /** The input as a command, a diff or lines of text. */
    preview?: Preview;
    /** Why a person is asked, if the agent or a policy says. */
    reason?: string | null;
    /** The id of its attempt. */
    stepId?: string;
    /** The tool that needs approval. */
    tool: string;
    type: "approvalAsked";
  } | {
    type: "waitingForInput";
  } | {
    /** Their paths, from the run's folder. */
    files: string[];
    /** The id of its attempt. */
    stepId?: string;
    type: "filesChanged";
  } | {
    /** The commit. */
    commit: Commit;
    /** The id of its attempt. */
    stepId?: string;
    type: "commitMade";
  } | {
    /** The id of its attempt. */
    stepId?: string;
    type: "usage";
    /** What was used. */
    usage: Usage;
  } | {
    /** The attempt's report. */
    step: StepReport;
    type: "stepEnded";
  } | {
    /** The run's report. */
    report: Report;
    type: "runEnded";
  } | {
    /** The id of the request. */
    id: number;
    /** The id of its attempt. */
    stepId?: string;
    type: "approvalWithdrawn";
  } | {
    /** The step: `FLOW#ID`, or else `FLOW#N`. */
    action: string;
    /** The id to pass back with the answer. */
    id: string;
    /** The answers to choose from. If there are any, a yes must name one. */
    options?: string[];
    /** The steps and links that lead to it. */
    path?: StepPath;
    /** The question. */
    text: string;
    type: "questionAsked";
  } | {
    type: "unknown";
  };
  /** The signature that a request's bindings were generated for. Comparing requests ignores it. */
  type ExpectedSignature = string | null;
  type FilledForm = {
    request: Request;
    /** Args as a person has typed them, which the server converts to their types. */
    typed?: Record<string, string>;
  };
  type Follow = {
    runId: string;
    /** Any text. Each `run/followed` has it. */
    token: string;
  };
  type FollowHistory = {
    /** How many ended runs to list. */
    limit: number;
  };
  type FollowUp = {
    /** Another agent, which gets the transcript. */
    agent?: string | null;
    interactive?: boolean;
    prompt: string;
    runId: string;
    /** In a flow, the step whose conversation goes on. The default is its last prompt. */
    step?: string | null;
  };
  /** The args and params of a whole chain, each once. */
  type Form = {
    /** The typed arguments. */
    args: FormArg[];
    /** The helper that can fill in a param. */
    generate?: Generate | null;
    /** The dialog values. */
    params: Param[];
    /** Whether the action uses text that a person types for the run. */
    takesPrompt: boolean;
  };
  /** A typed argument in a `Form`. */
  type FormArg = {
    /** The value if none is given. */
    default?: unknown;
    /** The default as a person would type it. Unlike a JSON number, it loses no digit in JavaScript. */
    defaultText?: string | null;
    /** What it means. */
    description?: string | null;
    /** Its name. */
    name: string;
    /** Whether any action of the chain requires it. */
    required: boolean;
    /** Its JSON Schema. */
    schema: unknown;
  };
  /** A tool action that drafts the values of a `per-file-text` param. */
  type Generate = {
    /** The id of the tool action. */
    action: string;
    /** The params that the tool action is given. */
    forwards: string[];
    /** What its button shows. */
    label: string;
    /** The param to fill in, which is also the field of the result that holds the values. */
    populates: string;
  };
  type Generated = {
    params: Record<string, ParamValue>;
  };
  type History = {
    runs: RunSummary[];
  };
  type HistoryChanged = {
    runs: ListedRun[];
  };
  /** Which runs to list. The default is all. */
  type HistoryQuery = {
    /** Only runs that were started with this action, by its id or its label. */
    action?: string | null;
    /** Only runs on this card, under any file name, or on one of these files or this folder. */
    context?: Context | null;
    /** At most this many. */
    limit?: number | null;
    /** Only runs that started at this time or later. */
    since?: Timestamp | null;
    /** Only runs with this status. */
    status?: Status | null;
  };
  type Initialize = {
    /** Whether to leave out the stock agents, states and built-in actions. */
    bare?: boolean;
    /** The client's own kinds of context. */
    contextKinds?: ContextKind[];
    /** Whether its runs outlive the client. Their events then come only through `run/follow`. */
    detach?: boolean;
    /** The client's own fields of an action, each with its JSON Schema. */
    fields?: Record<string, unknown>;
    /** The tools that the client supplies, through `tool/call`. */
    tools?: ToolInfo[];
  };
  type Initialized = {
    /** The folder of the definitions, from the root. */
    actionsFolder: string;
    protocolVersion: number;
    root: string;
    /** The states that a card can be in, in board order. */
    states: string[];
    /** The version of the library. */
    version: string;
  };
  /** What an action or a step does. */
  type Kind = "agent" | "command" | "tool" | "flow" | "ask" | "move" | "value" | "end" | "removeWorkTree";
  /** A linked action, and whether it could run here. */
  type Link = {
    /** What an editor does with its output. */
    apply?: Apply;
    /** Whether the action can start now. */
    available: boolean;
    /** What keeps it from starting, if anything does. */
    blocker?: Blocker | null;
    /** The pattern of an `on` rule. */
    condition?: string | null;
    /** What it does. */
    description: string;
    /** The host's own fields, and those that start with `x-`. */
    extra?: Record<string, unknown>;
    /** Its icon. */
    icon?: string | null;
    /** The action's id. */
    id: string;
    /** What it runs. */
    kind: Kind;
    /** Its label. */
    label: string;
    /** The kind of link. */
    phase: Phase;
    /** The blocker, explained for a person. */
    reason?: string | null;
  };
  type ListActions = {
    /** Whether to add the actions that the menu leaves out. */
    all?: boolean;
    context?: Context;
  };
  type ListTests = {
    /** Texts to take in the place of their files. */
    unsaved?: UnsavedText[];
  };
  type ListedQuestion = {
    id: string;
    kind: QuestionKind;
    /** One line, which may lack its middle. `run/follow` has the whole question. */
    text: string;
  };
  type ListedRun = {
    action: string;
    endedAt?: Timestamp | null;
    /** The card's or the selection's file, from the project's root. */
    file?: string | null;
    /** The action's label. */
    label: string;
    questions: ListedQuestion[];
    runId: string;
    startedAt: Timestamp;
    status: Status;
    /** What it runs on: a card's id, or the names of files. It is empty for the project. */
    subject: string;
    /** The card's title. */
    title?: string | null;
    /** It is not added up while the run is under way. */
    usage: Usage;
  };
  type ListedTest = {
    file: string;
    /** The test's line in its file, from 1. */
    line: number;
    name: string;
  };
  type Menu = {
    actions: MenuEntry[];
  };
  /** An action as a menu shows it. */
  type MenuEntry = {
    /** What an editor does with its output. */
    apply?: Apply;
    /** Whether the action can start now. */
    available: boolean;
    /** What keeps it from starting, if anything does. */
    blocker?: Blocker | null;
    /** What it does. */
    description: string;
    /** The host's own fields, and those that start with `x-`. */
    extra?: Record<string, unknown>;
    /** Its icon. */
    icon?: string | null;
    /** The action's id. */
    id: string;
    /** What it runs. */
    kind: Kind;
    /** Its label. */
    label: string;
    /** The blocker, explained for a person. */
    reason?: string | null;
  };
  type Message = {
    runId: string;
    text: string;
  };
  type MoveCard = {
    context: Context;
    state: string;
  };
  type NamedAction = {
    action: string;
  };
  type NamedCard = {
    context: Context;
  };
  type NamedRun = {
    runId: string;
  };
  type NamedSchedule = {
    id: string;
  };
  type NamedTest = {
    file: string;
    name: string;
  };
  type NewPrompt = {
    label: string;
    prompt: string;
  };
  /** What a follower learns of a run. */
  type News = {
    /** The turns of the conversation that this run continues. */
    earlier: Turn[];
    /** The action's steps and links, which the paths of attempts name. */
    outline: Part[];
    /** Ready-made messages for its agent. */
    phrases: Phrase[];
    /** When it was resumed. */
    resumes: Timestamp[];
    run: ListedRun;
    /** The attempts that are under way. */
    running: StepStart[];
    type: "opened";
  } | {
    event: Event;
    type: "event";
  } | {
    type: "gap";
  } | {
    preview?: Preview | null;
    question: Question;
    type: "asked";
  } | {
    id: string;
    type: "closed";
  };
  type NoParams = Record<string, never>;
  /** Why an output is to be shown, and not applied. */
  type NotApplied = "empty" | "no-result" | "cut" | "not-utf8" | "secret" | "touched" | "unsaved";
  /** Why a resume needs `from` or `keep`. With no `reason`, it needs neither. */
  type Obstacle = {
    /** A step with which `from` works. */
    from?: string | null;
    reason?: string | null;
  };
  type Offer = {
    action: MenuEntry;
    /** The index of the context to run it in. */
    context: number;
  };
  type Offers = {
    /** The buffer's contexts: its card, its file and its selection, as far as it has them. */
    contexts: Context[];
    offers: Offer[];
  };
  type OpenBuffer = {
    /** The buffer's whole text. */
    document: string;
    /** The buffer's file, which need not be on disk. */
    file?: string | null;
    /** The editor's language id. */
    language?: string | null;
    /** The selection, which may be empty. */
    range: Range;
  };
  type OutputSkipped = {
    bytes: number;
    runId: string;
  };
  /** A value that an action's dialog asks for. */
  type Param = {
    /** The value if none is given. */
    default?: string | null;
    /** Its name in `{{params.ID}}` and in a tool's input. */
    id: string;
    /** What the dialog calls it. */
    label: string;
    /** The choices of a select. */
    options: ParamOption[];
    /** A hint for an empty control. */
    placeholder?: string | null;
    /** Whether a blank value refuses the run. */
    required: boolean;
    /** The control to draw. */
    type: ParamKind;
  };
  /** The control that asks for a `Param`. */
  type ParamKind = "text" | "select" | "per-file-text";
  /** One choice of a select. */
  type ParamOption = {
    /** What the dialog shows. */
    label: string;
    /** The param's value. */
    value: string;
  };
  /** The value of a param. */
  type ParamValue = string | string[];
  /** One line of an `Outline`: an action or a step. */
  type Part = {
    /** How often it is tried, at most. */
    attempts: number;
    /** The pattern of an `on` rule. */
    condition?: string | null;
    /** Whether the flow goes on if it fails. */
    continueOnError: boolean;
    /** How many ancestors it has. */
    depth: number;
    /** Its `each`, as it is written. */
    each?: string | null;
    /** Whether the first failure of an item or a branch cancels the others. */
    failFast: boolean;
    /** Its `if` and `unless`, in words. */
    guards: string[];
    /** The id of its action. A step that uses none is `FLOW#ID`, or else `FLOW#N`. */
    id: string;
    /** Whether the steps under it start together. */
    isParallel: boolean;
    /** Whether an earlier part has the same action. Only the first such part lists the children. */
    isRepeat: boolean;
    /** Whether it is a step of a flow, and not a link. */
    isStep: boolean;
    /** What the part runs. A group of steps counts as a flow. */
    kind: Kind;
    /** The name to show to people. */
    label: string;
    /** How many of its items or branches must succeed, if not all. */
    need?: number | null;
    /** The index of its parent among the outline's parts. */
    parent?: number | null;
    /** The link, or the list of its parent's steps, that leads to it. */
    phase: Phase;
    /** Its `repeat`, in words. */
    repeat?: string | null;
  };
  /** What an agent may do without asking. */
  type PermissionMode = "ask-for-approval" | "approve-for-me" | "full-access";
  /** The link that led to a step. */
  type Phase = "before" | "main" | "on" | "after" | "retry" | "step" | "failure" | "finally" | "setup";
  /** A ready-made thing to say in a conversation. */
  type Phrase = {
    /** What is sent. */
    text: string;
    /** What its button shows: the definition's title, or the text if that is empty. */
    title: string;
  };
  type Planned = {
    steps: PlannedStep[];
  };
  /** A step that a run might take. A tool action has one planned step for each call of its tool. */
  type PlannedStep = {
    /** The id of the action. */
    action: string;
    /** The command, with its values quoted in place. Outputs of steps stay placeholders. */
    command?: string | null;
    /** Whether it runs only if a rule or a guard lets it, or something fails. */
    conditional: boolean;
    /** Its folder, if that is not the run's. */
    cwd?: string | null;
    /** How many links lie between it and the started action. */
    depth: number;
    /** If it runs once for each item of a list, that list as it is written. */
    each?: string | null;
    /** The environment variables that it gets. */
    env?: Record<string, string>;
    /** The tool's input. */
    input?: unknown;
    /** What it runs. */
    kind: Kind;
    /** The kind of link or step that leads to this step. */
    phase: Phase;
    /** The prompt. Outputs of steps stay placeholders. */
    prompt?: string | null;
    /** If it runs in rounds, what ends them, in words. */
    repeat?: string | null;
    /** What the command reads on stdin. */
    stdin?: string | null;
    /** The text of an `ask`, a `value`, a `stop` or a `fail`, or the state of a `moveTo`. */
    text?: string | null;
    /** The tool. */
    tool?: string | null;
  };
  /** All that an editor needs to draw the dialog for starting an action. */
  type Popup = {
    /** The agents to choose from, if it is an agent action. */
    agents: AgentProfile[];
    /** What an editor does with its output. */
    apply?: Apply;
    /** Whether the action can start now. */
    available: boolean;
    /** What keeps it from starting, if anything does. */
    blocker?: Blocker | null;
    /** The agent and the settings that are used if the person chooses none. */
    defaults: AgentChoice;
    /** What it does. */
    description: string;
    /** The host's own fields, and those that start with `x-`. */
    extra?: Record<string, unknown>;
    /** The inputs of the whole chain. */
    form: Form;
    /** Its icon. */
    icon?: string | null;
    /** The action's id. */
    id: string;
    /** What it runs. */
    kind: Kind;
    /** Its label. */
    label: string;
    /** The actions that it links to, in running order. */
    links: Link[];
    /** Ready-made messages that a person can pick to send to the agent. */
    phrases: Phrase[];
    /** The blocker, explained for a person. */
    reason?: string | null;
    /** If it is a flow, its outline. */
    steps?: Part[];
    /** The thinking levels to choose from, if it is an agent action. */
    thinkingLevels: ThinkingLevel[];
  };
  /** As in the Language Server Protocol: both count from 0, and `character` in UTF-16 units. */
  type Position = {
    character: number;
    line: number;
  };
  /** The input of a tool that waits for approval, as plain text. `text` and `details` together hold the whole input. */
  type Preview = {
    /** Beside a command or a diff, a line for each other property. May be empty. */
    details: string;
    /** What `text` is. */
    kind: PreviewKind;
    /** The command, the diff, or a line for each property. */
    text: string;
  };
  /** What a `Preview` shows. */
  type PreviewKind = "command" | "diff" | "text";
  type Problem = {
    diagnostics: Diagnostic[];
  };
  /** The text that a completed run proposes for an editor's buffer. `Target::edit` turns it into an edit. */
  type Proposal = {
    /** Where the text goes. */
    apply: Apply;
    /** A command's stdout, or an agent's answer without its code fence. Secrets are hidden in it. */
    text: string;
    /** If set, why `text` must only be shown and not applied, whatever the buffer holds by now. */
    withheld?: NotApplied | null;
  };
  /** Something that waits for a person: the question of an `ask` step, an approval, or a turn. */
  type Question = {
    /** For an approval, the call that `text` describes. */
    call?: ApprovalRequest | null;
    /** The id to answer with. It stays the same while the run waits, and each attempt has a new one. */
    id: string;
    /** What it is. Only a run that is under way has approvals and turns. */
    kind?: QuestionKind;
    /** The answers to choose from. If there are any, a yes must name one. */
    options?: string[];
    /** What the person is shown. For a turn, it is the agent's last answer. */
    text: string;
  };
  /** What a `Question` is. */
  type QuestionKind = "question" | "approval" | "turn";
  type Range = {
    end: Position;
    start: Position;
  };
  /** One problem, with where it is and how it might be fixed. */
  type RangedDiagnostic = {
    /** The id of the definition, if that was given as a value and so has no file. */
    action?: string | null;
    /** The kind of problem. */
    code: Code;
    /** The column in characters, from 1. */
    column?: number | null;
    /** The path of the field, such as `on[1].condition`. */
    field?: string | null;
    /** The file, from the project's root and with forward slashes. */
    file?: string | null;
    /** A likely fix. */
    help?: string | null;
    /** The line, from 1. */
    line?: number | null;
    /** What is wrong. */
    message: string;
    range: Range;
    /** Whether it stops anything. */
    severity: Severity;
  };
  /** An action that has a `schedule`. */
  type RecurringRun = {
    /** The action's id. */
    action: string;
    /** The schedule's cron expression. */
    cron: string;
    /** When the schedule is next due. */
    next?: Timestamp | null;
    /** The schedule's time zone, or `None` for the local one. */
    timezone?: string | null;
  };
  type ReplyTo = {
    /** For an approval whose call `canLast`, whether the yes holds for later calls like it. */
    always?: boolean;
    approved: boolean;
    /** With a yes to a question that has options, the one that is chosen. */
    choice?: string | null;
    /** If the run was waiting, whether the rest of it is interactive. */
    interactive?: boolean;
    /** The question's id. It is optional for a waiting run that has asked only one. */
    question?: string | null;
    runId: string;
    /** A remark, which later steps can read. */
    text?: string;
  };
  /** How a run ended. */
  type Report = {
    /** The id of the action that was started. */
    action: string;
    /** Why the run failed. */
    error?: string | null;
    /** The id of the attempt that `error` is about, if it is about one. */
    failedStep?: string | null;
    /** The started action's output: text, or a typed value. `null` if it did not run. */
    output: unknown;
    /** The text that a completed run proposes for an editor's buffer, if its action has `apply`. */
    proposal?: Proposal | null;
    /** The questions that a waiting run waits for. */
    questions?: Question[];
    /** The run's id. */
    runId: string;
    /** The outcome. */
    status: Status;
    /** Each attempt, in the order in which they ended. A resumed run includes its earlier ones. */
    steps: StepReport[];
    /** Whether parts of the output were cut to fit a limit. */
    truncated?: boolean;
    /** Problems that were found and did not stop the run. */
    warnings?: Diagnostic[];
  };
  /** What to run, on what, and with which inputs. */
  type Request = {
    /** An id or, where only one action fits, a label or a plugin's bare id. */
    action: string;
    /** The name of an agent profile. */
    agent?: string | null;
    /** Answers that are given beforehand, by the id of the `ask` step: `yes`, `no` or one of its options. */
    answers?: Record<string, string>;
    /** Typed arguments, offered by name to every action in the chain. */
    args?: Record<string, unknown>;
    /** What the action is started on, such as a card or a file. The default is the project. */
    context?: Context;
    /** An earlier conversation that the started action's prompt is added to. */
    conversation?: Conversation | null;
    /** The record that `{{data}}` reads. */
    data?: unknown;
    /** Whether to send only the typed text to that conversation, and run no links. */
    followUp?: boolean;
    /** Whether someone will answer approvals and take turns in a live session. */
    interactive?: boolean;
    /** One of the profile's models. */
    model?: string | null;
    /** Dialog values, offered by id to every action in the chain. */
    params?: Record<string, ParamValue>;
    /** What the agent may do without asking. */
    permissionMode?: PermissionMode | null;
    /** The text that a person typed for this run, which `{{card-prompt}}` reads. */
    prompt?: string;
    /** The types that generated bindings expect of the action. If it has others by now, the run is refused. */
    signature?: ExpectedSignature;
    /** The service tier that Codex asks for. */
    speedMode?: SpeedMode | null;
    /** In a flow's follow-up, the prompt whose conversation goes on, as reports name it. */
    step?: string | null;
    /** How much the model should reason. */
    thinkingLevel?: ThinkingLevel | null;
    /** Whether to queue if the card is busy, in place of being refused. The default is true. */
    wait?: boolean;
  };
  type Resume = {
    /** A step to run again, with all after it. */
    from?: string | null;
    interactive?: boolean;
    /** Whether to take the finished steps as they are, whatever has changed. */
    keep?: boolean;
    runId: string;
  };
  type RunEvent = {
    event: Event;
    runId: string;
    /** The `id` of the step attempt that the event belongs to. */
    step?: string | null;
  };
  type RunFollowed = {
    news: News;
    token: string;
  };
  /** All that is recorded of a run. */
  type RunRecord = {
    /** Each request for approval, and what came of it. */
    approvals?: Approval[];
    /** Which part of the journal cannot be read. Such a run cannot go on. */
    damage?: string | null;
    /** When it ended. */
    endedAt?: Timestamp | null;
    /** Why it failed. */
    error?: string | null;
    /** The id of the attempt that `error` is about, if it is about one. */
    failedStep?: string | null;
    /** The output of a flow. Any other action's output is in the report of its step. */
    output?: unknown;
    /** The text that a completed run proposes for an editor's buffer, if its action has `apply`. */
    proposal?: Proposal | null;
    /** All that waits for a person. */
    questions?: Question[];
    /** The request, with the action's exact id. */
    request: Request;
    /** The run's id. Ids sort by time. */
    runId: string;
    /** The attempts that are under way, or were when the run was interrupted. */
    running?: StepStart[];
    /** When it started. */
    startedAt: Timestamp;
    /** Its state. */
    status: Status;
    /** Each attempt that ended. */
    steps: StepReport[];
    /** Whether parts of a flow's output were cut to fit a limit. */
    truncated?: boolean;
    /** Problems that were found and did not stop the run. */
    warnings?: Diagnostic[];
  };
  type RunStarted = {
    action: string;
    cause: Cause;
    context: Context;
    runId: string;
  };
  /** A run in a list. */
  type RunSummary = {
    /** The id of the action that was started. */
    action: string;
    /** The context that the run was started on. */
    context: Context;
    /** When the run ended, if it has. */
    endedAt?: Timestamp | null;
    /** The run's id. */
    runId: string;
    /** When the run started. */
    startedAt: Timestamp;
    /** The run's status. */
    status: Status;
    /** What its agents have used, in the attempts that have ended. */
    usage: Usage;
  };
  type SaveDraft = {
    draft: Draft;
  };
  /** An entry of the schedule file that starts an action at a time. */
  type Schedule = {
    /** The action to run. */
    actionId: string;
    /** Its id. */
    id: string;
    /** The schedule's status. */
    status: ScheduleStatus;
    /** When it is due. */
    trigger: ScheduleTrigger;
    [key: string]: unknown;
  };
  type ScheduleList = {
    recurring?: RecurringRun[];
    schedules: Schedule[];
  };
  /** The status of a `Schedule`. */
  type ScheduleStatus = "pending" | "running" | "completed" | "failed" | "cancelled";
  /** When a `Schedule` is due. */
  type ScheduleTrigger = {
    /** The moment, in ISO 8601. */
    timestamp: string;
    type: "at";
  };
  /** One step or link on the way to an attempt. */
  type Segment = {
    /** Which attempt at it this is, from 1. */
    attempt: number;
    /** If the step is in a `parallel`, its index there. */
    branch?: number | null;
    /** Tells it from every other step and link of the run. Its items and attempts share it. */
    id?: string;
    /** If the step has an `each`, the index of the item. */
    item?: number | null;
    /** The id of the linked action, or the name of the step. */
    name: string;
    /** The kind of link, or the list that the step is in. */
    phase: Phase;
    /** If the step has a `repeat`, which round this is, from 1. */
    round?: number | null;
  };
  type SetField = {
    draft: Draft;
    field: string;
    /** Without a value, the field is removed. */
    value?: unknown;
  };
  /** Whether a `Diagnostic` stops anything. */
  type Severity = "error" | "warning";
  /** The service tier that Codex asks for. */
  type SpeedMode = "default" | "standard" | "fast";
  type Started = {
    runId: string;
  };
  /** The state of a run. */
  type Status = "completed" | "failed" | "okButNotAfter" | "cancelled" | "running" | "interrupted" | "waiting" | "damaged";
  type StepPath = Segment[];
  /** How one attempt ended. */
  type StepReport = {
    /** The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`. */
    action: string;
    /** The name of an agent profile. */
    agent?: string | null;
    /** Which attempt this was, from 1. */
    attempt: number;
    /** The files that it added, changed or removed, if the action tracks them. */
    changedFiles?: string[] | null;
    /** The commits that were made while it ran. */
    commits?: Commit[];
    /** The conversation with the agent. */
    conversation?: Conversation | null;
    /** How long it took. */
    durationMs: number;
    /** Why it failed. */
    error?: string | null;
    /** The way in which it failed. */
    errorKind?: ErrorKind | null;
    /** A command's exit code. */
    exitCode?: number | null;
    /** Whether its failure ends the run, whatever `retry` and `continueOnError` say. */
    final?: boolean;
    /** Whether it was stopped by the timeout of a flow or a step around it. */
    halted?: boolean;
    /** The attempt's id, which is unique within the run. A journal of version 1 may lack it. */
    id?: string | null;
    /** Whether the attempt was part of an `onFailure` or a `finally`. */
    inEnding?: boolean;
    /** Under an `each`, the index of its item. */
    item?: number | null;
    /** The actions of the `on` rules that its output matched. */
    matched?: string[];
    /** One of the profile's models. */
    model?: string | null;
    /** Text, or the typed value. */
    output: unknown;
    /** What the agent may do without asking. */
    permissionMode?: PermissionMode | null;
    /** The kind of link or step that led to this attempt. */
    phase: Phase;
    /** Under a `repeat`, its round, from 1. */
    round?: number | null;
    /** The service tier that Codex asks for. */
    speedMode?: SpeedMode | null;
    /** When it started. */
    startedAt: Timestamp;
    /** The outcome. */
    status: StepStatus;
    /** What it wrote to stderr. */
    stderr?: string | null;
    /** A command's stdout, if that is not the same as its output. */
    stdout?: string | null;
    /** How much the model should reason. */
    thinkingLevel?: ThinkingLevel | null;
    /** Whether the middle of the output was cut to fit the limit. */
    truncated: boolean;
    /** What its turns used, in all. */
    usage?: Usage | null;
  };
  /** An attempt that has begun. */
  type StepStart = {
    /** The id of the action. A step of a flow is `FLOW#ID`, or else `FLOW#N`. */
    action: string;
    /** The attempt's id, as its report has it. */
    id: string;
    /** Its label at the time, unless that was `action`. Older journals have none. */
    label?: string | null;
    /** The steps and links that lead to it from the started action. */
    path: StepPath;
    /** When it began. */
    startedAt: Timestamp;
  };
  /** The outcome of one attempt. */
  type StepStatus = "completed" | "failed" | "cancelled" | "skipped";
  /** What came of a `Suite`. It prints as its failures and a count. */
  type SuiteReport = {
    /** The results, by file and in written order. A file that is broken as a whole is one failed test. */
    tests: TestResult[];
    /** The ids of the actions that no test ran, leaving out the built-in ones. */
    unreached: string[];
  };
  type TestList = {
    tests: ListedTest[];
  };
  /** What came of one test. */
  type TestResult = {
    /** Why it failed, with places in its file. */
    diagnostics?: Diagnostic[];
    /** Its file, from the project's root. */
    file: string;
    /** If the test failed: its diagnostics and the steps that ran, as text. */
    message?: string | null;
    /** Its name. */
    name: string;
    /** Whether the test passed. */
    status: TestStatus;
  };
  /** Whether a test passed. */
  type TestStatus = "passed" | "failed";
  type TextEdit = {
    newText: string;
    range: Range;
  };
  /** How much a model should reason. */
  type ThinkingLevel = "none" | "low" | "medium" | "high" | "max";
  type Timestamp = string;
  type ToolCancelled = {
    /** The id of the `tool/call` request. */
    id: number;
  };
  /** What a model is told about a tool. */
  type ToolInfo = {
    /** What it does. */
    description?: string;
    /** The JSON Schema of its input. */
    inputSchema?: unknown;
    /** Its name. */
    name: string;
  };
  /** How a tool call ended. */
  type ToolOutcome = "completed" | "failed" | "denied";
  type ToolRequest = {
    /** The folder that the run works in. */
    folder: string;
    input: unknown;
    name: string;
  };
  /** A message, and the agent's answer. */
  type Turn = {
    /** The last thing that the agent said, unless the turn was cut short. */
    answer?: string | null;
    /** What was sent. */
    user: string;
  };
  type Unfollow = {
    token: string;
  };
  type UnsavedText = {
    /** The file. A relative path starts at the project's root. */
    path: string;
    text: string;
  };
  /** The tokens that a model used, and their price. */
  type Usage = {
    /** The price in US dollars, if the agent says. */
    costUsd?: number | null;
    /** Tokens read, cached ones included. */
    inputTokens?: number;
    /** Tokens written, reasoning included. */
    outputTokens?: number;
  };
  /** The params and the result of each method. */
  type Methods = {
    "actions/check": { params: NoParams; result: Checked };
    "actions/diagnose": { params: UnsavedText; result: Diagnosed };
    "actions/generate": { params: Request; result: Generated };
    "actions/list": { params: ListActions; result: Menu };
    "actions/offers": { params: OpenBuffer; result: Offers };
    "actions/popup": { params: ActionIn; result: Popup };
    "automation/set": { params: Automation; result: Done };
    "cards/list": { params: NoParams; result: Cards };
    "cards/move": { params: MoveCard; result: Context };
    "cards/report": { params: NamedCard; result: Done };
    "draft/fromPrompt": { params: NewPrompt; result: Drafted };
    "draft/open": { params: NamedAction; result: Drafted };
    "draft/save": { params: SaveDraft; result: Checked };
    "draft/set": { params: SetField; result: Drafted };
    "form/check": { params: FilledForm; result: Problem };
    "form/submit": { params: FilledForm; result: Started };
    "history/follow": { params: FollowHistory; result: Done };
    "history/get": { params: NamedRun; result: RunRecord };
    "history/list": { params: HistoryQuery; result: History };
    "run/answer": { params: Answer; result: Done };
    "run/cancel": { params: Cancel; result: Done };
    "run/continue": { params: FollowUp; result: Started };
    "run/dryRun": { params: Request; result: Planned };
    "run/edit": { params: EditOf; result: Edited };
    "run/finish": { params: NamedRun; result: Done };
    "run/follow": { params: Follow; result: Done };
    "run/obstacle": { params: NamedRun; result: Obstacle };
    "run/postpone": { params: NamedRun; result: Done };
    "run/reply": { params: ReplyTo; result: Started };
    "run/resume": { params: Resume; result: Started };
    "run/send": { params: Message; result: Done };
    "run/start": { params: Request; result: Started };
    "run/unfollow": { params: Unfollow; result: Done };
    "run/wait": { params: NamedRun; result: Report };
    "schedules/add": { params: AddSchedule; result: Schedule };
    "schedules/cancel": { params: NamedSchedule; result: Schedule };
    "schedules/list": { params: NoParams; result: ScheduleList };
    "tests/list": { params: ListTests; result: TestList };
    "tests/run": { params: ChosenTests; result: SuiteReport };
  };
  /** The params of each notification. */
  type Notifications = {
    "busy/changed": BusyChanged;
    "cards/changed": Cards;
    "catalog/changed": Checked;
    "history/changed": HistoryChanged;
    "problem": Problem;
    "run/event": RunEvent;
    "run/followed": RunFollowed;
    "run/outputSkipped": OutputSkipped;
    "run/started": RunStarted;
    "tool/cancelled": ToolCancelled;
  };
  // oxlint-enable no-shadow
}
