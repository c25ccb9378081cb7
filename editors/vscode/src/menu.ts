// The list of actions for what a person has selected.

import * as vscode from "vscode";

import { Snapshot } from "./buffer.js";
import type { Wire } from "./client.js";
import { withoutIcons } from "./messages.js";
import type { Project } from "./project.js";

/** An action, and what it would run on. */
export interface Choice {
  action: Wire.MenuEntry;
  context: Wire.Context;
  snapshot?: Snapshot;
}

/** An action with an error stays in the menu, with the reason. */
async function listed(project: Project, context: Wire.Context, snapshot?: Snapshot): Promise<Choice[]> {
  const { actions } = await project.request("actions/list", { context, all: true });
  const shown = actions.filter(({ blocker }) => blocker !== "hidden" && blocker !== "does-not-apply");
  return shown.map((action) => ({ action, context, snapshot }));
}

/** A run on a card that is busy waits for its turn. */
export function canStart({ available, blocker }: Wire.MenuEntry): boolean {
  return available || blocker === "busy";
}

export function forProject(project: Project): Promise<Choice[]> {
  return listed(project, { kind: "project" });
}

/** The actions that ask for this text, and those that fit its card or file like anything else. */
export async function forText(project: Project, snapshot: Snapshot): Promise<{ offered: Choice[]; others: Choice[] }> {
  const { contexts, offers } = await snapshot.offers(project);
  const all = offers.map(({ action, context }) => ({ action, context: contexts[context]!, snapshot }));
  // Whoever has selected text most likely means that.
  const rank = ({ context }: Choice): number => (context["selection"] ? 0 : 1);
  const offered = all.toSorted((a, b) => rank(a) - rank(b));
  const [widest] = contexts;
  return { offered, others: widest ? await listed(project, widest, snapshot) : [] };
}

export async function forPaths(project: Project, uris: vscode.Uri[]): Promise<Choice[]> {
  const stats = await Promise.all(uris.map((uri) => vscode.workspace.fs.stat(uri)));
  const files = uris.filter((_, index) => !(stats[index]!.type & vscode.FileType.Directory));
  if (files.length === 0) return listed(project, { kind: "folder", paths: uris.map((uri) => uri.fsPath) });
  if (files.length < uris.length) throw new Error("Select either files or folders.");

  const snapshot = files.length === 1 ? await wholeText(files[0]!) : undefined;
  if (!snapshot) return listed(project, { kind: "file", paths: files.map((uri) => uri.fsPath) });
  const { offered, others } = await forText(project, snapshot);
  return [...offered.filter(({ context }) => context.kind !== "selection"), ...others];
}

async function wholeText(uri: vscode.Uri): Promise<Snapshot | undefined> {
  // A binary file cannot be opened, and has actions all the same.
  const document = await vscode.workspace.openTextDocument(uri).then(undefined, () => undefined);
  if (!document) return undefined;
  const { end } = document.lineAt(document.lineCount - 1).range;
  return Snapshot.of(document, { start: end, end });
}

interface Item extends vscode.QuickPickItem {
  choice?: Choice;
}

const CHOOSE_AGENT = { iconPath: new vscode.ThemeIcon("settings"), tooltip: "Choose the agent" };

function items(choices: Choice[]): Item[] {
  const byAction = [...Map.groupBy(choices, ({ action }) => action.id).values()];
  const best = new Set(byAction.map((all) => all.find(({ action }) => canStart(action)) ?? all[0]!));
  const item = (choice: Choice): Item => {
    const { label, description, reason, available, kind } = choice.action;
    return {
      label: `${available ? "" : "$(circle-slash) "}${withoutIcons(label)}`,
      description: withoutIcons(reason ?? description),
      buttons: kind === "agent" ? [CHOOSE_AGENT] : [],
      choice,
    };
  };
  const shown = choices.filter((choice) => best.has(choice));
  const isBroken = ({ action }: Choice): boolean => action.blocker === "disabled";
  const ordered = [...shown.filter((choice) => !isBroken(choice)), ...shown.filter(isBroken)];
  const byKind = Map.groupBy(ordered, (choice) => (isBroken(choice) ? "with errors" : choice.context.kind));
  return [...byKind].flatMap(([label, group]) => [{ label, kind: vscode.QuickPickItemKind.Separator }, ...group.map(item)]);
}

/** Lets a person pick one. An action that is in the list twice gets the first context that it can run in. */
export function pick(choices: Choice[]): Promise<{ choice: Choice; asksForAgent: boolean } | undefined> {
  const menu = vscode.window.createQuickPick<Item>();
  menu.placeholder = choices.length > 0 ? "Run an action" : "No action fits here";
  menu.matchOnDescription = true;
  menu.items = items(choices);
  return new Promise((resolve) => {
    const close = (item: Item | undefined, asksForAgent = false): void => {
      resolve(item?.choice && { choice: item.choice, asksForAgent });
      menu.dispose();
    };
    menu.onDidAccept(() => close(menu.selectedItems[0]));
    menu.onDidTriggerItemButton(({ item }) => close(item, true));
    menu.onDidHide(() => close(undefined));
    menu.show();
  });
}
