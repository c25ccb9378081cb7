// The packed package in Chromium and in Node, against the native program. It runs in a folder that has it installed.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { relative, resolve } from "node:path";
import { after, test } from "node:test";

import { Catalog } from "md2-actions-wasm";
import { chromium } from "playwright-core";

const { PROGRAM, CHROMIUM, REPOSITORY } = process.env;
const TYPES = { js: "text/javascript", wasm: "application/wasm" };

const server = createServer(({ url }, response) => {
  const isFile = url !== "/" && existsSync(`.${url}`);
  response.setHeader("content-type", TYPES[url.split(".").at(-1)] ?? "text/html");
  response.end(isFile ? readFileSync(`.${url}`) : "");
});
await once(server.listen(0, "127.0.0.1"), "listening");
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu"] });
const page = await browser.newPage();
await page.goto(`http://127.0.0.1:${server.address().port}/`);
await page.evaluate(async () => {
  globalThis.md2 = await import("/node_modules/md2-actions-wasm/index.js");
  await globalThis.md2.default();
});
after(async () => {
  await browser.close();
  server.close();
});

let copies = 0;

/** A copy of a sample project, with each definition and test passed through `change`. */
function project(sample, change = (text) => text) {
  const root = resolve(`project-${++copies}`);
  cpSync(`${REPOSITORY}/${sample}`, root, { recursive: true, filter: (path) => !path.endsWith(".md2-actions") });
  const files = {};
  for (const entry of readdirSync(root, { recursive: true, withFileTypes: true }).filter((it) => it.isFile())) {
    const path = relative(root, `${entry.parentPath}/${entry.name}`);
    const text = readFileSync(`${root}/${path}`, "utf8");
    // With a broken manifest, as with broken settings, no definition is read.
    files[path] = /^(actions|plugins)/.test(path) && !path.endsWith("md2-actions-plugin.json") ? change(text) : text;
    writeFileSync(`${root}/${path}`, files[path]);
  }
  const options = { root, settings: JSON.parse(files["md2-actions.json"]) };
  return {
    native: (...args) => JSON.parse(spawnSync(PROGRAM, ["-C", root, ...args], { encoding: "utf8" }).stdout),
    inPage: (method, ...args) =>
      page.evaluate((it) => new globalThis.md2.Catalog(it.files, it.options)[it.method](...it.args), { files, options, method, args }),
  };
}

const CHANGES = {
  "as they are": (text) => text,
  "with a byte-order mark and CRLF": (text) => `\u{feff}${text.replaceAll("\n", "\r\n")}`,
  "cut in half": (text) => text.slice(0, text.length / 2).toWellFormed(),
  "with typos": (text) => text.replace("description", "descripton").replace("card-", "crd-").replace("review", "😀 revew"),
};

for (const sample of ["examples/demo", "tests/bindings/project"]) {
  for (const [name, change] of Object.entries(CHANGES)) {
    test(`the diagnostics of ${sample} ${name}`, async () => {
      const { native, inPage } = project(sample, change);
      const found = await inPage("diagnostics");
      for (const diagnostic of found) delete diagnostic.range;
      assert.deepEqual(found, native("check", "--json").diagnostics);
      if (/half|typos/.test(name)) assert.ok(found.length > 5);
    });
  }
}

test("menus, schemas and dry runs", async () => {
  const { native, inPage } = project("examples/demo");
  assert.deepEqual(await inPage("menu", { kind: "project" }, true), native("list", "--all", "--json").actions);
  assert.deepEqual(await inPage("menu", { kind: "file", file: "site/news.txt" }), native("list", "--file", "site/news.txt", "--json").actions);
  for (const name of ["action", "yaml", "markdown", "manifest", "test"]) assert.deepEqual(await inPage("schema", name), native("schema", name));
  assert.deepEqual(await inPage("argsSchema", "headline"), native("schema", "args", "headline"));
  assert.deepEqual(await inPage("outputSchema", "headline"), native("schema", "output", "headline"));
  assert.deepEqual(await inPage("form", "headline"), native("show", "headline", "--json").form);

  const card = { kind: "card", file: "active/F_1.md", title: 'Dark mode for the "Today" page', state: "ready for implementation", type: "feature" };
  for (const [request, flags] of [
    [{ action: "publish", context: card }, ["--card", card.file]],
    [{ action: "headline", args: { topic: "é" } }, ["--arg", "topic=é"]],
    [{ action: "count", context: { kind: "file", paths: ["site/news.txt"] } }, ["--file", "site/news.txt"]],
  ]) {
    assert.deepEqual(await inPage("dryRun", request), native("run", request.action, ...flags, "--dry-run", "--json").steps);
  }
  const shipping = await inPage("dryRun", { action: "ship", context: card });
  assert.match(shipping.find(({ action }) => action === "ship#commit").command, /^git commit -qm .*Dark mode/);
});

test("places count UTF-16 units", () => {
  const catalog = new Catalog({ "actions/a.action.yaml": 'prompt: "😀 {{card-ti}}"' });
  const { range, items } = catalog.complete("actions/a.action.yaml", { line: 0, character: 21 });
  assert.deepEqual(range, { start: { line: 0, character: 14 }, end: { line: 0, character: 21 } });
  assert.ok(items.some(({ text }) => text === "card-title"));
  assert.equal(catalog.complete("nowhere.txt", { line: 9, character: 9 }), null);
});

test("bad input is refused, and the module goes on", () => {
  const many = Array.from({ length: 500 }, (_, n) => [`actions/a${n}.action.yaml`, "{ command: x, args: [{ name: n, type: number }] }"]);
  const catalog = new Catalog({ ...Object.fromEntries(many), "actions/deep.json": "[".repeat(100_000), "actions/deep.action.yaml": "- ".repeat(100_000) });
  assert.equal(catalog.diagnostics().length, 2);
  for (const [call, code] of [
    [() => catalog.form("nothing"), "unknown-action"],
    [() => catalog.dryRun({ action: "a1", args: { n: "x" } }), "invalid-argument"],
    [() => catalog.dryRun(7), "invalid-value"],
    [() => catalog.schema("other"), "invalid-value"],
    [() => new Catalog({ a: 1 }), "invalid-value"],
    [() => new Catalog({ "plugins/p/md2-actions-plugin.json": "{" }), "invalid-settings"],
    [() => new Catalog({}, { setings: {} }), "invalid-value"],
  ]) {
    assert.throws(call, (error) => error.name === "RefusedError" && error.diagnostics[0].code === code);
  }
  assert.equal(catalog.withFile("actions/a1.action.yaml", null).menu().length, 500);
});

test("the guide", () => {
  const printed = execFileSync("node", ["guide.js"], { encoding: "utf8" });
  assert.equal(printed, "actions/greet.action.yaml 0 did you mean `label`?\nSays it back. echo 'it'\\''s me'\n");
  assert.ok(readFileSync(`${REPOSITORY}/docs/browser.md`, "utf8").includes(readFileSync("guide.ts", "utf8")));
});

test("the runner's own clock and timers work in a page", async () => {
  const report = await page.evaluate(async () => {
    const example = await import("/timed_run/index.js");
    await example.default();
    return JSON.parse(await example.run());
  });
  assert.deepEqual([report.status, report.steps[0].errorKind, report.output], ["completed", "timeout", "done"]);
  assert.ok(report.runId.startsWith("20"));
});
