"""Reads the program's spans with OpenTelemetry's own protobuf definitions.

Usage: check.py PROGRAM
"""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

PROGRAM = str(Path(sys.argv.pop()).resolve())
TRACE, PARENT = "ab" * 16, "cd" * 8
FLOW = """
secrets: [KEY]
steps:
  - id: both
    parallel:
      - { id: lint, command: 'printf %s "$TRACEPARENT"' }
      - { id: think, agent: model, toolScope: read-only, prompt: Private words }
  - { id: later, command: 'sleep 0.2; echo "$KEY"; exit 3' }
"""


def parse(body: bytes, content_type: str) -> ExportTraceServiceRequest:
    if content_type == "application/x-protobuf":
        return ExportTraceServiceRequest.FromString(body)
    # OTLP has ids in hexadecimal, where protobuf's own JSON has base64.
    text = re.sub(
        r'(Id":")([0-9a-f]+)',
        lambda found: found[1] + base64.b64encode(bytes.fromhex(found[2])).decode(),
        body.decode(),
    )
    return json_format.Parse(text, ExportTraceServiceRequest())


class Server(BaseHTTPRequestHandler):
    """The collector, and a model that calls one tool."""

    posted: list[tuple[bytes, str]] = []  # noqa: RUF012

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        if self.path == "/v1/traces":
            self.posted.append((body, self.headers["content-type"]))
            self.end_headers()
            return
        call = {"index": 0, "id": "c1", "function": {"name": "list_folder", "arguments": "{}"}}
        has_result = any(message["role"] == "tool" for message in json.loads(body)["messages"])
        delta = {"content": "Private answer"} if has_result else {"tool_calls": [call]}
        chunk = {
            "choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 300, "completion_tokens": 7, "cost": 0.25},
        }
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


def attributes(span: Span) -> dict[str, object]:
    return {it.key: getattr(it.value, str(it.value.WhichOneof("value"))) for it in span.attributes}


class Traces(unittest.TestCase):
    def spans(self, protocol: str) -> list[Span]:
        server = HTTPServer(("127.0.0.1", 0), Server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        Server.posted.clear()
        url = f"http://127.0.0.1:{server.server_port}"
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (root / "actions").mkdir()
        (root / "actions/f.action.yaml").write_text(FLOW)
        agent = {"name": "model", "protocol": "api", "provider": "openai", "baseUrl": url, "models": ["small"]}
        (root / "md2-actions.json").write_text(json.dumps({"agents": [agent]}))
        env = {
            "PATH": os.environ["PATH"],
            "KEY": "a-very-secret-key",
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "TRACEPARENT": f"00-{TRACE}-{PARENT}-01",
        }
        command = [PROGRAM, "-C", str(root), "run", "f", "--json"]
        self.report = json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=False).stdout)
        for body, _ in Server.posted:
            self.assertNotRegex(body, b"Private|very-secret")
        requests = [parse(*posted) for posted in Server.posted]
        return [span for it in requests for span in it.resource_spans[0].scope_spans[0].spans]

    def check(self, protocol: str) -> None:
        spans = self.spans(protocol)
        by_name = {span.name: span for span in spans}
        names = {span.span_id.hex(): span.name for span in spans} | {PARENT: "inherited"}
        self.assertEqual({span.trace_id.hex() for span in spans}, {TRACE})
        self.assertCountEqual(
            [(span.name, names[span.parent_span_id.hex()]) for span in spans],
            [
                ("invoke_workflow f", "inherited"),
                ("f#both", "invoke_workflow f"),
                ("f#lint", "f#both"),
                ("invoke_agent model", "f#both"),
                ("chat small", "invoke_agent model"),
                ("execute_tool list_folder", "invoke_agent model"),
                ("chat small", "invoke_agent model"),
                ("f#later", "invoke_workflow f"),
            ],
        )
        lint = next(step for step in self.report["steps"] if step["action"] == "f#lint")
        self.assertEqual(lint["output"], f"00-{TRACE}-{by_name['f#lint'].span_id.hex()}-01")
        self.assertLess(by_name["f#both"].end_time_unix_nano, by_name["f#later"].end_time_unix_nano)

        chat, agent = by_name["chat small"], attributes(by_name["invoke_agent model"])
        self.assertEqual((chat.kind, attributes(chat)["gen_ai.usage.input_tokens"]), (Span.SPAN_KIND_CLIENT, 300))
        self.assertEqual((agent["gen_ai.usage.output_tokens"], agent["md2_actions.usage.cost_usd"]), (14, 0.5))
        failed = by_name["f#later"]
        self.assertEqual((failed.status.code, attributes(failed)["error.type"]), (Status.STATUS_CODE_ERROR, "exit"))
        ours = {key for span in spans for key in attributes(span) if key.startswith("gen_ai.")}
        self.assertLessEqual(ours, set(filter(lambda it: isinstance(it, str), vars(gen_ai_attributes).values())))

    def test_protobuf(self) -> None:
        self.check("http/protobuf")

    def test_json(self) -> None:
        self.check("http/json")


unittest.main()
