// An action's inputs, asked for one by one. The server judges the values.

import * as vscode from "vscode";

import type { Wire } from "./client.js";
import { withoutIcons, withoutLinks } from "./messages.js";
import type { Project } from "./project.js";

/** The person has closed an input. */
export class Dismissed extends Error {}

interface Option<Value> {
  label: string;
  value: Value;
}

export class Form {
  readonly #project: Project;
  readonly #popup: Wire.Popup;
  /** Keeps what was typed, so that a refused form can be corrected. */
  readonly request: Wire.Request & Required<Pick<Wire.Request, "args" | "params" | "context">>;

  constructor(project: Project, popup: Wire.Popup, context: Wire.Context) {
    this.#project = project;
    this.#popup = popup;
    this.request = { action: popup.id, context, args: {}, params: {}, interactive: true };
  }

  get isEmpty(): boolean {
    const { args, params, takesPrompt } = this.#popup.form;
    return args.length + params.length === 0 && !takesPrompt;
  }

  async fill(): Promise<void> {
    const { args, params, generate, takesPrompt } = this.#popup.form;
    for (const arg of args) await this.#askArg(arg);
    // The helper reads the other params.
    for (const param of params.filter(({ id }) => id !== generate?.populates)) await this.#askParam(param);
    const generated = params.find(({ id }) => id === generate?.populates);
    if (generate && generated) {
      await this.#offerHelper(generate, generated);
      await this.#askParam(generated);
    }
    if (takesPrompt) this.request.prompt = await this.#type("Your message", { value: this.request.prompt });
  }

  async chooseAgent(): Promise<void> {
    const { agents, defaults, thinkingLevels } = this.#popup;
    const agent = await this.#choose("Agent", agents.map((it) => ({ label: it.name, value: it })), agents.find((it) => it.name === defaults.agent));
    this.request.agent = agent.name;
    const usualModel = agent.name === defaults.agent ? defaults.model : agent.defaultModel;
    if (agent.models.length > 0) this.request.model = await this.#choose("Model", agent.models.map(named), usualModel);
    if (thinkingLevels.length > 1 && agent.name === defaults.agent) {
      this.request.thinkingLevel = await this.#choose("Thinking", thinkingLevels.map(named), defaults.thinkingLevel);
    }
  }

  async #askArg({ name, description, required, schema, default: usual }: Wire.FormArg): Promise<void> {
    const { args } = this.request;
    const { type, enum: listed } = schema as { type?: unknown; enum?: unknown[] };
    const [question, current] = [description ? `${name}: ${description}` : name, args[name] ?? usual ?? undefined];
    const values = listed ?? (type === "boolean" ? [true, false] : undefined);
    if (values) {
      args[name] = await this.#choose(question, [...values.map(named), ...(required ? [] : [NONE])], current);
      return;
    }
    const isText = type === "string";
    const typed = await this.#type(question, {
      value: isText ? (current as string | undefined) : JSON.stringify(current),
      placeHolder: isText ? undefined : `${type ?? "Any value"}, as JSON`,
      validateInput: (text) => (text === "" ? lacking(required) : isText ? undefined : jsonFault(text)),
    });
    if (typed === "") delete args[name];
    else args[name] = isText ? typed : JSON.parse(typed);
  }

  async #askParam({ id, label, type, options, required, placeholder, default: usual }: Wire.Param): Promise<void> {
    const { params, context } = this.request;
    const current = params[id] ?? usual ?? undefined;
    const ask = (question: string, value: string | undefined): Promise<string> =>
      this.#type(question, { value, placeHolder: placeholder ?? undefined, validateInput: (text) => (text.trim() ? undefined : lacking(required)) });

    if (type === "select") {
      const chosen = await this.#choose<string | undefined>(label, [...options, ...(required ? [] : [NONE])], current);
      if (chosen === undefined) delete params[id];
      else params[id] = chosen;
    } else if (type === "per-file-text") {
      const texts: string[] = [];
      for (const [index, path] of (context.paths ?? []).entries()) {
        texts.push(await ask(`${label}: ${vscode.workspace.asRelativePath(path)}`, Array.isArray(current) ? current[index] : current));
      }
      params[id] = texts;
    } else {
      params[id] = await ask(label, current as string | undefined);
    }
  }

  async #offerHelper(helper: Wire.Generate, param: Wire.Param): Promise<void> {
    if (!(await this.#choose(param.label, [{ label: helper.label, value: true }, { label: "Type them", value: false }]))) return;
    const progress = { location: vscode.ProgressLocation.Notification, title: withoutLinks(helper.label) };
    const { params } = await vscode.window.withProgress(progress, () => this.#project.request("actions/generate", this.request));
    Object.assign(this.request.params, params);
  }

  async #type(question: string, options: vscode.InputBoxOptions): Promise<string> {
    const text = await vscode.window.showInputBox({ title: this.#popup.label, prompt: withoutLinks(question), ignoreFocusOut: true, ...options });
    if (text === undefined) throw new Dismissed();
    return text;
  }

  /** The current value comes first, where Enter takes it. */
  async #choose<Value>(question: string, options: Option<Value>[], current?: unknown): Promise<Value> {
    const ordered = [...options.filter(({ value }) => value === current), ...options.filter(({ value }) => value !== current)];
    const items = ordered.map(({ label, value }) => ({ label: withoutIcons(label), value }));
    const item = await vscode.window.showQuickPick(items, { title: this.#popup.label, placeHolder: question, ignoreFocusOut: true });
    if (!item) throw new Dismissed();
    return item.value;
  }
}

const NONE: Option<undefined> = { label: "(none)", value: undefined };

function named<Value>(value: Value): Option<Value> {
  return { label: typeof value === "string" ? value : JSON.stringify(value), value };
}

function lacking(isRequired: boolean): string | undefined {
  return isRequired ? "This is required." : undefined;
}

function jsonFault(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch {
    return 'This is not JSON, such as 3, ["a", "b"] or {"key": true}.';
  }
}
