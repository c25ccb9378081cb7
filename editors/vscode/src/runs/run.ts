// What is known of a run, from its events or from its record.

import { stripVTControlCharacters } from "node:util";

import type { Snapshot } from "../buffer.js";
import type { Wire } from "../client.js";
import type { Project } from "../project.js";

/** A step keeps only the end of a longer output. */
const MAX_CHARACTERS = 1_000_000;

export type Approval = Extract<Wire.Event, { type: "approvalAsked" }>;

export function asText(output: unknown): string {
  return typeof output === "string" ? output : output === null ? "" : JSON.stringify(output, null, 2);
}

export class Step {
  readonly run: Run;
  readonly id: string;
  readonly label: string;
  report: Wire.StepReport | undefined;
  #transcript = "";

  constructor(run: Run, id: string, label: string, { attempt, item }: Pick<Wire.StepReport, "attempt" | "item">) {
    this.run = run;
    this.id = id;
    this.label = [label, typeof item === "number" && `item ${item + 1}`, attempt > 1 && `attempt ${attempt}`].filter(Boolean).join(", ");
  }

  add(text: string): void {
    this.#transcript += text;
    if (this.#transcript.length > 2 * MAX_CHARACTERS) this.#transcript = `[…]\n${this.#transcript.slice(-MAX_CHARACTERS)}`;
  }

  get text(): string {
    const turns = this.report?.conversation?.turns?.map(({ user, answer }) => quoted(user) + (answer ?? "")).join("");
    const said = this.#transcript || turns || asText(this.report?.output ?? null);
    return stripVTControlCharacters([said.trim(), this.report?.error].filter(Boolean).join("\n\n"));
  }
}

function quoted(message: string): string {
  return `\n\n${message.trim().replaceAll(/^/gm, "> ")}\n\n`;
}

export class Run {
  readonly project: Project;
  readonly id: string;
  action = "";
  label = "";
  context: Wire.Context = { kind: "project" };
  status: Wire.Status | "queued" = "running";
  startedAt = Date.now();
  endedAt: number | undefined;
  /** Whether it is under way in our server. */
  isLive = false;
  /** The text that its output may be applied to. */
  snapshot: Snapshot | undefined;
  readonly steps = new Map<string, Step>();
  readonly approvals = new Map<number, Approval>();
  questions: Wire.Question[] = [];
  /** The step that waits for the person's next message. */
  listening: Step | undefined;

  constructor(project: Project, id: string) {
    this.project = project;
    this.id = id;
  }

  get needsAnswer(): boolean {
    return this.approvals.size > 0 || this.questions.length > 0 || this.listening !== undefined || this.status === "waiting";
  }

  get text(): string {
    const steps = [...this.steps.values()];
    return steps.length === 1 ? steps[0]!.text : steps.map(({ label, text }) => `── ${label}\n${text}\n`).join("\n");
  }

  hear(event: Wire.Event, stepId: string): void {
    const step = this.steps.get(stepId);
    switch (event.type) {
      case "queued":
      case "started":
        this.status = event.type === "queued" ? "queued" : "running";
        this.isLive = true;
        this.endedAt = undefined;
        this.questions = [];
        break;
      case "stepStarted":
        this.steps.set(stepId, new Step(this, stepId, event.label, event));
        break;
      case "userTurn":
        this.listening = undefined;
        step?.add(quoted(event.text));
        break;
      case "output":
        step?.add(event.text);
        break;
      case "toolCall":
        step?.add(`\n[${event.name}]\n`);
        break;
      case "approvalAsked":
        this.approvals.set(event.id, event);
        break;
      case "approvalWithdrawn":
        this.approvals.delete(event.id);
        break;
      case "waitingForInput":
        this.listening = step;
        break;
      case "questionAsked":
        this.questions.push({ id: event.id, text: event.text, options: event.options ?? [] });
        break;
      case "stepEnded":
        if (step) step.report = event.step;
        if (this.listening === step) this.listening = undefined;
        break;
      case "runEnded":
        this.end(event.report.status, event.report.questions);
        this.endedAt = Date.now();
        break;
    }
  }

  end(status: Wire.Status, questions: Wire.Question[] = []): void {
    this.status = status;
    this.questions = questions;
    this.isLive = false;
    this.listening = undefined;
    this.approvals.clear();
  }

  /** Adds the steps that ran before this window was opened, or in another process. */
  async load(): Promise<void> {
    const record = await this.project.request("history/get", { runId: this.id });
    // The action may be gone by now.
    const popup = await this.project.request("actions/popup", { action: this.action, context: this.context }).catch(() => undefined);
    const labels = new Map([popup, ...(popup?.links ?? []), ...(popup?.steps ?? [])].map((it) => [it?.id, it?.label]));
    for (const [index, report] of record.steps.entries()) {
      const id = report.id ?? String(index);
      const step = this.steps.get(id) ?? new Step(this, id, labels.get(report.action) ?? report.action, report);
      step.report = report;
      this.steps.set(id, step);
    }
    if (!this.isLive) this.end(record.status, record.questions);
  }
}
