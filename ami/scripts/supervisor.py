"""Runs one command in the container, keeps its output, and ends it."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time

import dockerd
from transfer import Json

# More of a stream than this is read and dropped, so that the command never blocks.
KEPT_BYTES = 16 * 1024**2
# Output never takes the room that the host needs to answer an audit.
RESERVE_BYTES = 256 * 1024**2
# How Docker begins to say, on stdout, why a command did not start.
FAILURE = b"OCI runtime exec failed"


def free_bytes(folder: str) -> int:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


class Output:
    """Separates Docker's stream: each frame is a stream number, three zeros, a length and the bytes."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.pending = bytearray()
        self.kept = {"stdout": 0, "stderr": 0}
        self.cut: set[str] = set()
        # Held back until it is known whose words they are.
        self.doubtful = b""

    def feed(self, data: bytes) -> None:
        self.pending += data
        while len(self.pending) >= 8:
            end = 8 + int.from_bytes(self.pending[4:8], "big")
            if len(self.pending) < end:
                return
            stream, frame = (
                "stdout" if self.pending[0] == 1 else "stderr",
                bytes(self.pending[8:end]),
            )
            del self.pending[:end]
            if (
                stream == "stdout"
                and not (self.kept[stream] or self.doubtful)
                and frame.startswith(FAILURE)
            ):
                self.doubtful = frame
            else:
                self.settle("stdout")
                self.keep(stream, frame)

    def settle(self, stream: str) -> None:
        if self.doubtful:
            self.keep(stream, self.doubtful)
        self.doubtful = b""

    def keep(self, stream: str, data: bytes) -> None:
        if stream in self.cut:
            return
        room = (
            KEPT_BYTES - self.kept[stream]
            if free_bytes(self.folder) > RESERVE_BYTES
            else 0
        )
        with open(f"{self.folder}/{stream}", "ab") as file:
            self.kept[stream] += file.write(data[:room])
        if len(data) > room:
            self.cut.add(stream)
            open(f"{self.folder}/truncated", "ab").close()


def family(leader: int, container: str) -> set[int]:
    """The container's live processes that are in the leader's session or descend from one that is."""
    members: list[int] = []
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, ValueError):
            with open(f"/proc/{pid}/cgroup", "rb") as file:
                if container.encode() not in file.read():
                    continue
            with open(f"/proc/{pid}/stat", "rb") as file:
                _, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
            children.setdefault(int(parent), []).append(pid)
            if leader in (pid, int(session)):
                members.append(pid)
    for pid in members:
        members.extend(children.pop(pid, []))
    return set(members)


def kill(leader: int, container: str) -> None:
    """Docker cannot end an exec. Its processes are stopped first, so that none forks out of sight."""
    # A signal to the whole group also catches processes that multiply faster than they can be listed.
    stopped = {-leader}
    signal_all(stopped, signal.SIGSTOP)
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline and (
        fresh := family(leader, container) - stopped
    ):
        signal_all(fresh, signal.SIGSTOP)
        stopped |= fresh
    signal_all(stopped, signal.SIGKILL)


def signal_all(pids: set[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def create(container: str, command: Json) -> str:
    """Returns Docker's path for the command. No shell ever sees any of it."""
    options = {
        "Cmd": command["argv"],
        "Env": [f"{name}={value}" for name, value in command["env"].items()],
        "WorkingDir": command["cwd"],
        "AttachStdout": True,
        "AttachStderr": True,
    }
    return f"/exec/{dockerd.call(f'/containers/{container}/exec', options)['Id']}"


def run(
    container: str, path: str, seconds: int | None, output: Output
) -> tuple[int, bool]:
    """Returns the exit code, and whether time ran out."""
    connection, stream = dockerd.request(
        f"{path}/start", {"Detach": False, "Tty": False}, 30
    )
    deadline = time.monotonic() + (seconds or 10**9)
    # The stream stays open to the end: if it closes first, Docker reports an exit that has not happened.
    with connection, stream:
        with contextlib.suppress(socket.timeout):
            while (left := deadline - time.monotonic()) > 0:
                connection.settimeout(left)
                data = stream.read1(65536)
                if not data:
                    break
                output.feed(data)
        pause = 0.05
        while (state := dockerd.call(f"{path}/json", timeout=600))[
            "ExitCode"
        ] is None or state["Running"]:
            # A command that is still starting has no process to kill yet.
            if time.monotonic() > deadline + (0 if state["Pid"] else 30):
                if state["Pid"]:
                    kill(state["Pid"], container)
                output.settle("stdout")
                return 128 + signal.SIGKILL, True
            time.sleep(pause := min(pause * 1.5, 1))

    if state["Pid"]:
        output.settle("stdout")
        return state["ExitCode"], False
    # The command never started. Report that as a shell would.
    why = output.doubtful
    output.settle("stderr")
    missing = (
        b"not found" in why or b"no such file" in why
    ) and b"chdir to cwd" not in why
    return 127 if missing else 126, False
