"""The jobs on the disk. Each is a folder that is made once, so that its command cannot run twice."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import json
import os
import time

import streams
import tend
from transfer import Json, Problem

JOBS = tend.JOBS
# An empty file for each job whose folder was dropped, so that it still cannot run twice.
DROPPED = f"{JOBS}/.dropped"
# Each takes some of the memory and the disk that the host keeps for itself.
MAX_RUNNING = 16
MAX_KEPT = 1000
# Of the records, which outlast this agent.
SCHEMA = 1


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def save(path: str, value: Json) -> None:
    with open(f"{path}.new", "w", encoding="ascii") as file:
        json.dump(value | {"schema": SCHEMA}, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.new", path)


def load(path: str) -> Json:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        record = dict(json.load(file))
        if record.pop("schema", 1) != SCHEMA:
            raise Problem(
                "conflict", "a job's record is newer; upgrade onehost, and apply"
            )
        return record
    return {}


def lock(folder: str, how: int) -> int:
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, how)
    except OSError:
        os.close(handle)
        raise
    return handle


def is_running(job: str) -> bool:
    """Its supervisor holds a lock, which ends with it even at a power cut."""
    try:
        os.close(lock(f"{JOBS}/{job}", fcntl.LOCK_SH | fcntl.LOCK_NB))
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def oldest_first() -> list[str]:
    jobs = [job for job in os.listdir(JOBS) if os.path.exists(f"{JOBS}/{job}/command")]
    return sorted(jobs, key=lambda job: os.stat(f"{JOBS}/{job}/command").st_mtime_ns)


class Index:
    """The jobs in memory, so that starting one does not read a thousand folders. Use it under the table's lock."""

    def __init__(self) -> None:
        os.makedirs(JOBS, 0o700, exist_ok=True)
        os.makedirs(DROPPED, exist_ok=True)
        self.kept = oldest_first()
        self.unfinished = list(self.kept)

    def add(self, job: str) -> None:
        self.kept.append(job)
        self.unfinished.append(job)

    def make_room(self) -> None:
        self.unfinished = list(filter(is_running, self.unfinished))
        if len(self.unfinished) >= MAX_RUNNING:
            raise Problem(
                "conflict",
                f"{MAX_RUNNING} commands are running already; wait for one, or kill it",
            )
        while (ended := len(self.kept) - len(self.unfinished)) and (
            ended >= MAX_KEPT or streams.free_bytes(JOBS) < 2 * streams.RESERVE_BYTES
        ):
            job = next(it for it in self.kept if it not in self.unfinished)
            load(f"{JOBS}/{job}/command")
            open(f"{DROPPED}/{job}", "ab").close()
            with contextlib.suppress(FileNotFoundError):
                for name in os.listdir(f"{JOBS}/{job}"):
                    os.unlink(f"{JOBS}/{job}/{name}")
                os.rmdir(f"{JOBS}/{job}")
            self.kept.remove(job)


index = functools.cache(Index)


def shortened(argv: list[str]) -> list[str]:
    words, left = [], 200
    for word in argv:
        words.append(word if len(word) <= left else word[:left] + "\u2026")
        if (left := left - len(word) - 1) < 0:
            break
    return words


def has_run(job: str, digest: str) -> bool:
    if earlier := load(f"{JOBS}/{job}/command"):
        if earlier["digest"] != digest:
            raise Problem("conflict", "this request id was used for another command")
        return True
    if os.path.exists(f"{DROPPED}/{job}"):
        raise Problem(
            "conflict", "this command has run, and its result is no longer kept"
        )
    return False


def state_of(job: str) -> Json:
    """All but the output. Take it before that, so that the sizes of a job that has ended are final."""
    folder = f"{JOBS}/{job}"
    if not (record := load(f"{folder}/command")):
        dropped = os.path.exists(f"{DROPPED}/{job}")
        raise Problem(
            "missing",
            "its result is no longer kept" if dropped else "there is no such job",
        )
    return {
        "state": "running" if is_running(job) else "interrupted",
        "argv": record["argv"],
        "started_at": record["started_at"],
        **load(f"{folder}/result"),
    }


def is_cut(job: str) -> bool:
    """Whether some of its output never reached the disk."""
    return os.path.exists(f"{JOBS}/{job}/truncated")


def sizes_of(job: str, output: dict[str, streams.Stream]) -> Json:
    facts: Json = {
        "truncated": is_cut(job) or any(it.written > it.kept for it in output.values())
    }
    for name, stream in output.items():
        facts |= {f"{name}_bytes": stream.kept, f"{name}_written": stream.written}
    return facts


def describe(job: str) -> Json:
    facts = state_of(job)
    with streams.opened(f"{JOBS}/{job}") as output:
        return facts | sizes_of(job, output)
