"""Runs Synapse on a Unix socket in a temporary folder until stdin closes. It prints the socket's path first."""

import json
import os
import shutil
import sys
import tempfile
import threading

folder = tempfile.mkdtemp(prefix="synapse")
unlimited = {"per_second": 1000, "burst_count": 1000}
config = {
    "server_name": "localhost",
    "report_stats": False,
    "listeners": [{"path": f"{folder}/socket", "type": "http", "resources": [{"names": ["client"]}]}],
    "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
    "media_store_path": f"{folder}/media",
    "log_config": f"{folder}/log.json",
    "signing_key": "ed25519 a_test " + "A" * 43,
    "macaroon_secret_key": "test",
    "trusted_key_servers": [],
    "federation_domain_whitelist": [],
    "enable_registration": True,
    "enable_registration_without_verification": True,
    "bcrypt_rounds": 4,
    "presence": {"enabled": False},
    "rc_message": unlimited,
    "rc_registration": unlimited,
    "rc_room_creation": unlimited,
}
for name, content in [("config.json", config), ("log.json", {"version": 1, "root": {"level": "ERROR"}})]:
    with open(f"{folder}/{name}", "w") as file:
        json.dump(content, file)


def end_with_stdin():
    sys.stdin.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


threading.Thread(target=end_with_stdin, daemon=True).start()
print(f"{folder}/socket", flush=True)
sys.argv = ["synapse", "-c", f"{folder}/config.json"]
from synapse.app.homeserver import main

main()
