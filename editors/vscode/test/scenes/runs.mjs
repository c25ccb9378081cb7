// Runs of this window and of others, over reloads and crashes.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";

import { code, home, project, read, scene, terminal, write } from "../setup.mjs";

scene("a card's flow starts from the palette, and its question outlives the window", async () => {
  await code.showView("Actions");
  await code.open("F_1.md");
  await code.run("ship");
  await code.question('Commit Dark mode for the "Today" page?\n  - ').waitFor();
  await code.step("reviews item 3").waitFor();
  await code.row(/^F_1 · ship, has a question · Dark mode/i).waitFor();
  await code.screenshot("manual");

  await code.reload();
  await code.question("Commit Dark mode").getByRole("button", { name: "Yes" }).press("Enter");
  await code.state("completed").waitFor();
  assert.match(read("active/F_1.md"), /status: ready\n/);

  await code.panel.getByRole("tree").press("Home");
  await code.output("I added it to two pages").waitFor();
});

scene("runs from a terminal appear by themselves, and each question names its card", async () => {
  await code.showView("Actions");
  const runs = Object.fromEntries(["F_1", "B_2", "F_3"].map((card) => [card, terminal("run", "release", "--card", card, "--detach").runId]));
  for (const card of Object.keys(runs)) await code.toast(`${card} · Release has a question`).waitFor();
  await code.screenshot("three cards");

  assert.equal(terminal("cancel", "F_3").status, "cancelled");
  await code.toast("F_3").waitFor({ state: "detached" });
  terminal("answer", runs.F_1, "--choice", "staging");
  await code.toast("F_1").waitFor({ state: "detached" });
  await code.toast("B_2").getByRole("link", { name: "Open" }).click();
  await code.toast("B_2").waitFor({ state: "detached" });
  await code.step(/Try round 2/).waitFor();
  await code.step(/Pack apple item 2/).waitFor();
  const question = code.question("Release Search misses accented words?\n  - pear\n  - apple");
  await question.getByRole("textbox").fill("today");
  await code.command("Preferences: Toggle between Light/Dark Themes");
  await code.screenshot("choice");
  await question.getByRole("button", { name: "production" }).click();
  await code.state("completed").waitFor();
  // F_1 has a worktree by now, and has written its line there.
  assert.equal(read("released"), "B_2 production today\n");
  assert.equal(terminal("history", runs.F_1).status, "completed");
});

scene("a double click on Cancel leaves the clean-up alone, and a resume offers a choice after an edit", async () => {
  await code.run("Slow");
  await code.output("begun").waitFor();
  await code.button("Cancel").dblclick();
  await code.state("cancelled").waitFor();
  assert.equal(read("cleaned"), "\n");

  write("hurry", "");
  write("actions/slow.action.yaml", read("actions/slow.action.yaml").replace("echo first", "echo again"));
  await code.button("Resume").click();
  await code.option("and all after it again").click();
  await code.state("completed").waitFor();
  await code.step("Resumed").waitFor();
  await code.step("Clean up").nth(1).waitFor();
  const rows = await code.panel.getByRole("treeitem").allTextContents();
  assert.deepEqual(rows.map((row) => /Prepare|Wait|Clean up|Resumed/.exec(row)?.[0]), ["Prepare", "Wait", "Clean up", "Resumed", "Prepare", "Wait", "Clean up"]);
  await code.step("Prepare").last().click();
  await code.output("again").waitFor();
  await code.screenshot("resumed");
  rmSync(`${project}/hurry`);
});

scene("the server's death is told, closes its approvals, and its run can be resumed", async () => {
  write("actions/work.action.yaml", "{ label: Careful work, steps: [{ agent: asking, prompt: Work. }] }");
  await code.showView("Actions");
  await code.run("Careful work");
  await code.question("Allow Shell?").waitFor();
  const [server] = read(`${home}/started`).split("\n").findLast((line) => line.endsWith("serve")).split(" ");
  process.kill(Number(server), "SIGKILL");

  await code.toast("The server of demo has stopped").waitFor();
  await code.state("interrupted").waitFor();
  assert.equal(await code.question("Allow").count(), 0);
  await code.pressInRow(/^Careful work, interrupted/, "Resume Run");
  await code.question("Allow Shell?").waitFor();
  await code.pressInRow(/^Careful work, needs an approval/, "Cancel Run");
  await code.row(/^Careful work, cancelled/).waitFor();
});
