// The Runs view: each run, with its steps below it.

import * as vscode from "vscode";

import type { Wire } from "../client.js";
import { withoutIcons } from "../messages.js";
import { Run } from "./run.js";
import type { Step } from "./run.js";
import type { Runs } from "./runs.js";

export type Row = Run | Step;
export type Control = "answer" | "cancel" | "resume" | "followUp";

const VIEW = "md2-actions.runs";

const STATES: Record<string, { words: string; icon: string; colour?: string }> = {
  queued: { words: "queued", icon: "watch" },
  running: { words: "running", icon: "loading~spin" },
  waiting: { words: "waiting", icon: "question", colour: "testing.iconQueued" },
  completed: { words: "completed", icon: "pass", colour: "testing.iconPassed" },
  failed: { words: "failed", icon: "error", colour: "testing.iconFailed" },
  okButNotAfter: { words: "a later step failed", icon: "warning", colour: "testing.iconQueued" },
  cancelled: { words: "cancelled", icon: "circle-slash" },
  interrupted: { words: "interrupted", icon: "debug-disconnect" },
  skipped: { words: "skipped", icon: "debug-step-over" },
};

/** The buttons that a run has. */
export function controls(run: Run): Control[] {
  const hasTalked = [...run.steps.values()].some(({ report }) => report?.conversation && report.action === run.action);
  const all: Record<Control, boolean> = {
    answer: run.needsAnswer,
    cancel: run.isLive || run.status === "waiting",
    resume: ["failed", "okButNotAfter", "cancelled", "interrupted"].includes(run.status),
    followUp: run.status === "completed" && hasTalked,
  };
  return (Object.keys(all) as Control[]).filter((name) => all[name]);
}

export class RunsView implements vscode.TreeDataProvider<Row> {
  readonly onDidChangeTreeData: vscode.Event<void>;
  readonly #runs: Runs;
  /** These stay unfolded when they end. */
  readonly #seenLive = new WeakSet<Run>();

  constructor(runs: Runs) {
    this.#runs = runs;
    this.onDidChangeTreeData = runs.onDidChange;
  }

  register(): vscode.Disposable {
    const view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
    const status = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);
    status.command = `${VIEW}.focus`;
    const count = this.#runs.onDidChange(() => {
      const asking = this.#runs.all.filter((run) => run.needsAnswer);
      const live = this.#runs.all.filter((run) => run.isLive);
      view.badge = { value: asking.length, tooltip: "Runs that wait for you" };
      status.text = `$(loading~spin) ${live.length === 1 ? withoutIcons(live[0]!.label) : `${live.length} actions`}`;
      if (live.length > 0) status.show();
      else status.hide();
    });
    return vscode.Disposable.from(view, status, count);
  }

  async getChildren(row?: Row): Promise<Row[]> {
    if (!row) return this.#runs.all.filter((run) => run.label !== "");
    if (!(row instanceof Run)) return [];
    if (!row.isLive) await row.load();
    return [...row.steps.values()];
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const item = row instanceof Run ? this.#runItem(row) : stepItem(row);
    item.command = { command: "md2-actions.showOutput", title: "Show Output", arguments: [row] };
    return item;
  }

  #runItem(run: Run): vscode.TreeItem {
    if (run.isLive || run.needsAnswer) this.#seenLive.add(run);
    const { Expanded, Collapsed } = vscode.TreeItemCollapsibleState;
    const reports = [...run.steps.values()].flatMap(({ report }) => report ?? []);
    const paths = run.context.paths ?? [run.context["file"] ?? []].flat();
    const subject = paths.map((path) => path.split(/[/\\]/).at(-1)).join(", ");
    const time = run.endedAt !== undefined && !run.needsAnswer && duration(run.endedAt - run.startedAt);
    return {
      ...described(run.label, run.needsAnswer ? "waiting" : run.status, [time, cost(reports), subject]),
      id: run.id,
      collapsibleState: this.#seenLive.has(run) ? Expanded : Collapsed,
      tooltip: `Started ${new Date(run.startedAt).toLocaleString()}\n${run.id}`,
      contextValue: controls(run).join(" "),
    };
  }
}

function stepItem({ run, id, label, report }: Step): vscode.TreeItem {
  const item = report
    ? described(label, report.status, [duration(report.durationMs), cost([report])])
    : described(label, run.status, []);
  return { ...item, id: `${run.id}/${id}`, tooltip: report?.error ?? undefined };
}

function described(label: string, status: string, facts: (string | false)[]): vscode.TreeItem {
  const { words, icon, colour } = STATES[status] ?? { words: status, icon: "circle-outline" };
  const description = [words, ...facts].filter(Boolean).join(" · ");
  return {
    label,
    description,
    iconPath: new vscode.ThemeIcon(icon, colour ? new vscode.ThemeColor(colour) : undefined),
    accessibilityInformation: { label: `${label}, ${description}` },
  };
}

function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${milliseconds} ms`;
  const seconds = Math.round(milliseconds / 1000);
  return seconds < 60 ? `${(milliseconds / 1000).toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

function cost(reports: Wire.StepReport[]): string {
  const sum = (key: keyof Wire.Usage): number => reports.reduce((total, { usage }) => total + (usage?.[key] ?? 0), 0);
  const [tokens, dollars] = [sum("inputTokens") + sum("outputTokens"), sum("costUsd")];
  return [tokens > 0 && `${tokens.toLocaleString()} tokens`, dollars > 0 && `$${dollars.toFixed(dollars < 0.1 ? 4 : 2)}`].filter(Boolean).join(" · ");
}
