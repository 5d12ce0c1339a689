"""Whether silence on AIS means an empty sea: was the receiver on, and did it cover the USV?"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hydrofleet.tables.tracks import Floats, Track, distance_km, gaps

RECEIVER_REACH_KM = 60
EVIDENCE_SECONDS = 3 * 3_600
# A ship under way reports every few seconds, and one at anchor every three minutes.
_SILENCE_SECONDS = 200
_BESIDE_KM = 5
_AROUND_KM = 30
_CELL = np.array([600, 1, 1, 1])  # seconds, then km


class Coverage:
    def __init__(self, reports: Track, transmitters: Iterable[Track]) -> None:
        self.reports = reports
        cells = [
            distinct_cells(np.column_stack([track.times, track.points])[track.confirmed()])[0]
            for track in transmitters
        ]
        fixes, _ = distinct_cells(np.concatenate([np.empty((0, 4)), *cells]))
        fixes = fixes[fixes[:, 0].argsort()]
        self.transmitter_fixes = Track(fixes[:, 0].copy(), fixes[:, 1:].copy())

    def receiver_on(self, usv: Track, times: Floats) -> NDArray[np.bool_]:
        """Whether the log has reports from the USV's waters just before and after each time."""
        reports = _between(self.reports, times[0] - _SILENCE_SECONDS, times[-1] + _SILENCE_SECONDS)
        if not len(reports.times):
            return np.zeros(len(times), bool)
        local = distance_km(reports.points, usv.at(reports.times)) < RECEIVER_REACH_KM
        since, until = gaps(reports.times[local], times)
        return since + until <= _SILENCE_SECONDS

    def covers(self, points: Floats, times: Floats) -> NDArray[np.bool_]:
        """Whether the receiver got reports from beside or all round each point, within hours."""
        fixes, inverse = distinct_cells(np.column_stack([times, points]))
        return np.array([self._covers(fix[0], fix[1:]) for fix in fixes])[inverse]

    def _covers(self, time: float, point: Floats) -> bool:
        fixes = _between(self.transmitter_fixes, time - EVIDENCE_SECONDS, time + EVIDENCE_SECONDS)
        offsets = fixes.points - point
        km = np.linalg.norm(offsets, axis=1)
        return bool((km <= _BESIDE_KM).any()) or _surround(offsets[km <= _AROUND_KM], point)


def distinct_cells(fixes: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Keep one (time, x, y, z) fix in each grid cell. Also returns the cell of every fix."""
    _, first, inverse = np.unique(fixes // _CELL, axis=0, return_index=True, return_inverse=True)
    return fixes[first], inverse


def _between(track: Track, start: float, end: float) -> Track:
    span = slice(*track.times.searchsorted([start, end]))
    return Track(track.times[span], track.points[span])


def _surround(offsets: Floats, point: Floats) -> bool:
    """Whether the `offsets` from `point` lie all round it, leaving no half of the horizon empty."""
    if not len(offsets):
        return False
    horizontal_axes = np.linalg.svd([point]).Vh[1:]
    bearings = np.sort(np.arctan2(*(offsets @ axis for axis in horizontal_axes)))
    # Two senders dead opposite each other may be at the edges of two receivers' ranges.
    return bool(np.diff(bearings, append=bearings[0] + 2 * np.pi).max() < np.radians(170))
