"""The time zones that users state for recorders whose file names give none."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from hydrofleet.data.recording import Recording, fold
from hydrofleet.data.stamps import Naming, infer_namings, read_stamp
from hydrofleet.errors import UserError
from hydrofleet.locations import Location

Zones = str | Iterable[str]  # each is ZONE, or NAME=ZONE for one recorder, USV or folder

_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", re.ASCII)


@cache
def parse_zone(text: str) -> tzinfo:
    spelling = fold(text).replace("\N{MINUS SIGN}", "-")
    if offset := _OFFSET.fullmatch(spelling):
        sign, hours, minutes = offset.groups("0")
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes)))
    for name in available_timezones():
        if fold(name) == spelling.replace(" ", "_"):
            return ZoneInfo(name)
    raise UserError(
        f"{text!r} is no time zone. Give a name such as America/Vancouver, or an offset such as "
        "UTC-7 or UTC+5:30."
    )


def names_of(path: Location) -> Iterator[str]:
    """What a file's source may be called, folded: by its recorder, then by its nearest folder."""
    stamp = read_stamp(path.stem, Naming(day_first=True))
    recorder = fold(stamp.recorder if stamp else "")
    # A SoundTrap's or an AMAR's name goes on after its serial number.
    yield from (recorder, recorder.split(".")[0], recorder.split("_")[0])
    yield from map(fold, path.parts[-2::-1])


def with_namings(recordings: Iterable[Recording], zones: Zones = ()) -> list[Recording]:
    """Each with the way to read its name. A zone that it has already stands."""
    recordings, stated = list(recordings), _parse(zones)
    inferred = infer_namings({recording.path.stem for recording in recordings})
    unused, named = set(stated) - {""}, []
    for recording in recordings:
        names = (
            [*filter(None, (*names_of(recording.path), fold(recording.usv))), ""] if stated else []
        )
        unused.difference_update(names)
        zone = recording.naming.zone or next(
            (stated[name] for name in names if name in stated), None
        )
        naming = replace(inferred.get(recording.path.stem, Naming()), zone=zone)
        named.append(replace(recording, naming=naming))
    if unused:
        raise UserError(
            f"A zone is given for {min(unused)!r}, and no recorder or folder has that name. A "
            "recorder's name is the text before the time in its files' names."
        )
    return named


def _parse(zones: Zones) -> Mapping[str, tzinfo]:
    stated: dict[str, tzinfo] = {}
    for entry in [zones] if isinstance(zones, str) else zones:
        name, _, text = entry.rpartition("=")
        if stated.setdefault(fold(name), zone := parse_zone(text)) != zone:
            raise UserError(
                f"Two zones are given for {name.strip() or 'all recorders'}. Give each as "
                "NAME=ZONE, with the name of its recorder or folder."
            )
    return stated
