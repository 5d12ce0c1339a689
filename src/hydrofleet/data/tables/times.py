"""Dates and times as logs and exports spell them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hydrofleet.errors import UserError

DateOrder = Literal["day-first", "month-first"]
_LOCAL = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4})[ ,T]+(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d\d?)[./-](\d\d?)[ ,T_]+(.*)")
_CLOCK = re.compile(
    r"(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(?:UTC|GMT)?(.*)", re.IGNORECASE
)


def parse_times(
    texts: Sequence[str], lines: Sequence[int], source: object, order: DateOrder | None
) -> NDArray[np.float64]:
    """Seconds since 1970. Times without a zone are UTC."""
    distinct = dict(zip(reversed(texts), reversed(lines), strict=True))
    order = order or _date_order(list(distinct), source)
    seconds = {}
    for text, line in distinct.items():
        try:
            seconds[text] = parse_time(text, order)
        except (ValueError, OverflowError):
            raise UserError(
                f"{source}, row {line}: {text!r} is not a time. Write it as 2024-05-01T12:30:05Z."
            ) from None
    return np.array([seconds[text] for text in texts])


def parse_time(text: str, order: DateOrder | None = None) -> float:
    if re.fullmatch(r"\d{9,10}([.,]\d+)?|\d{13}", text):
        return (
            int(text) / 1_000
            if text.isdigit() and len(text) == 13
            else float(text.replace(",", "."))
        )
    if local := _LOCAL.fullmatch(text):
        first, _, second, year, clock = local.groups()
        day, month = (first, second) if order == "day-first" else (second, first)
        text = f"{year}-{month}-{day} {clock}"
    parts = _YEAR_FIRST.fullmatch(text)
    if parts and (time := _CLOCK.fullmatch(parts[4])):
        hour = int(time[1]) % 12 + 12 * (time[3].upper() == "PM") if time[3] else int(time[1])
        text = (
            f"{parts[1]}-{int(parts[2]):02}-{int(parts[3]):02}T{hour:02}{time[2]}{time[4].strip()}"
        )
    elif not re.match(r"\d{8}T\d{4}", text):
        raise ValueError(text)
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _date_order(texts: Sequence[str], source: object) -> DateOrder | None:
    dates = [match for match in map(_LOCAL.fullmatch, texts) if match]
    if any(int(date[1]) > 12 or date[2] == "." for date in dates):
        return "day-first"
    if any(int(date[3]) > 12 for date in dates):
        return "month-first"
    for date in dates:
        if int(date[1]) != int(date[3]):
            raise UserError(
                f"In {source}, {date[0]!r} may have the day or the month first. Write dates as "
                "2024-05-01, or give the order (--dates, or the setting data.dates)."
            )
    return None
