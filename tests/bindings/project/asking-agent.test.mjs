// An ACP agent that asks before it does anything, and then repeats what it was told.

import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const sessionId = "session";
let prompt;

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "initialize") send({ id, result: { protocolVersion: 1 } });
  else if (method === "session/new") send({ id, result: { sessionId } });
  else if (method === "session/prompt") {
    prompt = { id, text: params.prompt.at(-1).text };
    const rawInput = prompt.text.startsWith("Edit")
      ? { file_path: "site/news.txt", old_string: "Old news", new_string: "Fresh news" }
      : { command: "rm -r build" };
    const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
    const toolCall = { toolCallId: `call-${id}`, title: "Tool", rawInput };
    send({ id: "ask", method: "session/request_permission", params: { sessionId, toolCall, options } });
  } else if (id === "ask") {
    const content = { type: "text", text: `${result.outcome.optionId}: ${prompt.text}` };
    send({ method: "session/update", params: { sessionId, update: { sessionUpdate: "agent_message_chunk", content } } });
    send({ id: prompt.id, result: { stopReason: "end_turn", usage: { inputTokens: 900, outputTokens: 300, totalTokens: 1200 } } });
  }
}
