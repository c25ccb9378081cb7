// From a menu to a started run.

import * as vscode from "vscode";

import { Snapshot } from "./buffer.js";
import type { Wire } from "./client.js";
import { askForInputs, needsForm } from "./form.js";
import { canStart, forPaths, forProject, forText, pick } from "./menu.js";
import type { Choice } from "./menu.js";
import { inBackground } from "./messages.js";
import type { Project } from "./project.js";
import type { Projects } from "./projects.js";
import { conclude } from "./runs/conclusion.js";
import type { Panels } from "./runs/panels.js";
import type { Runs } from "./runs/runs.js";
import { offerToSave } from "./saving.js";
import type { Webviews } from "./webviews.js";

/** The argument of the language server's code actions. */
export interface CodeActionPick {
  /** That of the action's project. */
  root: string;
  action: string;
  /** That of the context. */
  kind: string;
  uri: string;
  range: Wire.Range;
}

/** What one run is started on. */
type Target = Omit<Choice, "action">;

export class Launcher {
  readonly #projects: Projects;
  readonly #runs: Runs;
  readonly #panels: Panels;
  readonly #webviews: Webviews;

  constructor(projects: Projects, runs: Runs, panels: Panels, webviews: Webviews) {
    this.#projects = projects;
    this.#runs = runs;
    this.#panels = panels;
    this.#webviews = webviews;
  }

  async fromPalette(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    await this.#offer(await this.#projects.around(editor?.document.uri), async (project) => {
      const snapshot = editor && Snapshot.of(editor.document, editor.selection);
      const { offered, others } = snapshot ? await forText(project, snapshot) : { offered: [], others: [] };
      const onCard = others.filter(({ context }) => context.kind === "card");
      return [...offered, ...onCard, ...(await forProject(project)), ...others];
    });
  }

  async fromEditor(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (!editor) return;
    const { uri } = editor.document;
    const isFile = uri.scheme === "file";
    await this.#offer(await (isFile ? this.#projects.of([uri]) : this.#projects.around(uri)), async (project) => {
      const snapshot = Snapshot.of(editor.document, editor.selection);
      if (!snapshot) return isFile ? forPaths(project, [uri]) : [];
      const { offered, others } = await forText(project, snapshot);
      return [...offered, ...others];
    });
  }

  async fromExplorer(clicked: vscode.Uri, selected: vscode.Uri[] = []): Promise<void> {
    const uris = selected.length > 0 ? selected : [clicked];
    await this.#offer(await this.#projects.of(uris), async (project) => {
      const choices = await forPaths(project, uris);
      return clicked.fsPath === project.root ? [...(await forProject(project)), ...choices] : choices;
    });
  }

  async fromCodeAction({ root, action, kind, uri, range }: CodeActionPick): Promise<void> {
    const snapshot = Snapshot.of(await vscode.workspace.openTextDocument(vscode.Uri.parse(uri)), range);
    const project = this.#projects.at(root);
    await project.catchUp();
    if (kind === "project") return this.#start(project, action, { context: { kind } });
    const context = (await snapshot?.offers(project))?.contexts.find((it) => it.kind === kind);
    if (!context) throw new Error(`This text cannot be used as a ${kind}.`);
    await this.#start(project, action, { context, snapshot });
  }

  async #offer(project: Project | undefined, list: (project: Project) => Promise<Choice[]>): Promise<void> {
    if (!project) return;
    await project.catchUp();
    const picked = await pick(await list(project));
    if (!picked) return;
    const { action } = picked.choice;
    if (!canStart(action)) throw new Error(`${action.label}: ${action.reason}`);
    await this.#start(project, action.id, picked.choice, picked.asksForAgent);
  }

  async #start(project: Project, action: string, first: Target, asksForAgent = false): Promise<void> {
    const targets = await eachSelection(project, first);
    if (!(await offerToSave(project, first.context, first.snapshot?.document))) return;
    const popup = await project.request("actions/popup", { action, context: first.context });

    const submit = async ({ request, typed }: Wire.FilledForm): Promise<void> => {
      const runIds: string[] = [];
      for (const { context, snapshot } of targets) {
        snapshot?.noteSaving();
        const { runId } = await project.request("form/submit", { request: { ...request, context, interactive: true }, typed });
        inBackground(conclude(this.#runs, this.#panels, { project, runId }, popup.label, snapshot));
        runIds.push(runId);
      }
      const isEdit = first.snapshot && (popup.apply ?? "show") !== "show";
      if (!isEdit) for (const runId of runIds) this.#panels.open({ project, runId }, { preserveFocus: true });
    };
    if (asksForAgent || needsForm(popup)) askForInputs(this.#webviews, project, popup, first.context, submit);
    else await submit({ request: { action } });
  }
}

/** With several selections, an action on a selection runs on each. */
async function eachSelection(project: Project, first: Target): Promise<Target[]> {
  const editor = vscode.window.activeTextEditor;
  if (first.context.kind !== "selection" || editor?.document !== first.snapshot?.document) return [first];
  const selections = editor?.selections.filter(({ isEmpty }) => isEmpty === !first.context["selection"]) ?? [];
  if (!editor || selections.length < 2) return [first];

  const snapshots = selections.flatMap((selection) => Snapshot.of(editor.document, selection) ?? []);
  const targets: Target[] = [];
  for (const snapshot of snapshots) targets.push({ context: (await snapshot.offers(project)).contexts.at(-1)!, snapshot });
  return targets;
}
