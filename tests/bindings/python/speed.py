"""Prints what a typed call through `open()` costs, against starting `sh`: the median of alternating pairs."""

import asyncio
import statistics
import time
from collections.abc import Awaitable

import actions


async def seconds(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def shell() -> None:
    process = await asyncio.create_subprocess_exec("/bin/sh", "-c", "echo hi", stdout=asyncio.subprocess.PIPE)
    await process.communicate()


async def main() -> None:
    async with actions.open() as project:
        ratios = [await seconds(project.action("say", {"text": "hi"})) / await seconds(shell()) for _ in range(201)]
    print(f"a typed call / sh, from Python: {statistics.median(ratios):.2f}")


asyncio.run(main())
