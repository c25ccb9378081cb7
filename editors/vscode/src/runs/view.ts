// The Runs view, with what each run asks below it, and the status bar's summary.

import * as vscode from "vscode";

import { canResume, cost, duration, isUnfinished, needOf, statusWords, titleOf } from "../../web/format.js";
import type { Wire } from "../client.js";
import { withoutIcons } from "../messages.js";
import type { Run, Runs } from "./runs.js";

type Row = Run | { run: Run; question: Wire.ListedQuestion };

const VIEW = "md2-actions.runs";

const ICONS: Record<Wire.Status, [icon: string, colour?: string]> = {
  running: ["loading~spin"],
  waiting: ["question", "testing.iconQueued"],
  completed: ["pass", "testing.iconPassed"],
  failed: ["error", "testing.iconFailed"],
  okButNotAfter: ["warning", "testing.iconQueued"],
  cancelled: ["circle-slash"],
  interrupted: ["debug-disconnect"],
  damaged: ["error", "testing.iconFailed"],
};
const QUESTION_ICONS: Record<Wire.QuestionKind, string> = { question: "question", approval: "shield", turn: "comment" };

export class RunsView implements vscode.TreeDataProvider<Row> {
  readonly onDidChangeTreeData: vscode.Event<void>;
  readonly #runs: Runs;

  constructor(runs: Runs) {
    this.#runs = runs;
    this.onDidChangeTreeData = runs.onDidChange;
  }

  register(): vscode.Disposable {
    const view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
    const status = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);
    status.command = `${VIEW}.focus`;
    const count = this.#runs.onDidChange(() => {
      const asking = this.#runs.all.filter(({ questions }) => questions.length > 0);
      const working = this.#runs.all.filter((run) => run.status === "running" && run.questions.length === 0);
      view.badge = { value: asking.length, tooltip: "Runs that wait for you" };
      const work = working.length === 1 ? withoutIcons(titleOf(working[0]!)) : `${working.length} runs`;
      const parts = [working.length > 0 && `$(loading~spin) ${work}`, asking.length > 0 && `$(question) ${asking.length} waiting for you`];
      status.text = parts.filter(Boolean).join("  ");
      if (status.text) status.show();
      else status.hide();
    });
    return vscode.Disposable.from(view, status, count);
  }

  getChildren(row?: Row): Row[] {
    if (!row) return this.#runs.all;
    return "question" in row ? [] : row.questions.map((question) => ({ run: row, question }));
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const item = "question" in row ? questionItem(row.run, row.question) : this.#runItem(row);
    const { runId } = "question" in row ? row.run : row;
    return { ...item, command: { command: "md2-actions.open", title: "Open Run", arguments: [runId] } };
  }

  #runItem(run: Run): vscode.TreeItem {
    const isCancelling = this.#runs.isCancelling(run.runId) && isUnfinished(run.status);
    const isAsking = run.questions.length > 0 && !isCancelling;
    const state = isCancelling ? "cancelling…" : isAsking ? needOf(run.questions) : statusWords(run.status);
    const time = run.endedAt && !isAsking && duration(Date.parse(run.endedAt) - Date.parse(run.startedAt));
    const description = [state, time, cost([run.usage]), run.title, this.#runs.hasSeveralProjects && run.project.name].filter(Boolean).join(" · ");
    const [icon, colour] = ICONS[isAsking ? "waiting" : run.status];
    const { Expanded, None } = vscode.TreeItemCollapsibleState;
    return {
      // VS Code remembers a row's folding by its id.
      id: `${run.project.root} ${run.runId} ${isAsking}`,
      label: titleOf(run),
      description,
      iconPath: new vscode.ThemeIcon(icon, colour ? new vscode.ThemeColor(colour) : undefined),
      collapsibleState: isAsking ? Expanded : None,
      tooltip: `${titleOf(run)}\n${description}\nStarted ${new Date(run.startedAt).toLocaleString()}\n${run.runId}`,
      contextValue: isUnfinished(run.status) ? "unfinished" : canResume(run.status) ? "resumable" : "",
      accessibilityInformation: { label: `${titleOf(run)}, ${description}` },
    };
  }
}

function questionItem(run: Run, { id, kind, text }: Wire.ListedQuestion): vscode.TreeItem {
  return {
    id: `${run.project.root} ${run.runId} ${id}`,
    label: kind === "turn" ? "Your turn" : text,
    iconPath: new vscode.ThemeIcon(QUESTION_ICONS[kind]),
  };
}
