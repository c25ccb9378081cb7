// From a menu to a started run.

import * as vscode from "vscode";

import { Snapshot } from "./buffer.js";
import { RefusedError } from "./client.js";
import type { Wire } from "./client.js";
import { Dismissed, Form } from "./form.js";
import { forPaths, forProject, forText, pick } from "./menu.js";
import type { Choice } from "./menu.js";
import { complain, explain } from "./messages.js";
import type { Project } from "./project.js";
import type { Projects } from "./projects.js";
import type { Runs } from "./runs/runs.js";

/** The argument of the language server's code actions. */
export interface CodeActionPick {
  action: string;
  /** That of the context. */
  kind: string;
  uri: string;
  range: Wire.Range;
}

export class Launcher {
  readonly #projects: Projects;
  readonly #runs: Runs;

  constructor(projects: Projects, runs: Runs) {
    this.#projects = projects;
    this.#runs = runs;
  }

  fromPalette(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    return this.#offer(editor?.document.uri, async (project) => {
      const snapshot = editor && Snapshot.of(editor.document, editor.selection);
      const offered = snapshot ? (await forText(project, snapshot)).offered : [];
      return [...offered, ...(await forProject(project))];
    });
  }

  async fromEditor(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (!editor) return;
    await this.#offer(editor.document.uri, async (project) => {
      const snapshot = Snapshot.of(editor.document, editor.selection);
      if (!snapshot) return editor.document.uri.scheme === "file" ? forPaths(project, [editor.document.uri]) : [];
      const { offered, others } = await forText(project, snapshot);
      return [...offered, ...others];
    });
  }

  fromExplorer(clicked: vscode.Uri, selected: vscode.Uri[] = []): Promise<void> {
    return this.#offer(clicked, async (project) => {
      const choices = await forPaths(project, selected.length > 0 ? selected : [clicked]);
      const isRoot = clicked.toString() === project.folder.uri.toString();
      return isRoot ? [...(await forProject(project)), ...choices] : choices;
    });
  }

  async fromCodeAction({ action, kind, uri, range }: CodeActionPick): Promise<void> {
    const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
    const snapshot = Snapshot.of(document, range);
    const project = await this.#projects.around(document.uri);
    if (!project) return;
    await project.catchUp();
    if (kind === "project") return this.#start(project, action, { context: { kind } });
    const context = (await snapshot?.offers(project))?.contexts.find((it) => it.kind === kind);
    if (!context) throw new Error(`This text cannot be used as a ${kind}.`);
    await this.#start(project, action, { context, snapshot });
  }

  async #offer(uri: vscode.Uri | undefined, list: (project: Project) => Promise<Choice[]>): Promise<void> {
    const project = await this.#projects.around(uri);
    if (!project) return;
    await project.catchUp();
    const picked = await pick(await list(project));
    if (!picked) return;
    const { action } = picked.choice;
    if (!action.available && action.blocker !== "busy") throw new Error(`${action.label}: ${action.reason}`);
    await this.#start(project, action.id, picked.choice, picked.asksForAgent);
  }

  async #start(project: Project, action: string, { context, snapshot }: Omit<Choice, "action">, asksForAgent = false): Promise<void> {
    const popup = await project.request("actions/popup", { action, context });
    const form = new Form(project, popup, context);
    try {
      if (asksForAgent) await form.chooseAgent();
      const runId = await submit(project, form);
      Object.assign(this.#runs.get(project, runId), { action, context, snapshot, label: popup.label });
      this.#runs.changed();
    } catch (error) {
      if (!(error instanceof Dismissed)) throw error;
    }
  }
}

async function submit(project: Project, form: Form): Promise<string> {
  for (;;) {
    try {
      await form.fill();
      return (await project.request("run/start", form.request)).runId;
    } catch (error) {
      if (!(error instanceof RefusedError) || form.isEmpty) throw error;
      if (!(await complain(explain(error), "Edit"))) throw new Dismissed();
    }
  }
}
