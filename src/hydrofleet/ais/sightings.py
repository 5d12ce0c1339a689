"""What AIS says was round a USV, clip by clip."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hydrofleet.ais.traffic import Traffic
from hydrofleet.data.recording import BACKGROUND
from hydrofleet.data.tracks import Floats, Track, distance_km, gaps

# A ship under way reports every few seconds, and one at anchor every three minutes.
_SILENCE_SECONDS = 200
_VESSEL_GAP_SECONDS = 400
# A vessel is taken to be about for this long after its last report and before its first, and all
# through a silence of up to an hour, anywhere that it could have got to.
_LINGER_SECONDS = 600
_LONG_GAP_SECONDS = 3_600
_TOP_SPEED_KM_S = 0.015
_RECEIVER_REACH_KM = 200


@dataclass(frozen=True)
class Distances:
    """In km. A ship in `range` with no other `near` gives a label; none in `clear`, background."""

    range: float
    near: float
    clear: float


class Sighting(NamedTuple):
    label: str
    vessel: str
    why: str  # for an empty label


class Lookout:
    def __init__(self, traffic: Traffic, distances: Distances) -> None:
        self.traffic, self.distances = traffic, distances
        self.names = list(traffic.vessels)
        spans = [track.times[[0, -1]] for track in traffic.vessels.values()]
        self.first, self.last = np.reshape(spans, (-1, 2)).T

    def watch(self, usv: Track, edges: Floats) -> list[Sighting]:
        """One sighting for each stretch between the times `edges`. It must hold at both ends."""
        here = usv.at(edges)
        nearest, second = np.full((2, len(edges) - 1), np.inf)
        which, furthest = np.zeros(len(nearest), int), np.full(len(nearest), np.inf)
        about = (self.first < edges[-1] + _LINGER_SECONDS) & (
            self.last > edges[0] - _LINGER_SECONDS
        )
        for index in np.flatnonzero(about):
            least, most = _range_km(self.traffic.vessels[self.names[index]], here, edges)
            least, most = np.minimum(least[:-1], least[1:]), np.maximum(most[:-1], most[1:])
            closer = least < nearest
            second = np.minimum(second, np.maximum(least, nearest))
            nearest[closer], furthest[closer], which[closer] = least[closer], most[closer], index
        placed, logged = usv.known(edges), self._logged(here, edges)
        known = zip(placed[:-1] & placed[1:], logged[:-1] & logged[1:], strict=True)
        ships = zip(
            which.tolist(), nearest.tolist(), furthest.tolist(), second.tolist(), strict=True
        )
        return [self._judge(*sure, *ship) for sure, ship in zip(known, ships, strict=True)]

    def _judge(
        self, placed: bool, logged: bool, index: int, nearest: float, furthest: float, second: float
    ) -> Sighting:
        limits = self.distances
        if not placed:
            return Sighting("", "", "the USV's position is not known")
        # Named even without a label, so that a held-out vessel's audio stays out of training.
        vessel = self.names[index] if nearest <= limits.clear else ""
        if not logged:
            return Sighting("", vessel, "a gap in the AIS log")
        if not vessel:
            return Sighting(BACKGROUND, "", "")
        if second <= limits.near:
            return Sighting("", vessel, "several vessels near")
        if furthest > limits.range:
            return Sighting("", vessel, "a vessel out of range, or not reporting")
        label = self.traffic.classes.get(vessel, "")
        return Sighting(label, vessel, "" if label else "a vessel of unknown type")

    def _logged(self, here: Floats, times: Floats) -> np.ndarray:
        """Whether the log has reports from these waters shortly before and shortly after."""
        reports = self.traffic.reports
        span = slice(
            *reports.times.searchsorted([times[0] - _SILENCE_SECONDS, times[-1] + _SILENCE_SECONDS])
        )
        local = distance_km(reports.points[span], here[len(here) // 2]) < _RECEIVER_REACH_KM
        since, until = gaps(reports.times[span][local], times)
        return since + until <= _SILENCE_SECONDS


def _range_km(vessel: Track, here: Floats, times: Floats) -> tuple[Floats, Floats]:
    """The least and the most that a vessel's distance can be. Infinite while it is not about."""
    since, until = gaps(vessel.times, times)
    distance = distance_km(vessel.at(times), here)
    tracked = since + until <= _VESSEL_GAP_SECONDS
    unheard = np.minimum(since, until)
    about = (unheard <= _LINGER_SECONDS) | (since + until <= _LONG_GAP_SECONDS)
    guess = np.where(about, np.maximum(distance - _TOP_SPEED_KM_S * unheard, 0), np.inf)
    return np.where(tracked, distance, guess), np.where(tracked, distance, np.inf)
