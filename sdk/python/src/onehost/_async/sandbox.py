"""One sandbox: its commands, and its life."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Self

from .._calls import Call, checked_id, is_silence
from .._commands import MAX_INLINE_INPUT_BYTES, bytes_of, command_of, output_of
from .._errors import OnehostError
from .._receipt import Receipt
from .._types import (
    Audit,
    Finding,
    Json,
    NetworkActivity,
    Output,
    Preview,
    SandboxInfo,
    TerminalSize,
)
from .files import AsyncFiles
from .job import AsyncJob
from .network import network_of
from .receipt import receipt_of
from .runtime import uninterrupted
from .transport import AsyncTransport


class AsyncSandbox:
    """A container on an EC2 instance of its own. As a context manager, it is deleted at the end of the block."""

    def __init__(self, transport: AsyncTransport, wire: Json) -> None:
        self.info = SandboxInfo.of(wire)
        """As the server last described it."""
        self.id = self.info.id
        self._transport, self._path = transport, f"/{checked_id(self.id)}"
        self.files = AsyncFiles(transport, self._path)

    def __repr__(self) -> str:
        return f"<sandbox {self.id}, {self.info.state}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with uninterrupted():
            await self.delete(wait=False)

    async def exec(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        stdin: str | bytes = b"",
        timeout_seconds: int = 300,
        idempotency_key: str | None = None,
    ) -> Output:
        """Runs a program to its end. No shell reads `argv`. An exit code other than 0 is a result, not an error."""
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        content = bytes_of(stdin)
        command = command_of(argv, cwd, env, user, content, timeout_seconds)
        if not command["open_stdin"]:
            call = Call(
                "POST",
                f"{self._path}/exec",
                json=command,
                idempotency_key=key,
                may_retry=lambda it: not is_silence(it),
            )
            try:
                return output_of(await self._transport.json(call))
            except OnehostError as error:
                # It may outlast one request. The same key leads to the same job, which can be polled without limit.
                if not is_silence(error):
                    raise
        job = await self._start(command, content, key, keep_open=False, reader=None)
        return await job.output()

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        stdin: str | bytes = b"",
        open_stdin: bool = False,
        terminal: TerminalSize | None = None,
        attach: bool = False,
        timeout_seconds: int | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncJob:
        """Starts a program, and returns at once.

        With `open_stdin` the job's `write` sends it more input. With `attach` the host holds all its output for the
        job's `logs`, however much there is.
        """
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        content = bytes_of(stdin)
        command = command_of(
            argv, cwd, env, user, content, timeout_seconds, open_stdin, terminal
        )
        reader = str(uuid.uuid4()) if attach else None
        return await self._start(
            command, content, key, keep_open=open_stdin, reader=reader
        )

    async def _start(
        self, command: Json, stdin: bytes, key: str, keep_open: bool, reader: str | None
    ) -> AsyncJob:
        call = Call(
            "POST",
            f"{self._path}/jobs",
            {"reader": reader},
            command,
            idempotency_key=key,
        )
        is_inline = len(stdin) <= MAX_INLINE_INPUT_BYTES
        job = AsyncJob(
            self._transport,
            self._path,
            await self._transport.json(call),
            reader,
            len(stdin) if is_inline else 0,
        )
        if not is_inline:
            try:
                await job.write(stdin, close=not keep_open)
            except OnehostError as error:
                error.idempotency_key = key
                raise
        return job

    async def jobs(self) -> list[AsyncJob]:
        """Every command that the sandbox still keeps, oldest first."""
        listing = await self._transport.json(Call("GET", f"{self._path}/jobs"))
        return [AsyncJob(self._transport, self._path, it) for it in listing["jobs"]]

    async def job(self, job_id: str) -> AsyncJob:
        call = Call("GET", f"{self._path}/jobs/{checked_id(job_id)}")
        return AsyncJob(self._transport, self._path, await self._transport.json(call))

    async def preview(
        self, port: int, *, expires_seconds: int | None = None
    ) -> Preview:
        """A signed URL for one of the fleet's `previews.ports`. Whoever has it reaches that port."""
        asked = {"port": port, "expires_seconds": expires_seconds}
        call = Call("POST", f"{self._path}/previews", json=asked)
        return Preview.of(await self._transport.json(call))

    async def audit(self) -> Audit:
        """Audits its host now. A verdict other than `pass` is a result, not an error."""
        wire = await self._transport.json(
            Call("POST", f"{self._path}/audit", pace="slow")
        )
        return Audit.of(wire | {"findings": list(map(Finding.of, wire["findings"]))})

    async def network(self, *, since: datetime | str | None = None) -> NetworkActivity:
        """What it reached and was refused, even once it is deleted. The logs behind it can be a minute or so late."""
        return await network_of(self._transport, self.id, since)

    async def receipt(self) -> Receipt:
        """The signed statement of its isolation, even once it is deleted. The client does not verify its signature."""
        return await receipt_of(self._transport, self.id)

    async def refresh(self) -> SandboxInfo:
        return await self._ask(Call("GET", self._path))

    async def stop(self) -> SandboxInfo:
        """Its files stay. Its processes and preview URLs end."""
        return await self._ask(Call("POST", f"{self._path}/stop", pace="slow"))

    async def resume(self, *, lifetime_seconds: int | None = None) -> SandboxInfo:
        """Without a lifetime, it gets a new one only if it has expired."""
        asked = {"lifetime_seconds": lifetime_seconds}
        return await self._ask(
            Call("POST", f"{self._path}/resume", json=asked, pace="slow")
        )

    async def extend(self, *, lifetime_seconds: int | None = None) -> SandboxInfo:
        """Leaves it at least this long from now. The default is the fleet's lifetime."""
        asked = {"lifetime_seconds": lifetime_seconds}
        return await self._ask(Call("POST", f"{self._path}/extend", json=asked))

    async def delete(self, *, wait: bool = True) -> SandboxInfo:
        """Terminates its host. Without `wait`, it returns once EC2 has accepted that. Doing it again is no error."""
        return await self._ask(Call("DELETE", self._path, {"wait": wait}, pace="slow"))

    async def _ask(self, call: Call) -> SandboxInfo:
        self.info = SandboxInfo.of(await self._transport.json(call))
        return self.info
