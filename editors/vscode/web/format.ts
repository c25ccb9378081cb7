// Words for runs, which the pages and the rest of the extension share.

import type { Wire } from "./contract.js";

const NEEDS: Record<Wire.QuestionKind, string> = { approval: "needs an approval", question: "has a question", turn: "waits for your message" };

/** What it runs on comes first, since that tells one run of an action from another. */
export function titleOf({ subject, label }: Pick<Wire.ListedRun, "subject" | "label">): string {
  return subject ? `${subject} · ${label}` : label;
}

export function needOf([first]: { kind?: Wire.QuestionKind }[]): string {
  return NEEDS[first?.kind ?? "question"];
}

export function statusWords(status: Wire.Status): string {
  return status === "okButNotAfter" ? "a later step failed" : status;
}

export function isUnfinished(status: Wire.Status): boolean {
  return status === "running" || status === "waiting";
}

export function canResume(status: Wire.Status): boolean {
  return ["failed", "okButNotAfter", "cancelled", "interrupted"].includes(status);
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 2 : 0)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function cost(usages: Wire.Usage[]): string {
  const sum = (key: keyof Wire.Usage): number => usages.reduce((total, usage) => total + (usage[key] ?? 0), 0);
  const tokens = sum("inputTokens") + sum("outputTokens");
  const dollars = sum("costUsd");
  return [tokens > 0 && `${tokens.toLocaleString()} tokens`, dollars > 0 && `$${dollars.toFixed(dollars < 0.1 ? 4 : 2)}`].filter(Boolean).join(" · ");
}

export function asText(output: unknown): string {
  return typeof output === "string" ? output : output === null || output === undefined ? "" : JSON.stringify(output, null, 2);
}

/** Text without a terminal's colours and titles. */
export function withoutEscapes(text: string): string {
  // oxlint-disable-next-line no-control-regex
  return text.replaceAll(/\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))/g, "");
}

/** Marks each character that would not be seen, or would reorder those around it. Nothing can hide in what is approved. */
export function withMarks(text: string): string {
  return text.replaceAll(/[^\P{C}\n\t]/gu, (it) => `‹U+${it.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}›`);
}
