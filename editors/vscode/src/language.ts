// The language server, for one workspace folder.

import * as vscode from "vscode";
import { ExecuteCommandRequest, LanguageClient } from "vscode-languageclient/node";
import type { DynamicFeature, StaticFeature } from "vscode-languageclient/node";

/** Leaves the server's commands to the extension, which has forms and a view for the runs. */
class AuthoringClient extends LanguageClient {
  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    const isCommands = "registrationType" in feature && feature.registrationType.method === ExecuteCommandRequest.method;
    if (!isCommands) super.registerFeature(feature);
  }
}

export function languageClient(program: string, folder: vscode.WorkspaceFolder): LanguageClient {
  const pattern = { baseUri: folder.uri.toString(), pattern: "**" };
  return new AuthoringClient(
    "md2-actions",
    "md2-actions",
    { command: program, args: ["lsp"] },
    { workspaceFolder: folder, documentSelector: [{ scheme: "file", pattern }, { scheme: "untitled" }] },
  );
}
