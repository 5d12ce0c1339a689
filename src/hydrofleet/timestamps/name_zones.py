"""The zone that follows the time in a file's name, and the counters that look like one."""

import re
from collections.abc import Sequence
from datetime import UTC, timedelta, timezone, tzinfo
from typing import NamedTuple

_HOURS_EAST = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9, "AKDT": -8},
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4, "ADT": -3},
    **{"NST": -3.5, "NDT": -2.5},
}
_SHARED_ABBREVIATIONS = "AST", "BST", "CST", "IST"  # each is used in several zones
_MAX_ZONES = 2  # One recorder may use summer time and winter time.

_OFFSET = (
    r"(?P<sign>[-+\N{MINUS SIGN}])"
    r"(?P<hours>0[0-9]|1[0-4]|(?<=[CT].)[0-9])"
    # Not the start of another time, such as 12-30-00.
    r"(?:(?![-:][0-9]{2}[-:][0-9])[-:_.]?(?P<minutes>00|30|45)(?![0-9])|(?![-:]?[0-9]))"
)
_ABBREVIATION = f"(?-i:(?P<word>{'|'.join([*_HOURS_EAST, *_SHARED_ABBREVIATIONS])}))"
_ZONE = re.compile(
    rf"s?(?:(?P<lead>[ _]?\(?|[ _(-]{{0,2}}(?:UTC|GMT)){_OFFSET}"
    rf"|Z(?![A-Z])|[ _(.-]{{0,2}}{_ABBREVIATION}(?![A-Z0-9]))",
    re.IGNORECASE,
)


class NamedZone(NamedTuple):
    zone: tzinfo | None = None
    ambiguous: bool = False
    iso: bool = False  # spelled as ISO 8601 does


def read_zone(time: re.Match[str], *, numbered: bool) -> NamedZone:
    """The zone that follows `time` in a file's name. In `numbered` names, -0700 is a counter."""
    if not (match := _ZONE.match(time.string, time.end())):
        return NamedZone()
    if word := match["word"]:
        if word in _SHARED_ABBREVIATIONS:
            return NamedZone(ambiguous=True)
        return NamedZone(timezone(timedelta(hours=_HOURS_EAST[word])))
    if not match["sign"]:
        return NamedZone(UTC)
    offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    iso = not match["lead"] and len(time["year"]) == 4
    if match["sign"] == "+":
        complete = bool(match["minutes"]) or match.end() == len(time.string)
        return NamedZone(timezone(offset), iso=iso and complete)
    zone = timezone(-offset)
    has_t = time["link"].upper() == "T"  # ISO 8601's separator between date and time
    if match["lead"] or match["sign"] != "-" or (":" in match.group()):
        return NamedZone(zone, iso=iso and has_t)
    if numbered or not timedelta() < offset <= timedelta(hours=12):
        return NamedZone()
    if match["minutes"]:
        return NamedZone(zone, iso=iso and has_t)
    # Two digits may number a piece or a channel, and -01 mostly does.
    has_separators = time.end("hour") < time.start("minute")
    if match["hours"] == "01" and not (has_t and has_separators):
        return NamedZone()
    return NamedZone(zone) if has_t else NamedZone(ambiguous=True)


def are_numbered(times: Sequence[re.Match[str]]) -> bool:
    """Whether a counter follows a recorder's times: too many values, or ones that fit no zone."""
    endings = (re.match(r"-([0-9]+)", time.string[time.end() :]) for time in times)
    numbers = {ending[1] if ending else "" for ending in endings}
    # A second piece is -02, and the first is -01 or has no number.
    pieces = "02" in numbers and bool(numbers & {"", "01"})
    return (
        pieces
        or len(numbers - {""}) > _MAX_ZONES
        or any(len(number) == 4 and number[2:] not in ("00", "30") for number in numbers)
    )
