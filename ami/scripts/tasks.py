"""What is done around every task, however it came: the host's one owner, the task's age, and the deadline."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable

import dockerd
import files
import jobs
import tend
from layer import Container
from transfer import Bucket, Carrier, Json, Problem

STATE = "/var/lib/onehost"
KEY = f"{STATE}/key.pem"
FORMAT = 4
# A host that was just resumed answers before its container is up.
START_SECONDS = 60
# How old a task may be, by this host's clock. Its caller gives up later than this range is long.
AGES = range(-15, 60)
FILE_TASKS = ("write", "read", "list", "put_folder", "get_folder")
JOB_TASKS = ("run", "job", "kill", "jobs", "input", "resize")


class Refusal(Exception):
    """Nothing was done. Its message is sent in the clear."""

    def answer(self) -> Json:
        return {"refused": {"reason": str(self)[:500]}}


class Known:
    """What earlier tasks found, so that a short command need not ask Docker or the disk again."""

    lock = threading.Lock()
    container: Container | None = None
    owner: str | None = None
    deadline = 0
    stamped_at = float("-inf")


def is_paused(container: str) -> bool:
    """The probe pauses a sandbox that starves it, and Docker starts nothing in it meanwhile."""
    path = f"/sys/fs/cgroup/system.slice/docker-{container}.scope/cgroup.freeze"
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(1) == b"1"
    return False


def running_container() -> Container:
    known = Known.container
    if known and not known.is_ending() and not is_paused(known.id):
        return known
    if os.path.exists(f"{STATE}/builder"):
        raise Refusal("this host is an image builder, or its image was not wiped")
    if not os.path.exists(f"{STATE}/image"):
        raise Refusal("onehost did not build this host")
    if tend.booted_held():
        raise Refusal("this host is held for examination, and starts no container")
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            with open(f"{STATE}/container", encoding="ascii") as record:
                container = record.read().strip()
            state = dockerd.call(f"/containers/{container}/json")["State"]
            status = "paused" if is_paused(container) else state["Status"]
            if status == "running":
                Known.container = Container(container, state["Pid"])
                return Known.container
        except (OSError, dockerd.DockerError) as error:
            status = str(error)
        if time.monotonic() > deadline:
            raise Refusal(f"the container is not running: {status}")
        time.sleep(1)


def write_once(path: str, make: Callable[[], bytes]) -> None:
    """link() never replaces a file, so of any number of first callers exactly one writes it."""
    if not os.path.exists(path):
        draft = f"{path}.{threading.get_native_id()}"
        with open(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb"
        ) as file:
            file.write(make())
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft, path)
        os.unlink(draft)
    # Every caller syncs, since the one that made the link may have died before it could.
    tend.sync_folder(STATE)


def enter(sandbox: str) -> Container:
    """The first sandbox to come owns the host for good."""
    container = running_container()
    if Known.owner is None:
        write_once(f"{STATE}/owner", f"{sandbox}\n".encode)
        with open(f"{STATE}/owner", encoding="ascii") as record:
            Known.owner = record.read().strip()
    if Known.owner != sandbox:
        raise Refusal("this host belongs to another sandbox")
    return container


def check_owner(sandbox: str) -> None:
    """For a task that needs no container, and leaves a host that has no owner without one."""
    with (
        contextlib.suppress(FileNotFoundError),
        open(f"{STATE}/owner", encoding="ascii") as record,
    ):
        if record.read().strip() != sandbox:
            raise Refusal("this host belongs to another sandbox")


def keep_alive(deadline: int) -> None:
    with Known.lock:
        if time.monotonic() - Known.stamped_at > 1:
            tend.stamp()
            Known.stamped_at = time.monotonic()
        if deadline > Known.deadline:
            tend.power_off_at(deadline)
            Known.deadline = deadline


def perform(task: Json, container: Container | None, carrier: Carrier) -> Json:
    if "id" in task and not task["id"].replace("-", "").isalnum():
        raise Problem("invalid", "the id is malformed")
    if task["op"] == "deadline":
        return {}
    # Only by Run Command, since a manager's connection need not name the owner.
    if task["op"] == "examine" and isinstance(carrier, Bucket):
        # Slow to load, and most hosts are never examined.
        import examine

        return examine.perform(carrier)
    tend.note_use()
    if container and task["op"] in JOB_TASKS:
        return jobs.perform(task, container, carrier)
    if container and task["op"] in FILE_TASKS:
        return files.perform(task, container, carrier)
    raise Problem("invalid", "this agent does not know the task")


def answer(
    request: Json, arrived: int, container: Container | None, carrier: Carrier
) -> Json:
    try:
        if request["format"] != FORMAT:
            raise Problem("failed", "this agent does not know the request's format")
        if arrived - request["sent_at"] not in AGES:
            return {"late": {"now": int(time.time())}}
        keep_alive(request["deadline"])
        return {"done": perform(request["task"], container, carrier)}
    # A traceback would stay in the journal, and could quote the task.
    except Exception as error:  # noqa: BLE001
        kind, text = (
            error.args if isinstance(error, Problem) else ("failed", repr(error))
        )
        return {"problem": {"kind": kind, "message": text[:500]}}
