"""Typed calls to a project's actions."""

import asyncio
import contextlib
import dataclasses
import inspect
import json
import os
import sys
import typing as t
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Mapping,
)

from .wire import Wire


class RunOptions(t.TypedDict, total=False):
    """What a call may add to its args, beside its `context` and `params`."""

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
    status: "Wire.Status"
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


PathName: t.TypeAlias = str | os.PathLike[str]
"""The path of a folder or a program."""

Tools: t.TypeAlias = Mapping[str, Tool | Callable[[t.Any], object]]
"""The tools that this process supplies. A bare function is given only its input."""


def serve(
    folder: PathName = ".",
    *,
    program: PathName = "md2-actions",
    tools: Tools | None = None,
) -> Transport:
    """A transport that starts `md2-actions serve` for each call.

    Nothing is left to close, and cancelling a call cancels its run.
    """

    async def transport(request: RunRequest) -> RunReport:
        async with contextlib.aclosing(_Peer(folder, program, tools)) as peer:
            await peer.start({})
            return await peer.run_to_end(request)

    return transport


_Actions = t.TypeVar("_Actions")
_Output = t.TypeVar("_Output")
Ids: t.TypeAlias = Mapping[str, tuple[str, str]]
"""The id and the signature of each action, by the name that a call gives."""


class Connection(t.Generic[_Actions]):
    """A kept connection to `md2-actions serve`. Use it in `async with`, or await and close it.

    If the server ends, each open call raises `TransportError`.
    """

    action: _Actions
    """Runs an action with nobody there to answer, and returns its output."""
    request: "Wire.Methods"
    """Calls any method of the protocol."""
    on: "Wire.Notifications"
    """Listens to a notification, until the function that is returned is called."""
    project: "Wire.Initialized"
    """The project's root and states, and the server's version."""

    def __init__(
        self,
        connect: Callable[[Transport], _Actions],
        folder: PathName,
        program: PathName,
        tools: Tools | None,
        initialize: "Wire.Initialize | None",
    ) -> None:
        """Get one from `open`."""
        self._peer = _Peer(folder, program, tools)
        self._initialize = initialize or {}
        self.action = connect(self._peer.run_to_end)
        self.request = self._peer.ask
        self.on = self._peer.listen

    async def __aenter__(self) -> t.Self:
        try:
            self.project = await self._peer.start(self._initialize)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[t.Any, None, t.Self]:
        return self.__aenter__().__await__()

    async def menu(self, context: "Wire.Context | None" = None) -> "list[Wire.MenuEntry]":
        """The actions for a context. The default is the project."""
        menu: Wire.Menu = await self._peer.ask("actions/list", {"context": context})
        return menu["actions"]

    async def form(self, action: str, context: "Wire.Context | None" = None) -> "Wire.Form":
        """The inputs of an action's whole chain."""
        params = {"action": action, "context": context}
        popup: Wire.Popup = await self._peer.ask("actions/popup", params)
        return popup["form"]

    async def start(self, request: "Wire.Request") -> "Run":
        """Starts a run whose approvals, questions and turns the caller answers."""
        return await self._peer.follow("run/start", {"interactive": True, **request})

    def starter(self, ids: Ids) -> Callable[..., Coroutine[t.Any, t.Any, t.Any]]:
        """What `run` is made of."""

        async def start(name: str, args: object = None, /, **options: object) -> t.Any:
            request = {"interactive": True, **_request_of(ids, name, args, options)}
            return await self._peer.ask("run/start", request, lambda it: TypedRun(self._peer, it["runId"]))

        return start

    async def resume(self, run_id: str) -> "Run":
        """Takes up a run that has failed, or was cancelled or interrupted."""
        return await self._peer.follow("run/resume", {"runId": run_id, "interactive": True})

    async def answer(self, reply: "Wire.ReplyTo") -> "Run":
        """Answers the question of a run that waits, and goes on with it."""
        return await self._peer.follow("run/reply", {"interactive": True, **reply})

    async def close(self) -> None:
        """Cancels its runs, and waits until the server has ended."""
        await self._peer.aclose()


class Run:
    """A run under way. Iterate over it for its events, which are kept until they are read."""

    def __init__(self, peer: "_Peer", run_id: str) -> None:
        """Get one from a `Connection`."""
        self.id = run_id
        self._peer = peer
        self._unread: asyncio.Queue[Wire.Event | None] = asyncio.Queue()
        self._ended = asyncio.Event()
        self._outcome: Wire.Report | TransportError = TransportError()
        self._stop = peer.listen("run/event", self._hear, self._end)

    def _hear(self, params: "Wire.RunEvent") -> None:
        event = params["event"]
        if params["runId"] == self.id:
            self._unread.put_nowait(event)
            if event["type"] == "runEnded":
                self._end(event["report"])

    def _end(self, outcome: "Wire.Report | TransportError") -> None:
        self._stop()
        self._outcome = outcome
        self._ended.set()
        self._unread.put_nowait(None)

    async def __aiter__(self) -> "AsyncIterator[Wire.Event]":
        while not (self._ended.is_set() and self._unread.empty()):
            if event := await self._unread.get():
                yield event
        await self.wait()

    async def wait(self) -> "Wire.Report":
        """How it ended. A run that has failed is a report too."""
        await self._ended.wait()
        if isinstance(self._outcome, TransportError):
            raise self._outcome
        return self._outcome

    async def approve(self, approval: int, allow: bool, reason: str = "") -> None:
        """Answers an `approvalAsked`."""
        await self._ask("run/answer", id=approval, allow=allow, reason=reason)

    async def reply(self, question: str, approved: bool, text: str = "") -> None:
        """Answers a `questionAsked`."""
        await self._ask("run/reply", question=question, approved=approved, text=text)

    async def choose(self, question: str, choice: str, text: str = "") -> None:
        """Answers a `questionAsked` with one of its `options`."""
        await self._ask("run/reply", question=question, approved=True, choice=choice, text=text)

    async def send(self, text: str) -> None:
        """Sends a message to its live session."""
        await self._ask("run/send", text=text)

    async def finish(self) -> None:
        """Ends its live session, and lets the chain go on."""
        await self._ask("run/finish")

    async def cancel(self) -> None:
        """Stops it. A second call stops its `finally` too."""
        await self._ask("run/cancel")

    async def edit(
        self, document: str, selection: "Wire.Range", *, saved: bool = False, current: str | None = None
    ) -> "Wire.Edited":
        """Once it has completed: the change that its `apply` asks for, or else the text to show."""
        edited: Wire.Edited = await self._ask(
            "run/edit", document=document, range=selection, saved=saved, current=current
        )
        return edited

    async def _ask(self, method: str, **params: object) -> t.Any:
        return await self._peer.ask(method, {**params, "runId": self.id})


class TypedRun(Run, t.Generic[_Output]):
    """A run whose output has a known type."""

    async def output(self) -> _Output:
        """Its output, once it has completed. It raises `FailedError` if it ends in another way."""
        report = await self.wait()
        if report["status"] != "completed":
            raise FailedError(t.cast("RunReport", report))
        return t.cast("_Output", report["output"])


def _as_tool(tool: Tool | Callable[[t.Any], object]) -> Tool:
    return tool if isinstance(tool, Tool) else Tool(lambda value, _: tool(value))


@dataclasses.dataclass(frozen=True, eq=False)
class _Listener:
    method: str
    hear: Callable[[t.Any], object]
    end: Callable[[TransportError], object] | None


class _Peer:
    """Our end of a JSON-RPC connection."""

    def __init__(
        self, folder: PathName, program: PathName, tools: Tools | None
    ) -> None:
        self._command = (program, "-C", folder, "serve")
        self._tools = {name: _as_tool(tool) for name, tool in (tools or {}).items()}
        self._stdin: asyncio.StreamWriter | None = None
        self._reading: asyncio.Task[None] | None = None
        self._failure: TransportError | None = TransportError("the connection is not open")
        self._last_id = 0
        self._unanswered: dict[int, tuple[asyncio.Future[t.Any], Callable[[t.Any], object]]] = {}
        self._listeners: list[_Listener] = []
        self._answers: dict[object, asyncio.Task[None]] = {}

    async def start(self, params: Mapping[str, object]) -> t.Any:
        pipe = asyncio.subprocess.PIPE
        try:
            server = await asyncio.create_subprocess_exec(
                *self._command, stdin=pipe, stdout=pipe, limit=sys.maxsize
            )
        except OSError as error:
            raise TransportError(f"cannot start {self._command[0]}: {error}") from error
        self._stdin, self._failure = server.stdin, None
        self._reading = asyncio.create_task(self._read(server))
        declared = [
            {
                "name": name,
                "description": tool.description,
                "inputSchema": dict(tool.input_schema or {"type": "object"}),
            }
            for name, tool in self._tools.items()
        ]
        return await self.ask("initialize", {**params, "tools": declared})

    async def ask(
        self, method: str, params: t.Any, convert: Callable[[t.Any], object] = lambda it: it
    ) -> t.Any:
        """`convert` is given the result before the next message is read, even after a cancel."""
        if self._failure:
            raise self._failure
        self._last_id += 1
        self._send(id=self._last_id, method=method, params=params)
        answer = asyncio.get_running_loop().create_future()
        self._unanswered[self._last_id] = (answer, convert)
        return await answer

    async def follow(self, method: str, params: object) -> Run:
        run: Run = await self.ask(method, params, lambda started: Run(self, started["runId"]))
        return run

    async def run_to_end(self, request: RunRequest) -> RunReport:
        started: asyncio.Future[t.Any] = asyncio.get_running_loop().create_future()
        try:
            await self.ask("run/start", request, started.set_result)
            report: RunReport = await self.ask("run/wait", started.result())
        except asyncio.CancelledError:
            # The run's id may be yet to come. Without an id of its own, a request gets no answer.
            started.add_done_callback(lambda it: self._send(method="run/cancel", params=it.result()))
            raise
        return report

    def listen(
        self,
        method: str,
        listener: Callable[[t.Any], object],
        end: Callable[[TransportError], object] | None = None,
    ) -> Callable[[], None]:
        entry = _Listener(method, listener, end)
        self._listeners = [*self._listeners, entry]

        def stop() -> None:
            self._listeners = [other for other in self._listeners if other is not entry]

        return stop

    async def aclose(self) -> None:
        self._hang_up()
        if self._reading:
            await asyncio.shield(self._reading)

    def _hang_up(self) -> None:
        """The end of its input makes the server cancel its runs and exit."""
        for answer in self._answers.values():
            answer.cancel()
        if self._stdin:
            self._stdin.close()

    async def _read(self, server: asyncio.subprocess.Process) -> None:
        async for line in t.cast("asyncio.StreamReader", server.stdout):
            try:
                message = dict(json.loads(line))
            except (TypeError, ValueError):
                self._fail(f"not JSON-RPC: {line[:200]!r}")
                continue
            if "method" not in message:
                self._settle(message)
            elif "id" not in message:
                self._announce(message["method"], message.get("params"))
            else:
                self._answers[message["id"]] = asyncio.create_task(self._answer(message))
        self._fail(f"the server has ended ({await server.wait()})")

    def _settle(self, message: Mapping[str, t.Any]) -> None:
        error = message.get("error")
        if message.get("id") not in self._unanswered:
            # The server could not read a request, and so cannot say which one it will never answer.
            self._fail(error["message"] if error else "an answer came to no request")
            return
        answer, convert = self._unanswered.pop(message["id"])
        result = None if error else convert(message.get("result"))
        if answer.cancelled():
            return
        if not error:
            answer.set_result(result)
        elif diagnostics := (error.get("data") or {}).get("diagnostics"):
            answer.set_exception(RefusedError(diagnostics))
        else:
            answer.set_exception(TransportError(error["message"]))

    def _announce(self, method: str, params: t.Any) -> None:
        if method == "tool/cancelled" and (answer := self._answers.pop(params["id"], None)):
            answer.cancel()
        for listener in self._listeners:
            try:
                if listener.method == method:
                    listener.hear(params)
            except Exception as error:  # noqa: BLE001 (it must not end the connection)
                context = {"message": f"a listener of {method} failed", "exception": error}
                asyncio.get_running_loop().call_exception_handler(context)

    def _fail(self, why: str) -> None:
        self._failure = self._failure or TransportError(why)
        self._hang_up()
        for answer, _ in self._unanswered.values():
            if not answer.cancelled():
                answer.set_exception(self._failure)
        for listener in self._listeners:
            if listener.end:
                listener.end(self._failure)
        self._unanswered, self._listeners = {}, []

    async def _answer(self, request: Mapping[str, t.Any]) -> None:
        try:
            if request["method"] != "tool/call":
                self._send(id=request["id"], error={"code": -32601, "message": "no such method"})
                return
            params = request["params"]
            result = self._tools[params["name"]].call(params["input"], params["folder"])
            if inspect.isawaitable(result):
                result = await result
            self._send(id=request["id"], result=result)
        except Exception as error:  # noqa: BLE001 (whatever a tool raises is its answer)
            message = str(error) or type(error).__name__
            self._send(id=request["id"], error={"code": -32000, "message": message})
        finally:
            self._answers.pop(request["id"], None)

    def _send(self, **message: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False)
        if self._stdin and not self._stdin.is_closing():
            self._stdin.write(f"{line}\n".encode())


_WIRE_NAMES = {"thinking_level": "thinkingLevel", "permission_mode": "permissionMode"}


def _request_of(ids: Ids, name: str, args: object, options: Mapping[str, object]) -> RunRequest:
    request = {_WIRE_NAMES.get(key, key): value for key, value in options.items()}
    action, signature = ids.get(name, (name, None))
    return {**request, "action": action, "args": args or {}, "signature": signature}


def caller(transport: Transport, ids: Ids) -> Callable[..., Coroutine[t.Any, t.Any, t.Any]]:
    """What `connect` is made of."""

    async def call(name: str, args: object = None, /, **options: object) -> t.Any:
        report = await transport(_request_of(ids, name, args, options))
        if report["status"] != "completed":
            raise FailedError(report)
        return report["output"]

    return call
