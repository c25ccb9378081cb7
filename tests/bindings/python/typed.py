"""Never run. In strict mode, mypy reports each `ignore` that hides no error."""

import typing as t

from actions import NestedOutput, TypedConnection, action


async def right() -> tuple[str, bool, t.Literal["yes", "no"]]:
    nested = await action("nested", {"orders": [{"state": "open", "lines": [{"tags": []}]}]})
    t.assert_type(nested, NestedOutput)
    await action("Привет-世界", {"имя": "Ада", "名前": "🙂"})
    await action("self", {"from": "a", "foo": "b", "__private": ""}, thinking_level="low")
    answer = await action("createUser", {"userName": "a", "user_name": "b", "user-name": "*"})
    return await action("3d tools/turn"), nested[0]["welcomeSent"], answer


async def wrong() -> int:
    await action("create-user")  # type: ignore[call-overload]
    await action("create-user", {})  # type: ignore[call-overload]
    await action("create-user", {"email": 7})  # type: ignore[call-overload]
    await action("create-user", {"email": "a", "plan": "pro"})  # type: ignore[call-overload]
    await action("index", {"email": "a"})  # type: ignore[call-overload]
    await action("nested", {"orders": [{"state": "lost", "lines": []}]})  # type: ignore[call-overload]
    await action("create-usr", {"email": "a"})  # type: ignore[call-overload]
    user = await action("create-user", {"email": "a"})
    return user["login"]  # type: ignore[return-value]


async def of_plugin(project: TypedConnection) -> int:
    await action("db/count", params={"mode": "exact"}, context={"kind": "table", "table": "users"})
    await action("db/count")  # type: ignore[call-overload]
    await action("db/count", params={"mode": "exact", "mood": "good"})  # type: ignore[call-overload]
    await action("db/count", params={"mode": "exact"}, context={"kind": "tabel"})  # type: ignore[call-overload]
    run = await project.run("db/count", params={"mode": "rough"})
    return (await run.output())["rows"]
