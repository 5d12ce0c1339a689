"""What AIS says was round a USV, clip by clip."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hydrofleet.ais.coverage import Coverage
from hydrofleet.ais.traffic import Traffic
from hydrofleet.tables.tracks import Floats, Track, distance_km, gaps
from hydrofleet.util.names import BACKGROUND

_VESSEL_GAP_SECONDS = 400
# A vessel is taken to be about for this long after its last report and before its first, and all
# through a silence of up to an hour, anywhere that it could have got to.
_LINGER_SECONDS = 600
_LONG_GAP_SECONDS = 3_600
_TOP_SPEED_KM_S = 0.015


@dataclass(frozen=True)
class Distances:
    """In km. A ship in `range` with no other `near` gives a label; none in `clear`, background."""

    range: float
    near: float
    clear: float


class Sighting(NamedTuple):
    label: str = ""
    vessel: str = ""
    nearby: tuple[str, ...] = ()  # where there is no label, the vessels that may be audible
    why: str = ""  # there is no label


class _Contact(NamedTuple):
    least_km: float
    most_km: float
    vessel: str


class Lookout:
    def __init__(self, traffic: Traffic, distances: Distances) -> None:
        self.traffic, self.distances = traffic, distances
        self.coverage = Coverage(traffic.reports, traffic.transmitters)
        self.names = list(traffic.vessels)
        spans = [track.times[[0, -1]] for track in traffic.vessels.values()]
        self.first, self.last = np.reshape(spans, (-1, 2)).T

    def watch(self, usv: Track, edges: Floats) -> list[Sighting]:
        """One sighting for each stretch between the times `edges`. It must hold at both ends."""
        here = usv.at(edges)
        contacts: list[list[_Contact]] = [[] for _ in edges[1:]]
        reach = edges[0] - _LINGER_SECONDS, edges[-1] + _LINGER_SECONDS
        for index in np.flatnonzero((self.last > reach[0]) & (self.first < reach[1])):
            least, most = _range_km(self.traffic.vessels[self.names[index]], here, edges)
            least, most = np.minimum(least[:-1], least[1:]), np.maximum(most[:-1], most[1:])
            for clip in np.flatnonzero(least <= self.distances.clear):
                contacts[clip].append(_Contact(least[clip], most[clip], self.names[index]))
        conditions = (
            usv.known(edges),
            self.coverage.listening(usv, edges),
            self.coverage.covers(here, edges),
        )
        return list(map(self._judge, contacts, *(met[:-1] & met[1:] for met in conditions)))

    def _judge(
        self, contacts: list[_Contact], placed: bool, logged: bool, covered: bool
    ) -> Sighting:
        if not placed:
            return Sighting(why="the USV's position is not known")
        contacts.sort()
        audible = contacts[:1] + [
            other for other in contacts[1:] if other.least_km <= self.distances.near
        ]
        if not logged:
            why = "a gap in the AIS log"
        elif not audible:
            if covered:
                return Sighting(BACKGROUND)
            why = "no sign that the AIS receiver covers the USV"
        elif len(audible) > 1:
            why = "several vessels near"
        elif audible[0].most_km > self.distances.range:
            why = "a vessel out of range, or not reporting"
        elif label := self.traffic.classes.get(audible[0].vessel):
            return Sighting(label, audible[0].vessel)
        else:
            why = "a vessel of unknown type"
        return Sighting(nearby=tuple(sorted(contact.vessel for contact in audible)), why=why)


def _range_km(vessel: Track, here: Floats, times: Floats) -> tuple[Floats, Floats]:
    """The least and the most that a vessel's distance can be. Infinite while it is not about."""
    since, until = gaps(vessel.times, times)
    distance = distance_km(vessel.at(times), here)
    tracked = since + until <= _VESSEL_GAP_SECONDS
    tracked &= ~vessel.jumps(times)
    unheard = np.minimum(since, until)
    about = (unheard <= _LINGER_SECONDS) | (since + until <= _LONG_GAP_SECONDS)
    ends = [distance_km(vessel.points[fix], here) for fix in vessel.around(times)]
    guess = np.where(
        about, np.maximum(np.min([distance, *ends], axis=0) - _TOP_SPEED_KM_S * unheard, 0), np.inf
    )
    return np.where(tracked, distance, guess), np.where(tracked, distance, np.inf)
