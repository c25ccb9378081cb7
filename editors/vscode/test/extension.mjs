// The extension as a person uses it, in a copy of the demo. The tests share one window, and build on each other.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";

import { startWorkbench } from "./workbench.mjs";

const home = mkdtempSync(`${tmpdir()}/vscode-`);
const [project, program] = [`${home}/demo`, `${home}/md2-actions`];
const read = (path) => readFileSync(`${project}/${path}`, "utf8");
const write = (path, text) => writeFileSync(`${project}/${path}`, text);

cpSync("../../examples/demo", project, { recursive: true, filter: (path) => !/\/(.md2-actions|out)$/.test(path) });
cpSync("test/actions", `${project}/actions`, { recursive: true });
cpSync("../../tests/bindings/project/asking-agent.test.mjs", `${project}/tools/asking.mjs`);
write("fruit.txt", "😀 Fruit\r\npear\r\napple\r\nend\r\n");
const git = (...args) => execFileSync("git", ["-C", project, ...args]);
git("init", "-q");
git("config", "user.name", "Test");
git("config", "user.email", "test@example.com");
git("add", ".");
git("commit", "-qm", "Start");
writeFileSync(program, `#!/bin/sh\necho >>'${home}/started'\nexec '${process.env.PROGRAM}' "$@"\n`, { mode: 0o755 });

const code = await startWorkbench(home, program, project);
const { page } = code;
after(async () => {
  await code.stop();
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

function scene(name, play) {
  test(name, async () => {
    try {
      await play();
    } catch (error) {
      await code.screenshot(`failed ${name}`);
      throw error;
    } finally {
      await code.tidy();
    }
  });
}

scene("nothing starts in an untrusted workspace, and a missing program is explained", async () => {
  await code.file("fruit.txt").click();
  await code.line("pear").waitFor();
  await page.locator(".statusbar").getByText("Restricted Mode").click();
  const trust = page.getByRole("button", { name: /^Trust\b/ }).first();
  await trust.waitFor();
  assert.ok(!existsSync(`${home}/started`));

  renameSync(program, `${program}.away`);
  await trust.click();
  await code.toast("cargo install").waitFor();
  renameSync(`${program}.away`, program);
  await page.locator(".monaco-modal-editor-block").getByRole("button", { name: /^Close/ }).first().click();
  await code.command("Actions: Restart");
  await code.showView("Actions");
  await page.getByText("Nothing has run yet.").waitFor();
  await code.command("Actions: Run Action…");
  await code.option("Slow").waitFor();
  assert.ok(existsSync(`${home}/started`));
});

scene("an action on a file has a form, and its output is text", async () => {
  await code.showView("Explorer");
  await code.contextMenu(code.file("fruit.txt"), "Run Action…");
  await code.option("First lines").waitFor();
  await code.screenshot("menu");
  await code.option("First lines").click();
  await code.type("How many", "1.5");
  await code.type("Heading", "[x](command:workbench.action.quit) <b>");
  await code.option("Upper case").click();
  await code.press("count", "Edit");
  await code.type("How many", "2");
  await page.locator(".quick-input-message", { hasText: "Heading" }).waitFor();
  await code.screenshot("form");
  await page.keyboard.press("Enter");
  await code.option("Upper case").click();
  await code.line("[x](command:workbench.action.quit) <b>").waitFor();
  await code.line("PEAR").waitFor();
  await code.showView("Actions");
  await code.row(/^First lines, completed · [\d.]+ m?s · fruit.txt/).waitFor();
});

scene("a selection is replaced, from the context menu and as a code action", async () => {
  await code.open("fruit.txt");
  await code.line("pear").click();
  for (const key of ["Home", "Shift+ArrowDown", "Shift+ArrowDown"]) await page.keyboard.press(key);
  await code.contextMenu(code.line("pear").getByText("pear"), "Run Action…");
  await code.option("Sort lines").click();
  await page.locator(".tab.dirty").waitFor();

  for (const key of ["Control+Home", "End", "Shift+Home"]) await page.keyboard.press(key);
  await code.codeAction("Shout");
  await code.line("😀 FRUIT").waitFor();
  await code.save();
  assert.equal(read("fruit.txt"), "😀 FRUIT\r\napple\r\npear\r\nend\r\n");
});

scene("a flow's question outlives the window, and is answered", async () => {
  await code.open("F_1.md");
  await code.contextMenu(page.locator(".view-line").first(), "Run Action…");
  await code.option(/^ship/i).click();
  await code.toast("Commit Dark mode").waitFor();
  await code.row(/^ship, waiting/i).waitFor();
  await code.screenshot("question");

  await page.reload();
  await code.showView("Actions");
  await code.pressInRow(/^ship, waiting/i, "Answer");
  await code.press("Commit Dark mode", "Yes");
  await code.row(/^ship, completed/i).waitFor();
  assert.match(read("active/F_1.md"), /status: ready\n/);
});

scene("a run is cancelled, and resumed", async () => {
  await code.run("Slow");
  await code.row(/^Wait, running/).click();
  await code.line("begun").waitFor();
  await code.pressInRow(/^Slow, running/, "Cancel Run");
  await code.row(/^Slow, cancelled/).waitFor();
  write("hurry", "");
  await code.pressInRow(/^Slow, cancelled/, "Resume Run");
  await code.row(/^Slow, completed/).waitFor();
});

scene("changed settings bring an agent, whose conversation has approvals", async () => {
  const settings = JSON.parse(read("md2-actions.json"));
  settings.agents.push({ name: "asking", protocol: "acp", command: [process.execPath, "tools/asking.mjs"], models: ["default"] });
  write("md2-actions.json", JSON.stringify(settings));
  write("actions/chat.action.yaml", "{ label: Chat, agent: asking, streaming: true, prompt: Hello. }");
  await code.run("Chat");
  await code.type("Your message", "");
  await code.press("rm -r build", "Deny");
  await code.line("reject_once: Hello.").waitFor();
  await code.press("waits for your message", "Reply…");
  await code.type("Type your message", "Edit it.");
  await code.line("+Fresh news").waitFor();
  await code.toast("allow").waitFor();
  await code.screenshot("approval");
  await code.press("allow", "Allow");
  await code.line("allow_once: Edit it.").waitFor();
  await code.press("waits for your message", "Finish");
  await code.row(/^Chat, completed · .* · 2,400 tokens/).waitFor();
});

scene("a typo in a definition is fixed", async () => {
  write("actions/typo.action.yaml", "lable: Greet\ncommand: echo hello\n");
  await code.open("typo.action.yaml");
  await page.locator(".squiggly-error").waitFor();
  await code.codeAction("label");
  await code.line("label: Greet").waitFor();
  await page.locator(".squiggly-error").waitFor({ state: "detached" });
  await code.save();
  await code.codeAction("Run Greet");
  await code.row(/^Greet, completed/).waitFor();
});

scene("tests are in the Test Explorer", async () => {
  await code.command("Test: Run All Tests");
  await code.command("Testing: Focus on Test Explorer View");
  await page.getByRole("treeitem", { name: /ship.test.yaml \(Passed\)/ }).waitFor();
  await page.getByRole("treeitem", { name: /wrong.test.yaml \(Failed\)/ }).waitFor();
  await code.screenshot("tests");
});
