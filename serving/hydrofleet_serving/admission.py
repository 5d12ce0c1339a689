"""Authentication, and limits on the size and number of requests. Probes and metrics are exempt."""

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
_REFUSAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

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

    def authenticate(self, authorization: str) -> None:
        scheme, _, token = authorization.partition(" ")
        matches = hmac.compare_digest(token.strip().encode(), self.token.encode())
        if self.token and not (matches and scheme.lower() == "bearer"):
            raise Refusal(401, "Send the endpoint's token, as 'Authorization: Bearer TOKEN'.")

    @contextmanager
    def admitted(self, size: int) -> Iterator[Reserve]:
        """Hold a place in the queue. The yielded function reserves more bytes as a body arrives."""
        reserved = 0

        def reserve(total: int) -> None:
            nonlocal reserved
            extra = max(0, total - reserved)
            if total > MAX_BODY_BYTES:
                limit = MAX_BODY_BYTES >> 20
                raise Refusal(413, f"The body is over {limit} MiB. Send it in parts.")
            if self.waiting > MAX_WAITING or self.waiting_bytes + extra > _MAX_WAITING_BYTES:
                raise Refusal(503, "Too many requests are waiting. Try again shortly.")
            reserved += extra
            self.waiting_bytes += extra

        self.waiting += 1
        try:
            reserve(size)
            yield reserve
        finally:
            self.waiting -= 1
            self.waiting_bytes -= reserved

    def middleware(self, app: ASGIApp) -> ASGIApp:
        """Refuse a request before its body is read, or as soon as its chunks exceed a limit."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http" or scope["path"] in _OPEN_PATHS:
                return await app(scope, receive, send)
            headers = Headers(scope=scope)
            try:
                self.authenticate(headers.get("authorization", ""))
                with self.admitted(int(headers.get("content-length", 0))) as reserve:
                    await app(scope, await _buffer_body(receive, reserve), send)
            except Refusal as refusal:
                hint = _REFUSAL_HEADERS.get(refusal.status)
                response = JSONResponse({"error": refusal.reason}, refusal.status, hint)
                await response(scope, receive, send)

        return guarded


async def _buffer_body(receive: Receive, reserve: Reserve) -> Receive:
    """Read the whole body first, as FastAPI would turn a refusal during its reading into a 400."""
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
