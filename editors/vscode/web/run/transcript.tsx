// What the picked step has printed, or its conversation.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { Button, Problem } from "../controls.js";
import { withoutEscapes } from "../format.js";
import type { Entry } from "./attempt.js";

interface TranscriptProps {
  label: string;
  entries: Entry[];
  /** What stands in the place of no entries. */
  placeholder: string;
  error?: string | null;
  onOpen?: () => void;
}

export function Transcript({ label, entries, placeholder, error, onOpen }: TranscriptProps): VNode {
  const log = useRef<HTMLDivElement>(null);
  // It follows the end, until the person scrolls away from that.
  const isFollowing = useRef(true);
  useLayoutEffect(() => void (isFollowing.current && log.current?.scrollTo(0, log.current.scrollHeight)));
  const onScroll = (): void => {
    const { scrollHeight, scrollTop, clientHeight } = log.current!;
    isFollowing.current = scrollHeight - scrollTop - clientHeight < 20;
  };

  return (
    <section class="transcript">
      <h2>
        <span>{label}</span>
        {onOpen && <Button look="link" onPress={onOpen}>Open in Editor</Button>}
      </h2>
      <div ref={log} role="log" aria-label="Output" tabIndex={0} onScroll={onScroll}>
        {entries.map(({ kind, text }, index) => (
          <div key={index} class={`entry ${kind}`}>{kind === "gap" ? "Some output is left out here." : withoutEscapes(text).trimEnd()}</div>
        ))}
        {entries.length === 0 && !error && <p class="dim">{placeholder}</p>}
        <Problem text={error} />
      </div>
    </section>
  );
}
