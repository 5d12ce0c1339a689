"""Raw AIS. A sentence carries no date, so the logger's own must be on its line."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyais
from pyais.exceptions import AISBaseException

from hydrofleet.data.tables.sheets import MAX_BYTES, read_head
from hydrofleet.data.tables.times import parse_time
from hydrofleet.errors import UserError
from hydrofleet.locations import Location, read_file

_SENTENCE = re.compile(r"![A-Z]{2}VD([MO]),(\d),(\d),(\d?,\w?),[^*]*\*[0-9A-Fa-f]{2}")
_TAGGED_TIME = re.compile(r"(?:\\|,)c:(\d+)")
_PLAIN_TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d{1,9}\b)?(Z| ?[+-]\d\d(:?\d\d)?\b)?"
    r"|(?<![\w.])(\d{13}|\d{10}(\.\d+)?)\b"
)


def is_nmea(log: Location) -> bool:
    return bool(_SENTENCE.search(read_head(log)))


def read_nmea(log: Location, damaged: Counter[str]) -> Iterator[tuple[float, Any, bool]]:
    """Each message, after its time and before whether it is the receiver's own."""
    waiting: dict[str, tuple[float | None, list[str]]] = {}
    timed = 0
    # NMEA is ASCII, and a serial line adds noise that is not.
    for line in (
        read_file(log, limit=MAX_BYTES).replace(b"\0", b"").decode("ascii", "ignore").splitlines()
    ):
        if not (match := _SENTENCE.search(line)):
            damaged["cut"] += "VDM" in line
            continue
        kind, count, number, slot = match.groups()
        first = number == "1"
        time, parts = (None, []) if first else waiting.pop(slot, (None, []))
        time = time or _time(f"{line[: match.start()]} {line[match.end() :]}")
        parts.append(match.group())
        if number != count:
            waiting[slot] = time, parts
        elif time is None:
            damaged["untimed"] += 1
        else:
            timed += 1
            try:
                yield time, pyais.decode(*parts, error_if_checksum_invalid=True), kind == "O"
            except (AISBaseException, ValueError):
                damaged["undecodable"] += 1
    if not timed:
        raise UserError(
            f"{log} gives no time for its lines. Log each with a tag block (\\c:...\\), or with "
            "an ISO 8601 or Unix time on its line."
        )


def _time(rest: str) -> float | None:
    tagged, plain = _TAGGED_TIME.search(rest), _PLAIN_TIME.search(rest)
    try:
        return parse_time(tagged[1] if tagged else plain.group() if plain else "")
    except ValueError:
        return None
