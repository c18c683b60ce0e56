"""`relay.py NONCE SANDBOX REQUEST` hands one sealed task to the host's agent, and prints its answer."""

from __future__ import annotations

import json
import socket
import sys

import reply

# In memory, so that the agent works when the disk is full, and every boot starts afresh.
HOME = "/run/onehost-agent"


def folder() -> str:
    """Where the version of the agent that belongs to this document is."""
    with open("version", encoding="ascii") as file:
        return f"{HOME}/{file.read().strip()}"


def ask(request: object) -> object:
    """The agent's answer, or None if this version of it is not running."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(f"{folder()}/socket")
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as answer:
                return json.loads(answer.read() or b"null")
        except (FileNotFoundError, ConnectionError):
            return None


def main(nonce: str, sandbox: str, message: str) -> None:
    answer = ask({"sandbox": sandbox, "message": message})
    if not reply.send(nonce, answer or {"absent": {}}):
        sys.exit("the result is too large for a reply")


if __name__ == "__main__":
    main(*sys.argv[1:])
