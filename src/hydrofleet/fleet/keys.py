"""A USV's key pair, and the GUID that is derived from its public key."""

import base64
import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import read_file

GUID_BYTES = 16
_PREFIX = "hf1-"
_KEY_BYTES = 32
_CHECK_BYTES = 2


@dataclass(frozen=True)
class PublicKey:
    raw: bytes  # the Ed25519 key, then the X25519 key

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            key = cls(base64.urlsafe_b64decode(text.removeprefix(_PREFIX))[:-_CHECK_BYTES])
            if len(key.raw) == 2 * _KEY_BYTES and str(key) == text:
                return key
        except ValueError:
            pass
        raise ValueError("it is cut short or mistyped. Copy it again, or remove it and make keys")

    def __str__(self) -> str:
        return _PREFIX + base64.urlsafe_b64encode(self.raw + self.guid[:_CHECK_BYTES]).decode()

    @cached_property
    def guid(self) -> bytes:
        return hashlib.sha256(self.raw).digest()[:GUID_BYTES]

    @cached_property
    def verifying(self) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(self.raw[:_KEY_BYTES])

    @cached_property
    def encrypting(self) -> X25519PublicKey:
        return X25519PublicKey.from_public_bytes(self.raw[_KEY_BYTES:])


class PrivateKey:
    """An Ed25519 key to sign with. The X25519 key to decrypt with is derived from it."""

    def __init__(self, signing: Ed25519PrivateKey | None = None) -> None:
        self.signing = signing or Ed25519PrivateKey.generate()
        derivation = HKDF(hashes.SHA256(), _KEY_BYTES, salt=None, info=b"hydrofleet x25519")
        secret = derivation.derive(self.signing.private_bytes_raw())
        self.decrypting = X25519PrivateKey.from_private_bytes(secret)
        halves = (key.public_key().public_bytes_raw() for key in (self.signing, self.decrypting))
        self.public = PublicKey(b"".join(halves))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            key = serialization.load_pem_private_key(read_file(path, limit=1 << 16), None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise UserError(f"{path} is not a USV's private key. `hydrofleet keys` makes them.")
        return cls(key)

    def save(self, path: Path) -> None:
        """Write the key so that only its owner can read it. An existing file is never replaced."""
        pem = self.signing.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(pem)
