"""The Zenoh session, which finds a USV by its GUID and routes to it through other USVs."""

import json
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import compress
from typing import Any

import zenoh

from hydrofleet.errors import UserError

# This is QUIC, which resends a lost packet within milliseconds. Under 30% loss, TCP is too slow,
# plain UDP loses Zenoh's routing messages, and repeating QUIC datagrams by hand jams the link.
# The envelopes encrypt, so the transport need not.
_ENDPOINT = "udp/{}?rel=1"
_LEASE_MS = 4_000  # a link that is silent for this long is dialled again
_OPEN_ATTEMPTS = 50  # a session that was just closed can hold its port for seconds
_MAX_MESSAGE_BYTES = 1 << 16


class Transport:
    def __init__(self, listen: Sequence[str], dial: Sequence[str]) -> None:
        # Zenoh does not start if a name is unknown, as on a boat with no DNS or in a new fleet.
        self.dialled = resolvable(dial)
        self.addresses = list(listen), list(dial)
        self._declared: list[Any] = []
        config = zenoh.Config.from_json5(json.dumps(_config(listen, self.dialled)))
        for _ in range(_OPEN_ATTEMPTS):
            with suppress(zenoh.ZError):
                self.session = zenoh.open(config)
                return
            time.sleep(0.1)
        raise UserError(
            f"Cannot listen at {', '.join(listen)}. Is the port taken, or has the USV's "
            "address changed? Give the present one with --listen."
        )

    def receive(self, guid: bytes, instance: bytes, on_message: Callable[[bytes], None]) -> None:
        """Subscribe to this process's inbox. Zenoh calls `on_message` on one of its threads."""
        subscriber = self.session.declare_subscriber(
            _inbox(guid, instance), lambda sample: on_message(sample.payload.to_bytes())
        )
        self._declared.append(subscriber)

    def greet(self, greeting: bytes, on_change: Callable[[bytes, bool], None]) -> None:
        """Announce `greeting` to all reachable USVs, and report theirs as they come and go."""

        def changed(sample: zenoh.Sample) -> None:
            try:
                received = bytes.fromhex(str(sample.key_expr).rpartition("/")[2])
            except ValueError:
                received = b""
            if received != greeting:
                on_change(received, sample.kind == zenoh.SampleKind.PUT)

        liveliness = self.session.liveliness()
        self._declared += [
            liveliness.declare_token(f"hydrofleet/here/{greeting.hex()}"),
            liveliness.declare_subscriber("hydrofleet/here/*", changed, history=True),
        ]

    def withdraw(self) -> None:
        """Undo `receive` and `greet`, and keep the links."""
        while self._declared:
            self._declared.pop().undeclare()

    def send(self, guid: bytes, instance: bytes, message: bytes) -> None:
        """Send without blocking. With no route or a full queue, the message is dropped."""
        drop = zenoh.CongestionControl.DROP
        self.session.put(_inbox(guid, instance), message, congestion_control=drop)

    def close(self) -> None:
        self._declared.clear()
        self.session.close()


def resolvable(addresses: Sequence[str]) -> list[str]:
    def resolves(address: str) -> bool:
        try:
            return bool(socket.getaddrinfo(address.rpartition(":")[0].strip("[]"), None))
        except OSError, UnicodeError:
            return False

    with ThreadPoolExecutor(32) as pool:  # each may wait for a server that is out of range
        return list(compress(addresses, pool.map(resolves, addresses)))


def _inbox(guid: bytes, instance: bytes) -> str:
    return f"hydrofleet/to/{guid.hex()}/{instance.hex()}"


def _config(listen: Sequence[str], dial: Sequence[str]) -> dict[str, Any]:
    return {
        "mode": "router",  # only routers pass messages on
        "listen": {"endpoints": [_ENDPOINT.format(address) for address in listen]},
        "connect": {
            "endpoints": [_ENDPOINT.format(address) + _bind_option(address) for address in dial],
            "retry": {"period_init_ms": 100, "period_max_ms": 1_000},
        },
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}, "delay": 0},
        "timestamping": {"enabled": False},
        "transport": {
            # Both ends dial, so either may move.
            "unicast": {"max_links": 2, "open_timeout": _LEASE_MS, "accept_timeout": _LEASE_MS},
            "shared_memory": {"enabled": False},
            "link": {
                "protocols": ["udp"],
                "tx": {"lease": _LEASE_MS, "queue": {"size": {"data": 16}}},
                "rx": {"max_message_size": _MAX_MESSAGE_BYTES},
            },
        },
    }


def _bind_option(address: str) -> str:
    """Bind a local link to loopback. Other links must follow the USV's changing address."""
    if address.startswith("127."):
        return "#bind=127.0.0.1:0"
    return "#bind=[::1]:0" if address.startswith("[::1]") else ""
