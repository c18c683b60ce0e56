"""Compact JWE (RFC 7516) by way of openssl: ECDH-ES on X25519 for requests, the caller's own key for replies."""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import os
import subprocess
import tempfile

ENCRYPTION = b"A256CBC-HS512"
# What comes before the 32 bytes of an X25519 public key in DER.
PUBLIC_PREFIX = bytes.fromhex("302a300506032b656e032100")


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def openssl(*arguments: str, data: bytes = b"") -> bytes:
    # Its own error would quote the arguments, and so a key.
    done = subprocess.run(
        ["openssl", *arguments], input=data, capture_output=True, check=False
    )
    if done.returncode:
        raise ValueError(f"openssl {arguments[0]} failed")
    return done.stdout


def new_key() -> bytes:
    return openssl("genpkey", "-algorithm", "X25519")


def public_key(key_file: str) -> str:
    return encode(openssl("pkey", "-in", key_file, "-pubout", "-outform", "DER")[-32:])


def tag(key: bytes, header: str, vector: bytes, ciphertext: bytes) -> bytes:
    signed = (
        header.encode() + vector + ciphertext + (len(header) * 8).to_bytes(8, "big")
    )
    return hmac.digest(key[:32], signed, "sha512")[:32]


def cipher(direction: str, key: bytes, vector: bytes, data: bytes) -> bytes:
    return openssl(
        "enc",
        direction,
        "-aes-256-cbc",
        "-K",
        key[32:].hex(),
        "-iv",
        vector.hex(),
        data=data,
    )


def unseal(key_file: str, message: str) -> bytes:
    header, _, *parts = message.split(".")
    vector, ciphertext, its_tag = map(decode, parts)
    # This file's folder is in memory, so it has room when the disk is full.
    with tempfile.NamedTemporaryFile(
        dir=os.path.dirname(__file__), buffering=0
    ) as peer:
        peer.write(PUBLIC_PREFIX + decode(json.loads(decode(header))["epk"]["x"]))
        options = ["-inkey", key_file, "-peerform", "DER", "-peerkey", peer.name]
        shared = openssl("pkeyutl", "-derive", *options)
    # The Concat KDF of RFC 7518, with neither party named.
    context = (
        len(ENCRYPTION).to_bytes(4, "big")
        + ENCRYPTION
        + bytes(8)
        + (512).to_bytes(4, "big")
    )
    key = b"".join(
        hashlib.sha256(n.to_bytes(4, "big") + shared + context).digest() for n in (1, 2)
    )
    if not hmac.compare_digest(its_tag, tag(key, header, vector, ciphertext)):
        raise ValueError("it is for another key")
    return cipher("-d", key, vector, ciphertext)


def seal(key: bytes, plaintext: bytes) -> str:
    header, vector = (
        encode(b'{"alg":"dir","enc":"' + ENCRYPTION + b'"}'),
        os.urandom(16),
    )
    ciphertext = cipher("-e", key, vector, plaintext)
    parts = (b"", vector, ciphertext, tag(key, header, vector, ciphertext))
    return ".".join([header, *map(encode, parts)])
