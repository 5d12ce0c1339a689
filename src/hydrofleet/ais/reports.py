"""AIS reports in the one form that every format is read into."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydrofleet.util.names import normalise_name, tidy_name


class StationKind(IntEnum):
    """What sent a report. Where its MMSI and its message type disagree, the higher value holds."""

    VESSEL = 0
    STATION = 1  # a base station or a buoy
    REMOTE = 2  # its position is not that of an antenna at sea level: an aircraft, a virtual buoy
    RECEIVER = 3  # the transponder that wrote the log


REPORT = np.dtype(
    [
        ("mmsi", np.int64),
        ("time", np.float64),
        ("lat", np.float64),  # NaN in a report without a position
        ("lon", np.float64),
        ("sender", np.int8),
        ("ship_class", np.int8),  # an index into CLASSES
    ]
)


class ReportBatch(NamedTuple):
    reports: NDArray[np.void]  # of REPORT
    damaged: int  # lines or rows that were skipped


@lru_cache(1 << 17)
def parse_mmsi(text: str) -> int:
    """Returns -1 for text that is not an MMSI."""
    return int(tidy_name(text)) if re.fullmatch(r"\d{1,10}", tidy_name(text), re.ASCII) else -1


def station_kind(message_type: str) -> StationKind:
    """`message_type` is an AIS message number, or an export's words for the kind of sender."""
    text = normalise_name(message_type)
    if re.search(r"^9$|aircraft|airborne|virtual", text):
        return StationKind.REMOTE
    if re.match(r"(4|11|21)$|base|aton|aids?.?to", text):
        return StationKind.STATION
    return StationKind.VESSEL


def station_kinds_by_mmsi(mmsi: NDArray[np.int64]) -> NDArray[np.int8]:
    """ITU-R M.585: 00MIDxxxx is a base station, 99MIDxxxx a buoy, and 111MIDxxx an aircraft."""
    buoy = mmsi // 10**7 == 99
    base_station = (mmsi >= 2 * 10**6) & (mmsi < 8 * 10**6)
    aircraft = (mmsi >= 111_200_000) & (mmsi < 111_800_000)
    virtual = buoy & (mmsi // 1_000 % 10 == 6)
    kinds = np.select(
        [aircraft | virtual, buoy | base_station], [StationKind.REMOTE, StationKind.STATION]
    )
    return kinds.astype(np.int8)
