// A kept connection, from the project's folder.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { RefusedError, TransportError, action, open } from "./actions.js";
import type { Run, Wire } from "./actions.js";

async function next<Type extends Wire.Event["type"]>(run: Run, type: Type): Promise<Extract<Wire.Event, { type: Type }>> {
  for await (const event of run) {
    if (event.type === type) return event as Extract<Wire.Event, { type: Type }>;
  }
  return assert.fail(`no ${type}`);
}

const project = await open({ tools: { echo: (input) => input } });

await test("typed calls overlap, and a refusal ends only its own", async () => {
  const texts = ["a", "b", "c"];
  const refused = assert.rejects(project.action("greet-a-file"), RefusedError);
  const echoes = await Promise.all(texts.map((text) => project.action("echo", { text })));
  assert.deepEqual(echoes, texts.map((text) => ({ text })));
  await refused;
  assert.equal((await project.form("echo")).args[0]?.name, "text");
  assert.equal((await project.request("history/list", { action: "echo", limit: 2 })).runs.length, 2);
});

await test("a typed run has events and an output, and stale bindings are refused", async () => {
  const run = await project.run("db/count", {}, { params: { mode: "exact" } });
  assert.equal((await next(run, "toolCall")).name, "db/query");
  assert.equal((await run.output()).rows, 3);

  const file = "plugins/db/md2-actions-plugin.json";
  const text = readFileSync(file, "utf8");
  writeFileSync(file, text.replaceAll('"rows"', '"count"'));
  const stale = action("db/count", {}, { params: { mode: "exact" } });
  await assert.rejects(stale, /has changed since/).finally(() => writeFileSync(file, text));
});

await test("a signal cancels its run alone", async () => {
  const stop = new AbortController();
  const deaf = project.on("run/event", ({ event }) => event.type === "output" && stop.abort());
  await assert.rejects(project.action("slow", {}, { signal: stop.signal }), { name: "AbortError" });
  deaf();
  assert.equal((await project.request("history/list", { limit: 1 })).runs[0]?.status, "cancelled");
});

await test("a conversation has turns and approvals", async () => {
  const run = await project.start({ action: "chat" });
  await run.approve((await next(run, "approvalAsked")).id, false);
  await next(run, "waitingForInput");
  await run.send("Edit it.");
  const { id, preview } = await next(run, "approvalAsked");
  assert.equal(preview?.kind, "diff");
  await run.approve(id, true);
  await run.finish();
  assert.equal((await run.wait()).output, "allow_once: Edit it.");
});

await test("a question is answered at once, or later, and a run is resumed", async () => {
  const run = await project.start({ action: "confirm" });
  await run.reply((await next(run, "questionAsked")).id, false);
  assert.equal((await run.wait()).status, "failed");
  const again = await project.resume(run.id);
  const question = (await next(again, "questionAsked")).id;
  await project.request("run/postpone", { runId: run.id });
  assert.equal((await again.wait()).status, "waiting");
  const last = await project.answer({ runId: run.id, question, approved: true, text: "fine" });
  assert.equal((await last.wait()).output, "fine");
});

await test("an output becomes an edit", async () => {
  const range = { start: { line: 0, character: 2 }, end: { line: 0, character: 3 } };
  const { contexts, offers } = await project.request("actions/offers", { document: "a b", range });
  const run = await project.start({ action: offers[0]!.action.id, context: contexts[offers[0]!.context]! });
  await run.wait();
  assert.deepEqual((await run.edit({ document: "a b", range })).edit, { range, newText: "B" });
});

await test("closing cancels the runs, and refuses further calls", async () => {
  const run = await project.start({ action: "slow" });
  await project.close();
  assert.equal((await run.wait()).status, "cancelled");
  await assert.rejects(project.menu(), TransportError);
});

await test("a dead server rejects every open call", async () => {
  const doomed = await open();
  const run = await doomed.start({ action: "slow" });
  const server = Number((await next(run, "output")).text);
  const calls = [doomed.action("slow"), doomed.request("run/wait", { runId: run.id }), run.wait(), next(run, "runEnded")];
  const rejections = calls.map((call) => assert.rejects(call, TransportError));
  process.kill(server, "SIGKILL");
  await Promise.all(rejections);
  assert.ok((await doomed.closed) instanceof TransportError);
  await assert.rejects(open({ program: "./no-such-program" }), TransportError);
  await assert.rejects(open({ dir: "no-such-folder" }), RefusedError);
});
