// All of an action's inputs, checked by the server as one types.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import type { FormHost, Wire } from "../contract.js";
import { Button, Problem, TextBox, useTask } from "../controls.js";
import { connect } from "../host.js";
import { agentFields, fill, inputFields, valueOf, valuesOf } from "./fields.js";
import type { Field, Values } from "./fields.js";

const SETTLE_MS = 150;

const host = connect<FormHost>();

type Loaded = Awaited<ReturnType<FormHost["load"]>>;

export function FormPage(): VNode | null {
  const [loaded, setLoaded] = useState<Loaded>();
  useEffect(() => void host.load().then(setLoaded), []);
  return loaded ? <Form {...loaded} /> : null;
}

function isAbout({ field }: Wire.Diagnostic, { path }: Field): boolean {
  return field === path || [".", "["].some((mark) => field?.startsWith(path + mark));
}

function Form({ popup, paths }: Loaded): VNode {
  const [values, setValues] = useState<Values>({});
  const [problems, setProblems] = useState<Wire.Diagnostic[]>([]);
  const [wasSubmitted, setSubmitted] = useState(false);
  const task = useTask();
  const inputs = inputFields(popup, paths);
  const agent = agentFields(popup, values);
  const filled = fill(popup, paths, values);

  useEffect(() => document.querySelector<HTMLElement>("textarea, select, button")?.focus(), []);
  useEffect(() => {
    let isCurrent = true;
    // If the server is gone, a submit says so.
    const check = (): Promise<unknown> => host.check(filled).then((found) => isCurrent && setProblems(found), () => undefined);
    const timer = setTimeout(check, SETTLE_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [values]);

  const submit = async (): Promise<void> => {
    const found = await host.check(filled);
    setSubmitted(true);
    setProblems(found);
    if (found.length === 0) return host.submit(filled);
    const first = inputs.find((field) => found.some((problem) => isAbout(problem, field)));
    if (first) document.getElementById(first.key)?.focus();
  };
  const generate = async ({ populates }: Wire.Generate): Promise<void> => {
    const params = await host.generate(filled);
    setValues((now) => ({ ...now, ...valuesOf(populates, params[populates]) }));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target instanceof HTMLButtonElement) return;
    event.preventDefault();
    if (!task.isBusy) void task.run(submit);
  };
  const show = (field: Field): VNode => (
    <Input
      key={field.key}
      field={field}
      value={valueOf(field, values)}
      // Nobody is told off for a field that they have not reached.
      problem={wasSubmitted || field.key in values ? problems.find((problem) => isAbout(problem, field)) : undefined}
      onChange={(text) => setValues((now) => ({ ...now, [field.key]: text }))}
    />
  );
  const others = problems.filter((problem) => wasSubmitted && ![...inputs, ...agent].some((field) => isAbout(problem, field)));
  const helper = popup.form.generate;

  return (
    <main class="form" onKeyDown={onKeyDown}>
      <h1>{popup.label}</h1>
      <p class="dim">{[popup.description, paths.length > 0 && `On ${paths.join(", ")}`].filter(Boolean).join("\n")}</p>
      {inputs.map(show)}
      <div class="row">{agent.map(show)}</div>
      {others.map(({ message, help }) => <Problem key={message} text={[message, help].filter(Boolean).join(": ")} />)}
      <Problem text={task.error} />
      <div class="row">
        <Button look="primary" disabled={task.isBusy} onPress={() => task.run(submit)}>Run</Button>
        {helper && <Button disabled={task.isBusy} onPress={() => task.run(() => generate(helper))}>{helper.label}</Button>}
        <Button onPress={() => host.close()}>Cancel</Button>
        <span class="dim">Enter runs it. Shift+Enter starts a new line.</span>
      </div>
    </main>
  );
}

interface InputProps {
  field: Field;
  value: string;
  problem: Wire.Diagnostic | undefined;
  onChange: (text: string) => void;
}

function Input({ field: { key, path, label, help, placeholder, isRequired, options }, value, problem, onChange }: InputProps): VNode {
  const shared = { id: key, value, "aria-invalid": problem !== undefined, "aria-describedby": `${key} problem` };
  const where = problem?.field === path ? label : problem?.field?.replace(/^\w+\./, "");
  return (
    <div class="field">
      <label for={key}>
        <b>{label}</b>
        {isRequired && <span class="dim"> (required)</span>} <span class="dim">{help}</span>
      </label>
      {options ? (
        <select {...shared} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
          {options.map((option) => <option key={option.value} value={option.value}>{option.label}</option>)}
        </select>
      ) : (
        <TextBox {...shared} placeholder={placeholder ?? ""} onChange={onChange} />
      )}
      <Problem id={`${key} problem`} text={problem && `${where}: ${problem.message}`} />
    </div>
  );
}
