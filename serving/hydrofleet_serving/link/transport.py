"""Zenoh, which finds a USV by its GUID wherever it is, and routes over the others to get there."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import zenoh

from hydrofleet.errors import UserError

# QUIC, which sends a lost packet again within milliseconds. Under 30% loss TCP is too late,
# plain UDP loses Zenoh's own routing, and repeating QUIC datagrams ourselves jams the link.
# The envelopes encrypt, so the transport need not.
_ENDPOINT = "udp/{}?rel=1"
_LEASE_MS = 4_000  # of silence, after which a link is dialled again
_MAX_MESSAGE_BYTES = 1 << 16


class Transport:
    def __init__(self, listen: Sequence[str], dial: Sequence[str]) -> None:
        try:
            self.session = zenoh.open(zenoh.Config.from_json5(json.dumps(_config(listen, dial))))
        except zenoh.ZError:
            raise UserError(
                f"Cannot listen at {', '.join(listen)}. Is the port taken, or has the USV's "
                "address changed? Give the present one with --listen."
            ) from None

    def receive(self, guid: bytes, life: bytes, on_message: Callable[[bytes], None]) -> None:
        """`on_message` is called on one thread of Zenoh's."""
        self.session.declare_subscriber(
            _inbox(guid, life), lambda sample: on_message(sample.payload.to_bytes())
        )

    def greet(self, greeting: bytes, on_change: Callable[[bytes, bool], None]) -> None:
        """Show `greeting` to all who can be reached, and report theirs as they come and go."""

        def changed(sample: zenoh.Sample) -> None:
            try:
                theirs = bytes.fromhex(str(sample.key_expr).rpartition("/")[2])
            except ValueError:
                theirs = b""
            if theirs != greeting:
                on_change(theirs, sample.kind == zenoh.SampleKind.PUT)

        liveliness = self.session.liveliness()
        self._token = liveliness.declare_token(f"hydrofleet/here/{greeting.hex()}")
        liveliness.declare_subscriber("hydrofleet/here/*", changed, history=True)

    def send(self, guid: bytes, life: bytes, message: bytes) -> None:
        """Never waits: it is dropped if there is no route or no room."""
        drop = zenoh.CongestionControl.DROP
        self.session.put(_inbox(guid, life), message, congestion_control=drop)

    def close(self) -> None:
        self.session.close()


def _inbox(guid: bytes, life: bytes) -> str:
    return f"hydrofleet/to/{guid.hex()}/{life.hex()}"


def _config(listen: Sequence[str], dial: Sequence[str]) -> dict[str, Any]:
    return {
        "mode": "router",  # only routers pass messages on
        "listen": {"endpoints": [_ENDPOINT.format(own) for own in listen]},
        "connect": {
            "endpoints": [_ENDPOINT.format(own) + _source(own) for own in dial],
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


def _source(address: str) -> str:
    """A call to this machine stays on loopback. Others must follow the USV's changing address."""
    local = "127.0.0.1" if address.startswith("127.") else "[::1]" * address.startswith("[::1]")
    return f"#bind={local}:0" if local else ""
