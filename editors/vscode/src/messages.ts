// Notifications, and text that must not be taken for VS Code's own markup.

import * as vscode from "vscode";

import { RefusedError } from "./client.js";

/** A notification would make `[text](command:…)` a link that runs a command. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

/** A quick pick or the status bar would draw `$(name)` as an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll(/\$\([\w~-]+\)/g, "\\$&");
}

/** Whether a notification shows this text whole, and as it is. */
export function fitsNotification(text: string): boolean {
  return text.length <= 200 && !/\p{C}|\]\(| {2}/u.test(text);
}

export async function tell<Button extends string>(text: string, ...buttons: Button[]): Promise<Button | undefined> {
  return vscode.window.showInformationMessage(withoutLinks(text), ...buttons);
}

export async function warn<Button extends string>(text: string, ...buttons: Button[]): Promise<Button | undefined> {
  return vscode.window.showWarningMessage(withoutLinks(text), ...buttons);
}

export async function complain<Button extends string>(text: string, ...buttons: Button[]): Promise<Button | undefined> {
  return vscode.window.showErrorMessage(withoutLinks(text), ...buttons);
}

export class MissingProgramError extends Error {}

export function explain(error: unknown): string {
  if (!(error instanceof RefusedError)) return error instanceof Error ? error.message : String(error);
  return error.diagnostics.map((it) => [it.field, it.message, it.help].filter(Boolean).join(": ")).join("; ");
}

/** Lets work go on that nobody waits for, and shows its failure. */
export function inBackground(work: PromiseLike<unknown>): void {
  work.then(undefined, async (error: unknown) => {
    const buttons = error instanceof MissingProgramError ? ["Open Settings"] : [];
    if (await complain(explain(error), ...buttons)) {
      await vscode.commands.executeCommand("workbench.action.openSettings", "md2-actions.program");
    }
  });
}
