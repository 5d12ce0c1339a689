"""Dates and times as logs and exports spell them."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hydrofleet.errors import UserError

DateOrder = Literal["day-first", "month-first"]
NOT_A_TIME = "is not a time. Write it as 2024-05-01T12:30:05Z."
LOCAL_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4})[ ,T]+(.*)")
# Go writes the zone's name after its offset.
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d[:.,\d]*)(?:Z| UTC| GMT| ?([+-][\d:]+)(?: [A-Z]{3,5})?)?"
)
_UNIX = re.compile(r"\d{9,10}([.,]\d+)?|\d{10}(\d{3}){1,3}")
_COMPACT = re.compile(r"((?:19|20)\d{6})(?:[T_ -]|(?=\d{6}))(\d\d):?(\d\d)(?::?(\d\d))?(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d\d?)[./-](\d\d?)[ ,T_]+(.*)")
_CLOCK = re.compile(
    r"(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(?:UTC|GMT)?(.*)", re.IGNORECASE
)


def parse_times(
    texts: Sequence[str], lines: Sequence[int], source: object, order: DateOrder | None
) -> NDArray[np.float64]:
    order = order or date_order(texts, source)
    seconds = []
    for text, line in zip(texts, lines, strict=True):
        try:
            seconds.append(parse_time(text, order))
        except ValueError:
            raise UserError(f"{source}, row {line}: {text!r} {NOT_A_TIME}") from None
    return np.array(seconds)


def parse_time(text: str, order: DateOrder | None = None) -> float:
    """Seconds since 1970. A time without a zone is UTC."""
    if iso := _ISO.fullmatch(text):
        return datetime.fromisoformat(iso[1] + (iso[2] or "Z")).timestamp()
    if _UNIX.fullmatch(text):
        # Digits past the tenth are milli-, micro- or nanoseconds.
        return float(f"{text[:10]}.{text[10:]}" if text.isdigit() else text.replace(",", "."))
    time = datetime.fromisoformat(_as_iso(text, order))
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def date_order(texts: Iterable[str], source: object) -> DateOrder:
    """The order of day and month, from the first date that can be read in only one way."""
    ambiguous = ""
    for date in filter(None, map(LOCAL_DATE.fullmatch, texts)):
        first, second = int(date[1]), int(date[3])
        if second <= 12 < first <= 31 or date[2] == ".":
            return "day-first"
        if first <= 12 < second <= 31:
            return "month-first"
        if first != second:
            ambiguous = ambiguous or date[0]
    if ambiguous:
        raise UserError(
            f"In {source}, {ambiguous!r} may have the day or the month first. Write dates as "
            "2024-05-01, or give the order (--dates, or the setting data.dates)."
        )
    return "day-first"


def _as_iso(text: str, order: DateOrder | None) -> str:
    if compact := _COMPACT.fullmatch(text):
        date, hour, minute, second, rest = compact.groups("00")
        text = f"{date[:4]}-{date[4:6]}-{date[6:]} {hour}:{minute}:{second}{rest}"
    elif local := LOCAL_DATE.fullmatch(text):
        first, _, second, year, clock = local.groups()
        day, month = (first, second) if order == "day-first" else (second, first)
        text = f"{year}-{month}-{day} {clock}"
    parts = _YEAR_FIRST.fullmatch(text)
    if not (parts and (time := _CLOCK.fullmatch(parts[4]))):
        raise ValueError(text)
    hours = int(time[1])
    if meridiem := time[3]:
        hours = hours % 12 + (12 if meridiem.upper() == "PM" else 0)
    return f"{parts[1]}-{int(parts[2]):02}-{int(parts[3]):02}T{hours:02}{time[2]}{time[4].strip()}"
