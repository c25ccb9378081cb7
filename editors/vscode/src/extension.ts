// Puts the parts together, and registers the commands.

import * as vscode from "vscode";

import { canResume, isUnfinished, needOf, statusWords, titleOf } from "../web/format.js";
import { LanguageServer } from "./language.js";
import { Launcher } from "./launch.js";
import type { CodeActionPick } from "./launch.js";
import { inBackground, tell, withoutIcons } from "./messages.js";
import { PROGRAM_SETTING } from "./program.js";
import { Projects } from "./projects.js";
import { cancel, resume } from "./runs/controls.js";
import { Drafts } from "./runs/drafts.js";
import { showNotices } from "./runs/notices.js";
import { Panels } from "./runs/panels.js";
import { Runs } from "./runs/runs.js";
import type { Run } from "./runs/runs.js";
import { RunsView } from "./runs/view.js";
import { Tests } from "./tests.js";
import { Texts } from "./texts.js";
import { Webviews } from "./webviews.js";

let stopAll: (() => Promise<unknown>) | undefined;

// The manifest keeps this from being called in an untrusted workspace.
export function activate({ subscriptions, extensionUri, workspaceState }: vscode.ExtensionContext): void {
  const runs = new Runs();
  const texts = new Texts();
  const tests = new Tests();
  const language = new LanguageServer();
  const webviews = new Webviews(extensionUri);
  const panels = new Panels(webviews, { runs, texts, drafts: new Drafts(workspaceState) });
  const countProjects = (): void => void vscode.commands.executeCommand("setContext", "md2-actions.hasProject", projects.all.length > 0);
  const projects = new Projects({
    added() {
      language.start();
      countProjects();
    },
    connected(project, connection) {
      connection.on("catalog/changed", () => inBackground(tests.refresh(project)));
      inBackground(Promise.all([runs.follow(project, connection), tests.refresh(project)]));
      panels.connected(project, connection);
    },
    disconnected(project) {
      runs.forget(project);
      panels.disconnected(project);
    },
    removed(project) {
      runs.forget(project);
      panels.close(project);
      tests.remove(project);
      countProjects();
    },
  });
  const launcher = new Launcher(projects, runs, panels, webviews);

  const stop = (): Promise<unknown> => Promise.all([language.stop(), ...projects.all.map((project) => project.disconnect())]);
  const restart = async (): Promise<void> => {
    await stop();
    await projects.discover();
    if (projects.all.length > 0) language.start();
  };
  stopAll = stop;

  subscriptions.push(
    tests.register(),
    texts.register(),
    projects.watch(),
    panels.restore((root) => projects.at(root)),
    new RunsView(runs).register(),
    showNotices(runs, panels),
    command("pick", () => launcher.fromPalette()),
    command("pickInEditor", () => launcher.fromEditor()),
    command("pickInExplorer", (clicked: vscode.Uri, selected?: vscode.Uri[]) => launcher.fromExplorer(clicked, selected)),
    command("run", (pick: CodeActionPick) => launcher.fromCodeAction(pick)),
    command("setUp", async () => (await projects.setUp()) && launcher.fromPalette()),
    command("restart", restart),
    runCommand(runs, "open", () => true, async (run) => panels.open(run)),
    runCommand(runs, "answer", ({ questions }) => questions.length > 0, async (run) => panels.open(run)),
    runCommand(runs, "cancel", ({ status }) => isUnfinished(status), (run) => cancel(runs, run)),
    runCommand(runs, "resume", ({ status }) => canResume(status), async (run) => (await resume(run)) && panels.open(run)),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration(PROGRAM_SETTING) && inBackground(restart())),
  );
  inBackground(projects.discover());
}

export async function deactivate(): Promise<void> {
  await stopAll?.();
}

function command<Args extends unknown[]>(name: string, handle: (...args: Args) => Promise<unknown>): vscode.Disposable {
  return vscode.commands.registerCommand(`md2-actions.${name}`, (...args: Args) => inBackground(handle(...args)));
}

/** A command for a run, which a row or a link names. From the palette, it asks which of those that `fit` is meant. */
function runCommand(runs: Runs, name: string, fits: (run: Run) => boolean, handle: (run: Run) => Promise<unknown>): vscode.Disposable {
  return command(name, async (named?: Run | string) => {
    const runId = typeof named === "string" ? named : named?.runId;
    const fitting = runs.all.filter((run) => fits(run) && (runId === undefined || run.runId === runId));
    if (fitting.length === 0) return runId ?? tell("No run is in a state for that.");
    if (runId !== undefined) return handle(fitting[0]!);

    const items = fitting.map((run) => ({
      label: withoutIcons(titleOf(run)),
      description: `${run.questions.length > 0 ? needOf(run.questions) : statusWords(run.status)} · ${new Date(run.startedAt).toLocaleString()}`,
      detail: withoutIcons(run.title ?? ""),
      run,
    }));
    const item = await vscode.window.showQuickPick(items, { placeHolder: "Which run?" });
    return item && handle(item.run);
  });
}
