"""Messages that only their recipient can read, signed by their sender, and accepted once.

An envelope is the sender's GUID, an Ed25519 signature, and an HPKE (RFC 9180) ciphertext. Every
process draws a random `instance` id, which messages to it must quote. No message can therefore be
replayed after a restart, and no clock has to be trusted.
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

_PROTOCOL = b"hydrofleet link 1"  # change this whenever the messages change
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_SIGNATURE = struct.Struct(f"{GUID_BYTES}s64s")  # sender, signature
_HEADER = struct.Struct("<8s8s8sQ")  # recipient's instance, sender's instance, model, counter
_MAX_REORDERING = 1_024  # how far a message may fall behind and still be accepted


@dataclass(frozen=True)
class Peer:
    """One process of one USV."""

    name: str
    guid: bytes
    instance: bytes


class Envelopes:
    def __init__(self, key: PrivateKey, fleet: Mapping[str, PublicKey], model: str) -> None:
        self.key, self.guid = key, key.public.guid
        self.instance = secrets.token_bytes(8)
        self.model = hashlib.sha256(_PROTOCOL + model.encode()).digest()[:8]
        self.others = {pub.guid: (name, pub) for name, pub in fleet.items() if pub != key.public}
        self._counters: defaultdict[Peer, count[int]] = defaultdict(count)
        self._replay_windows: defaultdict[Peer, _ReplayWindow] = defaultdict(_ReplayWindow)

    def greeting(self) -> bytes:
        """Return the message that tells other USVs that this one is up, and how to write to it."""
        return self._signed(b"greeting", self.instance + self.model)

    def greeted(self, greeting: bytes) -> Peer:
        sender, content = self._verified(b"greeting", greeting)
        if content[len(self.instance) :] != self.model:
            raise Dropped("other_model", self.others[sender][0])
        return Peer(self.others[sender][0], sender, content[: len(self.instance)])

    def seal(self, to: Peer, content: bytes) -> bytes:
        header = _HEADER.pack(to.instance, self.instance, self.model, next(self._counters[to]))
        key = self.others[to.guid][1].encrypting
        return self._signed(to.guid, _SUITE.encrypt(header + content, key, self.guid + to.guid))

    def open(self, envelope: bytes) -> tuple[Peer, bytes]:
        sender, sealed = self._verified(self.guid, envelope)
        try:
            plain = _SUITE.decrypt(sealed, self.key.decrypting, sender + self.guid)
            recipient_instance, instance, model, number = _HEADER.unpack_from(plain)
        except InvalidTag, ValueError, struct.error:
            raise Dropped("malformed") from None
        peer = Peer(self.others[sender][0], sender, instance)
        if recipient_instance != self.instance or not self._replay_windows[peer].add(number):
            raise Dropped("replayed")
        if model != self.model:
            raise Dropped("other_model")
        return peer, plain[_HEADER.size :]

    def _signed(self, purpose: bytes, content: bytes) -> bytes:
        signature = self.key.signing.sign(_signable(purpose, content))
        return _SIGNATURE.pack(self.guid, signature) + content

    def _verified(self, purpose: bytes, signed: bytes) -> tuple[bytes, bytes]:
        if len(signed) < _SIGNATURE.size:
            raise Dropped("malformed")
        (sender, signature), content = _SIGNATURE.unpack_from(signed), signed[_SIGNATURE.size :]
        if sender not in self.others:
            raise Dropped("stranger")
        try:
            self.others[sender][1].verifying.verify(signature, _signable(purpose, content))
        except InvalidSignature:
            raise Dropped("altered") from None
        return sender, content


def _signable(purpose: bytes, content: bytes) -> bytes:
    return b"hydrofleet" + purpose.ljust(GUID_BYTES) + content


class _ReplayWindow:
    """A sliding window over one sender's counters, as in IPsec (RFC 4303)."""

    def __init__(self) -> None:
        self.highest, self.seen = -1, 0  # bit n of `seen` is counter `highest - n`

    def add(self, number: int) -> bool:
        """Record `number`, and return whether it is new."""
        if number > self.highest:
            shift = min(number - self.highest, _MAX_REORDERING)
            self.seen = (self.seen << shift) % (1 << _MAX_REORDERING)
            self.highest = number
        behind = self.highest - number
        if behind >= _MAX_REORDERING or self.seen >> behind & 1:
            return False
        self.seen |= 1 << behind
        return True
