"""The time zones that users state for recorders whose file names give none."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.timestamps.file_names import NameConvention, read_timestamp
from hydrofleet.util.names import normalise_name

Zones = str | Iterable[str]  # Each is ZONE, or NAME=ZONE for one recorder, USV or folder.

_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", re.ASCII)


@cache
def parse_zone(text: str) -> tzinfo:
    spelling = normalise_name(text).replace("\N{MINUS SIGN}", "-")
    if offset := _OFFSET.fullmatch(spelling):
        sign, hours, minutes = offset.groups("0")
        shift = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-shift if sign == "-" else shift)
    for name in available_timezones():
        if normalise_name(name) == spelling.replace(" ", "_"):
            return ZoneInfo(name)
    raise UserError(
        f"{text!r} is not a time zone. Give a name such as America/Vancouver, or an offset such "
        "as UTC-7 or UTC+5:30."
    )


def recorder_names(path: Location) -> Iterator[str]:
    """The normalised names that a file's source may have: its recorder, then its folders upward."""
    timestamp = read_timestamp(path.stem, NameConvention(day_first=True))
    recorder = normalise_name(timestamp.recorder if timestamp else "")
    # A SoundTrap's or an AMAR's name goes on after its serial number.
    yield from (recorder, recorder.split(".")[0], recorder.split("_")[0])
    yield from map(normalise_name, path.parts[-2::-1])


def parse_zones(zones: Zones) -> Mapping[str, tzinfo]:
    """Map each normalised NAME to its zone. A zone for all recorders has the key ""."""
    zones_by_name: dict[str, tzinfo] = {}
    for entry in [zones] if isinstance(zones, str) else zones:
        name, _, text = entry.rpartition("=")
        zone = parse_zone(text)
        if zones_by_name.setdefault(normalise_name(name), zone) != zone:
            raise UserError(
                f"Two zones are given for {name.strip() or 'all recorders'}. Give each as "
                "NAME=ZONE, with the name of its recorder or folder."
            )
    return zones_by_name
