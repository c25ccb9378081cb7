import asyncio
import hashlib

from actions import connect, serve


def hash_password(given: dict[str, str]) -> str:
    # Real code needs a slow, salted hash.
    return hashlib.sha256(given["password"].encode()).hexdigest()


async def main() -> None:
    action = connect(serve(tools={"hashPassword": hash_password}))
    user = await action("create-user", {"email": "ada@example.com"})
    print(user["login"], user["passwordHash"])


asyncio.run(main())
