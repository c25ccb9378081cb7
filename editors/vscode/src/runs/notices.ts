// A notification for each run that waits for a person and is out of sight.

import * as vscode from "vscode";

import { needOf, titleOf } from "../../web/format.js";
import { withoutLinks } from "../messages.js";
import type { Panels } from "./panels.js";
import type { Run, Runs } from "./runs.js";

export function showNotices(runs: Runs, panels: Panels): vscode.Disposable {
  const open = new Map<string, { run: Run; close: () => void }>();
  const show = (run: Run): void => {
    if (open.has(run.runId) || panels.isVisible(run.runId)) return;
    const link = `command:md2-actions.open?${encodeURIComponent(JSON.stringify([run.runId]))}`;
    const title = `${withoutLinks(`${titleOf(run)} ${needOf(run.questions)}${run.title ? `: ${run.title}` : ""}.`)} [Open](${link})`;
    // Unlike a message, a progress notification stays on the screen, and can be taken back.
    void vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, (progress) => {
      progress.report({ increment: 100 });
      return new Promise<void>((close) => open.set(run.runId, { run, close }));
    });
  };
  const tidy = (): void => {
    for (const [runId, { run, close }] of open) {
      if (runs.find(run)?.questions.length && !panels.isVisible(runId)) continue;
      open.delete(runId);
      close();
    }
  };
  return vscode.Disposable.from(runs.onDidAsk(show), runs.onDidChange(tidy), panels.onDidChangeVisibility(tidy));
}
