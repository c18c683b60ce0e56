# Generated from _async by `sdk/python/check --update`.
"""The sandboxes of one token's owner."""

import builtins
import ssl
import uuid
from datetime import datetime
from typing import Self

from .._calls import Call, Endpoint, checked_id
from .._receipt import Receipt
from .._types import NetworkActivity, OnExpiry, PublicKey
from .network import network_of
from .receipt import receipt_of
from .sandbox import Sandbox
from .transport import Transport


class Onehost:
    """A client of one manager. Closing it closes its connections, and leaves its sandboxes as they are."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_for: float = 60,
        request_timeout: float = 240,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """The defaults are `$ONEHOST_URL` and `$ONEHOST_TOKEN`.

        The pauses between the tries of one call add up to at most `retry_for` seconds, and with 0 it tries once. One
        request waits `request_timeout` seconds for its answer, transfers aside.
        """
        endpoint = Endpoint(url, token, retry_for, request_timeout)
        self.url = endpoint.url
        self._transport = Transport(endpoint, ssl_context or True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def create(
        self,
        *,
        sandbox_class: str | None = None,
        lifetime_seconds: int | None = None,
        on_expiry: OnExpiry | None = None,
        warm_only: bool = False,
        idempotency_key: str | None = None,
    ) -> Sandbox:
        """With no host ready it waits for one to boot, unless `warm_only`.

        `sandbox_class` is one of the fleet's `classes`, or else `default`. The other defaults are the fleet's.
        """
        asked = {
            "class": sandbox_class,
            "lifetime_seconds": lifetime_seconds,
            "on_expiry": on_expiry,
            "warm_only": warm_only,
        }
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        call = Call("POST", "", json=asked, idempotency_key=key, pace="slow")
        return Sandbox(self._transport, self._transport.json(call))

    def list(self) -> builtins.list[Sandbox]:
        """Those that are not deleted, oldest first."""
        listing = self._transport.json(Call("GET", ""))
        return [Sandbox(self._transport, it) for it in listing["sandboxes"]]

    def get(self, sandbox_id: str) -> Sandbox:
        call = Call("GET", f"/{checked_id(sandbox_id)}")
        return Sandbox(self._transport, self._transport.json(call))

    def network(
        self, sandbox_id: str, *, since: datetime | str | None = None
    ) -> NetworkActivity:
        """What a sandbox, deleted or not, reached and was refused. The logs behind it can be a minute or so late."""
        return network_of(self._transport, sandbox_id, since)

    def receipt(self, sandbox_id: str) -> Receipt:
        """The signed statement of a sandbox's isolation, deleted or not. The client does not verify its signature."""
        return receipt_of(self._transport, sandbox_id)

    def public_key(self) -> PublicKey:
        """The fleet's key, with which `onehost verify` checks a receipt."""
        call = Call("GET", "/public-key", root="/v1", outlives_client=True)
        return PublicKey.of(self._transport.json(call))
