// The md2-actions program: where it is, and the commands that need no open project.

import { execFile } from "node:child_process";

import * as vscode from "vscode";

import { RefusedError } from "./client.js";
import type { Wire } from "./client.js";

export const PROGRAM_SETTING = "md2-actions.program";

export class MissingProgramError extends Error {
  constructor(cause: string) {
    super(`The md2-actions program does not run (${cause}). In a checkout of md2-actions, \`cargo install --locked --path .\` installs it.`);
  }
}

export function program(): string {
  return vscode.workspace.getConfiguration().get<string>(PROGRAM_SETTING) || "md2-actions";
}

export async function locateProgram(): Promise<void> {
  const [file] = (await vscode.window.showOpenDialog({ title: "Where is the md2-actions program?" })) ?? [];
  if (file) await vscode.workspace.getConfiguration().update(PROGRAM_SETTING, file.fsPath, vscode.ConfigurationTarget.Global);
}

export async function openProgramSetting(): Promise<void> {
  // The setting belongs to the machine, so a remote window has it only on its Remote tab.
  const command = vscode.env.remoteName ? "workbench.action.openRemoteSettings" : "workbench.action.openGlobalSettings";
  await vscode.commands.executeCommand(command, { query: PROGRAM_SETTING });
}

/** The root of the project that each file or folder lies in, if it lies in one. */
export async function findRoots(paths: string[]): Promise<(string | null)[]> {
  // A command line has a limit, which on Windows is 32,000 characters.
  const PATHS_AT_ONCE = 100;
  const roots: (string | null)[] = [];
  for (let start = 0; start < paths.length; start += PATHS_AT_ONCE) {
    const found = await call<{ roots: (string | null)[] }>(["root", "--", ...paths.slice(start, start + PATHS_AT_ONCE)]);
    roots.push(...found.roots);
  }
  return roots;
}

export async function initProject(folder: string): Promise<void> {
  await call(["-C", folder, "init"]);
}

function call<Result>(args: string[]): Promise<Result> {
  return new Promise((resolve, reject) => {
    execFile(program(), ["--json", ...args], { windowsHide: true }, (error, stdout) => {
      try {
        const printed = JSON.parse(stdout) as Result & { diagnostics?: Wire.Diagnostic[] };
        if (error && printed.diagnostics) reject(new RefusedError(printed.diagnostics));
        else resolve(printed);
      } catch {
        reject(new MissingProgramError(error?.code === "ENOENT" ? `there is no \`${program()}\`` : (error?.message ?? "it printed no JSON")));
      }
    });
  });
}
