"""The few fields of AIS messages that labelling needs, decoded a batch at a time.

pyais is too slow for a country's day, reads ship type 38 as 0, and makes up the rest of a field
that is cut off. The layouts are those of ITU-R M.1371.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydrofleet.ais.reports import REPORT, StationKind, station_kind
from hydrofleet.ais.ship_types import class_index
from hydrofleet.tables.fixes import has_position


class _Layout(NamedTuple):
    """A message's length, and where its fields start, in bits. The latitude follows `lon`."""

    length: int
    lon: int = 0
    ship_type: int = 0
    lon_width: int = 28
    units_per_degree: int = 600_000


_LAYOUTS = {
    **dict.fromkeys((1, 2, 3, 9), _Layout(168, lon=61)),
    **dict.fromkeys((4, 11), _Layout(168, lon=79)),
    5: _Layout(424, ship_type=232),
    18: _Layout(168, lon=57),
    19: _Layout(312, lon=57, ship_type=263),
    21: _Layout(272, lon=164),
    24: _Layout(168, ship_type=40),
    27: _Layout(96, lon=44, lon_width=18, units_per_degree=600),
}
_SPARE_BITS = 8  # many transponders leave off the last few bits
_CHARACTERS = 46  # enough to hold every field above
_CLASS_OF_TYPE = np.array([class_index(str(number)) for number in range(256)])


def decode(payloads: Sequence[str]) -> tuple[NDArray[np.void], NDArray[np.bool_]]:
    """Returns reports without times, and a mask of those truncated or with impossible positions."""
    lengths = 6 * np.fromiter(map(len, payloads), int)
    codes = np.array(payloads, f"S{_CHARACTERS}").view(np.uint8).reshape(-1, _CHARACTERS) - 48
    sextets = np.where(codes > 40, codes - 8, codes).astype(np.uint8) & np.uint8(63)
    reports = np.zeros(len(payloads), REPORT)
    reports["mmsi"], reports["lat"] = _field(sextets, 8, 30), np.nan
    damaged = lengths < 38
    for message_type, layout in _LAYOUTS.items():
        rows = np.flatnonzero(sextets[:, 0] == message_type)
        damaged[rows] = lengths[rows] < layout.length - _SPARE_BITS
        reports["sender"][rows] = station_kind(str(message_type))
        if layout.lon:
            start, width = layout.lon, layout.lon_width
            lon = _signed(sextets[rows], start, width) / layout.units_per_degree
            lat = _signed(sextets[rows], start + width, width - 1) / layout.units_per_degree
            located = has_position(lat, lon)
            damaged[rows] |= located & ((abs(lat) > 90) | (abs(lon) > 180))
            reports["lat"][rows], reports["lon"][rows] = np.where(located, lat, np.nan), lon
        if layout.ship_type:
            reports["ship_class"][rows] = _CLASS_OF_TYPE[_field(sextets[rows], layout.ship_type, 8)]
    # Part A of message 24 has the ship's name where part B has its type.
    reports["ship_class"][(sextets[:, 0] == 24) & (_field(sextets, 38, 2) != 1)] = 0
    reports["sender"][(sextets[:, 0] == 21) & (_field(sextets, 269, 1) == 1)] = StationKind.REMOTE
    return reports, damaged


def _field(sextets: NDArray[np.uint8], start: int, width: int) -> NDArray[np.int64]:
    first, last = start // 6, (start + width - 1) // 6
    value = np.zeros(len(sextets), np.int64)
    for column in range(first, last + 1):
        value = value << 6 | sextets[:, column]
    return value >> (6 * (last + 1) - start - width) & (1 << width) - 1


def _signed(sextets: NDArray[np.uint8], start: int, width: int) -> NDArray[np.int64]:
    value = _field(sextets, start, width)
    return value - (value >> (width - 1) << width)
