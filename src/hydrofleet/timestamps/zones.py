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

Zones = str | Iterable[str]  # each is ZONE, or NAME=ZONE for one recorder, USV or folder

_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", re.ASCII)


@cache
def parse_zone(text: str) -> tzinfo:
    spelling = normalise_name(text).replace("\N{MINUS SIGN}", "-")
    if offset := _OFFSET.fullmatch(spelling):
        sign, hours, minutes = offset.groups("0")
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes)))
    for name in available_timezones():
        if normalise_name(name) == spelling.replace(" ", "_"):
            return ZoneInfo(name)
    raise UserError(
        f"{text!r} is no time zone. Give a name such as America/Vancouver, or an offset such as "
        "UTC-7 or UTC+5:30."
    )


def recorder_names(path: Location) -> Iterator[str]:
    """What a file's source may be called, folded: by its recorder, then by its nearest folder."""
    stamp = read_timestamp(path.stem, NameConvention(day_first=True))
    recorder = normalise_name(stamp.recorder if stamp else "")
    # A SoundTrap's or an AMAR's name goes on after its serial number.
    yield from (recorder, recorder.split(".")[0], recorder.split("_")[0])
    yield from map(normalise_name, path.parts[-2::-1])


def parse_zones(zones: Zones) -> Mapping[str, tzinfo]:
    stated: dict[str, tzinfo] = {}
    for entry in [zones] if isinstance(zones, str) else zones:
        name, _, text = entry.rpartition("=")
        if stated.setdefault(normalise_name(name), zone := parse_zone(text)) != zone:
            raise UserError(
                f"Two zones are given for {name.strip() or 'all recorders'}. Give each as "
                "NAME=ZONE, with the name of its recorder or folder."
            )
    return stated
