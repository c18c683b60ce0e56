"""`execute.py NONCE SANDBOX REQUEST` performs one sealed task in the host's container, for its owner only."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Callable

import dockerd
import jwe
import reply
import tend
from transfer import Json, Problem

STATE = "/var/lib/onehost"
KEY = f"{STATE}/key.pem"
# A host that was just resumed answers before its container is up.
START_SECONDS = 60
# How old a task may be, by this host's clock. Its caller gives up later than this range is long.
AGES = range(-15, 60)


class Refusal(Exception):
    """Nothing was done. Its message is sent in the clear."""


def is_paused(container: str) -> bool:
    """The probe pauses a sandbox that starves it, and Docker starts nothing in it meanwhile."""
    path = f"/sys/fs/cgroup/system.slice/docker-{container}.scope/cgroup.freeze"
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(1) == b"1"
    return False


def running_container() -> tuple[str, int]:
    """Its id, and that of its first process."""
    if os.path.exists(f"{STATE}/builder"):
        raise Refusal("this host is an image builder, or its image was not wiped")
    if not os.path.exists(f"{STATE}/image"):
        raise Refusal("onehost did not build this host")
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            with open(f"{STATE}/container", encoding="ascii") as record:
                container = record.read().strip()
            state = dockerd.call(f"/containers/{container}/json")["State"]
            status = "paused" if is_paused(container) else state["Status"]
            if status == "running":
                return container, state["Pid"]
        except (OSError, dockerd.DockerError) as error:
            status = str(error)
        if time.monotonic() > deadline:
            raise Refusal(f"the container is not running: {status}")
        time.sleep(1)


def write_once(path: str, make: Callable[[], bytes]) -> None:
    """link() never replaces a file, so of any number of first callers exactly one writes it."""
    if not os.path.exists(path):
        draft = f"{path}.{os.getpid()}"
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
    folder = os.open(STATE, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def bind_owner(sandbox: str) -> None:
    write_once(f"{STATE}/owner", f"{sandbox}\n".encode)
    with open(f"{STATE}/owner", "rb") as record:
        if record.read().strip() != sandbox.encode():
            raise Refusal("this host belongs to another sandbox")


def perform(task: Json, container: str, pid: int) -> Json:
    if "id" in task and not task["id"].replace("-", "").isalnum():
        raise Problem("invalid", "the id is malformed")
    # Only what the task needs is loaded.
    if task["op"] in ("run", "job", "kill", "jobs"):
        import jobs

        return jobs.perform(task, container, pid)
    if task["op"] in ("write", "read", "list", "put_folder", "get_folder"):
        import files

        return files.perform(task, container, pid)
    raise Problem("invalid", "this document does not know the task")


def answer(sandbox: str, message: str) -> Json:
    arrived = int(time.time())
    container, pid = running_container()
    bind_owner(sandbox)
    try:
        request = json.loads(jwe.unseal(KEY, message))
    except (ValueError, KeyError, TypeError):
        write_once(KEY, jwe.new_key)
        return {"key": jwe.public_key(KEY)}
    if request["format"] != 3:
        raise Refusal("the request is in a format that this document does not know")
    try:
        if arrived - request["sent_at"] in AGES:
            tend.power_off_at(request["deadline"])
            result: Json = {"done": perform(request["task"], container, pid)}
        else:
            result = {"late": {"now": int(time.time())}}
    # A traceback would stay in Run Command's history, and could quote the task.
    except Exception as error:  # noqa: BLE001
        kind, text = (
            error.args if isinstance(error, Problem) else ("failed", repr(error))
        )
        result = {"problem": {"kind": kind, "message": text[:500]}}
    return {
        "sealed": jwe.seal(
            jwe.decode(request["reply_key"]), json.dumps(result).encode()
        )
    }


def main(nonce: str, sandbox: str, message: str) -> None:
    tend.stamp()
    try:
        value = answer(sandbox, message)
    except Refusal as refusal:
        value = {"refused": {"reason": str(refusal)[:500]}}
    if not reply.send(nonce, value):
        sys.exit("the result is too large for a reply")


if __name__ == "__main__":
    main(*sys.argv[1:])
