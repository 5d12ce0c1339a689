"""AIS logs, raw or exported, as the traffic that they show."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from hydrofleet.ais.nmea import is_nmea, read_nmea
from hydrofleet.ais.ship_types import class_of
from hydrofleet.data.recording import fold, tidy
from hydrofleet.data.tables.table import Row, read_table
from hydrofleet.data.tables.times import DateOrder
from hydrofleet.data.tracks import MAX_ROWS, POSITION, Track, read_fixes, tracks_by
from hydrofleet.errors import UserError
from hydrofleet.locations import Location

_COLUMNS = {
    **POSITION,
    "mmsi": ("mmsi",),
    "type": ("ship type", "vessel type", "ship and cargo type", "type"),
    "sender": ("type of mobile",),
}
_VESSEL_MESSAGES = {1, 2, 3, 18, 19, 27}
_STATION_OR_BUOY = re.compile(r"(99)?[2-7]\d{6}")
_NOT_A_VESSEL = ("base", "aton", "sar air")
_OTHER = ""  # stands for every sender that is not a vessel


@dataclass(frozen=True)
class Traffic:
    vessels: dict[str, Track]  # by MMSI
    classes: dict[str, str]  # of the vessels that gave one type, and only one
    reports: Track  # of every sender, which show when and where the receiver was listening
    damaged: int  # lines that could not be decoded


class _Reports:
    def __init__(self, own: Collection[str]) -> None:
        self.senders: list[str] = []
        self.fixes = array("d")
        self.fleet = {mmsi.lstrip("0") for mmsi in own}
        self.classes: defaultdict[str, set[str]] = defaultdict(set)
        self.damaged: Counter[str] = Counter()


def read_traffic(
    logs: Sequence[Location], *, own: Collection[str], order: DateOrder | None
) -> Traffic:
    """`own` holds the MMSIs of the fleet itself."""
    reports = _Reports(own)
    for log in logs:
        before = len(reports.senders)
        if is_nmea(log):
            _add_nmea(log, reports)
        else:
            _add_export(log, reports, order)
        if len(reports.senders) == before:
            raise UserError(
                f"{log} holds no AIS positions. Give raw NMEA with times, or a CSV export."
            )
    times, lat, lon = np.array(reports.fixes).reshape(-1, 3).T
    # A log of nothing but the fleet's own positions may come from a receiver that hears nothing.
    heard = np.array([sender not in reports.fleet for sender in reports.senders]) & ~np.isnan(lat)
    heard &= (lat != 0) | (lon != 0)
    tracks = tracks_by(reports.senders, times, np.where(heard, lat, np.nan), lon)
    named = {mmsi: found - {""} for mmsi, found in reports.classes.items()}
    return Traffic(
        vessels={mmsi: track for mmsi, track in tracks.items() if mmsi != _OTHER},
        classes={mmsi: min(found) for mmsi, found in named.items() if len(found) == 1},
        reports=Track.of(times[heard], lat[heard], lon[heard]),
        damaged=reports.damaged.total(),
    )


def _add_nmea(log: Location, reports: _Reports) -> None:
    for time, message, is_own in read_nmea(log, reports.damaged):
        mmsi = str(message.mmsi)
        if is_own:
            reports.fleet.add(mmsi)
        if (ship_type := getattr(message, "ship_type", None)) is not None:
            reports.classes[mmsi].add(class_of(str(int(ship_type))))
        lat, lon = getattr(message, "lat", None), getattr(message, "lon", None)
        if lat is not None and lon is not None and abs(lat) <= 90 and abs(lon) <= 180:
            reports.senders.append(mmsi if message.msg_type in _VESSEL_MESSAGES else _OTHER)
            reports.fixes.extend((time, lat, lon))


def _add_export(log: Location, reports: _Reports, order: DateOrder | None) -> None:
    # Logs repeat a few thousand senders millions of times.
    sender, ship_class = cache(_sender), cache(class_of)

    def noted(rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            mmsi = sender(row["mmsi"], row["sender"])
            if mmsi is None:
                raise row.problem(f"MMSI is {row['mmsi']!r}. Export it with all its digits.")
            reports.senders.append(mmsi)
            reports.classes[mmsi].add(ship_class(row["type"]))
            yield row

    rows = read_table(log, _COLUMNS, required=["mmsi", "time", "lat", "lon"], max_rows=MAX_ROWS)
    reports.fixes.frombytes(np.stack(read_fixes(noted(rows), log, order), axis=1).tobytes())


def _sender(mmsi: str, kind: str) -> str | None:
    if not re.fullmatch(r"\d{1,10}", tidy(mmsi), re.ASCII):
        return None
    number = str(int(tidy(mmsi)))
    return (
        _OTHER
        if _STATION_OR_BUOY.fullmatch(number) or fold(kind).startswith(_NOT_A_VESSEL)
        else number
    )
