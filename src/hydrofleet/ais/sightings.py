"""The rules that label a USV's clips by the vessels that AIS shows near it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hydrofleet.ais.coverage import Coverage
from hydrofleet.ais.traffic import Traffic
from hydrofleet.tables.tracks import Floats, Track, distance_km, gaps
from hydrofleet.util.names import BACKGROUND

_VESSEL_GAP_SECONDS = 400
# A vessel counts as present for this long before its first report and after its last, and all
# through a silence of up to an hour. It may then be anywhere that it could have reached.
_LINGER_SECONDS = 600
_LONG_GAP_SECONDS = 3_600
_TOP_SPEED_KM_S = 0.015


@dataclass(frozen=True)
class Distances:
    """The distances from a USV, in km, that decide a label."""

    range: float  # a vessel within this distance gives its label,
    near: float  # unless another vessel is within this one
    clear: float  # with no vessel within this distance, the label is background


class AisLabel(NamedTuple):
    label: str = ""
    vessel: str = ""
    nearby: tuple[str, ...] = ()  # where there is no label, the vessels that may be audible
    reason: str = ""  # why there is no label


class _NearbyVessel(NamedTuple):
    min_km: float
    max_km: float
    mmsi: str


class Lookout:
    def __init__(self, traffic: Traffic, distances: Distances) -> None:
        self.traffic, self.distances = traffic, distances
        self.coverage = Coverage(traffic.reports, traffic.transmitters)
        self.mmsis = list(traffic.vessels)
        spans = [track.times[[0, -1]] for track in traffic.vessels.values()]
        self.first_time, self.last_time = np.reshape(spans, (-1, 2)).T

    def label_clips(self, usv: Track, edges: Floats) -> list[AisLabel]:
        """Label each clip between the times `edges`. A label must hold at both of a clip's ends."""
        points = usv.at(edges)
        nearby: list[list[_NearbyVessel]] = [[] for _ in edges[1:]]
        start, end = edges[0] - _LINGER_SECONDS, edges[-1] + _LINGER_SECONDS
        for index in np.flatnonzero((self.last_time > start) & (self.first_time < end)):
            mmsi = self.mmsis[index]
            low, high = _distance_bounds(self.traffic.vessels[mmsi], points, edges)
            min_km, max_km = np.minimum(low[:-1], low[1:]), np.maximum(high[:-1], high[1:])
            for clip in np.flatnonzero(min_km <= self.distances.clear):
                nearby[clip].append(_NearbyVessel(min_km[clip], max_km[clip], mmsi))
        conditions = (
            usv.known(edges),
            self.coverage.receiver_on(usv, edges),
            self.coverage.covers(points, edges),
        )
        return list(map(self._label, nearby, *(met[:-1] & met[1:] for met in conditions)))

    def _label(
        self, nearby: list[_NearbyVessel], position_known: bool, receiver_on: bool, covered: bool
    ) -> AisLabel:
        if not position_known:
            return AisLabel(reason="the USV's position is not known")
        nearby.sort()
        near_km = self.distances.near
        audible = nearby[:1] + [other for other in nearby[1:] if other.min_km <= near_km]
        if not receiver_on:
            reason = "a gap in the AIS log"
        elif not audible:
            if covered:
                return AisLabel(BACKGROUND)
            reason = "no sign that the AIS receiver covers the USV"
        elif len(audible) > 1:
            reason = "several vessels near"
        elif audible[0].max_km > self.distances.range:
            reason = "a vessel out of range, or not reporting"
        elif label := self.traffic.classes.get(audible[0].mmsi):
            return AisLabel(label, audible[0].mmsi)
        else:
            reason = "a vessel of unknown type"
        return AisLabel(nearby=tuple(sorted(vessel.mmsi for vessel in audible)), reason=reason)


def _distance_bounds(vessel: Track, points: Floats, times: Floats) -> tuple[Floats, Floats]:
    """The least and greatest km from the vessel to `points`. Both are infinite if it is absent."""
    since, until = gaps(vessel.times, times)
    distance = distance_km(vessel.at(times), points)
    tracked = (since + until <= _VESSEL_GAP_SECONDS) & ~vessel.jumps(times)
    report_age = np.minimum(since, until)
    present = (report_age <= _LINGER_SECONDS) | (since + until <= _LONG_GAP_SECONDS)
    reported = [distance_km(vessel.points[fix], points) for fix in vessel.around(times)]
    nearest = np.min([distance, *reported], axis=0) - _TOP_SPEED_KM_S * report_age
    untracked = np.where(present, np.maximum(nearest, 0), np.inf)
    return np.where(tracked, distance, untracked), np.where(tracked, distance, np.inf)
