"""The signed statement of one sandbox's isolation."""

from .._calls import Call, checked_id
from .._receipt import Receipt, receipt_in
from .transport import AsyncTransport


async def receipt_of(transport: AsyncTransport, sandbox_id: str) -> Receipt:
    call = Call("GET", f"/{checked_id(sandbox_id)}/receipt", outlives_client=True)
    return receipt_in(await transport.json(call))
