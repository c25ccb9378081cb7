// Which project a file belongs to.

import assert from "node:assert/strict";
import { existsSync, mkdirSync } from "node:fs";

import { code, home, page, scene, write } from "../setup.mjs";

scene("each file belongs to its nearest project", async () => {
  const repository = `${home}/repository`;
  for (const name of ["app", "app/inner"]) {
    write(`${repository}/${name}/md2-actions.json`, "{}");
    write(`${repository}/${name}/actions/where.action.yaml`, `{ label: Where, appliesTo: { kind: file }, command: echo in ${name}. }`);
  }
  write(`${repository}/app/outer.txt`, "");
  write(`${repository}/app/inner/deep.txt`, "");
  write(`${repository}/app/inner/actions/typo.action.yaml`, "lable: Greet\ncommand: echo hello\n");
  write(`${repository}/readme.txt`, "");
  await code.openFolder(repository);
  await code.open("typo.action.yaml");
  await page.locator(".squiggly-error").waitFor();

  for (const [file, output] of [["outer.txt", "in app."], ["deep.txt", "in app/inner."]]) {
    await code.showView("Explorer");
    await code.open(file);
    await code.run("Where");
    await code.output(output).waitFor();
  }
  // A plain click would open its file, and the explorer would then select that one alone.
  const selected = page.locator(".explorer-folders-view .monaco-list-row.selected");
  await selected.getByText("deep.txt").waitFor();
  await code.file("outer.txt").click({ modifiers: ["Control"] });
  await selected.nth(1).waitFor();
  await code.contextMenu(code.file("deep.txt"), "Run Action…");
  await code.toast("not all in one project").waitFor();
  await code.showView("Actions");
  await code.row(/^deep.txt · Where, completed · .* · inner$/).waitFor();
});

scene("a folder with no project offers to set one up", async () => {
  mkdirSync(`${home}/empty`);
  await code.openFolder(`${home}/empty`);
  await code.showView("Actions");
  await page.getByRole("button", { name: "Set Up a Project" }).click();
  await page.getByPlaceholder("Run an action").waitFor();
  await page.getByText("Nothing has run yet.").waitFor();
  assert.ok(existsSync(`${home}/empty/md2-actions.json`));
});
