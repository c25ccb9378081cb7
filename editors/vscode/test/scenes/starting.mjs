// From a menu, through a form, to a run.

import assert from "node:assert/strict";
import { existsSync, renameSync } from "node:fs";

import { code, home, page, program, read, scene, write } from "../setup.mjs";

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
  await code.closeOverlay();
  await code.press("cargo install", "Open Settings");
  await page.getByText("a name on the PATH, or an absolute path").waitFor();
  await code.closeOverlay();
  await code.command("Actions: Restart");
  await code.showView("Actions");
  await page.getByText("Nothing has run yet.").waitFor();
});

scene("a form is checked as one types, sends what it shows, and its output stays text", async () => {
  await code.showView("Explorer");
  await code.contextMenu(code.file("fruit.txt"), "Run Action…");
  await code.option("First lines").click();
  const form = code.panel;
  await form.getByLabel("count").fill("1.5");
  await form.getByText('count: is not of type "integer"').waitFor();
  await form.getByLabel("share").fill(".5");
  await form.getByLabel("note").fill("");
  await form.getByLabel("Heading").fill("[x](command:workbench.action.quit) <b>");
  await form.getByLabel("Letters").selectOption("Upper case");
  await form.getByLabel("Tone").selectOption("(none)");
  assert.equal(await form.getByLabel("serial").inputValue(), "12345678901234567");
  await code.screenshot("form");
  await form.getByLabel("count").fill("2");
  await form.getByLabel("count").press("Enter");

  await code.output("[x](command:workbench.action.quit) <b>\n0.5 12345678901234567 [] []").waitFor();
  await code.output("PEAR").waitFor();
  await code.showView("Actions");
  await code.row(/^fruit.txt · First lines, completed · [\d.]+s/).waitFor();
});

scene("unsaved changes are offered to be saved, and an action with an error stays in the menu", async () => {
  write("actions/greet.action.yaml", "label: Greet\ncommand: echo old");
  write("actions/broken.action.yaml", "label: Broken\ncommand: 'true'\nonAfter: [nothing]");
  await code.open("greet.action.yaml");
  await code.line("echo old").click();
  await page.keyboard.press("End");
  await page.keyboard.type("er");
  await code.command("Actions: Run Action…");
  await page.getByPlaceholder("Run an action").fill("Broken");
  await code.option("nothing").waitFor();
  await page.keyboard.press("Escape");

  await code.run("Greet");
  await page.getByRole("button", { name: "Save and Run" }).click();
  await code.output("older").waitFor();
  assert.match(read("actions/greet.action.yaml"), /older/);
});
