import type { Wire } from "./wire.js";

/** What to run, on what, and with which inputs. */
export interface RunRequest {
  action: string;
  args?: object;
  /** What it is started on, such as `{ kind: "file", paths: ["a.md"] }`. The default is the project. */
  context?: { kind: string; paths?: string[]; [key: string]: string | string[] | undefined };
  /** Dialog values. A `per-file-text` param has one for each selected file. */
  params?: Record<string, string | string[]>;
  /** The text typed for this run. */
  prompt?: string;
  agent?: string;
  model?: string;
  thinkingLevel?: "none" | "low" | "medium" | "high" | "max";
  permissionMode?: "ask-for-approval" | "approve-for-me" | "full-access";
  /** The types that the caller expects of the action. */
  signature?: string;
}

/** What a call may add to its args. */
export interface RunOptions extends Omit<RunRequest, "action" | "args" | "signature"> {
  /** Cancels the run. The call then throws the signal's reason. */
  signal?: AbortSignal;
}

/** How one attempt ended. */
export interface StepReport {
  action: string;
  phase: string;
  status: string;
  output: unknown;
  exitCode?: number;
  error?: string;
}

/** How a run ended. */
export interface RunReport {
  runId: string;
  status: Wire.Status;
  output: unknown;
  steps: StepReport[];
  error?: string;
}

/** One reason for a refusal. */
export interface Diagnostic {
  code: string;
  message: string;
  field?: string | null;
  help?: string | null;
}

/** The request was turned down, and nothing ran. */
export class RefusedError extends Error {
  override readonly name = "RefusedError";
  readonly diagnostics: Diagnostic[];

  constructor(diagnostics: Diagnostic[]) {
    super(diagnostics.map((it) => (it.field ? `${it.field}: ${it.message}` : it.message)).join("\n"));
    this.diagnostics = diagnostics;
  }
}

/** The run started, and did not complete. */
export class FailedError extends Error {
  override readonly name = "FailedError";
  readonly report: RunReport;

  constructor(report: RunReport) {
    super(report.error ?? `the run ended as ${report.status}`);
    this.report = report;
  }
}

/** The server could not be started or understood. The run may have begun. */
export class TransportError extends Error {
  override readonly name = "TransportError";
}

/** Runs a request to its end, or throws a {@link RefusedError}. */
export type Transport = (request: RunRequest, signal?: AbortSignal) => Promise<RunReport>;

/** A tool that runs in this process. */
export interface Tool {
  /** Returns any JSON value, or a promise of one. `folder` is where the run takes place. */
  call(input: unknown, folder: string): unknown;
  /** What a model is told about it. */
  description?: string;
  /** The JSON Schema that its input is checked against. */
  inputSchema?: object;
}

/** How to start `md2-actions serve`. */
export interface ServeOptions {
  /** The program. The default is `md2-actions`, on the `PATH`. */
  program?: string;
  /** The project. The default is the current folder. */
  dir?: string;
  /** The tools that this process supplies, by name. */
  tools?: Record<string, Tool | Tool["call"]>;
}

/** How to open a {@link Connection}. The rest is what `initialize` takes. */
export interface OpenOptions extends ServeOptions, Omit<Wire.Initialize, "tools"> {}

/** A transport that starts `md2-actions serve` for each call, so nothing is left to close. */
export function serve(options: ServeOptions = {}): Transport {
  return async (request, signal) => {
    signal?.throwIfAborted();
    const peer = await Peer.start(options, {}, signal);
    try {
      return await runToEnd(peer, request, signal);
    } finally {
      await peer.close();
    }
  };
}

async function runToEnd(peer: Peer, request: RunRequest, signal?: AbortSignal): Promise<RunReport> {
  signal?.throwIfAborted();
  const started = await peer.ask("run/start", request);
  // It fails if the run has just ended.
  const cancel = (): void => void peer.ask("run/cancel", started).catch(() => undefined);
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  try {
    return (await peer.ask("run/wait", started)) as RunReport;
  } finally {
    signal?.removeEventListener("abort", cancel);
  }
}

/** A kept connection to `md2-actions serve`. If the server ends, each open call throws a {@link TransportError}. */
export class Connection<All extends Contracts> {
  /** Runs an action with nobody there to answer, and returns its output. */
  readonly action: Caller<All>;
  /** Like `action`, but gives the run, whose approvals, questions and turns the caller answers. */
  readonly run: Starter<All>;
  /** The project's root and states, and the server's version. */
  readonly project: Wire.Initialized;
  /** Settles when the server has ended, with what its open calls were told. */
  readonly closed: Promise<TransportError>;
  readonly #peer: Peer;

  /** What `open` is made of. */
  static async open<All extends Contracts>(
    { contextKinds, fields, bare, detach, ...options }: OpenOptions,
    ids: Ids,
  ): Promise<Connection<All>> {
    return new Connection<All>(await Peer.start(options, { contextKinds, fields, bare, detach }), ids);
  }

  private constructor(peer: Peer, ids: Ids) {
    this.#peer = peer;
    this.project = peer.initialized as Wire.Initialized;
    this.closed = peer.closed;
    this.action = caller<All>((request, signal) => runToEnd(peer, request, signal), ids);
    this.run = (name: string, args: object = {}, options: object = {}) =>
      this.#follow("run/start", { interactive: true, ...requestOf(ids, name, args, options) });
  }

  /** Calls any method of the protocol. */
  async request<Method extends keyof Wire.Methods>(
    method: Method,
    params: Wire.Methods[Method]["params"],
  ): Promise<Wire.Methods[Method]["result"]> {
    return (await this.#peer.ask(method, params)) as Wire.Methods[Method]["result"];
  }

  /** Listens to a notification, until the function that is returned is called. */
  on<Name extends keyof Wire.Notifications>(name: Name, listener: (params: Wire.Notifications[Name]) => void): () => void {
    return this.#peer.listen((method, params) => {
      if (method === name) listener(params as Wire.Notifications[Name]);
    });
  }

  /** The actions for a context. The default is the project. */
  async menu(context: Wire.Context = { kind: "project" }): Promise<Wire.MenuEntry[]> {
    return (await this.request("actions/list", { context })).actions;
  }

  /** The inputs of an action's whole chain. */
  async form(action: string, context: Wire.Context = { kind: "project" }): Promise<Wire.Form> {
    return (await this.request("actions/popup", { action, context })).form;
  }

  /** Starts a run whose approvals, questions and turns the caller answers, or throws a {@link RefusedError}. */
  start(request: Wire.Request): Promise<Run> {
    return this.#follow("run/start", { interactive: true, ...request });
  }

  /** Takes up a run that has failed, or was cancelled or interrupted. */
  resume(runId: string): Promise<Run> {
    return this.#follow("run/resume", { runId, interactive: true });
  }

  /** Answers the question of a run that waits, and goes on with it. */
  answer(reply: Wire.ReplyTo): Promise<Run> {
    return this.#follow("run/reply", { interactive: true, ...reply });
  }

  /** Cancels its runs, and waits until the server has ended. With `detach`, it leaves them to the server. */
  close(): Promise<void> {
    return this.#peer.close();
  }

  async #follow(method: string, params: object): Promise<Run> {
    // Its first events may be in the same chunk as its id, so it listens before the next is read.
    const follow = (started: unknown): Run => new Run(this.#peer, (started as Wire.Started).runId);
    return (await this.#peer.ask(method, params, follow)) as Run;
  }
}

/** A run under way. Iterate over it for its events, which are kept until they are read. */
export class Run<Output = unknown> {
  readonly id: string;
  readonly #peer: Peer;
  readonly #unread: Wire.Event[] = [];
  readonly #report: Promise<Wire.Report>;
  #hasEnded = false;
  #wake = (): void => undefined;

  /** Get one from a {@link Connection}. */
  constructor(peer: Peer, id: string) {
    this.id = id;
    this.#peer = peer;
    this.#report = new Promise((resolve, reject) => {
      const end = (): void => {
        this.#hasEnded = true;
        stop();
        this.#wake();
      };
      const hear = (method: string, params: unknown): void => {
        const { runId, event } = params as Wire.RunEvent;
        if (method !== "run/event" || runId !== id) return;
        this.#unread.push(event);
        this.#wake();
        if (event.type !== "runEnded") return;
        resolve(event.report);
        end();
      };
      const stop = peer.listen(hear, (error) => {
        reject(error);
        end();
      });
    });
    // Nobody has to wait for it.
    this.#report.catch(() => undefined);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Wire.Event> {
    for (;;) {
      const event = this.#unread.shift();
      if (event) yield event;
      else if (this.#hasEnded) break;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    await this.#report;
  }

  /** How it ended. A run that has failed is a report too. */
  wait(): Promise<Wire.Report> {
    return this.#report;
  }

  /** Its output, once it has completed. It throws a {@link FailedError} if it ends in another way. */
  async output(): Promise<Output> {
    const report = await this.#report;
    if (report.status !== "completed") throw new FailedError(report as RunReport);
    return report.output as Output;
  }

  /** Answers an `approvalAsked`. */
  async approve(id: number, allow: boolean, reason = ""): Promise<void> {
    await this.#ask("run/answer", { id, allow, reason });
  }

  /** Answers a `questionAsked`. */
  async reply(question: string, approved: boolean, text = ""): Promise<void> {
    await this.#ask("run/reply", { question, approved, text });
  }

  /** Answers a `questionAsked` with one of its `options`. */
  async choose(question: string, choice: string, text = ""): Promise<void> {
    await this.#ask("run/reply", { question, approved: true, choice, text });
  }

  /** Sends a message to its live session. */
  async send(text: string): Promise<void> {
    await this.#ask("run/send", { text });
  }

  /** Ends its live session, and lets the chain go on. */
  async finish(): Promise<void> {
    await this.#ask("run/finish", {});
  }

  /** Stops it. A second call stops its `finally` too. */
  async cancel(): Promise<void> {
    await this.#ask("run/cancel", {});
  }

  /** Once it has completed: the change that its action's `apply` asks for, or else the text to show. */
  async edit(buffer: Omit<Wire.EditOf, "runId">): Promise<Wire.Edited> {
    return (await this.#ask("run/edit", buffer)) as Wire.Edited;
  }

  #ask(method: string, params: object): Promise<unknown> {
    return this.#peer.ask(method, { ...params, runId: this.id });
  }
}

interface RpcMessage {
  id?: number | string | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: { diagnostics?: Diagnostic[] } };
}

interface Listener {
  hear(method: string, params: unknown): void;
  end(error: TransportError): void;
}

/** The server's process, as far as it is used here. */
interface ServerProcess {
  write(line: string): void;
  /** The end of its input makes the server exit, once its runs have ended. */
  hangUp(): void;
  /** Whether its runs go on after that, instead of being cancelled. */
  isDetached: boolean;
  output: AsyncIterable<string>;
  /** Settles with how it ended. */
  ended: Promise<string>;
}

async function spawnServer(program: string, dir: string, isDetached: boolean): Promise<ServerProcess> {
  // Imported here, so that the types and other transports also work in a browser.
  const { spawn } = await import("node:child_process");
  const server = spawn(program, ["-C", dir, "serve"], {
    stdio: ["pipe", "pipe", isDetached ? "ignore" : "inherit"],
    detached: isDetached,
    windowsHide: true,
  });
  // A broken pipe shows as the end of the output.
  server.stdin.on("error", () => undefined);
  return {
    write: (line) => void server.stdin.write(line),
    hangUp() {
      server.stdin.end();
      // This process need not stay for those runs.
      if (isDetached) for (const handle of [server, server.stdout]) (handle as { unref?(): void }).unref?.();
    },
    isDetached,
    output: server.stdout.setEncoding("utf8"),
    ended: new Promise((resolve) => {
      server.on("error", (error) => resolve(`cannot start ${program}: ${error.message}`));
      server.on("close", (code, killedBy) => resolve(`${program} has ended (${code ?? killedBy})`));
    }),
  };
}

/** Our end of a JSON-RPC connection. */
class Peer {
  initialized: unknown;
  readonly closed: Promise<TransportError>;
  readonly #server: ServerProcess;
  readonly #tools: ReadonlyMap<string, Tool>;
  readonly #unanswered = new Map<unknown, { resolve(result: unknown): void; reject(error: Error): void }>();
  readonly #listeners = new Set<Listener>();
  #lastId = 0;
  #failure: TransportError | undefined;

  static async start(
    { program = "md2-actions", dir = ".", tools = {} }: ServeOptions,
    params: Record<string, unknown>,
    signal?: AbortSignal,
  ): Promise<Peer> {
    const byName = new Map<string, Tool>();
    for (const [name, tool] of Object.entries(tools)) {
      byName.set(name, typeof tool === "function" ? { call: tool } : tool);
    }
    const declared = [...byName].map(([name, { description, inputSchema }]) => ({ name, description, inputSchema }));
    const peer = new Peer(await spawnServer(program, dir, params["detach"] === true), byName);
    const hangUp = (): void => void peer.close();
    signal?.addEventListener("abort", hangUp);
    void peer.closed.then(() => signal?.removeEventListener("abort", hangUp));
    try {
      peer.initialized = await peer.ask("initialize", { ...params, tools: declared });
      return peer;
    } catch (error) {
      await peer.close();
      throw error;
    }
  }

  constructor(server: ServerProcess, tools: ReadonlyMap<string, Tool>) {
    this.#server = server;
    this.#tools = tools;
    this.closed = this.#read();
  }

  /** `convert` is given the result before the next message is read. */
  ask(method: string, params: unknown, convert = (result: unknown): unknown => result): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      const id = ++this.#lastId;
      this.#send({ id, method, params });
      this.#unanswered.set(id, { resolve: (result) => resolve(convert(result)), reject });
    });
  }

  listen(hear: Listener["hear"], end: Listener["end"] = () => undefined): () => void {
    const listener = { hear, end };
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  async close(): Promise<void> {
    this.#server.hangUp();
    if (!this.#server.isDetached) await this.closed;
  }

  async #read(): Promise<TransportError> {
    for await (const line of lines(this.#server.output)) {
      const message = parseMessage(line);
      if (!message) this.#fail(`not JSON-RPC: ${line.slice(0, 200)}`);
      else if (message.method === undefined) this.#settle(message);
      else if (message.id === undefined) this.#announce(message.method, message.params);
      else void this.#answer(message.id, message);
    }
    return this.#fail(await this.#server.ended);
  }

  #settle({ id, result, error }: RpcMessage): void {
    // The server could not read a request, and so cannot say which one it will never answer.
    if (id === null && error) return void this.#fail(error.message);
    const asker = this.#unanswered.get(id);
    this.#unanswered.delete(id);
    if (!error) return asker?.resolve(result);
    const diagnostics = error.data?.diagnostics;
    asker?.reject(diagnostics ? new RefusedError(diagnostics) : new TransportError(error.message));
  }

  #announce(method: string, params: unknown): void {
    for (const listener of this.#listeners) {
      try {
        listener.hear(method, params);
      } catch (error) {
        // It is the listener's fault, and must not end the connection.
        void Promise.reject(error);
      }
    }
  }

  #fail(why: string): TransportError {
    const failure = (this.#failure ??= new TransportError(why));
    this.#server.hangUp();
    this.#unanswered.forEach((asker) => asker.reject(failure));
    this.#listeners.forEach((listener) => listener.end(failure));
    this.#unanswered.clear();
    this.#listeners.clear();
    return failure;
  }

  async #answer(id: number | string | null, { method, params }: RpcMessage): Promise<void> {
    if (method !== "tool/call") return this.#send({ id, error: { code: -32601, message: "no such method" } });
    try {
      const { name, input, folder } = params as { name: string; input: unknown; folder: string };
      const tool = this.#tools.get(name);
      if (!tool) throw new Error(`there is no tool ${name}`);
      this.#send({ id, result: (await tool.call(input, folder)) ?? null });
    } catch (error) {
      this.#send({ id, error: { code: -32000, message: error instanceof Error ? error.message : String(error) } });
    }
  }

  #send(message: RpcMessage): void {
    this.#server.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}

function parseMessage(line: string): RpcMessage | undefined {
  try {
    const message: unknown = JSON.parse(line);
    return typeof message === "object" && message !== null ? message : undefined;
  } catch {
    return undefined;
  }
}

/** Unlike `readline`, this cuts at line feeds only: JSON may hold other line separators. */
async function* lines(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let line = "";
  for await (const chunk of chunks) {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) yield line;
      line = index > 0 ? piece : line + piece;
    }
  }
}

interface Contract {
  args: object;
  params: object;
  output: unknown;
  contexts: Record<string, string>;
}

type Contracts = Record<string, Contract>;

/** The id and the signature of each action, by the name that a call gives. */
type Ids = ReadonlyMap<string, readonly [string, string]>;

type StockKey = "file" | "folder" | "title" | "type" | "state" | "language" | "selection" | "document";

/** A context of a known kind. If the kind is only known to be a string, any context. */
type ContextOf<Keys extends Contract["contexts"], Kind extends string> = string extends Kind
  ? RunRequest["context"]
  : Kind extends keyof Keys
    ? string extends Keys[Kind]
      ? RunRequest["context"]
      : { paths?: string[] } & { [Key in Keys[Kind] | StockKey]?: string }
    : never;

type Options<One extends Contract, Kind extends string> = Omit<RunOptions, "params" | "context"> & {
  context?: { kind: Kind } & ContextOf<One["contexts"], Kind>;
} & (Record<string, never> extends One["params"] ? { params?: One["params"] } : { params: One["params"] });

/** The args and the options may be left out if nothing in them is required. */
type Inputs<One extends Contract, Added> = Record<string, never> extends One["params"]
  ? Record<string, never> extends One["args"]
    ? [args?: One["args"], options?: Added]
    : [args: One["args"], options?: Added]
  : [args: One["args"], options: Added];

/** Runs an action and returns its output, or throws a {@link RefusedError} or a {@link FailedError}. */
export type Caller<All extends Contracts> = <Name extends keyof All & string, Kind extends string = string>(
  name: Name,
  ...inputs: Inputs<All[Name], Options<All[Name], Kind>>
) => Promise<All[Name]["output"]>;

/** Starts an action, or throws a {@link RefusedError}. */
export type Starter<All extends Contracts> = <Name extends keyof All & string, Kind extends string = string>(
  name: Name,
  ...inputs: Inputs<All[Name], Options<All[Name], Kind> & { signal?: never }>
) => Promise<Run<All[Name]["output"]>>;

function requestOf(ids: Ids, name: string, args: object, options: object): RunRequest {
  const [action, signature] = ids.get(name) ?? [name];
  return { ...options, action, args, ...(signature === undefined ? {} : { signature }) };
}

/** What `connect` is made of. */
export function caller<All extends Contracts>(transport: Transport, ids: Ids): Caller<All> {
  return async (name: string, args: object = {}, { signal, ...options }: { signal?: AbortSignal } = {}) => {
    const report = await transport(requestOf(ids, name, args, options), signal).catch(
      (error: unknown) => {
        signal?.throwIfAborted();
        throw error;
      },
    );
    if (report.status === "completed") return report.output;
    signal?.throwIfAborted();
    throw new FailedError(report);
  };
}
