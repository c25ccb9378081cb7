// What a person has typed in a run's panel and not sent. It outlasts the panel and the window.

import type * as vscode from "vscode";

const PREFIX = "drafts ";

export class Drafts {
  readonly #state: vscode.Memento;

  constructor(state: vscode.Memento) {
    this.#state = state;
  }

  of(runId: string): Record<string, string> {
    return this.#state.get(PREFIX + runId, {});
  }

  async set(runId: string, key: string, text: string): Promise<void> {
    const kept = Object.entries({ ...this.of(runId), [key]: text }).filter(([, draft]) => draft !== "");
    await this.#state.update(PREFIX + runId, kept.length > 0 ? Object.fromEntries(kept) : undefined);
  }
}
