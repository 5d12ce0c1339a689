"""Selecting the reports that can affect the fleet's labels, to keep memory use small."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from hydrofleet.ais.coverage import EVIDENCE_SECONDS, RECEIVER_REACH_KM, distinct_cells
from hydrofleet.tables.tracks import Floats, Track, point_of

_APPROACH_KM = 10
_DISTANT_EVERY_SECONDS = 60


class Vicinity:
    """Boxes round the USVs' fixes, in space and time. No ship crosses their margin in an hour."""

    def __init__(self, tracks: Iterable[Track], clear_km: float) -> None:
        self.close_km, self.reach_km = clear_km + _APPROACH_KM, clear_km + RECEIVER_REACH_KM
        fixes = [np.column_stack([track.times, track.points]) for track in tracks]
        self.tree = KDTree(self._in_km(distinct_cells(np.concatenate(fixes))[0]))

    def select(self, reports: NDArray[np.void]) -> NDArray[np.void]:
        """Keep every close report, and one a minute from each sender further off."""
        fixes = np.column_stack([reports["time"], point_of(reports["lat"], reports["lon"])])
        km, _ = self.tree.query(self._in_km(fixes), p=np.inf, distance_upper_bound=self.reach_km)
        distant = reports[(km > self.close_km) & (km <= self.reach_km)]
        minutes = distant["time"] // _DISTANT_EVERY_SECONDS
        _, first = np.unique(distant["mmsi"] + 1j * minutes, return_index=True)
        return np.concatenate([reports[km <= self.close_km], distant[first]])

    def _in_km(self, fixes: Floats) -> Floats:
        """Scale times to km, so that one radius bounds both time and distance."""
        return fixes * [self.reach_km / EVIDENCE_SECONDS, 1, 1, 1]
