"""Bodies, and how they travel with a task of Run Command's: small ones in the message, and others by a signed link."""

from __future__ import annotations

import abc
import base64
import contextlib
import hashlib
import io
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple

INLINE_BYTES = 10 * 1024
MAX_BYTES = 1024**3
CHUNK = 1024**2

Json = dict[str, Any]


class Problem(Exception):
    """Takes a kind, which is one of `ProblemKind` in wire.rs, and a message."""


class Body(NamedTuple):
    length: int
    chunks: Iterable[bytes]


def part(file: IO[bytes], length: int) -> Iterator[bytes]:
    while length > 0 and (chunk := file.read(min(length, CHUNK))):
        length -= len(chunk)
        yield chunk


def replace(path: str, contents: bytes) -> None:
    with open(f"{path}.new", "wb") as file:
        file.write(contents)
    os.replace(f"{path}.new", path)


@contextlib.contextmanager
def cipher(key: str) -> Iterator[Callable[[bytes], bytes]]:
    """AES-256-CTR, in either direction. A key serves one body, so the counter starts at zero."""
    command = f"openssl enc -aes-256-ctr -in /dev/zero -iv {'0' * 32} -K".split()
    with subprocess.Popen([*command, key], stdout=subprocess.PIPE) as openssl:

        def apply(chunk: bytes) -> bytes:
            keystream = openssl.stdout.read(len(chunk)) if openssl.stdout else b""
            if len(keystream) != len(chunk):
                raise Problem("failed", "openssl enc failed")
            mixed = int.from_bytes(chunk, "big") ^ int.from_bytes(keystream, "big")
            return mixed.to_bytes(len(chunk), "big")

        try:
            yield apply
        finally:
            openssl.kill()


@contextlib.contextmanager
def follow(method: str, link: str, body: Body | None = None) -> Iterator[IO[bytes]]:
    # Slow to load, and most tasks do without.
    import http.client

    scheme, _, host, path = link.split("/", 3)
    kind = (
        http.client.HTTPConnection if scheme == "http:" else http.client.HTTPSConnection
    )
    with contextlib.closing(kind(host, timeout=60)) as connection:
        try:
            headers = {"Content-Length": str(body.length)} if body else {}
            connection.request(
                method, "/" + path, body.chunks if body else None, headers
            )
            response = connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise Problem("failed", f"the host cannot reach {host}: {error}") from error
        if response.status != 200:
            code = response.read(500).partition(b"<Code>")[2].partition(b"<")[0]
            raise Problem(
                "failed",
                f"{host} answered {response.status} {code.decode(errors='replace')}",
            )
        yield response


class Source:
    """A body on its way in."""

    def __init__(self, fetch: Callable[[int], bytes], sha256: str | None) -> None:
        self.fetch, self.sha256, self.digest = fetch, sha256, hashlib.sha256()

    def read(self, size: int) -> bytes:
        chunk = self.fetch(size)
        if self.sha256:
            self.digest.update(chunk)
            if not chunk and self.sha256 != self.digest.hexdigest():
                raise Problem(
                    "failed", "the contents were cut short or altered on the way"
                )
        return chunk

    def chunks(self) -> Iterator[bytes]:
        return iter(lambda: self.read(CHUNK), b"")


class Carrier(abc.ABC):
    """Brings a task's body, and takes that of its answer."""

    # How long a follower's answer waits for the job's end once there is output, and the most that it takes of a stream.
    linger_seconds: float
    batch_bytes: int

    @abc.abstractmethod
    def receive(self) -> contextlib.AbstractContextManager[Source]: ...

    @abc.abstractmethod
    def carry(self, body: Body) -> Json | None:
        """Returns what the answer has to say about the body."""

    def deliver(self, body: Body) -> Json | None:
        if body.length > MAX_BYTES:
            raise Problem(
                "too_large", f"it is {body.length} bytes, and the limit is {MAX_BYTES}"
            )

        def checked() -> Iterator[bytes]:
            left = body.length
            for chunk in body.chunks:
                if (left := left - len(chunk)) < 0:
                    break
                yield chunk
            if left:
                raise Problem("conflict", "it changed while it was being read")

        return self.carry(Body(body.length, checked()))


class Bucket(Carrier):
    linger_seconds = 1.0
    batch_bytes = 4 * 1024**2

    def __init__(self, task: Json) -> None:
        self.task = task

    @contextlib.contextmanager
    def receive(self) -> Iterator[Source]:
        if stored := self.task["body"].get("stored"):
            with cipher(stored["key"]) as decrypt, follow("GET", stored["link"]) as it:
                yield Source(lambda size: decrypt(it.read(size)), stored["sha256"])
        else:
            inline = base64.b64decode(self.task["body"]["inline"])
            yield Source(io.BytesIO(inline).read, None)

    def carry(self, body: Body) -> Json:
        if body.length <= INLINE_BYTES:
            return {"inline": base64.b64encode(b"".join(body.chunks)).decode()}
        key, digest = os.urandom(32).hex(), hashlib.sha256()

        def measured(chunk: bytes) -> bytes:
            digest.update(chunk)
            return chunk

        with cipher(key) as encrypt:
            encrypted = Body(body.length, map(encrypt, map(measured, body.chunks)))
            with follow("PUT", self.task["link"], encrypted):
                sha256 = digest.hexdigest()
                return {"stored": {"bytes": body.length, "sha256": sha256, "key": key}}
