"""Matching this USV's windows with other USVs' views of the same ship at the same time."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hydrofleet.config.clip import SECONDS
from hydrofleet.config.settings import EventSettings
from hydrofleet_serving.link.messages import MAX_WINDOWS, ViewMessage, WindowContext

_MAX_AGE_SECONDS = 60  # a remote request may arrive this long before the local one
_RETENTION_SECONDS = 3 * _MAX_AGE_SECONDS  # this also covers the longest deadline
_MAX_STORED_WINDOWS = 4 * MAX_WINDOWS  # for each USV
_SAME_TIME_SECONDS = 0.25


@dataclass
class _Request:
    """The views that have arrived so far from one request to another USV."""

    first: ViewMessage
    arrived: float
    views: dict[int, ViewMessage] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)

    def is_timed_with(self, local: ViewMessage) -> bool:
        return local.context.time is not None and self.first.context.time is not None

    def near(self, local: ViewMessage) -> Iterator[ViewMessage]:
        """Yield the views around `local`'s time or, without times, the view at its index."""
        indices: Sequence[int] = [local.index]
        if (offset := _time_difference(local.context, self.first.context)) is not None:
            middle = self.first.index + round(offset / SECONDS)
            indices = range(middle - 1, middle + 2)
        return (self.views[index] for index in indices if index in self.views)


class Matcher:
    """Holds other USVs' recent views. `since` is when the local request began to wait.

    A remote view that has been fused is marked `used`. The next local window waits for a new
    remote view, and falls back on a used view only if their times match.
    """

    def __init__(self, settings: EventSettings) -> None:
        self.settings = settings
        self._requests: defaultdict[str, dict[bytes, _Request]] = defaultdict(dict)

    def add(self, usv: str, view: ViewMessage) -> None:
        requests, now = self._requests[usv], time.monotonic()
        if view.request not in requests:
            requests[view.request] = _Request(view, now)
            windows = 0
            for name, request in reversed(list(requests.items())):
                windows += request.first.windows
                if windows > _MAX_STORED_WINDOWS or request.arrived < now - _RETENTION_SECONDS:
                    del requests[name]
        requests[view.request].views[view.index] = view

    def has_finished(self, usv: str, local: ViewMessage, since: float) -> bool:
        """Whether `usv` has sent all that it will for this window, even if it was too far away."""
        for request in self._related(usv, local, since):
            if len(request.views) != request.first.windows:
                continue
            if request.is_timed_with(local):
                remotes = self._simultaneous(request, local)
                if any(_is_new(request, local, remote) for remote in remotes):
                    return True
            elif not request.used:
                return True
        return False

    def match(self, views: Sequence[ViewMessage], since: float) -> list[dict[str, ViewMessage]]:
        """For each view of one local request, return the matching view of each other USV."""
        matches = [
            {usv: view for usv in self._requests if (view := self._nearest(usv, local, since))}
            for local in views
        ]
        for local, remotes in zip(views, matches, strict=True):
            for usv, remote in remotes.items():
                self._mark_used(usv, local, remote, since)
        return list(map(self._consistent, views, matches))

    def _related(self, usv: str, local: ViewMessage, since: float) -> Iterator[_Request]:
        """Yield, newest first, requests that share `local`'s event or have a time and a place."""
        for request in reversed(self._requests[usv].values()):
            if request.arrived < since - _MAX_AGE_SECONDS:
                return
            here, there = local.context, request.first.context
            if here.event and there.event:
                if here.event == there.event:
                    yield request
            elif here.point and there.point and request.is_timed_with(local):
                yield request

    def _simultaneous(self, request: _Request, local: ViewMessage) -> Iterator[ViewMessage]:
        slack = self.settings.slack_seconds
        return (remote for remote in request.near(local) if _seconds_apart(local, remote) <= slack)

    def _nearest(self, usv: str, local: ViewMessage, since: float) -> ViewMessage | None:
        candidates = (
            remote
            for request in self._related(usv, local, since)
            if not request.used or request.is_timed_with(local)
            for remote in self._simultaneous(request, local)
        )
        return min(candidates, key=lambda remote: _seconds_apart(local, remote), default=None)

    def _mark_used(self, usv: str, local: ViewMessage, view: ViewMessage, since: float) -> None:
        self._requests[usv][view.request].used.add(view.index)
        for request in self._related(usv, local, since):
            if not request.is_timed_with(local):
                request.used.add(local.index)  # older requests that were passed over count as used

    def _consistent(
        self, local: ViewMessage, others: dict[str, ViewMessage]
    ) -> dict[str, ViewMessage]:
        """Add views nearest first, while all are within hearing range and share one event."""
        participants: dict[str, ViewMessage] = {}
        for usv in sorted(others, key=lambda usv: (_km_apart(local, others[usv]), usv)):
            candidate, members = others[usv], [local, *participants.values()]
            events = {view.context.event for view in (candidate, *members)} - {None}
            spread = max(_km_apart(candidate, member) for member in members)
            in_range = spread <= self.settings.hearing_km
            if candidate.vector is not None and len(events) < 2 and in_range:
                participants[usv] = candidate
        return participants


def _is_new(request: _Request, local: ViewMessage, remote: ViewMessage) -> bool:
    return remote.index not in request.used or _seconds_apart(local, remote) <= _SAME_TIME_SECONDS


def _time_difference(one: WindowContext, other: WindowContext) -> float | None:
    return None if one.time is None or other.time is None else one.time - other.time


def _seconds_apart(one: ViewMessage, other: ViewMessage) -> float:
    return abs(_time_difference(one.context, other.context) or 0)


def _km_apart(one: ViewMessage, other: ViewMessage) -> float:
    here, there = one.context.point, other.context.point
    return math.dist(here, there) if here and there else 0
