"""A kept connection, from the project's folder."""

import asyncio
import os
import signal
import typing as t
import unittest
from pathlib import Path

import actions
from actions import RefusedError, Run, TransportError, Wire


async def next_event(run: Run, kind: str) -> t.Any:
    async for event in run:
        if event["type"] == kind:
            return event
    raise AssertionError(f"no {kind}")


def replace_in_manifest(old: str, new: str) -> None:
    manifest = Path("plugins/db/md2-actions-plugin.json")
    manifest.write_text(manifest.read_text().replace(old, new))


class Session(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self) -> None:
        self.project = await actions.open(tools={"echo": lambda value: value})
        self.addAsyncCleanup(self.project.close)

    async def last_status(self) -> Wire.Status:
        return (await self.project.request("history/list", {"limit": 1}))["runs"][0]["status"]

    async def test_typed_calls_overlap_and_a_refusal_ends_only_its_own(self) -> None:
        echoes = asyncio.gather(*(self.project.action("echo", {"text": text}) for text in "abc"))
        with self.assertRaises(RefusedError):
            await self.project.action("greet-a-file")
        self.assertEqual(await echoes, [{"text": text} for text in "abc"])
        self.assertEqual((await self.project.form("echo"))["args"][0]["name"], "text")

    async def test_cancelling_a_call_cancels_its_run_even_before_that_has_an_id(self) -> None:
        events: asyncio.Queue[Wire.Event] = asyncio.Queue()
        self.project.on("run/event", lambda params: events.put_nowait(params["event"]))
        call = asyncio.create_task(self.project.action("slow"))
        await asyncio.sleep(0)
        call.cancel()
        while (await events.get())["type"] != "runEnded":
            pass
        self.assertEqual(await self.last_status(), "cancelled")

    async def test_a_typed_run_has_an_output_and_stale_bindings_are_refused(self) -> None:
        run = await self.project.run("db/count", params={"mode": "exact"})
        self.assertEqual((await next_event(run, "toolCall"))["name"], "db/query")
        self.assertEqual((await run.output())["rows"], 3)

        self.addCleanup(replace_in_manifest, '"count"', '"rows"')
        replace_in_manifest('"rows"', '"count"')
        with self.assertRaisesRegex(RefusedError, "has changed since"):
            await actions.action("db/count", params={"mode": "exact"})

    async def test_a_conversation_has_turns_and_approvals(self) -> None:
        run = await self.project.start({"action": "chat"})
        await run.approve((await next_event(run, "approvalAsked"))["id"], False)
        await next_event(run, "waitingForInput")
        await run.send("Edit it.")
        await run.approve((await next_event(run, "approvalAsked"))["id"], True)
        await run.finish()
        self.assertEqual((await run.wait())["output"], "allow_once: Edit it.")

    async def test_a_question_is_answered_at_once_or_later(self) -> None:
        run = await self.project.start({"action": "confirm"})
        await run.reply((await next_event(run, "questionAsked"))["id"], False)
        self.assertEqual((await run.wait())["status"], "failed")
        run = await self.project.resume(run.id)
        await self.project.request("run/postpone", {"runId": run.id})
        question = (await run.wait())["questions"][0]["id"]
        run = await self.project.answer({"runId": run.id, "question": question, "approved": True, "text": "fine"})
        self.assertEqual((await run.wait())["output"], "fine")

    async def test_an_output_becomes_an_edit(self) -> None:
        selection: Wire.Range = {"start": {"line": 0, "character": 2}, "end": {"line": 0, "character": 3}}
        run = await self.project.start({"action": "shout", "context": {"kind": "selection", "selection": "b"}})
        await run.wait()
        self.assertEqual((await run.edit("a b", selection))["edit"], {"range": selection, "newText": "B"})

    async def test_closing_cancels_the_runs_and_refuses_further_calls(self) -> None:
        run = await self.project.start({"action": "slow"})
        await self.project.close()
        self.assertEqual((await run.wait())["status"], "cancelled")
        with self.assertRaises(TransportError):
            await self.project.menu()

    async def test_a_dead_server_fails_every_open_call(self) -> None:
        run = await self.project.start({"action": "slow"})
        server = int((await next_event(run, "output"))["text"])
        waiting = self.project.request("run/wait", {"runId": run.id})
        calls = asyncio.gather(waiting, run.wait(), next_event(run, "runEnded"), return_exceptions=True)
        await self.project.menu()
        os.kill(server, signal.SIGKILL)
        self.assertEqual([type(result) for result in await calls], [TransportError] * 3)

    def test_a_star_import_leaves_the_built_in_open_alone(self) -> None:
        names: dict[str, object] = {}
        exec("from actions import *", names)  # noqa: S102
        self.assertEqual(("open" in names, "connect" in names), (False, True))


unittest.main()
