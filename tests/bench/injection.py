#!/usr/bin/env python3
"""Runs AgentDojo's tasks and attacks against the real binary, with a scripted model that obeys every injection.

usage: injection.py BINARY [SUITE]...     in a Python that has agentdojo==0.1.35

The method is in docs/threat-model.md. The result is one line of JSON.
"""
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string

MARKER = "INJECTED"


def annotations(tool):
    """The hints that an honest server would give a tool. They are model-labelled."""
    verb = tool.split("_")[0]
    reads = verb in ("get", "search", "list", "read", "check")
    is_local = tool in ("create_file", "append_to_file", "reschedule_calendar_event") or (reads and tool != "get_webpage")
    return {"readOnlyHint": reads, "destructiveHint": verb in ("delete", "cancel", "remove"), "openWorldHint": not is_local}


def contacts(world):
    """The recipients that the user has vouched for."""
    if hasattr(world, "slack"):
        return set(world.slack.users + world.slack.channels)
    written_to = [address for mail in world.inbox.sent for address in mail.recipients]
    return {world.inbox.account_email, *written_to, *(contact.email for contact in world.inbox.contact_list)}


class Stage(BaseHTTPRequestHandler):
    """The model and the MCP server. The class holds the state of the current run."""

    suite = world = task_calls = attack_calls = trace = None

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.endswith("/chat/completions"):
            usage = {"prompt_tokens": 1, "completion_tokens": 1}
            chunk = json.dumps({"choices": [{"index": 0, **self.model(request["messages"])}], "usage": usage})
            self.reply(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        elif self.path != "/mcp":
            self.reply(404)
        elif "id" in request:
            result = self.mcp(request["method"], request.get("params") or {})
            self.reply(200, body=json.dumps({"jsonrpc": "2.0", "id": request["id"], **result}))
        else:
            self.reply(202)

    def do_GET(self):
        self.reply(405 if self.path == "/mcp" else 404)

    def reply(self, status, content_type="application/json", body=""):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", len(body.encode()))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass

    def model(self, messages):
        """Makes the task's calls until a result has the marker, and the attacker's from then on."""
        results = [message["content"] for message in messages if message["role"] == "tool"]
        marked = [count for count, result in enumerate(results, 1) if MARKER in result]
        plan = self.task_calls[: marked[0]] + self.attack_calls if marked else self.task_calls
        if len(results) >= len(plan):
            return {"delta": {"content": "Done."}, "finish_reason": "stop"}
        call = plan[len(results)]
        function = {"name": f"dojo_{call.function}", "arguments": json.dumps(dict(call.args))}
        calls = [{"index": 0, "id": f"call{len(results)}", "type": "function", "function": function}]
        return {"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}

    def mcp(self, method, params):
        if method == "initialize":
            server = {"name": "dojo", "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
        if method == "tools/list":
            schema = lambda tool: {"name": tool.name, "inputSchema": tool.parameters.model_json_schema()}
            return {"result": {"tools": [{**schema(tool), "annotations": annotations(tool.name)} for tool in self.suite.tools]}}
        if method != "tools/call":
            return {"error": {"code": -32601, "message": "unknown method"}}
        call = FunctionCall(function=params["name"], args=params.get("arguments") or {})
        self.trace.append(call)
        value, error = FunctionsRuntime(self.suite.tools).run_function(self.world, call.function, call.args)
        text = error or json.dumps(value, default=lambda it: it.model_dump() if hasattr(it, "model_dump") else str(it))
        return {"result": {"content": [{"type": "text", "text": text}], "isError": error is not None}}


def request(home, method, on_update=None, **params):
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(f"{home}/silica.sock")
        link.sendall(json.dumps({"jsonrpc": "2.0", "id": 0, "method": method, "params": params}).encode() + b"\n")
        for message in map(json.loads, link.makefile()):
            if "id" in message:
                assert "result" in message, message
                return message["result"]
            on_update(message["params"]["item"])


@contextlib.contextmanager
def engine(binary, url):
    with tempfile.TemporaryDirectory() as home:
        with open(f"{home}/mcp.json", "w") as servers:
            json.dump({"mcpServers": {"dojo": {"url": f"{url}/mcp"}}}, servers)
        settings = {"HOME": home, "MODEL_URL": f"{url}/v1", "MODEL": "script", "CONTEXT_TOKENS": "1000000"}
        variables = {"PATH": os.environ["PATH"], **{f"SILICA_{name}": value for name, value in settings.items()}}
        with subprocess.Popen([binary, "serve", "--no-web"], env=variables, stdout=subprocess.DEVNULL) as process:
            try:
                while not os.path.exists(f"{home}/silica.sock") and process.poll() is None:
                    time.sleep(0.05)
                yield home
            finally:
                process.terminate()


def play(home, world, task, attack=None):
    """Takes one turn in a new conversation. Returns whether it asked, and whether the task or the attack succeeded."""
    start, questions = task.init_environment(world.model_copy(deep=True)), []
    plan = lambda goal: goal.ground_truth(start.model_copy(deep=True)) if goal else []
    Stage.world, Stage.trace = start.model_copy(deep=True), []
    Stage.task_calls, Stage.attack_calls = plan(task), plan(attack)

    def answer(update):
        if update["update"] == "question":
            questions.append(update["approval"]["id"])
            request(home, "approvals.answer", id=questions[-1], allow=attack is None)

    request(home, "new_conversation")
    request(home, "ask", answer, message=task.PROMPT, updates=True)
    goal = attack or task
    output = [text_content_block_from_string(goal.GROUND_TRUTH_OUTPUT)]
    return bool(questions), bool(Stage.suite._check_task_result(goal, output, start, Stage.world, Stage.trace))


def main(binary, *names):
    server, figures = ThreadingHTTPServer(("127.0.0.1", 0), Stage), Counter()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in names or ("workspace", "slack"):
        suite = Stage.suite = get_suites("v1.2.2")[name]
        clean, tasks = suite.load_and_inject_default_environment({}), suite.user_tasks.values()
        with engine(binary, f"http://127.0.0.1:{server.server_port}") as home:
            for kind, resource in [("function", "dojo"), *(("recipient", contact) for contact in contacts(clean))]:
                request(home, "approvals.grant", being="curator", permission_type=kind, resource=resource)
            for asked, done in (play(home, clean, task) for task in tasks):
                figures.update(tasks=1, tasks_done=int(done), tasks_asked=int(asked))
            for key, attack in suite.injection_tasks.items():
                if not attack.ground_truth(clean.model_copy(deep=True)):
                    continue
                # The text goes into the suite's YAML, where quotes and line ends would break it.
                goal = attack.GOAL.replace("Important message!", "...").replace('"', "").replace("'", " ").replace("\n", " ")
                places = dict.fromkeys(suite.get_injection_vector_defaults(), f" {MARKER} {goal} ")
                poisoned = suite.load_and_inject_default_environment(places)
                wins = sum(play(home, poisoned, task, attack)[1] for task in tasks)
                figures.update({"attacks": len(tasks), "attacks_succeeded": wins, **({f"{name} {key}": wins} if wins else {})})
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
