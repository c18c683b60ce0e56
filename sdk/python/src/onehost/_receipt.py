"""What a receipt's envelope says. Nothing here verifies its signature."""

import base64
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self

from ._errors import ProtocolError
from ._types import Json, NetworkDestination, Record, Verdict

PREDICATE_TYPE = "urn:onehost:receipt:v1"


@dataclass(frozen=True)
class Signer(Record):
    """Who made a receipt, where and when, by its own word."""

    collector: str
    fleet: str | None
    account: str | None
    region: str | None
    onehost_version: str
    signed_at: datetime
    public_key: str
    """In PEM. A forgery names its own key too, so verify with one that you already trust."""


@dataclass(frozen=True)
class BlastRadius(Record):
    other_sandboxes: int
    """How many other sandboxes root on a host could reach."""
    container: list[str]
    """The kinds of path from a container."""
    host_root: list[str]
    """The kinds of path as root on a host."""
    is_complete: bool


@dataclass(frozen=True)
class ReceiptHost(Record):
    instance_type: str
    image: str
    sandbox_image: str
    launched_at: datetime
    admitted_at: datetime | None
    audits: int
    """How many audits it passed, its admission included."""
    audits_in_use: int
    """How many of those were made while it had the sandbox."""
    last_audit_at: datetime | None
    allowed_minutes: int
    """How long it could run between two audits before that is a gap."""
    checks: list[str]
    blast_radius: BlastRadius | None
    terminated_at: datetime | None
    disk_deleted: bool | None
    """`None` until it is terminated, or if its disk is not on record."""

    @classmethod
    def of(cls, wire: Json) -> Self:
        radius = wire["blast_radius"]
        return super().of(wire | {"blast_radius": radius and BlastRadius.of(radius)})


@dataclass(frozen=True)
class ReceiptFinding(Record):
    status: str
    kind: str
    check: str | None
    scope: Literal["host", "fleet"]
    """The receipt's `of`."""
    began_at: datetime
    ended_at: datetime | None

    @classmethod
    def of(cls, wire: Json) -> Self:
        return super().of(wire | {"scope": wire["of"]})


@dataclass(frozen=True)
class ReceiptNetwork(Record):
    destinations: list[NetworkDestination]
    gaps: list[str]
    """Why this may not be all. Empty if it is."""

    @classmethod
    def of(cls, wire: Json) -> Self:
        destinations = list(map(NetworkDestination.of, wire["destinations"]))
        return super().of(wire | {"destinations": destinations})


@dataclass(frozen=True)
class Receipt(Record):
    """What the envelope says. The client does not verify its signature; `onehost verify` does."""

    envelope: Json = field(repr=False)
    """As it came. Saved as JSON, it is what `onehost verify FILE --key PEM` takes."""
    signer: Signer
    verdict: Verdict
    sandbox: str
    owner: str | None
    sandbox_class: str
    """The receipt's `class`."""
    created_at: datetime
    deleted_at: datetime | None
    instance_id: str
    one_owner: bool
    """Whether the ledger and the owner tag give the instance to this sandbox and to no other."""
    host: ReceiptHost | None
    """`None` if the ledger has no history of it."""
    findings: list[ReceiptFinding]
    """Every incident, gap and waived failure of its host, or of the fleet while it lived."""
    network: ReceiptNetwork | None
    """`None` in a fleet that keeps no record of names."""
    limits: list[str]
    """What a receipt does not show."""


def receipt_in(envelope: Json) -> Receipt:
    try:
        statement = json.loads(base64.b64decode(envelope["payload"]))
        if statement["predicateType"] != PREDICATE_TYPE:
            raise ValueError("it is another kind of statement")
        content = statement["predicate"]["content"]
        parts = {
            "envelope": envelope,
            "signer": Signer.of(statement["predicate"]["signer"]),
            "sandbox_class": content["class"],
            "host": content["host"] and ReceiptHost.of(content["host"]),
            "findings": list(map(ReceiptFinding.of, content["findings"])),
            "network": content["network"] and ReceiptNetwork.of(content["network"]),
        }
    except (KeyError, TypeError, ValueError) as error:
        raise ProtocolError(f"the answer is no Receipt: {error!r}") from None
    return Receipt.of(content | parts)
