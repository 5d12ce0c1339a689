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
    """What is known of a recorder's names, beyond what one of them says."""

    zone: tzinfo | None = None  # as the user stated it
    numbered: bool = False  # what follows the time, as in 120000-0700, is a counter
    day_first: bool | None = None


@dataclass(frozen=True)
class NameTimestamp:
    """When a file starts, in seconds since 1970 UTC, and the text before the time in its name.

    It is not `certain` where the name can be read in two ways. That is enough to keep files
    together, and not enough to label them.
    """

    recorder: str
    time: float
    certain: bool
    # What moved the time, beyond an ISO 8601 offset. A ledger that was written before that was
    # known has the file in another block of time, so the keys of its blocks must differ.
    clock: str = ""


def is_date(folder: str) -> bool:
    """Whether it is a recorder's folder for one day."""
    return bool(re.fullmatch(r"(19|20)\d\d[-_.]?\d\d([-_.]?\d\d([-_.T ]?\d+Z?)?)?", folder))


def read_timestamp(stem: str, naming: NameConvention | None = None) -> NameTimestamp | None:
    if _HEXADECIMAL.fullmatch(stem):
        return NameTimestamp("", int(stem, 16), certain=True)
    naming = naming or NameConvention()
    if not (found := find_time(stem, naming.day_first)):
        return None
    match, written = found
    named, parts = read_zone(match, numbered=naming.numbered), match.groupdict()
    zone = named.zone or naming.zone or UTC
    # When clocks change, one hour comes twice or not at all.
    time, other_time = (written.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    may_be_counter = not parts.get("second") and re.search(r"[^Tt]\d{4}$", match.group())
    certain = not (may_be_counter or time != other_time or (named.ambiguous and not naming.zone))
    clock = "12-hour" if parts.get("meridiem") else ""
    if zone.utcoffset(None) != timedelta() and not named.iso:
        clock += "named" if named.zone else str(zone)
    return NameTimestamp(_recorder(match), time, certain, clock)


def infer_conventions(stems: Iterable[str]) -> dict[str, NameConvention]:
    """For each name with a time, what all of its recorder's names show."""
    recorders: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
    for stem in stems:
        if found := find_time(stem, True) or find_time(stem, False):
            recorders[_recorder(found[0])].append(found[0])
    namings: dict[str, NameConvention] = {}
    for matches in recorders.values():
        orders = {is_day_first(match) for match in matches} - {None}
        naming = NameConvention(
            None, are_numbered(matches), orders.pop() if len(orders) == 1 else None
        )
        namings |= {match.string: naming for match in matches}
    return namings


def _recorder(match: re.Match[str]) -> str:
    return match.string[: match.start()].strip("._- ")
