// A run's attempts as the rows of a tree, by the path that leads to each.

import type { Wire } from "../contract.js";
import type { Attempt } from "./attempt.js";
import type { RunState } from "./state.js";

/** A longer list shows only its newest rows, and those that failed or are under way. */
const MAX_CHILDREN = 100;

const PHASES: Partial<Record<Wire.Phase, string>> = {
  before: "before",
  after: "after",
  on: "on a match",
  retry: "before a retry",
  failure: "on failure",
  finally: "finally",
  setup: "set-up",
};

export interface Row {
  key: string;
  depth: number;
  label: string;
  /** Such as its round or its attempt. */
  facts: string[];
  /** All that it stands for. */
  attempts: Attempt[];
  kind: "attempt" | "group" | "more" | "resume" | "result";
  isOpen?: boolean;
}

interface Node {
  key: string;
  segment: Wire.Segment | undefined;
  /** An attempt has none. */
  children: Map<string, Node>;
  attempts: Attempt[];
}

function build(rootKey: string, attempts: Attempt[]): Node {
  const root: Node = { key: rootKey, segment: undefined, children: new Map(), attempts };
  for (const attempt of attempts) {
    let parent = root;
    for (const segment of attempt.start.path ?? []) {
      const key = `${parent.key}/${[segment.id, segment.item, segment.round, segment.attempt].join()}`;
      const node: Node = parent.children.get(key) ?? { key, segment, children: new Map(), attempts: [] };
      parent.children.set(key, node);
      node.attempts.push(attempt);
      parent = node;
    }
    parent.children.set(attempt.id, { key: attempt.id, segment: undefined, children: new Map(), attempts: [attempt] });
  }
  return root;
}

function factsOf({ phase, round, item, attempt }: Partial<Wire.Segment>): string[] {
  const facts = [phase && PHASES[phase], round && `round ${round}`, typeof item === "number" && `item ${item + 1}`, (attempt ?? 1) > 1 && `attempt ${attempt}`];
  return facts.filter((fact) => typeof fact === "string");
}

export function statusOf(attempts: Attempt[]): Attempt["status"] {
  const has = (wanted: Attempt["status"]): Attempt["status"] | undefined => attempts.find(({ status }) => status === wanted)?.status;
  return has("running") ?? has("waiting") ?? has("interrupted") ?? has("failed") ?? has("cancelled") ?? has("completed") ?? "skipped";
}

/** `toggled` has the keys of the groups that a person has folded, and of the lists that they have asked for in full. */
export function rowsOf(state: RunState, toggled: ReadonlySet<string>): Row[] {
  const labels = new Map(state.opened.outline.map(({ id, label }) => [id, label]));
  const rows: Row[] = [];

  const add = ({ key, segment, children, attempts }: Node, depth: number): void => {
    const [only] = children.size === 1 ? children.values() : [];
    // A step that is one attempt needs no row of its own.
    if (children.size === 0 || only?.children.size === 0) {
      const { id, start } = attempts[0]!;
      const facts = factsOf({ ...segment, attempt: Math.max(start.attempt, segment?.attempt ?? 1) });
      rows.push({ key: id, depth, label: start.label, facts, attempts, kind: "attempt" });
      return;
    }
    const isOpen = !toggled.has(key);
    const name = segment?.name ?? "";
    rows.push({ key, depth, label: labels.get(name) ?? name, facts: factsOf(segment ?? {}), attempts, kind: "group", isOpen });
    if (isOpen) addAll(key, [...children.values()], depth + 1);
  };
  const addAll = (parent: string, nodes: Node[], depth: number): void => {
    const key = `${parent} more`;
    const matters = ({ attempts }: Node, index: number): boolean =>
      index >= nodes.length - MAX_CHILDREN || !["completed", "skipped"].includes(statusOf(attempts));
    const shown = toggled.has(key) ? nodes : nodes.filter(matters);
    if (shown.length < nodes.length) rows.push({ key, depth, label: `Show ${nodes.length - shown.length} more`, facts: [], attempts: [], kind: "more" });
    for (const node of shown) add(node, depth);
  };

  // A record has its attempts in the order of their ends.
  const inOrder = state.attempts.toSorted((a, b) => a.startedAt - b.startedAt || (a.start.item ?? 0) - (b.start.item ?? 0));
  // Each resume begins a tree of its own.
  const starts = [0, ...state.opened.resumes.map((time) => Date.parse(time))];
  for (const [index, start] of starts.entries()) {
    const key = `resume ${start}`;
    if (index > 0) rows.push({ key, depth: 0, label: "Resumed", facts: [new Date(start).toLocaleString()], attempts: [], kind: "resume" });
    const attempts = inOrder.filter(({ startedAt }) => startedAt >= start && startedAt < (starts[index + 1] ?? Infinity));
    addAll(key, [...build(key, attempts).children.values()], 0);
  }
  if (state.result !== undefined) rows.push({ key: "result", depth: 0, label: "Result", facts: [], attempts: [], kind: "result" });
  return rows;
}
