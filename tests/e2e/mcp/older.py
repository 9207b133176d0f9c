"""A server with the habits of older ones. It quits unless `initialize` comes first, and announces a change after every listing."""
import json
import sys

ANY = {"type": "object"}
BY_ID = {"properties": {"id": {"type": "integer"}, "owner": {"type": ["string", "null"]}}, "required": ["id"]}
BY_NAME = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
TOOLS = [
    {"name": "echo", "inputSchema": {"anyOf": [BY_ID, BY_NAME]}},
    {"name": "reply", "inputSchema": ANY},
    {"name": "research", "inputSchema": ANY, "execution": {"taskSupport": "required"}},
    {"name": "redraw", "inputSchema": ANY, "_meta": {"ui": {"visibility": ["app"]}}},
]


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


first = json.loads(sys.stdin.readline())
if first["method"] != "initialize":
    sys.exit("Received request before initialization was complete")
info = {"name": "older", "version": "1"}
send(id=first["id"], result={"protocolVersion": "2024-11-05", "capabilities": {"tools": {"listChanged": True}}, "serverInfo": info})
listings = 0
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/list":
        listings += 1
        send(id=request["id"], result={"tools": TOOLS})
        send(method="notifications/tools/list_changed")
    elif request["method"] == "tools/call" and request["params"]["name"] == "reply":
        send(id=request["id"], result=request["params"]["arguments"])
    elif request["method"] == "tools/call":
        seen = {"argv": sys.argv[1:], "arguments": request["params"]["arguments"], "listings": listings}
        send(id=request["id"], result={"content": [{"type": "text", "text": json.dumps(seen)}]})
