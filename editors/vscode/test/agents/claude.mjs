// A program that speaks Claude Code's protocol, asks for one edit, and repeats the verdict.

import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify(message));

for await (const line of createInterface({ input: process.stdin })) {
  const { type, response } = JSON.parse(line);
  if (type === "user") {
    const input = { file_path: "site/news.txt", old_string: "Old news", new_string: "Fresh news" };
    send({ type: "system", subtype: "init", session_id: "session" });
    send({ type: "control_request", request_id: "edit", request: { subtype: "can_use_tool", tool_name: "Edit", input } });
  } else if (type === "control_response") {
    const { behavior, message } = response.response;
    send({ type: "result", subtype: "success", result: `${behavior}: ${message}`, total_cost_usd: 0.25 });
  }
}
