// What the extension and its pages say to each other.

import type { Wire } from "../../../md2-actions-schema/src/bindings/runtime/wire.js";

export type { Wire };

export type Page = "run" | "form";

/** A page calls a method of its host. */
export interface Call {
  id: number;
  method: string;
  args: unknown[];
}

export interface Reply {
  id: number;
  result?: unknown;
  error?: string;
}

export interface FormHost {
  load(): Promise<{ popup: Wire.Popup; paths: string[] }>;
  check(filled: Wire.FilledForm): Promise<Wire.Diagnostic[]>;
  generate(filled: Wire.FilledForm): Promise<Record<string, Wire.ParamValue>>;
  submit(filled: Wire.FilledForm): Promise<void>;
  close(): Promise<void>;
}

export type Answer = Pick<Wire.ReplyTo, "question" | "approved" | "always" | "choice" | "text">;

export interface RunHost {
  /** Starts the updates. */
  load(): Promise<void>;
  saveDraft(key: string, text: string): Promise<void>;
  reply(answer: Answer): Promise<void>;
  cancel(force: boolean): Promise<void>;
  resume(): Promise<void>;
  continue(message: string): Promise<void>;
  openSubject(): Promise<void>;
  /** With no step, it is the run's own output. */
  openOutput(stepId: string | undefined, label: string): Promise<void>;
  openDiff(name: string, before: string, after: string): Promise<void>;
}

/** Which run a panel shows. VS Code keeps it over a reload. */
export interface Place {
  root: string;
  runId: string;
}

export interface RunUpdate {
  place?: Place;
  drafts?: Record<string, string>;
  news?: Wire.News[];
  isCancelling?: boolean;
  isOffline?: boolean;
}
