"""Teaches schemathesis the one media type of the API that it does not know."""

import io
import tarfile

import schemathesis


def archive(_: object, body: object) -> bytes:
    """Made-up bytes are never an archive, so those of even length are packed into one."""
    data = getattr(body, "data", body)
    content = data if isinstance(data, bytes) else ascii(data).encode()
    if len(content) % 2:
        return content
    member = tarfile.TarInfo(content.hex() or "empty")
    member.size = len(content)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


schemathesis.serializer("application/x-tar")(archive)
