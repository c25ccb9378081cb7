// The box for a person's next message. One can type in it while the agent works.

import type { VNode } from "preact";

import type { RunHost } from "../contract.js";
import { Button, Problem, TextBox, useTask } from "../controls.js";
import { isUnfinished } from "../format.js";
import type { RunState } from "./state.js";

interface ComposerProps {
  state: RunState;
  host: RunHost;
  draft: string;
  onDraft: (text: string) => void;
}

export function Composer({ state, host, draft, onDraft }: ComposerProps): VNode | null {
  const task = useTask();
  const { turn } = state;
  const canContinue = !isUnfinished(state.status) && state.attempts.some(({ report }) => report?.conversation);
  if (!turn && !canContinue && state.session?.status !== "running" && draft === "" && state.opened.earlier.length === 0) return null;

  const canSend = (turn !== undefined || canContinue) && !task.isBusy;
  const send = async (): Promise<void> => {
    if (!canSend || draft.trim() === "") return;
    // It is emptied first, so that typing can go on at once.
    onDraft("");
    const isSent = await task.run(() => (turn ? host.reply({ question: turn.id, approved: true, text: draft }) : host.continue(draft)));
    if (!isSent) onDraft(draft + document.querySelector<HTMLTextAreaElement>(".composer textarea")!.value);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void send();
  };
  const hint = canContinue ? "Continue the conversation" : turn ? "Your message" : "Your next message";

  return (
    <section class="composer">
      <TextBox aria-label="Your message" placeholder={`${hint} (Shift+Enter starts a new line)`} value={draft} onChange={onDraft} onKeyDown={onKeyDown} />
      <Problem text={task.error} />
      <div class="row">
        <Button look="primary" disabled={!canSend || draft.trim() === ""} onPress={send}>Send</Button>
        {turn && (
          <Button disabled={task.isBusy} title="Ends the conversation, and lets the run go on" onPress={() => task.run(() => host.reply({ question: turn.id, approved: false }))}>
            Finish
          </Button>
        )}
        {state.opened.phrases.map(({ title, text }) => (
          <Button key={title} look="link" title={text} onPress={() => onDraft([draft, text].filter(Boolean).join("\n"))}>{title}</Button>
        ))}
      </div>
    </section>
  );
}
