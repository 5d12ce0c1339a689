"""Which of the others' reports are of the same thing as one of ours."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from hydrofleet.settings import Events
from hydrofleet_serving.link.messages import MAX_WINDOWS, Moment, Report

KEPT_SECONDS = 60
_KEPT_REPORTS = 4 * MAX_WINDOWS  # of each USV


@dataclass
class _Kept:
    report: Report
    arrived: float
    used: bool = False


class Meetings:
    """The last minute's reports from each USV."""

    def __init__(self, settings: Events) -> None:
        self.settings = settings
        self._kept: defaultdict[str, dict[tuple[bytes, int], _Kept]] = defaultdict(dict)
        self._held: Counter[bytes] = Counter()  # windows, by request

    def add(self, usv: str, report: Report) -> None:
        kept, key = self._kept[usv], (report.request, report.index)
        if key not in kept:
            kept[key] = _Kept(report, time.monotonic())
            self._held[report.request] += 1
        self._forget(usv)

    def has_spoken(self, usv: str, own: Report) -> bool:
        """Whether `usv` has said all that it will of this moment, if only that it was far away."""
        return any(
            self._held[kept.report.request] == kept.report.windows
            # Without times, an event's next clip must not settle for the others' last one.
            and not (kept.used and _apart(own.moment, kept.report.moment) is None)
            for kept in self._about(usv, own)
        )

    def party(self, own: Report) -> dict[str, Report]:
        """The best report of each USV that heard the same. All are within hearing of each other."""
        best = {}
        for usv in self._kept:
            timed = [
                (apart or 0, -kept.arrived, kept)
                for kept in self._about(usv, own)
                if (apart := _apart(own.moment, kept.report.moment)) is not None
                or kept.report.index == own.index
            ]
            for *_, kept in timed:
                kept.used = True
            if timed:
                best[usv] = min(timed, key=lambda item: item[:2])[2].report
        party: dict[str, Report] = {}
        for usv in sorted(best, key=lambda usv: (_km(own.moment, best[usv].moment), usv)):
            others = (_km(best[usv].moment, other.moment) for other in (own, *party.values()))
            if best[usv].vector is not None and max(others) <= self.settings.hearing_km:
                party[usv] = best[usv]
        return party

    def _about(self, usv: str, own: Report) -> Iterator[_Kept]:
        self._forget(usv)
        return (
            kept for kept in self._kept[usv].values() if self._same(own.moment, kept.report.moment)
        )

    def _same(self, ours: Moment, theirs: Moment) -> bool:
        """All that both say must agree, and they must share an event, or a time and a place."""
        apart = _apart(ours, theirs)
        if apart is not None and apart > self.settings.slack_seconds:
            return False
        if ours.event and theirs.event:
            return ours.event == theirs.event
        return apart is not None and bool(ours.point and theirs.point)

    def _forget(self, usv: str) -> None:
        kept, oldest = self._kept[usv], time.monotonic() - KEPT_SECONDS
        while kept and (len(kept) > _KEPT_REPORTS or next(iter(kept.values())).arrived < oldest):
            request = kept.pop(next(iter(kept))).report.request
            self._held[request] -= 1
            if not self._held[request]:
                del self._held[request]


def _apart(one: Moment, other: Moment) -> float | None:
    return None if one.time is None or other.time is None else abs(one.time - other.time)


def _km(one: Moment, other: Moment) -> float:
    return math.dist(one.point, other.point) if one.point and other.point else 0
