"""Where things were, and when."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hydrofleet.data.recording import fold
from hydrofleet.data.stamps import read_stamp
from hydrofleet.data.tables.table import Columns, Row, read_table
from hydrofleet.data.tables.times import DateOrder, parse_times
from hydrofleet.errors import UserError
from hydrofleet.locations import Location

Floats = NDArray[np.float64]
TRACKS = "tracks.csv"
MAX_ROWS = 20_000_000
MAX_GAP_SECONDS = 600
EARTH_KM = 6_371.0
_ANY_TIME = "timestamp", "BaseDateTime", "datetime", "time"
_IMPOSSIBLE_KM_S = 0.06
_FIX_ERROR_KM = 0.3
POSITION: Columns = {
    "time": ("time (UTC)", "timestamp UTC", "datetime UTC", "UTC time", "UTC", *_ANY_TIME),
    "date": ("date",),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "long", "lng"),
}


@dataclass(frozen=True)
class Track:
    """Fixes in time order. Points are km from the Earth's centre, so the date line is no edge."""

    times: Floats
    points: Floats

    @classmethod
    def of(cls, times: Floats, lat: Floats, lon: Floats) -> Self:
        order = np.argsort(times, kind="stable")
        return cls(times[order], point_of(lat[order], lon[order]))

    def at(self, times: Floats) -> Floats:
        """Points on straight lines between the fixes, and at the nearest fix outside them."""
        first, last = self.times.searchsorted([times.min(), times.max()])
        near = slice(max(0, first - 1), last + 1)
        return np.stack(
            [np.interp(times, self.times[near], axis) for axis in self.points[near].T], axis=1
        )

    def known(self, times: Floats) -> NDArray[np.bool_]:
        """A lone fix holds for a few seconds, and two hold between them unless long apart."""
        since, until = gaps(self.times, times)
        close = (since + until <= MAX_GAP_SECONDS) | (np.minimum(since, until) <= 15)
        return close & ~self.jumps(times)

    def around(self, times: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The fixes before and after each time, or the nearest where there is none."""
        before, after = self.times.searchsorted(times) - 1, self.times.searchsorted(times, "right")
        return before.clip(min=0), after.clip(max=len(self.times) - 1)

    def jumps(self, times: Floats) -> NDArray[np.bool_]:
        """Where it moves faster than a boat can: a bad fix, or two boats under one name."""
        before, after = self.around(times)
        reach = _FIX_ERROR_KM + _IMPOSSIBLE_KM_S * (self.times[after] - self.times[before])
        ends = self.points[before], self.at(times), self.points[after]
        return distance_km(*ends[:2]) + distance_km(*ends[1:]) > reach

    def degrees(self) -> tuple[Floats, Floats]:
        x, y, z = self.points.T
        return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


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
    return since, np.where(
        after < len(events), events[after.clip(max=len(events) - 1)] - times, np.inf
    )


def distance_km(one: Floats, other: Floats) -> Floats:
    return np.linalg.norm(one - other, axis=-1)


def read_fixes(
    rows: Iterable[Row], source: Location, order: DateOrder | None
) -> tuple[Floats, Floats, Floats]:
    """Time, latitude and longitude of every row. A position that is not available is NaN."""
    texts, lines, places = [], [], []
    for row in rows:
        lat, lon = row.number("lat"), row.number("lon")
        # AIS says 91 and 181 when it has no position, and a GPS without a fix says 0 and 0.
        if lat is None or lon is None or lat == 91 or lon == 181 or lat == lon == 0:
            lat = lon = np.nan
        elif abs(lat) > 90 or not -180 <= lon <= 360:
            raise row.problem(f"{lat:g}, {lon:g} is not a latitude and a longitude in degrees.")
        clock_only = row["date"] and ":" in row["time"][:3]
        texts.append(
            f"{row['date'].removesuffix('T00:00:00')} {row['time']}" if clock_only else row["time"]
        )
        lines.append(row.line)
        places.append((lat, lon))
    lats, lons = np.array(places).reshape(-1, 2).T
    return parse_times(texts, lines, source, order), lats, lons


def tracks_by(names: Sequence[str], times: Floats, lat: Floats, lon: Floats) -> dict[str, Track]:
    rows = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(lat)).tolist():
        rows[names[row]].append(row)
    return {name: Track.of(times[own], lat[own], lon[own]) for name, own in rows.items()}


def read_tracks(paths: Sequence[Location], order: DateOrder | None) -> dict[str, Track]:
    """Each USV's track. A table without a `usv` column is that of the USV it is named for."""
    names, fixes = [], []
    spellings: dict[str, str] = {}
    for path in paths:
        columns = {**POSITION, "usv": ("usv",)}
        rows = list(read_table(path, columns, required=["time", "lat", "lon"], max_rows=MAX_ROWS))
        names += [
            spellings.setdefault(fold(name), name)
            for name in (row["usv"] or path.stem for row in rows)
        ]
        if rows and not rows[0]["usv"] and [own.stem for own in paths].count(path.stem) > 1:
            raise UserError(
                f"Several tracks are named {path.name}, so it is not clear whose each is. "
                "Name each for its USV, or add a usv column."
            )
        fixes.append(read_fixes(rows, path, order))
    tracks = tracks_by(names, *map(np.concatenate, zip(*fixes, strict=True)))
    if not tracks:
        raise UserError(f"{paths[0]} holds no positions. It needs rows of time, lat and lon.")
    return tracks


def recorded_by(path: Location, usvs: Mapping[str, str]) -> str:
    """The USV that a file's name, or else its nearest folder, is named for. `usvs` is by `fold`."""
    stamp = read_stamp(path.stem)
    recorder = fold(stamp.recorder if stamp else "")
    # A SoundTrap's or an AMAR's name goes on after its serial number.
    names = [
        recorder,
        recorder.split(".")[0],
        recorder.split("_")[0],
        *map(fold, path.parts[-2::-1]),
    ]
    return next((usvs[name] for name in names if name in usvs), "")
