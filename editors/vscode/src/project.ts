// One project, and the connection to its server.

import { stat } from "node:fs/promises";
import * as path from "node:path";

import * as vscode from "vscode";

import { TransportError, open } from "./client.js";
import type { Connection, Wire } from "./client.js";
import { inBackground, warn } from "./messages.js";
import { MissingProgramError, program } from "./program.js";

export const SETTINGS_FILES = ["md2-actions.json", "md2.config.json"];

/** A server that ends sooner than this after a restart is not started again unasked. */
const STEADY_MS = 10_000;

export interface ProjectListener {
  connected(project: Project, connection: Connection): void;
  disconnected(project: Project): void;
}

export function isInside(folder: string, file: string): boolean {
  const relative = path.relative(folder, file);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}

export class Project {
  /** As VS Code spells it, which may lead through a link. */
  readonly root: string;
  readonly #listener: ProjectListener;
  #connection: Promise<Connection> | undefined;
  #settingsTimes = "";
  #lastDeath = 0;

  constructor(root: string, listener: ProjectListener) {
    this.root = root;
    this.#listener = listener;
  }

  get name(): string {
    return path.basename(this.root);
  }

  uriOf(file: string): vscode.Uri {
    return vscode.Uri.file(path.resolve(this.root, file));
  }

  /** Its files that have changes which are not saved. */
  get unsaved(): vscode.TextDocument[] {
    return vscode.workspace.textDocuments.filter(({ isDirty, uri }) => isDirty && uri.scheme === "file" && isInside(this.root, uri.fsPath));
  }

  /** Calls `serve`, which is started if it does not run. */
  async request<Method extends keyof Wire.Methods>(
    method: Method,
    params: Wire.Methods[Method]["params"],
  ): Promise<Wire.Methods[Method]["result"]> {
    return (await this.connect()).request(method, params);
  }

  connect(): Promise<Connection> {
    if (this.#connection) return this.#connection;
    const opening = this.#open();
    this.#connection = opening;
    void this.#attend(opening);
    return opening;
  }

  /** Takes in the files that were just saved. `serve` reads the settings only when it starts. */
  async catchUp(): Promise<void> {
    await this.#connection?.catch(() => undefined);
    if ((await this.#readSettingsTimes()) !== this.#settingsTimes) await this.disconnect();
    await this.request("actions/check", {});
  }

  /** The server's runs go on without it. */
  async disconnect(): Promise<void> {
    const connection = this.#connection;
    this.#connection = undefined;
    await (await connection?.catch(() => undefined))?.close();
  }

  async #open(): Promise<Connection> {
    this.#settingsTimes = await this.#readSettingsTimes();
    try {
      return await open(program(), this.root);
    } catch (error) {
      throw error instanceof TransportError ? new MissingProgramError(error.message) : error;
    }
  }

  async #attend(opening: Promise<Connection>): Promise<void> {
    const connection = await opening.catch(() => undefined);
    if (connection) this.#listener.connected(this, connection);
    const ending = await connection?.closed;
    if (this.#connection !== opening) return;
    this.#connection = undefined;
    this.#listener.disconnected(this);
    if (ending) inBackground(this.#recover(ending));
  }

  async #recover(ending: TransportError): Promise<void> {
    const wasSteady = Date.now() - this.#lastDeath > STEADY_MS;
    this.#lastDeath = Date.now();
    const message = `The server of ${this.name} has stopped: ${ending.message}. Its runs are interrupted, and can be resumed.`;
    if (wasSteady) void warn(message);
    else if (!(await warn(message, "Start It Again"))) return;
    await this.connect();
  }

  async #readSettingsTimes(): Promise<string> {
    const stats = await Promise.allSettled(SETTINGS_FILES.map((name) => stat(path.join(this.root, name))));
    return stats.map((it) => (it.status === "fulfilled" ? it.value.mtimeMs : "")).join();
  }
}
