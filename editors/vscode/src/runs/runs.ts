// The runs of all projects, whichever process has them.

import * as vscode from "vscode";

import type { Connection, Wire } from "../client.js";
import type { Project } from "../project.js";

/** How many ended runs of a project are listed. */
const HISTORY_LENGTH = 30;

export interface RunRef {
  project: Project;
  runId: string;
}

export type Run = RunRef & Wire.ListedRun;

export class Runs {
  readonly #byProject = new Map<Project, Run[]>();
  readonly #changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.#changes.event;
  readonly #questions = new vscode.EventEmitter<Run>();
  /** Fires when a run asks something new. What was open before this window heard of it is not new. */
  readonly onDidAsk = this.#questions.event;
  /** The runs that were cancelled here and have not ended yet. */
  readonly #cancelling = new Set<string>();

  /** The newest first. Ids sort by time. */
  get all(): Run[] {
    return [...this.#byProject.values()].flat().toSorted((a, b) => b.runId.localeCompare(a.runId));
  }

  get hasSeveralProjects(): boolean {
    return [...this.#byProject.values()].filter((runs) => runs.length > 0).length > 1;
  }

  find({ project, runId }: RunRef): Run | undefined {
    return this.#byProject.get(project)?.find((run) => run.runId === runId);
  }

  async follow(project: Project, connection: Connection): Promise<void> {
    connection.on("history/changed", ({ runs }) => this.#replace(project, runs));
    await connection.request("history/follow", { limit: HISTORY_LENGTH });
  }

  forget(project: Project): void {
    this.#byProject.delete(project);
    this.#changes.fire();
  }

  isCancelling(runId: string): boolean {
    return this.#cancelling.has(runId);
  }

  /** Marks a run as cancelling for as long as `work` takes. */
  async whileCancelling<Result>(runId: string, work: Promise<Result>): Promise<Result> {
    this.#cancelling.add(runId);
    this.#changes.fire();
    try {
      return await work;
    } finally {
      this.#cancelling.delete(runId);
      this.#changes.fire();
    }
  }

  /** Waits for the next change of any run. */
  changed(): Promise<void> {
    return new Promise((resolve) => {
      const listener = this.onDidChange(() => {
        listener.dispose();
        resolve();
      });
    });
  }

  #replace(project: Project, listed: Wire.ListedRun[]): void {
    const before = this.#byProject.get(project);
    const runs = listed.map((run) => ({ ...run, project }));
    this.#byProject.set(project, runs);
    this.#changes.fire();
    if (!before) return;
    const known = new Set(before.flatMap(({ runId, questions }) => questions.map(({ id }) => runId + id)));
    for (const run of runs) {
      if (run.questions.some(({ id }) => !known.has(run.runId + id))) this.#questions.fire(run);
    }
  }
}
