"""Real calls through `md2-actions serve`, from the project's folder."""

import asyncio
import os
import unittest
from collections.abc import Callable

from actions import (
    Actions,
    FailedError,
    RefusedError,
    RunReport,
    RunRequest,
    Tool,
    TransportError,
    action,
    connect,
    serve,
)


def with_echo(echo: Tool | Callable[[object], object]) -> Actions:
    return connect(serve(tools={"echo": echo}))


class Calls(unittest.IsolatedAsyncioTestCase):
    async def test_a_tool_of_this_process_gets_the_args_of_the_chain(self) -> None:
        async def hash_password(given: dict[str, str]) -> str:
            return "#" + given["password"]

        call = connect(serve(tools={"hashPassword": hash_password}))
        first, second = await asyncio.gather(
            call("create-user", {"email": "a@b"}),
            call("create-user", {"email": "c@d", "password": "x"}),
        )
        self.assertEqual(first, {"login": "a@b", "passwordHash": "#change me"})
        self.assertEqual(second, {"login": "c@d", "passwordHash": "#x"})

    async def test_a_label_stands_for_a_uuid_and_options_arrive(self) -> None:
        output = await action(
            "greet-a-file",
            {"times": 2.0},
            context={"kind": "file", "paths": ["md2-actions.json"], "title": "T"},
            params={"tone": "warm"},
            prompt="hi",
        )
        self.assertEqual(output, "T|warm|hi|2|")

    async def test_a_large_text_of_any_script_comes_back_whole(self) -> None:
        text = "é\n\u2028🙂" * 100_000
        output = await with_echo(lambda given: given)("echo", {"text": text})
        self.assertEqual(output, {"text": text})

    async def test_a_tool_may_return_nothing_and_is_told_the_folder(self) -> None:
        self.assertIsNone(await with_echo(lambda _: None)("echo", {"text": ""}))
        folder = await with_echo(Tool(lambda _, folder: folder))("echo", {"text": ""})
        self.assertEqual(folder, os.getcwd())

    async def test_a_refusal_names_its_reasons(self) -> None:
        schema = {"type": "object", "properties": {"text": {"maxLength": 1}}}
        call = with_echo(Tool(lambda *_: self.fail(), input_schema=schema))
        with self.assertRaises(RefusedError) as refused:
            await call("echo", {"text": "long"})
        self.assertEqual(refused.exception.diagnostics[0]["field"], "args.text")
        with self.assertRaisesRegex(RefusedError, "no agent profile `nobody`"):
            await action("index", agent="nobody")

    async def test_a_failed_run_has_its_report(self) -> None:
        with self.assertRaisesRegex(FailedError, "division by zero") as failed:
            await with_echo(lambda _: 1 / 0)("echo", {"text": ""})
        self.assertEqual(failed.exception.report["status"], "failed")
        with self.assertRaisesRegex(FailedError, "not JSON serializable"):
            await with_echo(lambda _: object())("echo", {"text": ""})

    async def test_cancelling_the_call_ends_the_server(self) -> None:
        called = asyncio.Event()

        async def hang(_: object) -> None:
            called.set()
            await asyncio.Future[None]()

        call = asyncio.create_task(with_echo(hang)("echo", {"text": ""}))
        await called.wait()
        call.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await call
        with self.assertRaises(ChildProcessError):
            await asyncio.to_thread(os.waitpid, -1, os.WNOHANG)

    async def test_a_server_that_is_missing_ends_or_babbles(self) -> None:
        for program in ["./no-such-program", "false", "echo"]:
            with self.subTest(program), self.assertRaises(TransportError):
                await connect(serve(program=program))("mod")

    async def test_any_function_can_be_the_transport(self) -> None:
        async def transport(request: RunRequest) -> RunReport:
            signature = "args {} params {} output string"
            self.assertEqual(request, {"action": "mod", "args": {}, "thinkingLevel": "low", "signature": signature})
            return {"runId": "1", "status": "completed", "output": "done", "steps": []}

        self.assertEqual(await connect(transport)("mod", thinking_level="low"), "done")


if __name__ == "__main__":
    unittest.main()
