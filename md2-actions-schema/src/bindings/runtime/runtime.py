"""Typed calls to a project's actions."""

import asyncio
import contextlib
import dataclasses
import inspect
import json
import os
import sys
import typing as t
from collections.abc import Awaitable, Callable, Coroutine, Mapping


class RunOptions(t.TypedDict, total=False):
    """What a call may add to its args."""

    context: Mapping[str, str | list[str]]
    """What it is started on, such as `{"kind": "file", "paths": ["a.md"]}`."""
    params: Mapping[str, str | list[str]]
    """Dialog values. A `per-file-text` param has one for each selected file."""
    prompt: str
    """The text typed for this run."""
    agent: str
    model: str
    thinking_level: t.Literal["none", "low", "medium", "high", "max"]
    permission_mode: t.Literal["ask-for-approval", "approve-for-me", "full-access"]


class StepReport(t.TypedDict):
    """How one attempt ended."""

    action: str
    phase: str
    status: str
    output: t.Any
    exitCode: t.NotRequired[int]
    error: t.NotRequired[str]


class RunReport(t.TypedDict):
    """How a run ended."""

    runId: str
    status: str
    """`completed`, `failed`, `okButNotAfter`, `cancelled` or `waiting`."""
    output: t.Any
    steps: list[StepReport]
    error: t.NotRequired[str]


class Diagnostic(t.TypedDict):
    """One reason for a refusal."""

    code: str
    message: str
    field: t.NotRequired[str | None]
    help: t.NotRequired[str | None]


class RefusedError(Exception):
    """The request was turned down, and nothing ran."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        parts = ((it.get("field"), it["message"]) for it in self.diagnostics)
        return "\n".join(": ".join(filter(None, part)) for part in parts)


class FailedError(Exception):
    """The run started, and did not complete."""

    def __init__(self, report: RunReport) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return self.report.get("error", f"the run ended as {self.report['status']}")


class TransportError(Exception):
    """The server could not be started or understood. The run may have begun."""


RunRequest: t.TypeAlias = dict[str, t.Any]
"""The params of `run/start`."""

Transport: t.TypeAlias = Callable[[RunRequest], Awaitable[RunReport]]
"""Runs a request to its end, or raises `RefusedError`."""


@dataclasses.dataclass(frozen=True)
class Tool:
    """A tool that runs in this process."""

    call: Callable[[t.Any, str], object]
    """Takes the input and the run's folder. Returns a JSON value, and may be async."""
    description: str = ""
    """What a model is told about it."""
    input_schema: Mapping[str, object] | None = None
    """The JSON Schema that its input is checked against."""


def serve(
    folder: str | os.PathLike[str] = ".",
    *,
    program: str | os.PathLike[str] = "md2-actions",
    tools: Mapping[str, Tool | Callable[[t.Any], object]] | None = None,
) -> Transport:
    """A transport that starts `md2-actions serve` for each call.

    Nothing is left to close, and cancelling a call cancels its run. A bare function
    among the `tools` is given only its input.
    """
    by_name = {name: _as_tool(tool) for name, tool in (tools or {}).items()}
    declared = [
        {
            "name": name,
            "description": tool.description,
            "inputSchema": dict(tool.input_schema or {"type": "object"}),
        }
        for name, tool in by_name.items()
    ]

    async def transport(request: RunRequest) -> RunReport:
        pipe = asyncio.subprocess.PIPE
        try:
            server = await asyncio.create_subprocess_exec(
                program, "-C", folder, "serve", stdin=pipe, stdout=pipe, limit=sys.maxsize
            )
        except OSError as error:
            raise TransportError(f"cannot start {program}: {error}") from error
        async with contextlib.aclosing(_Peer(server, by_name)) as peer:
            await peer.ask("initialize", {"tools": declared})
            started = await peer.ask("run/start", request)
            report: RunReport = await peer.ask("run/wait", {"runId": started["runId"]})
            return report

    return transport


def _as_tool(tool: Tool | Callable[[t.Any], object]) -> Tool:
    return tool if isinstance(tool, Tool) else Tool(lambda value, _: tool(value))


class _Peer:
    """Our end of a JSON-RPC connection. It has one request under way at a time."""

    def __init__(
        self, server: asyncio.subprocess.Process, tools: Mapping[str, Tool]
    ) -> None:
        self._server = server
        self._stdin = t.cast("asyncio.StreamWriter", server.stdin)
        self._stdout = t.cast("asyncio.StreamReader", server.stdout)
        self._tools = tools
        self._answers: set[asyncio.Task[None]] = set()

    async def ask(self, method: str, params: object) -> t.Any:
        self._send(id=method, method=method, params=params)
        while "method" in (message := await self._receive()):
            if "id" in message:
                answer = asyncio.create_task(self._answer(message))
                self._answers.add(answer)
                answer.add_done_callback(self._answers.discard)
        if "error" not in message:
            return message["result"]
        if diagnostics := (message["error"].get("data") or {}).get("diagnostics"):
            raise RefusedError(diagnostics)
        raise TransportError(message["error"]["message"])

    async def aclose(self) -> None:
        for answer in self._answers:
            answer.cancel()
        # The end of its input makes the server cancel the run and exit.
        self._stdin.close()
        await self._server.communicate()

    async def _receive(self) -> t.Any:
        line = await self._stdout.readline()
        if not line:
            raise TransportError(f"the server ended early ({await self._server.wait()})")
        try:
            return json.loads(line)
        except ValueError as error:
            raise TransportError(f"not JSON-RPC: {line[:200]!r}") from error

    async def _answer(self, request: Mapping[str, t.Any]) -> None:
        if request["method"] != "tool/call":
            self._send(id=request["id"], error={"code": -32601, "message": "no such method"})
            return
        params = request["params"]
        try:
            result = self._tools[params["name"]].call(params["input"], params["folder"])
            if inspect.isawaitable(result):
                result = await result
            self._send(id=request["id"], result=result)
        except Exception as error:  # noqa: BLE001 (whatever a tool raises is its answer)
            message = str(error) or type(error).__name__
            self._send(id=request["id"], error={"code": -32000, "message": message})

    def _send(self, **message: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False)
        if not self._stdin.is_closing():
            self._stdin.write(f"{line}\n".encode())


_WIRE_NAMES = {"thinking_level": "thinkingLevel", "permission_mode": "permissionMode"}


def caller(
    transport: Transport, ids: Mapping[str, str]
) -> Callable[..., Coroutine[t.Any, t.Any, t.Any]]:
    """What `connect` is made of. `ids` has the id for each name that is not one."""

    async def call(name: str, args: object = None, /, **options: object) -> t.Any:
        request = {_WIRE_NAMES.get(key, key): value for key, value in options.items()}
        report = await transport({**request, "action": ids.get(name, name), "args": args or {}})
        if report["status"] != "completed":
            raise FailedError(report)
        return report["output"]

    return call
