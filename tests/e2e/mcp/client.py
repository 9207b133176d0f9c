"""Drives the command in its arguments with the official SDK's client, and prints what it saw as JSON."""
import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

CALLS = [
    ("disk", {"action": "write", "path": "a.txt", "content": "hello"}),
    ("disk", {"action": "read", "path": "../curator/a.txt"}),
    ("silicon_manager", {"action": "list_beings"}),
    ("ask_being", {"message": "Hello."}),
    ("py_picture", {}),
]


async def main() -> None:
    command = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(command) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        results = [await session.call_tool(name, arguments) for name, arguments in CALLS]
        seen = [{**json.loads(result.content[0].text), "flagged": result.is_error} for result in results]
        pictures = [[block.mime_type, block.data] for result in results for block in result.content[1:]]
        print(json.dumps({"tools": tools, "results": seen, "pictures": pictures}))


asyncio.run(main())
