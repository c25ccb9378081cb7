// Writing definitions and their tests.

import assert from "node:assert/strict";

import { code, page, read, scene, write } from "../setup.mjs";

const test = (status) => `  - name: twin\n    run: { action: twins }\n    replies: { twins: { ok: "" } }\n    expect:\n      status: ${status}\n`;

scene("a typo in a definition is fixed", async () => {
  write("actions/typo.action.yaml", "lable: Wave\ncommand: echo hello\n");
  await code.open("typo.action.yaml");
  await page.locator(".squiggly-error").waitFor();
  await code.codeAction("label");
  await code.line("label: Wave").waitFor();
  await page.locator(".squiggly-error").waitFor({ state: "detached" });
  await code.save();
  await code.codeAction("Run Wave");
  await code.output("hello").waitFor();
});

scene("tests come with mended settings, run as the editor has them, and fail at their expectation", async () => {
  const settings = read("md2-actions.json");
  write("md2-actions.json", "{");
  await code.command("Actions: Run Action…");
  await code.toast(/JSON|syntax|expected/i).waitFor();
  write("actions/twins.action.yaml", "command: 'true'");
  write("actions/twins.test.yaml", `tests:\n${test("completed")}${test("completed")}`);
  write("md2-actions.json", settings);

  await code.open("twins.test.yaml");
  await page.locator(".testing-run-glyph").nth(1).waitFor();
  await code.line("status: completed").click();
  for (const key of ["Control+End", "ArrowUp", "End", "Control+Backspace"]) await page.keyboard.press(key);
  await page.keyboard.insertText("failed");
  await code.command("Test: Run All Tests");
  const mark = page.locator(".test-error-content-widget", { hasText: "expected the status failed" });
  await mark.waitFor();
  const [at, expectation] = await Promise.all([mark, code.line("status: failed")].map((it) => it.boundingBox()));
  assert.ok(Math.abs(at.y - expectation.y) < expectation.height / 2);
  for (const icon of ["passed", "failed"]) await page.locator(`.testing-run-glyph.codicon-testing-${icon}-icon`).waitFor();
  await code.screenshot("tests");
});
