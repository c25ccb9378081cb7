// A copy of the demo, with more actions and agents, and a window on it.

import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, resolve } from "node:path";
import { after, test } from "node:test";

import { startModel } from "./agents/model.mjs";
import { startWorkbench } from "./workbench.mjs";

export const home = mkdtempSync(`${tmpdir()}/vscode-`);
export const project = `${home}/demo`;
export const program = `${home}/md2-actions`;

export function read(path) {
  return readFileSync(resolve(project, path), "utf8");
}

export function write(path, text) {
  mkdirSync(dirname(resolve(project, path)), { recursive: true });
  writeFileSync(resolve(project, path), text);
}

/** The program, as in a second terminal. */
export function terminal(...args) {
  return JSON.parse(spawnSync(process.env.PROGRAM, ["--json", "-C", project, ...args], { encoding: "utf8" }).stdout);
}

/** Has the window start this program. Each start adds its process id and its arguments to a file. */
export function install(binary) {
  writeFileSync(program, `#!/bin/sh\necho "$$ $*" >>'${home}/started'\nexec '${binary}' "$@"\n`, { mode: 0o755 });
}

cpSync("../../examples/demo", project, { recursive: true, filter: (path) => !/\/(.md2-actions|out)$/.test(path) });
cpSync("test/actions", `${project}/actions`, { recursive: true });
write("fruit.txt", "😀 Fruit\r\npear\r\napple\r\nend\r\n");
write("active/F_3.md", "---\nid: F_3\ninternalId: third\ntitle: Print a page\nstatus: new\n---\nIt fits on one sheet.\n");
const settings = JSON.parse(read("md2-actions.json"));
settings.agents.push(
  { name: "asking", protocol: "acp", command: [process.execPath, resolve("test/agents/acp.mjs")], models: ["default"] },
  { name: "editing", protocol: "claude", command: [process.execPath, resolve("test/agents/claude.mjs")], models: ["default"] },
  { name: "model", protocol: "api", provider: "openai", baseUrl: await startModel(), models: ["any"] },
);
settings.tools.custom.stamp = { command: ["echo", "stamped"] };
write("md2-actions.json", JSON.stringify(settings));
for (const args of ["init -q", "config user.name Test", "config user.email test@example.com", "add .", "commit -qm Start"]) {
  execFileSync("git", ["-C", project, ...args.split(" ")]);
}
install(process.env.PROGRAM);

export const code = await startWorkbench(home, program, project);
export const { page } = code;
after(async () => {
  await code.stop();
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

let hasFailed = false;

export function scene(name, play) {
  test(name, async () => {
    // Each later scene would only wait until its time is up.
    if (hasFailed) throw new Error("An earlier scene has left the window in an unknown state.");
    hasFailed = true;
    try {
      await play();
    } catch (error) {
      await code.screenshot(`failed ${name}`);
      throw error;
    }
    await code.tidy();
    hasFailed = false;
  });
}
