// A question or an approval, whole, with its buttons below its last line.

import type { VNode } from "preact";

import type { Answer, RunHost } from "../contract.js";
import { Button, Problem, TextBox, useTask } from "../controls.js";
import { withMarks } from "../format.js";
import { Diff } from "./diff.js";
import type { Asked } from "./state.js";

interface QuestionProps {
  asked: Asked;
  host: RunHost;
  draft: string;
  onDraft: (text: string) => void;
}

export function Question({ asked: { question, preview }, host, draft, onDraft }: QuestionProps): VNode {
  const task = useTask();
  const { id, text, call, options = [] } = question;
  const button = (label: string, answer: Answer, look?: "primary"): VNode => {
    const reply = async (): Promise<unknown> => (await task.run(() => host.reply({ question: id, text: draft, ...answer }))) && onDraft("");
    return <Button key={label} look={look} disabled={task.isBusy} onPress={reply}>{label}</Button>;
  };
  const hint = call ? "If you deny it, a reason for the agent" : "A remark, which later steps can read";

  return (
    <section class="question" role="group" aria-label={call ? "Approval" : "Question"}>
      {call && preview ? (
        <>
          <h2>Allow {withMarks(call.tool)}?</h2>
          {call.reason && <p>{withMarks(call.reason)}</p>}
          {preview.kind === "diff" ? <Diff text={preview.text} onOpen={host.openDiff} /> : <pre>{withMarks(preview.text)}</pre>}
          {preview.details && <pre class="dim">{withMarks(preview.details)}</pre>}
        </>
      ) : (
        <p>{text.trimEnd()}</p>
      )}
      <TextBox aria-label={hint} placeholder={hint} value={draft} onChange={onDraft} />
      <Problem text={task.error} />
      <div class="row">
        {call && !call.mustLast && button("Allow", { approved: true }, "primary")}
        {call?.canLast && button("Always Allow", { approved: true, always: true })}
        {!call && options.length === 0 && button("Yes", { approved: true }, "primary")}
        {options.map((choice) => button(choice, { approved: true, choice }, "primary"))}
        {button(call ? "Deny" : options.length > 0 ? "None of These" : "No", { approved: false })}
      </div>
    </section>
  );
}
