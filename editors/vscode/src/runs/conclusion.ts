// What happens when a run ends that this window has started.

import type { Snapshot } from "../buffer.js";
import { TransportError } from "../client.js";
import type { Wire } from "../client.js";
import { titleOf } from "../../web/format.js";
import { complain, warn } from "../messages.js";
import type { Panels } from "./panels.js";
import type { RunRef, Runs } from "./runs.js";

/** Edits are made one by one, or those of several selections would keep overtaking each other. */
let lastEdit: Promise<unknown> = Promise.resolve();

/** Applies a run's output to its text, or says that it has failed. */
export async function conclude(runs: Runs, panels: Panels, run: RunRef, label: string, snapshot?: Snapshot): Promise<void> {
  const report = await end(runs, run);
  const listed = runs.find(run);
  const title = listed ? titleOf(listed) : label;
  if (report?.status === "completed" && report.proposal && snapshot) {
    const edit = lastEdit.then(() => snapshot.apply(run.project, run.runId));
    lastEdit = edit.catch(() => undefined);
    const obstacle = await edit;
    if (!obstacle) return;
    panels.open(run, { preserveFocus: true });
    await warn(`${title}: the output was not applied, since ${obstacle}.`);
  } else if ((report?.status === "failed" || report?.status === "okButNotAfter") && !panels.isVisible(run.runId)) {
    if (await complain(`${title} has failed.`, "Open")) panels.open(run);
  }
}

/** The last report, past every wait for an answer. There is none if the server has gone. */
async function end(runs: Runs, run: RunRef): Promise<Wire.Report | undefined> {
  try {
    for (;;) {
      const changed = runs.changed();
      const report = await run.project.request("run/wait", { runId: run.runId });
      if (report.status !== "waiting") return report;
      await changed;
      while (runs.find(run)?.status === "waiting") await runs.changed();
    }
  } catch (error) {
    if (error instanceof TransportError) return undefined;
    throw error;
  }
}
