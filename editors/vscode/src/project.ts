// One workspace folder, with its two servers.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

import { TransportError, open } from "./client.js";
import type { Connection, Wire } from "./client.js";
import { languageClient } from "./language.js";
import { MissingProgramError, inBackground, warn } from "./messages.js";

const SETTINGS_FILES = ["md2-actions.json", "md2.config.json"];

/** When the settings files that a folder has were written. */
export async function settingsTimes(folder: vscode.WorkspaceFolder): Promise<number[]> {
  const stats = await Promise.allSettled(SETTINGS_FILES.map((name) => vscode.workspace.fs.stat(vscode.Uri.joinPath(folder.uri, name))));
  return stats.flatMap((stat) => (stat.status === "fulfilled" ? stat.value.mtime : []));
}

export interface ProjectListener {
  connected(project: Project, connection: Connection): void;
  disconnected(project: Project): void;
  isBusy(project: Project): boolean;
}

export class Project {
  readonly folder: vscode.WorkspaceFolder;
  readonly #listener: ProjectListener;
  #connection: Promise<Connection> | undefined;
  #language: LanguageClient | undefined;
  #settingsTimes: number[] = [];

  constructor(folder: vscode.WorkspaceFolder, listener: ProjectListener) {
    this.folder = folder;
    this.#listener = listener;
  }

  /** Calls `serve`, which is started if it does not run. */
  async request<Method extends keyof Wire.Methods>(
    method: Method,
    params: Wire.Methods[Method]["params"],
  ): Promise<Wire.Methods[Method]["result"]> {
    return (await this.connect()).request(method, params);
  }

  connect(): Promise<Connection> {
    this.#connection ??= this.#open();
    return this.#connection;
  }

  /** Takes in the files that were just saved. `serve` reads the settings only when it starts. */
  async catchUp(): Promise<void> {
    await this.connect();
    const hasNewSettings = String(await settingsTimes(this.folder)) !== String(this.#settingsTimes);
    if (hasNewSettings && this.#listener.isBusy(this)) {
      inBackground(warn("The changed settings take effect once no action is running."));
    } else if (hasNewSettings) {
      await this.#disconnect();
    }
    await this.request("actions/check", {});
  }

  async stop(): Promise<void> {
    const language = this.#language;
    this.#language = undefined;
    await Promise.allSettled([this.#disconnect(), language?.dispose()]);
  }

  async #open(): Promise<Connection> {
    const program = vscode.workspace.getConfiguration("md2-actions").get<string>("program") || "md2-actions";
    this.#settingsTimes = await settingsTimes(this.folder);
    let connection: Connection;
    try {
      connection = await open(program, this.folder.uri.fsPath);
    } catch (error) {
      this.#connection = undefined;
      if (error instanceof TransportError) throw missing(error);
      // The language server shows what is wrong with the settings.
      this.#startLanguage(program);
      throw error;
    }
    this.#startLanguage(program);
    this.#listener.connected(this, connection);
    void connection.closed.then(() => {
      this.#connection = undefined;
      return this.#listener.disconnected(this);
    });
    return connection;
  }

  #startLanguage(program: string): void {
    if (this.#language) return;
    this.#language = languageClient(program, this.folder);
    inBackground(this.#language.start());
  }

  async #disconnect(): Promise<void> {
    await (await this.#connection)?.close();
  }
}

function missing(cause: TransportError): MissingProgramError {
  const advice = "Install it with `cargo install --locked --path .` in a checkout of md2-actions, or give its path in the settings.";
  return new MissingProgramError(`The md2-actions program does not run: ${cause.message}. ${advice}`);
}
