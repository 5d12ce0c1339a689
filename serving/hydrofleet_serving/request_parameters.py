"""A request's parameters: the event, or the time and place, of its recording, and its deadline."""

import hashlib
import re
import time
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from kserve.errors import InvalidInput
from pydantic import BeforeValidator, Field, ValidationError, model_validator
from starlette.types import ASGIApp, Receive, Scope, Send

from hydrofleet.config.settings import Settings
from hydrofleet.errors import UserError
from hydrofleet.fleet.members import DeadlineMs, Latitude, Longitude
from hydrofleet.tables.tracks import point_of
from hydrofleet.timestamps.parsing import parse_times
from hydrofleet.util.names import normalise_name
from hydrofleet_serving.link.messages import WindowContext

# KServe gives a model neither the query string nor the time at which the request arrived.
_REQUEST: ContextVar[tuple[float, bytes]] = ContextVar("request")


def _parse_time(text: str) -> float:
    # The plus of a time zone arrives as a space unless the client escaped it.
    text = re.sub(r"(T[\d:.]+) (\d\d)", r"\1+\2", text)
    try:
        return float(parse_times([text], [1], "", None)[0])
    except UserError:
        raise ValueError(f"{text[:100]!r} is not clearly one time") from None


class RequestParameters(Settings):
    event: Annotated[str, Field(min_length=1, max_length=1_000)] | None = None
    time: Annotated[float, BeforeValidator(_parse_time)] | None = None  # of the recording's start
    lat: Latitude | None = None
    lon: Longitude | None = None
    deadline_ms: DeadlineMs | None = None

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        place = [degrees is not None for degrees in (self.lat, self.lon)]
        if any(place) != all(place) or (not self.event and any(place) != (self.time is not None)):
            raise ValueError("give an event, or all of time, lat and lon")
        return self

    @property
    def fuses(self) -> bool:
        return bool(self.event) or self.time is not None

    def context_at(self, start: float) -> WindowContext:
        """Return the context of the window that begins `start` seconds into the recording."""
        event = hashlib.sha256(normalise_name(self.event or "").encode()).digest()[:16]
        lat, lon = self.lat, self.lon
        return WindowContext(
            event=event if self.event else None,
            time=None if self.time is None else self.time + start,
            point=None if lat is None or lon is None else point_of(lat, lon).tolist(),
        )


def recording_arrival(app: ASGIApp) -> ASGIApp:
    async def record(scope: Scope, receive: Receive, send: Send) -> None:
        _REQUEST.set((time.monotonic(), scope.get("query_string", b"")))
        await app(scope, receive, send)

    return record


def parse_request(parameters: Mapping[str, Any]) -> tuple[float, RequestParameters]:
    """Return when the current request arrived, and its query merged with its `parameters`."""
    arrived, query = _REQUEST.get((time.monotonic(), b""))
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    # Clients and gateways add parameters of their own, which are not for the model.
    known = RequestParameters.model_fields
    pairs += [(key, value) for key, value in parameters.items() if key.lower() in known]
    fields = {key.lower(): str(value).strip() for key, value in pairs if value is not None}
    try:
        return arrived, RequestParameters.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        reason = f"{problem['loc'][0]}: {message}" if problem["loc"] else message
        raise InvalidInput(
            f"In the request, {reason}. It takes event=ID, or time=2024-05-01T12:30:05Z with lat "
            "and lon in degrees, and deadline_ms."
        ) from None
