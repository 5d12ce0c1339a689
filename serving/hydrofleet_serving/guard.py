"""Who may ask, and how much may wait. Probes and metrics need no token."""

import asyncio
import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from prometheus_client import Counter
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 256 << 20
MAX_WAITING = 64
_MAX_WAITING_BYTES = 2 * MAX_BODY_BYTES
_STALLED_SECONDS = 60
_OPEN_PATHS = {"/", "/metrics", "/v2/health/live", "/v2/health/ready"}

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
    def admitted(self, size: int) -> Iterator[None]:
        if size > MAX_BODY_BYTES:
            raise Refusal(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send it in parts.")
        if self.waiting >= MAX_WAITING or self.waiting_bytes + size > _MAX_WAITING_BYTES:
            raise Refusal(503, "Too many requests are waiting. Try again shortly.")
        self.waiting, self.waiting_bytes = self.waiting + 1, self.waiting_bytes + size
        try:
            yield
        finally:
            self.waiting, self.waiting_bytes = self.waiting - 1, self.waiting_bytes - size

    def around(self, app: ASGIApp) -> ASGIApp:
        """Refuses before any of the body is read."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http" or scope["path"] in _OPEN_PATHS:
                return await app(scope, receive, send)
            headers = Headers(scope=scope)
            # A body in chunks may turn out to be the largest.
            size = int(
                headers.get("content-length", MAX_BODY_BYTES * ("transfer-encoding" in headers))
            )
            try:
                self.check(headers.get("authorization", ""))
                with self.admitted(size):
                    await app(scope, partial(_promptly, receive), send)
            except Refusal as refusal:
                hints = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
                answer = JSONResponse(
                    {"error": refusal.reason}, refusal.status, hints.get(refusal.status)
                )
                await answer(scope, receive, send)

        return guarded


async def _promptly(receive: Receive) -> Message:
    """An upload that stalls gives up its place in the queue."""
    try:
        return await asyncio.wait_for(receive(), _STALLED_SECONDS)
    except TimeoutError:
        return {"type": "http.disconnect"}
