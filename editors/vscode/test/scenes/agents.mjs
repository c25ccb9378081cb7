// Approvals and conversations.

import assert from "node:assert/strict";

import { code, install, page, scene, write } from "../setup.mjs";

const message = () => code.panel.getByRole("textbox", { name: "Your message" });

async function startPrompt(label) {
  await code.run(label);
  await code.button("Run").click();
}

scene("several approvals stand at once, whole, and a reason reaches the agent", async () => {
  write("actions/change.action.yaml", "{ label: Change the news, agent: asking, prompt: Work. }");
  await code.open("F_3.md");
  await startPrompt("Change the news");
  const [edit, shell] = [code.question("Allow Edit?"), code.question("Allow Shell?")];
  await shell.getByText("‹U+202E›rm -r build").waitFor();
  assert.deepEqual(await edit.locator(".added, .removed").allTextContents(), ["-line 2", "+Fresh news", "-line 19", "+<img src=x>"]);
  await code.screenshot("approvals");
  await edit.getByRole("button", { name: "Compare" }).click();
  await page.locator(".monaco-diff-editor .view-line", { hasText: "Fresh news" }).first().waitFor();

  await edit.getByRole("button", { name: "Allow", exact: true }).dblclick();
  await edit.waitFor({ state: "detached" });
  await shell.getByRole("textbox").fill("Keep the build.");
  await shell.getByRole("button", { name: "Deny" }).click();
  await code.output("edit: allow_once, run: reject_once").waitFor();
  await code.output("I denied your call of `Shell`: Keep the build.").waitFor();
  await code.state("completed").waitFor();
});

scene("a conversation and its draft outlive a reload and an error in its action, and it can be continued", async () => {
  write("actions/chat.action.yaml", "{ label: Chat, agent: asking, streaming: true, prompt: Hello. }");
  await startPrompt("Chat");
  await code.state("waits for your message").waitFor();
  await message().press("Enter");
  await message().pressSequentially("one");
  await message().press("Shift+Enter");
  await message().pressSequentially("two");
  await message().press("Escape");
  write("actions/chat.action.yaml", "{ label: Chat, agnet: asking }");

  await code.reload();
  await code.state("waits for your message").waitFor();
  assert.equal(await message().inputValue(), "one\ntwo");
  await message().press("Enter");
  await code.output(String.raw`Heard "one\ntwo"`).waitFor();
  await code.button("Finish").click();
  await code.state("completed").waitFor();
  write("actions/chat.action.yaml", "{ label: Chat, agent: asking, streaming: true, prompt: Hello. }");

  await code.reload();
  await code.panel.getByText("2,400 tokens").waitFor();
  await message().fill("three");
  await message().press("Enter");
  await code.output('Heard "three"').waitFor();
  assert.deepEqual(await code.panel.locator(".entry.user").allTextContents(), ["Hello.", "one\ntwo", "three"]);
  await code.screenshot("conversation");
  await code.button("Cancel").click();
  await code.state("cancelled").waitFor();
  assert.equal(await code.panel.locator(".entry.answer").last().textContent(), 'Heard "three"');
});

scene("an approval through the claude protocol has its diff", async () => {
  write("actions/edit.action.yaml", "{ label: Edit the news, agent: editing, prompt: Edit. }");
  await startPrompt("Edit the news");
  const edit = code.question("Allow Edit?");
  await edit.getByText("+Fresh news").waitFor();
  await edit.getByRole("textbox").fill("It is not fresh.");
  await edit.getByRole("button", { name: "Deny" }).click();
  await code.output(/^deny: .*It is not fresh\./).waitFor();
  await code.panel.getByText("$0.25").waitFor();
});

scene("a policy's approval holds back a tool call of the api protocol", async () => {
  write("actions/stamp.action.yaml", "{ label: Stamp it, agent: model, prompt: Stamp., customTools: [stamp] }");
  install(process.env.ASK_FIRST);
  await code.command("Actions: Restart");
  await startPrompt("Stamp it");
  const call = code.question("each tool call needs a yes here");
  await call.getByText("text: checked").waitFor();
  install(process.env.PROGRAM);
  await call.getByRole("button", { name: "Allow" }).click();
  await code.output("The tool said stamped").waitFor();
});
