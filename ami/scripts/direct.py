"""A manager's connection: mutual TLS with pinned certificates, and then one exchange after another.

A request is the length of a JSON object, the object, and as many bytes of body as it says. An answer is frames, each a
letter and a length: `B` announces a body, `D` carries a part of it, and `R` carries the result, in JSON, and ends it.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import socket
import ssl
import struct
import threading
from collections.abc import Iterator

import jwe
import transfer
from transfer import Body, Json, Source

PORT = 9467
# Each start of a manager makes a new one. A manager whose own was forgotten gives it again.
MAX_CERTIFICATES = 32
MAX_REQUEST_BYTES = 64 * 1024
HANDSHAKE_SECONDS = 30
# Longer than a manager keeps an idle connection.
IDLE_SECONDS = 300
RECORD_BYTES = 16 * 1024
FRAME = struct.Struct(">cI")


class Tls:
    """A TLS connection. An SSLSocket would make system calls for each 16 KiB record, and this does for each megabyte."""

    def __init__(self, connection: socket.socket, context: ssl.SSLContext) -> None:
        self.connection = connection
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.state = context.wrap_bio(self.incoming, self.outgoing, server_side=True)
        while True:
            try:
                self.state.do_handshake()
                return
            except ssl.SSLWantReadError:
                self.exchange()

    def exchange(self) -> None:
        """Sends what TLS has to say, and waits for more from the manager."""
        if self.outgoing.pending:
            self.connection.sendall(self.outgoing.read())
        if not self.incoming.write(self.connection.recv(transfer.CHUNK)):
            raise ConnectionResetError("the manager has gone")

    def read(self, length: int) -> bytes:
        records = []
        while length:
            try:
                records.append(self.state.read(min(length, RECORD_BYTES)))
            except ssl.SSLWantReadError:
                self.exchange()
            else:
                if not records[-1]:
                    raise ConnectionResetError("the manager has gone")
                length -= len(records[-1])
        return b"".join(records)

    def write(self, data: bytes) -> None:
        """It is held until `flush`, so that a short answer is one packet."""
        rest = memoryview(data)
        while rest:
            rest = rest[self.state.write(rest) :]

    def flush(self) -> None:
        self.connection.sendall(self.outgoing.read())


class Managers:
    """The certificates that came through Run Command since the host started, and the host's own."""

    def __init__(self, home: str) -> None:
        self.own, self.list = f"{home}/tls.pem", f"{home}/managers"
        self.lock = threading.Lock()
        self.certificates: list[str] = []
        with contextlib.suppress(FileNotFoundError), open(self.list, "rb") as file:
            self.use(json.load(file))

    def use(self, certificates: list[str]) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.verify_mode = ssl.CERT_REQUIRED
        context.num_tickets = 0
        context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
        context.load_cert_chain(self.own)
        context.load_verify_locations(
            cadata=b"".join(map(base64.b64decode, certificates))
        )
        self.context, self.certificates = context, certificates

    def trust(self, certificate: str) -> str:
        """Returns the host's own. Both are base64 of DER."""
        with self.lock:
            if not os.path.exists(self.own):
                options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=host"
                options += (
                    " -addext basicConstraints=CA:FALSE -days 3650 -keyout /dev/stdout"
                )
                transfer.replace(self.own, jwe.openssl(*options.split()))
            others = [it for it in self.certificates if it != certificate]
            self.use([certificate, *others][:MAX_CERTIFICATES])
            transfer.replace(self.list, json.dumps(self.certificates).encode())
        with open(self.own, encoding="ascii") as file:
            pem = file.read().partition("-BEGIN CERTIFICATE-----")[2]
        return "".join(pem.partition("-----END")[0].split())

    def accept(self, connection: socket.socket) -> Tls:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(HANDSHAKE_SECONDS)
        secured = Tls(connection, self.context)
        # OpenSSL would also take one that a trusted certificate has signed.
        shown = base64.b64encode(secured.state.getpeercert(binary_form=True) or b"")
        if shown.decode() not in self.certificates:
            raise ConnectionRefusedError
        connection.settimeout(IDLE_SECONDS)
        return secured


class Exchange(transfer.Carrier):
    """One request, which is read when this is made, and its answer."""

    linger_seconds = 0.01
    batch_bytes = 1024**2

    def __init__(self, tls: Tls) -> None:
        self.tls = tls
        length = int.from_bytes(tls.read(4), "big")
        if length > MAX_REQUEST_BYTES:
            raise ValueError("the request is too long")
        self.request: Json = json.loads(tls.read(length))
        self.unread: int = self.request["bytes"]

    def read_body(self, most: int) -> bytes:
        chunk = self.tls.read(min(most, self.unread, transfer.CHUNK))
        self.unread -= len(chunk)
        return chunk

    def send(self, kind: bytes, length: int, payload: bytes = b"") -> None:
        self.tls.write(FRAME.pack(kind, length))
        self.tls.write(payload)
        if kind == b"R" or self.tls.outgoing.pending > 64 * 1024:
            self.tls.flush()

    def skip_body(self) -> None:
        """The manager reads nothing until it has sent all."""
        while self.read_body(transfer.CHUNK):
            pass

    @contextlib.contextmanager
    def receive(self) -> Iterator[Source]:
        yield Source(self.read_body, None)

    def carry(self, body: Body) -> Json | None:
        self.skip_body()
        self.send(b"B", body.length)
        for chunk in filter(None, body.chunks):
            self.send(b"D", len(chunk), chunk)
        return None

    def finish(self, result: Json) -> None:
        self.skip_body()
        text = json.dumps(result).encode()
        self.send(b"R", len(text), text)
