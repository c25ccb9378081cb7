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
}

/** What a call may add to its args. */
export interface RunOptions extends Omit<RunRequest, "action" | "args"> {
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
  /** `completed`, `failed`, `okButNotAfter`, `cancelled` or `waiting`. */
  status: string;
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

/** A transport that starts `md2-actions serve` for each call, so nothing is left to close. */
export function serve({ program = "md2-actions", dir = ".", tools = {} }: ServeOptions = {}): Transport {
  const byName = new Map<string, Tool>();
  for (const [name, tool] of Object.entries(tools)) {
    byName.set(name, typeof tool === "function" ? { call: tool } : tool);
  }
  const declared = [...byName].map(([name, { description, inputSchema }]) => ({ name, description, inputSchema }));

  return async (request, signal) => {
    // Imported here, so that the types and other transports also work in a browser.
    const { spawn } = await import("node:child_process");
    signal?.throwIfAborted();
    const server = spawn(program, ["-C", dir, "serve"], { stdio: ["pipe", "pipe", "inherit"], windowsHide: true });
    const ended = new Promise<string>((resolve) => {
      server.on("error", (error) => resolve(`cannot start ${program}: ${error.message}`));
      server.on("close", (code, killedBy) => resolve(`${program} ended early (${code ?? killedBy})`));
    });
    // A broken pipe shows as the end of the output.
    server.stdin.on("error", () => undefined);
    const incoming = lines(server.stdout.setEncoding("utf8"));
    const peer = new Peer(incoming, (line) => server.stdin.write(line), byName, ended);
    // The end of its input makes the server cancel the run and exit.
    const hangUp = (): void => void server.stdin.end();
    signal?.addEventListener("abort", hangUp);
    try {
      await peer.ask("initialize", { tools: declared });
      const { runId } = (await peer.ask("run/start", request)) as { runId: string };
      return (await peer.ask("run/wait", { runId })) as RunReport;
    } finally {
      signal?.removeEventListener("abort", hangUp);
      hangUp();
      while (!(await incoming.next()).done);
      await ended;
    }
  };
}

interface RpcMessage {
  id?: number | string | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: { diagnostics?: Diagnostic[] } };
}

/** Our end of a JSON-RPC connection. It has one request under way at a time. */
class Peer {
  readonly #incoming: AsyncIterator<string>;
  readonly #write: (line: string) => void;
  readonly #tools: ReadonlyMap<string, Tool>;
  readonly #ended: Promise<string>;

  constructor(
    incoming: AsyncIterator<string>,
    write: (line: string) => void,
    tools: ReadonlyMap<string, Tool>,
    ended: Promise<string>,
  ) {
    this.#incoming = incoming;
    this.#write = write;
    this.#tools = tools;
    this.#ended = ended;
  }

  async ask(method: string, params: object): Promise<unknown> {
    this.#send({ id: method, method, params });
    for (;;) {
      const message = await this.#receive();
      if (message.method !== undefined) {
        if (message.id !== undefined) void this.#answer(message.id, message);
      } else if (message.error) {
        const diagnostics = message.error.data?.diagnostics;
        throw diagnostics ? new RefusedError(diagnostics) : new TransportError(message.error.message);
      } else {
        return message.result;
      }
    }
  }

  async #receive(): Promise<RpcMessage> {
    const line = await this.#incoming.next();
    if (line.done) throw new TransportError(await this.#ended);
    try {
      return JSON.parse(line.value) as RpcMessage;
    } catch {
      throw new TransportError(`not JSON-RPC: ${line.value.slice(0, 200)}`);
    }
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
    this.#write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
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

/** The args may be left out if none is required. */
type Inputs<Given> = Record<string, never> extends Given
  ? [args?: Given, options?: RunOptions]
  : [args: Given, options?: RunOptions];

type Contracts = Record<string, { args: object; output: unknown }>;

/** Runs an action and returns its output, or throws a {@link RefusedError} or a {@link FailedError}. */
export type Caller<All extends Contracts> = <Name extends keyof All & string>(
  name: Name,
  ...inputs: Inputs<All[Name]["args"]>
) => Promise<All[Name]["output"]>;

/** What `connect` is made of. `ids` has the id for each name that is not one. */
export function caller<All extends Contracts>(transport: Transport, ids: ReadonlyMap<string, string>): Caller<All> {
  return async (name: string, args: object = {}, { signal, ...options }: RunOptions = {}) => {
    const report = await transport({ ...options, action: ids.get(name) ?? name, args }, signal).catch(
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
