"""`start_agent.py NONCE CERTIFICATE` starts this version of the agent, unless it runs, and prints the host's keys.

The agent's files are in `bundle`, as base64 of gzip of a JSON object. CERTIFICATE is a manager's, or `none`.
"""

from __future__ import annotations

import fcntl
import os
import sys
import time

import relay
import reply

START_SECONDS = 120
# The sandbox can neither starve it nor have the kernel kill it, and a crash costs a second.
PROPERTIES = (
    "Restart=on-failure",
    "RestartSec=1",
    "StartLimitIntervalSec=0",
    "OOMScoreAdjust=-1000",
    "Nice=-10",
    "LimitNOFILE=8192",
    "UMask=0022",
)


def start() -> None:
    # Slow to load, and a running agent needs none of them.
    import binascii
    import json
    import subprocess
    import zlib

    folder = relay.folder()
    os.makedirs(folder, exist_ok=True)
    with open("bundle", "rb") as bundle:
        packed = binascii.a2b_base64(bundle.read())
    for name, text in json.loads(zlib.decompress(packed, reply.GZIP)).items():
        with open(f"{folder}/{name}", "w", encoding="utf-8") as file:
            file.write(text)
    # Any other agent sees this name change, finishes its jobs, and ends.
    unit = f"onehost-agent-{os.urandom(4).hex()}"
    with open(f"{relay.HOME}/current.new", "w", encoding="ascii") as file:
        file.write(unit)
    os.replace(f"{relay.HOME}/current.new", f"{relay.HOME}/current")
    run = ["systemd-run", "--quiet", "--collect", f"--unit={unit}"]
    run += [f"--property={it}" for it in PROPERTIES]
    run += [sys.executable, "-BEsS", f"{folder}/agent.py", unit]
    subprocess.run(run, check=True)


def main(nonce: str, certificate: str) -> None:
    hello = {"certificate": None if certificate == "none" else certificate}
    os.makedirs(relay.HOME, 0o700, exist_ok=True)
    fcntl.flock(os.open(relay.HOME, os.O_RDONLY), fcntl.LOCK_EX)
    if not (keys := relay.ask(hello)):
        start()
    deadline = time.monotonic() + START_SECONDS
    while not keys:
        if time.monotonic() > deadline:
            sys.exit("the agent did not start; see its journal, onehost-agent-*")
        time.sleep(0.1)
        keys = relay.ask(hello)
    reply.send(nonce, keys)


if __name__ == "__main__":
    main(*sys.argv[1:])
