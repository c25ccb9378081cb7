// A page's line to the extension.

import type { Call, Place, Reply, RunUpdate } from "./contract.js";

declare function acquireVsCodeApi(): { postMessage(call: Call): void; setState(place: Place): void };

const vscode = acquireVsCodeApi();
const unanswered = new Map<number, (reply: Reply) => void>();
let lastId = 0;

window.addEventListener("message", ({ data: { reply } }: MessageEvent<{ reply?: Reply }>) => {
  if (!reply) return;
  unanswered.get(reply.id)?.(reply);
  unanswered.delete(reply.id);
});

function call(method: string, args: unknown[]): Promise<unknown> {
  return new Promise((resolve, reject) => {
    unanswered.set(++lastId, ({ result, error }) => (error === undefined ? resolve(result) : reject(new Error(error))));
    vscode.postMessage({ id: lastId, method, args });
  });
}

/** Each method of the result calls the extension's method of that name. */
export function connect<Host extends object>(): Host {
  return new Proxy({} as Host, { get: (_, method: string) => (...args: unknown[]) => call(method, args) });
}

export function onUpdate(listener: (update: RunUpdate) => void): void {
  window.addEventListener("message", ({ data: { update } }: MessageEvent<{ update?: RunUpdate }>) => {
    if (update?.place) vscode.setState(update.place);
    if (update) listener(update);
  });
}
