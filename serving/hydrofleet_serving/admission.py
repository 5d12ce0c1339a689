"""Who may ask, and how much may wait. Probes and metrics need no token."""

import asyncio
import hmac
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import Counter
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 256 << 20
MAX_WAITING = 64
_MAX_WAITING_BYTES = 2 * MAX_BODY_BYTES
_STALLED_SECONDS = 60
_OPEN_PATHS = {"/", "/metrics", "/v2/health/live", "/v2/health/ready"}

type Reserve = Callable[[int], None]

REFUSED = Counter("hydrofleet_refused", "Requests that were turned away.", ["status"])


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason
        REFUSED.labels(status).inc()


@dataclass
class Guard:
    token: str
    waiting: int = 0
    waiting_bytes: int = 0

    def check(self, authorization: str) -> None:
        scheme, _, given = authorization.partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self.token.encode())
        if self.token and not (matches and scheme.lower() == "bearer"):
            raise Refusal(401, "Send the endpoint's token, as 'Authorization: Bearer TOKEN'.")

    @contextmanager
    def admitted(self, size: int) -> Iterator[Reserve]:
        """A place in the queue. Yields a way to make it larger, for a body of unknown size."""
        reserved = 0

        def reserve(total: int) -> None:
            nonlocal reserved
            more = max(0, total - reserved)
            if total > MAX_BODY_BYTES:
                raise Refusal(
                    413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send it in parts."
                )
            if self.waiting > MAX_WAITING or self.waiting_bytes + more > _MAX_WAITING_BYTES:
                raise Refusal(503, "Too many requests are waiting. Try again shortly.")
            reserved, self.waiting_bytes = reserved + more, self.waiting_bytes + more

        self.waiting += 1
        try:
            reserve(size)
            yield reserve
        finally:
            self.waiting, self.waiting_bytes = self.waiting - 1, self.waiting_bytes - reserved

    def around(self, app: ASGIApp) -> ASGIApp:
        """Refuses before any of the body is read, or else as soon as its chunks are too many."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http" or scope["path"] in _OPEN_PATHS:
                return await app(scope, receive, send)
            headers = Headers(scope=scope)
            try:
                self.check(headers.get("authorization", ""))
                with self.admitted(int(headers.get("content-length", 0))) as reserve:
                    await app(scope, await _read_ahead(receive, reserve), send)
            except Refusal as refusal:
                hints = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
                answer = JSONResponse(
                    {"error": refusal.reason}, refusal.status, hints.get(refusal.status)
                )
                await answer(scope, receive, send)

        return guarded


async def _read_ahead(receive: Receive, reserve: Reserve) -> Receive:
    """Takes in the whole body, as FastAPI would turn a refusal during its own reading into 400."""
    body, more = io.BytesIO(), True
    while more:
        try:
            message = await asyncio.wait_for(receive(), _STALLED_SECONDS)
        except TimeoutError:
            raise Refusal(408, f"The upload stalled for {_STALLED_SECONDS} s.") from None
        if message["type"] == "http.disconnect":
            raise Refusal(408, "The upload broke off.")
        body.write(message["body"])
        reserve(body.tell())
        more = message["more_body"]
    unread = [{"type": "http.request", "body": body.getvalue()}]
    body.close()

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
