// An ACP agent that asks before it does anything, and then says what came of it. A diff is only in a call's `content`.

import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const sessionId = "session";
const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
const lines = Array.from({ length: 20 }, (_, index) => `line ${index + 1}\n`).join("");
const newText = lines.replace("line 2\n", "Fresh news\n").replace("line 19\n", "<img src=x>\n");
const calls = {
  edit: { title: "Edit", kind: "edit", content: [{ type: "diff", path: "site/news.txt", oldText: lines, newText }] },
  run: { title: "Shell", kind: "execute", rawInput: { command: `echo ${"harmless ".repeat(20)}\n\u202erm -r build` } },
};
let turn;

function answer(text) {
  const content = { type: "text", text };
  send({ method: "session/update", params: { sessionId, update: { sessionUpdate: "agent_message_chunk", content } } });
  send({ id: turn.id, result: { stopReason: "end_turn", usage: { inputTokens: 900, outputTokens: 300, totalTokens: 1200 } } });
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "initialize") send({ id, result: { protocolVersion: 1 } });
  else if (method === "session/new") send({ id, result: { sessionId } });
  else if (method === "session/prompt") {
    const text = params.prompt.at(-1).text.split("next message:").at(-1).trim();
    turn = { id, open: text.includes("Work.") ? Object.keys(calls) : [], outcomes: [] };
    for (const name of turn.open) {
      send({ id: name, method: "session/request_permission", params: { sessionId, toolCall: { toolCallId: name, ...calls[name] }, options } });
    }
    if (turn.open.length === 0) answer(`Heard ${JSON.stringify(text)}`);
  } else if (result) {
    turn.outcomes.push(`${id}: ${result.outcome.optionId}`);
    if (turn.outcomes.length === turn.open.length) answer(turn.outcomes.join(", "));
  }
}
