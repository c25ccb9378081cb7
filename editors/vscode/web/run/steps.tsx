// The steps as a tree, each with its place on the run's timeline.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { cost, duration } from "../format.js";
import type { Attempt } from "./attempt.js";
import type { RunState } from "./state.js";
import { rowsOf, statusOf } from "./tree.js";
import type { Row } from "./tree.js";

const MARKS: Record<Attempt["status"], string> = {
  running: "●",
  waiting: "?",
  completed: "✓",
  failed: "✗",
  cancelled: "■",
  interrupted: "■",
  skipped: "○",
};

interface StepsProps {
  state: RunState;
  /** The key of the row whose output is shown. */
  shown: string | undefined;
  onPick: (key: string) => void;
}

export function Steps({ state, shown, onPick }: StepsProps): VNode | null {
  const [toggled, setToggled] = useState<ReadonlySet<string>>(new Set());
  const [cursor, setCursor] = useState<string>();
  const tree = useRef<HTMLDivElement>(null);
  const rows = rowsOf(state, toggled);
  const at = Math.max(0, rows.findIndex(({ key }) => key === (cursor ?? shown)));
  useEffect(() => tree.current?.children[at]?.scrollIntoView({ block: "nearest" }), [rows[at]?.key]);
  if (rows.length <= 1 && state.opened.outline.length <= 1) return null;

  const toggle = ({ key }: Row): void => setToggled(toggled.symmetricDifference(new Set([key])));
  const moveTo = (row: Row | undefined): void => {
    if (!row) return;
    setCursor(row.key);
    if (row.kind === "attempt" || row.kind === "result") onPick(row.key);
  };
  const press = (row: Row): void => {
    moveTo(row);
    if (row.kind === "group" || row.kind === "more") toggle(row);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const row = rows[at];
    if (!row) return;
    const keys: Record<string, () => void> = {
      ArrowDown: () => moveTo(rows[at + 1]),
      ArrowUp: () => moveTo(rows[at - 1]),
      Home: () => moveTo(rows[0]),
      End: () => moveTo(rows.at(-1)),
      ArrowRight: () => row.isOpen === false && toggle(row),
      ArrowLeft: () => (row.isOpen ? toggle(row) : moveTo(rows.slice(0, at).findLast(({ depth }) => depth < row.depth))),
      Enter: () => press(row),
    };
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]!();
  };

  const span = { from: state.startedAt, to: state.now };
  return (
    <div ref={tree} class="steps" role="tree" aria-label="Steps" tabIndex={0} aria-activedescendant={`row ${at}`} onKeyDown={onKeyDown}>
      {rows.map((row, index) => (
        <div
          key={row.key}
          id={`row ${index}`}
          role="treeitem"
          class={`step ${row.kind} ${index === at ? "cursor" : ""}`}
          aria-level={row.depth + 1}
          aria-expanded={row.isOpen}
          aria-selected={row.key === shown}
          onClick={() => press(row)}
        >
          <Step row={row} span={span} isAsking={state.asked.has(row.key) || (state.turn !== undefined && row.key === state.session?.id)} />
        </div>
      ))}
    </div>
  );
}

function Step({ row, span, isAsking }: { row: Row; span: { from: number; to: number }; isAsking: boolean }): VNode {
  const { label, facts, attempts, depth, isOpen } = row;
  const status = isAsking ? "waiting" : statusOf(attempts);
  const name = (
    <span class="name" style={{ paddingLeft: `${depth * 14}px` }} title={[label, ...facts].join(" · ")}>
      <span class="twisty" aria-hidden>{isOpen === undefined ? "" : isOpen ? "▾" : "▸"}</span>
      {attempts.length > 0 && <span class={`mark ${status}`} role="img" aria-label={status}>{MARKS[status]}</span>}
      {label} <span class="dim">{facts.join(" · ")}</span>
    </span>
  );
  if (attempts.length === 0) return name;

  const from = attempts[0]!.startedAt;
  const to = attempts.reduce((last, it) => Math.max(last, it.endedAt ?? (it.status === "running" ? span.to : it.startedAt)), from);
  const share = (milliseconds: number): string => `${(100 * milliseconds) / Math.max(1, span.to - span.from)}%`;
  const usages = attempts.flatMap((attempt) => attempt.usages);
  return (
    <>
      {name}
      <span class="dim figures">{[cost(usages), to > from && duration(to - from)].filter(Boolean).join(" · ")}</span>
      <span class="timeline" aria-hidden>
        <span class={`bar ${status}`} style={{ left: share(from - span.from), width: share(to - from) }} />
      </span>
    </>
  );
}
