"""Prints how many seconds one `true` takes through Docker's API, with nothing of onehost's around it."""

from __future__ import annotations

import json
import socket
import time


def call(path: str, body: object = None) -> bytes:
    payload = b"" if body is None else json.dumps(body).encode()
    head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.0\r\nContent-Type: application/json\r\n"
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("/run/docker.sock")
        connection.sendall(
            f"{head}Content-Length: {len(payload)}\r\n\r\n".encode() + payload
        )
        return connection.makefile("rb").read().partition(b"\r\n\r\n")[2]


def once() -> float:
    begun = time.monotonic()
    options = {"Cmd": ["true"], "AttachStdout": True, "AttachStderr": True}
    made = json.loads(call("/containers/sandbox/exec", options))["Id"]
    call(f"/exec/{made}/start", {"Detach": False})
    while json.loads(call(f"/exec/{made}/json"))["ExitCode"] != 0:
        pass
    return time.monotonic() - begun


print(once())
