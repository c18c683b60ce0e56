"""The agent's end of a manager's connection, on loopback."""

import base64
import contextlib
import json
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import unittest
from unittest import mock

import agent
import direct
import tasks
from transfer import Body


class Connections(unittest.TestCase):
    def setUp(self):
        self.home = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.object(agent, "HOME", self.home))
        self.enterContext(mock.patch.object(tasks, "keep_alive"))
        self.enterContext(mock.patch("tend.note_use"))
        self.perform = self.enterContext(
            mock.patch.object(tasks, "perform", side_effect=self.echo)
        )
        self.agent = agent.Agent("unit")
        self.pinned = self.agent.managers.trust(self.certificate("manager"))

    def echo(self, task, container, carrier):
        with carrier.receive() as source:
            content = source.read(task["bytes"])
        carrier.deliver(Body(len(content), [content]))
        return {}

    def certificate(self, name, signer=None):
        """Each may sign others."""
        options = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -keyout {name}.key -out {name}"
        options += f" -CA {signer} -CAkey {signer}.key" if signer else ""
        subprocess.run(
            ["openssl", *options.split()],
            cwd=self.home,
            check=True,
            capture_output=True,
        )
        with open(f"{self.home}/{name}") as file:
            return base64.b64encode(ssl.PEM_cert_to_DER_cert(file.read())).decode()

    def connect(self, name):
        def serve(connection):
            with connection, contextlib.suppress(OSError):
                self.agent.serve_manager(connection)

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if name:
            context.load_cert_chain(f"{self.home}/{name}", f"{self.home}/{name}.key")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            connection = socket.create_connection(listener.getsockname())
            threading.Thread(target=serve, args=[listener.accept()[0]]).start()
        return self.enterContext(context.wrap_socket(connection))

    def ask(self, connection, body=b"", wanted=0, version=agent.VERSION):
        request = {
            "format": tasks.FORMAT,
            "version": version,
            "sent_at": int(time.time()),
            "deadline": 0,
        }
        text = json.dumps(
            request | {"sandbox": None, "bytes": len(body), "task": {"bytes": wanted}}
        ).encode()
        connection.sendall(len(text).to_bytes(4, "big") + text + body)
        frames = {}
        with connection.makefile("rb") as answer:
            while b"R" not in frames:
                if not (header := answer.read(direct.FRAME.size)):
                    raise ConnectionResetError
                kind, length = direct.FRAME.unpack(header)
                frames[kind] = length if kind == b"B" else answer.read(length)
        return frames.get(b"D"), json.loads(frames[b"R"])

    def test_one_connection_carries_task_after_task_whatever_each_left_unread(self):
        connection = self.connect("manager")
        self.assertEqual(connection.getpeercert(True), base64.b64decode(self.pinned))
        self.assertEqual(self.ask(connection, b"abc", 1), (b"a", {"done": {}}))
        self.assertEqual(self.ask(connection, b"abc", 1, "old"), (None, {"absent": {}}))
        self.assertEqual(self.ask(connection, b"de", 2), (b"de", {"done": {}}))

    def test_only_a_certificate_that_came_by_run_command_is_served(self):
        self.certificate("stranger")
        self.certificate("child", signer="manager")
        for name in (None, "stranger", "child"):
            with self.subTest(name), self.assertRaises(OSError):
                self.ask(self.connect(name))
        self.perform.assert_not_called()

    def test_the_next_agent_has_the_same_certificates(self):
        self.agent = agent.Agent("next")
        self.assertEqual(
            self.agent.managers.trust(self.certificate("second")), self.pinned
        )
        for name in ("manager", "second"):
            self.assertEqual(self.ask(self.connect(name))[1], {"done": {}})
