// Outputs that go into a text, while a person goes on typing.

import assert from "node:assert/strict";

import { code, page, read, scene, write } from "../setup.mjs";

async function keys(...all) {
  for (const key of all) await page.keyboard.press(key);
}

scene("a selection is replaced, from the context menu and as a code action", async () => {
  await code.open("fruit.txt");
  await code.line("pear").click();
  await keys("Home", "Shift+ArrowDown", "Shift+ArrowDown");
  await code.contextMenu(code.line("pear").getByText("pear"), "Run Action…");
  await code.option("Sort lines").click();
  await page.locator(".tab.dirty").waitFor();

  await keys("Control+Home", "End", "Shift+Home");
  await code.codeAction("Shout");
  await code.line(/😀\sFRUIT/).waitFor();
  await code.save();
  assert.equal(read("fruit.txt"), "😀 FRUIT\r\napple\r\npear\r\nend\r\n");
});

scene("each of several selections is replaced", async () => {
  write("three.txt", "one\ntwo\nthree\n");
  await code.open("three.txt");
  await code.line("one").click();
  await keys("Control+Home", "Shift+Alt+ArrowDown", "Shift+Alt+ArrowDown", "Shift+End");
  await code.run("Shout");
  for (const word of [/ONE/, /TWO/, /THREE/]) await code.line(word).waitFor();
  await code.save();
  assert.equal(read("three.txt"), "ONE\nTWO\nTHREE\n");
});

scene("an edit is applied during steady typing", async () => {
  const words = ["first", "second", "third", "fourth"];
  const typed = "0123456789".repeat(7);
  write("typing.txt", `${words.join("\n")}\n\n`);
  await code.open("typing.txt");
  for (const word of words) {
    await code.line(word).click();
    await keys("Home", "Shift+End");
    await code.run("Capitals later");
    await page.locator(".statusbar").getByText("Capitals later").waitFor();
    await keys("Control+End");
    await page.keyboard.type(`${typed}\n`, { delay: 20 });
    await code.line(new RegExp(word.toUpperCase())).waitFor();
  }
  await code.save();
  assert.equal(read("typing.txt"), `FIRST\nSECOND\nTHIRD\nFOURTH\n\n${`${typed}\n`.repeat(4)}`);
});

scene("a panel opens beside an untitled text, and shows the end of a flood", async () => {
  await code.command("File: New Untitled Text File");
  await code.run("Flood");
  await page.locator(".monaco-editor.focused").waitFor();
  await page.keyboard.type("0123456789".repeat(3), { delay: 50 });
  await code.line("0123456789".repeat(3)).waitFor();
  await code.output("1000000\nthe <b>real</b> error").waitFor();
  await code.output("Some output is left out here.").waitFor();
  await code.screenshot("flood");
  await code.line("0123456789").click();
  await keys("Control+A", "Delete");
});
