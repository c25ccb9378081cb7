// The runs of all projects.

import * as vscode from "vscode";

import type { Project } from "../project.js";
import { Run } from "./run.js";

const HISTORY_LENGTH = 30;

export class Runs {
  readonly #byId = new Map<string, Run>();
  readonly #changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changes.event;

  /** The newest first. Ids sort by time. */
  get all(): Run[] {
    return [...this.#byId.values()].toSorted((a, b) => b.id.localeCompare(a.id));
  }

  of(project: Project): Run[] {
    return this.all.filter((run) => run.project === project);
  }

  get(project: Project, id: string): Run {
    const run = this.#byId.get(id) ?? new Run(project, id);
    this.#byId.set(id, run);
    return run;
  }

  changed(): void {
    this.#changes.fire();
  }

  /** Reads the history, which also has the runs of the command line and of other windows. */
  async refresh(project: Project): Promise<void> {
    const { actions } = await project.request("actions/list", { all: true });
    const labels = new Map(actions.map(({ id, label }) => [id, label]));
    const history = (await project.request("history/list", {})).runs;
    const shown = history.filter(({ status }, index) => index < HISTORY_LENGTH || status === "waiting" || status === "running");
    for (const { runId, action, context, status, startedAt, endedAt } of shown) {
      const run = this.get(project, runId);
      if (run.isLive) continue;
      Object.assign(run, { action, context, label: labels.get(action) ?? action, startedAt: Date.parse(startedAt) });
      run.endedAt = endedAt ? Date.parse(endedAt) : undefined;
      if (run.status !== status) run.end(status);
    }
    const ids = new Set(shown.map(({ runId }) => runId));
    this.forget(this.of(project).filter((run) => !run.isLive && !ids.has(run.id)));
  }

  forget(runs: Run[]): void {
    for (const { id } of runs) this.#byId.delete(id);
    this.changed();
  }
}
