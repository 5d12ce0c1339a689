"""Start times in the file names that recorders write."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, timedelta, tzinfo

from hydrofleet.timestamps.name_times import find_time, is_day_first
from hydrofleet.timestamps.name_zones import are_numbered, read_zone

_HEXADECIMAL = re.compile(r"(?=.*[A-F])(5[89A-F]|6[0-9A-F])[0-9A-F]{6}")  # early AudioMoths'


@dataclass(frozen=True)
class NameConvention:
    """How to read a recorder's file names, where a single name does not say."""

    zone: tzinfo | None = None  # as the user stated it
    numbered: bool = False  # The number after the time, as in 120000-0700, is a counter.
    day_first: bool | None = None


@dataclass(frozen=True)
class NameTimestamp:
    """When a file starts, in seconds since 1970 UTC, and the text before the time in its name.

    The time is not `certain` if the name can be read in two ways. Such a time is good enough to
    keep files together, but not to label them.
    """

    recorder: str
    time: float
    certain: bool
    # The 12-hour clock or zone, other than an ISO 8601 offset, that shifted the time. A ledger from
    # before the shift was known has the file in another time block, so block keys must differ.
    clock: str = ""


def is_date(folder: str) -> bool:
    """Whether a folder's name is a date, as with recorders that start a folder each day."""
    return bool(re.fullmatch(r"(19|20)\d\d[-_.]?\d\d([-_.]?\d\d([-_.T ]?\d+Z?)?)?", folder))


def read_timestamp(stem: str, convention: NameConvention | None = None) -> NameTimestamp | None:
    if _HEXADECIMAL.fullmatch(stem):
        return NameTimestamp("", int(stem, 16), certain=True)
    convention = convention or NameConvention()
    if not (parsed := find_time(stem, convention.day_first)):
        return None
    match, local_time = parsed
    parts = match.groupdict()
    name_zone = read_zone(match, numbered=convention.numbered)
    zone = name_zone.zone or convention.zone or UTC
    # When clocks change, one hour comes twice or not at all.
    time, other_time = (local_time.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    may_be_counter = not parts.get("second") and re.search(r"[^Tt]\d{4}$", match.group())
    zone_is_ambiguous = name_zone.ambiguous and not convention.zone
    certain = not (may_be_counter or time != other_time or zone_is_ambiguous)
    clock = "12-hour" if parts.get("meridiem") else ""
    if zone.utcoffset(None) != timedelta() and not name_zone.iso:
        clock += "named" if name_zone.zone else str(zone)
    return NameTimestamp(_recorder(match), time, certain, clock)


def infer_conventions(stems: Iterable[str]) -> dict[str, NameConvention]:
    """Map each name that holds a time to the convention that its recorder's names follow."""
    recorders: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
    for stem in stems:
        if parsed := find_time(stem, day_first=True) or find_time(stem, day_first=False):
            match, _ = parsed
            recorders[_recorder(match)].append(match)
    conventions: dict[str, NameConvention] = {}
    for matches in recorders.values():
        orders = {is_day_first(match) for match in matches} - {None}
        day_first = orders.pop() if len(orders) == 1 else None
        convention = NameConvention(numbered=are_numbered(matches), day_first=day_first)
        conventions |= {match.string: convention for match in matches}
    return conventions


def _recorder(match: re.Match[str]) -> str:
    return match.string[: match.start()].strip("._- ")
