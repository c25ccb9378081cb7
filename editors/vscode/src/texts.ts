// Read-only documents: a step's whole output, and the two sides of a change.

import * as vscode from "vscode";

const SCHEME = "md2-actions";

export class Texts implements vscode.TextDocumentContentProvider {
  readonly #byKey = new Map<string, string>();

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === SCHEME && this.#byKey.delete(uri.query)),
    );
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#byKey.get(uri.query) ?? "";
  }

  async show(name: string, text: string): Promise<void> {
    await vscode.window.showTextDocument(this.#add(name, text), { viewColumn: vscode.ViewColumn.One });
  }

  async showDiff(name: string, before: string, after: string): Promise<void> {
    const sides = [this.#add(name, before), this.#add(name, after)];
    await vscode.commands.executeCommand("vscode.diff", ...sides, `${name} (proposed)`, { viewColumn: vscode.ViewColumn.One });
  }

  /** The ending of the name decides on the colours. */
  #add(name: string, text: string): vscode.Uri {
    const key = crypto.randomUUID();
    this.#byKey.set(key, text);
    return vscode.Uri.from({ scheme: SCHEME, path: `/${name.replaceAll(/[/\\]/g, " ")}`, query: key });
  }
}
