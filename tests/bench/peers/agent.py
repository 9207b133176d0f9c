"""What the Python engines share: the two steps of the loop, and a server. Arguments: PORT MODEL_URL STORE."""

import asyncio
import functools
import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from aiohttp import ClientSession, web

Message = dict[str, Any]

PORT, MODEL_URL, STORE = sys.argv[1:]
OPENING: Message = {"role": "user", "content": "Read."}
DISK = {"type": "function", "function": {"name": "disk", "parameters": {"type": "object"}}}


@functools.cache
def client() -> ClientSession:
    return ClientSession()


async def ask_model(history: list[Message]) -> Message:
    request = {"model": "bench", "tools": [DISK], "messages": history}
    response = await client().post(f"{MODEL_URL}/chat/completions", json=request)
    [choice] = (await response.json())["choices"]
    return choice["message"]


async def run_call(reply: Message) -> Message:
    [call] = reply["tool_calls"]
    arguments = json.loads(call["function"]["arguments"])
    return {"role": "tool", "tool_call_id": call["id"], "content": Path(arguments["path"]).read_text()}


async def serve(take_turn: Callable[[str], Awaitable[str]]) -> None:
    async def handle(request: web.BaseRequest) -> web.Response:
        return web.json_response(await take_turn(await request.text()) if request.method == "POST" else "ready")

    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(PORT)).start()
    await asyncio.Future()
