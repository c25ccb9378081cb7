// The projects that the window has files of. The program says which one a file belongs to.

import { realpathSync } from "node:fs";
import * as path from "node:path";

import * as vscode from "vscode";

import { inBackground, tell, withoutIcons } from "./messages.js";
import { findRoots, initProject } from "./program.js";
import { Project, SETTINGS_FILES, isInside } from "./project.js";
import type { ProjectListener } from "./project.js";

/** Where it is worth asking for a project. */
const HINTS = `**/{${SETTINGS_FILES},MDLANG.md,filer-plugin.json,md2-actions-plugin.json,*.action.yaml,*.action.yml}`;
const NOT_SEARCHED = "**/{node_modules,.git,.md2-actions}/**";
const MAX_HINTS = 2000;
const SETTLE_MS = 200;

export interface ProjectsListener extends ProjectListener {
  added(project: Project): void;
  removed(project: Project): void;
}

export class Projects {
  /** By the root's real path. */
  readonly #byRoot = new Map<string, Project>();
  readonly #listener: ProjectsListener;

  constructor(listener: ProjectsListener) {
    this.#listener = listener;
  }

  get all(): Project[] {
    return [...this.#byRoot.values()];
  }

  /** Looks again whenever a project may have come, or its settings have changed. */
  watch(): vscode.Disposable {
    let timer: NodeJS.Timeout | undefined;
    const discoverSoon = (): void => {
      clearTimeout(timer);
      timer = setTimeout(() => inBackground(this.discover()), SETTLE_MS);
    };
    const hints = vscode.workspace.createFileSystemWatcher(HINTS);
    hints.onDidCreate(discoverSoon);
    hints.onDidChange(({ fsPath }) => SETTINGS_FILES.includes(path.basename(fsPath)) && discoverSoon());
    return vscode.Disposable.from(hints, vscode.workspace.onDidChangeWorkspaceFolders(discoverSoon));
  }

  /** Starts each project that the workspace has. Any other starts when an action is asked for. */
  async discover(): Promise<void> {
    for (const [root, project] of this.#byRoot) {
      if (folders().some((folder) => isInside(folder, project.root) || isInside(project.root, folder))) continue;
      this.#byRoot.delete(root);
      await project.disconnect();
      this.#listener.removed(project);
    }
    const files = await vscode.workspace.findFiles(HINTS, NOT_SEARCHED, MAX_HINTS);
    // With no hint, a missing program is nobody's concern.
    if (files.length > 0) await this.#nearest([...folders(), ...new Set(files.map(({ fsPath }) => path.dirname(fsPath)))]);
    // The language server marks what is wrong with settings, and a menu says so too.
    await Promise.allSettled(this.all.map((project) => project.catchUp()));
  }

  /** The project of these files. If they have none, it offers to set one up. */
  async of(uris: vscode.Uri[]): Promise<Project | undefined> {
    const found = new Set(await this.#nearest(uris.map(({ fsPath }) => fsPath)));
    if (found.size > 1) throw new Error("These files are not all in one project. Select those of one.");
    const [project] = found;
    return project ?? this.#offerSetUp(vscode.workspace.getWorkspaceFolder(uris[0]!));
  }

  /** The project of this text if it has one, or else the only one, or else the one that a person picks. */
  async around(uri: vscode.Uri | undefined): Promise<Project | undefined> {
    const [nearest] = uri?.scheme === "file" ? await this.#nearest([uri.fsPath]) : [];
    if (nearest) return nearest;
    await this.#nearest(folders());
    if (this.all.length <= 1) return this.all[0] ?? this.#offerSetUp(undefined);
    const items = this.all.map((project) => ({ label: withoutIcons(project.name), description: withoutIcons(project.root), project }));
    return (await vscode.window.showQuickPick(items, { placeHolder: "In which project?" }))?.project;
  }

  /** The project with this root. */
  at(root: string): Project {
    const real = realPath(root);
    const known = this.#byRoot.get(real);
    if (known) return known;
    const project = new Project(root, this.#listener);
    this.#byRoot.set(real, project);
    this.#listener.added(project);
    return project;
  }

  async setUp(folder?: vscode.WorkspaceFolder): Promise<Project | undefined> {
    const all = vscode.workspace.workspaceFolders ?? [];
    if (all.length === 0) throw new Error("Open a folder first.");
    const chosen = folder ?? (all.length === 1 ? all[0] : await vscode.window.showWorkspaceFolderPick());
    if (!chosen) return undefined;
    await initProject(chosen.uri.fsPath);
    const project = this.at(chosen.uri.fsPath);
    await project.catchUp();
    return project;
  }

  async #offerSetUp(folder: vscode.WorkspaceFolder | undefined): Promise<Project | undefined> {
    const button = await tell("There is no project of actions here. A starter has settings, an action and its test.", "Set One Up");
    return button && this.setUp(folder);
  }

  async #nearest(paths: string[]): Promise<(Project | undefined)[]> {
    return (await findRoots(paths)).map((root, index) => (root === null ? undefined : this.at(spelling(root, paths[index]!))));
  }
}

function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
}

function realPath(file: string): string {
  try {
    return realpathSync.native(file);
  } catch {
    return file;
  }
}

/** The folder `real` as it is spelt on the way up from `file`. VS Code takes two spellings for two files. */
function spelling(real: string, file: string): string {
  for (let folder = file; folder !== path.dirname(folder); folder = path.dirname(folder)) {
    if (realPath(folder) === real) return folder;
  }
  return real;
}
