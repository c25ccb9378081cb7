// One attempt at a step, with what was said and printed in it.

import type { Wire } from "../contract.js";
import { asText, withMarks } from "../format.js";

/** An attempt keeps only the end of a longer transcript. */
const MAX_CHARACTERS = 200_000;
const MAX_GIST_CHARACTERS = 120;

export interface Entry {
  kind: Wire.Channel | "user" | "reasoning" | "note" | "gap";
  text: string;
}

export type Start = Extract<Wire.Event, { type: "stepStarted" }>;

export function entriesOf(turns: Wire.Turn[]): Entry[] {
  return turns.flatMap(({ user, answer }): Entry[] => [{ kind: "user", text: user }, { kind: "answer", text: answer ?? "" }]);
}

export class Attempt {
  readonly id: string;
  readonly start: Start;
  startedAt: number;
  endedAt: number | undefined;
  status: Wire.StepStatus | "running" | "waiting" | "interrupted" = "running";
  report: Wire.StepReport | undefined;
  entries: Entry[] = [];
  /** What it has used so far, until its report says. */
  #usages: Wire.Usage[] = [];
  #characters = 0;
  #hasMissedOutput = false;
  /** A whole answer can arrive before its pieces, which then take its place. */
  #wholeAnswer: Entry | undefined;

  constructor(id: string, start: Start, startedAt: number) {
    this.id = id;
    this.start = start;
    this.startedAt = startedAt;
  }

  get usages(): Wire.Usage[] {
    return this.report?.usage ? [this.report.usage] : this.#usages;
  }

  hear(event: Wire.Event): void {
    switch (event.type) {
      case "output":
        if (event.channel === "answer" && this.#wholeAnswer) this.entries = this.entries.filter((it) => it !== this.#wholeAnswer);
        return this.#add(event.channel, event.text);
      case "reasoning":
        return this.#add("reasoning", event.text);
      case "userTurn":
        this.#wholeAnswer = undefined;
        return this.#add("user", event.text);
      case "toolCall":
        return this.#add("note", withMarks(`${event.name} ${gist(event.input)}`));
      case "toolResult":
        return event.outcome === "completed" ? undefined : this.#add("note", event.outcome);
      case "filesChanged":
        return this.#add("note", `changed ${event.files.join(", ")}`);
      case "commitMade":
        return this.#add("note", `commit ${event.commit.id.slice(0, 8)} ${event.commit.subject}`);
      case "usage":
        return void this.#usages.push(event.usage);
      case "stepEnded":
        return this.#end(event.step);
    }
  }

  /** Some agents send no pieces of an answer, and only the whole. */
  completeTurn(answer: string | null | undefined): void {
    const said = this.entries.findLast(({ kind }) => kind === "user" || kind === "answer");
    if (said?.kind !== "user" || !answer) return;
    this.#wholeAnswer = { kind: "answer", text: answer };
    this.entries.push(this.#wholeAnswer);
  }

  miss(): void {
    this.#hasMissedOutput = true;
    if (this.entries.at(-1)?.kind !== "gap") this.entries.push({ kind: "gap", text: "" });
  }

  #end(report: Wire.StepReport): void {
    this.report = report;
    this.status = report.status;
    this.startedAt = Date.parse(report.startedAt);
    this.endedAt = this.startedAt + report.durationMs;
    const hasSaidAnything = this.entries.some(({ kind }) => kind !== "note" && kind !== "gap");
    // The end of an output matters most, and the report has that.
    if (hasSaidAnything && !this.#hasMissedOutput) return this.completeTurn(report.conversation?.turns?.at(-1)?.answer);

    this.entries = report.truncated ? [{ kind: "gap", text: "" }] : [];
    this.#characters = 0;
    const turns = report.conversation?.turns;
    const recorded = turns?.length ? entriesOf(turns) : [{ kind: "stdout" as const, text: outputOf(this.start.kind, report) }];
    for (const { kind, text } of recorded) this.#add(kind, text);
  }

  #add(kind: Entry["kind"], text: string): void {
    if (text === "") return;
    const last = this.entries.at(-1);
    if (last?.kind === kind && kind !== "user" && kind !== "note") last.text += text;
    else this.entries.push({ kind, text });
    this.#characters += text.length;
    if (this.#characters > 2 * MAX_CHARACTERS) this.#dropStart();
  }

  #dropStart(): void {
    const kept: Entry[] = [];
    let room = MAX_CHARACTERS;
    for (const { kind, text } of this.entries.toReversed()) {
      if (room <= 0) break;
      kept.push({ kind, text: text.slice(-room) });
      room -= text.length;
    }
    this.entries = [{ kind: "gap", text: "" }, ...kept.toReversed()];
    this.#characters = MAX_CHARACTERS;
  }
}

/** A tool's input without its keys and quotes, such as just the command or the path. */
function gist(input: unknown): string {
  const parts = typeof input === "object" && input !== null ? Object.values(input) : [input];
  const text = parts.map(asText).join(" ").replaceAll(/\s+/g, " ");
  return text.length > MAX_GIST_CHARACTERS ? `${text.slice(0, MAX_GIST_CHARACTERS)}…` : text;
}

function outputOf(kind: Wire.Kind, { output }: Wire.StepReport): string {
  if (kind !== "ask" || typeof output !== "object" || output === null) return asText(output);
  const { approved, choice, text } = output as { approved: boolean; choice?: string; text?: string };
  return [choice ?? (approved ? "Yes" : "No"), text].filter(Boolean).join(": ");
}
