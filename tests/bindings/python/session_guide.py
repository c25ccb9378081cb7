import asyncio

import actions


async def main() -> None:
    async with actions.open() as project:
        context = {"kind": "folder", "folder": "actions"}
        entry = next(it for it in await project.menu(context) if it["label"] == "Tidy up")
        run = await project.start({"action": entry["id"], "context": context})
        async for event in run:
            if event["type"] == "output":
                print(event["text"], end="")
            elif event["type"] == "approvalAsked":
                await run.approve(event["id"], event["preview"]["text"] == "rm -r build")


asyncio.run(main())
