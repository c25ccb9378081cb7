// A run: what it is on, its steps, the picked step's output, and all that waits for a person.

import type { VNode } from "preact";
import { useEffect, useReducer, useState } from "preact/hooks";

import type { RunHost, RunUpdate } from "../contract.js";
import { Button, Problem, useTask } from "../controls.js";
import { canResume, cost, duration, isUnfinished, needOf, statusWords, titleOf } from "../format.js";
import { connect, onUpdate } from "../host.js";
import { entriesOf } from "./attempt.js";
import { Composer } from "./composer.js";
import { Question } from "./question.js";
import { RunState } from "./state.js";
import { Steps } from "./steps.js";
import { Transcript } from "./transcript.js";

const TICK_MS = 500;

const host = connect<RunHost>();

interface Model {
  state?: RunState;
  drafts: Record<string, string>;
  isCancelling?: boolean;
  isOffline?: boolean;
}

/** The run's state is changed in place, since it may hold thousands of attempts. */
function updated(model: Model, { news = [], drafts, isCancelling, isOffline }: RunUpdate): Model {
  const next = { ...model, drafts: { ...model.drafts, ...drafts } };
  next.isCancelling = isCancelling ?? model.isCancelling;
  next.isOffline = isOffline ?? (news.length === 0 && model.isOffline);
  for (const one of news) {
    if (one.type === "opened") next.state = new RunState(one);
    else next.state?.hear(one);
  }
  return next;
}

export function RunPage(): VNode {
  const [{ state, drafts, isCancelling, isOffline }, update] = useReducer(updated, { drafts: {} });
  const [picked, setPicked] = useState<string>();
  const loading = useTask();
  useEffect(() => {
    onUpdate(update);
    void loading.run(() => host.load());
  }, []);
  useEffect(() => {
    const timer = state?.status === "running" ? setInterval(() => update({}), TICK_MS) : undefined;
    return () => clearInterval(timer);
  }, [state?.status]);
  // Whatever was picked, a new turn shows the conversation.
  useEffect(() => void (state?.turn && setPicked(undefined)), [state?.turn?.id]);
  if (!state) return <Problem text={loading.error} />;

  const draftOf = (key: string): { draft: string; onDraft: (text: string) => void } => ({
    draft: drafts[key] ?? "",
    onDraft(text) {
      update({ drafts: { [key]: text } });
      void host.saveDraft(key, text);
    },
  });
  const isResult = picked === "result" || (picked === undefined && state.result !== undefined);
  const attempt = isResult ? undefined : (state.attempts.findLast(({ id }) => id === picked) ?? state.focus);
  const asked = isOffline ? [] : [...state.asked.values()].filter(({ question }) => question.kind !== "turn");

  return (
    <main class="run">
      <Header state={state} isCancelling={isCancelling ?? false} />
      <Problem text={isOffline ? "The project's server has stopped, so this may be out of date." : undefined} />
      <Steps state={state} shown={isResult ? "result" : attempt?.id} onPick={setPicked} />
      <Transcript
        key={attempt?.id}
        label={attempt?.start.label ?? (isResult ? "Result" : "")}
        entries={isResult ? [{ kind: "stdout", text: state.result ?? "" }] : [...entriesOf(state.opened.earlier), ...(attempt?.entries ?? [])]}
        placeholder={state.status !== "running" || attempt?.report ? "No output." : attempt ? "No output yet." : "It is starting, or waits for its turn."}
        error={attempt?.report?.error}
        onOpen={isResult || attempt?.report?.output ? () => host.openOutput(attempt?.id, attempt?.start.label ?? "Result") : undefined}
      />
      {asked.length > 0 && (
        <div class="questions" aria-live="polite">
          {asked.map((it) => <Question key={it.question.id} asked={it} host={host} {...draftOf(it.question.id)} />)}
        </div>
      )}
      <Composer state={state} host={host} {...draftOf("message")} />
    </main>
  );
}

function Header({ state, isCancelling }: { state: RunState; isCancelling: boolean }): VNode {
  const task = useTask();
  const { status, asked, attempts, report, warnings } = state;
  const { title, file, runId } = state.opened.run;
  const questions = [...asked.values()].map(({ question }) => question);
  const isStopping = isCancelling && isUnfinished(status);
  const words = isStopping ? "cancelling…" : questions.length > 0 ? needOf(questions) : statusWords(status);
  const facts = [duration(state.now - state.startedAt), cost(attempts.flatMap(({ usages }) => usages))].filter(Boolean);

  return (
    <header>
      <div class="row">
        <h1 title={runId}>{titleOf(state.opened.run)}</h1>
        {isUnfinished(status) && !isStopping && <Button onPress={() => task.run(() => host.cancel(false))}>Cancel</Button>}
        {isStopping && <Button title="Stops the run's `finally` too" onPress={() => task.run(() => host.cancel(true))}>Skip the Clean-up</Button>}
        {canResume(status) && <Button look="primary" disabled={task.isBusy} onPress={() => task.run(() => host.resume())}>Resume</Button>}
      </div>
      {file && <p><Button look="link" title={file} onPress={() => host.openSubject()}>{title ?? file}</Button></p>}
      <p>
        <span role="status" class={`state ${questions.length > 0 ? "waiting" : status}`}>{words}</span>
        <span class="dim">{facts.map((fact) => ` · ${fact}`)}</span>
      </p>
      <Problem text={task.error ?? (canResume(status) && status !== "cancelled" ? report?.error : undefined)} />
      {warnings.map(({ message }) => <p key={message} class="warning">{message}</p>)}
    </header>
  );
}
