// Prints what a typed call through `open()` costs, against starting `sh`: the median of alternating pairs.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { open } from "./actions.js";

async function time(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const project = await open();
const call = () => project.action("say", { text: "hi" });
const shell = () => promisify(execFile)("/bin/sh", ["-c", "echo hi"]);
const ratios: number[] = [];
for (let pair = 0; pair < 201; pair++) ratios.push((await time(call)) / (await time(shell)));
await project.close();
ratios.sort((a, b) => a - b);
console.log(`a typed call / sh, from Node: ${ratios[100]?.toFixed(2)}`);
