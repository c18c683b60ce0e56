"""Holds signed statements to securesystemslib: verify_envelope.py PEM FILE...

PEM is a public key. Each FILE is a DSSE envelope around an in-toto v1 Statement, and must verify only as it stands.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import Key, Signature, SSlibKey  # type: ignore[attr-defined]

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
POSITIONS = 16


def verifies(envelope: Envelope, key: Key) -> bool:
    try:
        envelope.verify([key], 1)
    except VerificationError:
        return False
    return True


def changed(data: bytes) -> Iterator[bytes]:
    """Copies that differ in one byte, from the first to the last. ASCII stays ASCII."""
    for at in {step * (len(data) - 1) // (POSITIONS - 1) for step in range(POSITIONS)}:
        yield data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def forgeries(envelope: Envelope, keyid: str) -> Iterator[tuple[str, Envelope]]:
    for payload in changed(envelope.payload):
        yield "payload", Envelope(payload, envelope.payload_type, envelope.signatures)
    for kind in changed(envelope.payload_type.encode()):
        yield "payload type", Envelope(envelope.payload, kind.decode(), envelope.signatures)
    for sig in changed(bytes.fromhex(envelope.signatures[keyid].signature)):
        yield "signature", Envelope(envelope.payload, envelope.payload_type, {keyid: Signature(keyid, sig.hex())})


def is_text(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def subject_digests(envelope: Envelope) -> list[Any]:
    """Of the statement, which securesystemslib treats as mere bytes."""
    assert envelope.payload_type == PAYLOAD_TYPE, f"its payload type is not {PAYLOAD_TYPE}"
    statement = json.loads(envelope.payload.decode())
    assert statement.get("_type") == STATEMENT_TYPE, f"its payload is not a {STATEMENT_TYPE}"
    assert is_text(statement.get("predicateType")), "its statement has no predicate type"
    assert isinstance(statement.get("predicate", {}), dict), "its predicate is not an object"
    digests = [subject.get("digest") for subject in statement.get("subject", [])]
    assert digests, "its statement has no subject"
    assert all(it and all(map(is_text, it.values())) for it in digests), "a subject has no digest"
    return digests


def judge(path: Path, key: Key) -> None:
    document = json.loads(path.read_bytes())
    envelope = Envelope.from_dict(document)
    assert key.keyid in envelope.signatures, f"no signature has the keyid {key.keyid}"
    assert verifies(envelope, key), "its signature is wrong"
    digests = subject_digests(envelope)
    for part, forgery in forgeries(envelope, key.keyid):
        assert not verifies(forgery, key), f"it still verifies with a changed {part}"
    if "evidence" in document:
        compact = json.dumps(document["evidence"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = hashlib.sha256(compact.encode()).hexdigest()
        assert [it.get("sha256") for it in digests] == [digest], f"its evidence, {digest}, is not its one subject"


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    public = SSlibKey.from_crypto(load_pem_public_key(Path(sys.argv[1]).read_bytes()))
    for name in sys.argv[2:]:
        judge(Path(name), public)
