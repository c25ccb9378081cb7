// A run reads files from the disk, so unsaved changes would be missed in silence.

import * as vscode from "vscode";

import type { Wire } from "./client.js";
import { isInside } from "./project.js";
import type { Project } from "./project.js";

/** Offers to save what a run could read. Returns whether to go on. */
export async function offerToSave(project: Project, context: Wire.Context, source?: vscode.TextDocument): Promise<boolean> {
  const definitions = project.uriOf((await project.connect()).project.actionsFolder).fsPath;
  // A selection's text comes with the request.
  const matters = (document: vscode.TextDocument): boolean =>
    context.kind !== "selection" || (document !== source && isInside(definitions, document.uri.fsPath));
  const unsaved = project.unsaved.filter(matters);
  if (unsaved.length === 0) return true;

  const detail = unsaved.map(({ uri }) => vscode.workspace.asRelativePath(uri)).join("\n");
  const message = "An action reads files as they are saved. Save these first?";
  const button = await vscode.window.showWarningMessage(message, { modal: true, detail }, "Save and Run", "Run Without Saving");
  if (button !== "Save and Run") return button !== undefined;
  const saved = await Promise.all(unsaved.map((document) => document.save()));
  await project.catchUp();
  return saved.every(Boolean);
}
