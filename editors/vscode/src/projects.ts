// The workspace folders that are in use as projects.

import * as vscode from "vscode";

import { Project, settingsTimes } from "./project.js";
import type { ProjectListener } from "./project.js";

export class Projects {
  readonly #byFolder = new Map<string, Project>();
  readonly #listener: ProjectListener;

  constructor(listener: ProjectListener) {
    this.#listener = listener;
  }

  get all(): Project[] {
    return [...this.#byFolder.values()];
  }

  /** Starts each folder that has a settings file. Any other starts when an action is asked for. */
  async discover(): Promise<void> {
    const start = async (folder: vscode.WorkspaceFolder): Promise<void> => {
      if ((await settingsTimes(folder)).length > 0) await this.#of(folder).connect();
    };
    await Promise.all((vscode.workspace.workspaceFolders ?? []).map(start));
  }

  /** The project that holds this file, or else the only one, or else the one that a person picks. */
  async around(uri: vscode.Uri | undefined): Promise<Project | undefined> {
    const folders = vscode.workspace.workspaceFolders ?? [];
    const folder =
      (uri && vscode.workspace.getWorkspaceFolder(uri)) ??
      (folders.length === 1 ? folders[0] : await vscode.window.showWorkspaceFolderPick());
    return folder && this.#of(folder);
  }

  async remove(folder: vscode.WorkspaceFolder): Promise<Project | undefined> {
    const project = this.#byFolder.get(folder.uri.toString());
    this.#byFolder.delete(folder.uri.toString());
    await project?.stop();
    return project;
  }

  #of(folder: vscode.WorkspaceFolder): Project {
    const project = this.#byFolder.get(folder.uri.toString()) ?? new Project(folder, this.#listener);
    this.#byFolder.set(folder.uri.toString(), project);
    void vscode.commands.executeCommand("setContext", "md2-actions.isActive", true);
    return project;
  }
}
