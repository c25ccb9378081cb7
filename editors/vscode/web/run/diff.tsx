// The changes that an agent asks to make.

import type { VNode } from "preact";

import { Button } from "../controls.js";
import { withMarks } from "../format.js";

interface FileDiff {
  /** Its name before and after. */
  names: string[];
  lines: string[];
}

/** Every line that is no file's heading is kept, so nothing can be left out. */
function files(text: string): FileDiff[] {
  const lines = text.replace(/\n$/, "").split("\n");
  const all: FileDiff[] = [];
  for (let index = 0; index < lines.length; index++) {
    const [line, next] = [lines[index]!, lines[index + 1]];
    if (line.startsWith("--- ") && next?.startsWith("+++ ")) {
      all.push({ names: [line.slice(4), next.slice(4)], lines: [] });
      index++;
    } else {
      if (all.length === 0) all.push({ names: [], lines: [] });
      all.at(-1)!.lines.push(line);
    }
  }
  return all;
}

function heading([before, after]: string[]): string {
  if (before === "/dev/null") return `${after} (new)`;
  if (after === "/dev/null") return `${before} (deleted)`;
  return before === after ? (after ?? "") : `${before} → ${after}`;
}

function side(lines: string[], leftOut: string): string {
  return lines.filter((line) => !line.startsWith(leftOut)).map((line) => line.replace(/^[-+ ]/, "")).join("\n");
}

export function Diff({ text, onOpen }: { text: string; onOpen: (name: string, before: string, after: string) => void }): VNode {
  return (
    <>
      {files(text).map(({ names, lines }, index) => (
        <div key={index} class="diff">
          <h3>
            <span>{withMarks(heading(names))}</span>
            <Button look="link" onPress={() => onOpen(names.findLast((name) => name !== "/dev/null") ?? "", side(lines, "+"), side(lines, "-"))}>
              Compare
            </Button>
          </h3>
          {lines.map((line, number) => (
            <div key={number} class={line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : ""}>{withMarks(line)}</div>
          ))}
        </div>
      ))}
    </>
  );
}
