// Read-only documents. What a step or an agent wrote is only ever shown in one of these, as text.

import * as vscode from "vscode";

const SCHEME = "md2-actions";
const REDRAW_MS = 150;

export class Texts implements vscode.TextDocumentContentProvider {
  readonly #sources = new Map<string, () => string>();
  readonly #changes = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changes.event;
  #redraw: NodeJS.Timeout | undefined;

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === SCHEME && this.#sources.delete(uri.query)),
    );
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#sources.get(uri.query)?.() ?? "";
  }

  /** `key` tells it from others with this title. The ending of the title decides on the colours. A preview gives way to the next. */
  async show(key: string, title: string, source: () => string, { preview = true } = {}): Promise<void> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${title.replaceAll(/[/\\]/g, " ")}`, query: key });
    this.#sources.set(key, source);
    this.#changes.fire(uri);
    const hasOwnEditor = vscode.window.activeTextEditor?.document.uri.scheme === "file";
    const viewColumn = hasOwnEditor ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
    await vscode.window.showTextDocument(uri, { viewColumn, preserveFocus: true, preview });
  }

  async close(key: string): Promise<void> {
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const shows = ({ input }: vscode.Tab): boolean =>
      input instanceof vscode.TabInputText && input.uri.scheme === SCHEME && input.uri.query === key;
    await vscode.window.tabGroups.close(tabs.filter(shows));
  }

  /** Has the open ones read again, soon. */
  changed(): void {
    if (this.#redraw) return;
    this.#redraw = setTimeout(() => {
      this.#redraw = undefined;
      for (const { uri } of vscode.workspace.textDocuments) {
        if (uri.scheme === SCHEME) this.#changes.fire(uri);
      }
    }, REDRAW_MS);
  }
}
