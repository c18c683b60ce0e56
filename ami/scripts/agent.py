"""`agent.py UNIT` is the host's resident agent. It takes tasks from Run Command on a Unix socket, and from managers
over mutual TLS, until another agent takes its place."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable

import direct
import drain
import jobs
import jwe
import tasks
import tend
import transfer
from transfer import Json

FOLDER = os.path.dirname(os.path.abspath(__file__))
HOME, VERSION = os.path.split(FOLDER)
# For each listener. Every one has a thread.
MAX_CONNECTIONS = 128


def sealed_answer(sandbox: str, message: str) -> Json:
    """Run Command's history keeps the request and the answer, so both are encrypted."""
    arrived = int(time.time())
    try:
        request = json.loads(jwe.unseal(tasks.KEY, message))
        is_examination = request["task"]["op"] == "examine"
    except (ValueError, KeyError, TypeError):
        # On a held host it may have been one, and must then write no owner.
        request, is_examination = None, tend.is_held()
    try:
        container = None
        if is_examination:
            tasks.check_owner(sandbox)
        else:
            container = tasks.enter(sandbox)
        if request is None:
            raise tasks.Refusal("the request is not sealed to its key")
    except tasks.Refusal as refusal:
        return refusal.answer()
    carrier = transfer.Bucket(request["task"])
    result = json.dumps(tasks.answer(request, arrived, container, carrier))
    return {"sealed": jwe.seal(jwe.decode(request["reply_key"]), result.encode())}


class Agent:
    def __init__(self, unit: str) -> None:
        self.unit = unit
        self.managers = direct.Managers(HOME)
        self.listeners: list[socket.socket] = []
        self.opening = threading.Lock()
        self.is_open = False
        self.is_replaced = False
        self.answering: set[int] = set()

    def is_current(self) -> bool:
        with open(f"{HOME}/current", encoding="ascii") as file:
            return file.read() == self.unit

    def listen(
        self, listener: socket.socket, serve: Callable[[socket.socket], None]
    ) -> None:
        room = threading.Semaphore(MAX_CONNECTIONS)

        def one(connection: socket.socket) -> None:
            try:
                with connection, contextlib.suppress(OSError, ValueError):
                    serve(connection)
            finally:
                room.release()

        def accept() -> None:
            while room.acquire() and not self.is_replaced:
                try:
                    jobs.in_background(functools.partial(one, listener.accept()[0]))
                except (OSError, RuntimeError):
                    room.release()
                    time.sleep(0.1)

        listener.listen(MAX_CONNECTIONS)
        self.listeners.append(listener)
        jobs.in_background(accept)

    def open_port(self) -> None:
        """Only a host that a manager has given its certificate listens on the network."""
        with self.opening:
            deadline = time.monotonic() + 10
            while not self.is_open:
                try:
                    listener = socket.create_server(("0.0.0.0", direct.PORT))
                except OSError:
                    # The agent before this one has it for up to a second more.
                    if time.monotonic() > deadline:
                        return
                    time.sleep(0.1)
                else:
                    self.listen(listener, self.serve_manager)
                    self.is_open = True

    def hello(self, certificate: str | None) -> Json:
        tasks.write_once(tasks.KEY, jwe.new_key)
        keys = {"key": jwe.public_key(tasks.KEY)}
        if certificate:
            keys["certificate"] = self.managers.trust(certificate)
            self.open_port()
        return keys

    def while_answering(self, answer: Callable[[], None]) -> None:
        self.answering.add(threading.get_ident())
        try:
            answer()
        finally:
            self.answering.remove(threading.get_ident())

    def serve_relay(self, connection: socket.socket) -> None:
        def answer() -> None:
            if "certificate" in request:
                value = self.hello(request["certificate"])
            else:
                value = sealed_answer(request["sandbox"], request["message"])
            connection.sendall(json.dumps(value).encode())

        with connection.makefile("rb") as file:
            request = json.loads(file.readline())
        if self.is_current():
            self.while_answering(answer)

    def serve_manager(self, connection: socket.socket) -> None:
        def answer(request: Json, carrier: direct.Exchange) -> None:
            arrived = int(time.time())
            try:
                if request["version"] != VERSION or self.is_replaced:
                    result: Json = {"absent": {}}
                else:
                    # Only a task that touches no container comes without a sandbox.
                    sandbox = request["sandbox"]
                    container = tasks.enter(sandbox) if sandbox else None
                    result = tasks.answer(request, arrived, container, carrier)
            except tasks.Refusal as refusal:
                result = refusal.answer()
            carrier.finish(result)

        secured = self.managers.accept(connection)
        while True:
            exchange = direct.Exchange(secured)
            self.while_answering(functools.partial(answer, exchange.request, exchange))

    def run(self) -> None:
        if not self.is_current():
            return
        jobs.in_background(functools.partial(drain.keep, jobs.running_in))
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{FOLDER}/socket")
        local = socket.socket(socket.AF_UNIX)
        local.bind(f"{FOLDER}/socket")
        self.listen(local, self.serve_relay)
        if self.managers.certificates:
            self.open_port()
        while self.is_current():
            time.sleep(1)

        self.is_replaced = True
        for listener in self.listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        while self.answering or jobs.RUNNING or drain.HELD:
            time.sleep(1)


if __name__ == "__main__":
    Agent(sys.argv[1]).run()
