# Generated from _async by `sdk/python/check --update`.
"""The signed statement of one sandbox's isolation."""

from .._calls import Call, checked_id
from .._receipt import Receipt, receipt_in
from .transport import Transport


def receipt_of(transport: Transport, sandbox_id: str) -> Receipt:
    call = Call("GET", f"/{checked_id(sandbox_id)}/receipt", outlives_client=True)
    return receipt_in(transport.json(call))
