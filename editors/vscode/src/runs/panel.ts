// One run's panel: it passes the server's news to the page, and the page's calls to the server.

import * as vscode from "vscode";

import type { RunHost, RunUpdate } from "../../web/contract.js";
import { asText, titleOf, withoutEscapes } from "../../web/format.js";
import type { Connection, Wire } from "../client.js";
import { inBackground } from "../messages.js";
import type { Project } from "../project.js";
import type { Texts } from "../texts.js";
import { cancel, resume } from "./controls.js";
import type { Drafts } from "./drafts.js";
import type { RunRef, Runs } from "./runs.js";

/** News is sent to the page in batches, at most this often. */
const BATCH_MS = 40;

export interface PanelServices {
  runs: Runs;
  texts: Texts;
  drafts: Drafts;
}

export class RunPanel implements RunRef {
  readonly view: vscode.WebviewPanel;
  readonly project: Project;
  /** It changes when the conversation is continued, since that is a new run. */
  runId: string;
  readonly #services: PanelServices;
  #listed: Wire.ListedRun | undefined;
  #unsent: Wire.News[] = [];
  #unfollow: (() => void) | undefined;
  #isClosed = false;

  constructor(view: vscode.WebviewPanel, { project, runId }: RunRef, services: PanelServices) {
    this.view = view;
    this.project = project;
    this.runId = runId;
    this.#services = services;
    const changes = services.runs.onDidChange(() => this.#post({ isCancelling: services.runs.isCancelling(this.runId) }));
    view.onDidDispose(() => {
      this.#isClosed = true;
      this.#unfollow?.();
      changes.dispose();
    });
  }

  /** What the page can call. */
  get host(): RunHost {
    const { project } = this;
    const { runs, texts, drafts } = this.#services;
    return {
      load: async () => this.follow(await project.connect()),
      saveDraft: (key, text) => drafts.set(this.runId, key, text),
      reply: async (answer) => void (await project.request("run/reply", { ...answer, runId: this.runId, interactive: true })),
      cancel: (force) => cancel(runs, this, force),
      resume: async () => void (await resume(this)),
      continue: (prompt) => this.#continue(prompt),
      openSubject: () => this.#openSubject(),
      openOutput: (stepId, label) => this.#openOutput(stepId, label),
      openDiff: (name, before, after) => texts.showDiff(name, before, after),
    };
  }

  /** Shows the run from its start, through this connection. */
  async follow(connection: Connection): Promise<void> {
    this.#unfollow?.();
    if (this.#isClosed) return;
    const token = crypto.randomUUID();
    const stopListening = connection.on("run/followed", (followed) => followed.token === token && this.#hear(followed.news));
    this.#unfollow = () => {
      stopListening();
      // The server may be gone.
      connection.request("run/unfollow", { token }).catch(() => undefined);
    };
    this.#unsent = [];
    this.#post({ place: { root: this.project.root, runId: this.runId }, drafts: this.#services.drafts.of(this.runId) });
    await connection.request("run/follow", { runId: this.runId, token });
  }

  disconnected(): void {
    this.#unsent = [];
    this.#post({ isOffline: true });
  }

  #hear(news: Wire.News): void {
    if (news.type === "opened") {
      this.#listed = news.run;
      this.view.title = titleOf(news.run);
    }
    if (this.#unsent.push(news) > 1) return;
    setTimeout(() => this.#post({ news: this.#unsent.splice(0) }), BATCH_MS);
  }

  #post(update: RunUpdate): void {
    if (!this.#isClosed) inBackground(this.view.webview.postMessage({ update }));
  }

  async #continue(prompt: string): Promise<void> {
    const { runId } = await this.project.request("run/continue", { runId: this.runId, prompt, interactive: true });
    await this.#services.drafts.set(this.runId, "message", "");
    this.runId = runId;
    await this.follow(await this.project.connect());
  }

  async #openSubject(): Promise<void> {
    if (this.#listed?.file) await vscode.commands.executeCommand("vscode.open", this.project.uriOf(this.#listed.file), vscode.ViewColumn.One);
  }

  async #openOutput(stepId: string | undefined, label: string): Promise<void> {
    const record = await this.project.request("history/get", { runId: this.runId });
    const whole = stepId === undefined ? record.output : record.steps.findLast(({ id }) => id === stepId)?.output;
    await this.#services.texts.show(`${label}.txt`, withoutEscapes(asText(whole)));
  }
}
