"""The envelope of every reply. As a program, `reply.py NONCE` sends the JSON in result.json."""

from __future__ import annotations

import binascii
import hashlib
import json
import os
import sys
import zlib

# Run Command returns no more than this of a script's output.
MAX_CHARACTERS = 24_000
# onehost refuses a reply that expands beyond this.
MAX_JSON_BYTES = 2 * 1024 * 1024
GZIP = 16 + zlib.MAX_WBITS


def send(nonce: str, value: object) -> bool:
    """Prints the reply, unless it is too large. Returns whether it did."""
    text = json.dumps(value, separators=(",", ":")).encode()
    if len(text) > MAX_JSON_BYTES:
        return False
    packer = zlib.compressobj(wbits=GZIP)
    body = binascii.b2a_base64(packer.compress(text) + packer.flush(), newline=False)
    instance = os.environ["AWS_SSM_INSTANCE_ID"]
    reply = f"onehost-reply 1 {nonce} {instance} {hashlib.sha256(body).hexdigest()}\n{body.decode()}\n"
    if len(reply) > MAX_CHARACTERS:
        return False
    sys.stdout.write(reply)
    return True


if __name__ == "__main__":
    with open("result.json", encoding="utf-8") as result:
        if not send(sys.argv[1], json.load(result)):
            sys.exit("the result is too large for a reply")
