// Real calls through `md2-actions serve`, from the project's folder.

import assert from "node:assert/strict";
import { test } from "node:test";

import { FailedError, RefusedError, TransportError, action, connect, serve } from "./actions.js";
import type { RunRequest, Tool } from "./actions.js";

const hashPassword = async ({ password }: { password: string }): Promise<string> => `#${password}`;
const withEcho = (echo: Tool | Tool["call"]): typeof action => connect(serve({ tools: { echo } }));

await test("a tool of this process gets the chain's args", async () => {
  const call = connect(serve({ tools: { hashPassword } }));
  const users = await Promise.all([
    call("create-user", { email: "a@b" }),
    call("create-user", { email: "c@d", password: "x" }),
  ]);
  assert.deepEqual(users, [
    { login: "a@b", passwordHash: "#change me" },
    { login: "c@d", passwordHash: "#x" },
  ]);
});

await test("a label stands for a UUID, and options arrive", async () => {
  const context = { kind: "file", paths: ["md2-actions.json"], title: "T" };
  const options = { context, params: { tone: "warm" }, prompt: "hi" };
  assert.equal(await action("greet-a-file", { times: 2 }, options), "T|warm|hi|2|");
});

await test("a large text of any script comes back whole", async () => {
  const text = "é\n\u2028🙂".repeat(100_000);
  assert.deepEqual(await withEcho((input) => input)("echo", { text }), { text });
});

await test("a tool may return nothing, and is told the folder", async () => {
  assert.equal(await withEcho(() => undefined)("echo", { text: "" }), null);
  assert.equal(await withEcho((_, folder) => folder)("echo", { text: "" }), process.cwd());
});

await test("a refusal names its reasons", async () => {
  const inputSchema = { type: "object", properties: { text: { maxLength: 1 } } };
  await assert.rejects(
    withEcho({ inputSchema, call: () => assert.fail() })("echo", { text: "long" }),
    (error) => error instanceof RefusedError && error.diagnostics[0]?.field === "args.text",
  );
  await assert.rejects(action("greet-a-file"), RefusedError);
  await assert.rejects(action("index", {}, { agent: "nobody" }), /no agent profile `nobody`/u);
});

await test("a failed run has its report", async () => {
  await assert.rejects(
    withEcho(() => Promise.reject(new Error("out of salt")))("echo", { text: "" }),
    (error) => error instanceof FailedError && error.report.status === "failed" && /out of salt/u.test(error.message),
  );
});

await test("a signal cancels the run", async () => {
  const stop = new AbortController();
  const call = withEcho(() => new Promise(() => stop.abort()));
  await assert.rejects(call("echo", { text: "" }, { signal: stop.signal }), { name: "AbortError" });
});

await test("a server that is missing, ends or babbles is a transport error", async () => {
  const programs = ["./no-such-program", "false", "echo"];
  await Promise.all(programs.map((program) => assert.rejects(connect(serve({ program }))("mod"), TransportError)));
});

await test("any function can be the transport", async () => {
  const requests: RunRequest[] = [];
  const call = connect(async (request) => {
    requests.push(request);
    return { runId: "1", status: "completed", output: "done", steps: [] };
  });
  assert.equal(await call("mod", {}, { thinkingLevel: "low" }), "done");
  assert.deepEqual(requests, [{ action: "mod", args: {}, thinkingLevel: "low", signature: "args {} params {} output string" }]);
});
