"""One USV on the link. It sends its views until they are acknowledged, and collects the others'."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from prometheus_client import Counter, Gauge

from hydrofleet.config.settings import EventSettings
from hydrofleet.errors import UserError
from hydrofleet.util.progress import log
from hydrofleet_serving.link.envelopes import Envelopes, Peer
from hydrofleet_serving.link.matching import Matcher
from hydrofleet_serving.link.membership import Membership
from hydrofleet_serving.link.messages import REASONS, Ack, Dropped, ViewMessage, decode, encode
from hydrofleet_serving.link.transport import Transport, resolvable

_LOOK_UP_SECONDS = 5
_RESEND_SECONDS = 1  # at least. QUIC recovers a lost packet, and resending recovers a lost route

DROPPED = Counter(
    "hydrofleet_link_dropped", "Messages and greetings that were refused.", ["reason"]
)
SENT = Counter("hydrofleet_link_sent_bytes", "Bytes of this USV's messages, less Zenoh's headers.")
PEERS = Gauge("hydrofleet_link_peers", "USVs that can be reached and run the same model.")


class Node:
    """Create and use a node on one event loop."""

    def __init__(
        self,
        membership: Membership,
        events: EventSettings,
        *,
        model: str,
        width: int,
        transport: Transport | None = None,
    ) -> None:
        """`transport` is one that an earlier node has handed over."""
        self.settings, self.width = membership.fleet.contents, width
        self.envelopes = Envelopes(membership.key, membership.public_keys, model)
        self.matcher = Matcher(events)
        self._expiry: dict[Peer, float] = {}  # when to stop waiting for each peer
        self._acked: dict[bytes, defaultdict[Peer, set[int]]] = {}  # window indices, by request
        self._deliveries: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        for reason in REASONS:
            DROPPED.labels(reason)
        if transport and transport.addresses != (membership.listen, membership.dial):
            transport.close()
            transport = None
        self._open(membership, transport)
        self._redialling = asyncio.create_task(self._redial(membership))

    def close(self) -> None:
        self.hand_over().close()

    def hand_over(self) -> Transport:
        """Stop, and leave the links open for the node of the next model."""
        for task in *self._deliveries, self._redialling:
            task.cancel()
        self.transport.withdraw()
        return self.transport

    def _open(self, membership: Membership, transport: Transport | None = None) -> None:
        self.transport = transport or Transport(membership.listen, membership.dial)
        self.transport.receive(self.envelopes.guid, self.envelopes.instance, self._on_message)
        self.transport.greet(self.envelopes.greeting(), self._on_greeting)

    async def _redial(self, membership: Membership) -> None:
        """Open a new session when a neighbour's name becomes known, as one cannot add a link."""
        while unknown := [name for name in membership.dial if name not in self.transport.dialled]:
            await asyncio.sleep(_LOOK_UP_SECONDS)
            if await asyncio.to_thread(resolvable, unknown):
                self.transport.close()
                # The old session can no longer report who leaves, and the new one greets them all.
                until = time.monotonic() + self.settings.patience_s
                self._expiry = dict.fromkeys(self._expiry, until)
                try:
                    self._open(membership)
                except UserError:  # a name has vanished again
                    self.transport.dialled = []

    def peers(self) -> list[Peer]:
        """A peer that went out of reach stays listed for a while, as the break may be short."""
        now = time.monotonic()
        self._expiry = {peer: until for peer, until in self._expiry.items() if until > now}
        return list(self._expiry)

    async def exchange(
        self, views: Sequence[ViewMessage], deadline: float
    ) -> list[dict[str, ViewMessage]]:
        """Send one request's `views`, and return the other USVs' matching views by `deadline`."""
        since = time.monotonic()
        delivery = asyncio.create_task(self._deliver(views, deadline))
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)
        await asyncio.sleep(0)  # lets the delivery start, even if there is no peer to wait for
        awaited: defaultdict[str, list[ViewMessage]] = defaultdict(lambda: list(views))
        while (remaining := deadline - time.monotonic()) > 0:
            names = {peer.name for peer in self.peers()}
            for name in names:
                while awaited[name] and self.matcher.has_finished(name, awaited[name][-1], since):
                    awaited[name].pop()
            if not any(awaited[name] for name in names):
                break
            next_expiry = min(self._expiry.values()) - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(remaining, next_expiry)):
                    await self._changed.wait()
        return self.matcher.match(views, since)

    async def _deliver(self, views: Sequence[ViewMessage], deadline: float) -> None:
        """Keep sending after the response, as a peer may get its request later or be away."""
        request, started = views[0].request, time.monotonic()
        acked = self._acked[request] = defaultdict(set)
        contents = list(map(encode, views))
        until = max(deadline, started) + self.settings.patience_s + _RESEND_SECONDS
        try:
            while (now := time.monotonic()) < until:
                for peer in self.peers():
                    for index, content in enumerate(contents):
                        if index not in acked[peer]:
                            self._send(peer, content)
                await asyncio.sleep(max(_RESEND_SECONDS, (now - started) / 4))
                acknowledged = {peer.name for peer in acked if len(acked[peer]) >= len(views)}
                if len(acknowledged) == len(self.envelopes.others):
                    return
        finally:
            del self._acked[request]

    def _send(self, peer: Peer, content: bytes) -> None:
        envelope = self.envelopes.seal(peer, content)
        SENT.inc(len(envelope))
        self.transport.send(peer.guid, peer.instance, envelope)

    def _on_message(self, envelope: bytes) -> None:
        """This runs on Zenoh's thread, so a flood of bad messages never reaches the event loop."""
        try:
            peer, content = self.envelopes.open(envelope)
            self._call_on_loop(self._handle_message, peer, decode(content, width=self.width))
        except Dropped as dropped:
            DROPPED.labels(dropped.reason).inc()

    def _on_greeting(self, greeting: bytes, present: bool) -> None:
        try:
            self._call_on_loop(self._handle_presence, self.envelopes.greeted(greeting), present)
        except Dropped as dropped:
            if not present:
                return
            DROPPED.labels(dropped.reason).inc()
            if dropped.usv:
                log.info("%s runs another model, so it is left out", dropped.usv)
                self._call_on_loop(self._forget_departed, dropped.usv)

    def _call_on_loop(self, action: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(action, *arguments)

    def _handle_message(self, peer: Peer, message: ViewMessage | Ack) -> None:
        if isinstance(message, ViewMessage):
            self.matcher.add(peer.name, message)
            self._send(peer, encode(Ack(request=message.request, index=message.index)))
            self._wake()
        elif message.request in self._acked:
            self._acked[message.request][peer].add(message.index)

    def _handle_presence(self, peer: Peer, present: bool) -> None:
        log.info("%s is %s", peer.name, "in reach" if present else "out of reach")
        self._expiry[peer] = math.inf if present else time.monotonic() + self.settings.patience_s
        PEERS.set(len({other.name for other, until in self._expiry.items() if until == math.inf}))
        self._wake()

    def _forget_departed(self, usv: str) -> None:
        """Stop waiting for a process that has gone, now that another runs in its place."""
        self._expiry = {
            peer: until
            for peer, until in self._expiry.items()
            if peer.name != usv or until == math.inf
        }
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()
