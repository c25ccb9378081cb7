// Cancelling and resuming, from a row, the palette or a panel.

import * as vscode from "vscode";

import { titleOf } from "../../web/format.js";
import { warn, withoutIcons } from "../messages.js";
import type { RunRef, Runs } from "./runs.js";

/** A second cancel changes nothing: only `force` stops a `finally`. */
export async function cancel(runs: Runs, run: RunRef, force = false): Promise<void> {
  const { project, runId } = run;
  if (runs.isCancelling(runId) && !force) return;
  const stop = async () => {
    const { warnings: before = [] } = await project.request("history/get", { runId });
    await project.request("run/cancel", { runId, force });
    const { warnings = [] } = await project.request("run/wait", { runId });
    return warnings.filter(({ message }) => !before.some((known) => known.message === message));
  };
  const listed = runs.find(run);
  for (const { message } of await runs.whileCancelling(runId, stop())) void warn(`${listed ? titleOf(listed) : runId}: ${message}`);
}

/** Returns whether the run goes on. If its finished steps no longer fit, the person chooses how. */
export async function resume({ project, runId }: RunRef): Promise<boolean> {
  await project.catchUp();
  const { reason, from } = await project.request("run/obstacle", { runId });
  const how = reason ? await chooseWay(reason, from) : {};
  if (how) await project.request("run/resume", { runId, interactive: true, ...how });
  return how !== undefined;
}

async function chooseWay(reason: string, from?: string | null): Promise<{ from?: string; keep?: boolean } | undefined> {
  const ways = [
    ...(from ? [{ label: withoutIcons(`Run ${from} and all after it again`), how: { from } }] : []),
    { label: "Take the finished steps as they are, and run the rest", how: { keep: true } },
  ];
  return (await vscode.window.showQuickPick(ways, { title: `Resume, though ${reason}?`, placeHolder: "How should it go on?", ignoreFocusOut: true }))?.how;
}
