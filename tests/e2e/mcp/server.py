"""An MCP server on the official SDK. With a port it speaks streamable HTTP, otherwise stdio."""
import base64
import os
import signal
import sys

from mcp.server.mcpserver import Context, Image, MCPServer

server = MCPServer("fixture")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def variable(name: str) -> str:
    """Show an environment variable."""
    return os.environ.get(name, "unset")


@server.tool()
def process() -> str:
    """Show the server's process id."""
    return str(os.getpid())


@server.tool()
def picture() -> Image:
    """Show a picture."""
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
    return Image(data=base64.b64decode(pixel), format="png")


@server.tool()
def die() -> str:
    """End without an answer."""
    os._exit(1)


@server.tool()
def freeze() -> str:
    """Stop answering anything."""
    os.kill(os.getpid(), signal.SIGSTOP)
    return "thawed"


@server.tool()
def revision(context: Context) -> str:
    """Show the protocol's revision."""
    return context.request_context.protocol_version


@server.resource("tea://{kind}")
def tea(kind: str) -> str:
    return f"Steep {kind} tea."


@server.prompt()
def brew(cups: str) -> str:
    return f"Brew {cups} cups."


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
