// A Chat Completions server whose model calls a tool, and repeats the result.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export async function startModel() {
  const server = createServer(async (request, response) => {
    const last = (await json(request)).messages.at(-1);
    const call = { index: 0, id: "call", type: "function", function: { name: "stamp", arguments: '{"text":"checked"}' } };
    const choice = last.role === "tool"
      ? { delta: { content: `The tool said ${last.content}` }, finish_reason: "stop" }
      : { delta: { tool_calls: [call] }, finish_reason: "tool_calls" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/v1`;
}
