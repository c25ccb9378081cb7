// Puts a page of `web/` in a panel, and answers its calls.

import * as vscode from "vscode";

import type { Call, Page, Reply } from "../web/contract.js";
import { explain } from "./messages.js";

export const VIEW_TYPES = { run: "md2-actions.run", form: "md2-actions.form" } satisfies Record<Page, string>;

export class Webviews {
  readonly #assets: vscode.Uri;

  constructor(extension: vscode.Uri) {
    this.#assets = vscode.Uri.joinPath(extension, "dist");
  }

  /** Opens a panel that covers no text which a person may be typing in. */
  create(page: Page, title: string, preserveFocus: boolean): vscode.WebviewPanel {
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    return vscode.window.createWebviewPanel(VIEW_TYPES[page], title, { viewColumn: freeColumn(), preserveFocus }, options);
  }

  /** Loads the page. It can call the methods of `host`, and nothing else. */
  serve<Host extends object>({ webview }: vscode.WebviewPanel, page: Page, host: Host): void {
    webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [this.#assets] };
    webview.onDidReceiveMessage(async ({ id, method, args }: Call) => {
      if (!Object.hasOwn(host, method)) return;
      const reply: Reply = { id };
      try {
        reply.result = await (host[method as keyof Host] as (...args: unknown[]) => unknown)(...args);
      } catch (error) {
        reply.error = explain(error);
      }
      // The call may have closed the panel.
      await Promise.resolve().then(() => webview.postMessage({ reply })).catch(() => undefined);
    });
    const [nonce, asset] = [crypto.randomUUID(), (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.#assets, name))];
    webview.html = `<!doctype html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
          <link rel="stylesheet" href="${asset("web.css")}">
        </head>
        <body data-page="${page}"><script nonce="${nonce}" src="${asset("web.js")}"></script></body>
      </html>`;
  }
}

function showsPanel({ activeTab }: vscode.TabGroup): boolean {
  const input = activeTab?.input;
  return input instanceof vscode.TabInputWebview && Object.values(VIEW_TYPES).some((type) => input.viewType.endsWith(type));
}

/** The group that shows one of our panels, or the active one if it is empty, or else one beside that. */
function freeColumn(): vscode.ViewColumn {
  const { all, activeTabGroup } = vscode.window.tabGroups;
  return all.find(showsPanel)?.viewColumn ?? (activeTabGroup.activeTab ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active);
}
