"""Keeps a sandbox from starving the probe.

Priority is not always enough. Reading a process can wait for a lock that it holds, and in a fork bomb it holds that
lock while it queues for the processor behind thousands of others. So a sandbox that delays the probe is paused.
"""

from __future__ import annotations

import contextlib
import glob
import os
import subprocess
import threading
import time
from collections.abc import Iterator

from kernel import read, system_call

# On a host that is not starved the whole probe takes about a second.
PAUSE_AFTER_SECONDS = 10
REAL_TIME_IO = 1 << 13
# It thaws the cgroup when its input closes, which happens even if the probe is killed.
FREEZE = 'echo 1 >"$0"; read -r _; echo 0 >"$0"'


def take() -> None:
    """Puts the probe and its children first for the processor and the disk, and last for the kernel to kill."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, -20)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as it:
        it.write(b"-1000")
    system_call("ioprio_set", 1, 0, REAL_TIME_IO)


class Pause:
    """The pause of the host's own sandbox. A container that onehost did not make is never paused."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.freezer: subprocess.Popen[bytes] | None = None

    def begin(self) -> None:
        with self.lock, contextlib.suppress(OSError):
            container = read("/var/lib/onehost/container").strip()
            pattern = (
                f"/sys/fs/cgroup/*/docker-{glob.escape(container)}.scope/cgroup.freeze"
            )
            # One that somebody else has paused is theirs to thaw.
            for path in glob.glob(pattern)[:1]:
                if read(path).strip() == "0":
                    self.freezer = subprocess.Popen(
                        ["sh", "-c", FREEZE, path],
                        stdin=subprocess.PIPE,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        start_new_session=True,
                    )

    def end(self) -> bool:
        """Returns whether it was paused."""
        with self.lock:
            freezer, self.freezer = self.freezer, None
            if freezer:
                freezer.communicate()
            return freezer is not None

    @contextlib.contextmanager
    def if_slow(self) -> Iterator[None]:
        timer = threading.Timer(PAUSE_AFTER_SECONDS, self.begin)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self.end()

    def let_settle(self) -> None:
        """Waits a moment for processes that are between two states, which they cannot leave while paused."""
        with self.lock:
            was_paused = self.end()
            time.sleep(0.5)
            if was_paused:
                self.begin()


PAUSE = Pause()
