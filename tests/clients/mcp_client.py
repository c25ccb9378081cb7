"""Drives `md2-actions mcp` with the official Python client, on both revisions. Its argument is the program."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, types

PROGRAM = str(Path(sys.argv[1]).resolve())
ACTIONS = {
    "double": {
        "args": [{"name": "n", "type": "integer", "required": True}],
        "output": {"type": "integer"},
        "command": "expr {{args.n}} + {{args.n}}",
    },
    "person": {
        "output": {"type": "object", "items": [{"name": "name", "type": "string"}]},
        "command": """echo '{"name": "Ada", "undeclared": 1}'""",
    },
    "deploy": {
        "steps": [
            {"label": "Build", "command": "true"},
            {"id": "first", "ask": "Deploy?"},
            {"id": "second", "ask": "Really?"},
            {"label": "Ship", "command": "printf %s {{steps.first.output.text}}/{{steps.second.output.text}}"},
        ]
    },
    "slow": {"steps": [{"command": "touch begun; sleep 100"}], "finally": [{"command": "touch tidied"}]},
}


async def until(holds: Callable[[], bool]) -> None:
    while not holds():
        await anyio.sleep(0.02)


def statuses(root: Path) -> list[str]:
    history = subprocess.run([PROGRAM, "-C", root, "history", "--json"], capture_output=True, check=True)
    return [run["status"] for run in json.loads(history.stdout)["runs"]]


def text_of(result: types.CallToolResult) -> str:
    block = result.content[0]
    assert isinstance(block, types.TextContent)
    return block.text


async def check_typed_output(client: Client) -> None:
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert sorted(tools) == sorted(ACTIONS)
    assert tools["double"].output_schema is not None
    # The client checks each of these against its tool's output schema.
    assert (await client.call_tool("double", {"n": 21})).structured_content == {"result": 42}
    assert (await client.call_tool("person", {})).structured_content == {"name": "Ada"}
    assert (await client.call_tool("double", {"n": "many"})).is_error


async def check_progress_and_questions(client: Client) -> None:
    steps: list[tuple[float, str | None]] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append((progress, message))

    result = await client.call_tool("deploy", {}, progress_callback=note)
    assert text_of(result) == "deploy?/really?", result
    await until(lambda: len(steps) == 4)
    assert steps == [(1, "Build"), (2, "first"), (3, "second"), (4, "Ship")], steps


async def check_cancel(client: Client, root: Path) -> None:
    async with anyio.create_task_group() as group:
        group.start_soon(client.call_tool, "slow", {})
        await until((root / "begun").exists)
        group.cancel_scope.cancel()
    await until(lambda: statuses(root)[0] == "cancelled")
    assert (root / "tidied").exists()


async def check_changes(client: Client, root: Path, heard: list[Any]) -> None:
    new_file = root / "actions/new.action.yaml"
    if client.protocol_version == "2025-11-25":
        new_file.write_text("command: 'true'")
        await until(lambda: any(isinstance(it, types.ToolListChangedNotification) for it in heard))
    else:
        async with client.listen(tools_list_changed=True) as changes:
            new_file.write_text("command: 'true'")
            await anext(aiter(changes))
    assert "new" in [tool.name for tool in (await client.list_tools()).tools]


async def check_revision(mode: Any, revision: str, root: Path) -> None:
    (root / "actions").mkdir()
    for name, action in ACTIONS.items():
        (root / f"actions/{name}.action.yaml").write_text(json.dumps(action))
    server = StdioServerParameters(command=PROGRAM, args=["-C", str(root), "mcp"])
    heard: list[Any] = []

    async def hear(message: Any) -> None:
        heard.append(message)

    async def answer(context: Any, params: Any) -> types.ElicitResult:
        return types.ElicitResult(action="accept", content={"approved": True, "text": params.message.lower()})

    async with Client(server, mode=mode, elicitation_callback=answer, message_handler=hear) as client:
        assert client.protocol_version == revision
        await check_typed_output(client)
        await check_progress_and_questions(client)
        await check_cancel(client, root)
        await check_changes(client, root, heard)
    async with Client(server, mode=mode) as cannot_ask:
        assert (await cannot_ask.call_tool("deploy", {})).is_error
        assert statuses(root)[0] == "waiting"
    print(f"{revision}: ok")


async def main() -> None:
    for mode, revision in [("legacy", "2025-11-25"), ("auto", "2026-07-28")]:
        with tempfile.TemporaryDirectory() as folder, anyio.fail_after(120):
            await check_revision(mode, revision, Path(folder))


anyio.run(main)
