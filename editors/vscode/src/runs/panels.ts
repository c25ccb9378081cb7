// The panels that are open. A run has at most one.

import * as vscode from "vscode";

import type { Place } from "../../web/contract.js";
import type { Connection } from "../client.js";
import { inBackground } from "../messages.js";
import type { Project } from "../project.js";
import { VIEW_TYPES } from "../webviews.js";
import type { Webviews } from "../webviews.js";
import { RunPanel } from "./panel.js";
import type { PanelServices } from "./panel.js";
import type { RunRef } from "./runs.js";

export class Panels {
  readonly #open = new Set<RunPanel>();
  readonly #webviews: Webviews;
  readonly #services: PanelServices;
  readonly #visibility = new vscode.EventEmitter<void>();
  readonly onDidChangeVisibility = this.#visibility.event;

  constructor(webviews: Webviews, services: PanelServices) {
    this.#webviews = webviews;
    this.#services = services;
  }

  /** Brings the panels back after a reload. */
  restore(projectAt: (root: string) => Project): vscode.Disposable {
    return vscode.window.registerWebviewPanelSerializer(VIEW_TYPES.run, {
      deserializeWebviewPanel: async (view, place: Place | undefined) => {
        if (place && !this.#find(place.runId)) this.#attach(view, { project: projectAt(place.root), runId: place.runId });
        else view.dispose();
      },
    });
  }

  open(run: RunRef, { preserveFocus = false } = {}): void {
    const panel = this.#find(run.runId);
    if (panel) panel.view.reveal(undefined, preserveFocus);
    else this.#attach(this.#webviews.create("run", "Run", preserveFocus), run);
  }

  isVisible(runId: string): boolean {
    return this.#find(runId)?.view.visible ?? false;
  }

  connected(project: Project, connection: Connection): void {
    for (const panel of this.#of(project)) inBackground(panel.follow(connection));
  }

  disconnected(project: Project): void {
    for (const panel of this.#of(project)) panel.disconnected();
  }

  close(project: Project): void {
    for (const panel of this.#of(project)) panel.view.dispose();
  }

  #of(project: Project): RunPanel[] {
    return [...this.#open].filter((panel) => panel.project === project);
  }

  #find(runId: string): RunPanel | undefined {
    return [...this.#open].find((panel) => panel.runId === runId);
  }

  #attach(view: vscode.WebviewPanel, run: RunRef): void {
    const panel = new RunPanel(view, run, this.#services);
    this.#open.add(panel);
    view.onDidDispose(() => this.#open.delete(panel));
    view.onDidChangeViewState(() => this.#visibility.fire());
    this.#webviews.serve(view, "run", panel.host);
    this.#visibility.fire();
  }
}
