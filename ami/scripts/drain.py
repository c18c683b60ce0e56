"""Keeps a server that a command left in the background from dying when it prints.

Docker stops reading a command's output two seconds after the command ends, and a write to a pipe that nobody reads is
an error. So the agent opens each such pipe beside containerd's shim, and discards what comes once the shim has let go.
"""

from __future__ import annotations

import contextlib
import os
import select
import stat
import time
from collections.abc import Callable

from layer import Container

# Well within those two seconds.
SWEEP_SECONDS = 0.5
MAX_HELD = 4096
# The agent's own read ends, by inode.
HELD: dict[int, int] = {}


def pipes_of(pid: int) -> tuple[dict[int, str], set[int]]:
    """The pipes that a process reads, each with a path that opens it, and those that it writes."""
    read, written = {}, set()
    for name in os.listdir(f"/proc/{pid}/fd"):
        path = f"/proc/{pid}/fd/{name}"
        with contextlib.suppress(OSError):
            if (target := os.readlink(path)).startswith("pipe:["):
                if os.lstat(path).st_mode & stat.S_IWUSR:
                    written.add(int(target[6:-1]))
                else:
                    read[int(target[6:-1])] = path
    return read, written


def sweep(container: Container) -> set[int]:
    """Opens the shim's new pipes, and returns all that it still has."""
    try:
        read, written = pipes_of(container.parent())
        # Docker reads the output of the container's first process for as long as that lives.
        lasting = pipes_of(container.pid)[1]
    except OSError:
        return set()
    for inode in read.keys() - written - lasting - HELD.keys():
        with contextlib.suppress(OSError):
            handle = os.open(read[inode], os.O_RDONLY | os.O_NONBLOCK)
            if os.fstat(handle).st_ino == inode and len(HELD) < MAX_HELD:
                HELD[inode] = handle
            else:
                os.close(handle)
    return set(read)


def discard(shims: set[int], seconds: float) -> None:
    """Empties the pipes that are not among the shim's, and closes any that nothing writes to any more."""
    poller, inodes = select.poll(), {it: inode for inode, it in HELD.items()}
    for handle, inode in inodes.items():
        poller.register(handle, 0 if inode in shims else select.POLLIN)
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        for handle, events in poller.poll(left * 1000):
            if events & select.POLLHUP:
                poller.unregister(handle)
                os.close(HELD.pop(inodes[handle]))
            else:
                with contextlib.suppress(BlockingIOError):
                    os.read(handle, 1024**2)
        # A process that prints without end must not keep the agent busy.
        time.sleep(0.005)


def keep(running_in: Callable[[], Container | None]) -> None:
    """Never returns. `running_in` gives the container while any command runs."""
    last = None
    while True:
        current = running_in()
        last = current or last
        discard(sweep(last) if last and (current or HELD) else set(), SWEEP_SECONDS)
