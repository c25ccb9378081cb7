// Notifications, and text that must not be taken for VS Code's own markup.

import * as vscode from "vscode";

import { RefusedError } from "./client.js";
import { MissingProgramError, locateProgram, openProgramSetting } from "./program.js";

/** A notification would make `[text](command:…)` a link that runs a command. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

/** A quick pick or the status bar would draw `$(name)` as an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll(/\$\([\w~-]+\)/g, "\\$&");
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

export function explain(error: unknown): string {
  if (!(error instanceof RefusedError)) return error instanceof Error ? error.message : String(error);
  return error.diagnostics.map((it) => [it.field, it.message, it.help].filter(Boolean).join(": ")).join("; ");
}

/** Lets work go on that nobody waits for, and shows its failure. */
export function inBackground(work: PromiseLike<unknown>): void {
  work.then(undefined, async (error: unknown) => {
    const buttons = error instanceof MissingProgramError ? ["Locate It…", "Open Settings"] : [];
    const button = await complain(explain(error), ...buttons);
    if (button) inBackground(button === "Open Settings" ? openProgramSetting() : locateProgram());
  });
}
