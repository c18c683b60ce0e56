"""A loopback server that plays a script, and fails the test on a request that the OpenAPI document does not have."""

import base64
import http.server
import json
import threading
import urllib.parse
from pathlib import Path
from types import SimpleNamespace

import pytest

TOKEN = "a-token-that-must-not-show"
NOW = "2030-01-01T00:00:00.123456789Z"
SANDBOX = {
    "id": "sb-" + "a" * 20,
    "state": "running",
    "class": "big",
    "instance_id": "i-0123456789abcdef0",
    "warm": True,
    "created_at": NOW,
    "expires_at": None,
    "on_expiry": None,
    "deleted_at": None,
    "reason": None,
}
JOB = {
    "id": "job-" + "b" * 20,
    "argv": ["true"],
    "state": "running",
    "exit_code": None,
    "started_at": NOW,
    "ended_at": None,
    "stdout_bytes": 0,
    "stderr_bytes": 0,
    "stdout_written": 0,
    "stderr_written": 0,
    "truncated": False,
}
ENDED = JOB | {"state": "exited", "exit_code": 0}
OUTPUT = {"job": ENDED, "stdout": "", "stderr": ""}
AUDIT = {
    "verdict": "pass",
    "instance_id": SANDBOX["instance_id"],
    "audited_at": NOW,
    "checks": [],
    "findings": [],
}
NETWORK = {
    "id": SANDBOX["id"],
    "destinations": [
        {
            "name": "files.example.com",
            "port": None,
            "outcome": "lookup_blocked",
            "count": 3,
            "bytes_sent": 1,
            "bytes_received": 2,
            "first_at": "2030-01-01T00:00:00Z",
            "last_at": "2030-01-01T00:00:09Z",
        }
    ],
    "unlisted": ["files.example.com"],
    "gaps": ["some of its records have expired"],
}
PUBLIC_KEY = {"key_id": "an id", "pem": "a PEM"}
STATEMENT = (Path(__file__).parents[2] / "test/statement.json").read_text("utf-8")
DOCUMENT = json.loads((Path(__file__).parents[3] / "docs/openapi.json").read_text())
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
}


def envelope(statement=STATEMENT):
    return {
        "payloadType": "application/vnd.in-toto+json",
        "payload": base64.b64encode(statement.encode()).decode(),
        "signatures": [{"keyid": "an id", "sig": "c2ln"}],
    }


def reply(body, status=200, length=None, **headers):
    """A step of a script. A plain dict or bytes is one too. With a `length` beyond the body, it breaks off."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()

    def step(handler):
        handler.send_response(status)
        for name, value in {
            "content_length": length or len(content),
            **headers,
        }.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(content)

    return step


def refuse(status, code, errno=None, **headers):
    error = {
        "code": code,
        "message": f"it cannot be, {TOKEN}",
        "hint": "do this",
        "errno": errno,
    }
    return reply({"error": error}, status, **headers)


def hang_up(handler):
    pass


def stay_silent(handler):
    """Until the client gives up."""
    handler.rfile.read()


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        url, server = urllib.parse.urlsplit(self.path), self.server
        path = url.path.replace(SANDBOX["id"], "{id}").replace(JOB["id"], "{job}")
        request = SimpleNamespace(
            route=f"{self.command} {path}",
            query=dict(urllib.parse.parse_qsl(url.query)),
            key=self.headers["idempotency-key"],
            body=self.rfile.read(int(self.headers["content-length"] or 0)),
        )
        server.seen.append(request)
        operation = OPERATIONS.get(request.route, {})
        names = {it["name"].lower() for it in operation.get("parameters", [])}
        types = [None, *operation.get("requestBody", {}).get("content", [])]
        if not (
            operation
            and server.script
            and request.query.keys() <= names
            and ("idempotency-key" in names) == bool(request.key)
            and self.headers["content-type"] in types
            and self.headers["authorization"] == f"Bearer {TOKEN}"
        ):
            server.faults.append(request)
        step = server.script.pop(0) if server.script else refuse(500, "internal")
        (step if callable(step) else reply(step))(self)

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def play(monkeypatch):
    """The next requests get these answers. It returns the list that will hold those requests."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.seen, server.faults = [], [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("ONEHOST_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ONEHOST_TOKEN", TOKEN)

        def add(*steps):
            server.script.extend(steps)
            server.seen = []
            return server.seen

        yield add
        server.shutdown()
    assert (server.faults, server.script) == ([], [])


@pytest.fixture
def sandbox(play):
    from onehost import Onehost

    play(SANDBOX)
    with Onehost() as client:
        yield client.get(SANDBOX["id"])


@pytest.fixture
def job(play, sandbox):
    play(JOB)
    return sandbox.start(["cat"], stdin="ab", open_stdin=True, attach=True)
