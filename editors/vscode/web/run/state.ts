// What is known of a run, from the server's news.

import type { Wire } from "../contract.js";
import { asText } from "../format.js";
import { Attempt } from "./attempt.js";

export type Opened = Extract<Wire.News, { type: "opened" }>;
export type Asked = Extract<Wire.News, { type: "asked" }>;

export class RunState {
  readonly opened: Opened;
  status: Wire.Status;
  report: Wire.Report | undefined;
  warnings: Wire.Diagnostic[] = [];
  /** In the order of their starts. */
  readonly attempts: Attempt[] = [];
  readonly asked = new Map<string, Asked>();
  /** The attempt that a person talks to. */
  session: Attempt | undefined;
  readonly #byId = new Map<string, Attempt>();
  readonly #knownStarts: Map<string, number>;

  constructor(opened: Opened) {
    this.opened = opened;
    this.status = opened.run.status;
    this.#knownStarts = new Map(opened.running.map(({ id, startedAt }) => [id, Date.parse(startedAt)]));
  }

  get turn(): Wire.Question | undefined {
    return [...this.asked.values()].find(({ question }) => question.kind === "turn")?.question;
  }

  get startedAt(): number {
    return Date.parse(this.opened.run.startedAt);
  }

  /** The time up to which the timeline goes. */
  get now(): number {
    return this.status === "running" ? Date.now() : this.attempts.reduce((last, it) => Math.max(last, it.endedAt ?? it.startedAt), this.startedAt);
  }

  /** The run's output, if it is not simply that of one attempt. */
  get result(): string | undefined {
    const text = this.status === "completed" ? asText(this.report?.output) : "";
    return text && !this.attempts.some(({ report }) => report?.output === this.report?.output) ? text : undefined;
  }

  /** The attempt that a person most likely wants to see. */
  get focus(): Attempt | undefined {
    const { attempts, report } = this;
    if (this.session?.status === "running") return this.session;
    return (
      attempts.findLast(({ id }) => id === report?.failedStep) ??
      attempts.findLast(({ status, entries }) => status === "running" && entries.length > 0) ??
      attempts.findLast((it) => report?.output && it.report?.output === report.output) ??
      attempts.findLast(({ entries }) => entries.length > 0) ??
      attempts.at(-1)
    );
  }

  hear(news: Exclude<Wire.News, Opened>): void {
    switch (news.type) {
      case "event":
        return this.#hearEvent(news.event);
      case "asked":
        if (news.question.kind === "turn") this.session?.completeTurn(news.question.text);
        return void this.asked.set(news.question.id, news);
      case "closed":
        return void this.asked.delete(news.id);
      case "gap":
        for (const attempt of this.attempts) if (attempt.status === "running") attempt.miss();
    }
  }

  #hearEvent(event: Wire.Event): void {
    switch (event.type) {
      case "started":
        this.status = "running";
        this.warnings = event.warnings;
        return;
      case "stepStarted": {
        const id = event.id || `#${this.attempts.length}`;
        const attempt = new Attempt(id, event, this.#knownStarts.get(id) ?? Date.now());
        this.#byId.set(id, attempt);
        this.attempts.push(attempt);
        return;
      }
      case "stepEnded":
        // The steps of an old journal have no ids.
        return (event.step.id ? this.#byId.get(event.step.id) : this.attempts.at(-1))?.hear(event);
      case "runEnded":
        return this.#stop(event.report);
      case "userTurn":
        if (event.live) this.session = this.#byId.get(event.stepId ?? "");
    }
    if ("stepId" in event) (event.stepId ? this.#byId.get(event.stepId) : this.attempts.at(-1))?.hear(event);
  }

  #stop(report: Wire.Report): void {
    this.report = report;
    this.status = report.status;
    this.warnings = report.warnings ?? [];
    for (const attempt of this.attempts) {
      if (attempt.status === "running") attempt.status = report.status === "waiting" ? "waiting" : "interrupted";
    }
  }
}
