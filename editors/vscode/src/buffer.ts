// An open text as it was when an action was offered on it.

import * as vscode from "vscode";

import type { Wire } from "./client.js";
import type { Project } from "./project.js";

/** A message to the server may have 32 MiB. This one holds the text twice, with up to 6 bytes for a character. */
const MAX_CHARACTERS = 2_500_000;
/** Each try is lost only to a keystroke that comes within it. */
const MAX_TRIES = 200;

export class Snapshot {
  readonly document: vscode.TextDocument;
  readonly #text: string;
  readonly #range: Wire.Range;
  readonly #wasShown: boolean;
  #isSaved: boolean;

  static of(document: vscode.TextDocument, range: Wire.Range): Snapshot | undefined {
    const isText = ["file", "untitled"].includes(document.uri.scheme);
    return isText && document.getText().length <= MAX_CHARACTERS ? new Snapshot(document, range) : undefined;
  }

  private constructor(document: vscode.TextDocument, { start, end }: Wire.Range) {
    this.document = document;
    this.#text = document.getText();
    this.#isSaved = !document.isDirty;
    this.#wasShown = vscode.window.visibleTextEditors.some((editor) => editor.document === document);
    // VS Code's own ranges serialize as lists.
    this.#range = { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
  }

  /** The text may have been saved between the offer and the run. */
  noteSaving(): void {
    this.#isSaved = !this.document.isDirty && this.document.getText() === this.#text;
  }

  offers(project: Project): Promise<Wire.Offers> {
    const { uri, isUntitled, languageId } = this.document;
    const file = isUntitled ? null : uri.fsPath;
    return project.request("actions/offers", { file, language: languageId, document: this.#text, range: this.#range });
  }

  /** Makes the edit that a completed run asks for. Returns the reason if it was not made. */
  async apply(project: Project, runId: string): Promise<string | undefined> {
    // VS Code closes a document that is not shown, as one from the explorer is not.
    const { isClosed, isUntitled, uri } = this.document;
    const document = isClosed && !isUntitled && !this.#wasShown ? await vscode.workspace.openTextDocument(uri) : this.document;
    const before = { document: this.#text, range: this.#range, saved: this.#isSaved };
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const [current, version] = [document.getText(), document.version];
      if (document.isClosed) return "the buffer was closed";
      if (current.length > MAX_CHARACTERS) return "the buffer is too large";
      const { edit, reason } = await project.request("run/edit", { runId, ...before, current });
      if (document.version !== version || document.isClosed) continue;
      if (!edit) return reason ?? "there is nothing to apply";

      const { start, end } = edit.range;
      const change = new vscode.WorkspaceEdit();
      change.replace(document.uri, new vscode.Range(start.line, start.character, end.line, end.character), edit.newText);
      // VS Code turns an edit down if the text has changed on its way.
      if (await vscode.workspace.applyEdit(change)) return undefined;
      if (document.version === version) break;
    }
    return "the editor did not take the edit";
  }
}
