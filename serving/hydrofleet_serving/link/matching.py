"""Which of the others' reports are of the same thing as one of ours."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hydrofleet.config.clip import SECONDS
from hydrofleet.config.settings import EventSettings
from hydrofleet_serving.link.messages import MAX_WINDOWS, ViewMessage, WindowContext

_FRESH_SECONDS = 60  # how long before one of our requests the others' may have come
_KEPT_SECONDS = 3 * _FRESH_SECONDS  # which also covers the longest wait
_KEPT_WINDOWS = 4 * MAX_WINDOWS  # of each USV
_SAME_SECONDS = 0.25


@dataclass
class _Request:
    """What has arrived of another USV's request."""

    first: ViewMessage
    arrived: float
    reports: dict[int, ViewMessage] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)

    def near(self, own: ViewMessage) -> Iterator[ViewMessage]:
        """The windows around `own`'s time or, without times, the one in its place."""
        indices: Sequence[int] = [own.index]
        if (later := _later(own.moment, self.first.moment)) is not None:
            middle = self.first.index + round(later / SECONDS)
            indices = range(middle - 1, middle + 2)
        return (self.reports[index] for index in indices if index in self.reports)


class Matcher:
    """The others' recent reports. `since` is when the request that asks for them came.

    A clip that was fused with one of ours is `used`. Our next clip waits for their next, and
    falls back on a used one only if its time says that it is of the same moment.
    """

    def __init__(self, settings: EventSettings) -> None:
        self.settings = settings
        self._requests: defaultdict[str, dict[bytes, _Request]] = defaultdict(dict)

    def add(self, usv: str, report: ViewMessage) -> None:
        requests, now = self._requests[usv], time.monotonic()
        if report.request not in requests:
            requests[report.request] = _Request(report, now)
            windows = 0
            for name, request in reversed(list(requests.items())):
                windows += request.first.windows
                if windows > _KEPT_WINDOWS or request.arrived < now - _KEPT_SECONDS:
                    del requests[name]
        requests[report.request].reports[report.index] = report

    def has_spoken(self, usv: str, own: ViewMessage, since: float) -> bool:
        """Whether `usv` has said all that it will of this moment, if only that it was far away."""
        return any(
            len(request.reports) == request.first.windows
            and (
                any(_is_new(request, own, theirs) for theirs in self._timely(request, own))
                if _later(own.moment, request.first.moment) is not None
                else not request.used
            )
            for request in self._about(usv, own, since)
        )

    def parties(self, reports: Sequence[ViewMessage], since: float) -> list[dict[str, ViewMessage]]:
        """For each of one request's `reports`, the best of each USV that heard the same."""
        best = [
            {usv: found for usv in self._requests if (found := self._best(usv, own, since))}
            for own in reports
        ]
        for own, theirs in zip(reports, best, strict=True):
            for usv, report in theirs.items():
                self._use(usv, own, report, since)
        return [self._agreeing(own, theirs) for own, theirs in zip(reports, best, strict=True)]

    def _about(self, usv: str, own: ViewMessage, since: float) -> Iterator[_Request]:
        """Newest first. Two reports must share an event, or else each have a time and a place."""
        for request in reversed(self._requests[usv].values()):
            ours, theirs = own.moment, request.first.moment
            if request.arrived < since - _FRESH_SECONDS:
                return
            placed = ours.point and theirs.point and _later(ours, theirs) is not None
            if ours.event == theirs.event if ours.event and theirs.event else placed:
                yield request

    def _timely(self, request: _Request, own: ViewMessage) -> Iterator[ViewMessage]:
        slack = self.settings.slack_seconds
        return (theirs for theirs in request.near(own) if _seconds(own, theirs) <= slack)

    def _best(self, usv: str, own: ViewMessage, since: float) -> ViewMessage | None:
        candidates = (
            theirs
            for request in self._about(usv, own, since)
            if not request.used or _later(own.moment, request.first.moment) is not None
            for theirs in self._timely(request, own)
        )
        return min(candidates, key=lambda theirs: _seconds(own, theirs), default=None)

    def _use(self, usv: str, own: ViewMessage, report: ViewMessage, since: float) -> None:
        self._requests[usv][report.request].used.add(report.index)
        for request in self._about(usv, own, since):
            if _later(own.moment, request.first.moment) is None:
                request.used.add(own.index)  # and so are the older ones that it passed over

    def _agreeing(self, own: ViewMessage, others: dict[str, ViewMessage]) -> dict[str, ViewMessage]:
        """Nearest first, those within hearing of all so far, and of no other event."""
        party: dict[str, ViewMessage] = {}
        for usv in sorted(others, key=lambda usv: (_km(own, others[usv]), usv)):
            joining, members = others[usv], [own, *party.values()]
            events = {report.moment.event for report in (joining, *members)} - {None}
            spread = max(_km(joining, member) for member in members)
            if (
                joining.vector is not None
                and len(events) < 2
                and spread <= self.settings.hearing_km
            ):
                party[usv] = joining
        return party


def _is_new(request: _Request, own: ViewMessage, theirs: ViewMessage) -> bool:
    return theirs.index not in request.used or _seconds(own, theirs) <= _SAME_SECONDS


def _later(one: WindowContext, other: WindowContext) -> float | None:
    return None if one.time is None or other.time is None else one.time - other.time


def _seconds(one: ViewMessage, other: ViewMessage) -> float:
    return abs(_later(one.moment, other.moment) or 0)


def _km(one: ViewMessage, other: ViewMessage) -> float:
    here, there = one.moment.point, other.moment.point
    return math.dist(here, there) if here and there else 0
