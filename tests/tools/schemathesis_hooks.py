"""Teaches schemathesis the one media type of the API that it does not know, and a user that exists."""

import io
import re
import tarfile
from typing import Any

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


@schemathesis.hook
def before_call(_: object, case: schemathesis.Case[Any], kwargs: object) -> None:
    """A made-up user is never there, so one that is well formed becomes root."""
    for fields in (case.query, case.body):
        if isinstance(fields, dict) and isinstance(user := fields.get("user"), str):
            is_sound = len(user) <= 100 and re.fullmatch("[^:\0]+(:[^:\0]+)?", user)
            fields["user"] = "root" if is_sound else user
