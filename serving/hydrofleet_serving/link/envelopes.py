"""Messages that only their recipient can read, signed by their sender, and accepted once.

An envelope is the sender's GUID, an Ed25519 signature, and an HPKE (RFC 9180) ciphertext. Every
process draws a `life`, which messages to it must quote, so none outlives a restart and no clock
is trusted.
"""

import hashlib
import secrets
import struct
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke

from hydrofleet.fleet.keys import GUID_BYTES, PrivateKey, PublicKey
from hydrofleet_serving.link.messages import Dropped

_PROTOCOL = b"hydrofleet link 1"  # a change to the messages changes this
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_SEAL = struct.Struct(f"{GUID_BYTES}s64s")  # sender, signature
_HEADER = struct.Struct("<8s8s8sQ")  # the recipient's life, the sender's, its model, a count
_REORDERED = 1_024  # how far a message may fall behind and still be accepted


@dataclass(frozen=True)
class Peer:
    """One process of one USV."""

    name: str
    guid: bytes
    life: bytes


class Envelopes:
    def __init__(self, key: PrivateKey, fleet: Mapping[str, PublicKey], model: str) -> None:
        self.key, self.guid, self.life = key, key.public.guid, secrets.token_bytes(8)
        self.model = hashlib.sha256(_PROTOCOL + model.encode()).digest()[:8]
        self.others = {own.guid: (name, own) for name, own in fleet.items() if own != key.public}
        self._counts: defaultdict[Peer, count[int]] = defaultdict(count)
        self._seen: defaultdict[Peer, _Seen] = defaultdict(_Seen)

    def greeting(self) -> bytes:
        """Tells the others that this USV is up, and how to write to it."""
        return self._signed(b"greeting", self.life + self.model)

    def greeted(self, greeting: bytes) -> Peer:
        sender, content = self._verified(b"greeting", greeting)
        if content[len(self.life) :] != self.model:
            raise Dropped("other_model", self.others[sender][0])
        return Peer(self.others[sender][0], sender, content[: len(self.life)])

    def seal(self, to: Peer, content: bytes) -> bytes:
        header = _HEADER.pack(to.life, self.life, self.model, next(self._counts[to]))
        key = self.others[to.guid][1].encrypting
        return self._signed(to.guid, _SUITE.encrypt(header + content, key, self.guid + to.guid))

    def open(self, envelope: bytes) -> tuple[Peer, bytes]:
        sender, sealed = self._verified(self.guid, envelope)
        try:
            plain = _SUITE.decrypt(sealed, self.key.decrypting, sender + self.guid)
            for_life, life, model, number = _HEADER.unpack_from(plain)
        except InvalidTag, ValueError, struct.error:
            raise Dropped("malformed") from None
        peer = Peer(self.others[sender][0], sender, life)
        if for_life != self.life or not self._seen[peer].add(number):
            raise Dropped("replayed")
        if model != self.model:
            raise Dropped("other_model")
        return peer, plain[_HEADER.size :]

    def _signed(self, purpose: bytes, content: bytes) -> bytes:
        return _SEAL.pack(self.guid, self.key.signing.sign(_signable(purpose, content))) + content

    def _verified(self, purpose: bytes, signed: bytes) -> tuple[bytes, bytes]:
        if len(signed) < _SEAL.size:
            raise Dropped("malformed")
        (sender, signature), content = _SEAL.unpack_from(signed), signed[_SEAL.size :]
        if sender not in self.others:
            raise Dropped("stranger")
        try:
            self.others[sender][1].verifying.verify(signature, _signable(purpose, content))
        except InvalidSignature:
            raise Dropped("altered") from None
        return sender, content


def _signable(purpose: bytes, content: bytes) -> bytes:
    return b"hydrofleet" + purpose.ljust(GUID_BYTES) + content


class _Seen:
    """A sliding window over one sender's counts, as in IPsec (RFC 4303)."""

    def __init__(self) -> None:
        self.highest, self.below = -1, 0  # bit n of `below` is count `highest - n`

    def add(self, number: int) -> bool:
        """Whether `number` is new."""
        if number > self.highest:
            self.below = (self.below << min(number - self.highest, _REORDERED)) % (1 << _REORDERED)
            self.highest = number
        behind = self.highest - number
        if behind >= _REORDERED or self.below >> behind & 1:
            return False
        self.below |= 1 << behind
        return True
