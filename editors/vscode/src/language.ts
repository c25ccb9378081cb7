// The language server. One serves all of the window's projects.

import { ExecuteCommandRequest, LanguageClient } from "vscode-languageclient/node";
import type { DynamicFeature, StaticFeature } from "vscode-languageclient/node";

import { inBackground } from "./messages.js";
import { program } from "./program.js";

/** Leaves the server's commands to the extension, which has forms and panels for the runs. */
class AuthoringClient extends LanguageClient {
  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    const isCommands = "registrationType" in feature && feature.registrationType.method === ExecuteCommandRequest.method;
    if (!isCommands) super.registerFeature(feature);
  }
}

export class LanguageServer {
  #client: LanguageClient | undefined;

  /** It does nothing if the server runs. */
  start(): void {
    if (this.#client) return;
    const documentSelector = [{ scheme: "file" }, { scheme: "untitled" }];
    this.#client = new AuthoringClient("md2-actions", "md2-actions", { command: program(), args: ["lsp"] }, { documentSelector });
    inBackground(this.#client.start());
  }

  async stop(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.dispose().catch(() => undefined);
  }
}
