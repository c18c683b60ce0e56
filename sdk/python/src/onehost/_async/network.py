"""What a sandbox reached and was refused."""

from datetime import datetime

from .._calls import Call, checked_id
from .._errors import UsageError
from .._types import NetworkActivity, NetworkDestination
from .transport import AsyncTransport


async def network_of(
    transport: AsyncTransport, sandbox_id: str, since: datetime | str | None
) -> NetworkActivity:
    if isinstance(since, datetime):
        if since.utcoffset() is None:
            raise UsageError("`since` needs a time zone, as datetime.now(UTC) has")
        since = since.isoformat()
    path = f"/{checked_id(sandbox_id)}/network"
    call = Call("GET", path, {"since": since}, outlives_client=True)
    wire = await transport.json(call)
    destinations = list(map(NetworkDestination.of, wire["destinations"]))
    return NetworkActivity.of(wire | {"destinations": destinations})
