import { open } from "./actions.js";

const project = await open();
const context = { kind: "folder", folder: "actions" };
const entry = (await project.menu(context)).find((it) => it.label === "Tidy up")!;
const run = await project.start({ action: entry.id, context });
for await (const event of run) {
  if (event.type === "output") process.stdout.write(event.text);
  if (event.type === "approvalAsked") await run.approve(event.id, event.preview?.text === "rm -r build");
}
await project.close();
