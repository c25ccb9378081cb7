// Never run. The compiler must accept the first function, and reject each call in the second.

import { type NestedOutput, type RunReport, action, open } from "./actions.js";

export async function right(): Promise<[string, boolean | undefined, "yes" | "no"]> {
  const nested: NestedOutput = await action("nested", { orders: [{ state: "open", lines: [{ tags: [] }] }] });
  await action("Привет-世界", { имя: "Ада", 名前: "🙂" });
  await action("self", { from: "a", foo: "b", Self: "" });
  const answer = await action("createUser", { userName: "a", user_name: "b", "user-name": "*" });
  return [await action("3d tools/turn"), nested[0]?.welcomeSent, answer];
}

export async function wrong(): Promise<number> {
  // @ts-expect-error: no args
  await action("create-user");
  // @ts-expect-error: a missing arg
  await action("create-user", {});
  // @ts-expect-error: a mistyped arg
  await action("create-user", { email: 7 });
  // @ts-expect-error: an unknown arg
  await action("create-user", { email: "a", plan: "pro" });
  // @ts-expect-error: an arg for an action that has none
  await action("index", { email: "a" });
  // @ts-expect-error: none of the choices
  await action("nested", { orders: [{ state: "lost", lines: [] }] });
  // @ts-expect-error: an unknown action
  await action("create-usr", { email: "a" });
  // @ts-expect-error: a mistyped output
  return (await action("create-user", { email: "a" })).login;
}

export async function ofPlugin(report: RunReport): Promise<number> {
  await action("db/count", {}, { params: { mode: "exact" }, context: { kind: "table", table: "users" } });
  // @ts-expect-error: a missing param
  await action("db/count");
  // @ts-expect-error: a misspelt param
  await action("db/count", {}, { params: { mode: "exact", mood: "good" } });
  // @ts-expect-error: an unknown kind of context
  await action("db/count", {}, { params: { mode: "exact" }, context: { kind: "tabel" } });
  // @ts-expect-error: an unknown key of a context
  await action("db/count", {}, { params: { mode: "exact" }, context: { kind: "table", tabel: "users" } });
  // @ts-expect-error: no such status
  if (report.status === "complete") return 0;
  const run = await (await open()).run("db/count", {}, { params: { mode: "rough" } });
  return (await run.output()).rows;
}
