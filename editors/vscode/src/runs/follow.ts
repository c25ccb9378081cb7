// Reacts to the events of runs.

import { setImmediate } from "node:timers/promises";

import type { Wire } from "../client.js";
import { complain, inBackground, warn } from "../messages.js";
import type { Project } from "../project.js";
import type { Texts } from "../texts.js";
import type { Dialogue } from "./dialogue.js";
import { asText } from "./run.js";
import type { Run } from "./run.js";
import type { Runs } from "./runs.js";

export class Follower {
  readonly #runs: Runs;
  readonly #texts: Texts;
  readonly #dialogue: Dialogue;

  constructor(runs: Runs, texts: Texts, dialogue: Dialogue) {
    this.#runs = runs;
    this.#texts = texts;
    this.#dialogue = dialogue;
  }

  hear(project: Project, { runId, step, event }: Wire.RunEvent): void {
    const run = this.#runs.get(project, runId);
    run.hear(event, step ?? "");
    this.#texts.changed();
    if (event.type === "output" || event.type === "reasoning") return;
    this.#runs.changed();
    inBackground(this.#react(run, event));
  }

  async #react(run: Run, event: Wire.Event): Promise<void> {
    // Whoever started the run has yet to give it its label, if this event came with the run's id.
    await setImmediate();
    switch (event.type) {
      case "started":
        for (const { message } of event.warnings) inBackground(warn(`${run.label}: ${message}`));
        return;
      case "approvalAsked":
        return this.#dialogue.approve(run, event);
      case "waitingForInput":
        return this.#dialogue.invite(run);
      case "questionAsked":
        // So the question outlives this window. It is refused if the run has just ended.
        await run.project.request("run/postpone", { runId: run.id }).catch(() => undefined);
        return this.#dialogue.ask(run, event);
      case "runEnded":
        return this.#conclude(run, event.report);
    }
  }

  async #conclude(run: Run, { status, output, proposal, error }: Wire.Report): Promise<void> {
    if (status === "completed") {
      const { snapshot } = run;
      run.snapshot = undefined;
      const obstacle = proposal && (snapshot ? await snapshot.apply(run.project, run.id) : "it was not started on an open text");
      if (proposal && !obstacle) return;
      if (obstacle) inBackground(warn(`${run.label}: the output was not applied, since ${obstacle}.`));
      const text = proposal?.text ?? asText(output);
      if (text.trim()) await this.#texts.show(`${run.id}/output`, `${run.label}.txt`, () => text);
    } else if (status !== "waiting" && status !== "cancelled") {
      if (await complain(`${run.label}: ${error ?? "failed"}`, "Show Output")) await this.#dialogue.show(run);
    }
  }
}
