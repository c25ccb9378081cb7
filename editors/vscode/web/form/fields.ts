// An action's inputs as fields, and back. What a field shows is what is sent.

import type { Wire } from "../contract.js";

export interface Field {
  key: string;
  /** How the server's diagnostics name it. */
  path: string;
  label: string;
  help?: string | null;
  placeholder?: string | null;
  isRequired?: boolean;
  initial: string;
  /** With these, it is a list to pick from. */
  options?: Wire.ParamOption[];
}

export type Values = Record<string, string>;

const NONE = { label: "(none)", value: "" };

function named(values: string[]): Wire.ParamOption[] {
  return values.map((value) => ({ label: value, value }));
}

function schemaOf({ schema }: Wire.FormArg): { type?: string; enum?: string[] } {
  return schema as object;
}

function argField(arg: Wire.FormArg): Field {
  const { name, description, required, defaultText } = arg;
  const { type, enum: listed } = schemaOf(arg);
  const choices = listed ?? (type === "boolean" ? ["true", "false"] : undefined);
  const hasDefault = typeof defaultText === "string";
  return {
    key: `args.${name}`,
    path: `args.${name}`,
    label: name,
    help: description,
    isRequired: required,
    initial: defaultText ?? "",
    placeholder: type === "string" ? "" : type === "integer" || type === "number" ? type : `${type ?? "any value"}, as JSON`,
    // An arg with a default always has a value.
    options: choices && [...(hasDefault ? [] : [NONE]), ...named(choices)],
  };
}

function paramFields({ id, label, type, options, required, placeholder, default: usual }: Wire.Param, paths: string[]): Field[] {
  const field = { key: `params.${id}`, path: `params.${id}`, label, placeholder, isRequired: required, initial: usual ?? "" };
  if (type === "select") return [{ ...field, options: [...(required && usual ? [] : [NONE]), ...options] }];
  return type === "per-file-text" ? paths.map((path, index) => ({ ...field, key: `${field.key}.${index}`, help: path })) : [field];
}

export function inputFields({ form }: Wire.Popup, paths: string[]): Field[] {
  const prompt = { key: "prompt", path: "prompt", label: "Your message", initial: "" };
  return [...form.args.map(argField), ...form.params.flatMap((param) => paramFields(param, paths)), ...(form.takesPrompt ? [prompt] : [])];
}

/** The agent's fields. Those of the model and the thinking depend on the agent that is picked. */
export function agentFields({ agents, defaults, thinkingLevels }: Wire.Popup, values: Values): Field[] {
  const agent = agents.find(({ name }) => name === (values["agent"] ?? defaults.agent));
  if (!agent) return [];
  const isUsual = agent.name === defaults.agent;
  const choice = (path: string, label: string, initial: string | null | undefined, all: string[]): Field => ({
    key: path === "agent" ? path : `${path} of ${agent.name}`,
    path,
    label,
    initial: initial ?? "",
    options: initial ? named([...new Set([initial, ...all])]) : [{ label: "(the agent's own)", value: "" }, ...named(all)],
  });
  return [
    choice("agent", "Agent", defaults.agent, agents.map(({ name }) => name)),
    choice("model", "Model", isUsual ? defaults.model : agent.defaultModel, agent.models),
    choice("thinkingLevel", "Thinking", isUsual ? defaults.thinkingLevel : undefined, thinkingLevels),
  ];
}

export function valueOf({ key, initial }: Field, values: Values): string {
  return values[key] ?? initial;
}

export function fill(popup: Wire.Popup, paths: string[], values: Values): Wire.FilledForm {
  const typed = popup.form.args.flatMap((arg) => {
    const text = valueOf(argField(arg), values);
    // Left out, an emptied field would get its default again.
    return text !== "" || typeof arg.defaultText === "string" ? [[arg.name, text]] : [];
  });
  const params = popup.form.params.map((param) => {
    const texts = paramFields(param, paths).map((field) => valueOf(field, values));
    return [param.id, param.type === "per-file-text" ? texts : texts[0]!];
  });
  const changed = agentFields(popup, values).filter((field) => valueOf(field, values) !== field.initial);
  const choices = Object.fromEntries(changed.map((field) => [field.path, valueOf(field, values)]));
  const request = { action: popup.id, params: Object.fromEntries(params), prompt: values["prompt"] ?? "", ...choices };
  return { request, typed: Object.fromEntries(typed) };
}

/** The values of the fields of a param that a helper has filled in. */
export function valuesOf(id: string, value: Wire.ParamValue | undefined): Values {
  if (!Array.isArray(value)) return value === undefined ? {} : { [`params.${id}`]: value };
  return Object.fromEntries(value.map((text, index) => [`params.${id}.${index}`, text]));
}
