"""Tracks of USVs and ships: their positions over time, and reading them from tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.tables.table import Columns, read_table
from hydrofleet.timestamps.parsing import DateOrder
from hydrofleet.timestamps.zones import recorder_names
from hydrofleet.util.names import normalise_name

Floats = NDArray[np.float64]
TRACKS = "tracks.csv"
MAX_ROWS = 20_000_000
MAX_GAP_SECONDS = 600
EARTH_KM = 6_371.0
_ZONELESS_TIME = "timestamp", "BaseDateTime", "datetime", "time"
_MAX_KM_PER_SECOND = 0.06
_FIX_ERROR_KM = 0.3
_LONE_FIX_SECONDS = 15
POSITION: Columns = {
    "time": ("time (UTC)", "timestamp UTC", "datetime UTC", "UTC time", "UTC", *_ZONELESS_TIME),
    "date": ("date",),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "long", "lng"),
}


@dataclass(frozen=True)
class Track:
    """Fixes in time order. Points are Earth-centred x, y, z in km, so the date line is no edge."""

    times: Floats
    points: Floats

    @classmethod
    def of(cls, times: Floats, lat: Floats, lon: Floats) -> Self:
        order = np.argsort(times, kind="stable")
        return cls(times[order], point_of(lat[order], lon[order]))

    def at(self, times: Floats) -> Floats:
        """Interpolate linearly between fixes. A time outside the track gets the nearest fix."""
        first, last = self.times.searchsorted([times.min(), times.max()])
        near = slice(max(0, first - 1), last + 1)
        return np.stack(
            [np.interp(times, self.times[near], axis) for axis in self.points[near].T], axis=1
        )

    def known(self, times: Floats) -> NDArray[np.bool_]:
        """Whether the position is reliable: near a fix, or between two fixes close in time."""
        since, until = gaps(self.times, times)
        close = (since + until <= MAX_GAP_SECONDS) | (np.minimum(since, until) <= _LONE_FIX_SECONDS)
        return close & ~self.jumps(times)

    def around(self, times: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The indices of the fixes before and after each time, clipped to the track."""
        before, after = self.times.searchsorted(times) - 1, self.times.searchsorted(times, "right")
        return before.clip(min=0), after.clip(max=len(self.times) - 1)

    def jumps(self, times: Floats) -> NDArray[np.bool_]:
        """Whether the track moves impossibly fast: a bad fix, or two boats under one name."""
        before, after = self.around(times)
        reach = _reach_km(self.times[after] - self.times[before])
        here = self.at(times)
        detour = distance_km(self.points[before], here) + distance_km(here, self.points[after])
        return detour > reach

    def confirmed(self) -> NDArray[np.bool_]:
        """Whether each fix follows soon after another at a possible speed, as no outlier does."""
        seconds, km = np.diff(self.times), distance_km(self.points[1:], self.points[:-1])
        follows = (seconds > 0) & (seconds <= MAX_GAP_SECONDS) & (km <= _reach_km(seconds))
        return np.append(False, follows)

    def degrees(self) -> tuple[Floats, Floats]:
        x, y, z = self.points.T
        return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def _reach_km(seconds: Floats) -> Floats:
    return _FIX_ERROR_KM + _MAX_KM_PER_SECOND * seconds


def point_of(lat: Floats | float, lon: Floats | float) -> Floats:
    north, east = np.radians(lat), np.radians(lon)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return EARTH_KM * np.stack(axes, axis=-1)


def gaps(events: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Seconds since the last of the sorted `events` and until the next; infinite if none."""
    if not len(events):
        return np.full(len(times), np.inf), np.full(len(times), np.inf)
    before, after = events.searchsorted(times, "right") - 1, events.searchsorted(times)
    since = np.where(before >= 0, times - events[before], np.inf)
    until = np.where(after < len(events), events[after.clip(max=len(events) - 1)] - times, np.inf)
    return since, until


def distance_km(start: Floats, end: Floats) -> Floats:
    return np.linalg.norm(start - end, axis=-1)


def tracks_by(
    names: NDArray[np.generic], times: Floats, lat: Floats, lon: Floats
) -> dict[str, Track]:
    """The track of each name that has a position, in order of first appearance."""
    rows_with_fix = np.flatnonzero(~np.isnan(lat))
    rows_with_fix = rows_with_fix[np.argsort(names[rows_with_fix], kind="stable")]
    distinct, starts = np.unique(names[rows_with_fix], return_index=True)
    groups = zip(distinct, np.split(rows_with_fix, starts)[1:], strict=True)
    return {
        str(name): Track.of(times[rows], lat[rows], lon[rows])
        for name, rows in sorted(groups, key=lambda group: group[1][0])
    }


def read_tracks(paths: Sequence[Location], order: DateOrder | None) -> dict[str, Track]:
    """Each USV's track. Without a `usv` column, the file's name is the USV's name."""
    from hydrofleet.tables.fixes import FixParser, text_table  # pyarrow is slow to import

    names, fixes = [], []
    spellings: dict[str, str] = {}
    for path in paths:
        columns = {**POSITION, "usv": ("usv",)}
        rows = list(read_table(path, columns, required=["time", "lat", "lon"], max_rows=MAX_ROWS))
        for row in rows:
            name = row["usv"] or path.stem
            names.append(spellings.setdefault(normalise_name(name), name))
        if rows and not rows[0]["usv"] and [other.stem for other in paths].count(path.stem) > 1:
            raise UserError(
                f"Several tracks are named {path.name}, so it is not clear whose each is. "
                "Name each for its USV, or add a usv column."
            )
        cells = {column: [row[column] for row in rows] for column in POSITION}
        table = text_table(cells, [row.line for row in rows])
        parser = FixParser(str(path), order, [table].__iter__)
        fixes.append(parser.parse(table))
        parser.finish()
    times, lat, lon = np.concatenate(fixes, axis=1)
    tracks = tracks_by(np.array(names), times, lat, lon)
    if not tracks:
        raise UserError(f"{paths[0]} holds no positions. It needs rows of time, lat and lon.")
    return tracks


def recorded_by(path: Location, usvs: Mapping[str, str]) -> str:
    """The USV that a file's name, or else its nearest folder, is named for.

    `usvs` maps each normalised name to the USV's name.
    """
    return next((usvs[name] for name in recorder_names(path) if name in usvs), "")
