"""One USV in its fleet: it offers its reports until they arrive, and waits for the others'."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from prometheus_client import Counter, Gauge

from hydrofleet.config.settings import EventSettings
from hydrofleet.util.progress import log
from hydrofleet_serving.link.envelopes import Envelopes, Peer
from hydrofleet_serving.link.matching import Matcher
from hydrofleet_serving.link.membership import Membership
from hydrofleet_serving.link.messages import REASONS, Ack, Dropped, ViewMessage, decode, encode
from hydrofleet_serving.link.transport import Transport

_REPEAT_SECONDS = 1  # at the least. QUIC mends a lost packet, and repeats mend a lost route

DROPPED = Counter(
    "hydrofleet_link_dropped", "Messages and greetings that were refused.", ["reason"]
)
SENT = Counter("hydrofleet_link_sent_bytes", "Of this USV's own messages, without Zenoh's headers.")
PEERS = Gauge("hydrofleet_link_peers", "USVs that can be reached and run the same model.")


class Node:
    """Make it and use it on one event loop."""

    def __init__(
        self, membership: Membership, events: EventSettings, *, model: str, width: int
    ) -> None:
        self.settings, self.width = membership.fleet.contents, width
        self.envelopes = Envelopes(membership.key, membership.public_keys, model)
        self.meetings = Matcher(events)
        self._until: dict[Peer, float] = {}  # when each stops being waited for
        self._acked: dict[bytes, defaultdict[Peer, set[int]]] = {}  # windows, by our request
        self._offers: set[asyncio.Task[None]] = set()
        self._news = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        for reason in REASONS:
            DROPPED.labels(reason)
        self.radio = Transport(membership.listen, membership.dial)
        self.radio.receive(self.envelopes.guid, self.envelopes.life, self._on_message)
        self.radio.greet(self.envelopes.greeting(), self._on_greeting)

    def close(self) -> None:
        for offer in self._offers:
            offer.cancel()
        self.radio.close()

    def peers(self) -> list[Peer]:
        """A USV that went out of reach counts for a while yet, as it may be a short break."""
        now = time.monotonic()
        self._until = {peer: until for peer, until in self._until.items() if until > now}
        return list(self._until)

    async def meet(
        self, reports: Sequence[ViewMessage], deadline: float
    ) -> list[dict[str, ViewMessage]]:
        """For each of one request's `reports`, the others' of the same thing, by `deadline`."""
        since = time.monotonic()
        offer = asyncio.create_task(self._offer(reports, deadline))
        self._offers.add(offer)
        offer.add_done_callback(self._offers.discard)
        await asyncio.sleep(0)  # lets it send, even where there is nothing to wait for
        unheard: defaultdict[str, list[ViewMessage]] = defaultdict(lambda: list(reports))
        while (left := deadline - time.monotonic()) > 0:
            names = {peer.name for peer in self.peers()}
            for name in names:
                while unheard[name] and self.meetings.has_spoken(name, unheard[name][-1], since):
                    unheard[name].pop()
            if not any(unheard[name] for name in names):
                break
            leaves = min(self._until.values()) - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, leaves)):
                    await self._news.wait()
        return self.meetings.parties(reports, since)

    async def _offer(self, reports: Sequence[ViewMessage], deadline: float) -> None:
        """Also after we have answered: the others may have been asked later, or be out of reach."""
        request, started = reports[0].request, time.monotonic()
        acked = self._acked[request] = defaultdict(set)
        contents = list(map(encode, reports))
        until = max(deadline, started) + self.settings.patience_s + _REPEAT_SECONDS
        try:
            while (now := time.monotonic()) < until:
                for peer in self.peers():
                    for index, content in enumerate(contents):
                        if index not in acked[peer]:
                            self._send(peer, content)
                await asyncio.sleep(max(_REPEAT_SECONDS, (now - started) / 4))
                served = {peer.name for peer in acked if len(acked[peer]) >= len(reports)}
                if len(served) == len(self.envelopes.others):
                    return
        finally:
            del self._acked[request]

    def _send(self, peer: Peer, content: bytes) -> None:
        envelope = self.envelopes.seal(peer, content)
        SENT.inc(len(envelope))
        self.radio.send(peer.guid, peer.life, envelope)

    def _on_message(self, envelope: bytes) -> None:
        """On Zenoh's thread, so that a flood of bad messages never reaches the event loop."""
        try:
            peer, content = self.envelopes.open(envelope)
            self._soon(self._take, peer, decode(content, width=self.width))
        except Dropped as dropped:
            DROPPED.labels(dropped.reason).inc()

    def _on_greeting(self, greeting: bytes, here: bool) -> None:
        try:
            self._soon(self._note, self.envelopes.greeted(greeting), here)
        except Dropped as dropped:
            DROPPED.labels(dropped.reason).inc(here)
            if here and dropped.usv:
                log.info("%s runs another model, so it is left out", dropped.usv)
                self._soon(self._replace, dropped.usv)

    def _soon(self, action: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(action, *arguments)

    def _take(self, peer: Peer, message: ViewMessage | Ack) -> None:
        if isinstance(message, ViewMessage):
            self.meetings.add(peer.name, message)
            self._send(peer, encode(Ack(request=message.request, index=message.index)))
            self._wake()
        elif message.request in self._acked:
            self._acked[message.request][peer].add(message.index)

    def _note(self, peer: Peer, here: bool) -> None:
        log.info("%s is %s", peer.name, "in reach" if here else "out of reach")
        self._until[peer] = math.inf if here else time.monotonic() + self.settings.patience_s
        PEERS.set(len({own.name for own, until in self._until.items() if until == math.inf}))
        self._wake()

    def _replace(self, usv: str) -> None:
        """Stop waiting for a process that has gone, now that another runs in its place."""
        self._until = {
            peer: until
            for peer, until in self._until.items()
            if peer.name != usv or until == math.inf
        }
        self._wake()

    def _wake(self) -> None:
        self._news.set()
        self._news.clear()
